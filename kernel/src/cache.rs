//! The word cache: from a word to the cells of its tokens, shared by all threads.
//!
//! A slot is one cache line and is written once: a thread claims it, fills it, and publishes it by
//! storing its state. So a hit takes no lock and writes nothing. A table that fills up is replaced
//! by a larger one or, at the budget, by an empty one; threads still reading it keep it alive.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use arc_swap::ArcSwapOption;
use memmap2::{MmapMut, MmapRaw};

use crate::memory::prefer_huge_pages;
use crate::simd::{Key, Level, Simd, dispatch};

/// The most cells that a slot holds itself.
pub const INLINE: usize = 7;
/// Cells of overflow space for each slot.
const SPARE: usize = 4;
const PROBES: usize = 8;
const SMALLEST: usize = 1 << 11;

/// The states of a slot. 1 to `INLINE + 1` is one more than the number of cells in it.
const EMPTY: u32 = 0;
/// The slot has a start and a count in the overflow space, where a long word's text follows.
pub const SPILLED: u32 = INLINE as u32 + 2;
/// Plus a number that its claimant chose.
const CLAIMED: u32 = 1 << 31;

/// A word's cells, or where to find them.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Value {
    pub cells: [u32; INLINE],
    pub state: u32,
}

/// A key and then a Value.
#[repr(C, align(64))]
pub struct Slot {
    key: UnsafeCell<Key>,
    cells: UnsafeCell<[u32; INLINE]>,
    state: AtomicU32,
}

/// No word has this key, because a word is never empty.
static NO_KEY: Key = Key([0; 4]);

impl Slot {
    /// Whether the slot is published and has this key. It does not branch.
    #[inline(always)]
    pub fn holds(&self, simd: impl Simd, key: &Key) -> bool {
        let published = self.state.load(Acquire).wrapping_sub(1) < SPILLED;
        let own = std::hint::select_unpredictable(
            published,
            self.key.get().cast_const(),
            &raw const NO_KEY,
        );
        // SAFETY: a published slot is never written again, and the load above ordered its writes.
        simd.same(unsafe { &*own }, key)
    }

    /// The address of the value, which may be read once the slot `holds` a key.
    #[inline(always)]
    pub fn value(&self) -> *const Value {
        std::ptr::from_ref(self).cast::<Value>().wrapping_add(1)
    }
}

pub enum Probe {
    Found(*const Value),
    /// Some thread holds this slot under this number; the caller knows its own.
    Claimed(usize, u32),
    /// The slot is now the caller's to `publish`.
    Vacant(usize),
    Other,
}

pub struct Table {
    /// The slots, then the overflow space.
    memory: MmapRaw,
    len: usize,
    filled: AtomicUsize,
    spare_used: AtomicUsize,
}

const SLOT_BYTES: usize = size_of::<Slot>() + 4 * SPARE;

impl Table {
    fn new(len: usize) -> Option<Self> {
        let memory = MmapRaw::from(MmapMut::map_anon(len * SLOT_BYTES).ok()?);
        prefer_huge_pages(memory.as_ptr(), memory.len());
        Some(Self { memory, len, filled: 0.into(), spare_used: 0.into() })
    }

    /// A power of two of them.
    #[inline(always)]
    pub fn slots(&self) -> &[Slot] {
        // SAFETY: the mapping is page-aligned and long enough, and zeros are an empty slot.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.len) }
    }

    #[inline(always)]
    fn spare(&self, start: u32) -> *mut u32 {
        self.memory
            .as_mut_ptr()
            .wrapping_add(self.len * size_of::<Slot>())
            .cast::<u32>()
            .wrapping_add(start as usize)
    }

    /// The cells of a value.
    ///
    /// # Safety
    /// `value` must be that of a published slot of this table.
    #[inline(always)]
    pub unsafe fn cells<'a>(&'a self, value: &'a Value) -> &'a [u32] {
        if value.state != SPILLED {
            return &value.cells[..value.state as usize - 1];
        }
        // SAFETY: `publish` filled this range of the overflow space, which is never reused.
        unsafe { std::slice::from_raw_parts(self.spare(value.cells[0]), value.cells[1] as usize) }
    }

    /// The text that was published with a value. Safety is as for `cells`.
    unsafe fn text(&self, value: &Value) -> &[u8] {
        let [start, count, len, ..] =
            if value.state == SPILLED { value.cells } else { [0; INLINE] };
        // SAFETY: `publish` wrote the text after the cells.
        unsafe { std::slice::from_raw_parts(self.spare(start + count).cast(), len as usize) }
    }

