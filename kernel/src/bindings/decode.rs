//! These are the calls that decode. They only join bytes and replace patterns: the rules of a
//! model's decoder are Python's.

use std::cell::RefCell;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use super::arrays::{array, texts, to_numpy};
use super::{lists, strings};
use crate::matcher::Matcher;
use crate::{decode, error};

/// A joiner turns IDs into their tokens' bytes.
#[pyclass(frozen)]
pub struct Joiner(decode::Joiner);

#[pymethods]
impl Joiner {
    #[new]
    fn new(slots: &Bound<PyAny>, blob: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(decode::Joiner { slots: array(slots)?, blob: array(blob)? }))
    }

    /// Joins `head`, the bytes of `ids[start:stop]`, and `tail`: as bytes, or as a string if there
    /// is a handler of `errors`. An ID with no token is a KeyError.
    #[allow(clippy::too_many_arguments)]
    #[pyo3(signature = (ids, skip_special, start, stop, head, tail, errors=None))]
    fn join<'py>(
        &self,
        ids: &Bound<'py, PyAny>,
        skip_special: bool,
        start: usize,
        stop: usize,
        head: &[u8],
        tail: &[u8],
        errors: Option<&Bound<'py, PyString>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let stop = stop.min(ids.len()?);
        let mut out = Vec::with_capacity(head.len() + 6 * stop.saturating_sub(start) + 4096);
        out.extend_from_slice(head);
        let unknown = |index: usize| {
            ids.get_item(index).map_or_else(|error| error, |id| PyKeyError::new_err((id.unbind(),)))
        };
        if let Ok(list) = ids.cast::<PyList>() {
            let mut numbers = [0; decode::GROUP];
            for first in (start..stop).step_by(decode::GROUP) {
                let numbers = &mut numbers[..decode::GROUP.min(stop - first)];
                lists::read(list, first, numbers)?;
                self.0.join(numbers, skip_special, &mut out).map_err(|at| unknown(first + at))?;
            }
        } else {
            let array = ids.extract::<PyReadonlyArray1<u32>>()?;
            for own in array.as_slice()?.get(start..stop).unwrap_or(&[]).chunks(decode::GROUP) {
                self.0
                    .join(own, skip_special, &mut out)
                    .map_err(|at| PyKeyError::new_err(own[at]))?;
            }
        }
        out.extend_from_slice(tail);
        match errors {
            Some(errors) => strings::string(ids.py(), &out, errors),
            None => Ok(PyBytes::new(ids.py(), &out).into_any()),
        }
    }
}

/// Makes a Joiner's slots, from the tokens' bytes end to end, their bounds and their flags.
#[pyfunction]
pub fn build_slots<'py>(
    blob: &Bound<'py, PyAny>,
    bounds: &Bound<PyAny>,
    flags: &Bound<PyAny>,
) -> PyResult<Bound<'py, PyArray1<u8>>> {
    let (py, bytes) = (blob.py(), array::<u8>(blob)?);
    Ok(to_numpy(py, &decode::slots(&texts(&bytes, &array(bounds)?)?, &array(flags)?)))
}

/// Gives each text with every match of the pattern replaced by `content`.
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
