//! Window.

use crate::simd::{Block, Simd};

/// A text and its tags, each followed by more than a block of zeros.
#[derive(Default)]
pub struct Window {
    pub len: usize,
    pub text: Vec<u8>,
    pub tags: Vec<u8>,
    pub starts: Vec<u64>,
    /// Places where the masks cannot tell, and the grammar reads word by word.
    pub uncertain: Vec<u32>,
}

#[inline(always)]
pub fn block(bytes: &[u8], at: usize) -> &Block {
    bytes[at..].first_chunk().expect("a window is padded")
}

/// The bytes that continue a character.
#[inline(always)]
pub fn continuations(simd: impl Simd, text: &Block) -> u64 {
    simd.test(text, 0x80) & !simd.test(text, 0x40)
}
