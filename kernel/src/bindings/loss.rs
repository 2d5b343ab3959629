//! These calls measure what a tokenizer loses. Both count characters, so one can be divided by the
//! other.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::strings;
use crate::error::{Error, Result};
use crate::loss::LossCounter;
use crate::text::Text;

fn read<'a>(objects: &'a [Bound<PyAny>]) -> PyResult<Vec<Text<'a>>> {
    objects.iter().enumerate().map(|(index, object)| strings::text(object, index)).collect()
}

/// Tells how many characters each `str`, or each `bytes` of UTF-8, has.
#[pyfunction]
pub fn text_lengths<'py>(texts: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let length = |text: Bound<PyAny>| match text.extract::<&[u8]>() {
        Ok(bytes) => Ok(simdutf::count_utf8(bytes) as i64),
        Err(_) => text.len().map(|len| len as i64),
    };
    Ok(PyArray1::from_vec(texts.py(), texts.iter().map(length).collect::<PyResult<_>>()?))
}

/// Tells how many characters of each text are missing from its part of `decoded`.
#[pyfunction]
pub fn lost_characters<'py>(
    texts: &Bound<'py, PyTuple>,
    decoded: &[u8],
    starts: PyReadonlyArray1<i64>,
    stops: PyReadonlyArray1<i64>,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (py, objects) = (texts.py(), texts.iter().collect::<Vec<_>>());
    let (texts, starts, stops) = (read(&objects)?, starts.as_slice()?, stops.as_slice()?);
    let lost = py.detach(|| {
        let (mut counter, mut buffer) = (LossCounter::new(), String::new());
        let one = |(text, (&start, &stop)): (&Text, (&i64, &i64))| {
            buffer.clear();
            let original = text.utf8(0..text.len(), &mut buffer)?;
            let own = decoded.get(start as usize..stop as usize).ok_or(Error::BadPlan("bounds"))?;
            Ok(counter.lost(original.get(&buffer), own))
        };
        texts.iter().zip(starts.iter().zip(stops)).map(one).collect::<Result<_>>()
    })?;
    Ok(PyArray1::from_vec(py, lost))
}
