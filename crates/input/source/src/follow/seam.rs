//! Telling that a file still holds what was read of it last.

use std::fs::File;
use std::io;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::text::read_fully;

/// One more than the longest seam, whose length is stored in a byte.
const SEAM: usize = 256;

/// A hash of the last bytes that were read. It proves that reading goes on where it stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seam {
    length: u8,
    hash: u64,
}

impl Seam {
    pub(super) fn after(bytes: &[u8]) -> Self {
        let last = &bytes[bytes.len().saturating_sub(SEAM - 1)..];
        Self { length: last.len() as u8, hash: xxh3_64(last) }
    }

    pub(super) fn at(file: &File, offset: u64) -> io::Result<Self> {
        let mut bytes = [0; SEAM];
        let wanted = offset.min(SEAM as u64);
        let read = read_fully(file, &mut bytes[..wanted as usize], offset - wanted)?;
        Ok(Self::after(&bytes[..read]))
    }

    pub(super) fn length(self) -> usize {
        self.length.into()
    }

    pub(super) fn is(self, bytes: &[u8]) -> bool {
        bytes.len() == self.length() && (bytes.is_empty() || xxh3_64(bytes) == self.hash)
    }

    pub(super) fn is_in(self, file: &File, offset: u64) -> io::Result<bool> {
        let mut bytes = [0; SEAM];
        let read = read_fully(file, &mut bytes[..self.length()], offset.saturating_sub(self.length.into()))?;
        Ok(self.is(&bytes[..read]))
    }
}
