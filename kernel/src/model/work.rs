//! `Work` is what passes between the pipeline and a model: pieces and options in, tokens out. The
//! pieces lie end to end, and their tokens do too, in the same order.

use std::ops::Range;

use super::token::Token;
use crate::chars::Escape;
use crate::error::Result;

/// A sampler makes a model choose at random.
pub struct Sampler {
    pub rng: fastrand::Rng,
    /// This is BPE's chance of skipping a merge, or the factor on Unigram's scores.
    pub strength: f64,
}

/// This holds pieces for a model and, once it has run, their tokens.
#[derive(Default)]
pub struct Work {
    pub text: String,
    pub pieces: Vec<Range<usize>>,
    /// This tells whether each piece really starts there, and not just at a cut.
    pub opens: Vec<bool>,
    /// These pieces, in order, are really only parts of pieces.
    pub parts: Vec<usize>,
    /// The model must give no special token.
    pub no_special: bool,
    pub escape: Escape,
    pub sampler: Option<Sampler>,
    /// A model with a running sum finds here the sum before the pieces, and leaves the sum after
    /// them. It is None if the pieces are to be cached, and so must hold after any text.
    pub sum: Option<f32>,
    /// Each piece's terms then stand in for the sum: a limit below which its tokens hold for any
    /// sum, and what each of them adds to it.
    pub terms: Vec<f32>,
    pub term_ends: Vec<usize>,
    pub tokens: Vec<Token>,
    /// Each piece's tokens end at this index.
    pub ends: Vec<usize>,
}

impl Work {
    /// Forgets the pieces and their results, and keeps the options.
    pub fn clear(&mut self) {
        self.text.clear();
        self.pieces.clear();
        self.opens.clear();
        self.parts.clear();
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
    pub fn each(
        &mut self,
        mut encode: impl FnMut(&str, &mut Vec<Token>) -> Result<()>,
    ) -> Result<()> {
        for piece in &self.pieces {
            encode(&self.text[piece.clone()], &mut self.tokens)?;
            self.ends.push(self.tokens.len());
        }
        Ok(())
    }
}

/// Gives the ranges that end at `ends`: `[2, 5]` gives `0..2` and `2..5`.
pub fn between(ends: &[usize]) -> impl Iterator<Item = Range<usize>> {
    ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end))
}
