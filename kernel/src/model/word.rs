//! These two models only look text up in the vocabulary. A piece that they cannot cover is unknown
//! as a whole.

use super::token::{NONE, Token};
use super::trie::Trie;
use super::unknown::Unknown;
use crate::error::Result;

/// This model gives one token for each piece.
pub struct WordLevel {
    pub trie: Trie,
    pub unknown: Unknown,
}

impl WordLevel {
    pub fn encode(&self, piece: &str, no_special: bool, tokens: &mut Vec<Token>) -> Result<()> {
        let Some(id) = self.trie.get(piece.as_bytes(), no_special) else {
            return self.unknown.push(piece, 0..piece.len(), tokens);
        };
        tokens.push(Token::new(id, 0..piece.len()));
        Ok(())
    }

    /// Leaves the first of each run of unknown tokens, and makes the others NONE.
    pub fn fuse(&self, row: &mut [u32]) {
        let mut after_unknown = false;
        for id in row {
            let unknown = *id == self.unknown.id;
            if std::mem::replace(&mut after_unknown, unknown) && unknown {
                *id = NONE;
            }
        }
    }
}

/// This model takes the longest token again and again: "unfit" may give "un", "##fit". One failure
/// makes the whole piece unknown.
pub struct WordPiece {
    pub trie: Trie,
    /// The tokens that continue a piece lie below this node, which their prefix (such as "##")
    /// leads to.
    pub continuation: Option<u32>,
    /// A longer piece is unknown.
    pub max_chars: usize,
    pub unknown: Unknown,
}

impl WordPiece {
    pub fn encode(&self, piece: &str, no_special: bool, tokens: &mut Vec<Token>) -> Result<()> {
        let too_long = piece.len() > self.max_chars && piece.chars().count() > self.max_chars;
        let (first, mut at) = (tokens.len(), 0);
        let mut node = Some(self.trie.root()).filter(|_| !too_long);
        while at < piece.len() {
            let rest = &piece.as_bytes()[at..];
            let Some((len, id)) =
                node.and_then(|node| self.trie.prefixes(node, rest, no_special).last())
            else {
                tokens.truncate(first);
                return self.unknown.push(piece, 0..piece.len(), tokens);
            };
            tokens.push(Token::new(id, at..at + len));
            (at, node) = (at + len, self.continuation);
        }
        Ok(())
    }
}
