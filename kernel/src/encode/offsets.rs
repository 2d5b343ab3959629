//! This module turns tokens' positions in the queue into offsets in the original text, and numbers
//! their pieces. Positions are in bytes until `write`, which counts characters if the call asks.

use bytemuck::{Pod, Zeroable};

use super::input::{Part, Unit};
use super::output::Output;
use super::queue::Source;
use crate::fragment::{Offsets, mapped_offsets};
use crate::memory::Array;
use crate::model::{MARKS, NONE};
use crate::simd::Simd;
use crate::steps::LONGEST_FRAGMENT;

/// This bit is set in the end of a token that opens a piece.
pub const OPENS_PIECE: u32 = 1 << 31;
// No position in a fragment may reach the flag.
const _: () = assert!(LONGEST_FRAGMENT < OPENS_PIECE as usize);

/// This is a token as three cells. With the ID NONE it is no token, and only helps to number
/// pieces.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct TokenWithOffsets {
    pub id: u32,
    pub start: u32,
    pub end: u32,
}

/// A trim takes the white space at either end of a token out of its offsets.
pub struct Trim {
    /// Each token may lose so many characters at its start and at its end. 255 is any number.
    pub spaces: Array<[u8; 2]>,
    /// A single space that opens the text is kept.
    pub keep_first: bool,
}

impl Trim {
    #[inline]
    fn apply(
        &self,
        text: &str,
        id: u32,
        (mut start, mut end): (usize, usize),
        first: bool,
    ) -> (usize, usize) {
        let [mut leading, trailing] = self.spaces.get(id as usize).copied().unwrap_or([0; 2]);
        let Some(own) = text.get(start..end).filter(|_| leading | trailing != 0) else {
            return (start, end);
        };
        let single = leading == 1
            || leading == u8::MAX && own.chars().take_while(|c| c.is_whitespace()).count() == 1;
        if self.keep_first && first && single {
            leading = 0;
        }
        let most = |count: u8| if count == u8::MAX { usize::MAX } else { count as usize };
        let width = |c: char| c.is_whitespace().then(|| c.len_utf8());
        start += own.chars().take(most(leading)).map_while(width).sum::<usize>();
        end -= own.chars().rev().take(most(trailing)).map_while(width).sum::<usize>();
        (start, end.max(start))
    }
}

/// Turns the positions of one run's tokens into offsets in their part. `offsets` are the queue's.
#[inline]
pub fn map_to_source(tokens: &mut [TokenWithOffsets], source: Source, offsets: &[Offsets]) {
    if matches!(source, Source::Shifted(0)) {
        return;
    }
    for token in tokens {
        let (flag, end) = (token.end & OPENS_PIECE, token.end & !OPENS_PIECE);
        let mapped = match source {
            Source::Shifted(shift) => (token.start.wrapping_add(shift), end.wrapping_add(shift)),
            Source::Mapped(base, index) => mapped_offsets(
                &offsets[index..],
                (token.start - base) as usize,
                (end - base) as usize,
            ),
            Source::Added(whole) => whole,
            Source::NoOffsets | Source::RowEnd => return,
        };
        (token.start, token.end) = (mapped.0, mapped.1 | flag);
    }
}

/// This holds, for each 64 bytes of a text, which of them start a character and how many did
/// before. So a position in bytes becomes one in characters in constant time.
#[derive(Default)]
pub struct CharCounts(Vec<(u64, usize)>);

impl CharCounts {
    #[inline(always)]
    fn fill(&mut self, simd: impl Simd, text: &[u8]) {
        self.0.clear();
        let ((blocks, rest), mut last, mut before) = (text.as_chunks(), [0; 64], 0);
        last[..rest.len()].copy_from_slice(rest);
        for block in blocks.iter().chain([&last]) {
            let leads = !simd.test(block, 0x80) | simd.test(block, 0x40);
            self.0.push((leads, before));
            before += leads.count_ones() as usize;
        }
    }

    #[inline(always)]
    fn chars_before(&self, at: usize) -> usize {
        let (leads, before) = self.0[at / 64];
        before + (leads & !(u64::MAX << (at % 64))).count_ones() as usize
    }
}

/// Fills `out` from `tokens`, leaving out those that are NONE. Its row ends count `tokens` at
/// first, and are corrected. With `numbered`, each token gets the number of its piece.
#[inline(always)]
pub fn write(
    simd: impl Simd,
    parts: &[Part],
    tokens: &mut [TokenWithOffsets],
    (unit, numbered): (Unit, bool),
    trim: Option<&Trim>,
    char_counts: &mut CharCounts,
    out: &mut Output,
) {
    let mut first = 0;
    for (part, end) in parts.iter().zip(&mut out.ends) {
        let mut own = &mut tokens[std::mem::replace(&mut first, *end)..*end];
        if numbered {
            // A cell with neither a token nor the flag says that the next token opens a piece.
            let (mut number, mut ended) = (-1, false);
            for token in own.iter() {
                let opens = token.end & OPENS_PIECE != 0;
                number += i32::from(opens || ended);
                ended = token.id == NONE && !opens;
                out.piece_numbers.extend((token.id != NONE).then_some(number.max(0)));
            }
        }
        if own.iter().fold(false, |any, token| any | (token.id == NONE)) {
            let mut kept = 0;
            for at in 0..own.len() {
                own[kept] = own[at];
                kept += usize::from(own[at].id != NONE);
            }
            own = &mut own[..kept];
        }
        let bounds =
            |token: &TokenWithOffsets| (token.start as usize, (token.end & !OPENS_PIECE) as usize);
        if let Some(trim) = trim {
            for (at, token) in own.iter_mut().enumerate() {
                let first = part.opens && (at == 0 || token.start == 0);
                let (start, end) = trim.apply(part.text, token.id & !MARKS, bounds(token), first);
                (token.start, token.end) = (start as u32, end as u32);
            }
        }
        out.ids.extend(own.iter().map(|token| token.id));
        out.offsets.resize(out.ids.len(), [0; 2]);
        let counts = unit == Unit::Char && !part.text.is_ascii();
        if counts {
            char_counts.fill(simd, part.text.as_bytes());
        }
        for (place, token) in out.offsets[out.ids.len() - own.len()..].iter_mut().zip(own) {
            let (mut start, mut end) = bounds(token);
            if counts {
                (start, end) = (char_counts.chars_before(start), char_counts.chars_before(end));
            }
            *place = [(part.position + start) as i32, (part.position + end) as i32];
        }
        *end = out.ids.len();
    }
}
