//! This module encodes an enormous piece a window at a time, so that it needs no symbol for each of
//! its bytes.
//!
//! It rests on the fact that `merger` uses for a long run: a sequence of tokens is the answer
//! exactly when every two neighbours in it, merged on their own, come out as they are. So a window
//! is cut some tokens before its end, and the next must start with the very token that followed.

use super::start::Start;
use super::{Bpe, Scratch};
use crate::error::{Result, Stop};
use crate::model::token::{NONE, Token};
use crate::model::work::Work;

const WINDOW: usize = 64 << 10;
/// The end of a window seldom changes more than a few tokens, so this many before it are safe to try.
const MARGIN: usize = 32;

/// A window starts at a cut.
#[derive(Clone, Copy)]
struct Cut {
    at: usize,
    /// So many IDs come before it.
    ids: usize,
    /// The window must start with this ID, of this length.
    token: (u32, u32),
}

impl Bpe {
    /// Tells whether merging is all that decides the tokens, and they come in the order of the text.
    pub fn can_take_windows(&self) -> bool {
        let has_all_bytes = !self.unknown.bytes.contains(&NONE);
        let is_plain =
            self.events.is_none() && self.rejoins.is_none() && self.supermerges.is_none();
        // A window's first symbol would lack the prefix, so it could never agree with the last one.
        let has_prefix = matches!(&self.start, Start::Chars(chars) if !chars.prefix.is_empty());
        is_plain
            && !has_prefix
            && self.undo.is_empty()
            && (has_all_bytes || self.unknown.id == NONE)
    }

    /// Appends the IDs of a piece. `work` has the options, and no pieces.
    pub fn encode_long(
        &self,
        piece: &str,
        work: &mut Work,
        stop: &Stop,
        scratch: &mut Scratch,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        if let Some(id) = self.whole.get(piece.as_bytes(), work.no_special) {
            ids.push(id);
            return Ok(());
        }
        let start = Cut { at: 0, ids: ids.len(), token: (NONE, 0) };
        let (mut cuts, mut size) = (Vec::<Cut>::new(), WINDOW);
        loop {
            let cut = cuts.last().copied().unwrap_or(start);
            let window = &piece[cut.at..piece.ceil_char_boundary(cut.at + size)];
            work.clear();
            work.push(window, true);
            self.encode(work, stop, scratch)?;
            let tokens = &work.tokens[..];
            let agrees = |first: &Token| (first.id, first.end) == cut.token && first.start == 0;
            if !cuts.is_empty() && !tokens.first().is_some_and(agrees) {
                // What follows has changed even that token, so a larger window starts further back.
                cuts.pop();
                size = 2 * (cut.at + size - cuts.last().unwrap_or(&start).at);
                continue;
            }
            ids.truncate(cut.ids);
            if cut.at + window.len() == piece.len() {
                ids.extend(tokens.iter().map(|token| token.id));
                return Ok(());
            }
            // A fused unknown token hides where its symbols end.
            let is_clear = |token: Token| !(self.unknown.fuse && token.id == self.unknown.id);
            let can_cut = |&index: &usize| {
                let (before, after) = (tokens[index - 1], tokens[index]);
                let is_seam =
                    before.end == after.start && window.is_char_boundary(after.start as usize);
                is_seam && is_clear(before) && is_clear(after)
            };
            let Some(index) = (1..tokens.len().saturating_sub(MARGIN)).rfind(can_cut) else {
                size *= 2;
                continue;
            };
            let Token { id, start, end } = tokens[index];
            ids.extend(tokens[..index].iter().map(|token| token.id));
            cuts.push(Cut {
                at: cut.at + start as usize,
                ids: ids.len(),
                token: (id, end - start),
            });
            size = WINDOW;
        }
    }
}
