//! The first bytes of a file's text, by which it is known.

use std::fs::File;
use std::io;
use std::sync::Arc;

use rustix::fs::{SeekFrom, seek};

use super::text::read_fully;
use crate::chunk::leading_nuls;
use crate::inflow::{BYTE_ORDER_MARK, Inflow};
use crate::input::Extent;
use crate::unpack::unpack;

/// How much of a file's start identifies it: more than any banner that two files might share.
pub(super) const HEAD: usize = 16 << 10;

/// The start of a file's text, after unpacking.
pub(super) struct Head {
    /// Where the text starts: past the NULs that truncation left, and a byte-order mark.
    pub base: u64,
    pub bytes: Vec<u8>,
    /// The file's bytes are not its text.
    pub is_packed: bool,
    /// Unpacking failed before the head was full, as it does while the file is being compressed.
    pub is_cut: bool,
}

impl Head {
    pub(super) fn of(file: &Arc<File>, length: u64) -> io::Result<Self> {
        let unpacked = unpack(Extent { file: file.clone(), start: 0, end: length })?;
        if unpacked.verbatim {
            let mut head = Self::plain(file, first_text(file)?)?;
            if head.bytes.starts_with(BYTE_ORDER_MARK) {
                head = Self::plain(file, head.base + BYTE_ORDER_MARK.len() as u64)?;
            }
            return Ok(head);
        }
        let (inflow, glimpse) = Inflow::from_file(unpacked);
        let bytes = glimpse.head[..glimpse.head.len().min(HEAD)].to_vec();
        Ok(Self { base: inflow.offset(), is_cut: !glimpse.is_all && bytes.len() < HEAD, bytes, is_packed: true })
    }

    pub(super) fn plain(file: &File, base: u64) -> io::Result<Self> {
        let mut bytes = vec![0; HEAD];
        let read = read_fully(file, &mut bytes, base)?;
        bytes.truncate(read);
        Ok(Self { base, bytes, is_packed: false, is_cut: false })
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes.len() == HEAD
    }

    pub(super) fn end(&self) -> u64 {
        self.base + self.bytes.len() as u64
    }

    /// Its bytes before a place in the file, if it reaches that far.
    pub(super) fn before(&self, offset: u64) -> Option<&[u8]> {
        self.bytes.get(..usize::try_from(offset.checked_sub(self.base)?).ok()?)
    }
}

/// The place of the first byte that is not NUL. A hole is passed over without reading it.
fn first_text(file: &File) -> io::Result<u64> {
    let mut offset = seek(file, SeekFrom::Data(0)).unwrap_or(0);
    let mut block = [0; 4 << 10];
    loop {
        let nuls = read_fully(file, &mut block, offset).map(|read| leading_nuls(&block[..read]))?;
        offset += nuls as u64;
        if nuls < block.len() {
            return Ok(offset);
        }
    }
}
