//! This step cuts added tokens out of a fragment, and leaves the segments between them.
//!
//! Normally the leftmost token wins, and of those the longest. With `longest_first` the longest
//! wins wherever it is. So the tokens "ab" and "bcd" cut "abcd" into "ab", "cd" by the first rule,
//! and into "a", "bcd" by the second.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, Match, MatchKind};
use memchr::memmem::Finder;
use regex_syntax::is_word_character;

use crate::error::{Error, Result};
use crate::fragment::{Fragment, Offsets};

const MOST_OPENINGS: usize = 6;

/// This says what becomes of a special token's text.
#[derive(Clone, Copy, PartialEq)]
pub enum Special {
    /// It stays ordinary text.
    Text,
    /// It becomes the token.
    Parse,
    /// The call fails.
    Error,
}

pub struct AddedToken {
    pub content: String,
    pub id: u32,
    pub special: bool,
    /// The token counts only with no word character, in the sense of `\w`, on either side.
    pub single_word: bool,
    /// These two make the token absorb the white space before it, and after it.
    pub lstrip: bool,
    pub rstrip: bool,
}

pub struct Added {
    tokens: Vec<AddedToken>,
    automaton: AhoCorasick,
    /// Every token starts with one of these, unless there are none.
    openings: Vec<Finder<'static>>,
    longest_first: bool,
    all_special: bool,
}

impl Added {
    pub fn new(tokens: Vec<AddedToken>, longest_first: bool) -> Result<Self> {
        if tokens.iter().any(|token| token.content.is_empty()) {
            return Err(Error::BadPlan("added token"));
        }
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(tokens.iter().map(|token| &token.content))
            .map_err(|_| Error::BadPlan("added token"))?;
        let all_special = tokens.iter().all(|token| token.special);
        let openings = openings(&tokens);
        Ok(Self { tokens, automaton, openings, longest_first, all_special })
    }

    /// Calls `part` with each token and each segment between tokens. A token's text that overlaps
    /// one of the sorted ranges `protected` stays text.
    pub fn apply(
        &self,
        fragment: Fragment,
        special: Special,
        protected: &[Offsets],
        part: &mut dyn FnMut(Range<usize>, Option<u32>) -> Result<()>,
    ) -> Result<()> {
        let text = fragment.text;
        let counts = |found: &Match| {
            let token = &self.tokens[found.pattern()];
            let in_word = || {
                let beside =
                    [text[..found.start()].chars().next_back(), text[found.end()..].chars().next()];
                beside.into_iter().flatten().any(is_word_character)
            };
            !(token.special && special == Special::Text
                || token.single_word && in_word()
                || !protected.is_empty() && overlaps(protected, fragment.offsets(found.range())))
        };
        let absorbs = |c: char| c.is_whitespace() && (c.is_ascii() || !self.longest_first);
        let mut at = 0;
        let mut cut = |found: Match| {
            let token = &self.tokens[found.pattern()];
            if token.special && special == Special::Error {
                return Err(Error::Special(token.id));
            }
            let Range { mut start, mut end } = found.range();
            if token.lstrip {
                start = at + text[at..start.max(at)].trim_end_matches(absorbs).len();
            }
            if token.rstrip {
                end = text.len() - text[end.max(at)..].trim_start_matches(absorbs).len();
            }
            part(at..start.max(at), None)?;
            at = end;
            // A token may lie wholly in the white space that the one before it absorbed.
            if start < end { part(start..end, Some(token.id)) } else { Ok(()) }
        };
        if self.longest_first {
            self.longest_first(text, counts).into_iter().try_for_each(&mut cut)?;
        } else if !(self.all_special && special == Special::Text) {
            let input = Input::new(text).span(self.first_opening(text)..text.len());
            self.automaton.find_iter(input).filter(counts).try_for_each(&mut cut)?;
        }
        part(at..text.len(), None)
    }

    /// Gives a place before which no token starts.
    fn first_opening(&self, text: &str) -> usize {
        if self.openings.is_empty() || text.is_ascii() {
            return 0;
        }
        let places = self.openings.iter().map(|each| each.find(text.as_bytes()));
        places.map(|place| place.unwrap_or(text.len())).min().unwrap_or(0)
    }

    /// Keeps the longest token everywhere, then the next longest where there is room, and so on.
    fn longest_first(&self, text: &str, counts: impl Fn(&Match) -> bool) -> Vec<Match> {
        let find = |range: Range<usize>| self.automaton.find(Input::new(text).span(range));
        let rank = |hit: Match| (hit.len() as u32, Reverse((hit.pattern(), hit.start() as u32)));
        // The longest at each place. A shorter one there is looked for only if that is refused.
        let all =
            std::iter::successors(find(0..text.len()), |hit| find(hit.start() + 1..text.len()));
        let mut waiting: BinaryHeap<_> = all.map(rank).collect();
        let (mut kept, mut taken) =
            (Vec::new(), vec![false; if waiting.is_empty() { 0 } else { text.len() }]);
        while let Some((len, Reverse((pattern, start)))) = waiting.pop() {
            let hit = Match::new(pattern, start as usize..(start + len) as usize);
            if taken[hit.start()] {
                continue;
            }
            // What was kept is no shorter, so if it overlaps, it covers one of the ends.
            if !taken[hit.end() - 1] && counts(&hit) {
                taken[hit.range()].fill(true);
                kept.push(hit);
            } else {
                let shorter = find(hit.start()..hit.end() - 1);
                waiting.extend(shorter.filter(|other| other.start() == hit.start()).map(rank));
            }
        }
        kept.sort_unstable_by_key(Match::start);
        kept
    }
}

/// Gives the first two characters of the tokens, if those are few and worth a search of their own.
///
/// The automaton skips ahead to bytes that it holds to be rare, such as those of DeepSeek's "｜".
/// But in Chinese they are everywhere.
fn openings(tokens: &[AddedToken]) -> Vec<Finder<'static>> {
    let opening = |token: &AddedToken| token.content.chars().take(2).collect();
    let all: BTreeSet<String> = tokens.iter().map(opening).collect();
    if all.len() > MOST_OPENINGS || tokens.iter().all(|token| token.content.is_ascii()) {
        return Vec::new();
    }
    all.iter().map(|text| Finder::new(text).into_owned()).collect()
}

fn overlaps(sorted: &[Offsets], offsets: Offsets) -> bool {
    sorted
        .get(sorted.partition_point(|other| other.1 <= offsets.0))
        .is_some_and(|other| other.0 < offsets.1)
}
