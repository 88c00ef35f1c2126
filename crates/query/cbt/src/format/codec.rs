//! Snappy and zstd behind one door. Their tables are allocated on first use, so tiny blocks never pay for them.

use std::cell::Cell;

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, ResetDirective};

use crate::Error;
use crate::key::resize_exact;

/// How blocks are compressed, after shared prefixes are left out. A block names its codec, so any tree reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// No further compression.
    None,
    /// Snappy, which finds repeats but has no entropy coder, so digits and hexadecimal text stay as large as they are.
    Snappy,
    /// Zstandard at a level from 1 to 19.
    Zstd(i32),
}

impl Default for Codec {
    fn default() -> Self {
        Self::Zstd(1)
    }
}

const NONE: u8 = 0;
const SNAPPY: u8 = 1;
const ZSTD: u8 = 2;

thread_local! {
    // A new context asks the processor for its features. A hypervisor traps that, which costs more than a small block.
    static SPARE_PACKING: Cell<Option<CCtx<'static>>> = const { Cell::new(None) };
    static SPARE_UNPACKING: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

/// The most that a spare context may hold.
const LARGEST_SPARE: usize = 128 << 10;

impl Codec {
    pub(super) fn tag(self) -> u8 {
        match self {
            Self::None => NONE,
            Self::Snappy => SNAPPY,
            Self::Zstd(_) => ZSTD,
        }
    }

    /// A bound on the tables for compressing blocks of `block_size`.
    pub(crate) fn packing_memory(self, block_size: usize) -> usize {
        match self {
            Self::None => 0,
            Self::Snappy => 36 << 10,
            Self::Zstd(..=1) => (28 << 10) + 6 * block_size,
            Self::Zstd(_) => (256 << 10) + 48 * block_size,
        }
    }

    /// A bound on the tables for decompressing.
    pub(crate) fn unpacking_memory(self) -> usize {
        if matches!(self, Self::Zstd(_)) { 96 << 10 } else { 0 }
    }
}

pub(super) struct Packer {
    codec: Codec,
    snappy: Option<Box<snap::raw::Encoder>>,
    zstd: Option<CCtx<'static>>,
    packed: Vec<u8>,
}

impl Packer {
    /// A shorter column cannot repay a codec's header.
    const SHORTEST: usize = 96;

    pub(super) fn new(codec: Codec) -> Self {
        Self { codec, snappy: None, zstd: None, packed: Vec::new() }
    }

    pub(super) fn codec(&self) -> Codec {
        self.codec
    }

    /// Compresses a column, unless that saves too little to be worth undoing at each read.
    pub(super) fn pack(&mut self, column: &[u8]) -> Result<Option<&[u8]>, Error> {
        if column.len() < Self::SHORTEST {
            return Ok(None);
        }
        let len = match self.codec {
            Codec::None => return Ok(None),
            Codec::Snappy => {
                let room = room(&mut self.packed, snap::raw::max_compress_len(column.len()));
                let encoder = self.snappy.get_or_insert_with(|| Box::new(snap::raw::Encoder::new()));
                encoder.compress(column, room).map_err(|error| Error::Codec(error.to_string()))?
            }
            Codec::Zstd(level) => {
                let room = room(&mut self.packed, zstd_safe::compress_bound(column.len()));
                let context = match &mut self.zstd {
                    Some(context) => context,
                    empty => empty.insert(zstd_context(level)?),
                };
                context.compress2(room, column).map_err(zstd_error)?
            }
        };
        Ok((len < column.len() - column.len() / 16).then(|| &self.packed[..len]))
    }
}

impl Drop for Packer {
    fn drop(&mut self) {
        if let Some(context) = self.zstd.take().filter(|context| context.sizeof() <= LARGEST_SPARE) {
            // A thread that is ending needs no spare.
            let _ = SPARE_PACKING.try_with(|spare| spare.set(Some(context)));
        }
    }
}

fn room(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        resize_exact(buffer, len);
    }
    buffer
}

