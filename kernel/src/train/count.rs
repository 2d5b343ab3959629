//! This module counts the pieces that a pipeline would hand to its model.
//!
//! The head and the scanner run over all the text, and raw words are counted. The tail then runs
//! once for each distinct one. Each thread counts in a table of bounded size, which it empties into
//! the shared one, so memory follows the distinct words whatever the number of threads.

use std::sync::Mutex;

use super::tally::{List, Tally};
use super::tasks::{Poll, run_tasks};
use crate::batch::{Batch, LARGEST_TASK, SMALLEST_TASK};
use crate::encode::{Part, Pipeline};
use crate::error::{Failure, Result};
use crate::fragment::{CLOSES, FIRST, Fragment, OPENS, Origin};
use crate::scan::Window;
use crate::split::Special;
use crate::steps::{self, Buffer, Context};

const WINDOW: usize = 4096;
/// A thread's table is emptied into the shared one once it has more words than this.
const MOST_LOCAL_WORDS: usize = 150_000;
const SLOTS_PER_TASK: usize = 1 << 10;

pub struct Counter {
    total: Mutex<Tally>,
    workers: Vec<Worker>,
}

#[derive(Default)]
struct Worker {
    text: String,
    buffers: Vec<Buffer>,
    local: LocalCounts,
}

/// These are one thread's counts, and its memory for scanning.
#[derive(Default)]
struct LocalCounts {
    tally: Tally,
    /// Words gather here, since a tally is faster with many at once.
    waiting: List,
    window: Window,
    ends: Vec<u32>,
}

fn context(pipeline: &Pipeline) -> Context<'static> {
    Context::new(Special::Text, pipeline.needs_offsets)
}

impl LocalCounts {
    /// Counts the raw words of a fragment that the head left. They get the edges that the encoder
    /// would give them, so the tail treats them alike.
    fn count(&mut self, pipeline: &Pipeline, fragment: Fragment, total: &Mutex<Tally>) {
        let edges =
            fragment.edges & (OPENS | CLOSES) | (FIRST * u16::from(fragment.starts_the_text()));
        let (edges, text) = ((edges & pipeline.edges) as u8, fragment.text);
        let Some(scanner) = &pipeline.scanner else {
            return self.push(text, edges, 1, total);
        };
        let each = if scanner.gives_pieces() { (OPENS | CLOSES) as u8 } else { 0 };
        let (first, last) = (edges & !(CLOSES as u8), edges & CLOSES as u8);
        let mut at = 0;
        while at < text.len() {
            let end = at + scanner.window_len(&text[at..], WINDOW);
            self.ends.clear();
            self.ends.push(at as u32);
            scanner.scan(&text[at..end], at as u32, &mut self.window, &mut self.ends);
            let bounds = &self.ends[..];
            self.tally.add_each(bounds.len() - 1, |word| {
                let (start, end) = (bounds[word] as usize, bounds[word + 1] as usize);
                let outer = (first * u8::from(start == 0)) | (last * u8::from(end == text.len()));
                (text.as_bytes(), start..end, each | outer, 1)
            });
            self.flush(MOST_LOCAL_WORDS, total);
            at = end;
        }
    }

    fn push(&mut self, word: &str, edges: u8, count: u64, total: &Mutex<Tally>) {
        self.waiting.push(word.as_bytes(), edges, count);
        if self.waiting.bytes.len() > WINDOW {
            self.flush(MOST_LOCAL_WORDS, total);
        }
    }

    /// Moves the counts to `total` if there are more than `most` words.
    fn flush(&mut self, most: usize, total: &Mutex<Tally>) {
        self.tally.take(&mut self.waiting);
        if self.tally.len() > most {
            total.lock().expect("no holder panics").absorb(&self.tally);
            self.tally.clear();
        }
    }
}

impl Counter {
    pub fn new(threads: usize) -> Self {
        let workers = (0..threads.max(1)).map(|_| Worker::default()).collect();
        Self { total: Mutex::default(), workers }
    }

    /// Counts the raw words of a batch. Added tokens are not counted.
    pub fn add(
        &mut self,
        pipeline: &Pipeline,
        batch: &Batch,
        poll: Poll,
    ) -> std::result::Result<(), Failure> {
        let units: usize = batch.texts.iter().map(|text| text.len()).sum();
        let size = (units / self.workers.len() / 8).clamp(SMALLEST_TASK, LARGEST_TASK);
        let (portions, ends) = batch.divide(pipeline, None, size);
        let (context, total) = (context(pipeline), &self.total);
        let work = |Worker { text, buffers, local }: &mut Worker, task: usize| {
            portions[ends[task]..ends[task + 1]].iter().try_for_each(|portion| {
                text.clear();
                let utf8 = batch.texts[portion.text].utf8(portion.range.clone(), text);
                let counted = utf8.and_then(|utf8| {
                    let whole = Part::whole(utf8.get(text));
                    let part = Part { opens: portion.opens, closes: portion.closes, ..whole };
                    let mut sink = |fragment: Fragment, id: Option<u32>| {
                        if id.is_none() {
                            local.count(pipeline, fragment, total);
                        }
                        Ok(())
                    };
                    steps::run(&pipeline.head, part.fragment(), &context, buffers, &mut sink)
                });
                counted.map_err(|error| (portion.text, error))
            })
        };
        run_tasks(ends.len() - 1, &mut self.workers, poll, work)
    }

    /// Takes all the counts so far, from every thread.
    fn gather(&mut self) -> Tally {
        self.workers.iter_mut().for_each(|worker| worker.local.flush(0, &self.total));
        std::mem::take(self.total.get_mut().expect("no holder panics"))
    }

    /// Gives the pieces of everything that was added since the last call.
    pub fn finish(&mut self, pipeline: &Pipeline, poll: Poll) -> Result<Tally> {
        let raw = self.gather();
        if pipeline.tail.is_empty() && pipeline.edges == 0 {
            return Ok(raw);
        }
        let (context, total) = (context(pipeline), &self.total);
        let tasks = raw.slots() / SLOTS_PER_TASK;
        let work = |Worker { buffers, local, .. }: &mut Worker, task: usize| {
            let mut words = List::default();
            raw.list(task * SLOTS_PER_TASK..(task + 1) * SLOTS_PER_TASK, &mut words);
            (0..words.len()).try_for_each(|index| {
                let (bytes, range, edges, count) = words.get(index);
                let text = str::from_utf8(&bytes[range]).expect("words are cut between characters");
                let word = Fragment { text, origin: Origin::At(0), edges: edges.into() };
                let done = steps::run(&pipeline.tail, word, &context, buffers, &mut |piece, id| {
                    if id.is_none() {
                        local.push(piece.text, 0, count, total);
                    }
                    Ok(())
                });
                done.map_err(|error| (0, error))
            })
        };
        run_tasks(tasks, &mut self.workers, poll, work).map_err(|failure| failure.1)?;
        Ok(self.gather())
    }
}
