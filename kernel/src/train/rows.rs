//! This module views Python's flat arrays as rows. The bounds are checked once, so every row lies
//! within the items.

use crate::error::{Error, Result};

/// The rows lie end to end. Row `i` is `items[bounds[i]..bounds[i + 1]]`.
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
    /// Gives a row as text. One that is not UTF-8 is empty.
    #[inline]
    pub fn text(&self, row: usize) -> &'a str {
        str::from_utf8(self.get(row)).unwrap_or_default()
    }
}
