//! Pair.

pub type Pair = u64;

#[inline(always)]
pub fn pair(left: u32, right: u32) -> Pair {
    u64::from(left) << 32 | u64::from(right)
}

pub fn halves(pair: Pair) -> [u32; 2] {
    [(pair >> 32) as u32, pair as u32]
}
