//! A window is the scanner's working memory for one stretch of text. It is padded, so that every
//! pass reads whole blocks and looks ahead without a case for the end.

use crate::simd::{Block, Simd};

/// So many zeros follow a window's text and its tags.
pub const PADDING: usize = 128;

// A block may start at the text's very end, and its last character may take three more bytes.
const _: () = assert!(PADDING >= size_of::<Block>() + 4);

/// A window holds a text and its tags, each followed by `PADDING` zeros.
#[derive(Default)]
pub struct Window {
    pub len: usize,
    pub text: Vec<u8>,
    pub tags: Vec<u8>,
    /// A machine's first automaton writes these, for its second.
    pub notes: Vec<u8>,
    /// Each byte has one bit, which is set if a word starts there.
    pub starts: Vec<u64>,
    /// At these rising positions the masks cannot tell, and the grammar is read word by word.
    pub uncertain: Vec<u32>,
    /// A machine that runs as a step keeps the ends of its words here.
    pub ends: Vec<u32>,
}

#[inline(always)]
pub fn block(bytes: &[u8], at: usize) -> &Block {
    bytes[at..].first_chunk().expect("a window is padded")
}

/// Gives the bytes that continue a character.
#[inline(always)]
pub fn continuations(simd: impl Simd, text: &Block) -> u64 {
    simd.test(text, 0x80) & !simd.test(text, 0x40)
}
