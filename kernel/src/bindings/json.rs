//! This call reads strings out of JSON Lines, without the interpreter's lock. It gives one item for
//! each line, so Python can deal with the lines that it leaves.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::json::strings;

/// Gives each line's string under `key`, or None if the line is not plainly an object with one.
#[pyfunction]
pub fn json_strings<'py>(
    py: Python<'py>,
    block: &[u8],
    key: &str,
    as_bytes: bool,
) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
    let found = py.detach(|| strings(block, key));
    let object = |range| {
        let text: &[u8] = &found.text[range];
        if as_bytes {
            Ok(PyBytes::new(py, text).into_any())
        } else {
            PyString::from_bytes(py, text).map(Bound::into_any)
        }
    };
    found.lines.iter().map(|line| line.clone().map(object).transpose()).collect()
}
