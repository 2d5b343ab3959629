//! Finds the value of every queued word, in the cache or by encoding it.
//!
//! One pass hashes the words and starts fetching their slots; a second compares keys and lists the
//! words that are not in their first slot, without a branch. Only those get any further attention.

use xxhash_rust::xxh3::xxh3_128;

use super::queue::{PADDING, Queue};
use super::{Encoder, State};
use crate::cache::{INLINE, Probe, SPILLED, Slot, Table, Value};
use crate::error::Result;
use crate::simd::{KEY_BYTES, Key, Simd, dispatch};

/// A longer word is unlikely to come again.
const LONGEST_CACHED: usize = 512;

/// The state of a value whose cells are at a start and count among the tail's.
pub const FRESH: u32 = SPILLED + 1;

#[derive(Default)]
pub struct Lookup {
    /// The address of each word's value: in a published slot of the encoder's table, or in `fresh`.
    pub values: Vec<*const Value>,
    strays: Vec<u32>,
    keys: Vec<Key>,
    /// The distinct words to encode.
    misses: Vec<Miss>,
    /// Each word that waits for a miss, and that miss.
    waiting: Vec<(u32, u32)>,
    fresh: Vec<Value>,
}

struct Miss {
    word: u32,
    /// Its place in `keys`, and the slot claimed for it.
    claim: Option<(usize, usize)>,
}

impl Encoder<'_> {
    pub fn look_up(&mut self) -> Result<()> {
        let State { queue, lookup, tail, .. } = self.state;
        let words = queue.labels.len();
        lookup.values.resize(words.max(lookup.values.len()), std::ptr::null());
        lookup.misses.clear();
        lookup.waiting.clear();
        match self.table.as_deref() {
            Some(table) => dispatch!(self.pipeline.level, simd => {
                let strays = lookup.try_first_slots(simd, table, queue);
                lookup.search(simd, table, queue, strays);
            }),
            None => {
                lookup.misses.extend((0..words as u32).map(|word| Miss { word, claim: None }));
                lookup.waiting.extend((0..words as u32).map(|word| (word, word)));
            }
        }
        if lookup.misses.is_empty() {
            return Ok(());
        }
        let missed = lookup
            .misses
            .iter()
            .map(|miss| (queue.word(miss.word as usize), queue.labels[miss.word as usize]));
        let done = tail.encode(self.pipeline, &self.context, self.options, missed, None);
        if let Some(table) = &self.table {
            table.count_claims(lookup.misses.len());
        }
        done?;
        lookup.fresh.clear();
        for (index, miss) in lookup.misses.iter().enumerate() {
            let range = tail.cells_of(index);
            let cells = &tail.cells[range.clone()];
            if let (Some(table), Some((key, slot))) = (&self.table, miss.claim) {
                // SAFETY: `search` claimed this slot for this miss alone.
                unsafe {
                    table.publish(
                        slot,
                        &lookup.keys[key],
                        digested(queue.word(miss.word as usize)),
                        cells,
                    )
                };
            }
            lookup.fresh.push(match tail.cells[range.start..].first_chunk() {
                Some(&first) if cells.len() <= INLINE => {
                    Value { cells: first, state: cells.len() as u32 + 1 }
                }
                _ => Value {
                    cells: [range.start as u32, cells.len() as u32, 0, 0, 0, 0, 0],
                    state: FRESH,
                },
            });
        }
        for &(word, miss) in &lookup.waiting {
            lookup.values[word as usize] = &raw const lookup.fresh[miss as usize];
        }
        Ok(())
    }
}

/// The word if it is too long to be its own key, and otherwise nothing.
#[inline(always)]
fn digested(word: &str) -> &[u8] {
    if word.len() > KEY_BYTES { word.as_bytes() } else { &[] }
}

