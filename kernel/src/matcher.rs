//! Finds the matches of a pattern, on the regex engine whose dialect it is written in.

use std::ops::Range;

use memchr::memmem;
use onig::{MatchParam, Region, SearchOptions};

use crate::chars::CharSet;
use crate::error::{Error, Result};
use crate::piece::char_after;

pub enum Matcher {
    Literal(Box<memmem::Finder<'static>>),
    /// Each character of the set is a match of its own.
    Set(CharSet),
    Oniguruma(onig::Regex),
    Fancy(Box<fancy_regex::Regex>),
}

fn failed(error: impl ToString) -> Error {
    Error::Regex(error.to_string())
}

impl Matcher {
    pub fn new(source: &str, dialect: &str) -> Result<Self> {
        Ok(match dialect {
            "set" => Self::Set(CharSet::named(source)?),
            "literal" if !source.is_empty() => {
                Self::Literal(Box::new(memmem::Finder::new(source).into_owned()))
            }
            "literal" | "oniguruma" => Self::Oniguruma(onig::Regex::new(source).map_err(failed)?),
            "fancy" => Self::Fancy(Box::new(fancy_regex::Regex::new(source).map_err(failed)?)),
            _ => return Err(Error::BadPlan("dialect")),
        })
    }

    pub fn each(
        &self,
        text: &str,
        mut found: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        match self {
            _ if text.is_empty() => Ok(()),
            Self::Literal(finder) => finder
                .find_iter(text.as_bytes())
                .try_for_each(|at| found(at..at + finder.needle().len())),
            Self::Set(set) => text
                .char_indices()
                .filter(|&(_, c)| set.contains(c))
                .try_for_each(|(at, c)| found(at..at + c.len_utf8())),
            Self::Fancy(regex) => {
                regex.find_iter(text).try_for_each(|hit| found(hit.map_err(failed)?.range()))
            }
            Self::Oniguruma(regex) => each_oniguruma(regex, text, &mut found),
        }
    }
}

/// The library's own iterator panics when a search exceeds its limits; this reports it.
fn each_oniguruma(
    regex: &onig::Regex,
    text: &str,
    found: &mut dyn FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    let (mut region, mut from, mut last_end) = (Region::new(), 0, None);
    while from <= text.len() {
        let (options, limits) = (SearchOptions::SEARCH_OPTION_NONE, MatchParam::default());
        let hit =
            regex.search_with_param(text, from, text.len(), options, Some(&mut region), limits);
        let Some((start, end)) = hit.map_err(failed)?.and(region.pos(0)) else { break };
        if !text.is_char_boundary(start) || !text.is_char_boundary(end) {
            return Err(failed("a match ends inside a character"));
        }
        if start == end && last_end == Some(end) {
            from += char_after(text, from).len().max(1);
        } else {
            found(start..end)?;
            (from, last_end) = (end, Some(end));
        }
    }
    Ok(())
}
