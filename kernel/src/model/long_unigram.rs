//! This module finds Unigram's best path through an enormous piece. Only the nodes that edges can
//! still reach are kept whole. Each earlier one is *settled*, and shrinks to its last token.

use std::collections::BTreeMap;

use super::token::NONE;
use super::unigram::{Node, Scratch, UNREACHED, Unigram, rebase};
use super::work::Work;
use crate::error::{Result, Stop};

/// A settled node has its token's length in the low bits, and the ID above them.
const LENGTH_BITS: u32 = 9;
const LONGEST: usize = (1 << LENGTH_BITS) - 1;

#[derive(Default)]
struct Settled {
    nodes: Vec<u32>,
    /// A token of `LONGEST` bytes or more has its start here, under its end.
    starts: BTreeMap<usize, usize>,
}

impl Settled {
    fn push(&mut self, Node { start, id, .. }: Node) {
        let (start, end) = (start as usize, self.nodes.len());
        let len = end.saturating_sub(start).min(LONGEST);
        if len == LONGEST {
            self.starts.insert(end, start);
        }
        self.nodes.push(id << LENGTH_BITS | len as u32);
    }

    /// Gives the start and the ID of the best last token at a place.
    fn last(&self, end: usize) -> (usize, u32) {
        let (id, len) = (self.nodes[end] >> LENGTH_BITS, self.nodes[end] as usize & LONGEST);
        let start = if len == LONGEST { self.starts[&end] } else { end - len };
        (start, if id == NONE >> LENGTH_BITS { NONE } else { id })
    }
}

impl Unigram {
    /// Appends the IDs of an enormous piece. `work` has the options and the sum, and no sampler.
    pub fn encode_long(
        &self,
        piece: &str,
        work: &mut Work,
        stop: &Stop,
        Scratch { lattice, edges }: &mut Scratch,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        let (mut settled, whole) = (Settled::default(), 0..piece.len());
        settled.nodes.reserve_exact(piece.len() + 1);
        let mut frontier = 0;
        lattice.clear();
        lattice.push(Node { score: work.sum.unwrap_or(0.0).into(), ..UNREACHED });
        self.each_edge(piece, &[whole], work.no_special, stop, edges, |edges| {
            let base = edges[0].start as usize;
            lattice.drain(..base - settled.nodes.len()).for_each(|node| settled.push(node));
            let reach = edges.iter().fold(frontier, |reach, edge| reach.max(edge.end as usize));
            lattice.resize(reach + 1 - base, UNREACHED);
            for &edge in edges {
                let (start, end) = (edge.start as usize, edge.end as usize);
                if work.sum.is_some() {
                    rebase(&mut lattice[start - base..=frontier.max(start) - base]);
                }
                frontier = frontier.max(end);
                let score = lattice[start - base].score + self.score(edge.id);
                let rounded = if work.sum.is_some() { (score as f32).into() } else { score };
                lattice[end - base].offer(edge, rounded);
            }
        })?;
        work.sum = work.sum.map(|_| lattice[lattice.len() - 1].score as f32);
        lattice.drain(..).for_each(|node| settled.push(node));
        let (first, mut end) = (ids.len(), piece.len());
        while end > 0 {
            end = self.step_back(piece, |at| settled.last(at), end, |token| ids.push(token.id))?;
        }
        ids[first..].reverse();
        Ok(())
    }
}
