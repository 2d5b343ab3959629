//! This step applies the Unicode normalization forms. Only the stretch around an unstable character
//! is rewritten: a *stable* one is unchanged by the form and never combines with what precedes it.
//! So in "cafe\u{301} noir", NFC rewrites only "e\u{301}".

use std::iter::once;
use std::ops::Range;

use unicode_normalization as current;
use unicode_normalization_alignments as nine;

use crate::chars::CharSet;
use crate::error::{Error, Result};
use crate::fragment::{Editor, char_after, char_before};

pub struct Form {
    pub stable: CharSet,
    rewrite: fn(&mut Editor, Range<usize>),
}

// The two crates of tables have the same functions but no common trait.
macro_rules! form {
    ($tables:ident, $method:ident, $quick:ident, $write:ident) => {
        Form {
            stable: CharSet::new(|c| {
                $tables::char::canonical_combining_class(c) == 0
                    && $tables::$quick(once(c)) == $tables::IsNormalized::Yes
            }),
            rewrite: |edit, range| {
                let text = &edit.fragment.text[range.clone()];
                if $tables::$quick(text.chars()) != $tables::IsNormalized::Yes {
                    $write(edit, range, $tables::UnicodeNormalization::$method(text));
                }
            },
        }
    };
}

impl Form {
    /// Gives the form of this name, by the tables of Unicode "9.0" or the "current" ones.
    pub fn new(name: &str, unicode: &str) -> Result<Self> {
        Ok(match (name, unicode) {
            ("NFC", "9.0") => form!(nine, nfc, is_nfc_quick, write_by_char),
            ("NFD", "9.0") => form!(nine, nfd, is_nfd_quick, write_by_char),
            ("NFKC", "9.0") => form!(nine, nfkc, is_nfkc_quick, write_by_char),
            ("NFKD", "9.0") => form!(nine, nfkd, is_nfkd_quick, write_by_char),
            ("NFC", "current") => form!(current, nfc, is_nfc_quick, write_whole),
            ("NFD", "current") => form!(current, nfd, is_nfd_quick, write_whole),
            ("NFKC", "current") => form!(current, nfkc, is_nfkc_quick, write_whole),
            ("NFKD", "current") => form!(current, nfkd, is_nfkd_quick, write_whole),
            _ => return Err(Error::BadPlan("normalization form")),
        })
    }

    pub fn apply(&self, edit: &mut Editor) {
        let text = edit.fragment.text;
        let mut at = 0;
        while at < text.len() {
            let mut block_end = (at + 64).min(text.len());
            if text.as_bytes()[at..block_end].is_ascii() {
                at = block_end;
                continue;
            }
            while !text.is_char_boundary(block_end) {
                block_end += 1;
            }
            let Some(found) = text[at..block_end].find(|c| !self.stable.contains(c)) else {
                at = block_end;
                continue;
            };
            let unstable = at + found;
            at = text[unstable..]
                .find(|c| self.stable.contains(c))
                .map_or(text.len(), |n| unstable + n);
            // The stretch starts one character early, since the unstable one may combine with that.
            (self.rewrite)(edit, char_before(text, unstable).start..at);
        }
    }
}

/// Writes characters that each take the offsets of one old character. A change above zero is an
/// inserted character; otherwise it replaces one and drops `-change` more.
fn write_by_char(
    edit: &mut Editor,
    range: Range<usize>,
    changes: impl Iterator<Item = (char, isize)>,
) {
    let text = edit.fragment.text;
    let mut at = range.start;
    edit.delete(range);
    for (c, change) in changes {
        edit.insert_char(c, if change > 0 { char_before(text, at) } else { char_after(text, at) });
        for _ in change..=0 {
            at = char_after(text, at).end;
        }
    }
}

/// Writes characters that all take the offsets of the whole range, for tables that report no
/// changes.
fn write_whole(edit: &mut Editor, range: Range<usize>, chars: impl Iterator<Item = char> + Clone) {
    if !chars.clone().eq(edit.fragment.text[range.clone()].chars()) {
        edit.delete(range.clone());
        chars.for_each(|c| edit.insert_char(c, range.clone()));
    }
}
