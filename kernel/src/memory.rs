//! This module deals with memory that the kernel borrows from a plan, or touches at random. A
//! borrowed array keeps its owner alive, so no table needs a lifetime.

use std::ops::Deref;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::error::{Error, Result};

/// This is a read-only array of a plan. Its memory belongs to NumPy or to a vector.
#[derive(Clone)]
pub struct Array<T: 'static> {
    /// The lifetime is really that of `_owner`, so this reference must never be handed out as it
    /// is.
    items: &'static [T],
    _owner: Arc<dyn Send + Sync>,
}

impl<T: Pod + Send + Sync> Array<T> {
    /// Views bytes as items, or fails if their length or alignment does not fit.
    ///
    /// # Safety
    /// `bytes` must stay valid and unchanged while `owner` lives.
    pub unsafe fn borrowed(bytes: &[u8], owner: Arc<dyn Send + Sync>) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self { items: &[], _owner: owner });
        }
        let items: &[T] = bytemuck::try_cast_slice(bytes).map_err(|_| Error::BadPlan("array"))?;
        // SAFETY: `owner` keeps the items alive, and `deref` lends them for no longer than `self`.
        Ok(Self { items: unsafe { &*std::ptr::from_ref(items) }, _owner: owner })
    }
}

impl<T: Pod + Send + Sync> From<Vec<T>> for Array<T> {
    fn from(items: Vec<T>) -> Self {
        let owner = Arc::new(items);
        // SAFETY: nothing changes or moves the vector's items once it is behind the Arc.
        Self { items: unsafe { &*std::ptr::from_ref(owner.as_slice()) }, _owner: owner }
    }
}

impl<T> Deref for Array<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.items
    }
}

/// A list takes or passes over an item without a branch. It writes the item either way, and counts
/// it only if it is wanted.
#[derive(Default)]
pub struct List<T> {
    room: Vec<T>,
    len: usize,
}

impl<T: Copy + Default> List<T> {
    /// Empties the list, and makes room for so many items to be offered.
    #[inline(always)]
    pub fn clear(&mut self, most: usize) {
        self.room.resize(self.room.len().max(most), T::default());
        self.len = 0;
    }

    #[inline(always)]
    pub fn push_if(&mut self, item: T, wanted: bool) {
        self.room[self.len] = item;
        self.len += usize::from(wanted);
    }

    /// Appends those items that are wanted.
    #[inline(always)]
    pub fn extend(&mut self, items: impl ExactSizeIterator<Item = (T, bool)>) {
        let (room, mut len) = (&mut self.room[self.len..][..items.len()], 0);
        for (item, wanted) in items.take(room.len()) {
            // SAFETY: fewer items have come before than there is room for.
            unsafe { *room.get_unchecked_mut(len) = item };
            len += usize::from(wanted);
        }
        self.len += len;
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.room[..self.len]
    }
}

/// Asks for huge pages under a large fresh allocation: far fewer page faults and TLB misses.
pub fn prefer_huge_pages(start: *const u8, len: usize) {
    #[cfg(target_os = "linux")]
    if len >= 2 << 20 {
        // SAFETY: sysconf has no precondition, and this advice changes no content or protection.
        unsafe {
            let slack = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let page = start.wrapping_sub(slack).cast_mut().cast();
            libc::madvise(page, len + slack, libc::MADV_HUGEPAGE);
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (start, len);
}

/// Allocates zeros that will be touched at random.
pub fn zeros<T: Zeroable>(len: usize) -> Vec<T> {
    let items = bytemuck::zeroed_vec::<T>(len);
    prefer_huge_pages(items.as_ptr().cast(), size_of_val(&items[..]));
    items
}

/// Starts fetching an item on x86-64, and does nothing elsewhere. The index may be out of bounds.
#[inline(always)]
pub fn prefetch_item<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it accepts any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, index);
}
