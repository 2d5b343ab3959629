//! These are the vector operations for NEON. Every 64-bit Arm processor has it, and that is all
//! that each `unsafe` block here relies on.

use std::arch::aarch64::*;
use std::mem::transmute;

use super::portable::{Block, Simd};

// A block is transmuted to four vectors.
const _: () = assert!(size_of::<Block>() == size_of::<[uint8x16_t; 4]>());

#[derive(Clone, Copy)]
pub struct Neon;

/// Gives one bit for each byte for which `flag` gives all ones. NEON has no instruction for that,
/// so each byte keeps the bit of its place among eight, and pairwise sums gather them.
#[inline(always)]
fn bits(block: &Block, flag: impl Fn(uint8x16_t) -> uint8x16_t) -> u64 {
    // SAFETY: NEON is present, and any bytes are a vector.
    unsafe {
        let weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
        let [a, b, c, d] =
            transmute::<Block, [uint8x16_t; 4]>(*block).map(|part| vandq_u8(flag(part), weights));
        let sums = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
        vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)))
    }
}

impl Simd for Neon {
    #[inline(always)]
    fn test(self, block: &Block, wanted: u8) -> u64 {
        // SAFETY: NEON is present.
        bits(block, |part| unsafe { vtstq_u8(part, vdupq_n_u8(wanted)) })
    }

    #[inline(always)]
    fn equal(self, block: &Block, byte: u8) -> u64 {
        // SAFETY: NEON is present.
        bits(block, |part| unsafe { vceqq_u8(part, vdupq_n_u8(byte)) })
    }

    #[inline(always)]
    fn look_up(self, block: &Block, table: &[u8; 128]) -> Block {
        // SAFETY: NEON is present, and any bytes are a vector.
        unsafe {
            let [low, high] = transmute::<[u8; 128], [uint8x16x4_t; 2]>(*table);
            transmute(transmute::<Block, [uint8x16_t; 4]>(*block).map(|part| {
                vqtbx4q_u8(vqtbl4q_u8(low, part), high, veorq_u8(part, vdupq_n_u8(64)))
            }))
        }
    }
}
