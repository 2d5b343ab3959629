//! Byte-pair encoding starts from bytes or characters, and merges the pair of lowest rank, leftmost
//! first, until none is left. With the merges (b, c) and then (a, b), "abc" gives "a", "bc".
//!
//! `start` makes a piece's first symbols, `merger` merges them by the table in `pairs`, and
//! `gather` turns what is left into tokens. Symbols never move meanwhile: the left one of a pair
//! becomes the result, and the right one becomes NONE.

pub mod build;
pub mod events;
mod heap;
mod lanes;
mod long;
mod merger;
pub mod pairs;
mod start;

use std::ops::Range;

pub use start::{Bytes, Chars, Start};

use super::token::{JOINS_NEXT, JOINS_PREVIOUS, MARKS, NONE, Token};
use super::trie::Trie;
use super::unknown::Unknown;
use super::work::{Work, between};
use crate::error::{Result, Stop};
use crate::memory::Array;
use crate::simd::Level;
use events::Events;
use merger::{Rules, RunMerger};
use pairs::Pairs;

pub struct Bpe {
    pub start: Start,
    pub pairs: Pairs,
    /// These take the place of `pairs`, if tokens are also deleted.
    pub events: Option<Events>,
    /// A piece that is one of these tokens gives it at once, although merging does not reach it.
    pub whole: Trie,
    /// Each pair of bytes has one bit, which is set if some merge joins them. If it is empty, any
    /// may.
    pub joins: Array<u64>,
    /// Symbols from here up take part in merges but are no tokens.
    pub token_count: u32,
    /// A symbol that is split again if it is left has its two parts here, and the first one's
    /// length. Any other has the length 0.
    pub undo: Array<[u32; 3]>,
    /// These are the merges of a second round, after that splitting.
    pub rejoins: Option<Pairs>,
    /// These merges run afterwards, between pieces that are one token each.
    pub supermerges: Option<Pairs>,
    /// If this is set, `supermerges` instead carry on between any tokens of one piece: `pairs`
    /// stops short of the first merge that crosses a cut.
    pub resumes: bool,
    pub unknown: Unknown,
    pub level: Level,
}

#[derive(Default)]
pub struct Scratch {
    symbols: Vec<Token>,
    ends: Vec<usize>,
    merger: RunMerger,
    events: events::Scratch,
}

impl Bpe {
    /// Merges all the pieces of `work` together, and marks the tokens that `join_pieces` may merge
    /// later.
    pub fn encode(&self, work: &mut Work, stop: &Stop, scratch: &mut Scratch) -> Result<()> {
        let Scratch { symbols, ends, merger, events } = scratch;
        symbols.clear();
        ends.clear();
        merger.runs.clear();
        // `cut_apart` reads the piece's own bytes, which an escape hides. A sampler skips merges,
        // so it takes each piece as one run.
        let uncut = work.escape.0.is_some() || work.sampler.is_some();
        let mut parts = work.parts.iter().peekable();
        for (index, range) in work.pieces.iter().enumerate() {
            let is_whole = parts.next_if_eq(&&index).is_none() && work.sampler.is_none();
            let (piece, first) = (&work.text[range.clone()], symbols.len());
            match self.whole.get(piece.as_bytes(), work.no_special).filter(|_| is_whole) {
                Some(id) => symbols.push(Token::new(id, 0..piece.len())),
                None => self.start.push(piece, work, &self.unknown, symbols),
            }
            ends.push(symbols.len());
            if let Some(list) = &self.events {
                list.replay(
                    &mut symbols[first..],
                    work.no_special,
                    work.sampler.as_mut(),
                    stop,
                    events,
                )?;
            } else if symbols.len() - first <= lanes::WIDTH || uncut {
                merger.runs.push(first..symbols.len());
            } else {
                self.cut_apart(piece.as_bytes(), first, symbols, &mut merger.runs);
            }
        }
        let rules =
            Rules { pairs: &self.pairs, no_special: work.no_special, level: self.level, stop };
        merger.merge(&rules, work.sampler.as_mut(), symbols)?;
        self.gather_all(work, symbols, ends)?;
        if let Some(pairs) = &self.rejoins {
            std::mem::swap(symbols, &mut work.tokens);
            std::mem::swap(ends, &mut work.ends);
            merger.runs.extend(between(ends));
            merger.merge(&Rules { pairs, ..rules }, work.sampler.as_mut(), symbols)?;
            self.gather_all(work, symbols, ends)?;
        }
        if self.supermerges.is_some() {
            for (own, &opens) in between(&work.ends).zip(&work.opens) {
                let tokens = &mut work.tokens[own];
                if self.resumes || tokens.len() == 1 {
                    tokens.iter_mut().for_each(|token| token.id |= MARKS);
                }
                if let Some(first) = tokens.first_mut().filter(|_| self.resumes && opens) {
                    first.id &= !JOINS_PREVIOUS;
                }
            }
        }
        Ok(())
    }

