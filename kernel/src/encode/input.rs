//! This module describes what a call hands to the pipeline: options, and parts of texts. An option
//! that changes a word's cells must either be among its flags (see `queue`) or turn the cache off.

use crate::chars::Escape;
use crate::fragment::{CLOSES, FIRST, Fragment, OPENS, Offsets, Origin};
use crate::split::Special;

/// Offsets are counted in one of these.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Byte,
    Char,
}

#[derive(Clone, Copy)]
pub struct Options {
    /// This decides what the steps do with a special token's text.
    pub special: Special,
    /// The model gives no special token, even if its vocabulary or merges could.
    pub no_special: bool,
    /// Each token gets offsets in this unit.
    pub offsets: Option<Unit>,
    /// Each token also gets the number of its piece, which Python calls its word. This needs
    /// offsets.
    pub piece_numbers: bool,
    pub escape: Escape,
    /// These are the strength and the seed of a `Sampler`, if the model is to choose at random.
    pub sampling: Option<(f64, u64)>,
}

impl Options {
    /// Gives the options for plain IDs.
    pub fn new(special: Special) -> Self {
        let no_special = special != Special::Parse;
        Self {
            special,
            no_special,
            offsets: None,
            piece_numbers: false,
            escape: Escape(None),
            sampling: None,
        }
    }
}

/// A part is a whole text, or what lies between two of its seams, as UTF-8. It gives one row.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub text: &'a str,
    /// This is the index of its text in the call.
    pub number: usize,
    /// These two tell whether the part starts its text, and whether it ends it.
    pub opens: bool,
    pub closes: bool,
    /// The part starts here in its text, in the unit of the offsets.
    pub position: usize,
    /// No added token is cut out of these sorted ranges.
    pub protected: &'a [Offsets],
}

impl<'a> Part<'a> {
    pub fn whole(text: &'a str) -> Self {
        Self { text, number: 0, opens: true, closes: true, position: 0, protected: &[] }
    }

    pub fn fragment(&self) -> Fragment<'a> {
        let edges = ((OPENS | FIRST) * u16::from(self.opens)) | (CLOSES * u16::from(self.closes));
        Fragment { text: self.text, origin: Origin::At(0), edges }
    }
}