fn zstd_context(level: i32) -> Result<CCtx<'static>, Error> {
    let context = SPARE_PACKING.try_with(Cell::take).ok().flatten().or_else(CCtx::try_create);
    let mut context = context.ok_or_else(|| Error::Codec("no memory for zstd".into()))?;
    context.reset(ResetDirective::SessionAndParameters).map_err(zstd_error)?;
    context.set_parameter(CParameter::CompressionLevel(level.clamp(1, 19))).map_err(zstd_error)?;
    context.set_parameter(CParameter::ContentSizeFlag(false)).map_err(zstd_error)?;
    if level <= 1 {
        // Short matches in sorted suffixes are accidents: they cost more time and more bits than the literals would.
        context.set_parameter(CParameter::MinMatch(7)).map_err(zstd_error)?;
        context.set_parameter(CParameter::HashLog(10)).map_err(zstd_error)?;
    }
    Ok(context)
}

fn zstd_error(code: usize) -> Error {
    Error::Codec(zstd_safe::get_error_name(code).into())
}

/// Decompresses columns. One serves all the inputs of a merge.
#[derive(Default)]
pub(crate) struct Unpacker {
    zstd: Option<DCtx<'static>>,
}

impl Unpacker {
    /// Fills exactly `column`.
    pub(super) fn unpack(&mut self, tag: u8, packed: &[u8], column: &mut [u8]) -> Result<(), Error> {
        let context = || SPARE_UNPACKING.try_with(Cell::take).ok().flatten().unwrap_or_else(DCtx::create);
        let len = match tag {
            SNAPPY => snap::raw::Decoder::new().decompress(packed, column).ok(),
            ZSTD => self.zstd.get_or_insert_with(context).decompress(column, packed).ok(),
            _ => return Err(Error::Damaged("its codec is unknown")),
        };
        if len == Some(column.len()) { Ok(()) } else { Err(Error::Damaged("a column does not decompress")) }
    }
}

impl Drop for Unpacker {
    fn drop(&mut self) {
        if let Some(context) = self.zstd.take() {
            let _ = SPARE_UNPACKING.try_with(|spare| spare.set(Some(context)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_of_zstd_are_within_their_stated_bounds() {
        for (level, size) in
            [1, 2, 3, 9, 19].into_iter().flat_map(|level| [128, 2 << 10, 16 << 10, 256 << 10].map(|size| (level, size)))
        {
            let (codec, mut column) = (Codec::Zstd(level), vec![7; size]);
            let (mut packer, mut unpacker) = (Packer::new(codec), Unpacker::default());
            unpacker.unpack(ZSTD, packer.pack(&column).unwrap().unwrap(), &mut column).unwrap();
            let (packing, unpacking) = (packer.zstd.take().unwrap().sizeof(), unpacker.zstd.take().unwrap().sizeof());
            assert!(packing <= codec.packing_memory(size), "{packing} at level {level} for {size}");
            assert!(unpacking <= codec.unpacking_memory(), "{unpacking}");
        }
    }

    #[test]
    fn a_spare_context_keeps_nothing_of_its_last_use() {
        let column: Vec<u8> = (0..300).flat_map(|number| format!("{} ", number * number % 977).into_bytes()).collect();
        let pack = |level| Packer::new(Codec::Zstd(level)).pack(&column).unwrap().unwrap().to_vec();
        let fresh = [1, 3].map(|level| std::thread::scope(|scope| scope.spawn(|| pack(level)).join().unwrap()));
        assert_ne!(fresh[0], fresh[1]);
        for _ in 0..2 {
            assert_eq!([1, 3].map(pack), fresh);
            let mut unpacked = vec![0; column.len()];
            assert!(Unpacker::default().unpack(ZSTD, &fresh[0][..40], &mut unpacked).is_err());
            Unpacker::default().unpack(ZSTD, &fresh[0], &mut unpacked).unwrap();
            assert_eq!(unpacked, column);
        }
        assert!(SPARE_PACKING.take().is_some() && SPARE_UNPACKING.take().is_some());
    }
}
