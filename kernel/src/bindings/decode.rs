//! The calls that decode.

use std::cell::RefCell;

use numpy::PyReadonlyArray1;
use pyo3::exceptions::{PyKeyError, PyOverflowError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

use super::array;
use crate::matcher::Matcher;
use crate::{decode, error};

#[pyclass(frozen)]
pub struct Joiner(decode::Joiner);

#[pymethods]
impl Joiner {
    #[new]
    fn new(blob: &Bound<PyAny>, bounds: &Bound<PyAny>, flags: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(decode::Joiner {
            blob: array(blob)?,
            bounds: array(bounds)?,
            flags: array(flags)?,
        }))
    }

    /// `head`, the bytes of `ids[start:stop]`, and `tail`. An ID with no token is a KeyError.
    fn join<'py>(
        &self,
        ids: &Bound<'py, PyAny>,
        skip_special: bool,
        start: usize,
        stop: usize,
        head: &[u8],
        tail: &[u8],
    ) -> PyResult<Bound<'py, PyBytes>> {
        let mut out =
            Vec::with_capacity(head.len() + 5 * stop.min(ids.len()?).saturating_sub(start) + 32);
        out.extend_from_slice(head);
        let unknown = |index: usize| {
            ids.get_item(index).map_or_else(|error| error, |id| PyKeyError::new_err((id.unbind(),)))
        };
        if let Ok(list) = ids.cast::<PyList>() {
            let mut numbers = [0; 256];
            for first in (start..stop.min(list.len())).step_by(numbers.len()) {
                let count = numbers.len().min(stop.min(list.len()).saturating_sub(first));
                for (index, number) in (first..).zip(&mut numbers[..count]) {
                    *number = item(list, index)?;
                }
                self.0
                    .join(&numbers[..count], skip_special, &mut out)
                    .map_err(|index| unknown(first + index))?;
            }
        } else {
            let array = ids.extract::<PyReadonlyArray1<u32>>()?;
            let all = array.as_slice()?;
            let own = all.get(start..stop.min(all.len())).unwrap_or(&[]);
            self.0
                .join(own, skip_special, &mut out)
                .map_err(|index| PyKeyError::new_err(own[index]))?;
        }
        out.extend_from_slice(tail);
        Ok(PyBytes::new(ids.py(), &out))
    }
}

/// An item as an ID. One that is out of range becomes an ID that no token has.
#[inline(always)]
fn item(list: &Bound<PyList>, index: usize) -> PyResult<u32> {
    // SAFETY: PyList_GetItem checks the index, and reading an exact integer runs no Python code
    // that could drop the borrowed item.
    let quick = unsafe {
        let item = ffi::PyList_GetItem(list.as_ptr(), index as isize);
        if !item.is_null() && ffi::PyLong_CheckExact(item) != 0 {
            ffi::PyLong_AsSsize_t(item)
        } else {
            -1
        }
    };
    u32::try_from(quick).or_else(|_| {
        PyErr::take(list.py());
        let overflows = |error: &PyErr| error.is_instance_of::<PyOverflowError>(list.py());
        list.get_item(index)?
            .extract::<u32>()
            .or_else(|error| if overflows(&error) { Ok(u32::MAX) } else { Err(error) })
    })
}

/// Each text with every match of the pattern replaced by `content`.
#[pyfunction]
pub fn replace(
    pattern: &str,
    dialect: &str,
    content: &str,
    texts: Vec<String>,
) -> PyResult<Vec<String>> {
    // A stream asks for the same few patterns with every token.
    thread_local!(static RECENT: RefCell<Vec<(String, String, Matcher)>> = const { RefCell::new(Vec::new()) });
    RECENT.with_borrow_mut(|recent| {
        let known = recent.iter().position(|entry| entry.0 == pattern && entry.1 == dialect);
        if known.is_none() {
            recent.truncate(7);
            recent.insert(0, (pattern.into(), dialect.into(), Matcher::new(pattern, dialect)?));
        }
        let replaced = |text: &String| {
            let (mut out, mut at) = (String::new(), 0);
            recent[known.unwrap_or(0)].2.each(text, |range| {
                out.extend([&text[std::mem::replace(&mut at, range.end)..range.start], content]);
                Ok(())
            })?;
            Ok(out + &text[at..])
        };
        Ok(texts.iter().map(replaced).collect::<error::Result<_>>()?)
    })
}
