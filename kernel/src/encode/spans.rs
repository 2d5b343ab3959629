//! Turns tokens' positions in the queue into spans of the original text, and numbers their words.

use super::queue::Source;
use super::{Output, Part};
use crate::memory::Array;
use crate::model::{MARKS, NONE};
use crate::piece::{Span, mapped_span};

/// Set in the end of a token that opens a pre-token.
pub const OPENS_WORD: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub struct Traced {
    pub id: u32,
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Byte,
    Char,
}

/// Takes the white space at either end of a token out of its span.
pub struct Trim {
    /// How many characters may go at the start and at the end of each token. 255 is any number.
    pub spaces: Array<[u8; 2]>,
    /// Except a single space that opens the text.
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

#[inline]
pub fn map_to_source(tokens: &mut [Traced], source: Source, spans: &[Span]) {
    for token in tokens {
        let (flag, end) = (token.end & OPENS_WORD, token.end & !OPENS_WORD);
        let span = match source {
            Source::Shifted(shift) => (token.start.wrapping_add(shift), end.wrapping_add(shift)),
            Source::Mapped(base, index) => {
                mapped_span(&spans[index..], (token.start - base) as usize, (end - base) as usize)
            }
            Source::Added(span) => span,
            Source::Untraced | Source::RowEnd => return,
        };
        (token.start, token.end) = (span.0, span.1 | flag);
    }
}

/// For each 64 bytes of a text: which of them start a character, and how many did before.
#[derive(Default)]
pub struct Ranks(Vec<(u64, usize)>);

impl Ranks {
    fn fill(&mut self, text: &[u8]) {
        self.0.clear();
        let mut before = 0;
        for chunk in text.chunks(64).chain([&[][..]]) {
            let leads = chunk
                .iter()
                .rev()
                .fold(0, |bits, &byte| bits << 1 | u64::from(byte as i8 >= -0x40));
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

/// Fills `out` from `tokens`. Its row ends count those, and are corrected.
pub fn write(
    parts: &[Part],
    tokens: &[Traced],
    unit: Unit,
    trim: Option<&Trim>,
    ranks: &mut Ranks,
    out: &mut Output,
) {
    let mut first = 0;
    for (part, end) in parts.iter().zip(&mut out.ends) {
        let counts = unit == Unit::Char && !part.text.is_ascii();
        if counts {
            ranks.fill(part.text.as_bytes());
        }
        let (row_start, mut word) = (out.ids.len(), -1);
        for token in &tokens[std::mem::replace(&mut first, *end)..*end] {
            word += i32::from(token.end & OPENS_WORD != 0);
            if token.id == NONE {
                continue;
            }
            let mut span = (token.start as usize, (token.end & !OPENS_WORD) as usize);
            if let Some(trim) = trim {
                span = trim.apply(
                    part.text,
                    token.id & !MARKS,
                    span,
                    part.opens && (out.ids.len() == row_start || span.0 == 0),
                );
            }
            if counts {
                span = (ranks.chars_before(span.0), ranks.chars_before(span.1));
            }
            out.ids.push(token.id);
            out.spans.push([(part.position + span.0) as i32, (part.position + span.1) as i32]);
            out.words.push(word.max(0));
        }
        *end = out.ids.len();
    }
}
