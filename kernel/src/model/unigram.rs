//! Unigram gives the segmentation with the highest sum of scores, by the Viterbi algorithm.
//!
//! Where the sum runs in 32 bits along a whole segment, the text before a word can decide a
//! near-tie in it. Each addition is off by at most half a unit in the last place, so a word's own
//! best path holds while its smallest lead over a rival exceeds that for every token of both.
//! That gives the word a *limit* on the sum; past it, the word is encoded in place.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::edges::{Edge, Edges};
use super::token::{NONE, Token};
use super::trie::Trie;
use super::unknown::Unknown;
use super::work::{Sampler, Work};
use crate::error::{Result, Stop};
use crate::memory::Array;

/// A running sum starts again from zero once it is further out than this.
const REBASE: f32 = 100_000.0;
/// Unknown text costs this much in a draw by a model that has no token for it.
const UNKNOWN_PENALTY: f64 = 1e9;
const CHARS_AT_ONCE: usize = 256;

pub struct Unigram {
    pub trie: Trie,
    pub scores: Array<f64>,
    /// Entries from this one on have a score and no ID. Each that a path takes is unknown.
    pub listed: u32,
    pub unknown_score: f64,
    /// No score has a larger magnitude than this.
    pub extreme: f32,
    /// The sum runs in 32 bits from piece to piece, as the header describes.
    pub running: bool,
    pub unknown: Unknown,
}

/// A node holds the best path to one position.
#[derive(Clone, Copy)]
pub struct Node {
    pub(super) score: f64,
    /// This is the score of the best path that arrives by another last token.
    pub(super) runner_up: f64,
    /// These say where its last token starts, and which that is: NONE for an unknown character.
    pub start: u32,
    pub id: u32,
}

pub const UNREACHED: Node =
    Node { score: f64::NEG_INFINITY, runner_up: f64::NEG_INFINITY, start: NONE, id: NONE };

impl Node {
    /// Keeps the better of its path and another. A tie keeps the earlier.
    #[inline(always)]
    pub(super) fn offer(&mut self, Edge { start, id, .. }: Edge, score: f64) {
        let wins = (score > self.score) | (self.start == NONE);
        let (best, other) =
            if score > self.score { (score, self.score) } else { (self.score, score) };
        self.runner_up = if other > self.runner_up { other } else { self.runner_up };
        (self.start, self.id) = select_unpredictable(wins, (start, id), (self.start, self.id));
        self.score = best;
    }

    /// Adds a path's weight to its total, and takes the path's last token in proportion to its
    /// share of that. So the way back from the end is a fair draw among all paths.
    fn draw(&mut self, Edge { start, id, .. }: Edge, weight: f64, sampler: &mut Sampler) {
        self.score = self.score.max(weight) + (-(self.score - weight).abs()).exp().ln_1p();
        if self.start == NONE || sampler.rng.f64() < (weight - self.score).exp() {
            (self.start, self.id) = (start, id);
        }
    }
}

/// Moves the first node's sum to zero if it is far out, and the others' with it.
#[inline(always)]
pub(super) fn rebase(nodes: &mut [Node]) {
    let offset = nodes[0].score as f32;
    if offset.abs() > REBASE {
        nodes.iter_mut().for_each(|node| node.score = (node.score as f32 - offset).into());
    }
}

#[derive(Default)]
pub struct Scratch {
    /// Each place in the work's text has a node. Where pieces meet, it is the earlier one's end.
    pub(super) lattice: Vec<Node>,
    pub(super) edges: Edges,
}

impl Unigram {
    /// Fills the lattice in one of three ways: along the known running sum, by drawing at random,
    /// or by the best score from zero for each piece. Then it reads each piece's path off the
    /// lattice.
    pub fn encode(&self, work: &mut Work, stop: &Stop, scratch: &mut Scratch) -> Result<()> {
        let Scratch { lattice, edges } = scratch;
        let Work { text, pieces, no_special, sampler, sum, .. } = work;
        lattice.clear();
        lattice.resize(text.len() + 1, UNREACHED);
        let (mut openings, mut opening) = (pieces.iter().map(|piece| piece.start as u32), NONE);
        let (mut next_opening, mut frontier) = (openings.next(), 0);
        let lacks_unknown = self.unknown.id == NONE && self.unknown.bytes.is_empty();
        lattice[0].score = sum.unwrap_or(0.0).into();
        self.each_edge(text, pieces, *no_special, stop, edges, |edges| {
            for &edge in edges {
                if Some(edge.start) == next_opening {
                    (opening, next_opening) = (edge.start, openings.next());
                }
                let (start, end) = (edge.start as usize, edge.end as usize);
                if sum.is_some() {
                    rebase(&mut lattice[start..=frontier.max(start)]);
                    frontier = frontier.max(end);
                    let score = (lattice[start].score + self.score(edge.id)) as f32;
                    lattice[end].offer(edge, score.into());
                    continue;
                }
                let before = select_unpredictable(edge.start == opening, 0.0, lattice[start].score);
                match sampler {
                    Some(sampler) if edge.id == NONE && lacks_unknown => {
                        lattice[end].draw(edge, before - UNKNOWN_PENALTY, sampler)
                    }
                    Some(sampler) => lattice[end].draw(
                        edge,
                        before + sampler.strength * self.score(edge.id),
                        sampler,
                    ),
                    None => lattice[end].offer(edge, before + self.score(edge.id)),
                }
            }
        })?;
        *sum = sum.map(|_| lattice[text.len()].score as f32);
        for range in &work.pieces {
            let piece = &work.text[range.clone()];
            let own = &lattice[range.start..=range.end];
            self.trace_back(piece, own, range.start, &mut work.tokens)?;
            work.ends.push(work.tokens.len());
            if self.running {
                self.write_terms(piece, own, range.start, &mut work.terms);
                work.term_ends.push(work.terms.len());
            }
        }
        Ok(())
    }

