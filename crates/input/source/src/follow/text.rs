//! Reading by position, from a file or from what can only be read in order.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use crate::inflow::Inflow;

const BLOCK: usize = 64 << 10;

/// Bytes that can be read by position.
pub(super) trait Text {
    /// Fills `buffer`, unless there is no more as yet.
    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Whether nothing can follow what the last read came to.
    fn has_ended(&self) -> bool;
}

impl Text for &File {
    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        read_fully(self, buffer, offset)
    }

    fn has_ended(&self) -> bool {
        false
    }
}

/// A pipe or a packed file. It keeps the bytes from the last offset asked for on, so offsets must not go back.
pub(super) struct Sequential {
    pub inflow: Inflow,
    kept: Vec<u8>,
    /// Its clean end is the end of its text, as it is not for a file in UTF-16 that is still being written.
    is_final: bool,
}

impl Sequential {
    pub(super) fn new(inflow: Inflow, is_final: bool) -> Self {
        Self { inflow, kept: Vec::new(), is_final }
    }

    pub(super) fn is_final(&self) -> bool {
        self.is_final
    }

    /// Where the bytes that have come so far end.
    pub(super) fn end(&self) -> u64 {
        self.inflow.offset()
    }

    pub(super) fn memory(&self) -> usize {
        self.inflow.memory() + self.kept.capacity()
    }

    /// Takes in one more block, and says whether any came.
    pub(super) fn fetch(&mut self, patience: Duration) -> bool {
        let length = self.kept.len();
        self.kept.resize(length + BLOCK, 0);
        let read = self.inflow.read(&mut self.kept[length..], patience);
        self.kept.truncate(length + read);
        read > 0
    }

    /// Passes over about `effort` bytes at most on the way to `offset`, and says whether there is further to go.
    pub(super) fn approach(&mut self, offset: u64, effort: usize) -> bool {
        let limit = self.end().saturating_add(effort as u64);
        while self.end() < offset.min(limit) {
            self.kept.clear();
            if !self.fetch(Duration::ZERO) {
                return false;
            }
        }
        self.end() < offset
    }
}

impl Text for Sequential {
    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let wanted = usize::try_from(self.end().saturating_sub(offset)).unwrap_or(usize::MAX);
        self.kept.drain(..self.kept.len().saturating_sub(wanted));
        self.kept.shrink_to(2 * (buffer.len() + BLOCK));
        while self.kept.len() < buffer.len() && self.fetch(Duration::ZERO) {}
        let read = self.kept.len().min(buffer.len());
        buffer[..read].copy_from_slice(&self.kept[..read]);
        Ok(read)
    }

    fn has_ended(&self) -> bool {
        self.is_final && self.inflow.is_drained() && self.inflow.failure().is_none()
    }
}

/// Fills `buffer`, unless the file ends first.
pub(super) fn read_fully(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read_at(&mut buffer[filled..], offset.saturating_add(filled as u64)) {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

pub(super) fn line_ends(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
