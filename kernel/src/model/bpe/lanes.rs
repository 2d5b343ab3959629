//! This module merges many short runs of symbols in lockstep, one merge each a round.
//!
//! Within a run each merge waits on the look-ups of the one before. Across runs nothing depends on
//! anything and nothing branches, so a round starts all its look-ups before it reads any.
//!
//! Each run has a *lane*. This is the lane of "abc" after (a, b) has merged:
//!
//! ```text
//! place    0         1          2     3     4
//! symbols  SENTINEL  ab         b     c     SENTINEL
//! alive    1         1          0     1     1
//! keys     none      (ab, c)'s  none  none  none
//! ```
//!
//! Indexes are taken modulo their array's length. That never changes one, but spares the bounds
//! check.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::pairs::{Pairs, SIDE, SPECIAL};
use crate::model::token::{NONE, Token};
use crate::simd::{Level, dispatch, prefetch};

/// A lane has at most this many symbols, and a sentinel at either end.
pub const WIDTH: usize = 62;
/// A run of at most this many takes a narrow lane, in which the least key is found sooner.
const NARROW: usize = 14;
/// This many runs advance together.
const LANES: usize = 32;
/// This symbol merges with nothing, so every real symbol has two neighbours.
const SENTINEL: u32 = NONE - 2;
/// The low bits of a key are its place, and the others its rank.
const PLACE_BITS: u32 = 6;
/// Keys from here up stand for pairs that do not merge.
const NO_MERGE: u32 = NONE << PLACE_BITS;

// Each place of a wide lane has one bit of `alive`, and `start` shifts by `WIDTH` to set them.
const _: () = assert!(WIDTH + 2 == u64::BITS as usize && WIDTH + 2 == 1 << PLACE_BITS);
// `step` takes a key's place as `key % PLACES`, so the rank above it must leave no remainder.
const _: () = assert!((1usize << PLACE_BITS).is_multiple_of(NARROW + 2));

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Lane<const PLACES: usize> {
    /// The pair that starts at each place has its rank here, then the place. The least merges next.
    keys: [u32; PLACES],
    /// Each pair has its result here or, until that is read, its slot.
    results: [u32; PLACES],
    symbols: [u32; PLACES],
    /// Each place has one bit, which is cleared when its symbol is absorbed.
    alive: u64,
    /// This is the least key.
    next: u32,
    /// These are the places of the last merge's left neighbour, its result and its right neighbour.
    changed: [u8; 3],
    /// The run starts at this index of the caller's symbols.
    first: usize,
}

#[derive(Default)]
pub struct Lanes {
    narrow: Vec<Lane<{ NARROW + 2 }>>,
    wide: Vec<Lane<{ WIDTH + 2 }>>,
    runs: [Vec<Range<usize>>; 2],
}

impl Lanes {
    /// Notes a run of 2 to `WIDTH` symbols.
    #[inline]
    pub fn push(&mut self, run: Range<usize>) {
        self.runs[usize::from(run.len() > NARROW)].push(run);
    }

    pub fn clear(&mut self) {
        self.runs.iter_mut().for_each(Vec::clear);
    }

    /// Merges each run in place. A symbol that is absorbed becomes NONE.
    pub fn merge(&mut self, level: Level, pairs: &Pairs, no_special: bool, symbols: &mut [Token]) {
        dispatch!(level, _simd => {
            merge(pairs, no_special, &self.runs[0], symbols, &mut self.narrow);
            merge(pairs, no_special, &self.runs[1], symbols, &mut self.wide);
        });
    }
}

#[inline(always)]
fn merge<const PLACES: usize>(
    pairs: &Pairs,
    no_special: bool,
    runs: &[Range<usize>],
    symbols: &mut [Token],
    lanes: &mut Vec<Lane<PLACES>>,
) {
    let (keys, results) = ([NONE; PLACES], [0; PLACES]);
    let idle =
        Lane { keys, results, symbols: results, alive: 0, next: 0, changed: [0; 3], first: 0 };
    lanes.resize(LANES, idle);
    let lanes: &mut [_; LANES] = lanes.first_chunk_mut().expect("just resized");
    for runs in runs.chunks(LANES) {
        let mut has_keys = [false; LANES];
        for ((lane, run), has_keys) in lanes.iter_mut().zip(runs).zip(&mut has_keys) {
            let own = &symbols[run.clone()];
            lane.start(run.start, own);
            *has_keys = lane.load_from_grid(pairs, no_special, own);
            if !*has_keys {
                lane.load(pairs, own);
            }
        }
        for ((lane, run), _) in lanes.iter_mut().zip(runs).zip(has_keys).filter(|own| !own.1) {
            (1..run.len()).for_each(|place| lane.read(pairs, no_special, place, place + 1));
        }
        let (mut busy, mut count) = (std::array::from_fn::<_, LANES, _>(|at| at), runs.len());
        while count > 0 {
            let mut kept = 0;
            for at in 0..count {
                let index = busy[at % LANES] % LANES;
                lanes[index].next =
                    lanes[index].keys.iter().fold(NONE, |least, &key| least.min(key));
                busy[kept % LANES] = index;
                kept += usize::from(lanes[index].next < NO_MERGE);
            }
            count = kept;
            for &index in &busy[..count] {
                lanes[index % LANES].step(pairs);
            }
            for &index in &busy[..count] {
                let lane = &mut lanes[index % LANES];
                let [left, place, right] = lane.changed.map(usize::from);
                lane.read(pairs, no_special, left, place);
                lane.read(pairs, no_special, place, right);
            }
        }
        for lane in &lanes[..runs.len()] {
            lane.store(symbols);
        }
    }
}

