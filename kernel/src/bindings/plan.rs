//! Reads a plan: dictionaries of options and arrays.

use aho_corasick::{AhoCorasick, MatchKind, StartKind};
use bytemuck::Pod;
use pyo3::prelude::*;

use super::arrays::array;
use crate::cache::Cache;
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
use crate::scan::{Family, Grammar, Rule, Scanner};
use crate::simd::Level;
use crate::split::{Added, AddedToken, Behavior, Scripts, Splitter};
use crate::steps::{Step, Triggers};

/// One dictionary of a plan.
#[derive(Clone)]
pub struct Node<'py> {
    fields: Bound<'py, PyAny>,
    level: Level,
}

impl<'py> Node<'py> {
    /// `simd` names a level; without one, the default is used.
    pub fn new(fields: Bound<'py, PyAny>, simd: Option<&str>) -> PyResult<Self> {
        let level =
            Level::available().into_iter().find(|level| simd.is_none_or(|name| name == level.0));
        Ok(Self { fields, level: level.ok_or(Error::BadPlan("SIMD level"))?.1 })
    }

    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<T> {
        self.fields.get_item(name)?.extract().map_err(Into::into)
    }

    fn choose<T: Copy>(&self, name: &'static str, choices: &[(&str, T)]) -> PyResult<T> {
        let chosen: String = self.get(name)?;
        Ok(choices.iter().find(|choice| choice.0 == chosen).ok_or(Error::BadPlan(name))?.1)
    }

    fn array<T: Pod + Send + Sync>(&self, name: &str) -> PyResult<Array<T>> {
        array(&self.fields.get_item(name)?)
    }

    fn child<T>(&self, name: &str, read: impl Fn(&Self) -> PyResult<T>) -> PyResult<Option<T>> {
        let fields = self.fields.get_item(name)?;
        (!fields.is_none()).then(|| read(&Self { fields, ..self.clone() })).transpose()
    }

    pub fn steps(&self, list: &Bound<'py, PyAny>) -> PyResult<Vec<Step>> {
        list.try_iter()?.map(|fields| Self { fields: fields?, ..self.clone() }.step()).collect()
    }

    pub fn pipeline(&self, cache_bytes: usize) -> PyResult<Pipeline> {
        let trim = |trim: &Self| {
            Ok(Trim { spaces: trim.array("spaces")?, keep_first: trim.get("keep_first")? })
        };
        Ok(Pipeline {
            head: self.steps(&self.get("head")?)?,
            scanner: self.child("scanner", Self::scanner)?,
            tail: self.steps(&self.get("tail")?)?,
            triggers: Triggers::new(),
            model: self.child("model", Self::model)?.ok_or(Error::BadPlan("model"))?,
            edges: if self.get("edges")? { OPENS | CLOSES | FIRST } else { 0 },
            needs_offsets: self.get("tracks")?,
            trim: self.child("trim", trim)?,
            cache: Cache::new(cache_bytes, self.level),
            level: self.level,
        })
    }

    fn matcher(&self) -> PyResult<Matcher> {
        let matcher =
            Matcher::new(&self.get::<String>("pattern")?, &self.get::<String>("dialect")?)?;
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
            "replace" => Normalizer::Replace(self.matcher()?, text("content")?),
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
        let rule = match &self.get::<String>("op")?[..] {
            "pairs" => Rule::Pairs(self.get("rows")?),
            _ => Rule::Grammar(Grammar {
                family: self.choose("family", &families)?,
                digits: self.get("digits")?,
                contractions: self.get("contractions")?,
                whole_ending: self.get("whole_ending")?,
            }),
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
                unknown_score: self.get("unknown_score")?,
                extreme: self.get("extreme")?,
                running: self.get("running")?,
                trie,
                unknown,
            }),
            "bpe" => Model::Bpe(Box::new(Bpe {
                start: self.start()?,
                pairs: self.child("pairs", Self::pairs)?.ok_or(Error::BadPlan("merges"))?,
                events: self.child("events", |events| Ok(Events::new(array(&events.fields)?)))?,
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
        Ok(Pairs { seed: self.get("seed")?, pilots, slots })
    }

    fn start(&self) -> PyResult<Start> {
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
