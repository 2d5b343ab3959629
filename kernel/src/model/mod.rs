//! A model turns pieces into tokens. It takes many pieces at once, so that one piece's waits on
//! memory can overlap with another's. Where a safe cut lies inside a piece, the model gets each
//! side as if it were a piece of its own.
//!
//! A piece's tokens depend on no other piece, which is what lets words be cached. The two
//! exceptions have their own way: `has_running_sum` and `joins_pieces`.

pub mod bpe;
mod edges;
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
