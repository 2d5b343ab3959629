//! The call that reads strings out of JSON Lines.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::json::strings;

/// For each line of `block`, its string under `key`, or None if the line is in any doubt.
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
