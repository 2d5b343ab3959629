//! The module that Python imports. Everything that touches the interpreter is below here.

mod decode;
mod encode;
mod json;
mod lists;
mod loss;
mod plan;
mod strings;
mod tables;
mod train;

use std::sync::Arc;

use bytemuck::Pod;
use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::error::Error;
use crate::memory::Array;

pyo3::create_exception!(
    _kernel,
    Failure,
    PyException,
    "Its arguments are a kind, a detail, and the index of the text."
);

fn failure(index: usize, error: Error) -> PyErr {
    match error {
        Error::BadText => Failure::new_err(("bad text", 0, index)),
        Error::Special(id) => Failure::new_err(("special", id, index)),
        Error::NoUnknown => Failure::new_err(("no unknown", 0, index)),
        Error::TooLong => Failure::new_err(("too long", 0, index)),
        Error::Growth => Failure::new_err(("growth", 0, index)),
        Error::Regex(message) => Failure::new_err(("regex", message, index)),
        Error::BadMerge(rank) => Failure::new_err(("bad merge", rank, index)),
        Error::BadPlan(part) => Failure::new_err(("bad plan", part, index)),
        Error::Interrupted => pyo3::exceptions::PyKeyboardInterrupt::new_err(()),
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        failure(0, error)
    }
}

/// Whether this is an interpreter whose strings, lists and integers have the layouts known here.
/// A free-threaded one has others, and its user can keep the GIL off whatever the module asks for.
fn has_known_layouts(py: Python) -> bool {
    let is_cpython = || py.import("sys")?.getattr("implementation")?.getattr("name")?.eq("cpython");
    cfg!(all(target_endian = "little", not(Py_GIL_DISABLED)))
        && py.version_info() < (3, 15)
        && is_cpython().unwrap_or(false)
}

/// Borrows the bytes of a contiguous NumPy array of any type.
fn array<T: Pod + Send + Sync>(object: &Bound<PyAny>) -> PyResult<Array<T>> {
    let bytes =
        object.call_method0("ravel")?.call_method1("view", ("u1",))?.cast_into::<PyArray1<u8>>()?;
    let owner = Arc::new(bytes.clone().unbind());
    // SAFETY: the owner keeps the memory alive, and nothing writes to a plan's arrays.
    Ok(unsafe { Array::borrowed(bytes.as_slice()?, owner)? })
}

fn to_numpy<'py, T: Pod>(py: Python<'py>, items: &[T]) -> Bound<'py, PyArray1<u8>> {
    PyArray1::from_slice(py, bytemuck::cast_slice(items))
}

// The bindings read callers' arrays and share integers between lists with no lock of their own, so
// importing the module turns the GIL on in a free-threaded interpreter.
#[pymodule(gil_used = true)]
fn _kernel(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("Failure", module.py().get_type::<Failure>())?;
    module.add("SOURCE_HASH", env!("SOURCE_HASH"))?;
    module.add_class::<encode::Encoder>()?;
    module.add_class::<decode::Joiner>()?;
    module.add_class::<plan::Steps>()?;
    module.add_function(wrap_pyfunction!(json::json_strings, module)?)?;
    module.add_function(wrap_pyfunction!(decode::build_slots, module)?)?;
    module.add_function(wrap_pyfunction!(decode::replace, module)?)?;
    module.add_function(wrap_pyfunction!(lists::lists, module)?)?;
    module.add_function(wrap_pyfunction!(loss::lost_characters, module)?)?;
    module.add_function(wrap_pyfunction!(loss::text_lengths, module)?)?;
    train::register(module)?;
    tables::register(module)
}
