//! These tests hold the cache to its promise: a hit gives the cells of that very word.

use std::sync::Barrier;
use std::thread;

use super::table::{PADDING, PROBES};
use super::*;
use crate::simd::{KEY_BYTES, dispatch};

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
        let hash = dispatch!(level, simd => simd.hash(&key, text.len(), label(text.len(), flags)));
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
    (
        Cache::new(budget, Box::leak(Box::default()), level),
        (0..count).map(|number| Sample::new(number, level)).collect(),
    )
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
        let cache = Cache::new(LARGE, Box::leak(Box::default()), level);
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
        assert!(table.capacity() <= budget);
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
    assert!(first.entries()(0).0 == last.entries()(0).0);
}

#[test]
fn threads_get_each_words_own_cells_while_the_cache_is_full_again_and_again() {
    let [first, last] = share_between_threads(16 << 10, 1000);
    assert!(first.is_full() && first.entries()(0).0 != last.entries()(0).0);
}

#[test]
fn caches_share_the_budget_and_the_one_longest_unused_is_emptied() {
    let ((_, samples), all) = (setup(0, 60_000), &*Box::leak(Box::default()));
    let caches = [(); 6].map(|()| Cache::new(LARGE, all, Level::available()[0].1));
    let mut size = 0;
    for cache in &caches {
        store(&cache.table(samples.len()).unwrap(), &samples);
        size = cache.table(0).unwrap().bytes();
    }
    let held: Vec<_> = caches.iter().map(|cache| cache.current.load().is_some()).collect();
    assert!(held.is_sorted() && !held[0]);
    assert_eq!(held.iter().filter(|&&held| held).count(), LARGE / size);
}

#[test]
fn the_near_table_gives_only_a_words_own_cells_and_only_to_its_owner() {
    let (mut near, (_, mut samples)) = (Near::default(), setup(0, 30_000));
    // These differ from an empty slot, and from each other, only in their length.
    samples.extend((1..20).map(|len| Sample {
        text: vec![0; len],
        flags: 0,
        cells: vec![len as u32],
        hash: 0,
    }));
    let key = |sample: &Sample| {
        let text = std::array::from_fn(|at| sample.text.get(at).copied().unwrap_or(0));
        Key::new(&text, sample.text.len(), sample.flags as u8)
    };
    let hits = |near: &Near| {
        let is_hit = |sample: &&Sample| {
            let slot = near.slots()(key(sample));
            // SAFETY: the slot is borrowed, and holds the cells.
            let cells = unsafe { Cells::entry(&slot.cells).cells() };
            assert!(!slot.holds(key(sample)) || cells == sample.cells);
            slot.holds(key(sample))
        };
        samples.iter().filter(is_hit).count()
    };
    assert!(!near.serves(1, 10) && near.serves(1, 1 << 20) && hits(&near) == 0);
    samples.iter().for_each(|sample| near.keep(key(sample), sample.text.len(), &sample.cells));
    assert!(hits(&near) > 2000);
    assert!(!near.serves(2, 10) && near.serves(1, 10) && hits(&near) > 2000);
    assert!(near.serves(2, 1 << 20) && hits(&near) == 0);
}
