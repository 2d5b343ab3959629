//! This module makes and reads Python's lists of IDs. The integers that go out are shared, so none
//! is allocated for a token with an ID below 2^20.
//!
//! The stable ABI takes a call for each item, and each call waits for its integer to come from
//! memory. So where sample objects confirm CPython's layout, the items are used where they lie.
//! Anywhere else the stable ABI is used, with the same result.

use std::mem::offset_of;
use std::sync::OnceLock;

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyOverflowError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyInt, PyList};

use super::interpreter::has_known_layouts;
use crate::error::Error;
use crate::simd::prefetch;

/// So many integers are fetched together, before any is touched.
const GROUP: usize = 64;
const PAGE: usize = 256;

/// These are the shared integers, made a page at a time on first use.
static PAGES: [OnceLock<Box<[Py<PyInt>; PAGE]>>; 4096] = [const { OnceLock::new() }; 4096];

/// This is the start of a CPython list.
#[repr(C)]
struct List {
    header: ffi::PyVarObject,
    items: *mut *mut PyObject,
}

/// This is the start of a CPython integer.
#[repr(C)]
struct Integer {
    object: PyObject,
    /// The tag says how many digits follow, and the sign.
    tag: usize,
    digit: u32,
}

// CPython puts these fields straight after the object's header, with no padding.
const _: () = assert!(offset_of!(List, items) == size_of::<ffi::PyVarObject>());
const _: () = assert!(offset_of!(Integer, digit) == size_of::<PyObject>() + size_of::<usize>());

/// This tells a positive integer of one digit by its tag.
#[derive(Clone, Copy)]
struct IntegerLayout {
    /// Such an integer has this tag.
    tag: usize,
    /// The tag of one of CPython's own small integers differs in these bits.
    ignored: usize,
}

impl IntegerLayout {
    #[inline]
    fn get(py: Python) -> Option<Self> {
        static LAYOUT: PyOnceLock<Option<IntegerLayout>> = PyOnceLock::new();
        *LAYOUT.get_or_init(py, || has_known_layouts(py).then(|| Self::find(py)).flatten())
    }

    /// Learns the layout from sample integers, and gives it only if all of them then read back
    /// right.
    fn find(py: Python) -> Option<Self> {
        let samples = PyList::new(py, [7, 123_456_789, -7, -123_456_789, 1 << 40, 0i64]).ok()?;
        // SAFETY: on the known versions a list and an integer are at least as long as these types.
        unsafe {
            let items = items(&samples);
            let tag = |at: usize| (*items[at].cast::<Integer>()).tag;
            let same_items = samples.iter().map(|item| item.as_ptr()).eq(items.iter().copied());
            let layout = same_items.then(|| Self { tag: tag(1), ignored: tag(0) ^ tag(1) })?;
            let expected = [Some(7), Some(123_456_789), None, None, None, None];
            items.iter().map(|&item| layout.read(item)).eq(expected).then_some(layout)
        }
    }

    /// Gives the value of a plain positive integer of one digit.
    ///
    /// # Safety
    /// `item` must be a live object.
    #[inline(always)]
    unsafe fn read(self, item: *mut PyObject) -> Option<u32> {
        let integer = item.cast::<Integer>();
        // SAFETY: the type is checked before the fields are read, and the tag before the digit.
        unsafe {
            (ffi::PyLong_CheckExact(item) != 0 && (*integer).tag & !self.ignored == self.tag)
                .then(|| (*integer).digit)
        }
    }
}

/// Gives a list's own array of items.
///
/// # Safety
/// The layout must be known, and no Python code may run while the slice is in use.
#[inline(always)]
unsafe fn items<'a>(list: &Bound<PyList>) -> &'a mut [*mut PyObject] {
    // SAFETY: the caller's promise. An empty list may have no array.
    unsafe {
        let list = list.as_ptr().cast::<List>();
        match (*list).header.ob_size {
            0 => &mut [],
            len => std::slice::from_raw_parts_mut((*list).items, len as usize),
        }
    }
}

