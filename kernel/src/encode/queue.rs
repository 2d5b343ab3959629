//! The queue holds words that wait to be looked up. They lie end to end, whichever fragment or row
//! they came from, so the look-up is one loop over flat arrays. *Runs* of words remember what that
//! loses: where they lay in the text, and where rows end.
//!
//! ```text
//! text    Hello| world|!|Bye    from the texts "Hello world!" and "Bye"
//! bounds  0, 5, 11, 12, 15
//! runs    (3, RowEnd) (4, RowEnd)
//! ```

use crate::cache::{Key, label};
use crate::fragment::{CLOSES, FIRST, Fragment, OPENS, Offsets, Origin};
use crate::simd::KEY_BYTES;

// A word's flags are its edges and these. They are part of its key in the cache.
/// The word is the ID of an added token.
pub const ADDED: u16 = 1;
/// The model may give no special token.
pub const NO_SPECIAL: u16 = 1 << 1;
/// The cells hold offsets as well as IDs.
pub const WITH_OFFSETS: u16 = 1 << 2;
/// The word is only part of a piece, so it is not looked up as a whole one.
pub const PART: u16 = 1 << 3;

// Two flags that shared a bit would let a word take an entry whose cells have another form.
// The near table keeps only their low byte.
const _: () = assert!(
    ((OPENS | CLOSES | FIRST | ADDED | NO_SPECIAL | WITH_OFFSETS | PART) as u8).count_ones() == 7
);

const PADDING: &str = "                                ";
// The look-up loads a whole key at each word, the last one too.
const _: () = assert!(PADDING.len() >= KEY_BYTES);

/// A source says where a run of words came from.
#[derive(Clone, Copy)]
pub enum Source {
    /// The text is unchanged. Adding this, with wrapping, to a position in the queue gives its
    /// offset.
    Shifted(u32),
    /// The text was rewritten. The run starts at this position, and its offsets at this index.
    Mapped(u32, usize),
    /// The run is one added token, with these offsets.
    Added(Offsets),
    /// There are no offsets to map.
    NoOffsets,
    /// There are no offsets to map, and a row ends after the run.
    RowEnd,
}

#[derive(Default)]
pub struct Queue {
    text: String,
    /// Word `i` is `bounds[i]..bounds[i + 1]`. They never decrease or pass the end of the text.
    pub bounds: Vec<u32>,
    pub flags: Vec<u16>,
    /// Each run has the number of words up to its end, and its source.
    pub runs: Vec<(usize, Source)>,
    /// These are the offsets of each byte of the rewritten runs.
    pub offsets: Vec<Offsets>,
}

impl Queue {
    /// Empties the queue. A new one needs this too, for its first bound.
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

    /// Gives the keys of the words. The queue must be padded.
    #[inline(always)]
    pub fn keys(&self) -> Keys<'_> {
        assert!(self.bounds[self.flags.len()] as usize + KEY_BYTES <= self.text.len());
        Keys { text: self.text.as_bytes(), bounds: &self.bounds, flags: &self.flags }
    }

    pub fn word(&self, index: usize) -> &str {
        &self.text[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }

    pub fn push_word(&mut self, fragment: Fragment, flags: u16, with_offsets: bool) {
        self.bounds.push((self.text.len() + fragment.text.len()) as u32);
        self.flags.push(flags);
        self.push_text(fragment, with_offsets);
    }

    /// Queues a fragment as several words. `find_ends` appends the end of each, counting from the
    /// base that it is given. `flags` are what the first word gets, what each gets, and what the
    /// last gets.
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

    /// Queues an added token as a word that spells its ID, so that later passes need no case for
    /// it. Seven bits go in each byte, which keeps the text UTF-8.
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

pub struct Keys<'a> {
    text: &'a [u8],
    bounds: &'a [u32],
    flags: &'a [u16],
}

impl<'a> Keys<'a> {
    /// Gives a word's key, length and label.
    ///
    /// # Safety
    /// The queue must have a word of this index.
    #[inline(always)]
    pub unsafe fn of(&self, word: usize) -> (&'a [u8; KEY_BYTES], usize, u32) {
        // SAFETY: there is one more bound than words, and none exceeds the last, after which
        // `Queue::keys` has found room for a key.
        unsafe {
            let bounds = self.bounds.get_unchecked(word..word + 2);
            let len = bounds[1].wrapping_sub(bounds[0]) as usize;
            let key = &*self.text.as_ptr().add(bounds[0] as usize).cast();
            (key, len, label(len, *self.flags.get_unchecked(word)))
        }
    }

    /// Gives a word's key in the near table, and its length.
    ///
    /// # Safety
    /// The condition of `of` must hold.
    #[inline(always)]
    pub unsafe fn near(&self, word: usize) -> (Key, usize) {
        // SAFETY: the caller's promise.
        let (bytes, len, label) = unsafe { self.of(word) };
        (Key::new(bytes.first_chunk().expect("a key is longer"), len, label as u8), len)
    }
}

/// Gives the ID that `push_added` spelled.
pub fn added_id(word: &str) -> u32 {
    word.bytes().fold(0, |id, byte| id << 7 | u32::from(byte))
}
