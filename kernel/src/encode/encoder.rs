//! This module drives a call through the passes that `encode` draws. It fills the queue with words
//! from any number of texts, and empties it through the look-up and the emitter. So short texts
//! share a look-up, and a long one is never queued whole.

use std::sync::Arc;

use super::emit::Emitter;
use super::input::{Options, Part};
use super::output::Output;
use super::pipeline::Pipeline;
use super::queue::{NO_SPECIAL, PART, Queue, WITH_OFFSETS};
use super::{lookup, offsets, tail};
use crate::cache::Table;
use crate::error::{Result, Stop};
use crate::fragment::{CLOSES, FIRST, Fragment, OPENS};
use crate::model::Sampler;
use crate::scan::{Bonds, Scanner, Window};
use crate::simd::{dispatch, fold};
use crate::steps::{self, Buffer, Context};

/// About this many bytes are scanned and looked up at once: enough to overlap the waits on memory,
/// and little enough to stay in the processor's nearest caches.
const WINDOW: usize = 4096;

/// This is one thread's working memory. It is kept between calls only to save allocating it.
#[derive(Default)]
pub struct Scratch {
    head: Vec<Buffer>,
    state: State,
    /// The buffers have grown to fit a task of this many bytes.
    pub largest_task: usize,
}

/// This is apart from the head's buffers, which are borrowed while words are pushed.
#[derive(Default)]
struct State {
    window: Window,
    cuts: Vec<u32>,
    queue: Queue,
    lookup: lookup::Lookup,
    tail: tail::Tail,
    /// This encodes the words that the running sum decides, while `tail` still holds others' cells.
    retry: tail::Tail,
    /// In a call with offsets, tokens wait here for `offsets::write`.
    tokens: Vec<offsets::TokenWithOffsets>,
    char_counts: offsets::CharCounts,
    /// This is the model's running sum, if it has one.
    sum: f32,
}

/// An encoder lives for one call of `Pipeline::encode`.
struct Encoder<'a> {
    pipeline: &'a Pipeline,
    options: Options,
    context: Context<'a>,
    /// Holding the table keeps alive the entries that the look-up finds in it.
    table: Option<Arc<Table>>,
    bonds: Option<&'a Bonds>,
    state: &'a mut State,
    out: &'a mut Output,
}

impl Pipeline {
    /// Replaces the content of `out` with the tokens of `parts`, one row each.
    pub fn encode(
        &self,
        parts: &[Part],
        options: Options,
        stop: &Stop,
        scratch: &mut Scratch,
        out: &mut Output,
    ) -> Result<()> {
        let keeps_offsets = options.offsets.is_some() || self.needs_offsets;
        let context = Context {
            escape: options.escape,
            stop,
            ..Context::new(options.special, keeps_offsets)
        };
        // An escape stands for another byte in each call, so such words are not remembered.
        let repeatable = options.escape.0.is_none() && options.sampling.is_none();
        let table = repeatable.then(|| self.cache.table(0)).flatten();
        let Scratch { head, state, largest_task } = scratch;
        *largest_task = parts.iter().map(|part| part.text.len()).sum::<usize>().max(*largest_task);
        out.clear();
        state.queue.clear();
        state.tokens.clear();
        state.tail.work.no_special = options.no_special;
        // The generator depends on the seed and the text's number, and not on the thread.
        state.tail.work.sampler =
            options.sampling.zip(parts.first()).map(|((strength, seed), part)| {
                let seed = fold(seed ^ 0x243F_6A88_85A3_08D3, 0x9E37_79B9_7F4A_7C15);
                let rng = fastrand::Rng::with_seed(seed.wrapping_add(part.number as u64)).fork();
                Sampler { rng, strength }
            });
        // The parts of a piece would each be numbered as one.
        let bonds = self.bonds.as_ref().filter(|_| repeatable && !options.piece_numbers);
        let mut encoder = Encoder { pipeline: self, options, context, table, bonds, state, out };
        for part in parts {
            let context = Context {
                protected: part.protected,
                keeps_offsets: keeps_offsets || !part.protected.is_empty(),
                ..context
            };
            steps::run(&self.head, part.fragment(), &context, head, &mut |fragment, id| {
                encoder.push(fragment, id)
            })?;
            encoder.state.queue.end_row();
        }
        encoder.flush()?;
        if let Some(unit) = options.offsets {
            let (State { tokens, char_counts, .. }, trim) = (&mut *state, self.trim.as_ref());
            dispatch!(self.level, simd => {
                offsets::write(simd, parts, tokens, (unit, options.piece_numbers), trim, char_counts, out);
            });
        }
        if self.model.joins_pieces() {
            let tail::Tail { work, model, .. } = &mut state.tail;
            self.model.join_pieces(&mut out.ids, &out.ends, work, stop, model)?;
            out.close_gaps();
        }
        Ok(())
    }
}

