//! The word cache leads from a word to the *cells* of its tokens, and is shared by all threads. A
//! cell is 32 bits, and `encode::tail` decides what it means. A hit always gives the cells that
//! were stored for that very text and those flags. Any word may be forgotten, which only costs
//! time.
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
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use arc_swap::ArcSwapOption;
use memmap2::{MmapMut, MmapRaw};

use crate::memory::prefer_huge_pages;
use crate::simd::{KEY_BYTES, Level, Simd, dispatch};

/// This masks a slot's low bits, which are an entry's place in the arena, counted in cells.
const PLACE: u32 = (1 << 25) - 1;
/// A word is looked for in this many slots, from the one that its hash names.
const PROBES: usize = 8;
/// An index that can still grow has at least this many slots for each word.
const SPARSENESS: usize = 4;
/// The first index has at least this many slots, if the budget allows.
const FIRST_SLOTS: usize = 1 << 13;
/// A budget that allows fewer slots than this gives no cache.
const FEWEST_SLOTS: usize = 64;
const MOST_SLOTS: usize = 1 << 22;
/// The budget allows one slot for so many bytes. What the slots do not take is the arena's.
const BUDGET_PER_SLOT: usize = 24;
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
// Empty slots lead to the arena's start, so even the smallest arena must hold the empty entry.
const _: () = assert!(FEWEST_SLOTS * (BUDGET_PER_SLOT - 4) >= 4 * (HEADER + PADDING));
// `Table::slots` views the index as slots of four bytes. A hash is masked to find one.
const _: () = assert!(size_of::<AtomicU32>() == 4 && MOST_SLOTS.is_power_of_two());

/// An entry is the address of a count of cells, which lie just before it. In an arena the word's
/// label and text come after it. Either way, `PADDING` more cells can be read after its end.
#[derive(Clone, Copy)]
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
    /// The table is full once `filled` exceeds this.
    most_words: usize,
}

/// Maps zeroed memory, with huge pages after the first `small_pages` bytes.
fn zeros(bytes: usize, small_pages: usize) -> Option<MmapRaw> {
    let memory = MmapRaw::from(MmapMut::map_anon(bytes).ok()?);
    prefer_huge_pages(memory.as_ptr().wrapping_add(small_pages), bytes.saturating_sub(small_pages));
    Some(memory)
}

impl Table {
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
        let slots = self.probe(word.hash).map(|slot| slot.load(Acquire));
        // No slot is ever emptied, so the search ends at the first empty one. The XOR is at most
        // `PLACE` when the slot has the hash's high bits, which spares most visits to the arena.
        let alike = slots.take_while(|&slot| slot != 0).filter(|slot| slot ^ word.hash <= PLACE);
        // SAFETY: a slot leads to a finished entry of this table's arena.
        let same =
            |entry: &Entry| unsafe { entry.key().0 == word.label && entry.text() == word.text };
        alike.map(self.entries()).find(same)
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

    fn has_space(&self) -> bool {
        self.arena.used.load(Relaxed) <= self.arena.memory.len() / 4
    }

