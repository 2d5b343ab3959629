//! Runs a piece through a list of steps, depth first, so that nothing is stored between them.

use crate::chars::Escape;
use crate::error::{Error, Result};
use crate::normalize::Normalizer;
use crate::piece::{Editor, Piece, Rewritten, Span};
use crate::scan::Window;
use crate::split::{Added, Special, Splitter};

pub enum Step {
    Normalize(Normalizer),
    Split(Splitter),
    Added(Added),
}

/// The options of one call that the steps depend on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub special: Special,
    pub protected: &'a [Span],
    /// Follow each byte back to the original text.
    pub track: bool,
    pub escape: Escape,
}

/// One step's working memory.
#[derive(Default)]
pub struct Buffer {
    rewritten: Rewritten,
    window: Window,
}

/// Takes each piece that the steps leave, with its ID if it is an added token.
pub type Sink<'a> = &'a mut dyn FnMut(Piece, Option<u32>) -> Result<()>;

/// Positions are 32 bits wide, and signed once they reach Python.
pub const LONGEST_PIECE: usize = i32::MAX as usize - (1 << 20);

pub fn run(
    steps: &[Step],
    piece: Piece,
    context: &Context,
    buffers: &mut Vec<Buffer>,
    sink: Sink,
) -> Result<()> {
    if buffers.len() < steps.len() {
        buffers.resize_with(steps.len(), Buffer::default);
    }
    descend(steps, piece, context, buffers, sink)
}

fn descend(
    steps: &[Step],
    piece: Piece,
    context: &Context,
    buffers: &mut [Buffer],
    sink: Sink,
) -> Result<()> {
    if piece.text.is_empty() {
        return Ok(());
    }
    if piece.text.len() > LONGEST_PIECE {
        return Err(Error::TooLong);
    }
    let ([step, steps @ ..], [buffer, buffers @ ..]) = (steps, buffers) else {
        return sink(piece, None);
    };
    match step {
        Step::Normalize(normalizer) => {
            let mut edit = Editor::new(piece, &mut buffer.rewritten, context.track);
            normalizer.apply(&mut edit, context.escape)?;
            descend(steps, edit.finish(), context, buffers, sink)
        }
        Step::Split(splitter) => splitter.apply(piece.text, &mut buffer.window, &mut |range| {
            descend(steps, piece.part(range), context, buffers, sink)
        }),
        Step::Added(added) => {
            added.apply(piece, context.special, context.protected, &mut |range, id| match id {
                Some(_) => sink(piece.part(range), id),
                None => descend(steps, piece.segment(range), context, buffers, sink),
            })
        }
    }
}
