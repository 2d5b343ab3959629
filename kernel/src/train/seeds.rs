//! This module finds the *seeds*: the tokens that Unigram training starts from. They are the
//! frequent substrings of the words, ranked by their count times their length.

use std::cmp::Reverse;

use unicode_script::{Script, UnicodeScript};

use super::rows::Rows;
use super::tally::{List, Tally};
use super::tasks::{Poll, run_tasks};
use crate::error::{Error, Result};

/// This is no character, and follows each word.
const END: u32 = char::MAX as u32 + 1;
/// Words are cut at about this many bytes, which bounds the work on any one.
const LONGEST_WORD: usize = 4096;

/// Counts the parts of words that a token may lie in: runs of `known` characters. With a `marker`,
/// which joins what follows it, each run also keeps to one script.
pub fn runs(
    (words, counts): (Rows<u8>, &[u64]),
    known: &[char],
    marker: Option<char>,
    poll: Poll,
) -> Result<Tally> {
    let mut scripts = vec![None; END as usize];
    for &c in known {
        scripts[c as usize] = Some(match c.script() {
            _ if marker.is_none() || marker == Some(c) => Script::Inherited,
            Script::Hiragana | Script::Katakana => Script::Han,
            _ if c == 'ー' => Script::Han,
            script => script,
        });
    }
    let (mut tally, mut waiting) = (Tally::default(), List::default());
    for (row, &count) in counts.iter().enumerate() {
        let (word, mut start, mut current) = (words.text(row), 0, Script::Inherited);
        let mut emit = |start: usize, end: usize| {
            if start < end {
                waiting.push(&word.as_bytes()[start..end], 0, count);
            }
        };
        for (at, c) in word.char_indices() {
            let Some(script) = scripts[c as usize] else {
                emit(start, at);
                (start, current) = (at + c.len_utf8(), Script::Inherited);
                continue;
            };
            let changes = script != current && ![script, current].contains(&Script::Inherited);
            if changes || at - start >= LONGEST_WORD {
                emit(start, at);
                start = at;
            }
            if script != Script::Inherited {
                current = script;
            }
        }
        emit(start, word.len());
        if waiting.len() >= 1024 {
            tally.take(&mut waiting);
            poll()?;
        }
    }
    tally.take(&mut waiting);
    Ok(tally)
}

pub struct Limits {
    /// There are at most this many seeds.
    pub tokens: usize,
    /// A seed has at most this many characters.
    pub length: usize,
    /// A seed occurs at least this often.
    pub least: u64,
}

/// A suffix starts at `at` in the text, in a word of this count. `next` is the character by which
/// it is being sorted.
#[derive(Clone, Copy)]
struct Suffix {
    next: u32,
    at: u32,
    count: u64,
}

struct Seed {
    at: u32,
    len: u32,
    count: u64,
}

struct Search<'a> {
    text: &'a [u32],
    limits: &'a Limits,
}

impl Search<'_> {
    /// Visits the suffix trie below `suffixes`, which share their first `len` characters. A string
    /// that only ever goes on in one way is no seed: the longer one serves better.
    fn descend(&self, suffixes: &mut [Suffix], len: usize, seeds: &mut Vec<Seed>) {
        let count = suffixes.iter().map(|suffix| suffix.count).sum();
        if count < self.limits.least {
            return;
        }
        for suffix in suffixes.iter_mut() {
            suffix.next = self.text[suffix.at as usize + len];
        }
        suffixes.sort_unstable_by_key(|suffix| suffix.next);
        let (first, last) = (suffixes[0], suffixes[suffixes.len() - 1]);
        if len > 1 && (first.next != last.next || last.next == END || len == self.limits.length) {
            seeds.push(Seed { at: first.at, len: len as u32, count });
        }
        for same in suffixes.chunk_by_mut(|a, b| a.next == b.next) {
            if len < self.limits.length && same[0].next != END {
                self.descend(same, len + 1, seeds);
            }
        }
    }

    fn chars(&self, seed: &Seed) -> &[u32] {
        &self.text[seed.at as usize..][..seed.len as usize]
    }

    /// Keeps the seeds that cover the most text. Ties go by the characters.
    fn keep_best(&self, seeds: &mut Vec<Seed>) {
        if seeds.len() > self.limits.tokens {
            let covered = |seed: &Seed| Reverse(seed.count.saturating_mul(seed.len.into()));
            seeds.select_nth_unstable_by_key(self.limits.tokens, |s| (covered(s), self.chars(s)));
            seeds.truncate(self.limits.tokens);
        }
    }
}

/// Gives the substrings of two characters or more that cover the most text, sorted, with their
/// counts.
pub fn frequent(
    (words, counts): (Rows<u8>, &[u64]),
    limits: &Limits,
    threads: usize,
    poll: Poll,
) -> Result<List> {
    // The suffixes are grouped by their first two characters, and each group is a task.
    let (mut text, mut places) = (Vec::new(), foldhash::HashMap::<_, Vec<_>>::default());
    for row in 0..words.len() {
        let start = text.len();
        text.extend(words.text(row).chars().map(u32::from).chain([END]));
        u32::try_from(text.len()).map_err(|_| Error::TooLong)?;
        for at in start..text.len().saturating_sub(2) {
            places.entry([text[at], text[at + 1]]).or_default().push((at as u32, row as u32));
        }
        if row % 1024 == 0 {
            poll()?;
        }
    }
    let places: Vec<_> = places.into_values().filter(|_| limits.length > 1).collect();
    let search = Search { text: &text, limits };
    let mut found: Vec<Vec<Seed>> = (0..threads).map(|_| Vec::new()).collect();
    let done = run_tasks(places.len(), &mut found, poll, |seeds, task| {
        let suffix = |&(at, row): &(u32, u32)| Suffix { next: 0, at, count: counts[row as usize] };
        search.descend(&mut places[task].iter().map(suffix).collect::<Vec<_>>(), 2, seeds);
        if seeds.len() > 2 * limits.tokens {
            search.keep_best(seeds);
        }
        Ok(())
    });
    done.map_err(|failure| failure.1)?;
    let mut seeds = Vec::new();
    for mut more in found {
        seeds.append(&mut more);
        search.keep_best(&mut seeds);
        poll()?;
    }
    seeds.sort_by_cached_key(|seed| (seed_start(search.chars(seed)), search.chars(seed)));
    let (mut list, mut token) = (List::default(), String::new());
    for (index, seed) in seeds.iter().enumerate() {
        token.clear();
        token.extend(search.chars(seed).iter().filter_map(|&code| char::from_u32(code)));
        list.push(token.as_bytes(), 0, seed.count);
        if index % 1024 == 0 {
            poll()?;
        }
    }
    Ok(list)
}

/// Gives the first characters as a number that sorts as they do, which spares most looks at the
/// text.
fn seed_start(chars: &[u32]) -> u128 {
    (0..6).fold(0, |number, at| number << 21 | chars.get(at).map_or(0, |&c| u128::from(c) + 1))
}