impl Encoder<'_> {
    /// Queues the words of one fragment that the head left, or the added token `id`.
    fn push(&mut self, fragment: Fragment, id: Option<u32>) -> Result<()> {
        let (pipeline, with_offsets) = (self.pipeline, self.options.offsets.is_some());
        let flags = (NO_SPECIAL * u16::from(self.options.no_special))
            | (WITH_OFFSETS * u16::from(with_offsets));
        let edges =
            fragment.edges & (OPENS | CLOSES) | (FIRST * u16::from(fragment.starts_the_text()));
        // Edges that nothing reads are dropped, so that a word has one entry wherever it stands.
        // With offsets, the cells record whether the word opens a piece.
        let edges = edges & (pipeline.edges | (OPENS * u16::from(with_offsets)));
        let Some(scanner) = pipeline.scanner.as_ref().filter(|_| id.is_none()) else {
            match id {
                Some(id) => self.state.queue.push_added(
                    id,
                    flags,
                    with_offsets.then(|| fragment.offsets(0..fragment.text.len())),
                ),
                None => self.state.queue.push_word(fragment, flags | edges, with_offsets),
            }
            return self.flush_if_full();
        };
        let each = if scanner.gives_pieces() { OPENS | CLOSES } else { 0 };
        let mut at = 0;
        while at < fragment.text.len() {
            let end = at + scanner.window_len(&fragment.text[at..], WINDOW);
            let first = if at == 0 { edges & (OPENS | FIRST) } else { 0 };
            let last = if end == fragment.text.len() { edges & CLOSES } else { 0 };
            let (part, flags) = (fragment.part(at..end), [first, flags | each, last]);
            if end - at > 4 * WINDOW {
                self.push_long(part, scanner, flags)?;
            } else {
                let (bonds, State { queue, window, cuts, .. }) = (self.bonds, &mut *self.state);
                let first = queue.flags.len();
                queue.push_words(
                    part,
                    |base, ends| {
                        scanner.scan_finely(part.text, base, bonds, Some(cuts), window, ends)
                    },
                    flags,
                    with_offsets,
                );
                for before in cuts.drain(..).map(|word| first + word as usize) {
                    queue.flags[before] |= PART;
                    queue.flags[before + 1] |= PART;
                }
                self.flush_if_full()?;
            }
            at = end;
        }
        Ok(())
    }

    /// Queues text that has no place to end a window, such as endless digits. It must be scanned at
    /// once, but is still queued a little at a time.
    fn push_long(
        &mut self,
        fragment: Fragment,
        scanner: &Scanner,
        [first, each, last]: [u16; 3],
    ) -> Result<()> {
        let (mut all, mut start, with_offsets) = (Vec::new(), 0, self.options.offsets.is_some());
        scanner.scan_finely(fragment.text, 0, self.bonds, None, &mut self.state.window, &mut all);
        self.state.window = Window::default(); // It has grown to twice the text.
        for own in all.chunks(WINDOW / 4) {
            let (end, len) = (own[own.len() - 1], fragment.text.len() as u32);
            let flags = [first * u16::from(start == 0), each, last * u16::from(end == len)];
            let find_ends =
                |base, ends: &mut Vec<u32>| ends.extend(own.iter().map(|end| end - start + base));
            self.state.queue.push_words(
                fragment.part(start as usize..end as usize),
                find_ends,
                flags,
                with_offsets,
            );
            self.flush_if_full()?;
            start = end;
        }
        Ok(())
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.state.queue.bytes() >= WINDOW { self.flush() } else { Ok(()) }
    }

    /// Looks up the queued words, writes out their tokens, and empties the queue.
    fn flush(&mut self) -> Result<()> {
        self.context.stop.check()?;
        let (pipeline, context, options) = (self.pipeline, &self.context, self.options);
        let State { queue, lookup, tail, retry, tokens, sum, .. } = self.state;
        queue.pad();
        lookup.find_entries(pipeline, context, options, self.table.as_deref(), queue, tail)?;
        let (entries, out) = (&lookup.entries[..], &mut *self.out);
        Emitter { pipeline, context, options, queue, entries, retry, sum, tokens, out }.emit()?;
        queue.clear();
        // No entry is in use any more, so the table may be let go.
        if self.table.as_ref().is_some_and(|table| table.is_full() || table.has_grown()) {
            self.table = self.pipeline.cache.table(0);
        }
        Ok(())
    }
}
