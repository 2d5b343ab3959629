//! The models: each turns pieces into tokens. They take many pieces at once, so that one piece's
//! waits on memory can overlap with another's.

pub mod bpe;
mod edges;
mod nbest;
pub mod trie;
pub mod unigram;
mod word;

use std::ops::Range;

pub use word::{WordLevel, WordPiece};

use crate::chars::Escape;
use crate::error::{Error, Result, Stop};
use crate::memory::Array;

/// No token.
pub const NONE: u32 = u32::MAX;

// Marks on an ID, until the model has joined pieces.
/// It may merge with the token after it.
const JOINS_NEXT: u32 = 1 << 24;
/// It may merge with the token before it.
const JOINS_PREVIOUS: u32 = 1 << 25;
pub const MARKS: u32 = JOINS_NEXT | JOINS_PREVIOUS;

/// Makes a model choose at random. `strength` is BPE's chance of skipping a merge, or the factor on
/// Unigram's scores.
pub struct Dice {
    pub rng: fastrand::Rng,
    pub strength: f64,
}

/// A token, and the bytes of its piece that it covers.
#[derive(Clone, Copy, Default)]
pub struct Token {
    pub id: u32,
    pub start: u32,
    pub end: u32,
}

impl Token {
    #[inline(always)]
    pub fn new(id: u32, range: Range<usize>) -> Self {
        Self { id, start: range.start as u32, end: range.end as u32 }
    }
}

/// Pieces for a model and, once it has run, their tokens.
#[derive(Default)]
pub struct Work {
    pub text: String,
    pub pieces: Vec<Range<usize>>,
    /// Whether each piece starts a pre-token, and not just at a cut.
    pub opens: Vec<bool>,
    /// Never give a control token.
    pub guard: bool,
    pub escape: Escape,
    pub dice: Option<Dice>,
    /// For a model with a running sum: the sum before the pieces, and then after them. If it is not
    /// known, each piece's terms stand in: a limit below which its tokens hold for any sum, and
    /// then what they add to the sum.
    pub sum: Option<f32>,
    pub terms: Vec<f32>,
    pub term_ends: Vec<usize>,
    pub tokens: Vec<Token>,
    /// Where each piece's tokens end.
    pub ends: Vec<usize>,
}

impl Work {
    pub fn clear(&mut self) {
        self.text.clear();
        self.pieces.clear();
        self.opens.clear();
        self.terms.clear();
        self.term_ends.clear();
        self.tokens.clear();
        self.ends.clear();
    }

    pub fn push(&mut self, piece: &str, opens: bool) {
        self.opens.push(opens);
        self.text.push_str(piece);
        self.pieces.push(self.text.len() - piece.len()..self.text.len());
    }

    pub fn tokens_of(&self, piece: usize) -> &[Token] {
        &self.tokens[piece.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[piece]]
    }

    pub fn terms_of(&self, piece: usize) -> &[f32] {
        let start = piece.checked_sub(1).map_or(0, |before| self.term_ends[before]);
        &self.terms[start..self.term_ends[piece]]
    }

    /// Runs a model that takes one piece at a time.
    fn each(&mut self, mut encode: impl FnMut(&str, &mut Vec<Token>) -> Result<()>) -> Result<()> {
        for piece in &self.pieces {
            encode(&self.text[piece.clone()], &mut self.tokens)?;
            self.ends.push(self.tokens.len());
        }
        Ok(())
    }
}

/// What stands for text that has no token.
pub struct Unknown {
    pub id: u32,
    /// One token for a run of it.
    pub fuse: bool,
    /// The token of each byte, or nothing if there is no byte fallback.
    pub bytes: Array<u32>,
}

impl Unknown {
    /// The byte tokens that spell `text`, if all of them exist.
    fn spelled(&self, text: &[u8]) -> Option<impl Iterator<Item = u32>> {
        let ids = text.iter().map(|&byte| self.bytes.get(byte as usize).copied().unwrap_or(NONE));
        ids.clone().all(|id| id != NONE).then_some(ids)
    }

    fn token(&self, range: Range<usize>) -> Result<Token> {
        if self.id == NONE { Err(Error::NoUnknown) } else { Ok(Token::new(self.id, range)) }
    }

    /// Appends the byte tokens of `piece[range]`, or else the unknown token.
    fn push(&self, piece: &str, range: Range<usize>, tokens: &mut Vec<Token>) -> Result<()> {
        match self.spelled(&piece.as_bytes()[range.clone()]) {
            Some(ids) => tokens.extend(ids.map(|id| Token::new(id, range.clone()))),
            None => tokens.push(self.token(range)?),
        }
        Ok(())
    }
}

pub enum Model {
    Bpe(Box<bpe::Bpe>),
    WordPiece(WordPiece),
    WordLevel(WordLevel),
    Unigram(unigram::Unigram),
}

/// The models' working memory.
#[derive(Default)]
pub struct Scratch {
    bpe: bpe::Scratch,
    unigram: unigram::Scratch,
}

impl Model {
    pub fn encode(&self, work: &mut Work, stop: &Stop, scratch: &mut Scratch) -> Result<()> {
        let guard = work.guard;
        match self {
            Self::Bpe(model) => model.encode(work, stop, &mut scratch.bpe),
            Self::WordPiece(model) => work.each(|piece, tokens| model.encode(piece, guard, tokens)),
            Self::WordLevel(model) => work.each(|piece, tokens| model.encode(piece, guard, tokens)),
            Self::Unigram(model) => model.encode(work, stop, &mut scratch.unigram),
        }
    }

    /// Whether the text before a piece can decide its tokens.
    pub fn has_running_sum(&self) -> bool {
        matches!(self, Self::Unigram(model) if model.running)
    }

    /// Whether a token may cover several pieces.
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

/// The ranges that end at `ends`, the first from 0.
fn between(ends: &[usize]) -> impl Iterator<Item = Range<usize>> {
    ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end))
}
