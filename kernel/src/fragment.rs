//! A fragment is text on its way through the steps: first a whole text, then a segment or a word,
//! and at last a piece. An `Editor` rewrites one, and can keep the offsets of every byte.
//!
//! Replacing " " with "▁" in "a b" gives five bytes. Each has the offsets of the whole character
//! that it came from:
//!
//! ```text
//! bytes    a       ▁ (three bytes)         b
//! offsets  (0, 1)  (1, 2) (1, 2) (1, 2)    (2, 3)
//! ```
//!
//! A fragment's *edges* say which of its ends are real, and which are only cuts made for speed. A
//! step that acts at an end, such as one that adds a prefix, asks them. That is what lets a word be
//! rewritten apart from its neighbours.

use std::ops::Range;

/// Offsets are a start and an end in the original text, counted in bytes.
pub type Offsets = (u32, u32);

/// The fragment starts where its segment or piece does, and not at a cut made for speed.
pub const OPENS: u16 = 1 << 5;
/// The fragment ends where its segment or piece does.
pub const CLOSES: u16 = 1 << 6;
/// Position 0 of the fragment's origin is the start of the whole text.
pub const FIRST: u16 = 1 << 7;
/// The fragment counts as the start of the whole text, although something before it was deleted.
const PINNED: u16 = 1 << 15;

/// An origin says where a fragment's bytes came from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The fragment starts at this position. If offsets are being kept, it has not been rewritten.
    At(u32),
    /// The fragment was rewritten, and each of its bytes has its own offsets.
    Mapped(&'a [Offsets]),
}

#[derive(Clone, Copy)]
pub struct Fragment<'a> {
    pub text: &'a str,
    pub origin: Origin<'a>,
    pub edges: u16,
}

impl<'a> Fragment<'a> {
    pub fn whole(text: &'a str) -> Self {
        Self { text, origin: Origin::At(0), edges: OPENS | CLOSES | FIRST }
    }

    /// Gives a part that stands alone from now on, so both of its ends are real.
    pub fn part(&self, range: Range<usize>) -> Self {
        let origin = match self.origin {
            Origin::At(at) => Origin::At(at + range.start as u32),
            Origin::Mapped(offsets) => Origin::Mapped(&offsets[range.clone()]),
        };
        let edges = self.edges & !(PINNED * u16::from(range.start > 0)) | OPENS | CLOSES;
        Self { text: &self.text[range], origin, edges }
    }

    /// Gives a part next to added tokens. An end that it shares with this fragment stays as it was,
    /// and any other is real.
    pub fn segment(&self, range: Range<usize>) -> Self {
        let shared = if range.start == 0 { OPENS } else { 0 }
            | if range.end == self.text.len() { CLOSES } else { 0 };
        let part = self.part(range);
        Self { edges: part.edges & (self.edges | !shared), ..part }
    }

    pub fn starts_the_text(&self) -> bool {
        self.edges & PINNED != 0 || self.edges & FIRST != 0 && self.offsets(0..0).0 == 0
    }

    /// Gives the offsets of the characters that `range` touches.
    pub fn offsets(&self, range: Range<usize>) -> Offsets {
        let Range { mut start, mut end } = range;
        match self.origin {
            Origin::At(at) => {
                while !self.text.is_char_boundary(start) {
                    start -= 1;
                }
                while !self.text.is_char_boundary(end) {
                    end += 1;
                }
                (at + start as u32, at + end as u32)
            }
            Origin::Mapped(offsets) => mapped_offsets(offsets, start, end),
        }
    }
}

/// Gives the offsets of the bytes `start..end`, from those of each byte. An empty range gives empty
/// offsets, at the next byte or else at the end.
pub fn mapped_offsets(offsets: &[Offsets], start: usize, end: usize) -> Offsets {
    if start < end {
        return (offsets[start].0, offsets[end - 1].1.max(offsets[start].0));
    }
    let at = offsets.get(start).map(|next| next.0).or(offsets.last().map(|last| last.1));
    (at.unwrap_or(0), at.unwrap_or(0))
}

