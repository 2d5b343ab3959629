//! This module defines the vector operations. The trait's default methods are plain Rust, and are
//! the ground truth for the other implementations. Only `hash` may give other values there.

/// A block is the bytes that one mask describes. Bit `i` of a mask belongs to byte `i`.
pub type Block = [u8; 64];

/// This much of a word, its *key*, is hashed and compared at once.
pub const KEY_BYTES: usize = 32;

// Each byte of a block has one bit of a `u64` mask.
const _: () = assert!(size_of::<Block>() == u64::BITS as usize);
// `kept` reads a key as four numbers. Bytes beyond those would be neither hashed nor compared.
const _: () = assert!(KEY_BYTES == size_of::<[u64; 4]>());

/// Gives the mask that keeps the first `len` bytes of a key. It is a view that slides over a row of
/// ones and then zeros.
#[inline(always)]
pub fn keep_mask(len: usize) -> &'static [u8] {
    static KEEP: [[u8; KEY_BYTES]; 2] = [[0xFF; KEY_BYTES], [0; KEY_BYTES]];
    &KEEP.as_flattened()[KEY_BYTES.saturating_sub(len)..][..KEY_BYTES]
}

/// Gives a key as numbers, with the bytes from `len` on cleared.
#[inline(always)]
fn kept(bytes: &[u8; KEY_BYTES], len: usize) -> [u64; 4] {
    let (chunks, masks) = (bytes.as_chunks().0, keep_mask(len).as_chunks().0);
    std::array::from_fn(|at| u64::from_ne_bytes(chunks[at]) & u64::from_ne_bytes(masks[at]))
}

/// A value of an implementing type proves that the processor has its instructions.
pub trait Simd: Copy {
    /// Runs `work`, which must be inlined, compiled for these instructions.
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    /// Gives one bit for each byte that shares a bit with `bits`.
    #[inline(always)]
    fn test(self, block: &Block, bits: u8) -> u64 {
        const LOW: u64 = u64::from_ne_bytes([0x7F; 8]);
        block.as_chunks().0.iter().rev().fold(0, |mask, eight| {
            let shared = u64::from_le_bytes(*eight) & u64::from_ne_bytes([bits; 8]);
            // The addition carries into the top bit of each byte that is not zero. The
            // multiplication then gathers the eight top bits in the highest byte.
            let high = (((shared & LOW) + LOW) | shared) & !LOW;
            mask << 8 | high.wrapping_mul(0x0002_0408_1020_4081) >> 56
        })
    }

    /// Gives one bit for each byte equal to `byte`.
    #[inline(always)]
    fn equal(self, block: &Block, byte: u8) -> u64 {
        !self.test(&block.map(|other| other ^ byte), 0xFF)
    }

    /// Gives each ASCII byte's entry in `table`. What other bytes give is unspecified.
    #[inline(always)]
    fn look_up(self, block: &Block, table: &[u8; 128]) -> Block {
        block.map(|byte| table[(byte & 0x7F) as usize])
    }

    /// Writes `base` plus the position of each set bit to the front of `out`. The rest of `out` may
    /// be overwritten.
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

    /// Tells whether the first `len` bytes of two keys are equal.
    #[inline(always)]
    fn same(self, a: &[u8; KEY_BYTES], b: &[u8; KEY_BYTES], len: usize) -> bool {
        kept(&std::array::from_fn(|at| a[at] ^ b[at]), len).iter().fold(0, |all, chunk| all | chunk)
            == 0
    }

    /// Hashes the first `len` bytes of a key, and a label.
    #[inline(always)]
    fn hash(self, key: &[u8; KEY_BYTES], len: usize, label: u32) -> u32 {
        let [a, b, c, d] = kept(key, len);
        let front = fold(a ^ 0x243F_6A88_85A3_08D3, b ^ 0x1319_8A2E_0370_7344);
        let back = fold(c ^ 0xA409_3822_299F_31D1, d ^ 0x082E_FA98_EC4E_6C89);
        ((front ^ back ^ u64::from(label)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
    }
}

/// Starts fetching the memory at any address.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has it, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nostack, nomem, preserves_flags));
    }
    let _ = address;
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
