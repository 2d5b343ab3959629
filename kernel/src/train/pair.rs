//! A pair of symbols is one number, with the left symbol in the high half. So pairs sort by their
//! left symbol and then their right, which is the order that breaks ties.

pub type Pair = u64;

#[inline(always)]
pub fn pair(left: u32, right: u32) -> Pair {
    u64::from(left) << 32 | u64::from(right)
}

pub fn halves(pair: Pair) -> [u32; 2] {
    [(pair >> 32) as u32, pair as u32]
}
