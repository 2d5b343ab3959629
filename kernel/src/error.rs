//! What can go wrong, as data. Python words the messages.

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
    Regex(String),
    /// The merge at this index names a token that the vocabulary lacks.
    BadMerge(usize),
    /// A part of the plan that makes no sense.
    BadPlan(&'static str),
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;
