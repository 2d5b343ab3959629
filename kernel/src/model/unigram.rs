//! Unigram: the segmentation with the highest sum of scores.
//!
//! Where the sum runs in 32 bits along a whole segment, the text before a word can decide a
//! near-tie in it. Each addition is off by at most half a unit in the last place, so a word's own
//! best path holds while its smallest lead over a rival exceeds one such unit for each character.
//! That gives the word a *limit* on the sum; past it, the word is encoded in place.

use super::trie::Trie;
use super::{Dice, NONE, Token, Unknown, Work};
use crate::error::{Result, Stop};
use crate::memory::Array;

/// A running sum starts again from zero once it is further out than this.
const REBASE: f32 = 100_000.0;

pub struct Unigram {
    pub trie: Trie,
    pub scores: Array<f64>,
    pub unknown_score: f64,
    /// The largest magnitude of any score.
    pub extreme: f32,
    pub running: bool,
    pub unknown: Unknown,
}

/// The best path to one position.
#[derive(Clone, Copy)]
pub struct Node {
    score: f64,
    runner_up: f64,
    /// Where its last token starts, and that token, or NONE for an unknown character.
    pub start: u32,
    pub id: u32,
}

pub const UNREACHED: Node =
    Node { score: f64::NEG_INFINITY, runner_up: f64::NEG_INFINITY, start: NONE, id: NONE };

impl Unigram {
    pub fn encode(&self, work: &mut Work, stop: &Stop, lattice: &mut Vec<Node>) -> Result<()> {
        for range in &work.pieces {
            let piece = &work.text[range.clone()];
            let guard = work.guard;
            lattice.clear();
            lattice.resize(piece.len() + 1, UNREACHED);
            lattice[0].score = work.sum.unwrap_or(0.0).into();
            match (&mut work.dice, &mut work.sum) {
                (Some(dice), _) => self.sample(piece, guard, dice, stop, lattice)?,
                (_, Some(sum)) => *sum = self.search::<true>(piece, guard, stop, lattice)? as f32,
                _ => _ = self.search::<false>(piece, guard, stop, lattice)?,
            }
            let lead = self.trace_back(piece, lattice, &mut work.tokens)?;
            work.ends.push(work.tokens.len());
            if self.running {
                let chars = (piece.chars().count() + 1) as f32;
                work.limits
                    .push((lead as f32 / chars / f32::EPSILON).min(REBASE) - self.extreme * chars);
            }
        }
        Ok(())
    }

    /// Adds the scores of a word's `ids` to `sum`, unless rounding there might choose other tokens.
    #[inline]
    pub fn advance(&self, sum: f32, limit: f32, ids: impl Iterator<Item = u32>) -> Option<f32> {
        (sum.abs() < limit).then(|| ids.fold(sum, |sum, id| sum + self.score(id) as f32))
    }

    #[inline(always)]
    pub fn score(&self, id: u32) -> f64 {
        self.scores.get(id as usize).copied().unwrap_or(self.unknown_score)
    }

    /// Calls `offer` with the length and ID of each token that starts with `c`, at `start`. If `c`
    /// alone is none, it is offered as NONE.
    #[inline(always)]
    pub fn each_token(
        &self,
        piece: &str,
        (start, c): (usize, char),
        guard: bool,
        mut offer: impl FnMut(usize, u32),
    ) {
        let mut single = false;
        for (len, id) in self.trie.prefixes(self.trie.root(), &piece.as_bytes()[start..], guard) {
            single |= len == c.len_utf8();
            offer(len, id);
        }
        if !single {
            offer(c.len_utf8(), NONE);
        }
    }

    /// Gives each node the total weight of the paths to it, and a last token drawn in proportion to
    /// its share of that. So the path back from the end is a fair draw among all paths.
    fn sample(
        &self,
        piece: &str,
        guard: bool,
        dice: &mut Dice,
        stop: &Stop,
        lattice: &mut [Node],
    ) -> Result<()> {
        for (start, c) in piece.char_indices() {
            stop.check()?;
            let before = lattice[start].score;
            self.each_token(piece, (start, c), guard, |len, id| {
                let (node, own) =
                    (&mut lattice[start + len], before + dice.strength * self.score(id));
                node.score = node.score.max(own) + (-(node.score - own).abs()).exp().ln_1p();
                if node.start == NONE || dice.rng.f64() < (own - node.score).exp() {
                    (node.start, node.id) = (start as u32, id);
                }
            });
        }
        Ok(())
    }

    /// Fills the lattice and gives the best sum. `NARROW` sums in 32 bits.
    fn search<const NARROW: bool>(
        &self,
        piece: &str,
        guard: bool,
        stop: &Stop,
        lattice: &mut [Node],
    ) -> Result<f64> {
        let mut frontier = 0;
        for (start, c) in piece.char_indices() {
            stop.check()?;
            if NARROW && lattice[start].score.abs() > REBASE.into() {
                let offset = lattice[start].score as f32;
                lattice[start..=frontier.max(start)]
                    .iter_mut()
                    .for_each(|node| node.score = (node.score as f32 - offset).into());
            }
            let before = lattice[start].score;
            self.each_token(
                piece,
                (start, c),
                guard,
                #[inline(always)]
                |len, id| {
                    let score = before + self.score(id);
                    let score = if NARROW { (score as f32).into() } else { score };
                    let node = &mut lattice[start + len];
                    let wins = (score > node.score) | (node.start == NONE);
                    let rival = if score > node.runner_up { score } else { node.runner_up };
                    let best = Node { score, runner_up: node.score, start: start as u32, id };
                    *node = std::hint::select_unpredictable(
                        wins,
                        best,
                        Node { runner_up: rival, ..*node },
                    );
                    frontier = frontier.max(start + len);
                },
            );
        }
        Ok(lattice[piece.len()].score)
    }

    /// Appends the best path's tokens, and gives its smallest lead: none if it has unknown text.
    pub fn trace_back(
        &self,
        piece: &str,
        lattice: &[Node],
        tokens: &mut Vec<Token>,
    ) -> Result<f64> {
        let is_unknown = |node: &Node| node.id == NONE || node.id == self.unknown.id;
        let (first, mut end, mut lead) = (tokens.len(), piece.len(), f64::INFINITY);
        while end > 0 {
            let node = &lattice[end];
            let mut start = node.start as usize;
            lead = lead.min(node.score - node.runner_up);
            while is_unknown(node) && start > 0 && is_unknown(&lattice[start]) {
                start = lattice[start].start as usize;
            }
            if node.id == NONE || start != node.start as usize {
                let run = tokens.len();
                self.unknown.push(piece, start..end, tokens)?;
                tokens[run..].reverse();
                lead = 0.0;
            } else {
                tokens.push(Token::new(node.id, start..end));
            }
            end = start;
        }
        tokens[first..].reverse();
        Ok(lead)
    }
}
