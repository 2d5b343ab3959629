//! What can go wrong, as data. Python words the messages.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// A lone surrogate, or bytes that are not UTF-8.
    BadText,
    /// The text of this special token, in a call that forbids it.
    Special(u32),
    /// The model met something unknown and has no token for that.
    NoUnknown,
    /// More text without a safe cut than positions can count.
    TooLong,
    /// Rewriting made the text longer than any real normalizer does.
    Growth,
    Regex(String),
    /// The merge at this index names a token that the vocabulary lacks.
    BadMerge(usize),
    /// A part of the plan that makes no sense.
    BadPlan(&'static str),
    /// A node of the plan has this key, which the kernel does not know.
    UnknownKey(String),
    Interrupted,
}

/// Set when a call is to end early. Loops that can run for long look at it now and then.
#[derive(Default)]
pub struct Stop(AtomicBool);

impl Stop {
    pub fn never() -> &'static Self {
        static NEVER: Stop = Stop(AtomicBool::new(false));
        &NEVER
    }

    pub fn set(&self) {
        self.0.store(true, Relaxed);
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// An error, and the index of the text that caused it.
pub type Failure = (usize, Error);
