//! The inner loops of training. Every result is independent of the order of the words and of the
//! number of threads: ties are broken by content, and sums are integers.

pub mod count;
pub mod lattice;
pub mod merger;
mod ranking;
pub mod seeds;
pub mod sequences;
pub mod tally;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use bytemuck::Zeroable;

use crate::batch::Failure;
use crate::error::{Error, Result};
use crate::memory::prefer_huge_pages;

/// Called often during long work, on the caller's thread. An error ends the work.
pub type Poll<'a> = &'a mut dyn FnMut() -> Result<()>;

/// Rows of items end to end. Row `i` is `items[bounds[i]..bounds[i + 1]]`.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    items: &'a [T],
    bounds: &'a [i64],
}

impl<'a, T> Rows<'a, T> {
    pub fn new(items: &'a [T], bounds: &'a [i64]) -> Result<Self> {
        let fits = bounds.first() == Some(&0) && bounds.last() == Some(&(items.len() as i64));
        (fits && bounds.is_sorted()).then_some(Self { items, bounds }).ok_or(Error::BadPlan("rows"))
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn get(&self, row: usize) -> &'a [T] {
        &self.items[self.bounds[row] as usize..self.bounds[row + 1] as usize]
    }
}

impl<'a> Rows<'a, u8> {
    /// A row that is not UTF-8 is empty.
    #[inline]
    pub fn text(&self, row: usize) -> &'a str {
        str::from_utf8(self.get(row)).unwrap_or_default()
    }
}

/// Runs each task below `tasks` once, with a thread for each of `states`. Of several failures, the
/// one with the lowest index is given.
fn spread<S: Send>(
    tasks: usize,
    states: &mut [S],
    poll: Poll,
    work: impl Fn(&mut S, usize) -> std::result::Result<(), Failure> + Sync,
) -> std::result::Result<(), Failure> {
    let (next, failures) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let run = |state: &mut S, poll: Poll| {
        while let task = next.fetch_add(1, Relaxed)
            && task < tasks
        {
            if let Err(failure) = work(state, task).and_then(|()| poll().map_err(|e| (0, e))) {
                next.store(tasks, Relaxed);
                failures.lock().expect("no holder panics").push(failure);
            }
        }
    };
    thread::scope(|scope| {
        let mut states = states.iter_mut().take(tasks);
        let own = states.next();
        for state in states {
            // If the system gives no more threads, the others do the work.
            _ = thread::Builder::new().spawn_scoped(scope, || run(state, &mut || Ok(())));
        }
        own.into_iter().for_each(|state| run(state, poll));
    });
    let failures = failures.into_inner().expect("no holder panics");
    failures.into_iter().min_by_key(|failure| failure.0).map_or(Ok(()), Err)
}

/// Zeros that will be touched at random.
fn zeros<T: Zeroable>(len: usize) -> Vec<T> {
    let items = bytemuck::zeroed_vec::<T>(len);
    prefer_huge_pages(items.as_ptr().cast(), size_of_val(&items[..]));
    items
}

#[inline(always)]
fn prefetch<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it accepts any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, index);
}
