//! Merges many short runs of symbols in lockstep, one merge each a round.
//!
//! Within a run each merge waits on the look-ups of the one before. Across runs nothing depends on
//! anything and nothing branches, so the processor overlaps the waits.

use std::ops::Range;

use super::pairs::Pairs;
use crate::model::{NONE, Token};
use crate::simd::{Level, Simd, dispatch};

/// The most symbols in a lane. It has 64 places, and a sentinel at either end.
pub const WIDTH: usize = 62;
const LANES: usize = 32;
const SENTINEL: u32 = NONE - 2;
/// Keys from here up stand for pairs that do not merge.
const NO_MERGE: u32 = NONE << 6;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Lane {
    /// For the pair that starts at each place: its rank, then the place. The least merges next.
    keys: [u32; 64],
    results: [u32; 64],
    symbols: [u32; 64],
    alive: u64,
    next: u32,
    first: usize,
}

const IDLE: Lane =
    Lane { keys: [NONE; 64], results: [0; 64], symbols: [0; 64], alive: 0, next: 0, first: 0 };

/// Merges each of `runs` in place. A symbol that is absorbed becomes NONE.
pub fn merge(
    level: Level,
    pairs: &Pairs,
    guard: bool,
    runs: &[Range<usize>],
    symbols: &mut [Token],
    lanes: &mut Vec<Lane>,
) {
    lanes.resize(LANES, IDLE);
    let lanes: &mut [Lane; LANES] = lanes.first_chunk_mut().expect("just resized");
    dispatch!(level, simd => {
        for runs in runs.chunks(LANES) {
            for (lane, run) in lanes.iter_mut().zip(runs) {
                lane.load(pairs, guard, run.start, &symbols[run.clone()]);
            }
            run_to_end(simd, pairs, guard, lanes, runs.len());
            for lane in &lanes[..runs.len()] {
                lane.store(symbols);
            }
        }
    });
}

#[inline(always)]
fn run_to_end(
    simd: impl Simd,
    pairs: &Pairs,
    guard: bool,
    lanes: &mut [Lane; LANES],
    mut count: usize,
) {
    let mut busy: [usize; LANES] = std::array::from_fn(|index| index);
    while count > 0 {
        let mut kept = 0;
        for at in 0..count {
            let index = busy[at % LANES] % LANES;
            lanes[index].next = simd.minimum(&lanes[index].keys);
            busy[kept % LANES] = index;
            kept += usize::from(lanes[index].next < NO_MERGE);
        }
        count = kept;
        for &index in &busy[..count] {
            lanes[index % LANES].step(pairs, guard);
        }
    }
}

impl Lane {
    #[inline(always)]
    fn load(&mut self, pairs: &Pairs, guard: bool, first: usize, run: &[Token]) {
        (self.keys, self.first, self.alive) = ([NONE; 64], first, u64::MAX >> (WIDTH - run.len()));
        (self.symbols[0], self.symbols[1], self.symbols[(run.len() + 1) % 64]) =
            (SENTINEL, run[0].id, SENTINEL);
        for (place, pair) in (1..).zip(run.windows(2)) {
            self.symbols[(place + 1) % 64] = pair[1].id;
            self.set(place, pairs.get(pair[0].id, pair[1].id, guard));
        }
    }

    #[inline(always)]
    fn set(&mut self, place: usize, (rank, result): (u32, u32)) {
        (self.keys[place % 64], self.results[place % 64]) = (rank << 6 | place as u32, result);
    }

    #[inline(always)]
    fn step(&mut self, pairs: &Pairs, guard: bool) {
        let place = self.next as usize % 64;
        let later = self.alive & !1 << place;
        let absorbed = later.trailing_zeros() as usize % 64;
        let right = (later & later.wrapping_sub(1)).trailing_zeros() as usize % 64;
        let left = (self.alive & !(u64::MAX << place) | 1).ilog2() as usize;
        let symbol = self.results[place];
        self.alive ^= 1 << absorbed;
        (self.symbols[place], self.keys[absorbed]) = (symbol, NONE);
        self.set(left, pairs.get(self.symbols[left], symbol, guard));
        self.set(place, pairs.get(symbol, self.symbols[right], guard));
    }

    #[inline(always)]
    fn store(&self, symbols: &mut [Token]) {
        let run = &mut symbols[self.first..][..self.alive.ilog2() as usize - 1];
        let mut end = 0;
        for (at, symbol) in run.iter_mut().enumerate().rev() {
            end = std::hint::select_unpredictable(self.alive >> (at + 2) & 1 != 0, symbol.end, end);
            symbol.id = std::hint::select_unpredictable(
                self.alive >> (at + 1) & 1 != 0,
                self.symbols[(at + 1) % 64],
                NONE,
            );
            symbol.end = end;
        }
    }
}
