//! These steps rewrite a fragment. Each is a series of edits through an `Editor`, so the code that
//! gives the text also gives its offsets. A step that acts at an end first asks the fragment's
//! edges whether that end is real.

mod charsmap;
mod forms;
mod spacing;

use foldhash::HashMap;

pub use charsmap::Charsmap;
pub use forms::Form;
pub use spacing::Spacing;

use crate::chars::{CharSet, Escape};
use crate::error::Result;
use crate::fragment::{CLOSES, Editor, OPENS, char_after, char_before};
use crate::matcher::Matcher;

pub enum Normalizer {
    /// This applies a Unicode normalization form.
    Form(Form),
    /// This acts on each character of a set.
    Each(CharSet, Action),
    /// This replaces each character that is in the table.
    Table(HashMap<char, String>),
    /// This replaces each match. The new text takes the offsets of the match's last character.
    Replace(Matcher, String),
    /// This adds a prefix. With `only_first` it does so only at the start of the whole text.
    Prepend { prefix: String, unless_present: bool, only_first: bool },
    /// This removes white space at the ends.
    Strip { left: bool, right: bool },
    /// This writes each byte as its character of the alphabet.
    Spell(Box<[char; 256]>),
    /// This applies a charsmap to one grapheme at a time.
    ByGrapheme(Charsmap),
    /// This applies a charsmap by longest match, with rules for spaces.
    Spacing(Spacing),
}

/// An action says what becomes of each character of a set.
#[derive(Clone, Copy)]
pub enum Action {
    Delete,
    /// It becomes a space.
    Blank,
    /// It gets a space on either side.
    Pad,
    Lower,
}

/// Gives how many bytes open `text` that are ASCII and no capitals. It tests eight at once, and
/// leaves the last few of a text uncounted.
fn small_ascii_len(text: &str) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let mut len = 0;
    for &eight in text.as_bytes().as_chunks().0 {
        let bytes = u64::from_le_bytes(eight);
        // Each sum has a byte's top bit set from the given character on.
        let from = |first: u8| (bytes & (ONES * 0x7F)) + ONES * u64::from(0x80 - first);
        let stops = (bytes | from(b'A') & !from(b'Z' + 1)) & (ONES * 0x80);
        if stops != 0 {
            return len + stops.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    len
}

impl Normalizer {
    /// Tells whether `c` can make the step do anything. Text with no such character stays
    /// unchanged.
    pub fn may_act_on(&self, c: char) -> bool {
        match self {
            Self::Form(form) => !form.stable.contains(c),
            Self::Each(_, Action::Blank) if c == ' ' => false,
            Self::Each(set, _) => set.contains(c),
            Self::Table(table) => table.contains_key(&c),
            Self::Replace(matcher, _) => matcher.may_start(c),
            Self::ByGrapheme(charsmap) => charsmap.may_act_on(c),
            _ => true,
        }
    }

    pub fn apply(&self, edit: &mut Editor, escape: Escape) -> Result<()> {
        let fragment = edit.fragment;
        let text = fragment.text;
        let chars = || text.char_indices().map(|(at, c)| (at..at + c.len_utf8(), c));
        match self {
            Self::Form(form) => form.apply(edit),
            Self::ByGrapheme(charsmap) => charsmap.apply_by_grapheme(edit),
            Self::Spacing(spacing) => spacing.apply(edit, escape),
            Self::Each(set, action) => {
                let mut rest = text.chars();
                loop {
                    if matches!(action, Action::Lower) {
                        rest = rest.as_str()[small_ascii_len(rest.as_str())..].chars();
                    }
                    let at = text.len() - rest.as_str().len();
                    let Some(c) = rest.next() else { break };
                    if !set.contains(c) || matches!(action, Action::Blank) && c == ' ' {
                        continue;
                    }
                    let range = at..at + c.len_utf8();
                    edit.delete(range.clone());
                    let insert = |c| edit.insert_char(c, range.clone());
                    match action {
                        Action::Delete => {}
                        Action::Blank => [' '].into_iter().for_each(insert),
                        Action::Pad => [' ', c, ' '].into_iter().for_each(insert),
                        Action::Lower => c.to_lowercase().for_each(insert),
                    }
                }
            }
            Self::Table(table) => {
                for (range, c) in chars() {
                    if let Some(replacement) = table.get(&c) {
                        edit.replace(range, replacement);
                    }
                }
            }
            Self::Replace(matcher, content) => matcher.each(text, |range| {
                edit.delete(range.clone());
                edit.insert(content, char_before(text, range.end));
                Ok(())
            })?,
            Self::Prepend { prefix, unless_present, only_first } => {
                if fragment.edges & OPENS != 0
                    && !(*unless_present && text.starts_with(prefix.as_str()))
                    && (!only_first || fragment.starts_the_text())
                {
                    edit.delete(0..0);
                    edit.insert(prefix, char_after(text, 0));
                }
            }
            Self::Strip { left, right } => {
                let (left, right) =
                    (*left && fragment.edges & OPENS != 0, *right && fragment.edges & CLOSES != 0);
                let start = if left { text.len() - text.trim_start().len() } else { 0 };
                let end = if right { text.trim_end().len().max(start) } else { text.len() };
                for range in [0..start, end..text.len()].into_iter().filter(|r| !r.is_empty()) {
                    edit.delete(range);
                }
            }
            Self::Spell(alphabet) => {
                edit.delete(0..text.len());
                for (range, c) in chars() {
                    let escaped = escape.byte(c);
                    let own = &text.as_bytes()[range.clone()];
                    for &byte in if escaped.is_some() { escaped.as_slice() } else { own } {
                        edit.insert_char(alphabet[byte as usize], range.clone());
                    }
                }
            }
        }
        Ok(())
    }
}
