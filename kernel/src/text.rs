//! This module reads a text in whichever form its owner holds it, and turns it into UTF-8 a portion
//! at a time. What it gives is always valid UTF-8; anything else is `Error::BadText`.

use std::ops::Range;

use crate::error::{Error, Result};

// `Text::utf8` reserves so many bytes for each unit, and the conversions do not check for room.
const LATIN1_BYTES: usize = 2;
const UCS2_BYTES: usize = 3;
const UCS4_BYTES: usize = 4;
const _: () = assert!('\u{ff}'.len_utf8() <= LATIN1_BYTES);
const _: () = assert!('\u{ffff}'.len_utf8() <= UCS2_BYTES);
const _: () = assert!(char::MAX.len_utf8() <= UCS4_BYTES);

/// A text is a row of *units*: bytes in the first two forms, and characters in the others.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Utf8(&'a str),
    /// These bytes are not yet known to be UTF-8.
    Bytes(&'a [u8]),
    // These are the four forms in which CPython stores a string.
    Ascii(&'a str),
    Latin1(&'a [u8]),
    Ucs2(&'a [u16]),
    Ucs4(&'a [u32]),
}

impl<'a> Text<'a> {
    /// Gives the number of units.
    pub fn len(&self) -> usize {
        match self {
            Self::Utf8(text) | Self::Ascii(text) => text.len(),
            Self::Bytes(units) | Self::Latin1(units) => units.len(),
            Self::Ucs2(units) => units.len(),
            Self::Ucs4(units) => units.len(),
        }
    }

    /// Tells whether a position in units is also one in characters.
    pub fn counts_chars(&self) -> bool {
        !matches!(self, Self::Utf8(_) | Self::Bytes(_))
    }

    /// Tells whether a position in units is also one in bytes of UTF-8.
    pub fn counts_bytes(&self) -> bool {
        matches!(self, Self::Utf8(_) | Self::Bytes(_) | Self::Ascii(_))
    }

    /// Gives the characters on either side of a position inside the text, if it lies between two.
    #[inline]
    pub fn around(&self, at: usize) -> Option<(char, char)> {
        let bytes = match *self {
            Self::Latin1(units) => return Some((units[at - 1].into(), units[at].into())),
            Self::Ucs2(units) => {
                return char::from_u32(units[at - 1].into()).zip(char::from_u32(units[at].into()));
            }
            Self::Ucs4(units) => {
                return char::from_u32(units[at - 1]).zip(char::from_u32(units[at]));
            }
            Self::Utf8(text) | Self::Ascii(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        };
        if let pair @ &[before, after] = &bytes[at - 1..=at]
            && pair.is_ascii()
        {
            return Some((before.into(), after.into()));
        }
        let after =
            bytes[at..bytes.len().min(at + 4)].utf8_chunks().next()?.valid().chars().next()?;
        let before = bytes[at.saturating_sub(4)..at]
            .utf8_chunks()
            .last()
            .filter(|chunk| chunk.invalid().is_empty())?;
        Some((before.valid().chars().next_back()?, after))
    }

    /// Gives the units of `range` as UTF-8: borrowed if they are that already, or else appended to
    /// `buffer`.
    pub fn utf8(&self, range: Range<usize>, buffer: &mut String) -> Result<Utf8<'a>> {
        let (start, len) = (buffer.len(), range.len());
        // SAFETY: each conversion has room for its longest result, writes only valid UTF-8, and
        // returns how much it wrote: nothing if it met a lone surrogate.
        let written = unsafe {
            let out = buffer.as_mut_vec();
            let mut room = |most: usize| {
                out.reserve(most);
                out.as_mut_ptr().add(start)
            };
            let written = match *self {
                Self::Utf8(text) | Self::Ascii(text) => return Ok(Utf8::Borrowed(&text[range])),
                Self::Bytes(bytes) if simdutf::validate_utf8(&bytes[range.clone()]) => {
                    return Ok(Utf8::Borrowed(str::from_utf8_unchecked(&bytes[range])));
                }
                Self::Bytes(_) => 0,
                Self::Latin1(units) => simdutf::convert_latin1_to_utf8(
                    units[range].as_ptr(),
                    len,
                    room(LATIN1_BYTES * len),
                ),
                // Two surrogates in a row are two characters here, not a pair.
                Self::Ucs2(units) if simdutf::count_utf16(&units[range.clone()]) != len => 0,
                Self::Ucs2(units) => simdutf::convert_utf16_to_utf8(
                    units[range].as_ptr(),
                    len,
                    room(UCS2_BYTES * len),
                ),
                Self::Ucs4(units) => simdutf::convert_utf32_to_utf8(
                    units[range].as_ptr(),
                    len,
                    room(UCS4_BYTES * len),
                ),
            };
            out.set_len(start + written);
            written
        };
        // Every unit gives at least one byte, so fewer means that the conversion failed.
        if written < len { Err(Error::BadText) } else { Ok(Utf8::Buffered(start..start + written)) }
    }
}

/// This is the result of `Text::utf8`. It holds a range and not a reference, so that the buffer can
/// grow while further texts are converted.
pub enum Utf8<'a> {
    Borrowed(&'a str),
    Buffered(Range<usize>),
}

impl<'a> Utf8<'a> {
    pub fn get(&self, buffer: &'a str) -> &'a str {
        match self {
            Self::Borrowed(text) => text,
            Self::Buffered(range) => &buffer[range.clone()],
        }
    }
}

/// A portion is the units of one text between two seams, or the whole text.
pub struct Portion {
    /// This is the text's index in the call.
    pub text: usize,
    pub range: Range<usize>,
    /// These two tell whether the portion starts its text, and whether it ends it.
    pub opens: bool,
    pub closes: bool,
}
