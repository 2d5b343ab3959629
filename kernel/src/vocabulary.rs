//! This module reads the two large tables of a tokenizer.json, its vocabulary and its merges. It
//! decides nothing: a file with anything unusual in them is left to Python, which can say what is
//! wrong.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use jiter::{Jiter, NumberInt, Peek};

use crate::threads::map_in_parallel;

#[derive(Default)]
pub struct Tables {
    /// The tokens lie end to end here.
    text: String,
    /// Each entry of the vocabulary has its end in `text`, and its ID.
    entries: Vec<(usize, u32)>,
    /// If the vocabulary is a list, each entry has the place of its score in the file.
    pub scores: Vec<Range<usize>>,
    /// Each merge has the IDs of its two parts, and of both together.
    pub merges: Vec<[u32; 3]>,
    /// These places of the file, in order, are what lies between the brackets of the tables.
    pub places: Vec<Range<usize>>,
}

impl Tables {
    /// Gives the tables, if the file is JSON with a "model" whose "vocab" comes before any "merges".
    pub fn read(data: &[u8]) -> Option<Self> {
        let (mut tables, mut parser) = (Self::default(), Jiter::new(data));
        simdutf::validate_utf8(data).then_some(())?;
        let mut models = 0;
        each_field(&mut parser, |parser, key| {
            if key != "model" {
                return parser.next_skip().ok();
            }
            models += 1;
            each_field(parser, |parser, key| tables.read_field(parser, key))
        })?;
        parser.finish().ok()?;
        let is_whole = models == 1 && !tables.entries.is_empty();
        // With merges, `read_merges` has already seen to it that no token repeats.
        let may_repeat = !tables.scores.is_empty() || tables.places.len() > 1;
        (is_whole && (may_repeat || tables.ids().is_some())).then_some(tables)
    }

    /// Gives each token with its ID, in the order of the file.
    pub fn tokens(&self) -> impl Iterator<Item = (&str, u32)> {
        let texts = |start: &mut usize, &(end, id): &(usize, u32)| {
            Some((&self.text[std::mem::replace(start, end)..end], id))
        };
        self.entries.iter().scan(0, texts)
    }

    /// Gives each token's ID, unless a token repeats.
    fn ids(&self) -> Option<HashMap<&str, u32>> {
        let mut ids = HashMap::with_capacity(self.entries.len());
        self.tokens().all(|(token, id)| ids.insert(token, id).is_none()).then_some(ids)
    }

    fn read_field(&mut self, parser: &mut Jiter, key: &str) -> Option<()> {
        let (kind, start) = (parser.peek().ok()?, parser.current_index());
        match (key, kind, self.places.len()) {
            ("vocab", Peek::Object, 0) => self.read_ids(parser)?,
            ("vocab", Peek::Array, 0) => self.read_scores(parser)?,
            ("merges", Peek::Array, 1) => self.merges = self.read_merges(parser)?,
            ("vocab" | "merges", ..) => return None,
            _ => return parser.next_skip().ok(),
        }
        self.places.push(start + 1..parser.current_index() - 1);
        Some(())
    }

    fn read_ids(&mut self, parser: &mut Jiter) -> Option<()> {
        let mut more = parser.next_object().ok()?.map(|token| self.text.push_str(token));
        while more.is_some() {
            let NumberInt::Int(id) = parser.next_int().ok()?;
            self.entries.push((self.text.len(), id.try_into().ok()?));
            more = parser.next_key().ok()?.map(|token| self.text.push_str(token));
        }
        Some(())
    }

    fn read_scores(&mut self, parser: &mut Jiter) -> Option<()> {
        each_item(parser, |parser, _| {
            parser.next_array().ok()??;
            self.text.push_str(parser.next_str().ok()?);
            self.entries.push((self.text.len(), self.entries.len().try_into().ok()?));
            parser.array_step().ok()??;
            let start = parser.current_index();
            let len = parser.next_number_bytes().ok()?.len();
            self.scores.push(start..start + len);
            parser.array_step().ok()?.is_none().then_some(())
        })
    }

    /// Reads merges that are written as "a b", or else all as ["a", "b"].
    fn read_merges(&self, parser: &mut Jiter) -> Option<Vec<[u32; 3]>> {
        // The two parts of each merge lie end to end, between three bounds.
        let (mut text, mut bounds, mut form) = (String::new(), vec![0u32], None);
        let mut push = |part: &str| {
            text.push_str(part);
            bounds.push(text.len().try_into().ok()?);
            Some(())
        };
        each_item(parser, |parser, kind| {
            (*form.get_or_insert(kind) == kind).then_some(())?;
            if kind == Peek::String {
                let line = parser.known_str().ok().filter(|line| !line.starts_with("#version"))?;
                let (left, right) = line.split_once(' ').filter(|parts| !parts.1.contains(' '))?;
                return push(left).and(push(right));
            }
            parser.next_array().ok()??;
            push(parser.next_str().ok()?)?;
            parser.array_step().ok()??;
            push(parser.next_str().ok()?)?;
            parser.array_step().ok()?.is_none().then_some(())
        })?;
        let ids = self.ids()?;
        let merge = |(): &mut (), at: usize| {
            let id = |from, to| {
                ids.get(&text[bounds[2 * at + from] as usize..bounds[2 * at + to] as usize])
            };
            Some([*id(0, 1)?, *id(1, 2)?, *id(0, 2)?])
        };
        map_in_parallel(bounds.len() / 2, || (), merge).into_iter().collect()
    }
}

/// Calls `read` to take the value of each field of an object.
fn each_field(
    parser: &mut Jiter,
    mut read: impl FnMut(&mut Jiter, &str) -> Option<()>,
) -> Option<()> {
    let mut next = parser.next_object().ok()?.map(String::from);
    while let Some(key) = next {
        read(parser, &key)?;
        next = parser.next_key().ok()?.map(String::from);
    }
    Some(())
}

/// Calls `read` to take each item of a list.
fn each_item(
    parser: &mut Jiter,
    mut read: impl FnMut(&mut Jiter, Peek) -> Option<()>,
) -> Option<()> {
    let mut next = parser.next_array().ok()?;
    while let Some(kind) = next {
        read(parser, kind)?;
        next = parser.array_step().ok()?;
    }
    Some(())
}
