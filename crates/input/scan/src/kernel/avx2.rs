//! Masks by AVX2. [`super::portable`] is the safe twin.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::{Block, Lanes, Nibbles, Pass};

/// Proof that this processor has AVX2, BMI, POPCNT and carry-less multiplication.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("pclmulqdq");
        present.then_some(Self(()))
    }

    pub(super) fn collect(self, bytes: &[u8], pass: &mut impl Pass, marks: &mut Vec<u32>) -> usize {
        #[target_feature(enable = "avx2,bmi1,popcnt,pclmulqdq")]
        fn with_features(lanes: Avx2, bytes: &[u8], pass: &mut impl Pass, marks: &mut Vec<u32>) -> usize {
            super::collect(lanes, bytes, pass, marks)
        }
        // SAFETY: `self` exists only if `detect` found every feature that the function is compiled with.
        unsafe { with_features(self, bytes, pass, marks) }
    }
}

impl Lanes for Avx2 {
    #[inline(always)]
    fn any_of<const N: usize>(self, block: &Block, needles: [u8; N]) -> u64 {
        // SAFETY: `self` proves AVX2. The two loads need no alignment, and cover exactly the block's 64 bytes.
        unsafe {
            let low = _mm256_loadu_si256(block.as_ptr().cast());
            let high = _mm256_loadu_si256(block.as_ptr().add(32).cast());
            let (mut in_low, mut in_high) = (_mm256_setzero_si256(), _mm256_setzero_si256());
            for needle in needles {
                let needle = _mm256_set1_epi8(needle as i8);
                in_low = _mm256_or_si256(in_low, _mm256_cmpeq_epi8(low, needle));
                in_high = _mm256_or_si256(in_high, _mm256_cmpeq_epi8(high, needle));
            }
            u64::from(_mm256_movemask_epi8(in_low) as u32) | u64::from(_mm256_movemask_epi8(in_high) as u32) << 32
        }
    }

    #[inline(always)]
    fn with_low_nibble(self, block: &Block, nibbles: &Nibbles) -> u64 {
        // SAFETY: `self` proves AVX2. The loads need no alignment, and cover exactly the 16 and the 64 bytes.
        unsafe {
            let table = _mm256_broadcastsi128_si256(_mm_loadu_si128(nibbles.as_ptr().cast()));
            let low = _mm256_and_si256(_mm256_loadu_si256(block.as_ptr().cast()), _mm256_set1_epi8(15));
            let high = _mm256_and_si256(_mm256_loadu_si256(block.as_ptr().add(32).cast()), _mm256_set1_epi8(15));
            let (in_low, in_high) = (_mm256_shuffle_epi8(table, low), _mm256_shuffle_epi8(table, high));
            u64::from(_mm256_movemask_epi8(in_low) as u32) | u64::from(_mm256_movemask_epi8(in_high) as u32) << 32
        }
    }

    #[inline(always)]
    fn prefix_parity(self, bits: u64) -> u64 {
        // SAFETY: `self` proves carry-less multiplication, and no memory is touched.
        unsafe { _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1), 0)) as u64 }
    }
}
