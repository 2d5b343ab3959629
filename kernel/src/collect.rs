//! This module joins the tasks' tokens into flat arrays, in order, while other tasks still run.
//!
//! A task learns its place once all earlier tasks have finished. Only that bookkeeping is serial:
//! the copying, and the page faults that it causes, are spread over the threads. The places never
//! overlap and leave no gap, which is what the unsafe code relies on.

use std::collections::BTreeMap;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::{Mutex, RwLock};

use crate::encode::Output;
use crate::memory::prefer_huge_pages;
use crate::text::Portion;

/// A request says which arrays a call wants, and which IDs go before and after each text.
pub struct Request<'a> {
    pub ids: bool,
    pub offsets: bool,
    pub piece_numbers: bool,
    pub before: &'a [u32],
    pub after: &'a [u32],
}

/// These are a call's results. Text `i` has the tokens from `bounds[i]` to `bounds[i + 1]`.
#[derive(Default)]
pub struct Arrays {
    pub ids: Vec<u32>,
    pub offsets: Vec<[i32; 2]>,
    pub piece_numbers: Vec<i32>,
    pub bounds: Vec<i64>,
}

struct Task {
    out: Output,
    /// This tells whether each row opens its text, and whether it closes it.
    edges: Vec<(bool, bool)>,
}

/// This is the serial bookkeeping.
#[derive(Default)]
struct Order {
    /// All tasks before this one have their places.
    next: usize,
    /// Those tasks have this many tokens.
    tokens: usize,
    bounds: Vec<i64>,
    /// These tasks have finished, and wait for an earlier one.
    early: BTreeMap<usize, Task>,
    /// These buffers have been copied out, and can be used again.
    spare: Vec<Output>,
}

/// A column is an array that threads fill at once, each in a range of its own. Filling takes the
/// read lock around it; only growing, which may move it, takes the write lock.
struct Column<T> {
    items: Vec<MaybeUninit<T>>,
    /// This is the start of `items`, through which writers go without borrowing the vector.
    start: *mut T,
}

// SAFETY: the pointer is into the column's own vector, and writers never share a range.
unsafe impl<T: Send> Send for Column<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Column<T> {}

impl<T: Copy> Column<T> {
    fn new(wanted: bool, estimate: usize) -> Option<RwLock<Self>> {
        let mut column = Self { items: Vec::new(), start: std::ptr::null_mut() };
        // Pages that are never touched cost nothing, so the estimate is generous, and may be
        // refused.
        _ = column.items.try_reserve_exact(if wanted { estimate } else { 0 });
        column.grow(0);
        wanted.then(|| RwLock::new(column))
    }

    fn grow(&mut self, needed: usize) {
        self.items.reserve(needed.saturating_sub(self.items.len()));
        // SAFETY: these items need no initialising. All count as in use, so that growing keeps
        // them.
        unsafe { self.items.set_len(self.items.capacity()) };
        self.start = self.items.as_mut_ptr().cast();
        prefer_huge_pages(self.start.cast(), self.items.len() * size_of::<T>());
    }
}

/// Copies `parts` end to end into `range`, which no other thread writes.
fn write<'a, T: Copy + 'a>(
    column: &RwLock<Column<T>>,
    range: std::ops::Range<usize>,
    parts: impl Iterator<Item = &'a [T]>,
) {
    if column.read().expect("no holder panics").items.capacity() < range.end {
        column.write().expect("no holder panics").grow(range.end);
    }
    let (column, mut at) = (column.read().expect("no holder panics"), range.start);
    for part in parts {
        assert!(at + part.len() <= range.end);
        // SAFETY: the range is within the capacity, which cannot move under the read lock.
        unsafe { column.start.add(at).copy_from_nonoverlapping(part.as_ptr(), part.len()) };
        at += part.len();
    }
    assert!(at == range.end);
}

pub struct Collector<'a> {
    request: Request<'a>,
    order: Mutex<Order>,
    ids: Option<RwLock<Column<u32>>>,
    offsets: Option<RwLock<Column<[i32; 2]>>>,
    piece_numbers: Option<RwLock<Column<i32>>>,
}