    pub fn is_full(&self) -> bool {
        self.filled.load(Relaxed) > self.most_words || !self.has_space()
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

/// The cache holds the current table, and maps no memory until one is first asked for.
pub struct Cache {
    current: ArcSwapOption<Table>,
    /// One thread at a time builds the next table. The others go on with the old one, and never
    /// wait.
    renewing: AtomicBool,
    /// An index has at most this many slots. It is 0 if there is no cache.
    largest: usize,
    arena_bytes: usize,
    level: Level,
}

impl Cache {
    /// Makes an empty cache. `budget` is in bytes, for an index and an arena together.
    pub fn new(budget: usize, level: Level) -> Self {
        let slots =
            (budget / BUDGET_PER_SLOT).min(MOST_SLOTS).checked_ilog2().map_or(0, |bits| 1 << bits);
        let largest = if slots < FEWEST_SLOTS { 0 } else { slots };
        let arena_bytes = (budget - 4 * largest).min(4 * PLACE as usize);
        Self {
            current: ArcSwapOption::empty(),
            renewing: false.into(),
            largest,
            arena_bytes,
            level,
        }
    }

    /// Gives the table to use, with room for about `words` distinct words if the budget allows.
    /// Without a table, the caller encodes every word itself.
    pub fn table(&self, words: usize) -> Option<Arc<Table>> {
        let table = self.current.load_full();
        let wanted = (words * SPARSENESS).max(FIRST_SLOTS).next_power_of_two().min(self.largest);
        let (len, full) =
            table.as_ref().map_or((0, false), |table| (table.slots().len(), table.is_full()));
        if len >= wanted && !full || self.renewing.swap(true, Acquire) {
            return table;
        }
        // Another thread may have renewed the table since it was loaded above.
        let unchanged =
            self.current.load().as_ref().map(Arc::as_ptr) == table.as_ref().map(Arc::as_ptr);
        let kept = table.filter(|old| len < self.largest && old.has_space());
        if unchanged && let Some(new) = self.renewed((len * 4).clamp(wanted, self.largest), kept) {
            self.current.store(Some(Arc::new(new)));
        }
        self.renewing.store(false, Release);
        self.current.load_full()
    }

    /// Makes a table of `len` slots, with the entries of `kept` or else with an empty arena.
    fn renewed(&self, len: usize, kept: Option<Arc<Table>>) -> Option<Table> {
        let arena = match &kept {
            Some(old) => old.arena.clone(),
            // A huge page takes longer to clear than a short text takes to encode.
            None => Arc::new(Arena {
                memory: zeros(self.arena_bytes, 1 << 19)?,
                used: (HEADER + PADDING).into(),
            }),
        };
        let most_words = len / if len < self.largest { SPARSENESS } else { 2 };
        let new = Table { index: zeros(4 * len, 0)?, arena, filled: 0.into(), most_words };
        if let Some(old) = kept {
            dispatch!(self.level, simd => new.link_all(simd, &old));
        }
        Some(new)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    const LARGE: usize = 16 << 20;

    /// A sample is a word and its cells, which no other sample has.
    struct Sample {
        text: Vec<u8>,
        flags: u16,
        cells: Vec<u32>,
        hash: u32,
    }

    impl Sample {
        /// Samples come in pairs that differ only in their flags. The texts of the longer ones
        /// differ only after the first `KEY_BYTES`, so that their hashes collide.
        fn new(number: usize, level: Level) -> Self {
            let (half, flags) = (number / 2, number as u16 % 2);
            let prefix = if half % 100 == 99 { KEY_BYTES } else { half % 23 };
            let text = format!("{}{half}", "x".repeat(prefix)).into_bytes();
            let cells = (0..1 + number % 15).map(|at| (16 * number + at) as u32).collect();
            let key = std::array::from_fn(|at| text.get(at).copied().unwrap_or(0));
            let hash =
                dispatch!(level, simd => simd.hash(&key, text.len(), label(text.len(), flags)));
            Self { text, flags, cells, hash }
        }

        fn word(&self) -> Word<'_> {
            Word { text: &self.text, label: label(self.text.len(), self.flags), hash: self.hash }
        }

        /// Tells whether the table has the word, and panics if it gives another's cells.
        fn is_in(&self, table: &Table) -> bool {
            // SAFETY: the table keeps its arena alive.
            let cells = table.find(self.word()).map(|entry| unsafe { entry.cells() });
            cells.inspect(|cells| assert_eq!(*cells, self.cells)).is_some()
        }
    }

    fn setup(budget: usize, count: usize) -> (Cache, Vec<Sample>) {
        let level = Level::available()[0].1;
        (Cache::new(budget, level), (0..count).map(|number| Sample::new(number, level)).collect())
    }

    fn store(table: &Table, samples: &[Sample]) {
        table.store(samples.iter().map(|own| (own.word(), &own.cells[..])), &mut Vec::new());
    }

    fn hits(table: &Table, samples: &[Sample]) -> usize {
        samples.iter().filter(|sample| sample.is_in(table)).count()
    }

    #[test]
    fn finds_the_stored_words_and_no_others() {
        let (cache, samples) = setup(LARGE, 400);
        let table = cache.table(0).unwrap();
        store(&table, &samples[..200]);
        assert_eq!((hits(&table, &samples[..200]), hits(&table, &samples[200..])), (200, 0));
    }

    #[test]
    fn tells_words_of_one_hash_apart_and_forgets_those_beyond_the_probes() {
        let (cache, mut samples) = setup(LARGE, 0);
        // Each has the text or the flags of others. The hash names the last slot, so probes wrap.
        samples.extend((0..2 * PROBES as u32).map(|number| Sample {
            text: format!("{}{}", "x".repeat(KEY_BYTES), number / 2).into_bytes(),
            flags: number as u16 % 2,
            cells: vec![number],
            hash: u32::MAX,
        }));
        let table = cache.table(0).unwrap();
        store(&table, &samples);
        assert_eq!(hits(&table, &samples[..PROBES]), PROBES);
        assert_eq!(hits(&table, &samples[PROBES..]), 0);
    }

    #[test]
    fn an_entry_lies_as_drawn_with_padding_after_it() {
        let (cache, _) = setup(LARGE, 0);
        let sample = Sample { text: b" tokenry".into(), flags: 3, cells: vec![11, 22], hash: 1 };
        let table = cache.table(0).unwrap();
        store(&table, std::slice::from_ref(&sample));
        let entry = table.find(sample.word()).unwrap();
        store(&table, &[sample]); // This one must not land in the padding of the first.
        // SAFETY: the table keeps its arena alive, and these are the entry's cells and padding.
        let cells = unsafe { std::slice::from_raw_parts(entry.0.sub(2), 6 + PADDING) };
        let text = [*b" tok", *b"enry"].map(u32::from_ne_bytes);
        assert_eq!(cells[..6], [11, 22, 2, 8 << 16 | 3, text[0], text[1]]);
        assert_eq!(cells[6..], [0; PADDING]);
    }

    #[test]
    fn an_empty_slot_leads_to_an_entry_of_no_word() {
        let (cache, samples) = setup(LARGE, 10);
        let table = cache.table(0).unwrap();
        store(&table, &samples);
        let entry = table.entries()(0);
        // SAFETY: the table keeps its arena alive.
        unsafe { assert_eq!((entry.cells(), entry.key()), (&[][..], (0, &[0; KEY_BYTES]))) };
    }

    #[test]
    fn a_larger_index_keeps_the_words_at_every_simd_level() {
        for (name, level) in Level::available() {
            let samples: Vec<_> = (0..300).map(|number| Sample::new(number, level)).collect();
            let cache = Cache::new(LARGE, level);
            let old = cache.table(0).unwrap();
            store(&old, &samples);
            let new = cache.table(FIRST_SLOTS).unwrap();
            assert!(new.slots().len() > old.slots().len(), "{name}");
            assert_eq!(hits(&new, &samples), samples.len(), "{name}");
        }
    }

    #[test]
    fn a_full_cache_starts_again_and_the_old_table_stays_readable() {
        let (cache, samples) = setup(8 << 10, 1000);
        let old = cache.table(0).unwrap();
        store(&old, &samples[..20]);
        store(&old, &samples[20..]); // These do not fit, so none of them is stored.
        assert!(old.is_full());
        let new = cache.table(0).unwrap();
        assert!(!new.is_full());
        assert_eq!(hits(&new, &samples), 0);
        drop((cache, new));
        assert_eq!((hits(&old, &samples[..20]), hits(&old, &samples[20..])), (20, 0));
    }

    #[test]
    fn the_budget_is_kept_and_a_tiny_one_gives_no_cache() {
        let least = FEWEST_SLOTS * BUDGET_PER_SLOT;
        for budget in [0, 1, least - 1] {
            assert!(setup(budget, 0).0.table(100).is_none());
        }
        for budget in [least, 100_000, LARGE] {
            let table = setup(budget, 0).0.table(1 << 24).unwrap();
            assert!(table.index.len() + table.arena.memory.len() <= budget);
        }
    }

    /// Has several threads look up words and store their misses, as encoders do. `is_in` checks
    /// every hit. It gives the first table and the last.
    fn share_between_threads(budget: usize, words: usize) -> [Arc<Table>; 2] {
        const THREADS: usize = 4;
        const ROUNDS: usize = 5000;
        const GROUP: usize = 8;
        let (cache, samples) = setup(budget, words);
        let (first, start) = (cache.table(0).unwrap(), Barrier::new(THREADS));
        let work = |seed: usize| {
            let (mut rng, mut found) = (fastrand::Rng::with_seed(seed as u64), 0);
            start.wait();
            for _ in 0..ROUNDS {
                let table = cache.table(0).unwrap();
                let group = &samples[rng.usize(..words - GROUP)..][..GROUP];
                let misses: Vec<_> = group.iter().filter(|own| !own.is_in(&table)).collect();
                table.store(misses.iter().map(|own| (own.word(), &own.cells[..])), &mut Vec::new());
                found += hits(&table, group);
            }
            assert!(found > 0, "with no hit, nothing was checked");
        };
        thread::scope(|scope| (0..THREADS).for_each(|seed| _ = scope.spawn(move || work(seed))));
        let last = cache.table(0).unwrap();
        hits(&last, &samples);
        [first, last]
    }

    #[test]
    fn threads_get_each_words_own_cells_while_the_index_grows() {
        let [first, last] = share_between_threads(4 * LARGE, 30_000);
        assert!(last.slots().len() > first.slots().len());
        assert!(Arc::ptr_eq(&first.arena, &last.arena));
    }

    #[test]
    fn threads_get_each_words_own_cells_while_the_cache_is_full_again_and_again() {
        let [first, last] = share_between_threads(16 << 10, 1000);
        assert!(first.is_full() && !Arc::ptr_eq(&first.arena, &last.arena));
    }
}
