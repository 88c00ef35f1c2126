//! Records in, the bytes of a section out.

use std::mem::take;

use super::codec::{Codec, Packer};
use super::{RECORD_OVERHEAD, SECTION_OVERHEAD, Summary, VERSION, checksum, varint};
use crate::Error;
use crate::key::Padded;

/// The section being written. Its columns grow on demand, and are reused for the next section.
pub(crate) struct Encoder {
    shared: Vec<u8>,
    lengths: Vec<u8>,
    suffixes: Vec<u8>,
    values: Vec<u8>,
    records: u32,
    longest_key: usize,
    packer: Packer,
}

impl Encoder {
    pub(crate) fn new(codec: Codec) -> Self {
        let [shared, lengths, suffixes, values] = Default::default();
        Self { shared, lengths, suffixes, values, records: 0, longest_key: 0, packer: Packer::new(codec) }
    }

    /// A bound on an encoder's memory: columns that may each have doubled, and one of them packed.
    pub(crate) fn memory(codec: Codec, block_size: usize) -> usize {
        8 * block_size + codec.packing_memory(block_size)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.records == 0
    }

    #[inline]
    fn unpacked(&self) -> usize {
        self.shared.len() + self.lengths.len() + self.suffixes.len() + self.values.len()
    }

    /// Whether a record with `bytes` of suffix and value would take the section past `block_size`.
    #[inline]
    pub(crate) fn overflows(&self, bytes: usize, block_size: usize) -> bool {
        self.unpacked() + bytes + RECORD_OVERHEAD > block_size
    }

    /// Adds a record whose key has exactly `shared` bytes in common with the key before it in this section.
    #[inline(always)]
    pub(crate) fn push(&mut self, shared: usize, key: Padded<'_>, value: Padded<'_>) {
        if shared | key.len | value.len < 0x80 {
            self.shared.push(shared as u8);
            self.lengths.extend_from_slice(&[key.len as u8, value.len as u8]);
        } else {
            varint::push(&mut self.shared, shared);
            varint::push(&mut self.lengths, key.len);
            varint::push(&mut self.lengths, value.len);
        }
        key.skip(shared).append_to(&mut self.suffixes);
        value.append_to(&mut self.values);
        self.records += 1;
        self.longest_key = self.longest_key.max(key.len);
    }

    /// Appends the section to `block`, and starts another. If that fails, both are as they were.
    pub(crate) fn finish(&mut self, block: &mut Vec<u8>) -> Result<Summary, Error> {
        let (start, unpacked) = (block.len(), self.unpacked() as u32);
        block.reserve_exact(self.unpacked() + SECTION_OVERHEAD);
        block.push(VERSION << 4 | self.packer.codec().tag());
        for column in [&self.shared, &self.lengths, &self.suffixes, &self.values] {
            let packed = self.packer.pack(column).inspect_err(|_| block.truncate(start))?;
            varint::push(block, column.len() << 1 | usize::from(packed.is_some()));
            if let Some(packed) = packed {
                varint::push(block, packed.len());
            }
            block.extend_from_slice(packed.unwrap_or(column));
        }
        block.extend_from_slice(&checksum(&block[start..]));
        for column in [&mut self.shared, &mut self.lengths, &mut self.suffixes, &mut self.values] {
            column.clear();
        }
        let (records, longest_key) = (take(&mut self.records), take(&mut self.longest_key) as u32);
        Ok(Summary { records, unpacked, longest_key, largest_section: unpacked })
    }
}
