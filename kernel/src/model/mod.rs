//! A model turns pieces into tokens. It takes many pieces at once, so that one piece's waits on
//! memory can overlap with another's. Where a safe cut lies inside a piece, the model gets each
//! side as if it were a piece of its own.
//!
//! A piece's tokens depend on no other piece, which is what lets words be cached. The two
//! exceptions have their own way: `has_running_sum` and `joins_pieces`.

pub mod bpe;
mod edges;
mod long_unigram;
mod nbest;
mod token;
pub mod trie;
pub mod unigram;
mod unknown;
mod word;
mod work;

pub use token::{MARKS, NONE};
pub use unknown::Unknown;
pub use word::{WordLevel, WordPiece};
pub use work::{Sampler, Work};

use crate::error::{Result, Stop};
use work::between;

pub enum Model {
    Bpe(Box<bpe::Bpe>),
    WordPiece(WordPiece),
    WordLevel(WordLevel),
    Unigram(unigram::Unigram),
}

/// This is the models' working memory.
#[derive(Default)]
pub struct Scratch {
    bpe: bpe::Scratch,
    unigram: unigram::Scratch,
}

impl Model {
    /// Fills in the tokens of all the pieces of `work`.
    pub fn encode(&self, work: &mut Work, stop: &Stop, scratch: &mut Scratch) -> Result<()> {
        let no_special = work.no_special;
        match self {
            Self::Bpe(model) => model.encode(work, stop, &mut scratch.bpe),
            Self::WordPiece(model) => {
                work.each(|piece, tokens| model.encode(piece, no_special, tokens))
            }
            Self::WordLevel(model) => {
                work.each(|piece, tokens| model.encode(piece, no_special, tokens))
            }
            Self::Unigram(model) => model.encode(work, stop, &mut scratch.unigram),
        }
    }

    /// Appends the IDs of an enormous piece, with little memory, and tells whether it could. It
    /// follows the pieces that `work` has, whose options and sum it uses.
    pub fn encode_long(
        &self,
        piece: &str,
        work: &mut Work,
        stop: &Stop,
        scratch: &mut Scratch,
        ids: &mut Vec<u32>,
    ) -> Result<bool> {
        match self {
            _ if work.sampler.is_some() => return Ok(false),
            Self::Bpe(model) if model.can_take_windows() => {
                let (no_special, escape) = (work.no_special, work.escape);
                let own = &mut Work { no_special, escape, ..Work::default() };
                model.encode_long(piece, own, stop, &mut scratch.bpe, ids)?;
            }
            // No limit holds for so many additions, so the word will come again with its sum.
            Self::Unigram(model) if model.running && work.sum.is_none() => {}
            Self::Unigram(model) if !model.running || work.pieces.is_empty() => {
                model.encode_long(piece, work, stop, &mut scratch.unigram, ids)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Tells whether the text before a piece can decide its tokens.
    pub fn has_running_sum(&self) -> bool {
        matches!(self, Self::Unigram(model) if model.running)
    }

    /// Tells whether a token may cover several pieces.
    pub fn joins_pieces(&self) -> bool {
        match self {
            Self::WordLevel(model) => model.unknown.fuse,
            Self::Bpe(model) => model.supermerges.is_some(),
            _ => false,
        }
    }

    /// Forms such tokens in rows of IDs. An ID that the one before it absorbs becomes NONE.
    pub fn join_pieces(
        &self,
        ids: &mut [u32],
        row_ends: &[usize],
        work: &mut Work,
        stop: &Stop,
        scratch: &mut Scratch,
    ) -> Result<()> {
        match self {
            Self::Bpe(model) => model.join_pieces(ids, row_ends, work, stop, &mut scratch.bpe)?,
            Self::WordLevel(model) => between(row_ends).for_each(|row| model.fuse(&mut ids[row])),
            _ => {}
        }
        Ok(())
    }
}
