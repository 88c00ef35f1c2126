//! Masks by NEON, which every 64-bit ARM processor has. [`super::portable`] is the safe twin.
#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::{Block, Lanes, Nibbles};

#[derive(Clone, Copy)]
pub(super) struct Neon;

impl Lanes for Neon {
    #[inline(always)]
    fn any_of<const N: usize>(self, block: &Block, needles: [u8; N]) -> u64 {
        // SAFETY: this module is compiled only for targets with NEON, and no memory is touched.
        mask(block, |bytes| unsafe {
            needles.into_iter().fold(vdupq_n_u8(0), |hits, needle| vorrq_u8(hits, vceqq_u8(bytes, vdupq_n_u8(needle))))
        })
    }

    #[inline(always)]
    fn with_low_nibble(self, block: &Block, nibbles: &Nibbles) -> u64 {
        // SAFETY: the target has NEON. The load needs no alignment, and covers exactly the table's 16 bytes.
        mask(block, |bytes| unsafe { vqtbl1q_u8(vld1q_u8(nibbles.as_ptr()), vandq_u8(bytes, vdupq_n_u8(15))) })
    }
}

/// A bit for each byte that `test` turns into 0xff. Each keeps its own bit of eight, and neighbours are added up.
#[inline(always)]
fn mask(block: &Block, test: impl Fn(uint8x16_t) -> uint8x16_t) -> u64 {
    // SAFETY: the target has NEON. The load needs no alignment, and covers exactly the block's 64 bytes.
    unsafe {
        let uint8x16x4_t(a, b, c, d) = vld1q_u8_x4(block.as_ptr());
        let bits = |bytes| vandq_u8(test(bytes), vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201)));
        let fours = vpaddq_u8(vpaddq_u8(bits(a), bits(b)), vpaddq_u8(bits(c), bits(d)));
        vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0)
    }
}
