//! This module finds Unigram's several best segmentations of a whole text. To find the best
//! `count`, it is enough to keep that many paths to each place, since a path that is beaten that
//! often on the way cannot catch up.

use super::edges::{Edge, Edges};
use super::token::{NONE, Token};
use super::unigram::{UNREACHED, Unigram};
use crate::error::{Result, Stop};

/// This is the last token of a path, with the whole path's score.
#[derive(Clone, Copy)]
struct PathEnd {
    score: f64,
    /// This is the index of the path before that token, or NONE.
    previous: u32,
    start: u32,
    id: u32,
}

impl Unigram {
    /// Gives the IDs and score of at most `count` paths, best first. A piece with an ID is that
    /// token.
    pub fn best_paths(
        &self,
        pieces: &[(String, Option<u32>)],
        count: usize,
        no_special: bool,
    ) -> Result<Vec<(Vec<u32>, f64)>> {
        let mut steps = vec![PathEnd { score: 0.0, previous: NONE, start: 0, id: NONE }];
        let (mut best, mut edges) = (0..1, Edges::default());
        for (piece, _) in pieces.iter().filter(|piece| piece.1.is_none()) {
            let (mut arrivals, mut reached) = (vec![Vec::new(); piece.len() + 1], 0);
            let mut take = |Edge { start, end, id }| {
                // Edges come in the order of their starts, so every path to this place has arrived.
                if start != std::mem::replace(&mut reached, start) {
                    let mut here: Vec<PathEnd> = std::mem::take(&mut arrivals[start as usize]);
                    here.sort_by(|a, b| b.score.total_cmp(&a.score));
                    best = steps.len()..steps.len() + here.len().min(count);
                    steps.extend_from_slice(&here[..best.len()]);
                }
                let step = |at: usize| PathEnd {
                    score: steps[at].score + self.score(id),
                    previous: at as u32,
                    start,
                    id,
                };
                arrivals[end as usize].extend(best.clone().map(step));
            };
            let (whole, end) = (0..piece.len(), piece.len() as u32);
            self.each_edge(piece, &[whole], no_special, Stop::never(), &mut edges, |edges| {
                edges.iter().copied().for_each(&mut take);
            })?;
            take(Edge { start: end, end, id: NONE }); // Settles the last place.
        }
        let paths = best.map(|last| Ok((self.ids_of(pieces, &steps, last)?, steps[last].score)));
        // A model with no unknown token cannot take every path.
        paths
            .enumerate()
            .filter(|(rank, path)| *rank == 0 || path.is_ok())
            .map(|path| path.1)
            .collect()
    }

    /// Follows the path that ends at `steps[at]` back through all the pieces, and gives its IDs.
    fn ids_of(
        &self,
        pieces: &[(String, Option<u32>)],
        steps: &[PathEnd],
        mut at: usize,
    ) -> Result<Vec<u32>> {
        let (mut ids, mut tokens) = (Vec::new(), Vec::<Token>::new());
        for (piece, id) in pieces.iter().rev() {
            ids.extend(id);
            let mut end = if id.is_some() { 0 } else { piece.len() };
            let mut lattice = vec![UNREACHED; end + 1];
            let own = &piece[..end];
            while end > 0 {
                let PathEnd { previous, start, id, .. } = steps[at];
                (lattice[end].start, lattice[end].id) = (start, id);
                (end, at) = (start as usize, previous as usize);
            }
            self.trace_back(own, &lattice, 0, &mut tokens)?;
            ids.extend(tokens.drain(..).rev().map(|token| token.id));
        }
        ids.reverse();
        Ok(ids)
    }
}
