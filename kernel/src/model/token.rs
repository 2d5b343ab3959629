//! This module defines a token as the models give it. An ID fits in 24 bits, and the bits above may
//! carry marks until the model has joined pieces.

use std::ops::Range;

/// This stands where there is no token, or no rank.
pub const NONE: u32 = u32::MAX;

/// The token may merge with the one after it.
pub const JOINS_NEXT: u32 = 1 << 24;
/// The token may merge with the one before it.
pub const JOINS_PREVIOUS: u32 = 1 << 25;
pub const MARKS: u32 = JOINS_NEXT | JOINS_PREVIOUS;

/// A token has an ID, and covers the bytes `start..end` of its piece.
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
