//! The bytes of a block: the same in memory, on disk and on the wire. The README gives the layout.
//!
//! A block is one or more sections, each unpacked alone. So a reader needs little memory, and a long run few blocks.
//! In a section, a key leaves out the prefix that it shares with the key before it. Records are split into four
//! columns, each compressed alone: lengths and text have little in common, and each gets its own entropy table.

mod codec;
mod decode;
mod encode;
pub(crate) mod varint;

pub use codec::Codec;
pub(crate) use codec::Unpacker;
pub(crate) use decode::Decoder;
pub(crate) use encode::Encoder;

pub(crate) const VERSION: u8 = 1;

/// The most bytes that a key and its value may have together: 64 MiB.
pub const MAX_RECORD: usize = 64 << 20;

/// The most that the three lengths of a record take.
const RECORD_OVERHEAD: usize = 3 * varint::MAX_LEN;

/// The most that a section unpacks to: it is within the block size, or holds one record.
pub(crate) const MAX_UNPACKED: usize = MAX_RECORD + RECORD_OVERHEAD;

pub(crate) const MAX_SECTIONS: usize = 32;

const COLUMNS: usize = 4;

/// The most that the head, the lengths of the columns and the checksum add to a section.
pub(crate) const SECTION_OVERHEAD: usize = 1 + COLUMNS * 2 * varint::MAX_LEN + 4;

/// What a run remembers of a block, so as to plan merges without reading it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    pub records: u32,
    pub unpacked: u32,
    pub longest_key: u32,
    pub largest_section: u32,
}

impl Summary {
    pub(crate) fn add(&mut self, section: Self) {
        self.records += section.records;
        self.unpacked += section.unpacked;
        self.longest_key = self.longest_key.max(section.longest_key);
        self.largest_section = self.largest_section.max(section.largest_section);
    }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    (xxhash_rust::xxh3::xxh3_64(bytes) as u32).to_le_bytes()
}

pub(crate) fn check_record(size: usize) -> Result<(), crate::Error> {
    if size > MAX_RECORD {
        return Err(crate::Error::TooLarge { what: "a record", size, limit: MAX_RECORD });
    }
    Ok(())
}
