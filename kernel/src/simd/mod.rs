//! The hot loops are written once, over the few vector operations of the trait `Simd`, and
//! `dispatch!` compiles them for each instruction set. One is chosen at run time, and the choice
//! changes no result.

mod level;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use level::Level;
pub(crate) use level::dispatch;
pub use portable::{Block, KEY_BYTES, Simd, fold, prefetch};