/// Gives a shared integer, with no reference of the caller's own, or else null.
#[inline(always)]
fn shared(py: Python, id: usize) -> *mut PyObject {
    let Some(page) = PAGES.get(id / PAGE) else { return std::ptr::null_mut() };
    let make = |at| PyInt::new(py, id - id % PAGE + at).unbind();
    page.get_or_init(|| Box::new(std::array::from_fn(make)))[id % PAGE].as_ptr()
}

/// Makes one list of all the parts' IDs.
///
/// The cycle collector is told to pass it over, as CPython does for a tuple of integers. It would
/// otherwise visit every ID of every list that is kept, several times, which takes a sixth of a short
/// call. The list is still freed when its last reference goes. Only a cycle that a caller later
/// makes through it is never found.
pub fn list<'py>(py: Python<'py>, parts: [&[u32]; 3]) -> PyResult<Bound<'py, PyList>> {
    let (len, in_place) =
        (parts.iter().map(|part| part.len()).sum::<usize>(), IntegerLayout::get(py).is_some());
    let (mut found, mut index) = ([std::ptr::null_mut(); GROUP], 0);
    // SAFETY: the list is new and no one else's, each index is below its length, and it takes a
    // new reference to each item. Making an integer runs no Python code.
    unsafe {
        let list =
            Bound::from_owned_ptr_or_err(py, ffi::PyList_New(len as isize))?.cast_into_unchecked();
        for ids in parts.into_iter().flat_map(|part| part.chunks(GROUP)) {
            for (item, &id) in found.iter_mut().zip(ids) {
                *item = shared(py, id as usize);
                prefetch(*item);
            }
            for (item, &id) in found.iter_mut().zip(ids) {
                if item.is_null() {
                    *item = PyInt::new(py, id).into_ptr();
                } else {
                    ffi::Py_INCREF(*item);
                }
            }
            if in_place {
                items(&list)[index..][..ids.len()].copy_from_slice(&found[..ids.len()]);
            } else {
                for (at, &item) in (index..).zip(&found[..ids.len()]) {
                    ffi::PyList_SetItem(list.as_ptr(), at as isize, item);
                }
            }
            index += ids.len();
        }
        ffi::PyObject_GC_UnTrack(list.as_ptr().cast());
        Ok(list)
    }
}

/// Turns flat rows into lists.
#[pyfunction]
pub fn lists<'py>(
    ids: PyReadonlyArray1<'py, u32>,
    bounds: PyReadonlyArray1<i64>,
) -> PyResult<Vec<Bound<'py, PyList>>> {
    let (py, all) = (ids.py(), ids.as_slice()?);
    let row = |pair: &[i64]| {
        py.check_signals()?;
        let own = all.get(pair[0] as usize..pair[1] as usize).ok_or(Error::BadPlan("bounds"))?;
        list(py, [own, &[], &[]])
    };
    bounds.as_slice()?.windows(2).map(row).collect()
}

/// Fills `ids` from the list's items from `first` on. One out of range gives an ID of no token.
pub fn read(list: &Bound<PyList>, first: usize, ids: &mut [u32]) -> PyResult<()> {
    const UNREAD: u32 = u32::MAX;
    ids.fill(UNREAD);
    if let Some(layout) = IntegerLayout::get(list.py()) {
        // SAFETY: the layout is known, the list keeps its items alive, and no Python code runs.
        unsafe {
            for (id, &item) in ids.iter_mut().zip(items(list).get(first..).unwrap_or(&[])) {
                *id = layout.read(item).unwrap_or(UNREAD);
            }
        }
    }
    // Whatever is left goes through the stable ABI: zero, for one, has no digit.
    if ids.iter().fold(false, |any, &id| any | (id == UNREAD)) {
        let too_large = |error: &PyErr| error.is_instance_of::<PyOverflowError>(list.py());
        for (at, id) in (first..).zip(ids).filter(|(_, id)| **id == UNREAD) {
            let found = list.get_item(at)?.extract();
            *id = found.or_else(|error| if too_large(&error) { Ok(UNREAD) } else { Err(error) })?;
        }
    }
    Ok(())
}
