//! This step finds where the script changes. It goes by Unicode 9.0 whatever version the tables
//! have, and counts kana as Han.

use unicode_script::{Script, UnicodeScript};

use crate::chars::class_ranges;
use crate::error::Result;

pub struct Scripts {
    /// These are the sorted ranges of characters that Unicode 9.0 has.
    assigned: Vec<(u32, u32)>,
}

impl Scripts {
    pub fn new() -> Result<Self> {
        Ok(Self { assigned: class_ranges(r"\p{Age=9.0}")? })
    }

    /// Gives a character's script, or None for one that stays with whatever precedes it.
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

    /// Gives the start of each run of one script. Text before the first script belongs to no run.
    pub fn starts<'a>(&'a self, text: &'a str) -> impl Iterator<Item = usize> + 'a {
        let mut last = None;
        text.char_indices().filter_map(move |(at, c)| {
            let script = self.script(c)?;
            (last.replace(script) != Some(script)).then_some(at)
        })
    }
}
