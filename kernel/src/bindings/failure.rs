//! This module turns the kernel's errors into Python's. An interruption becomes
//! `KeyboardInterrupt`, and any other a `Failure`, whose kind Python matches on to word the
//! message.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::error::Error;

pyo3::create_exception!(
    _kernel,
    Failure,
    PyException,
    "Its arguments are a kind, a detail, and the index of the text."
);

/// Makes the exception for an error in the text at `index`.
pub fn failure(index: usize, error: Error) -> PyErr {
    match error {
        Error::BadText => Failure::new_err(("bad text", 0, index)),
        Error::Special(id) => Failure::new_err(("special", id, index)),
        Error::NoUnknown => Failure::new_err(("no unknown", 0, index)),
        Error::TooLong => Failure::new_err(("too long", 0, index)),
        Error::Growth => Failure::new_err(("growth", 0, index)),
        Error::Regex(message) => Failure::new_err(("regex", message, index)),
        Error::BadMerge(rank) => Failure::new_err(("bad merge", rank, index)),
        Error::BadPlan(part) => Failure::new_err(("bad plan", part, index)),
        Error::UnknownKey(key) => Failure::new_err(("bad plan", format!("key {key:?}"), index)),
        Error::Interrupted => pyo3::exceptions::PyKeyboardInterrupt::new_err(()),
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        failure(0, error)
    }
}
