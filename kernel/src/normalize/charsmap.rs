//! A charsmap is a table of rewrite rules, in one block of bytes:
//!
//! ```text
//! | the trie's size: 4 bytes | a double-array trie | replacements, each ended by NUL |
//! ```
//!
//! It comes from a model's file, so nothing in it is trusted: every index is checked, and every
//! walk has a limit.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::chars::CharSet;
use crate::error::{Error, Result};
use crate::fragment::{Editor, char_after};

/// No rule is followed for more bytes than this.
const LONGEST_RULE: usize = 64;
/// Listing the rules gives up after visiting this many nodes.
const MOST_NODES: usize = 1 << 22;

pub struct Charsmap {
    /// A unit has its byte in bits 0 to 7, in bit 8 whether a rule ends there, and above that the
    /// way to its children. A unit with the top bit set holds the position of a replacement
    /// instead.
    units: Vec<u32>,
    replacements: String,
    /// These characters may share a grapheme with the one before or after them.
    joins: CharSet,
    /// This tells of each byte whether it starts a character, and some rule.
    opens: [bool; 256],
}

impl Charsmap {
    pub fn new(data: &[u8]) -> Result<Self> {
        let parse = || {
            let (size, rest) =
                if data.is_empty() { (&[0; 4], data) } else { data.split_first_chunk()? };
            let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
            Some(Self {
                units: trie.as_chunks().0.iter().map(|unit| u32::from_le_bytes(*unit)).collect(),
                replacements: str::from_utf8(replacements).ok()?.into(),
                joins: CharSet::new(|c| {
                    let beside = |pair: [char; 2]| String::from_iter(pair).graphemes(true).count();
                    [[c, c], ['a', c], [c, 'a'], [c, '\n'], [c, '\u{11a8}']].map(beside) != [2; 5]
                }),
                opens: [false; 256],
            })
        };
        let map = parse().ok_or(Error::BadPlan("charsmap"))?;
        let opens = |byte: u8| byte.leading_ones() != 1 && map.step(map.root(), byte).is_some();
        Ok(Self { opens: std::array::from_fn(|byte| opens(byte as u8)), ..map })
    }

    fn root(&self) -> usize {
        self.units.first().map_or(0, |&unit| offset(unit))
    }

    /// Follows `byte` from `node`, giving the next node and the replacement if a rule ends there.
    #[inline]
    fn step(&self, node: usize, byte: u8) -> Option<(usize, Option<&str>)> {
        let at = node ^ byte as usize;
        let unit = *self.units.get(at)?;
        if byte == 0 || unit & 0x8000_00FF != byte as u32 {
            return None;
        }
        let next = at ^ offset(unit);
        let replacement = || {
            let rest = self.replacements.get((*self.units.get(next)? & 0x7FFF_FFFF) as usize..)?;
            Some(&rest[..rest.bytes().position(|byte| byte == 0).unwrap_or(rest.len())])
        };
        Some((next, if unit & 0x100 != 0 { replacement() } else { None }))
    }

    /// Gives the rules that match a prefix of `text`, shortest first, as (length, replacement).
    #[inline]
    pub fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
        let steps = text.bytes().take(LONGEST_RULE).scan(self.root(), |node, byte| {
            let (next, replacement) = self.step(*node, byte)?;
            *node = next;
            Some(replacement)
        });
        (1..)
            .zip(steps)
            .filter_map(|(len, found)| Some((len, found.filter(|_| text.is_char_boundary(len))?)))
    }

    /// Calls `visit` with every rule's text and replacement.
    pub fn each_rule(&self, visit: &mut dyn FnMut(&str, &str)) -> Result<()> {
        // Nodes are shared between rules, so their edges are listed once and walked many times.
        let mut edges: Vec<(usize, u8)> = (self.units.iter().enumerate())
            .filter(|&(_, &unit)| unit >> 31 == 0 && unit as u8 != 0)
            .map(|(at, &unit)| (at ^ (unit & 0xFF) as usize, unit as u8))
            .collect();
        edges.sort_unstable();
        let mut first_edge = vec![edges.len(); self.units.len() + 256];
        for (index, &(node, _)) in edges.iter().enumerate().rev() {
            first_edge[node] = index;
        }
        let (mut key, mut stack, mut visited) = (Vec::new(), vec![(self.root(), 0, None)], 0);
        while let Some((node, depth, edge)) = stack.pop() {
            visited += 1;
            if visited > MOST_NODES || depth > LONGEST_RULE {
                return Err(Error::BadPlan("charsmap"));
            }
            if let Some((byte, replacement)) = edge {
                key.truncate(depth - 1);
                key.push(byte);
                if let (Some(replacement), Ok(text)) = (replacement, str::from_utf8(&key)) {
                    visit(text, replacement);
                }
            }
            let own = &edges[first_edge.get(node).copied().unwrap_or(edges.len())..];
            for &(_, byte) in own.iter().take_while(|edge| edge.0 == node) {
                if let Some((next, replacement)) = self.step(node, byte) {
                    stack.push((next, depth + 1, Some((byte, replacement))));
                }
            }
        }
        Ok(())
    }

    /// Tells whether `c` has a rule, or may share a grapheme that has one.
    pub fn may_act_on(&self, c: char) -> bool {
        self.joins.contains(c) || self.matches(c.encode_utf8(&mut [0; 4])).next().is_some()
    }

    /// Rewrites a grapheme of under six bytes whole, by the shortest rule that matches its start.
    /// Any other grapheme is rewritten a character at a time.
    pub fn apply_by_grapheme(&self, edit: &mut Editor) {
        let text = edit.fragment.text;
        edit.keeps_start = true;
        // Most characters are turned away by their first byte.
        let openings =
            |range: Range<usize>| range.filter(|&at| self.opens[usize::from(text.as_bytes()[at])]);
        let by_char = |edit: &mut Editor, range: Range<usize>| {
            for at in openings(range) {
                self.rewrite(edit, char_after(text, at));
            }
        };
        if !openings(0..text.len()).any(|at| self.matches(&text[at..]).next().is_some()) {
            return;
        }
        if !text.chars().any(|c| self.joins.contains(c)) {
            return by_char(edit, 0..text.len());
        }
        for (at, grapheme) in text.grapheme_indices(true) {
            let range = at..at + grapheme.len();
            if !(grapheme.len() < 6 && self.rewrite(edit, range.clone())) {
                by_char(edit, range);
            }
        }
    }

    /// Replaces `range` by its shortest rule, and tells whether it has one. Each new character
    /// takes the offsets of the old one in its place, and any extra those of the last.
    #[inline]
    fn rewrite(&self, edit: &mut Editor, range: Range<usize>) -> bool {
        let text = edit.fragment.text;
        let Some((_, replacement)) = self.matches(&text[range.clone()]).next() else {
            return false;
        };
        edit.delete(range.clone());
        let mut source = char_after(text, range.start);
        for c in replacement.chars() {
            edit.insert_char(c, source.clone());
            if source.end < range.end {
                source = char_after(text, source.end);
            }
        }
        true
    }
}

/// Gives what a unit's index is XORed with to reach its node. Bit 9 scales it by 256.
fn offset(unit: u32) -> usize {
    ((unit >> 10) as usize) << ((unit & 0x200) >> 6)
}
