//! Turns IDs into Python lists. The integers are shared, so that none is allocated for a token.

use std::sync::OnceLock;

use numpy::PyReadonlyArray1;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

use crate::error::Error;

const PAGE: usize = 256;

/// The integers below 2^20, made a page at a time on first use.
static PAGES: [OnceLock<Box<[Py<PyInt>; PAGE]>>; 4096] = [const { OnceLock::new() }; 4096];

#[inline(always)]
fn integer(py: Python, id: usize) -> Py<PyInt> {
    let make = |id: usize| PyInt::new(py, id).unbind();
    let Some(page) = PAGES.get(id / PAGE) else { return make(id) };
    let first = id - id % PAGE;
    page.get_or_init(|| Box::new(std::array::from_fn(|at| make(first + at))))[id % PAGE]
        .clone_ref(py)
}

/// One list of all the parts' IDs.
pub fn list<'py>(py: Python<'py>, parts: [&[u32]; 3]) -> PyResult<Bound<'py, PyList>> {
    let len: usize = parts.iter().map(|part| part.len()).sum();
    // SAFETY: the list is new, each index is below its length, and it takes each reference.
    unsafe {
        let list = Bound::from_owned_ptr_or_err(py, ffi::PyList_New(len as isize))?;
        let mut index = 0;
        for part in parts {
            for &id in part {
                ffi::PyList_SetItem(list.as_ptr(), index, integer(py, id as usize).into_ptr());
                index += 1;
            }
        }
        Ok(list.cast_into_unchecked())
    }
}

/// Flat rows as lists.
#[pyfunction]
pub fn lists<'py>(
    ids: PyReadonlyArray1<'py, u32>,
    bounds: PyReadonlyArray1<i64>,
) -> PyResult<Vec<Bound<'py, PyList>>> {
    let (py, all) = (ids.py(), ids.as_slice()?);
    let row = |pair: &[i64]| {
        py.check_signals()?;
        let own = all.get(pair[0] as usize..pair[1] as usize).ok_or(Error::BadPlan("bounds"))?;
        list(py, [own, &[], &[]])
    };
    bounds.as_slice()?.windows(2).map(row).collect()
}
