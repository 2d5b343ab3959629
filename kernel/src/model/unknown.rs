//! This module decides what stands for text that has no token: the tokens of its bytes if all of
//! them exist, or else the unknown token.

use std::ops::Range;

use super::token::{NONE, Token};
use crate::error::{Error, Result};
use crate::memory::Array;

/// This describes what stands for text that has no token.
pub struct Unknown {
    /// This is the unknown token, or NONE if the model has none.
    pub id: u32,
    /// A run of unknown text gives one token.
    pub fuse: bool,
    /// Each byte has its token here. It is empty if there is no byte fallback.
    pub bytes: Array<u32>,
}

impl Unknown {
    /// Gives the byte tokens that spell `text`, if all of them exist.
    pub fn spelled(&self, text: &[u8]) -> Option<impl DoubleEndedIterator<Item = u32>> {
        let ids = text.iter().map(|&byte| self.bytes.get(byte as usize).copied().unwrap_or(NONE));
        ids.clone().all(|id| id != NONE).then_some(ids)
    }

    /// Gives the unknown token for `range`, if the model has one.
    pub fn token(&self, range: Range<usize>) -> Result<Token> {
        if self.id == NONE { Err(Error::NoUnknown) } else { Ok(Token::new(self.id, range)) }
    }

    /// Appends the byte tokens of `piece[range]`, or else the unknown token.
    pub fn push(&self, piece: &str, range: Range<usize>, tokens: &mut Vec<Token>) -> Result<()> {
        match self.spelled(&piece.as_bytes()[range.clone()]) {
            Some(ids) => tokens.extend(ids.map(|id| Token::new(id, range.clone()))),
            None => tokens.push(self.token(range)?),
        }
        Ok(())
    }
}
