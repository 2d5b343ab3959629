//! This module makes the symbols that a piece starts from: one for each byte, or for each
//! character.
//!
//! Over bytes there is a shortcut. A character of two or three bytes starts as one symbol, if
//! `build` has shown that its bytes would merge into that anyway between such neighbours.

use crate::memory::Array;
use crate::model::token::{NONE, Token};
use crate::model::trie::Trie;
use crate::model::unknown::Unknown;
use crate::model::work::Work;

/// This is the symbol of a byte or character with no token, when that is only settled after
/// merging.
const UNKNOWN_SYMBOL: u32 = NONE - 1;

pub enum Start {
    Bytes(Box<Bytes>),
    Chars(Chars),
}

pub struct Bytes {
    /// Each byte has its symbol: NONE if it is dropped at once, `UNKNOWN_SYMBOL` if only after
    /// merging.
    symbols: [u32; 256],
    /// A character whose bytes merge with each other before anything else has here the symbol that
    /// they become, and the classes of byte before (low half) and after it that could interfere.
    chars: Array<[u32; 2]>,
    /// Each byte has its `neighbour_class`.
    classes: [u32; 256],
    /// No ASCII byte is dropped.
    complete: bool,
}

/// Gives the class of a byte before a character (low half), and after one (high half), as bits.
/// Bytes that share a class only make the shortcut apply less often.
pub fn neighbour_class(byte: u8) -> u32 {
    let (before, after) = match byte {
        b' ' => (0, 0),
        ..0x80 => (1, 0),
        _ => (2 + byte % 14, 1 + byte % 15),
    };
    1 << before | 1 << (16 + after)
}

pub struct Chars {
    /// Each character of the Basic Multilingual Plane has its symbol here, or NONE to consult
    /// `all`.
    pub common: Array<u32>,
    /// This has every symbol that a piece can start from, with its affixes.
    pub all: Trie,
    /// Every character but a piece's first takes the prefix, and its last takes the suffix.
    pub prefix: String,
    pub suffix: String,
    /// Characters with no symbol are left to be settled after merging.
    pub late: bool,
}

impl Start {
    #[inline]
    pub fn push(&self, piece: &str, work: &Work, unknown: &Unknown, out: &mut Vec<Token>) {
        match self {
            Self::Bytes(bytes) if work.escape.0.is_some() => {
                for (at, c) in piece.char_indices() {
                    match work.escape.byte(c) {
                        Some(byte) => bytes.push_byte(byte, at, c.len_utf8(), out),
                        None => (at..at + c.len_utf8())
                            .for_each(|at| bytes.push_byte(piece.as_bytes()[at], at, 1, out)),
                    }
                }
            }
            Self::Bytes(bytes) => bytes.push(piece.as_bytes(), out),
            Self::Chars(chars) => chars.push(piece, work.no_special, unknown, out),
        }
    }
}

impl Bytes {
    pub fn new(symbols: [u32; 256], chars: Array<[u32; 2]>, late: bool) -> Self {
        // A dropped byte lets whatever lies beyond it become the neighbour.
        let class = |byte: usize| {
            if symbols[byte] == NONE { u32::MAX } else { neighbour_class(byte as u8) }
        };
        let classes = std::array::from_fn(class);
        Self {
            symbols: symbols.map(|id| if late && id == NONE { UNKNOWN_SYMBOL } else { id }),
            chars,
            classes,
            complete: !symbols[..128].contains(&NONE),
        }
    }

    #[inline(always)]
    fn push_byte(&self, byte: u8, at: usize, len: usize, out: &mut Vec<Token>) {
        if self.symbols[byte as usize] != NONE {
            out.push(Token::new(self.symbols[byte as usize], at..at + len));
        }
    }

    #[inline]
    fn push(&self, piece: &[u8], out: &mut Vec<Token>) {
        if self.complete && piece.is_ascii() {
            let symbol = |(at, &byte)| Token::new(self.symbols[usize::from(byte)], at..at + 1);
            return out.extend(piece.iter().enumerate().map(symbol));
        }
        let class = |at: usize| piece.get(at).map_or(0, |&byte| self.classes[byte as usize]);
        let mut at = 0;
        while let Some(&byte) = piece.get(at) {
            if byte >= 0xC0 {
                let (code, width) =
                    decode([byte, piece[at + 1], piece.get(at + 2).copied().unwrap_or(0), 0]);
                let [id, conflicts] = self.chars.get(code as usize).copied().unwrap_or([NONE; 2]);
                let neighbours = class(at.wrapping_sub(1)) & 0xFFFF | class(at + width) & !0xFFFF;
                if id != NONE && conflicts & neighbours == 0 {
                    out.push(Token::new(id, at..at + width));
                    at += width;
                    continue;
                }
            }
            self.push_byte(byte, at, 1, out);
            at += 1;
        }
    }
}

/// Gives the code point and width of the character of two to four bytes that `bytes` starts with.
#[inline(always)]
fn decode(bytes: [u8; 4]) -> (u32, usize) {
    let packed = u32::from_be_bytes(bytes);
    let width = packed.leading_ones().clamp(2, 4);
    let rest = (packed >> 4 & 0x3F000) | (packed >> 2 & 0xFC0) | (packed & 0x3F);
    let lead = packed >> 24 & 0x7F >> width;
    ((lead << 18 | rest) >> (6 * (4 - width)), width as usize)
}

impl Chars {
    #[inline]
    fn push(&self, piece: &str, no_special: bool, unknown: &Unknown, out: &mut Vec<Token>) {
        // An unknown waits for the next known symbol, so bytes that follow it come out before it.
        let mut waiting: Option<Token> = None;
        for (at, c) in piece.char_indices() {
            let range = at..at + c.len_utf8();
            if let Some(&id) =
                self.common.get(c as usize).filter(|&&id| id != NONE && waiting.is_none())
            {
                out.push(Token::new(id, range));
                continue;
            }
            let prefix = if at > 0 { &self.prefix[..] } else { "" };
            let suffix = if range.end == piece.len() { &self.suffix[..] } else { "" };
            let affixed;
            let text = if prefix.is_empty() && suffix.is_empty() {
                piece[range.clone()].as_bytes()
            } else {
                affixed = [prefix, &piece[range.clone()], suffix].concat();
                affixed.as_bytes()
            };
            if let Some(id) = self.all.get(text, no_special).or(self.late.then_some(UNKNOWN_SYMBOL))
            {
                out.extend(waiting.take());
                out.push(Token::new(id, range));
            } else if let Some(ids) = unknown.spelled(text) {
                out.extend(ids.map(|id| Token::new(id, range.clone())));
            } else if let Some(run) = waiting.as_mut().filter(|_| unknown.fuse) {
                run.end = range.end as u32;
            } else if unknown.id != NONE {
                out.extend(waiting.replace(Token::new(unknown.id, range)));
            }
        }
        out.extend(waiting);
    }
}
