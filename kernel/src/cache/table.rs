//! A table holds the cache's words, and is shared by all threads.
//!
//! Entries lie end to end in an *arena*, in the order in which their words first came. So common
//! words share a few pages, and memory is touched only as it fills. An *index* of small slots leads
//! from a word's hash to its entry. An entry is written once, before any slot leads to it, so a hit
//! takes no lock and writes nothing. A crowded index is replaced by a larger one. At the budget
//! both are replaced by empty ones, and threads still reading the old keep them alive.
//!
//! This is the slot and the entry of the word " tokenry", if it has two tokens:
//!
//! ```text
//! slot   | 7 high bits of the hash | place: 25 bits |
//!                                     |
//!                          +----------+
//!                          v
//! byte   -8       -4       0        4             8        12       16
//!        +--------+--------+--------+-------------+--------+--------+- - - - - - - - - - -
//! entry  | ID     | ID     | count  | label       | " tok" | "enry" | the next entry, or
//!        |        |        | 2      | 8<<16|flags |        |        | `PADDING` cells
//!        +--------+--------+--------+-------------+--------+--------+- - - - - - - - - - -
//!        '----- cells -----'                      '- text, padded to whole cells
//! ```
//!
//! The cells lie before the count and the text after it, so both are found from one address
//! although both vary in length.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use memmap2::{MmapMut, MmapRaw};

use super::budget::Usage;
use crate::memory::prefer_huge_pages;
use crate::simd::{KEY_BYTES, Level, Simd, dispatch};

/// This masks a slot's low bits, which are an entry's place in the arena, counted in cells.
const PLACE: u32 = (1 << 25) - 1;
/// A word is looked for in this many slots, from the one that its hash names.
pub const PROBES: usize = 8;
/// The count and the label take this many cells.
const HEADER: usize = 2;
/// So many cells can be read after any entry, and mean nothing. They let readers copy and compare
/// blocks of a fixed size, whatever the entry's own.
pub const PADDING: usize = 12;
/// A longer word, in bytes, is not stored, since it is unlikely to come again.
pub const LONGEST_WORD: usize = 512;

// Masking any slot must give back the very place that was stored, or it would lead into an entry.
const _: () = assert!((PLACE + 1).is_power_of_two());
// `Entry::key` reads a whole key, however short the text.
const _: () = assert!(KEY_BYTES <= PADDING * size_of::<u32>());
// `Entry::text` takes the text's length from the high half of the label.
const _: () = assert!(LONGEST_WORD <= u16::MAX as usize);
// `Table::slots` views the index as slots of four bytes.
const _: () = assert!(size_of::<AtomicU32>() == 4);

/// An arena has at most this many bytes.
pub const LARGEST_ARENA: usize = 4 * PLACE as usize;
/// Empty slots lead to the arena's start, so it has at least the bytes of the empty entry.
pub const SMALLEST_ARENA: usize = 4 * (HEADER + PADDING);
/// A huge page takes longer to clear than a short text takes to encode, so an arena starts with
/// this many bytes of small ones.
const SMALL_PAGES: usize = 1 << 19;
const HUGE_PAGE: usize = 2 << 20;

/// An entry is the address of a count of cells, which lie just before it. In an arena the word's
/// label and text come after it. Either way, `PADDING` more cells can be read after its end.
#[derive(Clone, Copy, Default)]
pub struct Entry(pub *const u32);

impl Entry {
    /// Gives the word's cells.
    ///
    /// # Safety
    /// The entry's memory must be alive and unchanged for `'a`.
    #[inline(always)]
    pub unsafe fn cells<'a>(self) -> &'a [u32] {
        // SAFETY: the caller's promise, and the layout above.
        unsafe { std::slice::from_raw_parts(self.0.sub(*self.0 as usize), *self.0 as usize) }
    }

