//! This module reads and writes Python strings where they lie.
//!
//! The stable ABI offers only a UTF-8 copy, made under the interpreter's lock and kept for the
//! string's lifetime. Reading the characters in place lets every thread convert its own share. The
//! layout is used only on the versions that are known to have it, and only once sample strings of
//! every kind read back right; otherwise the copy is used.

use std::mem::offset_of;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyString};

use super::failure::failure;
use super::interpreter::has_known_layouts;
use crate::error::Error;
use crate::text::Text;

/// Every CPython string starts with this.
#[repr(C)]
struct Header {
    object: ffi::PyObject,
    length: isize,
    hash: isize,
    /// From the lowest, its bits are two for interning, three for the unit's width, "compact",
    /// "ASCII".
    state: u8,
}

// CPython puts the state straight after the length and the hash, with no padding.
const _: () =
    assert!(offset_of!(Header, state) == size_of::<ffi::PyObject>() + 2 * size_of::<isize>());

/// This says at which byte the characters of an ASCII string start, and those of any other.
#[derive(Clone, Copy)]
struct StringLayout {
    ascii_start: usize,
    other_start: usize,
}

impl StringLayout {
    #[inline]
    fn get(py: Python) -> Option<Self> {
        static LAYOUT: PyOnceLock<Option<StringLayout>> = PyOnceLock::new();
        *LAYOUT.get_or_init(py, || Self::find(py))
    }

    fn find(py: Python) -> Option<Self> {
        has_known_layouts(py).then_some(())?;
        let samples = ["plain text", "très bien", "中文 text", "🙂 text"]
            .map(|text| (text, PyString::new(py, text)));
        // Both of the first samples have one byte for each character and a final NUL. The rest of
        // their size is the header.
        let header = |(text, string): &(&str, Bound<PyString>)| {
            let size: usize = string.call_method0("__sizeof__").ok()?.extract().ok()?;
            size.checked_sub(text.chars().count() + 1)
        };
        let layout = Self { ascii_start: header(&samples[0])?, other_start: header(&samples[1])? };
        let reads_back = |(text, string): &(&str, Bound<PyString>)| {
            let mut buffer = String::new();
            let read = layout.read(string).filter(|read| read.len() == text.chars().count());
            read.and_then(|read| read.utf8(0..read.len(), &mut buffer).ok())
                .is_some_and(|utf8| utf8.get(&buffer) == *text)
        };
        samples.iter().all(reads_back).then_some(layout)
    }

    /// Gives a string's characters in place, unless it is not compact.
    #[inline]
    fn read<'a>(self, string: &'a Bound<PyString>) -> Option<Text<'a>> {
        use std::slice::from_raw_parts;
        // SAFETY: a compact string is a Header and, at the offsets that `find` measured and
        // checked, `length` aligned units of its width, which never change while it is borrowed.
        unsafe {
            let header = string.as_ptr().cast::<Header>();
            let (len, start) = ((*header).length as usize, header.cast::<u8>());
            Some(match (*header).state >> 2 & 0b11111 {
                0b11001 => Text::Ascii(str::from_utf8_unchecked(from_raw_parts(
                    start.add(self.ascii_start),
                    len,
                ))),
                0b01001 => Text::Latin1(from_raw_parts(start.add(self.other_start), len)),
                0b01010 => Text::Ucs2(from_raw_parts(start.add(self.other_start).cast(), len)),
                0b01100 => Text::Ucs4(from_raw_parts(start.add(self.other_start).cast(), len)),
                _ => return None,
            })
        }
    }
}

/// Gives the text of a `str` or `bytes`. `index` is its place in the call, for errors.
#[inline]
pub fn text<'a>(object: &'a Bound<PyAny>, index: usize) -> PyResult<Text<'a>> {
    if let Ok(string) = object.cast::<PyString>() {
        return match StringLayout::get(object.py()).and_then(|layout| layout.read(string)) {
            Some(text) => Ok(text),
            None => string.to_str().map(Text::Utf8).map_err(|_| failure(index, Error::BadText)),
        };
    }
    object
        .cast::<PyBytes>()
        .map(|bytes| Text::Bytes(bytes.as_bytes()))
        .map_err(|_| PyTypeError::new_err(index))
}

/// Makes the string of some UTF-8. `errors` names the handler for bytes that are not that.
pub fn string<'py>(
    py: Python<'py>,
    bytes: &[u8],
    errors: &Bound<'py, PyString>,
) -> PyResult<Bound<'py, PyAny>> {
    // Windows does not offer the function to a module for the stable ABI.
    #[cfg(unix)]
    if let Some(layout) = StringLayout::get(py)
        && let highest @ 0x80.. = bytes.iter().fold(0, |highest, &byte| byte.max(highest))
        && simdutf::validate_utf8(bytes)
    {
        unsafe extern "C" {
            fn PyUnicode_New(len: isize, highest: u32) -> *mut ffi::PyObject;
        }
        let (start, len) = (bytes.as_ptr(), bytes.len());
        // UTF-8 with no byte from these up fits in units of one byte, or of two.
        const BEYOND_LATIN1: u8 = 0xC4;
        const BEYOND_UCS2: u8 = 0xF0;
        const _: () = assert!("\u{100}".as_bytes()[0] == BEYOND_LATIN1);
        const _: () = assert!("\u{10000}".as_bytes()[0] == BEYOND_UCS2);
        let width = if highest < BEYOND_LATIN1 {
            0xFF
        } else if highest < BEYOND_UCS2 {
            0xFFFF
        } else {
            0x10_FFFF
        };
        // SAFETY: the highest byte gives the narrowest width that holds every character. The string
        // is new, and has room at the checked offset for exactly the characters of these bytes.
        unsafe {
            let string = PyUnicode_New(simdutf::count_utf8(bytes) as isize, width);
            let (string, units) =
                (Bound::from_owned_ptr_or_err(py, string)?, string.byte_add(layout.other_start));
            match width {
                0xFF => simdutf::convert_valid_utf8_to_latin1(start, len, units.cast()),
                0xFFFF => simdutf::convert_valid_utf8_to_utf16(start, len, units.cast()),
                _ => simdutf::convert_valid_utf8_to_utf32(start, len, units.cast()),
            };
            return Ok(string);
        }
    }
    let errors = errors.to_str()?;
    // SAFETY: the bytes are valid for their length, and CPython ends a string's UTF-8 with a NUL.
    unsafe {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len() as isize);
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyUnicode_DecodeUTF8(start, len, errors.as_ptr().cast()),
        )
    }
}
