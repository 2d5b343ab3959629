//! These operations work on a stream of bits that arrives 64 at a time, and carry what crosses from
//! one block to the next. So a result does not depend on where the blocks end. Bit 0 is the
//! earliest byte, and the examples write it first.

/// A shift moves a stream one place later.
#[derive(Default, Clone, Copy)]
pub struct Shift(u64);

impl Shift {
    /// Gives the places that directly follow one of `bits`: `.11..1.` gives `..11..1`.
    #[inline(always)]
    pub fn after(&mut self, bits: u64) -> u64 {
        bits << 1 | std::mem::replace(&mut self.0, bits >> 63)
    }
}

/// A spread lets the carry of an addition run along a stream.
#[derive(Default, Clone, Copy)]
pub struct Spread(bool);

impl Spread {
    /// Gives each run of `runs`, from the first of `seeds` in it to its end: the runs `1111.11` and
    /// the seeds `.1.....` give `.111...`. Adding a seed clears its run from there on, and the XOR
    /// finds what was cleared.
    #[inline(always)]
    pub fn along(&mut self, seeds: u64, runs: u64) -> u64 {
        let seeds = seeds & runs;
        let (sum, first) = runs.overflowing_add(seeds);
        let (sum, second) = sum.overflowing_add(u64::from(self.0));
        self.0 = first | second;
        (sum ^ runs | seeds) & runs
    }
}
