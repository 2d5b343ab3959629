//! This module holds the merges in a perfect hash table, so a look-up is two loads and no branch.
//!
//! Pairs fall into small buckets, and each bucket has a *pilot*, found by trial, that sends all of
//! its pairs to slots of their own. Beside the pilot lies a filter, which turns most other pairs
//! away before they cost a visit to the large table. A slot holds its pair, so a pair that is no
//! merge is never taken for one.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};

use crate::error::{Error, Result};
use crate::memory::Array;
use crate::model::token::NONE;
use crate::simd::fold;

/// This bit is set in the rank of a merge that gives a special token.
pub const SPECIAL: u32 = 1 << 31;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Merge {
    pub left: u32,
    pub right: u32,
    pub rank: u32,
    pub result: u32,
}

const EMPTY: Merge = Merge { left: NONE, right: NONE, rank: NONE, result: NONE };

// Python hands merges over as rows of four 32-bit numbers, which are used where they lie.
const _: () = assert!(size_of::<Merge>() == 16 && align_of::<Merge>() == 4);

pub struct Pairs {
    pub seed: u64,
    /// Each bucket has its pilot in the low half, and its filter in the high half.
    pub pilots: Array<u32>,
    pub slots: Array<Merge>,
    /// The *grid* has the rank and result of every pair among the 256 symbols from `first` on,
    /// which are those of the bytes. A piece starts with many such pairs, and here they lie close
    /// together. It may be empty.
    pub grid: Array<[u32; 2]>,
    pub first: u32,
}

/// The grid has a cell for every two of so many symbols.
pub const SIDE: usize = 256;

#[inline(always)]
fn key(left: u32, right: u32) -> u64 {
    u64::from(right) << 32 | u64::from(left)
}

#[inline(always)]
fn hash(key: u64, seed: u64) -> u64 {
    fold(key ^ seed, 0x9E37_79B9_7F4A_7C15)
}

/// Maps a hash into `0..len` without a division, and keeps the order of hashes.
#[inline(always)]
fn scale(hash: u64, len: usize) -> usize {
    (((hash >> 32) * len as u64) >> 32) as usize
}

#[inline(always)]
fn slot(hash: u64, pilot: u16, len: usize) -> usize {
    scale((hash ^ u64::from(pilot)).wrapping_mul(0xD6E8_FEB8_6659_FD93), len)
}

/// Gives the one or two bits that a pair sets in its bucket's filter.
#[inline(always)]
fn filter_bits(hash: u64) -> u32 {
    (1 << (hash % 16) | 1 << (hash / 16 % 16)) << 16
}

impl Pairs {
    /// Gives the one slot that may hold the pair. Pairs that the filter turns away all get slot 0,
    /// which so stays in the processor's cache.
    #[inline(always)]
    pub fn locate(&self, left: u32, right: u32) -> u32 {
        let hash = hash(key(left, right), self.seed);
        let pilot = self.pilots.get(scale(hash, self.pilots.len())).copied().unwrap_or(0);
        let own = slot(hash, pilot as u16, self.slots.len()) as u32;
        std::hint::select_unpredictable(filter_bits(hash) & !pilot == 0, own, 0)
    }

    /// Gives the rank and result of merging two symbols. The rank is NONE if they do not merge.
    #[inline(always)]
    pub fn get(&self, left: u32, right: u32, no_special: bool) -> (u32, u32) {
        self.read(self.locate(left, right), left, right, no_special)
    }

    /// Does the rest of `get`, once the pair is located.
    #[inline(always)]
    pub fn read(&self, slot: u32, left: u32, right: u32, no_special: bool) -> (u32, u32) {
        let merge = self.slots.get(slot as usize).unwrap_or(&EMPTY);
        let forbidden = merge.rank & if no_special { SPECIAL } else { 0 };
        let found = (key(merge.left, merge.right) ^ key(left, right)) | u64::from(forbidden) == 0;
        (std::hint::select_unpredictable(found, merge.rank & !SPECIAL, NONE), merge.result)
    }

    /// Makes the table, trying seeds until one works. `merges` must not repeat a pair.
    pub fn build(merges: &[Merge]) -> Result<Self> {
        (1..20u64)
            .find_map(|attempt| {
                Self::try_build(merges, attempt.wrapping_mul(0xA076_1D64_78BD_642F))
            })
            .ok_or(Error::BadPlan("merges"))
    }

    /// Adds the grid of the symbols from `first` on.
    pub fn with_grid(self, first: u32) -> Self {
        let mut grid = vec![[NONE; 2]; SIDE * SIDE];
        for merge in self.slots.iter() {
            let [left, right] = [merge.left, merge.right].map(|id| id.wrapping_sub(first) as usize);
            if left.max(right) < SIDE {
                grid[left * SIDE + right] = [merge.rank, merge.result];
            }
        }
        Self { grid: grid.into(), first, ..self }
    }

    fn try_build(merges: &[Merge], seed: u64) -> Option<Self> {
        let (mut pilots, mut slots) =
            (vec![0; merges.len() / 3 + 1], vec![EMPTY; merges.len() * 5 / 4 + 8]);
        let mut hashes: Vec<(u64, &Merge)> =
            merges.iter().map(|merge| (hash(key(merge.left, merge.right), seed), merge)).collect();
        hashes.sort_unstable_by_key(|entry| entry.0);
        let bucket_count = pilots.len();
        let mut buckets: Vec<_> =
            hashes.chunk_by(|a, b| scale(a.0, bucket_count) == scale(b.0, bucket_count)).collect();
        // The largest buckets are the hardest to place, so they go while the table is empty.
        buckets.sort_by_key(|bucket| Reverse(bucket.len()));
        let (mut taken, mut places) = (vec![false; slots.len()], Vec::new());
        for bucket in buckets {
            let pilot = (0..=u16::MAX).find(|&pilot| {
                places.clear();
                bucket.iter().all(|entry| {
                    let place = slot(entry.0, pilot, taken.len());
                    let free = !taken[place] && !places.contains(&place);
                    places.push(place);
                    free
                })
            })?;
            pilots[scale(bucket[0].0, bucket_count)] =
                bucket.iter().fold(pilot.into(), |all, entry| all | filter_bits(entry.0));
            for (&place, entry) in places.iter().zip(bucket) {
                (taken[place], slots[place]) = (true, *entry.1);
            }
        }
        Some(Self {
            seed,
            pilots: pilots.into(),
            slots: slots.into(),
            grid: Vec::new().into(),
            first: 0,
        })
    }
}
