//! Input.

use crate::chars::Escape;
use crate::fragment::{CLOSES, FIRST, Fragment, OPENS, Offsets, Origin};
use crate::split::Special;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Byte,
    Char,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub special: Special,
    /// The model gives no control token.
    pub no_special: bool,
    /// Give each token's span in this unit.
    pub offsets: Option<Unit>,
    /// With spans, also give the number of each token's word.
    pub piece_numbers: bool,
    pub escape: Escape,
    /// The strength and the seed of the model's dice, if it is to choose at random.
    pub sampling: Option<(f64, u64)>,
}

impl Options {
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

/// A text, or a part of one between two safe cuts.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub text: &'a str,
    /// Which text of the call it belongs to.
    pub number: usize,
    pub opens: bool,
    pub closes: bool,
    /// Where it starts in its text, in the unit of the spans.
    pub position: usize,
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
