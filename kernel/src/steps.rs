//! Runs a piece through a list of steps, depth first, so that nothing is stored between them.

use crate::chars::Escape;
use crate::error::{Error, Result, Stop};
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
    pub stop: &'a Stop,
}

impl Context<'_> {
    pub fn new(special: Special, track: bool) -> Self {
        Self { special, protected: &[], track, escape: Escape(None), stop: Stop::never() }
    }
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

const MOST_GROWTH: usize = 100;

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
    let room = &mut (MOST_GROWTH * piece.text.len() + 4096);
    descend(steps, piece, context, room, buffers, sink)
}

/// The pieces that the steps leave of `text`, each with its ID if it is an added token.
pub fn pieces(steps: &[Step], text: &str, special: Special) -> Result<Vec<(String, Option<u32>)>> {
    let (context, mut pieces) = (Context::new(special, true), Vec::new());
    run(steps, Piece::whole(text), &context, &mut Vec::new(), &mut |piece, id| {
        pieces.push((piece.text.into(), id));
        Ok(())
    })?;
    Ok(pieces)
}

/// `room` is how many more bytes rewriting may add.
fn descend(
    steps: &[Step],
    piece: Piece,
    context: &Context,
    room: &mut usize,
    buffers: &mut [Buffer],
    sink: Sink,
) -> Result<()> {
    if piece.text.is_empty() {
        return Ok(());
    }
    if piece.text.len() > LONGEST_PIECE {
        return Err(Error::TooLong);
    }
    context.stop.check()?;
    let ([step, steps @ ..], [buffer, buffers @ ..]) = (steps, buffers) else {
        return sink(piece, None);
    };
    match step {
        Step::Normalize(normalizer) => {
            let limit = piece.text.len() + *room;
            let mut edit = Editor::new(piece, &mut buffer.rewritten, context.track, limit);
            normalizer.apply(&mut edit, context.escape)?;
            let result = edit.finish();
            *room = limit.checked_sub(result.text.len()).ok_or(Error::Growth)?.min(*room);
            descend(steps, result, context, room, buffers, sink)
        }
        Step::Split(splitter) => splitter.apply(piece.text, &mut buffer.window, &mut |range| {
            descend(steps, piece.part(range), context, room, buffers, sink)
        }),
        Step::Added(added) => {
            added.apply(piece, context.special, context.protected, &mut |range, id| match id {
                Some(_) => sink(piece.part(range), id),
                None => descend(steps, piece.segment(range), context, room, buffers, sink),
            })
        }
    }
}
