//! This module reads a plan: dictionaries of options and arrays, which are its *nodes*. The key
//! "op" says which step, scanner or model a node is.
//!
//! No option has a default. A missing key, an unknown key and an unknown op are all errors, so a
//! misspelling in the compiler cannot pass as another tokenizer.

use std::cell::RefCell;

use aho_corasick::{AhoCorasick, MatchKind, StartKind};
use bytemuck::Pod;
use pyo3::prelude::*;

use super::arrays::array;
use crate::cache::{self, Cache};
use crate::chars::CharSet;
use crate::encode::{Pipeline, Trim};
use crate::error::Error;
use crate::fragment::{CLOSES, FIRST, OPENS};
use crate::matcher::Matcher;
use crate::memory::Array;
use crate::model::bpe::events::Events;
use crate::model::bpe::pairs::Pairs;
use crate::model::bpe::{Bpe, Bytes, Chars, Start};
use crate::model::trie::Trie;
use crate::model::unigram::Unigram;
use crate::model::{Model, NONE, Unknown, WordLevel, WordPiece};
use crate::normalize::{Action, Charsmap, Form, Normalizer, Spacing};
use crate::scan::{Bonds, Family, Grammar, Machine, Neighbours, Rule, Scanner};
use crate::simd::Level;
use crate::split::{Added, AddedToken, Behavior, Scripts, Splitter};
use crate::steps::{Step, Triggers};

/// Gives the SIMD level of this name, or without a name the default.
pub fn level(name: Option<&str>) -> PyResult<Level> {
    let level =
        Level::available().into_iter().find(|level| name.is_none_or(|name| name == level.0));
    Ok(level.ok_or(Error::BadPlan("SIMD level"))?.1)
}

/// Reads a list of nodes as steps.
pub fn steps(list: &Bound<PyAny>, level: Level) -> PyResult<Vec<Step>> {
    list.try_iter()?.map(|fields| Node::read(fields?, level, Node::step)).collect()
}

/// A node is one dictionary of a plan.
pub struct Node<'py> {
    fields: Bound<'py, PyAny>,
    level: Level,
    /// These keys have been read or ignored. Any other is unknown.
    known: RefCell<Vec<&'static str>>,
}

impl<'py> Node<'py> {
    /// Runs `read` on a dictionary, and then fails if that has a key which `read` did not know.
    pub fn read<T>(
        fields: Bound<'py, PyAny>,
        level: Level,
        read: impl FnOnce(&Self) -> PyResult<T>,
    ) -> PyResult<T> {
        let node = Self { fields, level, known: RefCell::default() };
        let value = read(&node)?;
        for key in node.fields.try_iter()? {
            let key: String = key?.extract()?;
            if !node.known.borrow().contains(&key.as_str()) {
                return Err(Error::UnknownKey(key).into());
            }
        }
        Ok(value)
    }

