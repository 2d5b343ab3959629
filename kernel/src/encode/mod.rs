//! This is the one pipeline, through which every text goes. The *head's* steps run over all the
//! text, and a scanner cuts what they leave into words. Words are looked up in the cache many at a
//! time; only those that miss go through the *tail's* steps and the model.
//!
//! ```text
//! text
//!   | head: added tokens, and the steps before the first safe cut     `steps`
//!   v
//! fragments
//!   | scan: find the safe cuts, a window at a time                    `scan`
//!   v
//! words, end to end                                                   `queue`
//!   | look up: hash, fetch, compare                                   `lookup`
//!   +------ misses -----> tail's steps --> pieces --> model           `tail`
//!   | hits                                              |
//!   v                                                   |
//! an entry for each word <---- cells, also cached ------+
//!   | emit: copy each entry's cells                                   `emit`
//!   v
//! tokens
//!   | if asked: trim offsets, count characters, number the pieces     `offsets`
//!   | if the model does so: join tokens across pieces                 `Model::join_pieces`
//!   v
//! rows of IDs and offsets                                             `output`
//! ```
//!
//! `encoder` drives these passes. The look-up and the emitting run whenever the queue fills, and
//! the last two passes run once, at the end.
//!
//! A word's cells depend only on its text and its flags, so the cache changes no result. Calls for
//! which that is untrue (sampling, escaped bytes) do without the cache.

mod emit;
mod encoder;
mod input;
mod lookup;
mod offsets;
mod output;
mod pipeline;
mod queue;
mod tail;

pub use encoder::Scratch;
pub use input::{Options, Part, Unit};
pub use offsets::Trim;
pub use output::Output;
pub use pipeline::Pipeline;
