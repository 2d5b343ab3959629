//! Words that wait to be looked up. They lie end to end, whichever piece or row they came from.

use crate::fragment::{CLOSES, FIRST, Fragment, OPENS, Offsets, Origin};
use crate::simd::KEY_BYTES;

// A word's label is the edges of `piece`, and these. It is part of the cache key.
/// The word is the ID of an added token.
pub const ADDED: u16 = 1 << 8;
pub const NO_SPECIAL: u16 = 1 << 9;
pub const WITH_OFFSETS: u16 = 1 << 10;

// Two flags that shared a bit would let a word take an entry whose cells have another form.
const _: () =
    assert!((OPENS | CLOSES | FIRST | ADDED | NO_SPECIAL | WITH_OFFSETS).count_ones() == 6);

const PADDING: &str = "                                ";
// The look-up loads a whole key at each word, the last one too.
const _: () = assert!(PADDING.len() >= KEY_BYTES);

/// Where a run of words came from.
#[derive(Clone, Copy)]
pub enum Source {
    /// Unchanged text: add this to a position in the queue.
    Shifted(u32),
    /// Rewritten text: the run starts at this position, and its spans at this index.
    Mapped(u32, usize),
    Added(Offsets),
    NoOffsets,
    /// As Untraced, and a row ends after it.
    RowEnd,
}

#[derive(Default)]
pub struct Queue {
    text: String,
    /// Word `i` is `bounds[i]..bounds[i + 1]`. They never decrease or pass the end of the text.
    pub bounds: Vec<u32>,
    pub flags: Vec<u16>,
    /// The number of words up to the end of each run, and the run's source.
    pub runs: Vec<(usize, Source)>,
    pub offsets: Vec<Offsets>,
}

impl Queue {
    pub fn clear(&mut self) {
        self.text.clear();
        self.bounds.clear();
        self.bounds.push(0);
        self.flags.clear();
        self.runs.clear();
        self.offsets.clear();
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn text(&self) -> &[u8] {
        self.text.as_bytes()
    }

    pub fn word(&self, index: usize) -> &str {
        &self.text[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }

    pub fn push_word(&mut self, fragment: Fragment, flags: u16, with_offsets: bool) {
        self.bounds.push((self.text.len() + fragment.text.len()) as u32);
        self.flags.push(flags);
        self.push_text(fragment, with_offsets);
    }

    /// `find_ends` appends the end of each word, counting from the base that it is given. `labels`
    /// are what the first word gets, what each gets, and what the last gets.
    pub fn push_words(
        &mut self,
        fragment: Fragment,
        find_ends: impl FnOnce(u32, &mut Vec<u32>),
        flags: [u16; 3],
        with_offsets: bool,
    ) {
        let first = self.flags.len();
        find_ends(self.text.len() as u32, &mut self.bounds);
        self.flags.resize(self.bounds.len() - 1, flags[1]);
        self.flags[first] |= flags[0];
        self.flags[self.bounds.len() - 2] |= flags[2];
        self.push_text(fragment, with_offsets);
    }

    /// An added token is queued as a word that spells its ID, seven bits to a byte.
    pub fn push_added(&mut self, id: u32, flags: u16, offsets: Option<Offsets>) {
        self.text.extend([21, 14, 7, 0].map(|shift| char::from((id >> shift) as u8 & 0x7F)));
        self.bounds.push(self.text.len() as u32);
        self.flags.push(flags | ADDED);
        self.runs.extend(offsets.map(|offsets| (self.flags.len(), Source::Added(offsets))));
    }

    fn push_text(&mut self, fragment: Fragment, with_offsets: bool) {
        let start = self.text.len() as u32;
        self.text.push_str(fragment.text);
        match fragment.origin {
            Origin::At(at) if with_offsets => {
                self.runs.push((self.flags.len(), Source::Shifted(at.wrapping_sub(start))))
            }
            Origin::Mapped(offsets) if with_offsets => {
                self.runs.push((self.flags.len(), Source::Mapped(start, self.offsets.len())));
                self.offsets.extend_from_slice(offsets);
            }
            _ => {}
        }
    }

    pub fn end_row(&mut self) {
        self.runs.push((self.flags.len(), Source::RowEnd));
    }

    /// Ends the last run, and lets a key be loaded at any word.
    pub fn pad(&mut self) {
        self.runs.push((self.flags.len(), Source::NoOffsets));
        self.text.push_str(PADDING);
    }
}

/// The ID that `push_added` spelled.
pub fn added_id(word: &str) -> u32 {
    word.bytes().fold(0, |id, byte| id << 7 | u32::from(byte))
}
