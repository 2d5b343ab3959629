//! Pipeline.

use super::offsets::Trim;
use crate::cache::Cache;
use crate::model::Model;
use crate::scan::Scanner;
use crate::simd::Level;
use crate::steps::{Step, Triggers};

pub struct Pipeline {
    pub head: Vec<Step>,
    /// Without one, each piece that the head leaves is a word.
    pub scanner: Option<Scanner>,
    pub tail: Vec<Step>,
    /// Of the tail's steps.
    pub triggers: Triggers,
    pub model: Model,
    /// The edges that the tail or the model tell apart.
    pub edges: u16,
    /// Some step asks whether a rewritten piece starts the text.
    pub needs_offsets: bool,
    pub trim: Option<Trim>,
    pub cache: Cache,
    pub level: Level,
}
