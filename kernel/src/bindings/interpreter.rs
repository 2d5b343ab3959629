//! This module asks what kind of interpreter is running, and lets go of its lock during long work.
//! Signals are still handled meanwhile, on the caller's thread.

use std::time::{Duration, Instant};

use pyo3::prelude::*;

use super::failure::failure;
use crate::error::{Error, Failure};
use crate::train::Poll;

/// Checking for signals takes the lock again, so it is done at most this often.
const POLL: Duration = Duration::from_millis(50);

/// Tells whether this is an interpreter whose strings, lists and integers have the layouts known
/// here. A free-threaded one has others, and its user can keep the GIL off whatever the module asks
/// for.
pub fn has_known_layouts(py: Python) -> bool {
    let is_cpython = || py.import("sys")?.getattr("implementation")?.getattr("name")?.eq("cpython");
    cfg!(all(target_endian = "little", not(Py_GIL_DISABLED)))
        && py.version_info() < (3, 15)
        && is_cpython().unwrap_or(false)
}

/// Runs long work without the interpreter's lock, and lets a signal end it.
pub fn run_interruptibly<T: Send>(
    py: Python,
    work: impl FnOnce(Poll) -> Result<T, Failure> + Send,
) -> PyResult<T> {
    let (mut signal, mut polled) = (None, Instant::now());
    let done = py.detach(|| {
        work(&mut || {
            if signal.is_none() && polled.elapsed() > POLL {
                signal = Python::attach(|py| py.check_signals()).err();
                polled = Instant::now();
            }
            if signal.is_some() { Err(Error::Interrupted) } else { Ok(()) }
        })
    });
    done.map_err(|(index, error)| signal.unwrap_or_else(|| failure(index, error)))
}
