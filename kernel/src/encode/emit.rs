//! This module writes out the cells of the entries that the look-up found, in the order of the
//! words.
//!
//! Most words have few tokens, but how few is hard to predict. So a block of fixed size is copied
//! for each word, and the output advances by only the word's own count. The next word overwrites
//! the rest. The padding after every entry makes that read safe.

use std::ops::Range;

use super::input::Options;
use super::offsets::{self, TokenWithOffsets};
use super::output::Output;
use super::pipeline::Pipeline;
use super::queue::{Queue, Source};
use super::tail::{TERMS_PER_GROUP, Tail};
use crate::cache::{Entry, PADDING};
use crate::error::Result;
use crate::fragment::OPENS;
use crate::simd::dispatch;
use crate::steps::Context;

/// So many IDs are copied for a word, of which only its own are kept.
const INLINE_IDS: usize = 8;
/// A token with offsets takes three cells: its ID, its start and its end.
const CELLS_PER_TOKEN: usize = 3;

// A word may have no cells at all, so a whole block must fit in the padding after its entry.
const _: () = assert!(INLINE_IDS <= PADDING);
// `copy_with_offsets` reads `PADDING` cells as one block, and views that as whole tokens.
const _: () = assert!(PADDING.is_multiple_of(CELLS_PER_TOKEN));
const _: () = assert!(size_of::<TokenWithOffsets>() == CELLS_PER_TOKEN * size_of::<u32>());

/// Appends the cells of `entries`.
///
/// # Safety
/// They must be the ones that the last look-up found.
#[inline(always)]
unsafe fn copy_ids(entries: &[Entry], ids: &mut Vec<u32>) {
    ids.reserve(entries.len() * INLINE_IDS);
    let (mut start, mut len) = (ids.as_mut_ptr(), ids.len());
    for (index, entry) in entries.iter().enumerate() {
        // SAFETY: `INLINE_IDS` cells can be read from any entry, and there is always room for as
        // many for each word left. The length advances only over the word's own.
        unsafe {
            let count = *entry.0 as usize;
            if count <= INLINE_IDS {
                start.add(len).copy_from_nonoverlapping(entry.0.sub(count), INLINE_IDS);
                len += count;
                continue;
            }
            ids.set_len(len);
            ids.reserve(count + (entries.len() - index) * INLINE_IDS);
            ids.extend_from_slice(entry.cells());
            (start, len) = (ids.as_mut_ptr(), ids.len());
        }
    }
    // SAFETY: everything up to `len` was written above.
    unsafe { ids.set_len(len) };
}

/// Appends the tokens of `entries`, whose words lie at `starts` plus `shift`.
///
/// # Safety
/// The entries must be the ones that the last look-up found.
#[inline(always)]
unsafe fn copy_with_offsets(
    entries: &[Entry],
    starts: &[u32],
    shift: u32,
    tokens: &mut Vec<TokenWithOffsets>,
) {
    for (entry, start) in entries.iter().zip(starts) {
        let (start, len) = (start.wrapping_add(shift), tokens.len());
        // SAFETY: `PADDING` cells can be read from any entry.
        let (cells, block) =
            unsafe { (entry.cells(), *entry.0.sub(*entry.0 as usize).cast::<[u32; PADDING]>()) };
        if cells.len() > PADDING {
            push_with_offsets(cells, start, tokens);
            continue;
        }
        // The word's position is added to each start and end, but not to the IDs.
        let moved: [u32; PADDING] = std::array::from_fn(|at| {
            block[at].wrapping_add(start * u32::from(at % CELLS_PER_TOKEN > 0))
        });
        tokens.extend_from_slice(bytemuck::cast_slice(&moved));
        tokens.truncate(len + cells.len() / CELLS_PER_TOKEN);
    }
}

/// An emitter borrows what it takes to write out one queue.
pub struct Emitter<'a> {
    pub pipeline: &'a Pipeline,
    pub context: &'a Context<'a>,
    pub options: Options,
    pub queue: &'a Queue,
    /// These must be what `Lookup::find_entries` has just found for `queue`.
    pub entries: &'a [Entry],
    pub retry: &'a mut Tail,
    pub sum: &'a mut f32,
    /// In a call with offsets, the tokens go here and not yet to `out`.
    pub tokens: &'a mut Vec<TokenWithOffsets>,
    pub out: &'a mut Output,
}

