//! Masks by AVX-512. [`super::portable`] is the safe twin.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::avx2::Avx2;
use super::{Block, Lanes, Nibbles, Pass};

/// Proof that this processor has AVX-512 F, BW and VBMI2. The older ones that wide vectors slow down lack the last.
#[derive(Clone, Copy)]
pub(super) struct Avx512(Avx2);

const PLACES: Block = {
    let (mut places, mut place) = ([0; 64], 0);
    while place < 64 {
        places[place] = place as u8;
        place += 1;
    }
    places
};

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vbmi2");
        Avx2::detect().filter(|_| present).map(Self)
    }

    pub(super) fn collect(self, bytes: &[u8], pass: &mut impl Pass, marks: &mut Vec<u32>) -> usize {
        #[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,avx2,bmi1,popcnt,pclmulqdq")]
        fn with_features(lanes: Avx512, bytes: &[u8], pass: &mut impl Pass, marks: &mut Vec<u32>) -> usize {
            super::collect(lanes, bytes, pass, marks)
        }
        // SAFETY: `self` exists only if `detect` found every feature that the function is compiled with.
        unsafe { with_features(self, bytes, pass, marks) }
    }

    #[inline(always)]
    fn load(self, block: &Block) -> __m512i {
        // SAFETY: `self` proves AVX-512. The load needs no alignment, and covers exactly the block's 64 bytes.
        unsafe { _mm512_loadu_si512(block.as_ptr().cast()) }
    }
}

impl Lanes for Avx512 {
    #[inline(always)]
    fn any_of<const N: usize>(self, block: &Block, needles: [u8; N]) -> u64 {
        let (block, mut found) = (self.load(block), 0);
        for needle in needles {
            // SAFETY: `self` proves AVX-512, and no memory is touched.
            found |= unsafe { _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(needle as i8)) };
        }
        found
    }

    #[inline(always)]
    fn with_low_nibble(self, block: &Block, nibbles: &Nibbles) -> u64 {
        // SAFETY: `self` proves AVX-512. The load needs no alignment, and covers exactly the 16 bytes.
        unsafe {
            let table = _mm512_broadcast_i32x4(_mm_loadu_si128(nibbles.as_ptr().cast()));
            _mm512_movepi8_mask(_mm512_shuffle_epi8(table, _mm512_and_si512(self.load(block), _mm512_set1_epi8(15))))
        }
    }

    #[inline(always)]
    fn prefix_parity(self, bits: u64) -> u64 {
        self.0.prefix_parity(bits)
    }

    #[inline(always)]
    fn unpack(self, bits: u64, base: u32, slots: &mut [u32; 64]) -> usize {
        let count = bits.count_ones() as usize;
        // SAFETY: `self` proves AVX-512 and VBMI2. Each store needs no alignment, and covers exactly 16 slots.
        unsafe {
            let (mut places, base) =
                (_mm512_maskz_compress_epi8(bits, self.load(&PLACES)), _mm512_set1_epi32(base as i32));
            for (number, sixteen) in slots.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let positions = _mm512_add_epi32(base, _mm512_cvtepu8_epi32(_mm512_castsi512_si128(places)));
                _mm512_storeu_si512(sixteen.as_mut_ptr().cast(), positions);
                if count <= (number + 1) * 16 {
                    break;
                }
                places = _mm512_alignr_epi32::<4>(places, places);
            }
        }
        count
    }
}
