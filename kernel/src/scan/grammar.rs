//! A grammar stands for a known split pattern: a family, a few options, and tags for the
//! characters. Python recognises the pattern and makes the tags. `masks` and `words` both implement
//! the grammars, and together must cut exactly as the pattern does.

// These are the bits of a tag, as in Python's compiler. A caseless letter is UPPER and LOWER.
pub const UPPER: u8 = 1;
pub const LOWER: u8 = 2;
/// In the cased family this is a mark. In the staged one it is the script that is split off first.
pub const APART: u8 = 4;
pub const NUMBER: u8 = 8;
/// This is white space other than a NEWLINE.
pub const BLANK: u8 = 16;
pub const NEWLINE: u8 = 32;
pub const OTHER: u8 = 64;
/// In the staged family, this is a character that the masks do not handle.
pub const ODD: u8 = 128;
pub const LETTER: u8 = UPPER | LOWER;
pub const SPACE: u8 = BLANK | NEWLINE;

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// A word is a run of one class, with an optional space before it: "(a 12" is "(", "a", " 12".
    Plain,
    /// Letters take one blank or symbol before them, as in "(a", and symbols take the line ends
    /// after them.
    Caseless,
    /// This resembles Caseless, but a capital after a small letter starts a word: "my", "Name".
    Cased,
    /// Numbers and one script are split off first; the rest resembles Caseless.
    Staged,
    /// Numbers, runs of symbols and spare spaces are words, and so is all that lies between them.
    /// `always_cuts` does not hold for it, so it is only ever a step, never the cache's scanner.
    Sparse,
}

#[derive(Clone, Copy)]
pub struct Grammar {
    pub family: Family,
    /// A word has at most this many digits, or any number if it is 0. With a limit, digits take no
    /// space.
    pub digits: usize,
    /// Endings such as "'s" and "'ll" are words, or in the cased family end the word before them.
    pub contractions: bool,
    /// White space that ends the text is one word, even across line ends.
    pub whole_ending: bool,
}

/// Tells whether every grammar but Sparse ends a word between these tags, looking no further either
/// way. `Scanner::may_cut` makes the one exception, for an apostrophe.
pub fn always_cuts(left: u8, right: u8) -> bool {
    (left & (LETTER | NUMBER) != 0 && left & ODD == 0 && left != LETTER | APART)
        && matches!(right, BLANK | NEWLINE | OTHER)
}

impl Grammar {
    /// Gives the tags before which a run of white space gives up its last character, so that "a
    /// b" is "a", two spaces, " b".
    pub fn takes_space(&self) -> u8 {
        let split_off =
            self.family == Family::Staged || self.family == Family::Plain && self.digits > 0;
        LETTER | OTHER | ODD | if split_off { 0 } else { NUMBER }
    }
}
