//! This module describes what can go wrong, as data. Python words the messages.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// The text has a lone surrogate, or bytes that are not UTF-8.
    BadText,
    /// The text spells the special token of this ID, in a call that forbids that.
    Special(u32),
    /// The model met something unknown and has no token for that.
    NoUnknown,
    /// There is more input than 32-bit positions can count.
    TooLong,
    /// Rewriting made the text longer than any real normalizer does.
    Growth,
    /// A pattern did not compile, or its search failed.
    Regex(String),
    /// The merge at this index names a token that the vocabulary lacks.
    BadMerge(usize),
    /// The named part of a plan, or of a call's arguments, makes no sense.
    BadPlan(&'static str),
    /// A node of the plan has this key, which the kernel does not know.
    UnknownKey(String),
    Interrupted,
}

/// This flag is set when a call is to end early. Loops that can run for long check it now and then.
#[derive(Default)]
pub struct Stop(AtomicBool);

impl Stop {
    /// Gives the flag for a call that nothing interrupts.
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

/// A failure is an error with the index of the text that caused it.
pub type Failure = (usize, Error);
