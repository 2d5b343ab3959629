//! Runs a piece through a list of steps, depth first, so that nothing is stored between them.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use crate::chars::Escape;
use crate::error::{Error, Result, Stop};
use crate::fragment::{Editor, Fragment, Offsets, Rewritten};
use crate::normalize::Normalizer;
use crate::scan::Window;
use crate::split::{Added, Special, Splitter};

pub enum Step {
    Normalize(Normalizer),
    Split(Splitter),
    Added(Added),
}

impl Step {
    /// False only if the step leaves whole any piece all of whose characters give false.
    fn may_act_on(&self, c: char) -> bool {
        match self {
            Self::Normalize(normalizer) => normalizer.may_act_on(c),
            Self::Split(Splitter::Pattern { matcher, invert: false, .. }) => matcher.may_start(c),
            _ => true,
        }
    }
}

/// For each common character, once it has been met: one bit for each of a list's first steps that
/// may act on it. So one pass over a word finds the few steps that it needs.
pub struct Triggers(Box<[AtomicU16]>);

impl Triggers {
    const KNOWN: u16 = 1 << 15;

    pub fn new() -> Self {
        Self(bytemuck::zeroed_slice_box(0x10000))
    }

    /// The top bit is always set, and stands for all later steps.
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

/// The options of one call that the steps depend on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub special: Special,
    pub protected: &'a [Offsets],
    /// Follow each byte back to the original text.
    pub keeps_offsets: bool,
    pub escape: Escape,
    pub stop: &'a Stop,
    /// Of the steps that are run, if it pays to skip them.
    pub triggers: Option<&'a Triggers>,
}

impl Context<'_> {
    pub fn new(special: Special, keeps_offsets: bool) -> Self {
        let (escape, stop) = (Escape(None), Stop::never());
        Self { special, protected: &[], keeps_offsets, escape, stop, triggers: None }
    }
}

/// One step's working memory.
#[derive(Default)]
pub struct Buffer {
    rewritten: Rewritten,
    window: Window,
}

/// Takes each piece that the steps leave, with its ID if it is an added token.
pub type Sink<'a> = &'a mut dyn FnMut(Fragment, Option<u32>) -> Result<()>;

/// Positions are 32 bits wide, and signed once they reach Python.
pub const LONGEST_FRAGMENT: usize = i32::MAX as usize - (1 << 20);

const MOST_GROWTH: usize = 100;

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

/// The pieces that the steps leave of `text`, each with its ID if it is an added token.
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
    /// How many more bytes rewriting may add.
    room: usize,
    sink: Sink<'a>,
}

impl Runner<'_> {
    fn needed(&self, fragment: Fragment) -> u16 {
        self.context.triggers.map_or(u16::MAX, |triggers| triggers.of(self.steps, fragment.text))
    }

    /// Runs the steps from `depth` on.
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
