//! This module finds the entry of every queued word, in the cache or by encoding it.
//!
//! One pass tries each word in the thread's near table, and notes the *far* words, which it lacks.
//! Three more take those to the shared table. The first hashes them and starts fetching their
//! slots, the second reads those and starts fetching the entries, and the third compares. None of
//! the four branches on a word, and only the words still *unmatched* get any further attention. An
//! unmatched word that is nowhere in the table is a *miss*.

use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::Acquire;

use super::input::Options;
use super::pipeline::Pipeline;
use super::queue::Queue;
use super::tail::Tail;
use crate::cache::{
    Cells, Entry, Key, LONGEST_WORD, Near, PADDING, Table, Word, label, may_lead_to,
};
use crate::error::Result;
use crate::memory::List;
use crate::simd::{KEY_BYTES, Simd, dispatch, prefetch};
use crate::steps::Context;

/// One round of passes takes this many words, which is enough to hide a wait on memory.
const GROUP: usize = 256;
const NEAR_GROUP: usize = 64;
/// With fewer words, a visit to the near table is one more wait that nothing hides.
const FEWEST_NEAR: usize = 100;
/// So many misses are remembered by hash, so that a repeated one is usually encoded once.
const RECENT: usize = 1024;

#[derive(Default)]
pub struct Lookup {
    /// Each word's entry is in the near table, in the arena of the encoder's table, or among the
    /// tail's cells. Items past the queue's words are left from earlier rounds, and may dangle.
    pub entries: Vec<Entry>,
    near: Near,
    /// These three lists have words by their index in the queue.
    far: List<u32>,
    unmatched: List<u32>,
    misses: Vec<u32>,
    /// Each far word has its hash, at its index in the queue.
    hashes: Vec<u32>,
    /// Each word has here a copy of what its near slot held, so that the emitter finds them all in
    /// a row. Some more give the last one its padding.
    copies: Vec<Cells>,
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
            self.entries.resize(words, Entry::default());
            self.hashes.resize(words, 0);
            self.recent.resize(RECENT, 0);
            self.copies.resize(words + PADDING, Cells::default());
        }
        self.misses.clear();
        self.waiting.clear();
        self.far.clear(words);
        self.unmatched.clear(words);
        // The terms of a running sum would not fit a slot.
        let is_near = table.is_some()
            && words >= FEWEST_NEAR
            && !pipeline.model.has_running_sum()
            && self.near.serves(pipeline.cache.number, words);
        match table {
            Some(table) => dispatch!(pipeline.level, simd => {
                           if is_near {
                               self.try_near(queue);
                           } else {
            self.far.extend((0..words as u32).map(|at| (at, true)));
                           }
                           self.try_first_slots(simd, table, queue);
                           self.search(table, queue);
                       }),
            None => {
                self.misses.extend(0..words as u32);
                self.waiting.extend((0..words as u32).map(|word| (word, word)));
            }
        }
        if !self.misses.is_empty() {
            self.encode_misses(pipeline, context, options, table, queue, tail)?;
        }
        if is_near {
            self.keep_near(queue);
        }
        Ok(())
    }

    /// Encodes the misses, stores them, and sets the entry of each word that waits for one.
    fn encode_misses(
        &mut self,
        pipeline: &Pipeline,
        context: &Context,
        options: Options,
        table: Option<&Table>,
        queue: &Queue,
        tail: &mut Tail,
    ) -> Result<()> {
        let Self { entries, hashes, misses, waiting, places, .. } = self;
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

    /// Sets the entry of each word that it does not note as far.
    #[inline(always)]
    fn try_near(&mut self, queue: &Queue) {
        let Self { entries, near, far, copies, .. } = self;
        let (keys, slot_of, words) = (queue.keys(), near.slots(), queue.flags.len());
        let mut waiting = [(Key::default(), slot_of(Key::default())); NEAR_GROUP];
        for (first, copies) in (0..).step_by(NEAR_GROUP).zip(copies[..words].chunks_mut(NEAR_GROUP))
        {
            for (at, (key, slot)) in waiting[..copies.len()].iter_mut().enumerate() {
                // SAFETY: it is one of the queue's words.
                *key = unsafe { keys.near(first + at) }.0;
                *slot = slot_of(*key);
                prefetch(*slot);
            }
            far.extend(copies.iter_mut().zip(&waiting).enumerate().map(
                |(at, (copy, (key, slot)))| {
                    *copy = slot.cells;
                    ((first + at) as u32, !slot.holds(*key))
                },
            ));
        }
        let first = copies.as_ptr();
        for (at, entry) in entries[..words].iter_mut().enumerate() {
            *entry = Cells::entry(first.wrapping_add(at));
        }
    }

    /// Copies the entries of the far words, which must all be set, into the near table.
    fn keep_near(&mut self, queue: &Queue) {
        let keys = queue.keys();
        for at in self.far.iter().map(|&at| at as usize) {
            // SAFETY: it is one of the queue's words, whose entry has just been found.
            let ((key, len), cells) = unsafe { (keys.near(at), self.entries[at].cells()) };
            self.near.keep(key, len, cells);
        }
    }

    /// Sets the entry of each far word that it does not note as unmatched.
    #[inline(always)]
    fn try_first_slots(&mut self, simd: impl Simd, table: &Table, queue: &Queue) {
        let Self { entries, far, unmatched, hashes, .. } = self;
        let (keys, slots, entry_of) = (queue.keys(), table.slots(), table.entries());
        let slot = |hash: u32| &slots[hash as usize & (slots.len() - 1)];
        let (hashes, entries) =
            (&mut hashes[..queue.flags.len()], &mut entries[..queue.flags.len()]);
        for group in far.chunks(GROUP) {
            for at in group.iter().map(|&at| at as usize) {
                let hash = &mut hashes[at];
                // SAFETY: the line above has checked that it is one of the queue's words.
                let (bytes, len, label) = unsafe { keys.of(at) };
                *hash = simd.hash(bytes, len, label);
                prefetch(slot(*hash));
            }
            for at in group.iter().map(|&at| at as usize) {
                let first = slot(hashes[at]).load(Acquire);
                // Another word's entry is not worth fetching, and the empty one is at hand.
                entries[at] =
                    entry_of(select_unpredictable(may_lead_to(first, hashes[at]), first, 0));
                // An entry may straddle two cache lines. These reach a typical word's first cell
                // and the end of its key.
                prefetch(entries[at].0.wrapping_sub(2));
                prefetch(entries[at].0.wrapping_add(9));
            }
            for &at in group {
                let entry = entries[at as usize];
                // SAFETY: as above, and a slot of this table led to the entry.
                let ((bytes, len, label), own) = unsafe { (keys.of(at as usize), entry.key()) };
                // Only a key's worth of bytes is compared, so a longer word is left to `search`.
                let same = simd.same(bytes, own.1, len) & (label == own.0) & (len <= KEY_BYTES);
                unmatched.push_if(at, !same);
            }
        }
    }

    /// Finds each unmatched word in the table, or among the misses, or makes it a miss.
    #[inline(always)]
    fn search(&mut self, table: &Table, queue: &Queue) {
        for at in self.unmatched.iter().map(|&at| at as usize) {
            let own = word(queue, &self.hashes, at);
            if let Some(entry) = table.find(own) {
                self.entries[at] = entry;
                continue;
            }
            let recent = &mut self.recent[own.hash as usize % RECENT];
            let same = |&other: &u32| {
                self.hashes[other as usize] == own.hash && {
                    let other = word(queue, &self.hashes, other as usize);
                    (other.label, other.text) == (own.label, own.text)
                }
            };
            if !self.misses.get(*recent as usize).is_some_and(same) {
                *recent = self.misses.len() as u32;
                self.misses.push(at as u32);
            }
            self.waiting.push((at as u32, *recent));
        }
    }
}