impl<const PLACES: usize> Lane<PLACES> {
    #[inline(always)]
    fn start(&mut self, first: usize, run: &[Token]) {
        (self.keys, self.first) = ([NONE; PLACES], first);
        self.alive = u64::MAX >> (WIDTH - run.len());
        (self.symbols[0], self.symbols[1], self.symbols[(run.len() + 1) % PLACES]) =
            (SENTINEL, run[0].id, SENTINEL);
    }

    /// Takes in the other symbols and sets their keys, and tells whether all were in the grid. If
    /// not, what it has set means nothing.
    #[inline(always)]
    fn load_from_grid(&mut self, pairs: &Pairs, no_special: bool, run: &[Token]) -> bool {
        let row = |symbol: &Token| symbol.id.wrapping_sub(pairs.first) as usize;
        let (mut left, mut all) = (row(&run[0]), 0);
        let grid = pairs.grid.first_chunk::<{ SIDE * SIDE }>();
        let Some(grid) = grid.filter(|_| left | row(&run[1]) < SIDE) else { return false };
        let forbidden = if no_special { SPECIAL } else { 0 };
        for (place, symbol) in (1..).zip(&run[1..]) {
            let [rank, result] = grid[left % SIDE * SIDE + row(symbol) % SIDE];
            let rank = select_unpredictable(rank & forbidden == 0, rank, NONE);
            self.symbols[(place + 1) % PLACES] = symbol.id;
            self.keys[place % PLACES] = rank << PLACE_BITS | place as u32;
            self.results[place % PLACES] = result;
            (left, all) = (row(symbol), all | row(symbol));
        }
        all < SIDE
    }

    /// Takes in the other symbols, and locates their pairs.
    #[inline(always)]
    fn load(&mut self, pairs: &Pairs, run: &[Token]) {
        for (place, pair) in (1..).zip(run.windows(2)) {
            self.symbols[(place + 1) % PLACES] = pair[1].id;
            self.locate(pairs, place, pair[0].id, pair[1].id);
        }
    }

    /// Finds a pair's slot and starts fetching it.
    #[inline(always)]
    fn locate(&mut self, pairs: &Pairs, place: usize, left: u32, right: u32) {
        let slot = pairs.locate(left, right);
        self.results[place % PLACES] = slot;
        prefetch(pairs.slots.as_ptr().wrapping_add(slot as usize));
    }

    /// Reads the slot that `locate` found, and sets the pair's key and result.
    #[inline(always)]
    fn read(&mut self, pairs: &Pairs, no_special: bool, place: usize, next: usize) {
        let place = place % PLACES;
        let (left, right) = (self.symbols[place], self.symbols[next % PLACES]);
        let (rank, result) = pairs.read(self.results[place], left, right, no_special);
        (self.keys[place], self.results[place]) = (rank << PLACE_BITS | place as u32, result);
    }

    /// Makes the merge of the least key, and locates the two pairs that it creates.
    #[inline(always)]
    fn step(&mut self, pairs: &Pairs) {
        let place = self.next as usize % PLACES;
        let later = self.alive & !1 << place;
        let absorbed = later.trailing_zeros() as usize % PLACES;
        let right = (later & later.wrapping_sub(1)).trailing_zeros() as usize % PLACES;
        let left = (self.alive & !(u64::MAX << place) | 1).ilog2() as usize % PLACES;
        let symbol = self.results[place];
        self.alive ^= 1 << absorbed;
        (self.symbols[place], self.keys[absorbed]) = (symbol, NONE);
        self.changed = [left as u8, place as u8, right as u8];
        self.locate(pairs, left, self.symbols[left], symbol);
        self.locate(pairs, place, symbol, self.symbols[right]);
    }

    /// Writes the run back. It goes backwards, since a token ends where the last symbol that it
    /// absorbed did.
    #[inline(always)]
    fn store(&self, symbols: &mut [Token]) {
        let run = &mut symbols[self.first..][..self.alive.ilog2() as usize - 1];
        let mut end = 0;
        for (at, symbol) in run.iter_mut().enumerate().rev() {
            let (is_alive, is_last) =
                (self.alive >> (at + 1) & 1 != 0, self.alive >> (at + 2) & 1 != 0);
            end = select_unpredictable(is_last, symbol.end, end);
            symbol.id = select_unpredictable(is_alive, self.symbols[(at + 1) % PLACES], NONE);
            symbol.end = end;
        }
    }
}