impl Emitter<'_> {
    /// Writes out every run, and notes where rows end.
    pub fn emit(&mut self) -> Result<()> {
        let (queue, with_offsets) = (self.queue, self.options.offsets.is_some());
        let mut first = 0;
        for &(end, mut source) in &queue.runs {
            let (words, before) = (std::mem::replace(&mut first, end)..end, self.tokens.len());
            let entries = &self.entries[words.clone()];
            if self.pipeline.model.has_running_sum() {
                self.emit_with_sum(words)?;
            } else if with_offsets {
                // The copy applies a shift as it goes, which leaves `map_to_source` nothing to do.
                let shift = if let Source::Shifted(shift) = &mut source {
                    std::mem::take(shift)
                } else {
                    0
                };
                let (starts, tokens) = (&queue.bounds[words], &mut *self.tokens);
                // SAFETY: these are the last look-up's entries.
                dispatch!(self.pipeline.level, _simd => unsafe { copy_with_offsets(entries, starts, shift, tokens) });
            } else {
                let ids = &mut self.out.ids;
                // SAFETY: as above.
                dispatch!(self.pipeline.level, _simd => unsafe { copy_ids(entries, ids) });
            }
            offsets::map_to_source(&mut self.tokens[before..], source, &queue.offsets);
            if matches!(source, Source::RowEnd) {
                self.out.ends.push(if with_offsets {
                    self.tokens.len()
                } else {
                    self.out.ids.len()
                });
            }
        }
        Ok(())
    }

    /// Follows the model's running sum, and encodes a word again wherever the sum could decide it.
    fn emit_with_sum(&mut self, words: Range<usize>) -> Result<()> {
        let (queue, entries) = (self.queue, self.entries);
        let (retry, sum, tokens) = (&mut *self.retry, &mut *self.sum, &mut *self.tokens);
        let with_offsets = self.options.offsets.is_some();
        for word in words {
            let (flags, start) = (queue.flags[word], queue.bounds[word]);
            if flags & OPENS != 0 {
                *sum = 0.0;
            }
            // SAFETY: these are the last look-up's entries.
            let mut own = unsafe { entries[word].cells() };
            let mut entry = entries[word];
            // The cells start with the number of groups of terms, and then the word's limit. Terms
            // are added one by one, so that the sum rounds as it would without the cache.
            if sum.abs() < f32::from_bits(own[1]) {
                let terms =
                    own[2..2 + own[0] as usize * TERMS_PER_GROUP].as_chunks::<TERMS_PER_GROUP>().0;
                for group in terms {
                    *sum = group.iter().fold(*sum, |sum, &term| sum + f32::from_bits(term));
                }
            } else {
                let alone = std::iter::once((queue.word(word), flags));
                let after =
                    retry.encode(self.pipeline, self.context, self.options, alone, Some(*sum))?;
                (*sum, own, entry) = (after.unwrap_or(0.0), retry.cells_of(0), retry.entry(0));
            }
            let (own, ids) = (&own[2 + own[0] as usize * TERMS_PER_GROUP..], &mut self.out.ids);
            if with_offsets {
                push_with_offsets(own, start, tokens);
            } else if own.len() <= INLINE_IDS {
                // SAFETY: these cells end at the entry, and more than `INLINE_IDS` can be read
                // after it.
                ids.extend_from_slice(unsafe {
                    &*entry.0.sub(own.len()).cast::<[u32; INLINE_IDS]>()
                });
                ids.truncate(ids.len() - INLINE_IDS + own.len());
            } else {
                ids.extend_from_slice(own);
            }
        }
        Ok(())
    }
}

/// Appends the tokens of a word's cells, however many they are.
#[inline(always)]
fn push_with_offsets(cells: &[u32], word_start: u32, tokens: &mut Vec<TokenWithOffsets>) {
    let place = |&[id, start, end]: &[u32; CELLS_PER_TOKEN]| TokenWithOffsets {
        id,
        start: word_start + start,
        end: word_start + end,
    };
    tokens.extend(cells.as_chunks().0.iter().map(place));
}
