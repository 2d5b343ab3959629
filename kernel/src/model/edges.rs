//! This module finds every token that starts at every character of some text. These are the *edges*
//! of Unigram's lattice. Each character also gets an edge if it is no token, so a path through the
//! text always exists.
//!
//! Each step down a trie waits on memory. So the walks from many characters advance in lockstep,
//! one byte each a round and without a branch, and their waits overlap.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::token::NONE;
use super::trie::Trie;
use crate::simd::prefetch;

/// An edge is a token within a text. With the ID NONE it is a character that is no token.
#[derive(Clone, Copy, Default)]
pub struct Edge {
    pub start: u32,
    pub end: u32,
    pub id: u32,
}

/// A walk goes down the trie from one character. It reads the byte `at` next, and stops at `limit`.
#[derive(Clone, Copy, Default)]
struct Walk {
    node: u32,
    /// This is its place among the characters.
    number: u32,
    at: u32,
    limit: u32,
}

#[derive(Default)]
pub struct Edges {
    walks: Vec<Walk>,
    /// Each character has its own edge here.
    singles: Vec<Edge>,
    /// These are the longer tokens in the order found, each with the number of its walk as its start.
    found: Vec<Edge>,
    counts: Vec<u32>,
    sorted: Vec<Edge>,
}

impl Edges {
    pub fn clear(&mut self) {
        self.walks.clear();
        self.singles.clear();
    }

    /// Gives the number of characters that wait.
    pub fn len(&self) -> usize {
        self.singles.len()
    }

    /// Notes a character of `text`, and the end of its piece. The character's own steps are taken
    /// at once, since the top of the trie is always at hand.
    #[inline(always)]
    pub fn push(
        &mut self,
        trie: &Trie,
        text: &[u8],
        char: Range<usize>,
        limit: usize,
        no_special: bool,
    ) {
        let (mut exists, mut node, mut id) = (true, trie.root(), NONE);
        for &byte in &text[char.clone()] {
            let found;
            (found, node, id) = trie.follow(node, byte, no_special);
            exists &= found;
        }
        let (start, end, number) = (char.start as u32, char.end as u32, self.len() as u32);
        self.walks.push(Walk { node, number, at: end, limit: limit as u32 });
        let is_over = !exists | (node == 0) | (char.end == limit);
        self.walks.truncate(self.walks.len() - usize::from(is_over));
        self.singles.push(Edge { start, end, id: select_unpredictable(exists, id, NONE) });
    }

    /// Gives the edges from the noted characters, in the order of their starts. It also starts
    /// fetching their `scores`.
    pub fn find(&mut self, trie: &Trie, scores: &[f64], text: &[u8], no_special: bool) -> &[Edge] {
        let Self { walks, singles, found, counts, sorted } = self;
        let (mut busy, mut total) = (walks.len(), 0);
        while busy > 0 {
            walks[..busy].iter().for_each(|walk| trie.prefetch(walk.node, text[walk.at as usize]));
            found.resize(found.len().max(total + busy), Edge::default());
            let mut kept = 0;
            for index in 0..busy {
                let Walk { node, number, at, limit } = walks[index];
                let (exists, node, id) = trie.follow(node, text[at as usize], no_special);
                // Both items are always written. They are kept only if the count then moves past
                // them.
                found[total] = Edge { start: number, end: at + 1, id };
                total += usize::from(exists & (id != NONE));
                walks[kept] = Walk { node, number, at: at + 1, limit };
                kept += usize::from(exists & (node != 0) & (at + 1 < limit));
            }
            busy = kept;
        }
        // A counting sort. Each character's first place is for its own edge, known or not.
        counts.clear();
        counts.resize(singles.len(), 1);
        for edge in &found[..total] {
            counts[edge.start as usize] += 1;
            prefetch(scores.as_ptr().wrapping_add(edge.id as usize));
        }
        sorted.resize(sorted.len().max(total + singles.len()), Edge::default());
        let mut len = 0;
        for (count, &single) in counts.iter_mut().zip(singles.iter()) {
            sorted[len as usize] = single;
            len += std::mem::replace(count, len);
        }
        for edge in &found[..total] {
            let place = &mut counts[edge.start as usize];
            *place += 1;
            sorted[*place as usize] = Edge { start: singles[edge.start as usize].start, ..*edge };
        }
        &sorted[..len as usize]
    }
}
