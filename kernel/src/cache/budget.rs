//! This module keeps all the caches of a process within one budget. Whenever one has grown, they are
//! added up from the most recently used, and those that no longer fit are emptied.
//!
//! Nothing here takes a lock, so a fork at any moment leaves it working.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwapOption;

use super::Table;

/// These are the caches of this process.
pub static ALL: Caches = Caches { list: ArcSwapOption::const_empty(), clock: AtomicU64::new(0) };

#[derive(Default)]
pub struct Caches {
    list: ArcSwapOption<Vec<Weak<ArcSwapOption<Table>>>>,
    /// This advances when a cache is made or has grown.
    clock: AtomicU64,
}

/// This is what the budget knows of one table.
#[derive(Default)]
pub struct Usage {
    /// The clock showed this when the table was last asked for.
    time: AtomicU64,
    /// The table had this size when the caches were last added up for its sake.
    bytes: AtomicUsize,
}

impl Table {
    /// Tells whether the table has memory that the budget has not heard of.
    pub fn has_grown(&self) -> bool {
        self.bytes() > self.usage.bytes.load(Relaxed)
    }
}

impl Caches {
    /// Lists the place of a new cache's table, and gives that cache its number.
    pub fn add(&self, place: &Arc<ArcSwapOption<Table>>) -> u64 {
        self.list.rcu(|list| {
            let alive =
                list.iter().flat_map(|list| list.iter()).filter(|own| own.strong_count() > 0);
            Some(Arc::new(alive.cloned().chain([Arc::downgrade(place)]).collect()))
        });
        self.clock.fetch_add(1, Relaxed) + 1
    }

    /// Notes that a table is in use, and makes room if it has grown.
    #[inline]
    pub fn note_use(&self, table: &Table, budget: usize) {
        let has_grown = table.has_grown();
        let now =
            if has_grown { self.clock.fetch_add(1, Relaxed) + 1 } else { self.clock.load(Relaxed) };
        // Mostly nothing is written, so that threads do not take the cache line from one another.
        if table.usage.time.load(Relaxed) != now {
            table.usage.time.store(now, Relaxed);
        }
        if has_grown {
            table.usage.bytes.store(table.bytes(), Relaxed);
            self.empty_beyond(budget);
        }
    }

    #[cold]
    fn empty_beyond(&self, budget: usize) {
        let list = self.list.load();
        let weighed = |place: &Weak<ArcSwapOption<Table>>| {
            let place = place.upgrade()?;
            let table = place.load_full()?;
            Some((Reverse(table.usage.time.load(Relaxed)), table.bytes(), place))
        };
        let mut all: Vec<_> =
            list.iter().flat_map(|list| list.iter()).filter_map(weighed).collect();
        all.sort_by_key(|own| (own.0, own.1));
        let mut total = 0;
        for (_, bytes, place) in all {
            if total + bytes <= budget {
                total += bytes;
            } else {
                place.store(None);
            }
        }
    }
}
