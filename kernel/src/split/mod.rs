//! These steps cut a fragment into smaller ones. They never rewrite it: each gives ranges of its
//! input, from left to right.

mod added;
mod scripts;

use std::ops::Range;

pub use added::{Added, AddedToken, Special};
pub use scripts::Scripts;

use crate::error::Result;
use crate::matcher::Matcher;
use crate::scan::{Scanner, Window};

/// A behavior says what becomes of a match. The examples split "a--b" at "-".
#[derive(Clone, Copy, PartialEq)]
pub enum Behavior {
    /// This gives "a", "b".
    Removed,
    /// This gives "a", "-", "-", "b".
    Isolated,
    /// This gives "a-", "-", "b".
    WithPrevious,
    /// This gives "a", "-", "-b".
    WithNext,
    /// This gives "a", "--", "b".
    Contiguous,
}

pub enum Splitter {
    /// This splits at a pattern's matches. With `invert`, the gaps count as the matches.
    Pattern { matcher: Matcher, behavior: Behavior, invert: bool },
    /// This splits as a known pattern would, by bit arithmetic.
    Grammar(Scanner),
    /// This splits as a chain of patterns would, by two automata.
    Machine(Scanner),
    /// This splits where the script changes.
    Scripts(Scripts),
    /// This splits after every so many characters.
    Every(usize),
}

pub type Parts<'a> = &'a mut dyn FnMut(Range<usize>) -> Result<()>;

impl Splitter {
    /// Calls `part` with each range that is left, empty ones too.
    pub fn apply(&self, text: &str, window: &mut Window, part: Parts) -> Result<()> {
        match self {
            Self::Pattern { matcher, behavior, invert } => {
                let mut grouper = Grouper { behavior: *behavior, held: 0..0, matched: false, part };
                let mut at = 0;
                matcher.each(text, |range| {
                    if at < range.start {
                        grouper.push(at..range.start, *invert)?;
                    }
                    at = range.end;
                    grouper.push(range, !invert)
                })?;
                if at < text.len() {
                    grouper.push(at..text.len(), *invert)?;
                }
                (grouper.part)(grouper.held)
            }
            Self::Grammar(scanner) => {
                let mut ends = Vec::new();
                scanner.scan(text, 0, window, &mut ends);
                between(std::iter::once(0).chain(ends.iter().map(|&end| end as usize)), part)
            }
            Self::Machine(scanner) => scanner.each_piece(text, window, part),
            Self::Scripts(scripts) => between(scripts.starts(text).chain([text.len()]), part),
            Self::Every(length) => {
                let starts = text.char_indices().step_by((*length).max(1)).map(|(at, _)| at);
                between(starts.chain([text.len()]), part)
            }
        }
    }
}

fn between(mut bounds: impl Iterator<Item = usize>, part: Parts) -> Result<()> {
    let mut start = bounds.next().unwrap_or(0);
    bounds.try_for_each(|end| part(std::mem::replace(&mut start, end)..end))
}

/// A grouper takes matches and gaps in order, and holds each back until it knows what it joins.
struct Grouper<'a> {
    behavior: Behavior,
    held: Range<usize>,
    matched: bool,
    part: Parts<'a>,
}

impl Grouper<'_> {
    fn push(&mut self, range: Range<usize>, matched: bool) -> Result<()> {
        let previous = std::mem::replace(&mut self.matched, matched);
        let joins = match self.behavior {
            Behavior::Removed if matched => return Ok(()),
            Behavior::Removed | Behavior::Isolated => false,
            Behavior::WithPrevious => matched && !previous,
            Behavior::WithNext => previous && !matched,
            Behavior::Contiguous => matched == previous,
        };
        if joins {
            self.held.end = range.end;
            return Ok(());
        }
        (self.part)(std::mem::replace(&mut self.held, range))
    }
}
