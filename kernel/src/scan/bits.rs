//! Operations on a stream of bits that arrives 64 at a time. Bit 0 is the earliest byte.

/// Moves a stream one place later.
#[derive(Default, Clone, Copy)]
pub struct Shift(u64);

impl Shift {
    /// The places that directly follow one of `bits`.
    #[inline(always)]
    pub fn after(&mut self, bits: u64) -> u64 {
        bits << 1 | std::mem::replace(&mut self.0, bits >> 63)
    }
}

/// Lets the carry of an addition run along a stream.
#[derive(Default, Clone, Copy)]
pub struct Spread(bool);

impl Spread {
    /// Each run of `runs`, from the first of `seeds` in it to its end.
    #[inline(always)]
    pub fn along(&mut self, seeds: u64, runs: u64) -> u64 {
        let seeds = seeds & runs;
        let (sum, first) = runs.overflowing_add(seeds);
        let (sum, second) = sum.overflowing_add(u64::from(self.0));
        self.0 = first | second;
        (sum ^ runs | seeds) & runs
    }
}
