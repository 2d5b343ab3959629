//! Byte-pair encoding: start from bytes or characters, and merge the pair of lowest rank, leftmost
//! first, until none is left.

pub mod build;
mod heap;
mod lanes;
pub mod pairs;
mod start;

use std::ops::Range;

pub use start::{Bytes, Chars, Start};

use super::trie::Trie;
use super::{NONE, Token, Unknown, Work};
use crate::error::Result;
use crate::memory::Array;
use crate::simd::Level;
use pairs::Pairs;

/// The symbol of a character with no token, when that is only settled after merging.
const STRANGER: u32 = NONE - 1;

pub struct Bpe {
    pub start: Start,
    pub pairs: Pairs,
    /// Tokens that a whole piece gives at once although merging does not reach them.
    pub whole: Trie,
    /// One bit for each pair of bytes that some merge joins.
    pub joins: Array<u64>,
    /// Symbols from here up take part in merges but are no tokens.
    pub token_count: u32,
    /// For a symbol that is split again if it is left: its two parts and the first one's length.
    pub undo: Array<[u32; 3]>,
    pub unknown: Unknown,
    pub level: Level,
}

#[derive(Default)]
pub struct Scratch {
    symbols: Vec<Token>,
    ends: Vec<usize>,
    runs: Vec<Range<usize>>,
    lanes: Vec<lanes::Lane>,
    heap: heap::Heap,
}

impl Bpe {
    pub fn encode(&self, work: &mut Work, scratch: &mut Scratch) -> Result<()> {
        let Scratch { symbols, ends, runs, lanes, heap } = scratch;
        symbols.clear();
        ends.clear();
        runs.clear();
        for range in &work.pieces {
            let (piece, first) = (&work.text[range.clone()], symbols.len());
            match self.whole.get(piece.as_bytes(), work.guard) {
                Some(id) => symbols.push(Token::new(id, 0..piece.len())),
                None => self.start.push(piece, work, &self.unknown, symbols),
            }
            ends.push(symbols.len());
            if symbols.len() - first <= lanes::WIDTH || work.escape.0.is_some() {
                runs.push(first..symbols.len());
            } else {
                self.cut_apart(piece.as_bytes(), first, symbols, runs);
            }
        }
        runs.retain(|run| {
            if run.len() > lanes::WIDTH {
                let rank = |left, right| self.pairs.get(left, right, work.guard);
                heap.merge(&mut symbols[run.clone()], rank, |_, _, _| {});
            }
            (2..=lanes::WIDTH).contains(&run.len())
        });
        lanes::merge(self.level, &self.pairs, work.guard, runs, symbols, lanes);
        let mut first = 0;
        for (range, &end) in work.pieces.iter().zip(ends.iter()) {
            self.gather(&work.text[range.clone()], &mut symbols[first..end], &mut work.tokens)?;
            work.ends.push(work.tokens.len());
            first = end;
        }
        Ok(())
    }

    /// Cuts a long piece's symbols, from `first` on, where no merge joins the bytes on either side.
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

    /// Appends the symbols that merging left.
    #[inline]
    fn gather(&self, piece: &str, symbols: &mut [Token], tokens: &mut Vec<Token>) -> Result<()> {
        let (mut kept, mut plain) = (0, self.undo.is_empty());
        for at in 0..symbols.len() {
            let symbol = symbols[at];
            symbols[kept] = symbol;
            kept += usize::from(symbol.id != NONE);
            plain &= (symbol.id < self.token_count) | (symbol.id == NONE);
        }
        if plain {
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
