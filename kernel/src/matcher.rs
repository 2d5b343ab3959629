//! This module finds the matches of a pattern, from left to right and without overlap. Regex
//! engines differ in their syntax and their Unicode tables, so a pattern runs on the engine whose
//! dialect it is written in.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;
use onig::{MatchParam, Region, SearchOptions};

use crate::chars::CharSet;
use crate::error::{Error, Result};
use crate::fragment::char_after;
use crate::scan::{Scanner, Window};

/// One search may backtrack this often, besides a little for each byte.
const MOST_RETRIES: usize = 100_000_000;

pub enum Matcher {
    Literal(Box<memmem::Finder<'static>>),
    /// Each character of the set is a match of its own.
    Set(CharSet),
    Oniguruma(onig::Regex, Option<Starts>),
    Fancy(Box<fancy_regex::Regex>),
    /// The matches are the pieces that this machine keeps.
    Machine(Box<Scanner>),
}

/// This finds where the matches of a pattern can start, if that is known. The regex is tried
/// nowhere else.
pub struct Starts {
    /// Every match starts with one of these.
    texts: AhoCorasick,
    /// No match starts between two letters or digits of ASCII.
    only_words: bool,
}

impl Starts {
    /// Gives the first place from `from` on at which a match may start.
    fn next(&self, text: &str, mut from: usize) -> Option<usize> {
        let bytes = text.as_bytes();
        loop {
            let at = from + self.texts.find(&bytes[from..])?.start();
            let in_word = self.only_words && at > 0 && bytes[at - 1].is_ascii_alphanumeric();
            let rest =
                bytes[at..].iter().take_while(|byte| in_word && byte.is_ascii_alphanumeric());
            match rest.count() {
                0 => return Some(at),
                skipped => from = at + skipped,
            }
        }
    }
}

fn failed(error: impl ToString) -> Error {
    Error::Regex(error.to_string())
}

impl Matcher {
    /// Compiles a pattern. For the dialect "set", `source` is the name of a `CharSet`.
    pub fn new(source: &str, dialect: &str) -> Result<Self> {
        Ok(match dialect {
            "set" => Self::Set(CharSet::named(source)?),
            "literal" if !source.is_empty() => {
                Self::Literal(Box::new(memmem::Finder::new(source).into_owned()))
            }
            // An empty literal matches between all characters, as the empty regex does.
            "literal" | "oniguruma" => {
                Self::Oniguruma(onig::Regex::new(source).map_err(failed)?, None)
            }
            "fancy" => Self::Fancy(Box::new(fancy_regex::Regex::new(source).map_err(failed)?)),
            _ => return Err(Error::BadPlan("dialect")),
        })
    }

    /// Notes that every match starts with one of `texts`. Only Oniguruma makes use of that.
    pub fn starting_with(self, texts: &[String], only_words: bool) -> Result<Self> {
        let Self::Oniguruma(regex, _) = self else { return Ok(self) };
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(texts);
        Ok(Self::Oniguruma(regex, Some(Starts { texts: finder.map_err(failed)?, only_words })))
    }

    /// Gives false only if no match can start with `c`, or be empty.
    pub fn may_start(&self, c: char) -> bool {
        match self {
            Self::Literal(finder) => {
                finder.needle().starts_with(c.encode_utf8(&mut [0; 4]).as_bytes())
            }
            Self::Set(set) => set.contains(c),
            _ => true,
        }
    }

    /// Calls `found` with each match. An empty text has none.
    pub fn each(
        &self,
        text: &str,
        mut found: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        match self {
            _ if text.is_empty() => Ok(()),
            // A word is over before a search could get up to speed. Matches cannot overlap here,
            // since the needle's first byte does not come again in it.
            Self::Literal(finder)
                if text.len() < 32 && !finder.needle()[1..].contains(&finder.needle()[0]) =>
            {
                let (needle, bytes) = (finder.needle(), text.as_bytes());
                (0..bytes.len())
                    .filter(|&at| {
                        bytes[at] == needle[0] && bytes[at..].iter().take(needle.len()).eq(needle)
                    })
                    .try_for_each(|at| found(at..at + needle.len()))
            }
            Self::Literal(finder) => finder
                .find_iter(text.as_bytes())
                .try_for_each(|at| found(at..at + finder.needle().len())),
            Self::Set(set) => text
                .char_indices()
                .filter(|&(_, c)| set.contains(c))
                .try_for_each(|(at, c)| found(at..at + c.len_utf8())),
            Self::Machine(scanner) => scanner.each_piece(text, &mut Window::default(), found),
            Self::Fancy(regex) => {
                regex.find_iter(text).try_for_each(|hit| found(hit.map_err(failed)?.range()))
            }
            Self::Oniguruma(regex, starts) => {
                each_oniguruma(regex, starts.as_ref(), text, &mut found)
            }
        }
    }
}

/// Does the work of the library's own iterator, which panics when a search exceeds its limits. This
/// returns an error instead.
fn each_oniguruma(
    regex: &onig::Regex,
    starts: Option<&Starts>,
    text: &str,
    found: &mut dyn FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    let (mut region, mut from, mut last_end) = (Region::new(), 0, None);
    while from <= text.len() {
        let (options, limits) = (SearchOptions::SEARCH_OPTION_NONE, MatchParam::default());
        let most = (MOST_RETRIES + 32 * text.len()).min(u32::MAX as usize);
        // SAFETY: the pointer is to the live parameters that `limits` owns.
        unsafe {
            onig_sys::onig_set_retry_limit_in_search_of_match_param(limits.as_raw(), most as _)
        };
        let hit = if let Some(starts) = starts {
            let Some(candidate) = starts.next(text, from) else { break };
            from = candidate;
            regex.match_with_param(text, from, options, Some(&mut region), limits)
        } else {
            regex.search_with_param(text, from, text.len(), options, Some(&mut region), limits)
        };
        let (start, end) = match hit.map_err(failed)?.and(region.pos(0)) {
            Some(range) => range,
            None if starts.is_some() => {
                from = char_after(text, from).end;
                continue;
            }
            None => break,
        };
        if !text.is_char_boundary(start) || !text.is_char_boundary(end) {
            return Err(failed("a match ends inside a character"));
        }
        // An empty match straight after another match does not count.
        if start == end && last_end == Some(end) {
            from += char_after(text, from).len().max(1);
        } else {
            found(start..end)?;
            (from, last_end) = (end, Some(end));
        }
    }
    Ok(())
}
