//! The *near table* is one thread's own copy of the short words that it has met lately, which are
//! most words of most texts. In the shared table a word takes two reads that wait on one another,
//! and much comparing. Here it takes one read, and its key is one number.
//!
//! A word has only one slot, from which a later word may drive it:
//!
//! ```text
//! | 3 cells, up against their count | count | 15 bytes of text, inverted, then zeros | flags |
//!                                           '---------------------- key -------------------'
//! ```
//!
//! UTF-8 has no byte FF, so no inverted byte is zero, and the key also tells the text's length.

use bytemuck::{Pod, Zeroable};

use super::Entry;
use crate::memory::zeros;
use crate::simd::fold;

/// The table takes two megabytes.
const SLOTS: usize = 1 << 16;
const CELLS: usize = 3;
const LONGEST: usize = 15;
/// A cache gets the table once this many of its words have come with no other's between. Fewer
/// would not repay clearing it.
const WORDS_TO_CLAIM: usize = 1 << 14;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Key([u64; 2]);

impl Key {
    /// Makes the key of a word, from its first bytes. One that is too long has no text in it, and
    /// is never kept.
    #[inline(always)]
    pub fn new(bytes: &[u8; 16], len: usize, flags: u8) -> Self {
        static KEEP: [u128; LONGEST + 2] = {
            let (mut masks, mut len) = ([0; LONGEST + 2], 0);
            while len <= LONGEST {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        let text = !u128::from_le_bytes(*bytes) & KEEP[len.min(LONGEST + 1)];
        // The flags are never all set, so no key is that of an empty slot.
        Self([text as u64, (text >> 64) as u64 | u64::from(!flags) << 56])
    }

    #[inline(always)]
    fn place(self) -> usize {
        fold(self.0[0] ^ 0x243F_6A88_85A3_08D3, self.0[1] ^ 0x1319_8A2E_0370_7345) as usize / 32
            % SLOTS
    }
}

/// This is a short entry, but for its padding.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Cells {
    cells: [u32; CELLS],
    count: u32,
}

impl Cells {
    /// Gives the entry of the cells at this address.
    #[inline(always)]
    pub fn entry(cells: *const Self) -> Entry {
        Entry(cells.cast::<u32>().wrapping_add(CELLS))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Slot {
    pub cells: Cells,
    key: Key,
}

impl Slot {
    /// Tells whether the slot holds the word with this key.
    #[inline(always)]
    pub fn holds(&self, key: Key) -> bool {
        (self.key.0[0] ^ key.0[0]) | (self.key.0[1] ^ key.0[1]) == 0
    }
}

#[derive(Default)]
pub struct Near {
    slots: Vec<Slot>,
    /// The entries are those of the cache of this number.
    owner: u64,
    /// This cache came last, and has brought so many words in a row.
    latest: (u64, usize),
}

impl Near {
    /// Tells whether the table serves the cache of this number, which has `words` to look up.
    #[inline]
    pub fn serves(&mut self, cache: u64, words: usize) -> bool {
        self.latest = (cache, words + if self.latest.0 == cache { self.latest.1 } else { 0 });
        if self.owner != cache && self.latest.1 >= WORDS_TO_CLAIM {
            (self.slots, self.owner) = (zeros(SLOTS), cache);
        }
        self.owner == cache
    }

    /// Gives a function from a key to its slot, which may hold another word.
    #[inline(always)]
    pub fn slots<'a>(&'a self) -> impl Fn(Key) -> &'a Slot {
        let slots: &[Slot; SLOTS] = self.slots.first_chunk().expect("it has an owner");
        move |key| &slots[key.place()]
    }

    /// Copies the cells of a word of `len` bytes, if they fit a slot.
    #[inline(always)]
    pub fn keep(&mut self, key: Key, len: usize, cells: &[u32]) {
        if let (1..=CELLS, ..=LONGEST) = (cells.len(), len) {
            // What lies before the word's own cells means nothing.
            let own = std::array::from_fn(|at| cells[(cells.len() + at).saturating_sub(CELLS)]);
            self.slots[key.place()] =
                Slot { cells: Cells { cells: own, count: cells.len() as u32 }, key };
        }
    }
}
