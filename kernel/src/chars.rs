//! This module has the named sets of characters, and the escape for bytes that are not UTF-8. Each
//! set is at the Unicode version of the library whose behaviour it reproduces.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use regex_syntax::hir::{Class, HirKind};
use unicode_categories::UnicodeCategories;

use crate::error::{Error, Result};

/// A set is a slow predicate, with its answers for the Basic Multilingual Plane remembered.
pub struct CharSet {
    test: fn(char) -> bool,
    /// Each is 0 until asked for, then 1 for no or 2 for yes. Threads that race store the same
    /// value.
    known: Box<[AtomicU8]>,
}

impl CharSet {
    pub fn new(test: fn(char) -> bool) -> Self {
        Self { test, known: bytemuck::zeroed_slice_box(0x10000) }
    }

    /// Gives the set that a plan calls `name`.
    pub fn named(name: &str) -> Result<Self> {
        Ok(Self::new(match name {
            "whitespace" => char::is_whitespace,
            "numeric" => char::is_numeric,
            "punctuation" => |c| c.is_ascii_punctuation() || c.is_punctuation(),
            "mark" => unicode_normalization_alignments::char::is_combining_mark,
            "nonspacing" => UnicodeCategories::is_mark_nonspacing,
            "unprintable" => |c| c == '\u{fffd}' || c.is_other() && !"\t\n\r".contains(c),
            "uppercase" => |c| !c.to_lowercase().eq([c]),
            "ideograph" => is_ideograph,
            _ => return Err(Error::BadPlan("character set")),
        }))
    }

    #[inline]
    pub fn contains(&self, c: char) -> bool {
        let Some(known) = self.known.get(c as usize) else { return (self.test)(c) };
        if known.load(Relaxed) == 0 {
            known.store(1 + u8::from((self.test)(c)), Relaxed);
        }
        known.load(Relaxed) == 2
    }
}

fn is_ideograph(c: char) -> bool {
    matches!(
        c as u32,
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2A6DF
            | 0x2A700..=0x2B81F | 0x2B920..=0x2CEAF | 0x2F800..=0x2FA1F
    )
}

/// Gives the inclusive ranges of a regex class such as `[\p{L}\p{M}]`.
pub fn class_ranges(class: &str) -> Result<Vec<(u32, u32)>> {
    let parsed = regex_syntax::parse(class).map_err(|error| Error::Regex(error.to_string()))?;
    match parsed.kind() {
        HirKind::Class(Class::Unicode(set)) => {
            Ok(set.iter().map(|range| (range.start().into(), range.end().into())).collect())
        }
        // The parser simplifies a class of one character, and one of none.
        HirKind::Literal(one) => {
            Ok(String::from_utf8_lossy(&one.0).chars().map(|c| (c.into(), c.into())).collect())
        }
        HirKind::Class(none) if none.is_empty() => Ok(Vec::new()),
        _ => Err(Error::BadPlan("character class")),
    }
}

/// Text must be UTF-8, so a byte that is not travels as this code point plus its value. The caller
/// picks a block of private characters that the text does not use.
#[derive(Clone, Copy, Default)]
pub struct Escape(pub Option<u32>);

impl Escape {
    /// Gives the byte that `c` stands for, if it is an escape.
    #[inline]
    pub fn byte(self, c: char) -> Option<u8> {
        u8::try_from((c as u32).wrapping_sub(self.0?)).ok()
    }
}