    /// Merges the IDs marked within each row, and unmarks them. An absorbed one becomes NONE.
    pub fn join_pieces(
        &self,
        ids: &mut [u32],
        row_ends: &[usize],
        work: &mut Work,
        stop: &Stop,
        Scratch { symbols, merger, .. }: &mut Scratch,
    ) -> Result<()> {
        let Some(pairs) = &self.supermerges else { return Ok(()) };
        merger.runs.clear();
        for row in between(row_ends) {
            let mut start = row.start;
            let is_cut =
                |&at: &usize| ids[at - 1] & JOINS_NEXT == 0 || ids[at] & JOINS_PREVIOUS == 0;
            for at in (start + 1..row.end).filter(is_cut).chain([row.end]) {
                merger.runs.push(std::mem::replace(&mut start, at)..at);
            }
        }
        symbols.clear();
        symbols.extend(ids.iter().enumerate().map(|(at, id)| Token::new(id & !MARKS, at..at + 1)));
        let rules = Rules { pairs, no_special: work.no_special, level: self.level, stop };
        merger.merge(&rules, work.sampler.as_mut(), symbols)?;
        ids.iter_mut().zip(symbols).for_each(|(id, symbol)| *id = symbol.id);
        Ok(())
    }

    /// Cuts a long piece's symbols, from `first` on, where no merge joins the bytes on either side.
    /// It cuts only as often as it takes to make runs that fit a lane.
    fn cut_apart(
        &self,
        piece: &[u8],
        first: usize,
        symbols: &[Token],
        runs: &mut Vec<Range<usize>>,
    ) {
        let (mut start, mut cut) = (first, first);
        for at in first + 1..=symbols.len() {
            let joined = symbols.get(at).is_some_and(|right| {
                let pair = usize::from(piece[symbols[at - 1].end as usize - 1]) << 8
                    | usize::from(piece[right.start as usize]);
                self.joins.get(pair / 64).is_none_or(|bits| bits >> (pair % 64) & 1 != 0)
            });
            if !joined {
                if at - start > lanes::WIDTH {
                    runs.push(std::mem::replace(&mut start, cut)..cut);
                }
                cut = at;
            }
        }
        runs.push(start..symbols.len());
    }

    fn gather_all(&self, work: &mut Work, symbols: &mut [Token], ends: &[usize]) -> Result<()> {
        work.tokens.clear();
        work.ends.clear();
        for (range, own) in work.pieces.iter().zip(between(ends)) {
            self.gather(&work.text[range.clone()], &mut symbols[own], &mut work.tokens)?;
            work.ends.push(work.tokens.len());
        }
        Ok(())
    }

    /// Appends the symbols that merging left, as tokens. Those in `undo` are split again, and those
    /// that are no token become unknown text, or are dropped if the model has nothing for that.
    #[inline]
    fn gather(&self, piece: &str, symbols: &mut [Token], tokens: &mut Vec<Token>) -> Result<()> {
        let (mut kept, mut plain) = (0, true);
        for at in 0..symbols.len() {
            let symbol = symbols[at];
            symbols[kept] = symbol;
            kept += usize::from(symbol.id != NONE);
            plain &= (symbol.id < self.token_count) | (symbol.id == NONE);
        }
        let stays = |symbol: &Token| self.undo.get(symbol.id as usize).is_none_or(|u| u[2] == 0);
        if plain && (self.undo.is_empty() || symbols[..kept].iter().all(stays)) {
            tokens.extend_from_slice(&symbols[..kept]);
            return Ok(());
        }
        let first = tokens.len();
        let mut pending: Vec<Token> = symbols[..kept].iter().rev().copied().collect();
        while let Some(symbol @ Token { id, start, end }) = pending.pop() {
            let range = start as usize..end as usize;
            if let Some(&[left, right, len]) =
                self.undo.get(id as usize).filter(|undo| (1..end - start).contains(&undo[2]))
            {
                pending.extend([
                    Token { id: right, start: start + len, end },
                    Token { id: left, start, end: start + len },
                ]);
            } else if id < self.token_count {
                tokens.push(symbol);
            } else if self.unknown.id != NONE
                || self.unknown.spelled(&piece.as_bytes()[range.clone()]).is_some()
            {
                self.unknown.push(piece, range, tokens)?;
                if let [.., before, last] = &mut tokens[first..]
                    && self.unknown.fuse
                    && [before.id, last.id] == [self.unknown.id; 2]
                {
                    before.end = end;
                    tokens.pop();
                }
            }
        }
        Ok(())
    }
}