/// This is the storage of a rewritten fragment, which is used again for the next.
#[derive(Default)]
pub struct Rewritten {
    text: String,
    offsets: Vec<Offsets>,
}

/// An editor applies edits from left to right. A fragment with no edit is never copied.
pub struct Editor<'a> {
    pub fragment: Fragment<'a>,
    out: &'a mut Rewritten,
    keeps_offsets: bool,
    /// Nothing is inserted once the result is longer than this.
    limit: usize,
    /// The input has been copied or dropped up to here. It is None before the first edit.
    copied: Option<usize>,
    /// The result starts the text if the input did, whatever is deleted.
    pub keeps_start: bool,
}

impl<'a> Editor<'a> {
    pub fn new(
        fragment: Fragment<'a>,
        out: &'a mut Rewritten,
        keeps_offsets: bool,
        limit: usize,
    ) -> Self {
        Self { fragment, out, keeps_offsets, limit, copied: None, keeps_start: false }
    }

    /// Copies the input up to `range`, and drops that. Whatever is inserted next takes its place.
    /// An empty range only moves the place of insertion.
    #[inline]
    pub fn delete(&mut self, range: Range<usize>) {
        let from = self.copied.unwrap_or_else(|| {
            self.out.text.clear();
            self.out.offsets.clear();
            0
        });
        if from < range.start {
            let kept = &self.fragment.text[from..range.start];
            self.out.text.push_str(kept);
            if self.keeps_offsets {
                for (at, c) in kept.char_indices() {
                    self.push_offsets(from + at..from + at + c.len_utf8(), c.len_utf8());
                }
            }
        }
        self.copied = Some(range.end);
    }

    /// Inserts `text` where the last deletion was, as if it came from `source`.
    #[inline]
    pub fn insert(&mut self, text: &str, source: Range<usize>) {
        if self.out.text.len() > self.limit {
            return;
        }
        self.out.text.push_str(text);
        if self.keeps_offsets {
            self.push_offsets(source, text.len());
        }
    }

    #[inline]
    pub fn insert_char(&mut self, c: char, source: Range<usize>) {
        if self.out.text.len() > self.limit {
            return;
        }
        self.out.text.push(c);
        if self.keeps_offsets {
            self.push_offsets(source, c.len_utf8());
        }
    }

    #[inline]
    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        self.delete(range.clone());
        self.insert(text, range);
    }

    /// Takes `suffix` off the end of the result so far, as often as it is there.
    pub fn trim_end(&mut self, suffix: &str) {
        if self.out.text.len() > self.limit {
            return;
        }
        let len = self.out.text.trim_end_matches(suffix).len();
        self.out.text.truncate(len);
        self.out.offsets.truncate(len);
    }

    fn push_offsets(&mut self, source: Range<usize>, bytes: usize) {
        self.out.offsets.extend(std::iter::repeat_n(self.fragment.offsets(source), bytes));
    }

    /// Copies the rest of the input, and gives the result.
    pub fn finish(mut self) -> Fragment<'a> {
        if self.copied.is_none() {
            return self.fragment;
        }
        self.delete(self.fragment.text.len()..self.fragment.text.len());
        let origin = if self.keeps_offsets {
            Origin::Mapped(&self.out.offsets)
        } else {
            self.fragment.origin
        };
        let mut result = Fragment { text: &self.out.text, origin, edges: self.fragment.edges };
        if self.keeps_offsets && result.offsets(0..0).0 != self.fragment.offsets(0..0).0 {
            let pinned = self.keeps_start && self.fragment.starts_the_text();
            result.edges = result.edges & !PINNED | (PINNED * u16::from(pinned));
        }
        result
    }
}

/// Gives the bytes of the character that starts at `at`.
pub fn char_after(text: &str, at: usize) -> Range<usize> {
    at..at + text[at..].chars().next().map_or(0, char::len_utf8)
}

/// Gives the bytes of the character that ends at `at`.
pub fn char_before(text: &str, at: usize) -> Range<usize> {
    at - text[..at].chars().next_back().map_or(0, char::len_utf8)..at
}
