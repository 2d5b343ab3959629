//! This module keeps weighted sequences of symbols in one flat array, in which two neighbours join
//! in constant time.
//!
//! A joined symbol keeps the cells of its parts. The first holds the symbol. The second and the
//! last are *holes* that say how many cells follow the first, so the array can be walked both ways:
//!
//! ```text
//! before  | BOUNDARY | a   | b      | c      | d | BOUNDARY |
//! after   | BOUNDARY | abc | hole 2 | hole 2 | d | BOUNDARY |
//! ```
//!
//! Sequences of equal weight lie together, so one weight serves a whole block of cells.

use super::tasks::Poll;
use crate::error::{Error, Result};
use crate::memory::{prefer_huge_pages, prefetch_item};

const HOLE: u32 = 1 << 31;
/// This stands between sequences, and for whatever may join nothing.
pub const BOUNDARY: u32 = HOLE - 1;
const BLOCK: usize = 32;
const BLOCKS_PER_POLL: usize = 1 << 12;

pub struct Sequences {
    /// The first and the last are boundaries.
    cells: Vec<u32>,
    /// Each `BLOCK` of cells has one weight.
    weights: Vec<u64>,
}

impl Sequences {
    /// Makes a sequence for each weight. `write` appends the symbols of one, at most `most` in all.
    /// A symbol from `BOUNDARY` up cuts its sequence in two.
    pub fn new(
        weights: &[u64],
        most: usize,
        poll: Poll,
        write: impl Fn(usize, &mut Vec<u32>),
    ) -> Result<Self> {
        let mut order: Vec<usize> = (0..weights.len()).filter(|&row| weights[row] > 1).collect();
        order.sort_by_key(|&row| weights[row]);
        order.extend((0..weights.len()).filter(|&row| weights[row] == 1));
        let same = |a: &usize, b: &usize| weights[*a] == weights[*b];
        let room = most + order.len() + (order.chunk_by(same).count() + 1) * BLOCK;
        u32::try_from(room).map_err(|_| Error::TooLong)?;
        let mut all = Self { cells: Vec::with_capacity(room), weights: vec![0] };
        prefer_huge_pages(all.cells.as_ptr().cast(), 4 * room);
        all.cells.resize(BLOCK, BOUNDARY);
        for rows in order.chunk_by(same) {
            for some in rows.chunks(256) {
                let start = all.cells.len();
                for &row in some {
                    write(row, &mut all.cells);
                    all.cells.push(BOUNDARY);
                }
                all.cells[start..].iter_mut().for_each(|cell| *cell = BOUNDARY.min(*cell));
                poll()?;
            }
            all.cells.resize(all.cells.len().next_multiple_of(BLOCK), BOUNDARY);
            all.weights.resize(all.cells.len() / BLOCK, weights[rows[0]]);
        }
        Ok(all)
    }

    /// Gives the symbol that starts at `at`, or else something that is no symbol.
    #[inline(always)]
    pub fn symbol(&self, at: usize) -> u32 {
        self.cells[at]
    }

    #[inline(always)]
    pub fn weight(&self, at: usize) -> u64 {
        self.weights[at / BLOCK]
    }

    #[inline(always)]
    pub fn prefetch(&self, at: usize) {
        prefetch_item(&self.cells, at);
    }

    /// Gives the start of the symbol after the one at `at`. A cell that is no hole counts as 0.
    #[inline(always)]
    pub fn next(&self, at: usize) -> usize {
        at + 1 + self.cells[at + 1].saturating_sub(HOLE) as usize
    }

    #[inline(always)]
    pub fn previous(&self, at: usize) -> usize {
        at - 1 - self.cells[at - 1].saturating_sub(HOLE) as usize
    }

    /// Makes one `symbol` of the two that start at `left` and `right` and end at `end`.
    #[inline(always)]
    pub fn join(&mut self, left: usize, right: usize, end: usize, symbol: u32) {
        let hole = HOLE | (end - left - 1) as u32;
        self.cells[left] = symbol;
        for at in [left + 1, right, end - 1] {
            self.cells[at] = hole;
        }
    }

    /// Puts `parts` in the cells of the symbol at `at`, which must be as many.
    pub fn split(&mut self, at: usize, parts: &[u32]) -> Result<()> {
        if self.next(at) - at != parts.len() {
            return Err(Error::BadPlan("parts"));
        }
        self.cells[at..at + parts.len()].copy_from_slice(parts);
        Ok(())
    }

    /// Calls `visit` with the position, the symbol and the weight of everything but holes.
    #[inline(always)]
    pub fn each(&self, poll: Poll, mut visit: impl FnMut(usize, u32, u64)) -> Result<()> {
        let blocks = self.cells.as_chunks::<BLOCK>().0.iter().zip(&self.weights);
        for (block, (cells, &weight)) in blocks.enumerate() {
            if block % BLOCKS_PER_POLL == 0 {
                poll()?;
            }
            for (at, &cell) in cells.iter().enumerate() {
                if cell < HOLE {
                    visit(block * BLOCK + at, cell, weight);
                }
            }
        }
        Ok(())
    }

    /// Calls `visit` with the position, the symbols and the weight of each pair of neighbours.
    #[inline(always)]
    pub fn each_pair(&self, poll: Poll, mut visit: impl FnMut(usize, u32, u32, u64)) -> Result<()> {
        let (mut start, mut left, mut pairs) = (0, BOUNDARY, [(0, 0, 0); BLOCK]);
        let blocks = self.cells.as_chunks::<BLOCK>().0.iter().zip(&self.weights);
        for (block, (cells, &weight)) in blocks.enumerate() {
            if block % BLOCKS_PER_POLL == 0 {
                poll()?;
            }
            // Gathered without branches, since the ends of words cannot be predicted.
            let mut len = 0;
            for (at, &cell) in cells.iter().enumerate() {
                pairs[len % BLOCK] = (start, left, cell);
                len += usize::from(left.max(cell) < BOUNDARY);
                (start, left) =
                    if cell < HOLE { (block * BLOCK + at, cell) } else { (start, left) };
            }
            pairs[..len].iter().for_each(|&(at, left, right)| visit(at, left, right, weight));
        }
        Ok(())
    }

    /// Closes the holes, which moves every symbol.
    pub fn compact(&mut self, poll: Poll) -> Result<()> {
        let (mut len, mut first, mut weights) = (BLOCK, 1, vec![0]);
        for run in self.weights[1..].chunk_by(|a, b| a == b) {
            for start in (first..first + run.len()).step_by(BLOCKS_PER_POLL) {
                for at in start * BLOCK..(start + BLOCKS_PER_POLL).min(first + run.len()) * BLOCK {
                    let cell = self.cells[at];
                    self.cells[len] = cell;
                    len += usize::from(cell < HOLE);
                }
                poll()?;
            }
            let end = len.next_multiple_of(BLOCK);
            self.cells[len..end].fill(BOUNDARY);
            weights.resize(end / BLOCK, run[0]);
            (len, first) = (end, first + run.len());
        }
        self.cells.truncate(len);
        self.cells.shrink_to_fit();
        self.weights = weights;
        Ok(())
    }
}
