//! The word cache leads from a word to the *cells* of its tokens. A cell is 32 bits, and
//! `encode::tail` decides what it means. A hit always gives the cells that were stored for that
//! very text and those flags. Any word may be forgotten, which only costs time.
//!
//! Each pipeline has one `table`, which all threads share. Each thread keeps the commonest words
//! `near`, and all the tables of a process stay within one `budget`.

mod budget;
mod near;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use arc_swap::ArcSwapOption;
pub use budget::{ALL, Caches};
pub use near::{Cells, Key, Near};
pub use table::{Entry, LONGEST_WORD, PADDING, Table, Word, label, may_lead_to};
use table::{LARGEST_ARENA, SMALLEST_ARENA};

use crate::simd::Level;

/// A new index has this many slots for each word that is expected. It is full at half of them.
const SPARSENESS: usize = 4;
/// The first index has at least this many slots, if the budget allows.
const FIRST_SLOTS: usize = 1 << 13;
/// A budget that allows fewer slots than this gives no cache.
const FEWEST_SLOTS: usize = 64;
const MOST_SLOTS: usize = 1 << 22;
/// The budget allows one slot for so many bytes. What the slots do not take is the arena's.
const BUDGET_PER_SLOT: usize = 24;

const _: () = assert!(FEWEST_SLOTS * (BUDGET_PER_SLOT - 4) >= SMALLEST_ARENA);
// A hash is masked to find a slot.
const _: () = assert!(MOST_SLOTS.is_power_of_two());

/// The cache holds the current table, and maps no memory until one is first asked for.
pub struct Cache {
    /// No other cache of the process has this number, and none has 0.
    pub number: u64,
    current: Arc<ArcSwapOption<Table>>,
    budget: usize,
    all: &'static Caches,
    /// One thread at a time builds the next table. The others go on with the old one, and never
    /// wait.
    renewing: AtomicBool,
    /// An index has at most this many slots. It is 0 if there is no cache.
    largest: usize,
    arena_bytes: usize,
    level: Level,
}

impl Cache {
    /// Makes an empty cache. `budget` is in bytes, for it and `all` the others together.
    pub fn new(budget: usize, all: &'static Caches, level: Level) -> Self {
        let slots =
            (budget / BUDGET_PER_SLOT).min(MOST_SLOTS).checked_ilog2().map_or(0, |bits| 1 << bits);
        let largest = if slots < FEWEST_SLOTS { 0 } else { slots };
        let arena_bytes = (budget - 4 * largest).min(LARGEST_ARENA);
        let current = Arc::new(ArcSwapOption::empty());
        Self {
            number: all.add(&current),
            current,
            budget,
            all,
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
        if let Some(table) = &table {
            self.all.note_use(table, self.budget);
        }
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
        let len = (len * 4).clamp(wanted, self.largest);
        if unchanged
            && let Some(new) = Table::new(len, self.arena_bytes, kept.as_deref(), self.level)
        {
            self.current.store(Some(Arc::new(new)));
        }
        self.renewing.store(false, Release);
        self.current.load_full()
    }
}