    /// Calls `take` with all the edges within `pieces` of `text`, some at a time and in order.
    #[inline(always)]
    pub fn each_edge(
        &self,
        text: &str,
        pieces: &[Range<usize>],
        no_special: bool,
        stop: &Stop,
        edges: &mut Edges,
        mut take: impl FnMut(&[Edge]),
    ) -> Result<()> {
        let (bytes, mut pieces, mut rest) = (text.as_bytes(), pieces.iter(), 0..0);
        loop {
            stop.check()?;
            edges.clear();
            while edges.len() < CHARS_AT_ONCE {
                if rest.is_empty() {
                    let Some(piece) = pieces.next() else { break };
                    rest = piece.clone();
                    continue;
                }
                let end = text.ceil_char_boundary(rest.start + 1);
                let char = std::mem::replace(&mut rest.start, end)..end;
                edges.push(&self.trie, bytes, char, rest.end, no_special);
            }
            if edges.len() == 0 {
                return Ok(());
            }
            take(edges.find(&self.trie, &self.scores, bytes, no_special));
        }
    }

    /// Appends the piece's limit, and then the scores along its best path.
    fn write_terms(&self, piece: &str, lattice: &[Node], base: usize, terms: &mut Vec<f32>) {
        let (first, mut end, mut lead) = (terms.len(), piece.len(), f64::INFINITY);
        while end > 0 {
            let node = &lattice[end];
            terms.push(self.score(node.id) as f32);
            (end, lead) = (node.start as usize - base, lead.min(node.score - node.runner_up));
        }
        let chars = (piece.chars().count() + 1) as f32;
        // The best path adds once for each of its tokens, and a rival at most once for each
        // character. Each addition is off by at most `EPSILON / 2` of the sum. The limit also
        // leaves room for the piece's own scores to move the sum.
        let roundings = (chars + (terms.len() - first) as f32) / 2.0;
        terms.push((lead as f32 / roundings / f32::EPSILON).min(REBASE) - self.extreme * chars);
        terms[first..].reverse();
    }

    #[inline(always)]
    pub fn score(&self, id: u32) -> f64 {
        self.scores.get(id as usize).copied().unwrap_or(self.unknown_score)
    }

    /// Appends the best path's tokens. The nodes count places from `base` before the piece.
    pub fn trace_back(
        &self,
        piece: &str,
        lattice: &[Node],
        base: usize,
        tokens: &mut Vec<Token>,
    ) -> Result<()> {
        let (first, mut end) = (tokens.len(), piece.len());
        let last = |at: usize| (lattice[at].start as usize - base, lattice[at].id);
        while end > 0 {
            end = self.step_back(piece, last, end, |token| tokens.push(token))?;
        }
        tokens[first..].reverse();
        Ok(())
    }

    /// Gives `take` what the best path has just before `end`, last first, and tells where that
    /// starts. `last` gives the start and the ID of the best last token at a place.
    #[inline(always)]
    pub(super) fn step_back(
        &self,
        piece: &str,
        last: impl Fn(usize) -> (usize, u32),
        end: usize,
        mut take: impl FnMut(Token),
    ) -> Result<usize> {
        let is_unknown = |id: u32| id == NONE || id == self.unknown.id;
        let (own_start, id) = last(end);
        let mut start = own_start;
        // A run of unknown characters is taken as one.
        while is_unknown(id) && start > 0 && is_unknown(last(start).1) {
            start = last(start).0;
        }
        if id != NONE && start == own_start && id < self.listed {
            take(Token::new(id, start..end));
        } else if let Some(ids) = self.unknown.spelled(&piece.as_bytes()[start..end])
            && (id == NONE || start != own_start)
        {
            ids.rev().for_each(|id| take(Token::new(id, start..end)));
        } else {
            take(self.unknown.token(start..end)?);
        }
        Ok(start)
    }
}
