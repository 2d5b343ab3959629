//! This module cuts inside a piece, where no merge of a byte-level BPE could join the two sides. The
//! sides then give the same tokens apart. A phrase of Chinese hardly ever comes twice, but the
//! words between such cuts do, so the cache can serve them:
//!
//! ```text
//! 今天|天气|很|好    if no merge joins 天 to 天, 气 to 很, or 很 to 好
//! ```
//!
//! Two neighbours that some merge may join have a *bond*. The tables may hold bonds that are not
//! there, which only passes over a cut. Two kinds of place are tried: between two *wide* characters,
//! U+3000 to U+FFFF, and between a word and an ASCII sign or space.

use super::bits::Shift;
use super::window::{Window, block};
use crate::memory::Array;
use crate::simd::Simd;

/// The table of wide characters has this many rows. The last byte of one character and all of the
/// next choose a row, and the other two bytes one of its 16 bits.
const ROWS: usize = 1 << 17;
/// After the rows come this many more, each for some characters that have a bond to any that follows.
const STICKY_ROWS: usize = 1 << 12;
const WIDE_LEADS: std::ops::RangeInclusive<u8> = 0xE3..=0xEF;
const CONTINUATIONS: std::ops::Range<u8> = 0x80..0xC0;

/// An empty table allows no cut of its kind.
pub struct Bonds {
    pub wide: Array<u16>,
    /// Each pair of bytes has one bit.
    pub bytes: Array<u64>,
}

/// Gives the row, the bit and the sticky row of two wide characters, from their six bytes.
#[inline(always)]
fn places(pair: u64) -> (usize, u16, usize) {
    let mix =
        |part: u32, len: usize| (part.wrapping_mul(0x9E37_79B1) >> (32 - len.ilog2())) as usize;
    let first = (pair as u32) << 8;
    (mix((pair >> 16) as u32, ROWS), 1 << (pair >> 8 & 15), ROWS + mix(first, STICKY_ROWS))
}

impl Bonds {
    /// Adds the cuts between wide characters to a window's starts.
    #[inline(always)]
    pub fn cut_wide(&self, simd: impl Simd, window: &mut Window) {
        let Some(table) = self.wide.first_chunk::<{ ROWS + STICKY_ROWS }>() else { return };
        let mut earlier = 0;
        for (base, starts) in (0..).step_by(64).zip(&mut window.starts) {
            let text = block(&window.text, base);
            // Such a character starts with the bits 1110, and then at least 0011.
            let three = simd.test(text, 0x80) & simd.test(text, 0x40) & simd.test(text, 0x20);
            let later = simd.test(text, 0x0C) | simd.test(text, 2) & simd.test(text, 1);
            let leads = three & !simd.test(text, 0x10) & later;
            let mut left = leads & (leads << 3 | std::mem::replace(&mut earlier, leads) >> 61);
            let mut cuts = 0;
            while left != 0 {
                let at = left.trailing_zeros() as usize;
                left &= left - 1;
                let pair = window.text[base + at - 3..].first_chunk().expect("a window is padded");
                let (row, bit, sticky) = places(u64::from_le_bytes(*pair));
                cuts |= u64::from(table[row] & bit | table[sticky] == 0) << at;
            }
            *starts |= cuts;
        }
    }

    /// Adds the cuts after words, for a pattern whose pieces may be whole phrases. `cuts` gets the
    /// number of the word before each.
    #[inline(always)]
    pub fn cut_after_words(&self, simd: impl Simd, window: &mut Window, cuts: &mut Vec<u32>) {
        const IN_WORD: [u8; 128] = {
            let (mut table, mut byte) = ([0; 128], 0u8);
            while byte < 128 {
                table[byte as usize] = byte.is_ascii_alphanumeric() as u8;
                byte += 1;
            }
            table
        };
        let Some(table) = self.bytes.first_chunk::<1024>() else { return };
        let (mut shift, len, mut words) = (Shift::default(), window.len, 0);
        window.starts[0] &= !1;
        for (base, starts) in (0..).step_by(64).zip(&mut window.starts) {
            let text = block(&window.text, base);
            let word = simd.test(&simd.look_up(text, &IN_WORD), 1) | simd.test(text, 0x80);
            let within = if len - base < 64 { !(u64::MAX << (len - base)) } else { u64::MAX };
            let mut left = shift.after(word) & !word & !*starts & within;
            let mut own = 0;
            while left != 0 {
                let at = left.trailing_zeros() as usize;
                left &= left - 1;
                let pair = usize::from(window.text[base + at - 1]) << 8 | usize::from(text[at]);
                own |= (!table[pair / 64] >> (pair % 64) & 1) << at;
            }
            *starts |= own;
            while own != 0 {
                cuts.push(words + (*starts & !own & (own - 1)).count_ones());
                own &= own - 1;
            }
            words += starts.count_ones();
        }
    }
}

/// Makes the table of wide characters. `joined` has the two texts of each merge.
///
/// `whole` has the tokens that only a whole piece gives. Such a one must not be cut, and no cut may
/// leave a word that spells one. So it has bonds within it and at both ends.
pub fn wide_bonds<'a>(
    joined: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    whole: impl Iterator<Item = &'a [u8]>,
) -> Vec<u16> {
    let mut table = vec![0; ROWS + STICKY_ROWS];
    for (left, right) in joined {
        add_bonds(&mut table, left, right);
    }
    for text in whole {
        (0..text.len()).for_each(|at| add_bonds(&mut table, &text[..at], &text[at..]));
        if let Some(&[lead, second, third]) =
            text.last_chunk().filter(|c| WIDE_LEADS.contains(&c[0]))
        {
            table[places(u32::from_le_bytes([lead, second, third, 0]).into()).2] = u16::MAX;
        }
    }
    table
}

/// Sets the bond of every two wide characters that could end with `left` and start with `right`.
/// Either text may have only part of its character, or none of it.
fn add_bonds(table: &mut [u16], left: &[u8], right: &[u8]) {
    let continues = |byte: &u8| CONTINUATIONS.contains(byte);
    let own = |byte: Option<&u8>| byte.map_or(CONTINUATIONS, |&byte| byte..byte.saturating_add(1));
    let Some(&lead) = right.first().filter(|lead| WIDE_LEADS.contains(lead)) else { return };
    let mut back = left.iter().rev();
    let (third, second, first) = (back.next(), back.next(), back.next());
    if !(third.is_none_or(continues)
        && second.is_none_or(continues)
        && first.is_none_or(|lead| WIDE_LEADS.contains(lead)))
    {
        return;
    }
    let bits = second.map_or(u16::MAX, |&byte| places(u64::from(byte) << 8).1);
    for third in own(third) {
        for fifth in own(right.get(1)) {
            for sixth in own(right.get(2)) {
                table[places(u64::from_le_bytes([0, 0, third, lead, fifth, sixth, 0, 0])).0] |=
                    bits;
            }
        }
    }
}
