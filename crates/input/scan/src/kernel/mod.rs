//! Marking the bytes that give a chunk its structure, 64 at a time.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon;
#[cfg(any(test, not(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))))]
mod portable;
mod short;
mod structure;
mod views;

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
use neon::Neon as Baseline;
#[cfg(not(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")))]
use portable::Portable as Baseline;
pub(crate) use short::first_of;
pub(crate) use structure::Structure;
pub(crate) use views::{Buffers, Utf8};

pub(crate) type Block = [u8; 64];

/// A set of the values of four bits: 0xff for each that is in it, and 0 for the others.
pub(crate) type Nibbles = [u8; 16];

/// Blocks between two checks that the marks have room.
const STRETCH: usize = 64;

/// One processor's way to turn a block into a mask, in which bit `i` speaks of byte `i`.
pub(crate) trait Lanes: Copy {
    fn any_of<const N: usize>(self, block: &Block, needles: [u8; N]) -> u64;

    fn with_low_nibble(self, block: &Block, nibbles: &Nibbles) -> u64;

    /// Bit `i` of the result is the parity of bits 0 to `i`.
    #[inline(always)]
    fn prefix_parity(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
    }

    /// Writes the positions of the bits that are set, and counts them.
    ///
    /// It writes more slots than there are bits, since a branch for each bit would often be mispredicted.
    #[inline(always)]
    fn unpack(self, mut bits: u64, base: u32, slots: &mut [u32; 64]) -> usize {
        const AT_ONCE: usize = 4;
        let count = bits.count_ones() as usize;
        let mut write = |slots: &mut [u32]| {
            for slot in slots {
                *slot = base + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
        };
        write(&mut slots[..AT_ONCE]);
        if count > AT_ONCE {
            write(&mut slots[AT_ONCE..2 * AT_ONCE]);
            if count > 2 * AT_ONCE {
                write(&mut slots[2 * AT_ONCE..4 * AT_ONCE]);
                if count > 4 * AT_ONCE {
                    write(&mut slots[4 * AT_ONCE..count]);
                }
            }
        }
        count
    }
}

/// Chooses the bytes to mark in each block, in order. The last block is padded with NULs.
pub(crate) trait Pass: Copy {
    fn mark(&mut self, lanes: impl Lanes, block: &Block) -> u64;
}

/// Marks every one of these bytes, none of which is NUL.
#[derive(Clone, Copy)]
pub(crate) struct AnyOf<const N: usize>(pub [u8; N]);

impl<const N: usize> Pass for AnyOf<N> {
    #[inline(always)]
    fn mark(&mut self, lanes: impl Lanes, block: &Block) -> u64 {
        lanes.any_of(block, self.0)
    }
}

/// Reused room for the positions of marked bytes: four bytes for each.
#[derive(Default)]
pub(crate) struct Marks(Vec<u32>);

impl Marks {
    /// The positions that `pass` marks, and then `bytes.len()`, which stands for a last line end.
    pub(crate) fn find(&mut self, bytes: &[u8], pass: &mut impl Pass) -> &[u32] {
        #[cfg(target_arch = "x86_64")]
        if let Some(lanes) = avx512::Avx512::detect() {
            let count = lanes.collect(bytes, pass, &mut self.0);
            return &self.0[..count];
        } else if let Some(lanes) = avx2::Avx2::detect() {
            let count = lanes.collect(bytes, pass, &mut self.0);
            return &self.0[..count];
        }
        let count = collect(Baseline, bytes, pass, &mut self.0);
        &self.0[..count]
    }

    pub(crate) fn memory(&self) -> usize {
        self.0.capacity() * size_of::<u32>()
    }
}

/// The byte at a mark. The end of the chunk reads as a line end.
#[inline(always)]
pub(crate) fn marked(bytes: &[u8], mark: u32) -> u8 {
    bytes.get(mark as usize).copied().unwrap_or(b'\n')
}

#[inline(always)]
fn collect(lanes: impl Lanes, bytes: &[u8], pass: &mut impl Pass, marks: &mut Vec<u32>) -> usize {
    let (blocks, rest) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let (mut count, mut base) = (0, 0);
    for stretch in blocks.chunks(STRETCH).chain([std::slice::from_ref(&last)]) {
        let room = count + stretch.len() * 64 + 1;
        if marks.len() < room {
            marks.resize(room, 0);
        }
        // A copy stays in registers.
        let (marks, mut local) = (&mut marks[..], *pass);
        for block in stretch {
            let slots =
                marks[count..count + 64].first_chunk_mut().expect("room was made for every byte of the stretch");
            count += lanes.unpack(local.mark(lanes, block), base, slots);
            base += 64;
        }
        *pass = local;
    }
    marks[count] = bytes.len() as u32;
    count + 1
}

#[cfg(test)]
mod tests;
