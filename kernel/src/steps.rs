//! This module runs a fragment through a list of steps. It goes depth first: each part that a step
//! makes passes through all later steps before the next part is made. So one buffer for each step
//! is enough, and the results come out in the order of the text.
//!
//! An empty fragment goes no further, and an added token skips all later steps.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use crate::chars::Escape;
use crate::error::{Error, Result, Stop};
use crate::fragment::{Editor, Fragment, Offsets, Rewritten};
use crate::normalize::Normalizer;
use crate::scan::Window;
use crate::split::{Added, Special, Splitter};

/// A step rewrites a fragment, splits it, or cuts added tokens out of it.
pub enum Step {
    Normalize(Normalizer),
    Split(Splitter),
    Added(Added),
}

impl Step {
    /// Tells whether `c` can make the step do anything. A fragment with no such character passes
    /// the step whole and unchanged.
    pub fn may_act_on(&self, c: char) -> bool {
        match self {
            Self::Normalize(normalizer) => normalizer.may_act_on(c),
            Self::Split(Splitter::Pattern { matcher, invert: false, .. }) => matcher.may_start(c),
            _ => true,
        }
    }
}

/// Triggers hold, for each character of the Basic Multilingual Plane, one bit for each of a list's
/// first 15 steps that may act on it. So one pass over a word finds the few steps that it needs.
///
/// A character's bits are worked out when it is first met. Threads that race store the same value.
pub struct Triggers(Box<[AtomicU16]>);

impl Triggers {
    const KNOWN: u16 = 1 << 15;

    pub fn new() -> Self {
        Self(bytemuck::zeroed_slice_box(0x10000))
    }

    /// Gives the bits of the steps that `text` needs. The top bit is always set, and stands for all
    /// later steps.
    fn of(&self, steps: &[Step], text: &str) -> u16 {
        text.chars().fold(Self::KNOWN, |all, c| {
            let Some(known) = self.0.get(c as usize) else { return u16::MAX };
            if known.load(Relaxed) == 0 {
                let bits =
                    steps.iter().zip(0..15).map(|(step, at)| u16::from(step.may_act_on(c)) << at);
                known.store(bits.sum::<u16>() | Self::KNOWN, Relaxed);
            }
            all | known.load(Relaxed)
        })
    }
}

/// A context holds the options of one call that the steps depend on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub special: Special,
    /// No added token is cut out of these sorted ranges of the text.
    pub protected: &'a [Offsets],
    /// Each rewritten byte is followed back to the original text.
    pub keeps_offsets: bool,
    pub escape: Escape,
    pub stop: &'a Stop,
    /// These belong to the steps that are run, and are given where it pays to skip steps.
    pub triggers: Option<&'a Triggers>,
}

impl Context<'_> {
    pub fn new(special: Special, keeps_offsets: bool) -> Self {
        let (escape, stop) = (Escape(None), Stop::never());
        Self { special, protected: &[], keeps_offsets, escape, stop, triggers: None }
    }
}

/// A buffer is one step's working memory.
#[derive(Default)]
pub struct Buffer {
    rewritten: Rewritten,
    window: Window,
}

/// A sink takes each fragment that the steps leave, with its ID if it is an added token.
pub type Sink<'a> = &'a mut dyn FnMut(Fragment, Option<u32>) -> Result<()>;

/// Positions are 32 bits wide, and signed once they reach Python.
pub const LONGEST_FRAGMENT: usize = i32::MAX as usize - (1 << 20);

/// Rewriting may add about this many bytes for each of the input. Without a limit, a few
/// replacements in a row could fill the memory.
const MOST_GROWTH: usize = 100;

/// Runs `fragment` through `steps` into `sink`. `buffers` is working memory.
pub fn run(
    steps: &[Step],
    fragment: Fragment,
    context: &Context,
    buffers: &mut Vec<Buffer>,
    sink: Sink,
) -> Result<()> {
    if buffers.len() < steps.len() {
        buffers.resize_with(steps.len(), Buffer::default);
    }
    let mut runner =
        Runner { steps, context, room: MOST_GROWTH * fragment.text.len() + 4096, sink };
    runner.run_from(0, fragment, runner.needed(fragment), buffers)
}

/// Gives the pieces that the steps leave of `text`, each with its ID if it is an added token.
pub fn pieces(steps: &[Step], text: &str, special: Special) -> Result<Vec<(String, Option<u32>)>> {
    let (context, mut pieces) = (Context::new(special, true), Vec::new());
    run(steps, Fragment::whole(text), &context, &mut Vec::new(), &mut |piece, id| {
        pieces.push((piece.text.into(), id));
        Ok(())
    })?;
    Ok(pieces)
}

struct Runner<'a> {
    steps: &'a [Step],
    context: &'a Context<'a>,
    /// Rewriting may add this many more bytes.
    room: usize,
    sink: Sink<'a>,
}

impl Runner<'_> {
    fn needed(&self, fragment: Fragment) -> u16 {
        self.context.triggers.map_or(u16::MAX, |triggers| triggers.of(self.steps, fragment.text))
    }

    /// Runs the steps from `depth` on, skipping those whose bit in `needed` is clear.
    fn run_from(
        &mut self,
        mut depth: usize,
        mut fragment: Fragment,
        needed: u16,
        buffers: &mut [Buffer],
    ) -> Result<()> {
        if fragment.text.is_empty() {
            return Ok(());
        }
        if fragment.text.len() > LONGEST_FRAGMENT {
            return Err(Error::TooLong);
        }
        let (steps, context) = (self.steps, self.context);
        context.stop.check()?;
        while let Some(idle) = steps.get(depth).filter(|_| needed >> depth.min(15) & 1 == 0) {
            // A split that finds nothing still makes both ends real.
            if matches!(idle, Step::Split(_)) {
                fragment = fragment.part(0..fragment.text.len());
            }
            depth += 1;
        }
        let (Some(step), [buffer, buffers @ ..]) = (steps.get(depth), buffers) else {
            return (self.sink)(fragment, None);
        };
        match step {
            Step::Normalize(normalizer) => {
                let limit = fragment.text.len() + self.room;
                let mut edit =
                    Editor::new(fragment, &mut buffer.rewritten, context.keeps_offsets, limit);
                normalizer.apply(&mut edit, context.escape)?;
                let result = edit.finish();
                self.room =
                    limit.checked_sub(result.text.len()).ok_or(Error::Growth)?.min(self.room);
                let unchanged =
                    std::ptr::eq(result.text, fragment.text) || depth + 1 == steps.len();
                // A rewrite may bring in characters that later steps act on.
                let needed = if unchanged { needed } else { self.needed(result) };
                self.run_from(depth + 1, result, needed, buffers)
            }
            Step::Split(splitter) => {
                splitter.apply(fragment.text, &mut buffer.window, &mut |range| {
                    self.run_from(depth + 1, fragment.part(range), needed, buffers)
                })
            }
            Step::Added(added) => {
                added.apply(fragment, context.special, context.protected, &mut |range, id| match id
                {
                    Some(_) => (self.sink)(fragment.part(range), id),
                    None => self.run_from(depth + 1, fragment.segment(range), needed, buffers),
                })
            }
        }
    }
}
