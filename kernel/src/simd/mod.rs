//! The few vector operations that the hot loops are written over, and the choice between their
//! implementations at run time. The portable one is the ground truth for the others.

mod level;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use level::Level;
pub(crate) use level::dispatch;
pub use portable::{Block, KEY_BYTES, Simd, fold, prefetch};
