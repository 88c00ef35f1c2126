//! Masks in safe code for any processor, written so that the compiler uses the vectors that it has.

use super::{Block, Lanes, Nibbles};

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Lanes for Portable {
    #[inline(always)]
    fn any_of<const N: usize>(self, block: &Block, needles: [u8; N]) -> u64 {
        let mut hits = [0; 64];
        for needle in needles {
            hits.iter_mut().zip(block).for_each(|(hit, &byte)| *hit |= u8::from(byte == needle));
        }
        gather(&hits)
    }

    #[inline(always)]
    fn with_low_nibble(self, block: &Block, nibbles: &Nibbles) -> u64 {
        let mut hits = [0; 64];
        for nibble in (0..16).filter(|&nibble| nibbles[usize::from(nibble)] != 0) {
            hits.iter_mut().zip(block).for_each(|(hit, &byte)| *hit |= u8::from(byte & 15 == nibble));
        }
        gather(&hits)
    }
}

/// Turns bytes that are 0 or 1 into bits.
#[inline(always)]
fn gather(hits: &Block) -> u64 {
    /// Multiplying by this moves the low bits of a word's eight bytes into its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let words = hits.as_chunks::<8>().0.iter().rev();
    words.fold(0, |mask, word| mask << 8 | u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56)
}
