//! These are the vector operations for AVX2 and AVX-512. Only `detect` makes a value of either
//! type, so holding one is the proof that each `unsafe` block here relies on. Every load and store
//! goes through a reference of its size.

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};

use super::portable::{Block, KEY_BYTES, Simd, keep_mask};

// A key is compared as one vector, and hashed as two halves whose mask is read unaligned.
const _: () = assert!(KEY_BYTES == size_of::<__m256i>());
// A block is one vector of AVX-512, or two of AVX2.
const _: () = assert!(size_of::<Block>() == size_of::<__m512i>());

#[derive(Clone, Copy)]
pub struct Avx2(());

#[derive(Clone, Copy)]
pub struct Avx512(Avx2);

/// Each byte has the positions of its set bits here, as the bytes of a number: 0b1010 has 0x0301.
static SET_BITS: [i64; 256] = {
    let (mut table, mut byte) = ([0; 256], 1usize);
    while byte < 256 {
        table[byte] = table[byte & (byte - 1)] << 8 | byte.trailing_zeros() as i64;
        byte += 1;
    }
    table
};

macro_rules! detected {
    ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
}

impl Avx2 {
    pub fn detect() -> Option<Self> {
        detected!("avx2", "bmi1", "bmi2", "lzcnt", "popcnt", "aes").then_some(Self(()))
    }

    /// Gives one bit for each byte whose top bit `flag` sets.
    #[inline(always)]
    fn bits(self, block: &Block, flag: impl Fn(__m256i) -> __m256i) -> u64 {
        let [low, high]: [__m256i; 2] = cast(*block);
        // SAFETY: `self` proves AVX2.
        let (low, high) =
            unsafe { (_mm256_movemask_epi8(flag(low)), _mm256_movemask_epi8(flag(high))) };
        u64::from(low as u32) | u64::from(high as u32) << 32
    }
}

impl Simd for Avx2 {
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,aes")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves these features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn test(self, block: &Block, bits: u8) -> u64 {
        !self.bits(
            block,
            // SAFETY: `self` proves AVX2.
            #[inline(always)]
            |half| unsafe {
                _mm256_cmpeq_epi8(
                    _mm256_and_si256(half, _mm256_set1_epi8(bits as i8)),
                    _mm256_setzero_si256(),
                )
            },
        )
    }

    #[inline(always)]
    fn equal(self, block: &Block, byte: u8) -> u64 {
        self.bits(
            block,
            // SAFETY: `self` proves AVX2.
            #[inline(always)]
            |half| unsafe { _mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8)) },
        )
    }

    #[inline(always)]
    fn look_up(self, block: &Block, table: &[u8; 128]) -> Block {
        let mut halves: [__m256i; 2] = cast(*block);
        for half in &mut halves {
            // SAFETY: `self` proves AVX2.
            unsafe {
                let (mut index, mut found) = (*half, _mm256_setzero_si256());
                // A shuffle looks up only 16 entries, so the table is taken a row at a time.
                for row in cast::<_, [__m128i; 8]>(*table) {
                    // An index outside this row gains the top bit, which shuffles in a zero.
                    let within = _mm256_adds_epu8(index, _mm256_set1_epi8(0x70));
                    found = _mm256_or_si256(
                        found,
                        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(row), within),
                    );
                    index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
                }
                *half = found;
            }
        }
        cast(halves)
    }

    #[inline(always)]
    fn positions(self, bits: u64, base: u32, out: &mut [u32; 64]) {
        let mut count = 0;
        for (index, byte) in bits.to_le_bytes().into_iter().enumerate() {
            // SAFETY: `self` proves AVX2.
            let eight: [u32; 8] = cast(unsafe {
                let own = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(SET_BITS[usize::from(byte)]));
                _mm256_add_epi32(own, _mm256_set1_epi32((base + 8 * index as u32) as i32))
            });
            out[count..count + 8].copy_from_slice(&eight);
            count += byte.count_ones() as usize;
        }
    }

    #[inline(always)]
    fn same(self, a: &[u8; KEY_BYTES], b: &[u8; KEY_BYTES], len: usize) -> bool {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let differences = _mm256_xor_si256(cast(*a), cast(*b));
            _mm256_testz_si256(differences, pod_read_unaligned(keep_mask(len))) != 0
        }
    }

    #[inline(always)]
    fn hash(self, key: &[u8; KEY_BYTES], len: usize, label: u32) -> u32 {
        let ([low, high], [keep_low, keep_high]): ([__m128i; 2], [__m128i; 2]) =
            (cast(*key), pod_read_unaligned(keep_mask(len)));
        // SAFETY: `self` proves AES.
        unsafe {
            let (low, high) = (_mm_and_si128(low, keep_low), _mm_and_si128(high, keep_high));
            let label = _mm_cvtsi32_si128(label as i32);
            let mixed = _mm_aesenc_si128(_mm_aesenc_si128(low, label), high);
            _mm_cvtsi128_si32(_mm_aesenc_si128(_mm_aesenc_si128(mixed, low), low)) as u32
        }
    }
}

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let present = detected!("avx512f", "avx512bw", "avx512vl", "avx512vbmi", "avx512vbmi2");
        Avx2::detect().filter(|_| present).map(Self)
    }
}

impl Simd for Avx512 {
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,aes")]
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves these features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn test(self, block: &Block, bits: u8) -> u64 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_test_epi8_mask(cast(*block), _mm512_set1_epi8(bits as i8)) }
    }

    #[inline(always)]
    fn equal(self, block: &Block, byte: u8) -> u64 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_cmpeq_epi8_mask(cast(*block), _mm512_set1_epi8(byte as i8)) }
    }

    #[inline(always)]
    fn look_up(self, block: &Block, table: &[u8; 128]) -> Block {
        let [low, high]: [__m512i; 2] = cast(*table);
        // SAFETY: `self` proves VBMI.
        cast(unsafe { _mm512_permutex2var_epi8(low, cast(*block), high) })
    }

    #[inline(always)]
    fn positions(self, bits: u64, base: u32, out: &mut [u32; 64]) {
        let counting: Block = std::array::from_fn(|i| i as u8);
        // SAFETY: `self` proves VBMI2.
        unsafe {
            let packed: [__m128i; 4] = cast(_mm512_maskz_compress_epi8(bits, cast(counting)));
            for (i, sixteen) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                if i == 2 && bits.count_ones() <= 32 {
                    break;
                }
                *sixteen = cast(_mm512_add_epi32(
                    _mm512_cvtepu8_epi32(packed[i]),
                    _mm512_set1_epi32(base as i32),
                ));
            }
        }
    }

    #[inline(always)]
    fn same(self, a: &[u8; KEY_BYTES], b: &[u8; KEY_BYTES], len: usize) -> bool {
        self.0.same(a, b, len)
    }

    #[inline(always)]
    fn hash(self, key: &[u8; KEY_BYTES], len: usize, label: u32) -> u32 {
        self.0.hash(key, len, label)
    }
}
