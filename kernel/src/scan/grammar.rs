//! The families of split pattern, as bit arithmetic.
//!
//! The masks settle what depends only on nearby characters. The rare rest (contractions, long
//! numbers, a case change after a caseless letter) is marked as a doubt. `words` reads from the last
//! start before a doubt until it lands on a start that the masks found too, where both agree again.

// The bits of a tag. A caseless letter is both UPPER and LOWER.
pub const UPPER: u8 = 1;
pub const LOWER: u8 = 2;
/// In the cased family, a mark. In the staged one, a character of the script that is split first.
pub const APART: u8 = 4;
pub const NUMBER: u8 = 8;
/// White space other than a NEWLINE.
pub const BLANK: u8 = 16;
pub const NEWLINE: u8 = 32;
pub const OTHER: u8 = 64;
/// In the staged family, a character that the masks do not handle.
pub const ODD: u8 = 128;
pub const LETTER: u8 = UPPER | LOWER;
pub const SPACE: u8 = BLANK | NEWLINE;

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// Runs of one class, each with an optional space before it.
    Plain,
    /// Letters take any one character before them, and symbols take the line ends after them.
    Caseless,
    /// As Caseless, but a capital after a small letter starts a word.
    Cased,
    /// Numbers and one script are split off first; the rest resembles Caseless.
    Staged,
    /// Numbers, runs of symbols and spare spaces are words, and so is all that lies between them.
    /// `always_parts` does not hold for it, so it is only ever a step, never the cache's scanner.
    Sparse,
}

#[derive(Clone, Copy)]
pub struct Grammar {
    pub family: Family,
    /// The most digits in a word, or 0 for any number. With a limit, digits take no space.
    pub digits: usize,
    pub contractions: bool,
    /// White space that ends the text is one word, even across line ends.
    pub whole_ending: bool,
}

/// Whether every grammar ends a word between these tags, looking no further either way.
pub fn always_cuts(left: u8, right: u8) -> bool {
    (left & (LETTER | NUMBER) != 0 && left & ODD == 0 && left != LETTER | APART)
        && matches!(right, BLANK | NEWLINE | OTHER)
}

impl Grammar {
    /// The tags before which a run of white space gives up its last character.
    pub fn takes_space(&self) -> u8 {
        let split_off =
            self.family == Family::Staged || self.family == Family::Plain && self.digits > 0;
        LETTER | OTHER | ODD | if split_off { 0 } else { NUMBER }
    }
}
