//! A level is an instruction set, chosen at run time. It holds a value of its `Simd` type, so none
//! can be made for instructions that the processor lacks.

#[cfg(target_arch = "aarch64")]
use super::neon;
use super::portable::Portable;
#[cfg(target_arch = "x86_64")]
use super::x86;

#[derive(Clone, Copy)]
pub enum Level {
    Portable(Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
}

impl Level {
    /// Lists what this processor can run. The first is the default, so a level stands before the
    /// portable one only once the whole test suite has passed on it.
    pub fn available() -> Vec<(&'static str, Self)> {
        let mut levels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        levels.extend(x86::Avx2::detect().map(|simd| ("avx2", Self::Avx2(simd))));
        levels.extend([("portable", Self::Portable(Portable))]);
        #[cfg(target_arch = "x86_64")]
        levels.extend(x86::Avx512::detect().map(|simd| ("avx512", Self::Avx512(simd))));
        #[cfg(target_arch = "aarch64")]
        levels.extend([("neon", Self::Neon(neon::Neon))]);
        levels
    }
}

/// Evaluates `$work` with `$simd` bound to the level's implementation. Only code that is inlined
/// into `$work` is compiled for those instructions, hence the many `#[inline(always)]`. Work that
/// ignores `$simd` still gains, since the compiler may vectorise it.
macro_rules! dispatch {
    ($level:expr, $simd:ident => $work:expr) => {{
        use $crate::simd::{Level, Simd};
        match $level {
            Level::Portable($simd) => $simd.run(
                #[inline(always)]
                || $work,
            ),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2($simd) => $simd.run(
                #[inline(always)]
                || $work,
            ),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512($simd) => $simd.run(
                #[inline(always)]
                || $work,
            ),
            #[cfg(target_arch = "aarch64")]
            Level::Neon($simd) => $simd.run(
                #[inline(always)]
                || $work,
            ),
        }
    }};
}
pub(crate) use dispatch;
