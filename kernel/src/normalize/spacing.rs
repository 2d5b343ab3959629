//! This step applies a charsmap by longest match, in one pass with rules for spaces: they may be
//! collapsed and trimmed, one may be added at an edge, and each is written as a marker. With
//! `collapse` and `prefix`, " a  b " becomes "▁a▁b".

use aho_corasick::{AhoCorasick, Anchored, Input};

use super::charsmap::Charsmap;
use crate::chars::Escape;
use crate::fragment::{CLOSES, Editor, OPENS, char_after};

pub struct Spacing {
    pub charsmap: Charsmap,
    /// These texts are passed over by the charsmap. The automaton is anchored and finds the
    /// longest.
    pub verbatim: Option<AhoCorasick>,
    pub marker: String,
    /// A run of spaces becomes one, and those at the ends go.
    pub collapse: bool,
    /// These two add a marker at the start, and at the end.
    pub prefix: bool,
    pub suffix: bool,
}

impl Spacing {
    /// Tells how much of `rest` the next rule takes, and what it gives.
    #[inline]
    fn next<'a>(&'a self, rest: &'a str, escape: Escape) -> (usize, &'a str) {
        // An escaped byte travels as a character of four bytes, and becomes the replacement
        // character.
        if escape.0.is_some() && rest.starts_with(|c| escape.byte(c).is_some()) {
            return (4, "\u{fffd}");
        }
        let anchored = Input::new(rest).anchored(Anchored::Yes);
        let len = match self.verbatim.as_ref().and_then(|verbatim| verbatim.find(anchored)) {
            Some(found) => found.end(),
            None => match self.charsmap.matches(rest).last() {
                Some(rule) => return rule,
                None => char_after(rest, 0).end,
            },
        };
        (len, &rest[..len])
    }

    pub fn apply(&self, edit: &mut Editor, escape: Escape) {
        let (text, edges) = (edit.fragment.text, edit.fragment.edges);
        let (opens, closes) = (edges & OPENS != 0, edges & CLOSES != 0);
        let mut at = 0;
        while opens && self.collapse && at < text.len() {
            match self.next(&text[at..], escape) {
                (len, " ") => at += len,
                _ => break,
            }
        }
        edit.delete(0..at);
        if at == text.len() {
            return;
        }
        if opens && self.prefix {
            edit.insert(&self.marker, at..at);
        }
        let mut after_space = opens && self.collapse;
        while at < text.len() {
            let (len, mut output) = self.next(&text[at..], escape);
            let source = at..at + len;
            at += len;
            if after_space {
                output = output.trim_start_matches(' ');
            }
            if !output.is_empty() {
                after_space = self.collapse && output.ends_with(' ');
            }
            let unchanged = std::ptr::eq(output, &text[source.clone()]);
            if !unchanged || output.bytes().any(|byte| byte == b' ') {
                edit.delete(source.clone());
                for c in output.chars() {
                    match c {
                        ' ' => edit.insert(&self.marker, source.clone()),
                        _ => edit.insert_char(c, source.clone()),
                    }
                }
            }
        }
        edit.delete(at..at);
        if closes && self.collapse {
            edit.trim_end(&self.marker);
        }
        if closes && self.suffix {
            edit.insert(&self.marker, at..at);
        }
    }
}