    /// Tries the slots where `key` may be, and claims the first vacant one under the number
    /// `claim`. `text` is the word if the key is only a digest of it, and otherwise empty.
    #[inline(always)]
    pub fn probe(
        &self,
        simd: impl Simd,
        key: &Key,
        text: &[u8],
        claim: u32,
    ) -> impl Iterator<Item = Probe> {
        let (home, slots) = (simd.hash(key) as usize, self.slots());
        (0..PROBES).map(
            #[inline(always)]
            move |step| {
                let index = home.wrapping_add(step) & (slots.len() - 1);
                let slot = &slots[index];
                match slot.state.load(Relaxed) {
                    EMPTY
                        if slot
                            .state
                            .compare_exchange(EMPTY, CLAIMED | claim, Relaxed, Relaxed)
                            .is_ok() =>
                    {
                        Probe::Vacant(index)
                    }
                    state if state >= CLAIMED => Probe::Claimed(index, state - CLAIMED),
                    // SAFETY: a slot that holds a key is published.
                    _ if slot.holds(simd, key)
                        && (text.is_empty() || unsafe { self.text(&*slot.value()) } == text) =>
                    {
                        Probe::Found(slot.value())
                    }
                    _ => Probe::Other,
                }
            },
        )
    }

    /// Fills a slot. If the overflow space has run out, the slot stays claimed for good.
    ///
    /// # Safety
    /// `probe` must have given this caller `Vacant(index)`, and this must be its only use.
    #[inline]
    pub unsafe fn publish(&self, index: usize, key: &Key, text: &[u8], cells: &[u32]) {
        let slot = &self.slots()[index];
        let mut value = Value { cells: [0; INLINE], state: cells.len() as u32 + 1 };
        if cells.len() <= INLINE && text.is_empty() {
            value.cells = std::array::from_fn(|at| cells.get(at).copied().unwrap_or(0));
        } else {
            let needed = cells.len() + text.len().div_ceil(4);
            let start = self.spare_used.fetch_add(needed, Relaxed);
            if start + needed > self.len * SPARE {
                return;
            }
            value.state = SPILLED;
            value.cells[..3]
                .copy_from_slice(&[start, cells.len(), text.len()].map(|number| number as u32));
            // SAFETY: the addition above gave this range, which is inside the mapping, to no one else.
            unsafe {
                let out = self.spare(start as u32);
                out.copy_from_nonoverlapping(cells.as_ptr(), cells.len());
                out.add(cells.len())
                    .cast::<u8>()
                    .copy_from_nonoverlapping(text.as_ptr(), text.len());
            }
        }
        // SAFETY: the claim makes this the only writer, and no one reads before the store below.
        unsafe { (*slot.key.get(), *slot.cells.get()) = (*key, value.cells) };
        slot.state.store(value.state, Release);
    }

    pub fn count_claims(&self, count: usize) {
        self.filled.fetch_add(count, Relaxed);
    }

    pub fn is_full(&self) -> bool {
        self.filled.load(Relaxed) > self.len / 8 * 5
            || self.spare_used.load(Relaxed) > self.len * SPARE
    }

    #[inline(always)]
    fn copy_from(&self, simd: impl Simd, old: &Self) {
        let mut count = 0;
        for slot in
            old.slots().iter().filter(|slot| (1..=SPILLED).contains(&slot.state.load(Acquire)))
        {
            // SAFETY: the slot is published, and the new one is this caller's claim.
            unsafe {
                let (key, value) = (&*slot.key.get(), &*slot.value());
                for probe in self.probe(simd, key, old.text(value), 0) {
                    if let Probe::Vacant(index) = probe {
                        self.publish(index, key, old.text(value), old.cells(value));
                        count += 1;
                        break;
                    }
                }
            }
        }
        self.count_claims(count);
    }
}

pub struct Cache {
    current: ArcSwapOption<Table>,
    renewing: AtomicBool,
    /// The most slots in a table, or 0 for no cache.
    largest: usize,
    level: Level,
}

impl Cache {
    /// `budget` is in bytes, for one table.
    pub fn new(budget: usize, level: Level) -> Self {
        let largest =
            (budget / SLOT_BYTES).min(1 << 28).checked_ilog2().map_or(0, |bits| 1 << bits);
        Self { current: ArcSwapOption::empty(), renewing: false.into(), largest, level }
    }

    /// The table to use, with room for about `words` distinct words if the budget allows.
    pub fn table(&self, words: usize) -> Option<Arc<Table>> {
        let table = self.current.load_full();
        let wanted = words.max(SMALLEST).next_power_of_two().min(self.largest);
        let (len, full) = table.as_ref().map_or((0, false), |table| (table.len, table.is_full()));
        if len >= wanted && !full || self.renewing.swap(true, Acquire) {
            return table;
        }
        let unchanged =
            self.current.load().as_ref().map(Arc::as_ptr) == table.as_ref().map(Arc::as_ptr);
        if unchanged && let Some(new) = Table::new((len * 4).clamp(wanted, self.largest)) {
            if let Some(old) = table.filter(|old| old.len < new.len) {
                dispatch!(self.level, simd => new.copy_from(simd, &old));
            }
            self.current.store(Some(Arc::new(new)));
        }
        self.renewing.store(false, Release);
        self.current.load_full()
    }
}
