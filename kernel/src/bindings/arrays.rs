//! This module passes a plan's tables between NumPy and the kernel. They travel as plain bytes,
//! whatever their items are, and are borrowed on the way in.

use std::sync::Arc;

use bytemuck::Pod;
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use crate::error::Error;
use crate::memory::Array;

/// Borrows the bytes of a contiguous NumPy array of any type.
pub fn array<T: Pod + Send + Sync>(object: &Bound<PyAny>) -> PyResult<Array<T>> {
    let bytes =
        object.call_method0("ravel")?.call_method1("view", ("u1",))?.cast_into::<PyArray1<u8>>()?;
    let owner = Arc::new(bytes.clone().unbind());
    // SAFETY: the owner keeps the memory alive, and nothing writes to a plan's arrays.
    Ok(unsafe { Array::borrowed(bytes.as_slice()?, owner)? })
}

/// Copies items into a NumPy array of bytes.
pub fn to_numpy<'py, T: Pod>(py: Python<'py>, items: &[T]) -> Bound<'py, PyArray1<u8>> {
    PyArray1::from_slice(py, bytemuck::cast_slice(items))
}

/// Cuts a blob into the texts between its bounds.
pub fn texts<'a>(blob: &'a [u8], bounds: &[u32]) -> PyResult<Vec<&'a [u8]>> {
    let texts = bounds.windows(2).map(|pair| blob.get(pair[0] as usize..pair[1] as usize));
    Ok(texts.collect::<Option<_>>().ok_or(Error::BadPlan("vocabulary"))?)
}
