//! This is a double-array trie from bytes to IDs, in which following a byte is one load.
//!
//! A node is its *base*, which no other node has; its child for a byte is the *unit* at `base ^
//! byte`. A unit holds that byte, so a unit of another node is never mistaken for it. It also holds
//! its own base, and the token that ends there:
//!
//! ```text
//! bits  63..34  33..11  10       9     8     7..0
//!       base    ID      SPECIAL  ENDS  USED  byte
//! ```
//!
//! Every read is checked, so a damaged table gives wrong tokens but stays in bounds.

use crate::memory::Array;
use crate::simd::prefetch;

const USED: u64 = 1 << 8;
const ENDS: u64 = 1 << 9;
const SPECIAL: u64 = 1 << 10;
const ID_SHIFT: u32 = 11;
const ID_MASK: u32 = (1 << 23) - 1;
const BASE_SHIFT: u32 = 34;

// The fields of a unit must not overlap.
const _: () = assert!(SPECIAL < 1 << ID_SHIFT && ID_SHIFT + ID_MASK.count_ones() <= BASE_SHIFT);

/// Units further back than this are left empty, to keep building linear.
const SEARCH_BACK: usize = 512;

pub struct Trie(pub Array<u64>);

impl Trie {
    #[inline(always)]
    pub fn root(&self) -> u32 {
        self.0.first().map_or(0, |unit| (unit >> BASE_SHIFT) as u32)
    }

    #[inline(always)]
    fn unit(&self, node: u32, byte: u8) -> Option<u64> {
        let unit = *self.0.get((node ^ u32::from(byte)) as usize)?;
        (unit & (USED | 0xFF) == USED | u64::from(byte)).then_some(unit)
    }

    /// Tells whether `node` has a child for `byte`, and if so gives that child and its token or
    /// NONE. A child with no children is 0. It does not branch.
    #[inline(always)]
    pub fn follow(&self, node: u32, byte: u8, no_special: bool) -> (bool, u32, u32) {
        let unit = self.0.get((node ^ u32::from(byte)) as usize).copied().unwrap_or(0);
        let ends = unit & if no_special { ENDS | SPECIAL } else { ENDS } == ENDS;
        let id =
            std::hint::select_unpredictable(ends, (unit >> ID_SHIFT) as u32 & ID_MASK, u32::MAX);
        (unit & (USED | 0xFF) == USED | u64::from(byte), (unit >> BASE_SHIFT) as u32, id)
    }

    /// Starts fetching what `follow` will read.
    #[inline(always)]
    pub fn prefetch(&self, node: u32, byte: u8) {
        prefetch(self.0.as_ptr().wrapping_add((node ^ u32::from(byte)) as usize));
    }

    /// Gives the node that `bytes` lead to from the root.
    pub fn walk(&self, bytes: &[u8]) -> Option<u32> {
        bytes.iter().try_fold(self.root(), |node, &byte| {
            Some((self.unit(node, byte)? >> BASE_SHIFT) as u32)
        })
    }

    /// Gives the length and ID of each token below `node` that `bytes` starts with, shortest first.
    #[inline(always)]
    pub fn prefixes(
        &self,
        mut node: u32,
        bytes: &[u8],
        no_special: bool,
    ) -> impl Iterator<Item = (usize, u32)> {
        let examined = if no_special { ENDS | SPECIAL } else { ENDS };
        let mut len = 0;
        std::iter::from_fn(move || {
            loop {
                let unit = self.unit(node, *bytes.get(len)?)?;
                (node, len) = ((unit >> BASE_SHIFT) as u32, len + 1);
                if unit & examined == ENDS {
                    return Some((len, (unit >> ID_SHIFT) as u32 & ID_MASK));
                }
            }
        })
    }

    /// Gives the token that is exactly `bytes`.
    #[inline]
    pub fn get(&self, bytes: &[u8], no_special: bool) -> Option<u32> {
        self.prefixes(self.root(), bytes, no_special)
            .last()
            .filter(|found| found.0 == bytes.len())
            .map(|found| found.1)
    }
}

/// Makes the units for `entries` of (text, ID). If a text repeats, the highest ID wins.
pub fn build(mut entries: Vec<(&[u8], u32)>, is_special: impl Fn(u32) -> bool) -> Vec<u64> {
    entries.retain(|entry| !entry.0.is_empty());
    entries.sort_by_cached_key(|&(text, id)| (leading(text), text, id));
    // The first block stays empty but for the root's unit, so that base 0 can mean "no children".
    let mut builder =
        Builder { units: vec![0; 256], free: vec![0; 4], taken_bases: vec![true; 256] };
    let (mut pending, mut children) = (vec![(0, &entries[..], 0)], Vec::new());
    while let Some((unit, below, depth)) = pending.pop() {
        let (ending, longer) =
            below.split_at(below.iter().take_while(|entry| entry.0.len() == depth).count());
        if let Some(&(_, id)) = ending.last() {
            builder.units[unit] |=
                ENDS | (SPECIAL * u64::from(is_special(id))) | u64::from(id) << ID_SHIFT;
        }
        children.clear();
        children.extend(
            longer
                .chunk_by(|a, b| a.0[depth] == b.0[depth])
                .map(|group| (group[0].0[depth], group)),
        );
        if !children.is_empty() {
            let base = builder.place(children.iter().map(|child| child.0 as usize));
            builder.units[unit] |= (base as u64) << BASE_SHIFT;
            pending.extend(
                children.iter().map(|&(byte, group)| (base ^ byte as usize, group, depth + 1)),
            );
        }
    }
    builder.units
}

/// Gives the first bytes as a number that sorts as they do.
fn leading(text: &[u8]) -> u64 {
    (0..8).fold(0, |number, at| number << 8 | u64::from(text.get(at).copied().unwrap_or(0)))
}

/// A builder adds units in blocks of 256, since `base ^ byte` never leaves the base's block.
struct Builder {
    units: Vec<u64>,
    /// Each unit has one bit, which is set while it is free.
    free: Vec<u64>,
    taken_bases: Vec<bool>,
}

impl Builder {
    /// Finds and claims a base whose units for all of `bytes` are free.
    fn place(&mut self, bytes: impl Iterator<Item = usize> + Clone) -> usize {
        let first = bytes.clone().next().unwrap_or(0);
        let is_free = |unit: usize| self.free[unit / 64] >> (unit % 64) & 1 != 0;
        let mut free_units = (self.units.len().saturating_sub(SEARCH_BACK) / 64..self.free.len())
            .flat_map(|group| {
                std::iter::successors(Some(self.free[group]), |bits| {
                    Some(bits & bits.wrapping_sub(1))
                })
                .take_while(|&bits| bits != 0)
                .map(move |bits| group * 64 + bits.trailing_zeros() as usize)
            });
        let fits =
            |base: usize| !self.taken_bases[base] && bytes.clone().all(|byte| is_free(base ^ byte));
        let base = free_units
            .find(|unit| fits(unit ^ first))
            .map_or(self.units.len(), |unit| unit ^ first);
        if base == self.units.len() {
            self.units.resize(base + 256, 0);
            self.taken_bases.resize(base + 256, false);
            self.free.extend([u64::MAX; 4]);
        }
        self.taken_bases[base] = true;
        for byte in bytes {
            self.units[base ^ byte] = USED | byte as u64;
            self.free[(base ^ byte) / 64] &= !(1 << ((base ^ byte) % 64));
        }
        base
    }
}