    /// Gives the label and the first bytes of the text. Bytes past the text's length mean nothing.
    ///
    /// # Safety
    /// The conditions of `cells` must hold, and the entry must be in an arena.
    #[inline(always)]
    pub unsafe fn key<'a>(self) -> (u32, &'a [u8; KEY_BYTES]) {
        // SAFETY: the caller's promise, and the layout above.
        unsafe { (*self.0.add(1), &*self.0.add(HEADER).cast()) }
    }

    /// Gives the whole text.
    ///
    /// # Safety
    /// The conditions of `key` must hold.
    #[inline(always)]
    unsafe fn text<'a>(self) -> &'a [u8] {
        // SAFETY: the label holds the length of the text.
        unsafe {
            std::slice::from_raw_parts(self.0.add(HEADER).cast(), self.key().0 as usize >> 16)
        }
    }
}

/// This is a word to look up or to store.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a [u8],
    /// The function `label` makes this.
    pub label: u32,
    /// It must be `Simd::hash` at the cache's level, since a larger index computes it again.
    pub hash: u32,
}

/// Packs a word's length and flags into one cell, so that one comparison checks both.
#[inline(always)]
pub fn label(len: usize, flags: u16) -> u32 {
    (len as u32) << 16 | u32::from(flags)
}

/// Tells whether a slot has a hash's high bits, which spares most visits to the arena.
#[inline(always)]
pub fn may_lead_to(slot: u32, hash: u32) -> bool {
    slot ^ hash <= PLACE
}

struct Arena {
    memory: MmapRaw,
    /// This counts the cells that were handed out, and passes the arena's size once that is full.
    /// The first few stay zero: an entry that matches no word, to which empty slots lead.
    used: AtomicUsize,
}

/// A table is an index with its arena. Whoever holds it keeps all of its entries alive.
pub struct Table {
    index: MmapRaw,
    arena: Arc<Arena>,
    filled: AtomicUsize,
    pub usage: Usage,
}

/// Maps zeroed memory, with huge pages after the first `small_pages` bytes.
fn zeros(bytes: usize, small_pages: usize) -> Option<MmapRaw> {
    let memory = MmapRaw::from(MmapMut::map_anon(bytes).ok()?);
    prefer_huge_pages(memory.as_ptr().wrapping_add(small_pages), bytes.saturating_sub(small_pages));
    Some(memory)
}

impl Table {
    /// Makes a table of `len` slots. It has the entries of `kept`, or else an
    /// empty arena of `arena_bytes`.
    pub fn new(len: usize, arena_bytes: usize, kept: Option<&Self>, level: Level) -> Option<Self> {
        let arena = match kept {
            Some(old) => old.arena.clone(),
            None => Arc::new(Arena {
                memory: zeros(arena_bytes, SMALL_PAGES)?,
                used: (HEADER + PADDING).into(),
            }),
        };
        let (index, usage) = (zeros(4 * len, 0)?, Usage::default());
        let new = Self { index, arena, filled: 0.into(), usage };
        if let Some(old) = kept {
            dispatch!(level, simd => new.link_all(simd, old));
        }
        Some(new)
    }

    /// Gives the memory that the table has touched, or soon will.
    pub fn bytes(&self) -> usize {
        let used = 4 * self.arena.used.load(Relaxed);
        let page = if used < SMALL_PAGES { SMALL_PAGES / 8 } else { HUGE_PAGE };
        (self.index.len() + used.next_multiple_of(page)).min(self.capacity())
    }

    /// Gives the most memory that it can come to touch.
    pub fn capacity(&self) -> usize {
        self.index.len() + self.arena.memory.len()
    }

    /// Gives the index's slots, whose number is a power of two. An empty slot is zero.
    #[inline(always)]
    pub fn slots(&self) -> &[AtomicU32] {
        // SAFETY: the mapping is page-aligned, and any bytes are a slot.
        unsafe { std::slice::from_raw_parts(self.index.as_ptr().cast(), self.index.len() / 4) }
    }

    /// Gives a function from a slot's content to its entry. The entry may be read only if the slot
    /// was loaded with `Acquire`, which pairs with the `Release` in `link`.
    #[inline(always)]
    pub fn entries(&self) -> impl Fn(u32) -> Entry {
        let start = self.arena.memory.as_ptr().cast::<u32>();
        move |slot| Entry(start.wrapping_add((slot & PLACE) as usize))
    }