impl<'a> Collector<'a> {
    /// Starts a collector with room for `estimate` tokens. The arrays grow if that is too few.
    pub fn new(request: Request<'a>, estimate: usize) -> Self {
        Self {
            order: Mutex::new(Order { bounds: vec![0], ..Order::default() }),
            ids: Column::new(request.ids, estimate),
            offsets: Column::new(request.offsets, estimate),
            piece_numbers: Column::new(request.piece_numbers, estimate),
            request,
        }
    }

    /// Takes the rows of a task, and leaves another buffer in `out`. The caller also copies out
    /// every waiting task that this one lets through.
    pub fn add(&self, index: usize, portions: &[Portion], out: &mut Output) {
        let (before, after) = (self.request.before.len(), self.request.after.len());
        let edges = portions.iter().map(|portion| (portion.opens, portion.closes)).collect();
        let mut placed = Vec::new();
        {
            let order = &mut *self.order.lock().expect("no holder panics");
            order.early.insert(index, Task { out: std::mem::take(out), edges });
            while let Some(task) = order.early.remove(&order.next) {
                let (start, mut first) = (order.tokens, 0);
                for (&end, &(opens, closes)) in task.out.ends.iter().zip(&task.edges) {
                    order.tokens +=
                        before * usize::from(opens) + end - first + after * usize::from(closes);
                    order.bounds.extend(closes.then_some(order.tokens as i64));
                    first = end;
                }
                placed.push((start..order.tokens, task));
                order.next += 1;
            }
        }
        // The IDs around a text cover none of it and belong to no piece.
        let (no_offsets, no_numbers) =
            (vec![[0; 2]; before.max(after)], vec![-1; before.max(after)]);
        for (range, task) in &placed {
            if let Some(ids) = &self.ids {
                write(
                    ids,
                    range.clone(),
                    task.framed(&task.out.ids, self.request.before, self.request.after),
                );
            }
            if let Some(offsets) = &self.offsets {
                write(
                    offsets,
                    range.clone(),
                    task.framed(&task.out.offsets, &no_offsets[..before], &no_offsets[..after]),
                );
            }
            if let Some(piece_numbers) = &self.piece_numbers {
                write(
                    piece_numbers,
                    range.clone(),
                    task.framed(
                        &task.out.piece_numbers,
                        &no_numbers[..before],
                        &no_numbers[..after],
                    ),
                );
            }
        }
        let spare = &mut self.order.lock().expect("no holder panics").spare;
        spare.extend(placed.into_iter().rev().map(|(_, task)| task.out));
        *out = spare.pop().unwrap_or_default();
    }

    /// Gives the arrays. Every `add` must have returned.
    pub fn finish(self) -> Arrays {
        fn filled<T>(column: Option<RwLock<Column<T>>>, len: usize) -> Vec<T> {
            let Some(column) = column else { return Vec::new() };
            let mut room = ManuallyDrop::new(column.into_inner().expect("no holder panics").items);
            // SAFETY: the placed ranges tile `0..len`, and `write` filled each one exactly.
            let mut items =
                unsafe { Vec::from_raw_parts(room.as_mut_ptr().cast(), len, room.capacity()) };
            items.shrink_to_fit();
            items
        }
        let Order { tokens, bounds, .. } = self.order.into_inner().expect("no holder panics");
        Arrays {
            ids: filled(self.ids, tokens),
            offsets: filled(self.offsets, tokens),
            piece_numbers: filled(self.piece_numbers, tokens),
            bounds,
        }
    }
}

impl Task {
    /// Gives the rows of one of the task's arrays, with what goes before and after each text.
    fn framed<'a, T>(
        &'a self,
        items: &'a [T],
        before: &'a [T],
        after: &'a [T],
    ) -> impl Iterator<Item = &'a [T]> {
        let mut first = 0;
        self.out.ends.iter().zip(&self.edges).flat_map(move |(&end, &(opens, closes))| {
            let row = &items[std::mem::replace(&mut first, end)..end];
            [if opens { before } else { &[] }, row, if closes { after } else { &[] }]
        })
    }
}
