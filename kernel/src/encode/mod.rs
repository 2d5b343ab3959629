//! The one pipeline. The head's steps run over all the text and a scanner cuts what they leave into
//! words. Words are looked up in the cache many at a time; only those that miss go through the
//! tail's steps and the model.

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
