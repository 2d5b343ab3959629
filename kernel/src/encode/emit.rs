//! Writes out the entries that the look-up found.

use std::ops::Range;

use super::input::Options;
use super::output::Output;
use super::pipeline::Pipeline;
use super::queue::{Queue, Source};
use super::spans::{self, Traced};
use super::tail::{TERMS, Tail};
use crate::cache::{Entry, SLACK};
use crate::error::Result;
use crate::piece::OPENS;
use crate::simd::dispatch;
use crate::steps::Context;

/// So many IDs are copied for a word, of which only its own are kept.
const WHOLE: usize = 8;

/// Appends the cells of `entries`.
///
/// # Safety
/// They must be the ones that the last look-up found.
#[inline(always)]
unsafe fn copy_ids(entries: &[Entry], ids: &mut Vec<u32>) {
    ids.reserve(entries.len() * WHOLE);
    let (mut start, mut len) = (ids.as_mut_ptr(), ids.len());
    for (index, entry) in entries.iter().enumerate() {
        // SAFETY: `WHOLE` cells can be read from any entry, and there is always room for as many
        // for each word left. The length advances only over the word's own.
        unsafe {
            let count = *entry.0 as usize;
            if count <= WHOLE {
                start.add(len).copy_from_nonoverlapping(entry.0.sub(count), WHOLE);
                len += count;
                continue;
            }
            ids.set_len(len);
            ids.extend_from_slice(entry.cells());
            ids.reserve((entries.len() - index) * WHOLE);
            (start, len) = (ids.as_mut_ptr(), ids.len());
        }
    }
    // SAFETY: everything up to `len` was written above.
    unsafe { ids.set_len(len) };
}

/// Appends the tokens of `entries`, whose words lie at `starts` plus `shift`. Safety is as above.
#[inline(always)]
unsafe fn copy_traced(entries: &[Entry], starts: &[u32], shift: u32, tokens: &mut Vec<Traced>) {
    for (entry, start) in entries.iter().zip(starts) {
        let (start, len) = (start.wrapping_add(shift), tokens.len());
        // SAFETY: `SLACK` cells can be read from any entry.
        let (cells, block) =
            unsafe { (entry.cells(), *entry.0.sub(*entry.0 as usize).cast::<[u32; SLACK]>()) };
        if cells.len() > SLACK {
            push_traced(cells, start, tokens);
            continue;
        }
        let moved: [u32; SLACK] =
            std::array::from_fn(|at| block[at].wrapping_add(start * u32::from(at % 3 > 0)));
        tokens.extend_from_slice(bytemuck::cast_slice(&moved));
        tokens.truncate(len + cells.len() / 3);
    }
}

pub struct Emitter<'a> {
    pub pipeline: &'a Pipeline,
    pub context: &'a Context<'a>,
    pub options: Options,
    pub queue: &'a Queue,
    pub entries: &'a [Entry],
    pub retry: &'a mut Tail,
    pub sum: &'a mut f32,
    pub tokens: &'a mut Vec<Traced>,
    pub out: &'a mut Output,
}

impl Emitter<'_> {
    pub fn emit(&mut self) -> Result<()> {
        let (queue, traced) = (self.queue, self.options.spans.is_some());
        let mut first = 0;
        for &(end, mut source) in &queue.runs {
            let (words, before) = (std::mem::replace(&mut first, end)..end, self.tokens.len());
            let entries = &self.entries[words.clone()];
            if self.pipeline.model.has_running_sum() {
                self.emit_with_sum(words)?;
            } else if traced {
                let shift = if let Source::Shifted(shift) = &mut source {
                    std::mem::take(shift)
                } else {
                    0
                };
                let (starts, tokens) = (&queue.bounds[words], &mut *self.tokens);
                // SAFETY: these are the last look-up's entries.
                dispatch!(self.pipeline.level, _simd => unsafe { copy_traced(entries, starts, shift, tokens) });
            } else {
                let ids = &mut self.out.ids;
                // SAFETY: as above.
                dispatch!(self.pipeline.level, _simd => unsafe { copy_ids(entries, ids) });
            }
            spans::map_to_source(&mut self.tokens[before..], source, &queue.spans);
            if matches!(source, Source::RowEnd) {
                self.out.ends.push(if traced { self.tokens.len() } else { self.out.ids.len() });
            }
        }
        Ok(())
    }

    /// Follows the model's running sum, and encodes a word again wherever the sum could decide it.
    fn emit_with_sum(&mut self, words: Range<usize>) -> Result<()> {
        let (queue, entries) = (self.queue, self.entries);
        let (retry, sum, tokens) = (&mut *self.retry, &mut *self.sum, &mut *self.tokens);
        let traced = self.options.spans.is_some();
        for word in words {
            let (label, start) = (queue.labels[word], queue.bounds[word]);
            if label & OPENS != 0 {
                *sum = 0.0;
            }
            // SAFETY: these are the last look-up's entries.
            let mut own = unsafe { entries[word].cells() };
            let mut entry = entries[word];
            if sum.abs() < f32::from_bits(own[1]) {
                let terms = own[2..2 + own[0] as usize * TERMS].as_chunks::<TERMS>().0;
                for group in terms {
                    *sum = group.iter().fold(*sum, |sum, &term| sum + f32::from_bits(term));
                }
            } else {
                let alone = std::iter::once((queue.word(word), label));
                let after =
                    retry.encode(self.pipeline, self.context, self.options, alone, Some(*sum))?;
                (*sum, own, entry) = (after.unwrap_or(0.0), retry.cells_of(0), retry.entry(0));
            }
            let (own, ids) = (&own[2 + own[0] as usize * TERMS..], &mut self.out.ids);
            if traced {
                push_traced(own, start, tokens);
            } else if own.len() <= WHOLE {
                // SAFETY: these cells end at the entry, and more than `WHOLE` can be read after it.
                ids.extend_from_slice(unsafe { &*entry.0.sub(own.len()).cast::<[u32; WHOLE]>() });
                ids.truncate(ids.len() - WHOLE + own.len());
            } else {
                ids.extend_from_slice(own);
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn push_traced(cells: &[u32], word_start: u32, tokens: &mut Vec<Traced>) {
    let place = |&[id, start, end]: &[u32; 3]| Traced {
        id,
        start: word_start + start,
        end: word_start + end,
    };
    tokens.extend(cells.as_chunks().0.iter().map(place));
}
