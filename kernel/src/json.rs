//! This module takes one string out of each line of JSON. It decides nothing: a line that is not
//! plainly an object with that string is left to the caller.

use std::ops::Range;

use jiter::Jiter;

/// This holds the strings end to end, and the range of each line's. Every range is valid UTF-8.
pub struct Strings {
    pub text: Vec<u8>,
    pub lines: Vec<Option<Range<usize>>>,
}

/// Finds the value of `key` in each line of `block`. Lines end with LF, CR LF or CR.
pub fn strings(mut block: &[u8], key: &str) -> Strings {
    let (mut text, mut lines, mut tape) = (Vec::with_capacity(block.len()), Vec::new(), Vec::new());
    while !block.is_empty() {
        let (line, rest) =
            block.split_at(memchr::memchr2(b'\n', b'\r', block).unwrap_or(block.len()));
        block = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or(rest);
        let (start, mut parser) = (text.len(), Jiter::with_tape(line, tape));
        let found = simdutf::validate_utf8(line) && append(&mut parser, key, &mut text).is_some();
        lines.push(found.then_some(start..text.len()));
        tape = parser.into_tape();
    }
    Strings { text, lines }
}

/// Succeeds if all of the input is one object that has `key` once, with a string.
fn append(parser: &mut Jiter, key: &str, out: &mut Vec<u8>) -> Option<()> {
    let mut times = 0;
    let mut next = parser.next_object().ok()?.map(|name| name == key);
    while let Some(wanted) = next {
        if wanted {
            out.extend_from_slice(parser.next_str().ok()?.as_bytes());
            times += 1;
        } else {
            parser.next_skip().ok()?;
        }
        next = parser.next_key().ok()?.map(|name| name == key);
    }
    parser.finish().ok().filter(|()| times == 1)
}
