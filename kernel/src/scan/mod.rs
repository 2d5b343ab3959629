//! The scanner finds where words start, 64 bytes at a time.
//!
//! Every byte is *tagged* with the class of its character. The tags become one bit mask for each
//! class, and a rule turns the masks into "a word starts here" bits:
//!
//! ```text
//! text     Hi there!
//! letters  11.11111.
//! others   ........1
//! starts   1.1.....1
//! ```
//!
//! The words cover the text with no gap, none is empty, and none ends inside a character.

mod bits;
mod bonds;
mod grammar;
mod machine;
mod masks;
mod window;
mod words;

use std::ops::Range;

pub use bonds::{Bonds, wide_bonds};
pub use grammar::{Family, Grammar};
pub use machine::{Machine, Neighbours};
pub use window::Window;

use crate::error::{Error, Result};
use crate::memory::Array;
use crate::simd::{Level, Simd, dispatch};
use bits::Shift;
use window::{PADDING, block, continuations};

pub enum Rule {
    /// This reproduces a split pattern, so the words are its pieces.
    Grammar(Grammar),
    /// Each tag has one bit. A cut is safe between class `i` and the classes in entry `i`.
    Pairs([u8; 8]),
    /// This reproduces any chain of splits, so the words are its pieces and what it drops.
    Machine(Machine),
    /// This resembles `Pairs`, but each tag is a number, so there can be many more classes.
    Neighbours(Neighbours),
}

/// A step reads about this many bytes at once, so that its memory stays in the nearest cache.
const STEP_WINDOW: usize = 4096;

pub struct Scanner {
    pub rule: Rule,
    /// Every code point has a tag here. None is zero, which stands for the padding.
    tags: Array<u8>,
    /// These are the first tags again, in the size that `Simd::look_up` takes.
    ascii: [u8; 128],
    level: Level,
}

impl Scanner {
    pub fn new(rule: Rule, tags: Array<u8>, level: Level) -> Result<Self> {
        let ascii = tags.first_chunk().filter(|_| tags.len() == 0x11_0000);
        Ok(Self { rule, ascii: *ascii.ok_or(Error::BadPlan("tags"))?, tags, level })
    }

    /// Tells whether the words are whole pieces, so that both ends of each are real.
    pub fn gives_pieces(&self) -> bool {
        matches!(self.rule, Rule::Grammar(_) | Rule::Machine(_))
    }

    /// Tells whether scanning the two sides of `before | after` apart gives the words of scanning
    /// both.
    #[inline]
    pub fn may_cut(&self, before: char, after: char) -> bool {
        let (left, right) = (self.tags[before as usize], self.tags[after as usize]);
        match &self.rule {
            // An apostrophe may start a contraction that belongs to the word before it.
            Rule::Grammar(_) => after != '\'' && grammar::always_cuts(left, right),
            Rule::Pairs(rows) => rows[left.trailing_zeros() as usize & 7] & right != 0,
            Rule::Machine(Machine { cuts, .. }) | Rule::Neighbours(cuts) => {
                cuts.may_cut(left, right)
            }
        }
    }

    /// Gives the length of the first window of `text`: `size` bytes, and on to the next safe cut.
    pub fn window_len(&self, text: &str, size: usize) -> usize {
        let Some(from) = (size..text.len()).find(|&at| text.is_char_boundary(at)) else {
            return text.len();
        };
        let rest = &text[from..];
        let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
        pairs
            .find(|&(before, (_, after))| self.may_cut(before, after))
            .map_or(text.len(), |(_, (at, _))| from + at)
    }

    /// Appends the end of each word of `text`, which is not empty, counting from `base`.
    pub fn scan(&self, text: &str, base: u32, window: &mut Window, ends: &mut Vec<u32>) {
        self.scan_finely(text, base, None, None, window, ends);
    }

    /// Does the same, and also cuts inside words wherever `bonds` allow it. Only with `cuts`
    /// does it cut after words, and it lists those cuts there.
    pub fn scan_finely(
        &self,
        text: &str,
        base: u32,
        bonds: Option<&Bonds>,
        cuts: Option<&mut Vec<u32>>,
        window: &mut Window,
        ends: &mut Vec<u32>,
    ) {
        dispatch!(self.level, simd => {
            let has_long_chars = self.tag(simd, text, window);
            match &self.rule {
                Rule::Grammar(grammar) => grammar.find_starts(simd, window),
                Rule::Pairs(rows) => find_cuts(simd, rows, window),
                Rule::Machine(machine) => machine.find_starts(simd, window),
                Rule::Neighbours(cuts) => cuts.find_starts(simd, window),
            }
            if let Some(bonds) = bonds {
                if has_long_chars {
                    bonds.cut_wide(simd, window);
                }
                // A grammar's pieces are words already.
                if let (Rule::Machine(_), Some(cuts)) = (&self.rule, cuts) {
                    bonds.cut_after_words(simd, window, cuts);
                }
            }
            flatten(simd, base, window, ends);
        });
    }

