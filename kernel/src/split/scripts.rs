//! Finds where the script changes, by Unicode 9.0, with kana counted as Han.

use unicode_script::{Script, UnicodeScript};

use crate::chars::class_ranges;
use crate::error::Result;

pub struct Scripts {
    assigned: Vec<(u32, u32)>,
}

impl Scripts {
    pub fn new() -> Result<Self> {
        Ok(Self { assigned: class_ranges(r"\p{Age=9.0}")? })
    }

    /// None for a character that stays with whatever precedes it.
    fn script(&self, c: char) -> Option<Script> {
        let range = self.assigned.get(self.assigned.partition_point(|range| range.1 < c as u32))?;
        match (c, c.script()) {
            _ if (c as u32) < range.0 => None,
            (' ', _) | (_, Script::Unknown) => None,
            ('\u{30fc}', _) | (_, Script::Hiragana | Script::Katakana) => Some(Script::Han),
            // Later versions gave these to another script.
            ('\u{589}' | '\u{61c}', _) => Some(Script::Common),
            ('\u{953}' | '\u{954}', _) => Some(Script::Devanagari),
            (_, script) => Some(script),
        }
    }

    pub fn starts<'a>(&'a self, text: &'a str) -> impl Iterator<Item = usize> + 'a {
        let mut last = None;
        text.char_indices().filter_map(move |(at, c)| {
            let script = self.script(c)?;
            (last.replace(script) != Some(script)).then_some(at)
        })
    }
}