/// A long word's key here has a length that no stored key has.
///
/// # Safety
/// `text` must have `PADDING` bytes from `start`.
#[inline(always)]
unsafe fn short_key(simd: impl Simd, text: &[u8], start: u32, end: u32, label: u16) -> Key {
    let len = (end.wrapping_sub(start) as usize).min(KEY_BYTES + 1);
    // SAFETY: the caller's promise.
    simd.key(unsafe { &*text.as_ptr().add(start as usize).cast() }, len, label | len as u16)
}

impl Lookup {
    /// Gives the number of strays: words whose value is not the one that this sets.
    #[inline(always)]
    fn try_first_slots(&mut self, simd: impl Simd, table: &Table, queue: &Queue) -> usize {
        let (text, words, slots) = (queue.text(), queue.labels.len(), table.slots());
        assert!(queue.bounds[words] as usize + PADDING <= text.len());
        self.strays.resize(words.max(self.strays.len()), 0);
        let (starts, ends, labels) =
            (&queue.bounds[..words], &queue.bounds[1..=words], &queue.labels[..words]);
        let (values, strays) = (&mut self.values[..words], &mut self.strays[..words]);
        for word in 0..words {
            // SAFETY: no bound exceeds the last, which the assertion checked.
            let key = unsafe { short_key(simd, text, starts[word], ends[word], labels[word]) };
            let slot =
                slots.as_ptr().wrapping_add(simd.hash(&key) as usize & slots.len().wrapping_sub(1));
            values[word] = slot.cast::<Value>().wrapping_add(1);
            simd.prefetch(slot);
        }
        let mut count = 0;
        for word in 0..words {
            // SAFETY: as above; the value is the second half of a slot; and `count <= word`.
            unsafe {
                let key = short_key(simd, text, starts[word], ends[word], labels[word]);
                *strays.get_unchecked_mut(count) = word as u32;
                count += usize::from(!(*values[word].sub(1).cast::<Slot>()).holds(simd, &key));
            }
        }
        count
    }

    /// Finds each stray further on in the table, or among the misses, or makes it a miss.
    #[inline(always)]
    fn search(&mut self, simd: impl Simd, table: &Table, queue: &Queue, strays: usize) {
        let slots = table.slots();
        self.keys.clear();
        for &word in &self.strays[..strays] {
            let (text, label) = (queue.word(word as usize), queue.labels[word as usize]);
            let key = if text.len() > KEY_BYTES {
                let digest = xxh3_128(text.as_bytes());
                Key([digest as u64, (digest >> 64) as u64, 0, u64::from(label) << 48])
            } else {
                let start = queue.bounds[word as usize];
                // SAFETY: `try_first_slots` checked the padding.
                unsafe { short_key(simd, queue.text(), start, start + text.len() as u32, label) }
            };
            let unfetched =
                (simd.hash(&key) as usize).wrapping_add(usize::from(text.len() <= KEY_BYTES));
            simd.prefetch(&raw const slots[unfetched & (slots.len() - 1)]);
            self.keys.push(key);
        }
        'strays: for (index, (&word, key)) in self.strays.iter().zip(&self.keys).enumerate() {
            let (text, number) = (queue.word(word as usize), self.misses.len() as u32);
            let mut claim = None;
            let probes = if text.len() <= LONGEST_CACHED { usize::MAX } else { 0 };
            for probe in table.probe(simd, key, digested(text), number).take(probes) {
                match probe {
                    Probe::Found(value) => {
                        self.values[word as usize] = value;
                        continue 'strays;
                    }
                    Probe::Claimed(slot, number) => {
                        if let Some(&Miss { word: other, claim: Some((its_key, its_slot)) }) =
                            self.misses.get(number as usize)
                            && its_slot == slot
                            && simd.same(&self.keys[its_key], key)
                            && digested(queue.word(other as usize)) == digested(text)
                        {
                            self.waiting.push((word, number));
                            continue 'strays;
                        }
                    }
                    Probe::Vacant(slot) => {
                        claim = Some((index, slot));
                        break;
                    }
                    Probe::Other => {}
                }
            }
            self.waiting.push((word, number));
            self.misses.push(Miss { word, claim });
        }
    }
}