    /// Calls `found` with each piece that a machine keeps of `text`.
    pub fn each_piece(
        &self,
        text: &str,
        window: &mut Window,
        mut found: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (mut ends, mut start) = (std::mem::take(&mut window.ends), 0);
        while start < text.len() {
            let (base, len) = (start, self.window_len(&text[start..], STEP_WINDOW));
            ends.clear();
            self.scan(&text[base..base + len], 0, window, &mut ends);
            for end in ends.iter().map(|&end| base + end as usize) {
                if window.tags[start - base] & machine::DROPPED == 0 {
                    found(start..end)?;
                }
                start = end;
            }
        }
        window.ends = ends;
        Ok(())
    }

    /// Copies the text into the window, and gives every byte the tag of its character. A machine
    /// takes one step for a character, so its later bytes get the tag 0. It tells whether any
    /// character has three bytes or more.
    #[inline(always)]
    fn tag(&self, simd: impl Simd, text: &str, window: &mut Window) -> bool {
        let (len, blocks) = (text.len(), text.len() / 64 + 1);
        if window.text.len() < len + PADDING {
            window.text.resize(len + PADDING, 0);
            window.tags.resize(len + PADDING, 0);
        }
        window.len = len;
        window.starts.clear();
        window.uncertain.clear();
        let (bytes, tags) = (&mut window.text[..len + PADDING], &mut window.tags[..len + PADDING]);
        bytes[..len].copy_from_slice(text.as_bytes());
        bytes[len..].fill(0);
        let later = if matches!(self.rule, Rule::Machine(_)) { 0 } else { u8::MAX };
        let mut any_longer = 0;
        // Backwards, because a character may spill into the next block.
        for base in (0..blocks).rev().map(|index| index * 64) {
            let chunk = block(bytes, base);
            tags[base..base + 64].copy_from_slice(&simd.look_up(chunk, &self.ascii));
            // A character's first byte starts with the bits 110, 1110 or 11110, for 2, 3 or 4
            // bytes.
            let leads = simd.test(chunk, 0x80) & simd.test(chunk, 0x40);
            if leads != 0 {
                let longer = leads & simd.test(chunk, 0x20);
                any_longer |= longer;
                let longest = longer & simd.test(chunk, 0x10);
                let bytes = bytes[base..].first_chunk().expect("a window is padded");
                let tags = tags[base..].first_chunk_mut().expect("a window is padded");
                self.tag_chars::<2>(leads ^ longer, later, bytes, tags);
                self.tag_chars::<3>(longer ^ longest, later, bytes, tags);
                self.tag_chars::<4>(longest, later, bytes, tags);
            }
        }
        tags[len..].fill(0);
        any_longer != 0
    }

    /// Tags the characters of `WIDTH` bytes that start at `leads`. `later` masks the tag of each
    /// byte but the first.
    #[inline(always)]
    fn tag_chars<const WIDTH: usize>(
        &self,
        mut leads: u64,
        later: u8,
        bytes: &[u8; 68],
        tags: &mut [u8; 68],
    ) {
        let table: &[u8; 0x11_0000] = self.tags.first_chunk().expect("`new` checked it");
        while leads != 0 {
            let at = leads.trailing_zeros() as usize;
            leads &= leads - 1;
            let lead = usize::from(bytes[at] & 0x7F >> WIDTH);
            let rest = bytes[at + 1..at + WIDTH].iter();
            let code = rest.fold(lead, |code, byte| code << 6 | usize::from(byte & 0x3F));
            let tag = table.get(code).copied().unwrap_or(0);
            tags[at] = tag;
            tags[at + 1..at + WIDTH].fill(tag & later);
        }
    }
}

/// Finds the window's starts by `Rule::Pairs`.
#[inline(always)]
fn find_cuts(simd: impl Simd, rows: &[u8; 8], window: &mut Window) {
    let (mut shifts, mut space_shift, mut lone_shift) =
        ([Shift::default(); 8], Shift::default(), Shift::default());
    for base in (0..=window.len).step_by(64) {
        let (text, tags) = (block(&window.text, base), block(&window.tags, base));
        let mut cuts = 0;
        for (class, (shift, &row)) in shifts.iter_mut().zip(rows).enumerate() {
            if row != 0 {
                cuts |= shift.after(simd.test(tags, 1 << class)) & simd.test(tags, row);
            }
        }
        // A cut may always be passed over. A lone space stays with its word, to save a look-up.
        let space = simd.equal(text, b' ');
        let after_lone_space = lone_shift.after(space & !space_shift.after(space));
        window.starts.push(cuts & !after_lone_space & !continuations(simd, text));
    }
}

/// Turns the window's start bits into a list of ends.
#[inline(always)]
fn flatten(simd: impl Simd, base: u32, window: &mut Window, ends: &mut Vec<u32>) {
    // A word ends where the next starts, and the last where the text does.
    window.starts[0] &= !1;
    window.starts[window.len / 64] |= 1 << (window.len % 64);
    let mut count = ends.len();
    let total: usize = window.starts.iter().map(|bits| bits.count_ones() as usize).sum();
    // `positions` may write all 64 places, however few bits are set.
    ends.resize(count + total + 64, 0);
    for (index, &bits) in window.starts.iter().enumerate() {
        let out = ends[count..].first_chunk_mut().expect("room was made");
        simd.positions(bits, base + 64 * index as u32, out);
        count += bits.count_ones() as usize;
    }
    ends.truncate(count);
}
