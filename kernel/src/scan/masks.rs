//! This module runs the grammars as bit arithmetic. Each variable is a mask with a bit for each
//! byte of a block: `letter & !after_letter`, for one, is the first byte of each run of letters.
//!
//! The masks settle what depends only on nearby characters. The rare rest (contractions, long
//! numbers, a case change after a caseless letter) is marked as *uncertain*, and `words` reads it
//! again. Marking too much costs only time.

use super::bits::{Shift, Spread};
use super::grammar::*;
use super::window::{Window, block, continuations};
use super::words;
use crate::simd::Simd;

impl Grammar {
    /// Sets the starts of a tagged window.
    #[inline(always)]
    pub fn find_starts(&self, simd: impl Simd, window: &mut Window) {
        match self.family {
            Family::Plain => Self { family: Family::Plain, ..*self }.mark(simd, window),
            Family::Caseless => Self { family: Family::Caseless, ..*self }.mark(simd, window),
            Family::Cased => Self { family: Family::Cased, ..*self }.mark(simd, window),
            Family::Staged => Self { family: Family::Staged, ..*self }.mark(simd, window),
            Family::Sparse => words::read_all(self, window),
        }
        if self.whole_ending && window.tags[window.len - 1] & SPACE != 0 {
            window.uncertain.push(window.len as u32);
        }
        if !window.uncertain.is_empty() {
            words::reread_uncertain(self, window);
        }
    }

    /// Sets the starts and the uncertain places. It is inlined with a constant family, so that each
    /// gets a loop of its own.
    #[inline(always)]
    fn mark(&self, simd: impl Simd, window: &mut Window) {
        let (mut shifts, mut spreads) = ([Shift::default(); 16], [Spread::default(); 3]);
        for base in (0..=window.len).step_by(64) {
            let (text, tags) = (block(&window.text, base), block(&window.tags, base));
            let next_tags = block(&window.tags, base + 1);
            // The calls of `after` come in one order for every block, so each keeps its own carry.
            let mut used = 0;
            let mut after = |bits| {
                used += 1;
                shifts[used - 1].after(bits)
            };
            // `wide` is every byte of a character beyond ASCII, and `inside` all but its first.
            let (wide, inside) = (simd.test(text, 0x80), continuations(simd, text));
            let (letter, number) = (simd.test(tags, LETTER), simd.test(tags, NUMBER));
            let (blank, newline) = (simd.test(tags, BLANK), simd.test(tags, NEWLINE));
            let (space, other) = (blank | newline, simd.test(tags, OTHER));
            let (after_letter, after_number) = (after(letter), after(number));
            let (after_plain_space, after_other) = (after(simd.equal(text, b' ')), after(other));
            let apostrophe = if self.contractions { simd.equal(text, b'\'') } else { 0 };

            // The last space of a run is found by looking one byte ahead, which fails for a wide
            // one.
            let mut before_taker = simd.test(next_tags, self.takes_space());
            let after_space = after(space);
            let mut uncertain = space & wide & !inside & after_space;
            // A number that may be longer than the limit is uncertain. This counts bytes, so wide
            // digits are marked sooner than they need be.
            let mut starts = match self.digits {
                0 => number & !after_number & !after_plain_space,
                1 => number,
                _ => {
                    let third = after(number & after_number) & number;
                    uncertain |= if self.digits == 2 { third } else { after(third) & number };
                    number & !after_number
                }
            };

            if self.family == Family::Plain {
                starts |= (letter & !after_letter | other & !after_other) & !after_plain_space;
                starts |= space & (!after_space | before_taker & !wide);
                uncertain |= apostrophe & starts;
            } else {
                let slash = if self.family == Family::Cased { simd.equal(text, b'/') } else { 0 };
                // A tail is the line ends, and in the cased family slashes, that symbols take after
                // them.
                let tail = spreads[0].along(newline & after_other, newline | slash);
                let (after_tail, after_newline) = (after(tail), after(newline));
                let other_starts = other & !tail & (!after_other | after_tail) & !after_plain_space;
                let letter_starts = letter & !after_letter & !(after_space & !after_newline);
                // A line of blanks belongs with the line ends around it.
                let indent = spreads[1].along(after_newline & !after_tail, blank);
                uncertain |= after(indent) & newline;

                if self.family == Family::Staged {
                    let (apart, ascii_letter) = (simd.test(tags, APART), letter & !wide);
                    // One ASCII symbol takes the ASCII letters after it, and no others.
                    let joined = spreads[2].along(after(other_starts & !wide), ascii_letter);
                    starts |= letter_starts & !joined | letter & wide & after(joined);
                    starts |= (apart ^ after(apart)) & simd.test(tags, 0xFF);
                    before_taker &= !simd.test(next_tags, APART);
                    uncertain |= simd.test(tags, ODD);
                } else {
                    // Letters belong to a lone symbol before them, however many bytes that has.
                    let prefix = spreads[2].along(after(other_starts), inside);
                    starts |= letter_starts & !after(other_starts | prefix);
                }
                starts |= other_starts | space & !tail & (!after_space | after_tail);
                starts |= blank & (after_newline | before_taker & !wide);

                if self.family == Family::Cased {
                    let (upper, lower) = (simd.test(tags, UPPER), simd.test(tags, LOWER));
                    starts |= upper & !lower & after(lower & !upper);
                    uncertain |= upper & !lower & after(upper & lower);
                    uncertain |= simd.test(tags, APART) & after_other | apostrophe & after_letter;
                } else {
                    uncertain |= apostrophe & starts;
                }
            }
            window.starts.push(starts & !inside);
            uncertain &= !inside;
            while uncertain != 0 {
                window.uncertain.push(base as u32 + uncertain.trailing_zeros());
                uncertain &= uncertain - 1;
            }
        }
    }
}
