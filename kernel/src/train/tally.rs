//! A tally counts distinct words in one flat table, by linear probing. A short word is its own key,
//! so counting it touches one slot and nothing else. The same text with other edges is another
//! word.
//!
//! ```text
//! byte   0                  8                        15
//! short  | the word, then zeros                      | edges + length |
//! long   | the word's hash  | its place in `long`    | edges + `LONG` |
//! ```
//!
//! No word is empty, so a key whose second half is zero marks an empty slot.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::fragment::{CLOSES, FIRST, OPENS};
use crate::memory::{prefetch_item, zeros};
use crate::simd::fold;

/// A word of at most this many bytes is its own key.
const SHORT: usize = 15;
/// This stands in place of a length, in the last byte of a key. The word's edges are the bits
/// above.
const LONG: u8 = 1 << 4;
const EDGES: u8 = !(2 * LONG - 1);
/// This many slots are fetched at once.
const AHEAD: usize = 64;

// A key holds a short word and then one byte, which has the length below `LONG`.
const _: () = assert!(SHORT + 1 == size_of::<Key>() && SHORT < LONG as usize);
// The edges of a fragment are stored in that byte as they are.
const _: () = assert!(EDGES as u16 == OPENS | CLOSES | FIRST);

/// A key has one of the two forms that the header draws.
type Key = [u64; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    key: Key,
    count: u64,
}

pub struct Tally {
    /// Their number is a power of two, and at least 1,024.
    slots: Vec<Slot>,
    len: usize,
    /// Each long word lies here, after its length.
    long: Vec<u8>,
    /// Each table has its own, since one filled in another's slot order would otherwise cluster.
    seeds: Key,
}

/// A word is a range of some bytes, with its edges and its count.
pub type Entry<'a> = (&'a [u8], Range<usize>, u8, u64);

#[inline(always)]
fn label(key: Key) -> u8 {
    (key[1] >> 56) as u8
}

impl Default for Tally {
    fn default() -> Self {
        let seeds = [0, 1].map(|n| RandomState::new().hash_one(n));
        Self { slots: zeros(1 << 10), len: 0, long: Vec::new(), seeds }
    }
}

impl Tally {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn slots(&self) -> usize {
        self.slots.len()
    }

    pub fn clear(&mut self) {
        self.slots.fill(Slot::zeroed());
        self.long.clear();
        self.len = 0;
    }

    #[inline(always)]
    fn key(&self, bytes: &[u8], range: Range<usize>, edges: u8) -> Key {
        let len = range.end - range.start;
        if len > SHORT {
            return [
                xxh3_64_with_seed(&bytes[range], self.seeds[0]),
                u64::from(LONG | edges) << 56,
            ];
        }
        let padded = bytes[range.start..].first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..len].copy_from_slice(&bytes[range]);
            padded
        });
        let word = u128::from_le_bytes(padded) & ((1 << (8 * len)) - 1);
        [word as u64, (word >> 64) as u64 | u64::from(len as u8 | edges) << 56]
    }

    #[inline(always)]
    fn hash(&self, key: Key) -> usize {
        fold(fold(key[0] ^ self.seeds[0], key[1] ^ self.seeds[1]), 0x9E37_79B9_7F4A_7C15) as usize
    }

    fn long_word(&self, key: Key) -> &[u8] {
        let (len, rest) = self.long[(key[1] << 8 >> 8) as usize..].split_at(size_of::<usize>());
        &rest[..bytemuck::pod_read_unaligned(len)]
    }

    /// Counts `count` words, none of them empty.
    #[inline(always)]
    pub fn add_each<'a>(&mut self, count: usize, entry: impl Fn(usize) -> Entry<'a>) {
        let mut keys = [([0; 2], 0); AHEAD];
        for first in (0..count).step_by(AHEAD) {
            if 3 * (self.len + AHEAD) > 2 * self.slots.len() {
                self.grow();
            }
            let (indexes, mask) = (first..count.min(first + AHEAD), self.slots.len() - 1);
            for (index, found) in indexes.clone().zip(&mut keys) {
                let (bytes, range, edges, _) = entry(index);
                let key = self.key(bytes, range, edges);
                *found = (key, self.hash(key) & mask);
                prefetch_item(&self.slots, found.1);
            }
            for (index, &(key, at)) in indexes.zip(&keys) {
                let (bytes, range, _, count) = entry(index);
                match &mut self.slots[at] {
                    slot if slot.key == key && label(key) & LONG == 0 => slot.count += count,
                    _ => self.search(key, at, &bytes[range], count),
                }
            }
        }
    }

    /// Counts a word by probing from the slot `at`, and adds it if it is new.
    fn search(&mut self, mut key: Key, mut at: usize, word: &[u8], count: u64) {
        let long = label(key) & LONG != 0;
        while let Slot { key: other, .. } = self.slots[at]
            && other[1] != 0
        {
            if other[0] == key[0]
                && label(other) == label(key)
                && if long { self.long_word(other) == word } else { other[1] == key[1] }
            {
                self.slots[at].count += count;
                return;
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
        if long {
            key[1] |= self.long.len() as u64;
            self.long.extend(word.len().to_ne_bytes());
            self.long.extend_from_slice(word);
        }
        self.slots[at] = Slot { key, count };
        self.len += 1;
    }

    fn grow(&mut self) {
        let mask = 2 * self.slots.len() - 1;
        for slot in std::mem::replace(&mut self.slots, zeros(mask + 1)) {
            let mut key = slot.key;
            if label(key) & LONG != 0 {
                // A long word was hashed before it had a place.
                key[1] &= 0xFF << 56;
            }
            if key[1] != 0 {
                let mut at = self.hash(key) & mask;
                while self.slots[at].key[1] != 0 {
                    at = (at + 1) & mask;
                }
                self.slots[at] = slot;
            }
        }
    }

    /// Appends the words in some of the slots.
    pub fn list(&self, slots: Range<usize>, list: &mut List) {
        for &Slot { key, count } in self.slots[slots].iter().filter(|slot| slot.key[1] != 0) {
            let padded = key.map(u64::to_le_bytes);
            let word = match label(key) & !EDGES {
                LONG => self.long_word(key),
                len => &padded.as_flattened()[..len.into()],
            };
            list.push(word, label(key) & EDGES, count);
        }
    }

    /// Counts the words of `list`, and empties it.
    pub fn take(&mut self, list: &mut List) {
        self.add_each(list.len(), |index| list.get(index));
        list.clear();
    }

    /// Adds the counts of `other`.
    pub fn absorb(&mut self, other: &Self) {
        let mut list = List::default();
        for first in (0..other.slots()).step_by(1 << 10) {
            other.list(first..first + (1 << 10), &mut list);
            self.take(&mut list);
        }
    }
}

/// A list holds words end to end, each with its edges and its count.
#[derive(Default)]
pub struct List {
    pub bytes: Vec<u8>,
    pub ends: Vec<usize>,
    edges: Vec<u8>,
    pub counts: Vec<u64>,
}

impl List {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.edges.clear();
        self.counts.clear();
    }

    #[inline]
    pub fn push(&mut self, word: &[u8], edges: u8, count: u64) {
        self.bytes.extend_from_slice(word);
        self.ends.push(self.bytes.len());
        self.edges.push(edges);
        self.counts.push(count);
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Entry<'_> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        (&self.bytes, start..self.ends[index], self.edges[index], self.counts[index])
    }
}