    #[inline(always)]
    fn probe(&self, hash: u32) -> impl Iterator<Item = &AtomicU32> {
        let slots = self.slots();
        (0..PROBES).map(move |step| &slots[(hash as usize + step) & (slots.len() - 1)])
    }

    /// Gives the word's entry, if the table has one.
    #[inline(always)]
    pub fn find(&self, word: Word) -> Option<Entry> {
        for slot in self.probe(word.hash) {
            // No slot is ever emptied, so the search ends at the first empty one.
            let slot = Some(slot.load(Acquire)).filter(|&slot| slot != 0)?;
            let entry = self.entries()(slot);
            if may_lead_to(slot, word.hash)
                // SAFETY: a slot leads to a finished entry of this table's arena.
                && unsafe { entry.key().0 == word.label && entry.text() == word.text }
            {
                return Some(entry);
            }
        }
        None
    }

    /// Publishes a finished entry in the first empty slot, if the probes reach one. Two threads may
    /// take one slot at once. One word is then forgotten, which does no harm.
    #[inline(always)]
    fn link(&self, hash: u32, place: u32) {
        if let Some(slot) = self.probe(hash).find(|slot| slot.load(Relaxed) == 0) {
            slot.store(hash & !PLACE | place, Release);
        }
    }

    /// Stores words with their cells: all of them, or none if the arena lacks room. `places` is
    /// working memory.
    pub fn store<'a>(
        &self,
        words: impl Iterator<Item = (Word<'a>, &'a [u32])> + Clone,
        places: &mut Vec<(u32, u32)>,
    ) {
        let size =
            |(word, cells): (Word, &[u32])| cells.len() + HEADER + word.text.len().div_ceil(4);
        // Each call has padding of its own, so a read past an entry never meets another thread's
        // write.
        let needed = words.clone().map(size).sum::<usize>() + PADDING;
        let start = self.arena.used.fetch_add(needed, Relaxed);
        if start + needed > self.arena.memory.len() / 4 {
            return;
        }
        let first = self.arena.memory.as_mut_ptr().cast::<u32>().wrapping_add(start);
        // SAFETY: the addition above gave this range, which is inside the mapping, to no one else,
        // and no slot leads into it before `room` is last used.
        let room = unsafe { std::slice::from_raw_parts_mut(first, needed) };
        let mut at = 0;
        places.clear();
        for (word, cells) in words {
            let (own, count) = (&mut room[at..at + size((word, cells))], cells.len());
            own[..count].copy_from_slice(cells);
            (own[count], own[count + 1]) = (count as u32, word.label);
            bytemuck::cast_slice_mut(&mut own[count + HEADER..])[..word.text.len()]
                .copy_from_slice(word.text);
            places.push((word.hash, (start + at + count) as u32));
            at += own.len();
        }
        places.iter().for_each(|&(hash, place)| self.link(hash, place));
        self.filled.fetch_add(places.len(), Relaxed);
    }

    pub fn has_space(&self) -> bool {
        self.arena.used.load(Relaxed) <= self.arena.memory.len() / 4
    }

    pub fn is_full(&self) -> bool {
        self.filled.load(Relaxed) > self.slots().len() / 2 || !self.has_space()
    }

    /// Fills a new index with the entries of an old one that has the same arena.
    #[inline(always)]
    fn link_all(&self, simd: impl Simd, old: &Self) {
        let mut places: Vec<_> =
            old.slots().iter().map(|slot| slot.load(Acquire) & PLACE).collect();
        places.retain(|&place| place != 0);
        places.sort_unstable(); // The earliest words, which are the commonest, get their first slot.
        for &place in &places {
            // SAFETY: a slot led to this entry, in the arena that both tables share.
            let (label, key) = unsafe { self.entries()(place).key() };
            self.link(simd.hash(key, label as usize >> 16, label), place);
        }
        self.filled.store(places.len(), Relaxed);
    }
}
