//! A pipeline is a plan as the kernel holds it. All threads share one, and only its memos change:
//! the word cache, and what the steps remember about characters.

use super::offsets::Trim;
use crate::cache::Cache;
use crate::model::Model;
use crate::scan::{Bonds, Scanner};
use crate::simd::Level;
use crate::steps::{Step, Triggers};

pub struct Pipeline {
    /// These steps run over all the text.
    pub head: Vec<Step>,
    /// The scanner finds the safe cuts. Without one, each fragment that the head leaves is a word.
    pub scanner: Option<Scanner>,
    /// With these it may cut inside its pieces.
    pub bonds: Option<Bonds>,
    /// These steps run only for a word that the cache lacks.
    pub tail: Vec<Step>,
    /// These say which of the tail's steps a word needs.
    pub triggers: Triggers,
    pub model: Model,
    /// The tail or the model tell these edges apart, so they belong in a word's flags.
    pub edges: u16,
    /// Some step asks whether a rewritten fragment starts the text, so offsets are kept in every
    /// call.
    pub needs_offsets: bool,
    pub trim: Option<Trim>,
    pub cache: Cache,
    pub level: Level,
}
