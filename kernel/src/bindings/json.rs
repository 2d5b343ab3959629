//! These calls read the usual cases of JSON, without the interpreter's lock. Python deals with
//! whatever they leave.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString, PyTuple};

use crate::json::strings;
use crate::vocabulary::Tables;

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

type Found<'py> = (Vec<u8>, Bound<'py, PyTuple>, Bound<'py, PyArray1<u32>>, Bound<'py, PyTuple>);

/// Gives a tokenizer.json with its vocabulary and merges emptied, and then its tokens by ID, three IDs
/// for each merge, and the literals of its scores. It gives None if those are not plainly right.
#[pyfunction]
pub fn json_tables<'py>(
    py: Python<'py>,
    data: &[u8],
    most_id: usize,
) -> PyResult<Option<Found<'py>>> {
    let Some(mut tables) = py.detach(|| Tables::read(data)) else { return Ok(None) };
    let count = tables.tokens().fold(0, |count, (_, id)| count.max(id as usize + 1));
    let mut tokens = vec![None; if count <= most_id + 1 { count } else { return Ok(None) }];
    for (token, id) in tables.tokens() {
        if tokens[id as usize].replace(PyString::new(py, token)).is_some() {
            return Ok(None);
        }
    }
    let scores = tables.scores.iter().map(|place| PyBytes::new(py, &data[place.clone()]));
    let scores = PyTuple::new(py, scores)?;
    let (mut rest, mut at) = (Vec::new(), 0);
    for place in &tables.places {
        rest.extend_from_slice(&data[std::mem::replace(&mut at, place.end)..place.start]);
    }
    rest.extend_from_slice(&data[at..]);
    let merges = PyArray1::from_vec(py, std::mem::take(&mut tables.merges).into_flattened());
    Ok(Some((rest, PyTuple::new(py, tokens)?, merges, scores)))
}
