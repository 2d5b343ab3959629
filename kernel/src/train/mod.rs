//! The inner loops of training. Every result is independent of the order of the words and of the
//! number of threads: ties are broken by content, and sums are integers.

pub mod count;
pub mod lattice;
pub mod merger;
pub mod pair;
mod ranking;
mod rows;
pub mod seeds;
pub mod sequences;
pub mod tally;
mod tasks;

pub use rows::Rows;
pub use tasks::Poll;