    /// Allows keys that the kernel has no use for. Most are the compiler's notes to itself.
    fn ignore(&self, names: &[&'static str]) {
        self.known.borrow_mut().extend(names);
    }

    fn field(&self, name: &'static str) -> PyResult<Bound<'py, PyAny>> {
        self.known.borrow_mut().push(name);
        self.fields.get_item(name)
    }

    /// Gives a key's value, or None if that is Python's None. The key itself must be there.
    fn optional(&self, name: &'static str) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(Some(self.field(name)?).filter(|value| !value.is_none()))
    }

    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &'static str) -> PyResult<T> {
        self.field(name)?.extract().map_err(Into::into)
    }

    /// Gives the one of `choices` that a key's value names.
    fn choose<T: Copy>(&self, name: &'static str, choices: &[(&str, T)]) -> PyResult<T> {
        let chosen: String = self.get(name)?;
        Ok(choices.iter().find(|choice| choice.0 == chosen).ok_or(Error::BadPlan(name))?.1)
    }

    fn array<T: Pod + Send + Sync>(&self, name: &'static str) -> PyResult<Array<T>> {
        array(&self.field(name)?)
    }

    /// Reads the node under a key, unless the value is None.
    fn child<T>(
        &self,
        name: &'static str,
        read: impl Fn(&Self) -> PyResult<T>,
    ) -> PyResult<Option<T>> {
        self.optional(name)?.map(|fields| Self::read(fields, self.level, read)).transpose()
    }

    pub fn pipeline(&self, cache_bytes: usize) -> PyResult<Pipeline> {
        self.ignore(&["vocab_size"]);
        let trim = |trim: &Self| {
            Ok(Trim { spaces: trim.array("spaces")?, keep_first: trim.get("keep_first")? })
        };
        let bonds = || {
            let table = |name| self.field("model")?.get_item(name);
            PyResult::Ok(Bonds {
                wide: array(&table("wide_bonds")?)?,
                bytes: array(&table("byte_bonds")?)?,
            })
        };
        Ok(Pipeline {
            head: steps(&self.field("head")?, self.level)?,
            scanner: self.child("scanner", Self::scanner)?,
            bonds: if self.get("bonds")? { Some(bonds()?) } else { None },
            tail: steps(&self.field("tail")?, self.level)?,
            triggers: Triggers::new(),
            model: self.child("model", Self::model)?.ok_or(Error::BadPlan("model"))?,
            edges: if self.get("edges")? { OPENS | CLOSES | FIRST } else { 0 },
            needs_offsets: self.get("tracks")?,
            trim: self.child("trim", trim)?,
            cache: Cache::new(cache_bytes, &cache::ALL, self.level),
            level: self.level,
        })
    }

    fn matcher(&self) -> PyResult<Matcher> {
        if self.fields.contains("machine")? {
            self.ignore(&["pattern", "dialect"]);
            let machine = self.child("machine", Self::scanner)?.ok_or(Error::BadPlan("machine"))?;
            return Ok(Matcher::Machine(Box::new(machine)));
        }
        let matcher =
            Matcher::new(&self.get::<String>("pattern")?, &self.get::<String>("dialect")?)?;
        // Like "machine", this key is optional. It only makes the search faster.
        if !self.fields.contains("starts")? {
            return Ok(matcher);
        }
        Ok(matcher.starting_with(&self.get::<Vec<String>>("starts")?, self.get("starts_words")?)?)
    }

    fn step(&self) -> PyResult<Step> {
        let text = |name| self.get::<String>(name);
        Ok(match &text("op")?[..] {
            "added" => {
                let token = |(content, id, special, single_word, lstrip, rstrip)| AddedToken {
                    content,
                    id,
                    special,
                    single_word,
                    lstrip,
                    rstrip,
                };
                // A stored plan has lists where a fresh one has tuples, and only a tuple can be
                // extracted.
                let rows = self.get::<Vec<Bound<PyAny>>>("tokens")?;
                let tuple = self.fields.py().get_type::<pyo3::types::PyTuple>();
                let tokens = rows
                    .iter()
                    .map(|row| tuple.call1((row,))?.extract().map(token))
                    .collect::<PyResult<_>>()?;
                Step::Added(Added::new(tokens, self.get("longest_first")?)?)
            }
            "split" => {
                use Behavior::*;
                let behaviors = [
                    ("removed", Removed),
                    ("isolated", Isolated),
                    ("merged_with_previous", WithPrevious),
                    ("merged_with_next", WithNext),
                    ("contiguous", Contiguous),
                ];
                Step::Split(Splitter::Pattern {
                    matcher: self.matcher()?,
                    behavior: self.choose("behavior", &behaviors)?,
                    invert: self.get("invert")?,
                })
            }
            "grammar" => Step::Split(Splitter::Grammar(self.scanner()?)),
            "machine" => Step::Split(Splitter::Machine(self.scanner()?)),
            "scripts" => Step::Split(Splitter::Scripts(Scripts::new()?)),
            "every" => Step::Split(Splitter::Every(self.get("length")?)),
            other => Step::Normalize(self.normalizer(other)?),
        })
    }

    fn normalizer(&self, op: &str) -> PyResult<Normalizer> {
        let text = |name| self.get::<String>(name);
        let charsmap = || PyResult::Ok(Charsmap::new(&self.array("charsmap")?)?);
        Ok(match op {
            "form" => Normalizer::Form(Form::new(&text("form")?, &text("unicode")?)?),
            "each" => {
                let actions = [
                    ("delete", Action::Delete),
                    ("blank", Action::Blank),
                    ("pad", Action::Pad),
                    ("lower", Action::Lower),
                ];
                Normalizer::Each(CharSet::named(&text("set")?)?, self.choose("action", &actions)?)
            }
            "table" => Normalizer::Table(
                text("chars")?.chars().zip(self.get::<Vec<String>>("replacements")?).collect(),
            ),
            "replace" => {
                self.ignore(&["in_words"]);
                Normalizer::Replace(self.matcher()?, text("content")?)
            }
            "prepend" => Normalizer::Prepend {
                prefix: text("prefix")?,
                unless_present: self.get("unless_present")?,
                only_first: self.get("only_first")?,
            },
            "strip" => Normalizer::Strip { left: self.get("left")?, right: self.get("right")? },
            "spell" => Normalizer::Spell(
                text("alphabet")?
                    .chars()
                    .collect::<Box<[char]>>()
                    .try_into()
                    .map_err(|_| Error::BadPlan("alphabet"))?,
            ),
            "graphemes" => Normalizer::ByGrapheme(charsmap()?),
            "spacing" => {
                let verbatim: Vec<String> = self.get("verbatim")?;
                let build = || {
                    AhoCorasick::builder()
                        .match_kind(MatchKind::LeftmostLongest)
                        .start_kind(StartKind::Anchored)
                        .build(verbatim.iter().filter(|text| !text.is_empty()))
                };
                Normalizer::Spacing(Spacing {
                    charsmap: charsmap()?,
                    verbatim: (!verbatim.is_empty())
                        .then(build)
                        .transpose()
                        .map_err(|_| Error::BadPlan("verbatim"))?,
                    marker: text("marker")?,
                    collapse: self.get("collapse")?,
                    prefix: self.get("prefix")?,
                    suffix: self.get("suffix")?,
                })
            }
            _ => Err(Error::BadPlan("step"))?,
        })
    }

    fn scanner(&self) -> PyResult<Scanner> {
        let families = [
            ("plain", Family::Plain),
            ("caseless", Family::Caseless),
            ("cased", Family::Cased),
            ("staged", Family::Staged),
            ("sparse", Family::Sparse),
        ];
        self.ignore(&["classes", "drops"]);
        let cuts = || PyResult::Ok(Neighbours::new(&self.array("cuts")?)?);
        let rule = match &self.get::<String>("op")?[..] {
            "pairs" => Rule::Pairs(self.get("rows")?),
            "neighbours" => Rule::Neighbours(cuts()?),
            "machine" => Rule::Machine(Machine::new(
                &self.array("backward")?,
                &self.array("forward")?,
                cuts()?,
            )?),
            "grammar" => Rule::Grammar(Grammar {
                family: self.choose("family", &families)?,
                digits: self.get("digits")?,
                contractions: self.get("contractions")?,
                whole_ending: self.get("whole_ending")?,
            }),
            _ => Err(Error::BadPlan("scanner"))?,
        };
        Ok(Scanner::new(rule, self.array("tags")?, self.level)?)
    }

    fn model(&self) -> PyResult<Model> {
        let unknown = Unknown {
            id: self.get::<Option<u32>>("unknown")?.unwrap_or(NONE),
            fuse: self.get("fuse")?,
            bytes: self.array("fallback")?,
        };
        let trie = Trie(self.array("trie")?);
        Ok(match &self.get::<String>("op")?[..] {
            "wordlevel" => Model::WordLevel(WordLevel { trie, unknown }),
            "wordpiece" => Model::WordPiece(WordPiece {
                continuation: trie.walk(self.get::<String>("prefix")?.as_bytes()),
                max_chars: self.get::<Option<usize>>("max_chars")?.unwrap_or(usize::MAX),
                trie,
                unknown,
            }),
            "unigram" => Model::Unigram(Unigram {
                scores: self.array("scores")?,
                listed: self.get("listed")?,
                unknown_score: self.get("unknown_score")?,
                extreme: self.get("extreme")?,
                running: self.get("running")?,
                trie,
                unknown,
            }),
            "bpe" => Model::Bpe(Box::new(Bpe {
                start: self.start()?,
                pairs: self.child("pairs", Self::pairs)?.ok_or(Error::BadPlan("merges"))?,
                events: self
                    .optional("events")?
                    .map(|list| array(&list))
                    .transpose()?
                    .map(Events::new),
                rejoins: self.child("rejoins", Self::pairs)?,
                resumes: self.get("resumes")?,
                supermerges: self.child("supermerges", Self::pairs)?,
                whole: trie,
                joins: self.array("joins")?,
                token_count: self.get("token_count")?,
                undo: self.array("undo")?,
                unknown,
                level: self.level,
            })),
            _ => Err(Error::BadPlan("model"))?,
        })
    }

    fn pairs(&self) -> PyResult<Pairs> {
        let (pilots, slots) = (self.array("pilots")?, self.array("slots")?);
        Ok(Pairs {
            seed: self.get("seed")?,
            pilots,
            slots,
            grid: self.array("grid")?,
            first: self.get("first")?,
        })
    }

    fn start(&self) -> PyResult<Start> {
        // Python sends the keys of both kinds of start, and each kind reads only its own.
        self.ignore(&["affixed", "whole_chars", "all_symbols", "prefix", "suffix"]);
        self.ignore(&["wide_bonds", "byte_bonds"]); // These are the pipeline's.
        let (first, late) = (self.array::<u32>("first_symbols")?, self.get("late")?);
        if self.get("bytes")? {
            let symbols = *first.first_chunk().ok_or(Error::BadPlan("bytes"))?;
            return Ok(Start::Bytes(Box::new(Bytes::new(
                symbols,
                self.array("whole_chars")?,
                late,
            ))));
        }
        let all = Trie(self.array("all_symbols")?);
        Ok(Start::Chars(Chars {
            common: first,
            all,
            prefix: self.get("prefix")?,
            suffix: self.get("suffix")?,
            late,
        }))
    }
}
