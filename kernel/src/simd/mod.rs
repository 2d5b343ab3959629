//! The few vector operations that the hot loops are written over, and the choice between their
//! implementations at run time. The portable one is the ground truth for the others.

#[cfg(target_arch = "aarch64")]
pub mod neon;
#[cfg(target_arch = "x86_64")]
pub mod x86;

pub type Block = [u8; 64];

/// The longest word that is its own cache key.
pub const KEY_BYTES: usize = 30;

/// A word padded with zeros to `KEY_BYTES`, then a 16-bit label: its length and flags.
#[derive(Clone, Copy, PartialEq, Default)]
#[repr(C, align(32))]
pub struct Key(pub [u64; 4]);

/// The 32 bytes from `32 - n` keep the first `n` bytes of a word.
static KEEP: [[u8; 32]; 2] = [[0xFF; 32], [0; 32]];

#[inline(always)]
fn keep_mask(len: usize) -> &'static [u8] {
    &KEEP.as_flattened()[32 - len.min(KEY_BYTES)..][..32]
}

/// A value of an implementing type proves that the processor has its instructions.
pub trait Simd: Copy {
    /// Runs `work`, which must be inlined, compiled for these instructions.
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    /// One bit for each byte that shares a bit with `bits`.
    #[inline(always)]
    fn test(self, block: &Block, bits: u8) -> u64 {
        const LOW: u64 = u64::from_ne_bytes([0x7F; 8]);
        block.as_chunks().0.iter().rev().fold(0, |mask, eight| {
            let shared = u64::from_le_bytes(*eight) & u64::from_ne_bytes([bits; 8]);
            let high = ((shared & LOW) + LOW | shared) & !LOW;
            mask << 8 | high.wrapping_mul(0x0002_0408_1020_4081) >> 56
        })
    }

    /// One bit for each byte equal to `byte`.
    #[inline(always)]
    fn equal(self, block: &Block, byte: u8) -> u64 {
        !self.test(&block.map(|other| other ^ byte), 0xFF)
    }

    /// Each ASCII byte's entry in `table`. What other bytes give is unspecified.
    #[inline(always)]
    fn look_up(self, block: &Block, table: &[u8; 128]) -> Block {
        block.map(|byte| table[(byte & 0x7F) as usize])
    }

    /// Writes `base` plus the position of each set bit to the front of `out`.
    #[inline(always)]
    fn positions(self, mut bits: u64, base: u32, out: &mut [u32; 64]) {
        for eight in out.as_chunks_mut::<8>().0 {
            for position in eight {
                *position = base + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
        }
    }

    /// The key of the word that is the first `len` of `bytes`.
    #[inline(always)]
    fn key(self, bytes: &[u8; 32], len: usize, label: u16) -> Key {
        let (words, masks) = (bytes.as_chunks().0, keep_mask(len).as_chunks().0);
        let mut key = Key(std::array::from_fn(|i| {
            u64::from_le_bytes(words[i]) & u64::from_le_bytes(masks[i])
        }));
        key.0[3] |= u64::from(label) << 48;
        key
    }

    #[inline(always)]
    fn same(self, a: &Key, b: &Key) -> bool {
        (0..4).fold(0, |difference, i| difference | a.0[i] ^ b.0[i]) == 0
    }

    #[inline(always)]
    fn hash(self, Key([a, b, c, d]): &Key) -> u64 {
        fold(a ^ 0x243F_6A88_85A3_08D3, b ^ 0x1319_8A2E_0370_7344)
            ^ fold(c ^ 0xA409_3822_299F_31D1, d ^ 0x082E_FA98_EC4E_6C89)
    }

    #[inline(always)]
    fn minimum(self, values: &[u32; 64]) -> u32 {
        values.iter().fold(u32::MAX, |least, &value| least.min(value))
    }

    #[inline(always)]
    fn prefetch<T>(self, _address: *const T) {}
}

/// Multiplies, and mixes the two halves of the product.
#[inline(always)]
pub fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {}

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
    /// What this processor can run, best first.
    pub fn available() -> Vec<(&'static str, Self)> {
        let mut levels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        levels.extend(x86::Avx512::detect().map(|simd| ("avx512", Self::Avx512(simd))));
        #[cfg(target_arch = "x86_64")]
        levels.extend(x86::Avx2::detect().map(|simd| ("avx2", Self::Avx2(simd))));
        #[cfg(target_arch = "aarch64")]
        levels.extend([("neon", Self::Neon(neon::Neon))]);
        levels.push(("portable", Self::Portable(Portable)));
        levels
    }
}

/// Evaluates `$work` with `$simd` bound to the level's implementation.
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
