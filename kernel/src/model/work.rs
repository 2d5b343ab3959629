//! Work.

use std::ops::Range;

use super::token::Token;
use crate::chars::Escape;
use crate::error::Result;

/// Makes a model choose at random. `strength` is BPE's chance of skipping a merge, or the factor on
/// Unigram's scores.
pub struct Sampler {
    pub rng: fastrand::Rng,
    pub strength: f64,
}

/// Pieces for a model and, once it has run, their tokens.
#[derive(Default)]
pub struct Work {
    pub text: String,
    pub pieces: Vec<Range<usize>>,
    /// Whether each piece starts a pre-token, and not just at a cut.
    pub opens: Vec<bool>,
    /// Never give a control token.
    pub no_special: bool,
    pub escape: Escape,
    pub sampler: Option<Sampler>,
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

/// The ranges that end at `ends`, the first from 0.
pub fn between(ends: &[usize]) -> impl Iterator<Item = Range<usize>> {
    ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end))
}
