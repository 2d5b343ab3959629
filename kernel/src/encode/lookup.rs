//! This module finds the entry of every queued word, in the cache or by encoding it.
//!
//! One pass hashes the words and starts fetching their slots. A second reads those and starts
//! fetching the entries. A third compares, and notes the words that are not where their first slot
//! leads. None of them branches on a word, and only those *unmatched* words get any further
//! attention. An unmatched word that is nowhere in the table is a *miss*.

use std::sync::atomic::Ordering::Acquire;

use super::input::Options;
use super::pipeline::Pipeline;
use super::queue::Queue;
use super::tail::Tail;
use crate::cache::{Entry, LONGEST_WORD, Table, Word, label};
use crate::error::Result;
use crate::simd::{KEY_BYTES, Simd, dispatch, prefetch};
use crate::steps::Context;

/// One round of passes takes this many words, which is enough to hide a wait on memory.
const GROUP: usize = 256;
/// So many misses are remembered by hash, so that a repeated one is usually encoded once.
const RECENT: usize = 1024;

// `search` takes bit `i` of `unmatched[n]` for word `64 * n + i`, and the entries of all other
// words are trusted. So only the last group may end in a partial 64.
const _: () = assert!(GROUP.is_multiple_of(u64::BITS as usize));

#[derive(Default)]
pub struct Lookup {
    /// Each word's entry is in the arena of the encoder's table, or among the tail's cells. Items
    /// past the queue's words are left from earlier rounds, and may dangle.
    pub entries: Vec<Entry>,
    hashes: Vec<u32>,
    /// Each word has one bit.
    unmatched: Vec<u64>,
    /// These are the words to encode, by their index in the queue.
    misses: Vec<u32>,
    /// Each hash has a place in `misses` that may hold the same word. It is checked before use, so
    /// it is never cleared.
    recent: Vec<u32>,
    /// Each item is a word that waits for a miss, and that miss's place in `misses`.
    waiting: Vec<(u32, u32)>,
    places: Vec<(u32, u32)>,
}

#[inline(always)]
fn word<'a>(queue: &'a Queue, hashes: &[u32], at: usize) -> Word<'a> {
    let text = &queue.text()[queue.bounds[at] as usize..queue.bounds[at + 1] as usize];
    Word { text, label: label(text.len(), queue.flags[at]), hash: hashes[at] }
}

impl Lookup {
    /// Sets the entry of each word of a padded queue, and stores the misses in the table. The
    /// entries are valid while `table` lives and `tail` encodes nothing else.
    pub fn find_entries(
        &mut self,
        pipeline: &Pipeline,
        context: &Context,
        options: Options,
        table: Option<&Table>,
        queue: &Queue,
        tail: &mut Tail,
    ) -> Result<()> {
        let words = queue.flags.len();
        if self.entries.len() < words {
            self.entries.resize(words, Entry(std::ptr::null()));
            self.hashes.resize(words, 0);
            self.recent.resize(RECENT, 0);
        }
        self.misses.clear();
        self.waiting.clear();
        match table {
            Some(table) => dispatch!(pipeline.level, simd => {
                self.try_first_slots(simd, table, queue);
                self.search(table, queue);
            }),
            None => {
                self.misses.extend(0..words as u32);
                self.waiting.extend((0..words as u32).map(|word| (word, word)));
            }
        }
        let Self { entries, hashes, misses, waiting, places, .. } = self;
        if misses.is_empty() {
            return Ok(());
        }
        let missed = misses.iter().map(|&at| (queue.word(at as usize), queue.flags[at as usize]));
        tail.encode(pipeline, context, options, missed, None)?;
        if let Some(table) = table {
            let fresh = (misses.iter().enumerate())
                .map(|(index, &at)| (word(queue, hashes, at as usize), tail.cells_of(index)));
            table.store(fresh.filter(|fresh| fresh.0.text.len() <= LONGEST_WORD), places);
        }
        for &(word, miss) in waiting.iter() {
            entries[word as usize] = tail.entry(miss as usize);
        }
        Ok(())
    }

    /// Sets the entry of each word that it does not note as unmatched.
    #[inline(always)]
    fn try_first_slots(&mut self, simd: impl Simd, table: &Table, queue: &Queue) {
        let (text, words) = (queue.text(), queue.flags.len());
        let (slots, entry_of) = (table.slots(), table.entries());
        assert!(queue.bounds[words] as usize + KEY_BYTES <= text.len() && !slots.is_empty());
        let key = |at: usize| {
            // SAFETY: each caller below has `at < words`. There is one more bound than words, and
            // none exceeds the last, which the assertion checked.
            unsafe {
                let bounds = queue.bounds.get_unchecked(at..at + 2);
                let len = bounds[1].wrapping_sub(bounds[0]) as usize;
                let bytes: &[u8; KEY_BYTES] = &*text.as_ptr().add(bounds[0] as usize).cast();
                (bytes, len, label(len, *queue.flags.get_unchecked(at)))
            }
        };
        self.unmatched.clear();
        let groups = self.hashes[..words].chunks_mut(GROUP).zip(self.entries.chunks_mut(GROUP));
        for (first, (hashes, entries)) in (0..).step_by(GROUP).zip(groups) {
            for (at, hash) in (first..).zip(hashes.iter_mut()) {
                let (bytes, len, label) = key(at);
                *hash = simd.hash(bytes, len, label);
                prefetch(&raw const slots[*hash as usize & (slots.len() - 1)]);
            }
            for (&hash, entry) in hashes.iter().zip(entries.iter_mut()) {
                *entry = entry_of(slots[hash as usize & (slots.len() - 1)].load(Acquire));
                // An entry may straddle two cache lines. These reach a typical word's first cell
                // and the end of its key.
                prefetch(entry.0.wrapping_sub(2));
                prefetch(entry.0.wrapping_add(9));
            }
            for (first, entries) in (first..).step_by(64).zip(entries[..hashes.len()].chunks(64)) {
                let mut unmatched = 0;
                for (at, entry) in entries.iter().enumerate().rev() {
                    // SAFETY: a slot of this table led to the entry.
                    let ((bytes, len, label), own) = (key(first + at), unsafe { entry.key() });
                    // Only a key's worth of bytes is compared, so a longer word is left to
                    // `search`.
                    let differs =
                        !simd.same(bytes, own.1, len) | (label != own.0) | (len > KEY_BYTES);
                    unmatched = unmatched << 1 | u64::from(differs);
                }
                self.unmatched.push(unmatched);
            }
        }
    }

    /// Finds each unmatched word in the table, or among the misses, or makes it a miss.
    #[inline(always)]
    fn search(&mut self, table: &Table, queue: &Queue) {
        for (first, mut unmatched) in (0..).step_by(64).zip(self.unmatched.iter().copied()) {
            while unmatched != 0 {
                let at = first + unmatched.trailing_zeros() as usize;
                unmatched &= unmatched - 1;
                let own = word(queue, &self.hashes, at);
                if let Some(entry) = table.find(own) {
                    self.entries[at] = entry;
                    continue;
                }
                let recent = &mut self.recent[own.hash as usize % RECENT];
                let same = |&other: &u32| {
                    let other = word(queue, &self.hashes, other as usize);
                    (other.hash, other.label, other.text) == (own.hash, own.label, own.text)
                };
                if !self.misses.get(*recent as usize).is_some_and(same) {
                    *recent = self.misses.len() as u32;
                    self.misses.push(at as u32);
                }
                self.waiting.push((at as u32, *recent));
            }
        }
    }
}
