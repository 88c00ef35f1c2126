//! Masks in safe code for any processor, written so that the compiler uses the vectors that it has.

use super::{Block, Lanes};

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Lanes for Portable {
    #[inline(always)]
    fn any_of<const N: usize>(self, block: &Block, needles: [u8; N]) -> u64 {
        /// Multiplying by this gathers the low bits of a word's eight bytes in its top byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        let mut hits = [0; 64];
        for needle in needles {
            hits.iter_mut().zip(block).for_each(|(hit, &byte)| *hit |= u8::from(byte == needle));
        }
        let words = hits.as_chunks::<8>().0.iter().rev();
        words.fold(0, |mask, word| mask << 8 | u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56)
    }

    #[inline(always)]
    fn prefix_parity(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
    }
}
