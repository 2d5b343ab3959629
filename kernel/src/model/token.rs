//! Tokens.

use std::ops::Range;

/// No token.
pub const NONE: u32 = u32::MAX;

// Marks on an ID, until the model has joined pieces.
/// It may merge with the token after it.
pub const JOINS_NEXT: u32 = 1 << 24;
/// It may merge with the token before it.
pub const JOINS_PREVIOUS: u32 = 1 << 25;
pub const MARKS: u32 = JOINS_NEXT | JOINS_PREVIOUS;

/// A token, and the bytes of its piece that it covers.
#[derive(Clone, Copy, Default)]
pub struct Token {
    pub id: u32,
    pub start: u32,
    pub end: u32,
}

impl Token {
    #[inline(always)]
    pub fn new(id: u32, range: Range<usize>) -> Self {
        Self { id, start: range.start as u32, end: range.end as u32 }
    }
}
