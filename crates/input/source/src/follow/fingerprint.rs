//! Telling one file's content from another's.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use memchr::{memchr, memchr_iter, memrchr};
use rustix::fs::{SeekFrom, seek};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::chunk::leading_nuls;
use crate::inflow::{BYTE_ORDER_MARK, Inflow};
use crate::input::Extent;
use crate::unpack::unpack;

/// How much of a file's start identifies it: more than any banner that two files might share.
const HEAD: usize = 16 << 10;
/// Each of this many first lines has a mark of its own. Further marks lie twice as far in each time.
const MARKED_LINES: usize = 8;
pub(super) const SEAM: usize = 256;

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

/// Hashes of the successive pieces of a head, so that a shorter copy can be recognised too. At most 170 bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub base: u64,
    /// Where each piece ends, and its hash.
    marks: Box<[(u16, u32)]>,
}

/// How a head compares with a fingerprint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Likeness {
    Different,
    /// It agrees as far as it goes.
    Shorter,
    Same,
}

impl Fingerprint {
    /// `None` if there is no whole line, unless the text `is_finished`.
    pub(super) fn of(head: &Head, is_finished: bool) -> Option<Self> {
        let bytes = &head.bytes[..];
        let whole = memrchr(b'\n', bytes).filter(|_| !head.is_full()).map(|end| end + 1);
        let length = whole.or((head.is_full() || is_finished).then_some(bytes.len())).filter(|&length| length > 0)?;
        let (mut marks, mut start) = (Vec::new(), 0);
        while start < length {
            let from = if marks.len() < MARKED_LINES { start } else { length.min(2 * start) };
            let end = memchr(b'\n', &bytes[from..length]).map_or(length, |end| from + end + 1);
            marks.push((end as u16, xxh3_64(&bytes[start..end]) as u32));
            start = end;
        }
        Some(Self { base: head.base, marks: marks.into() })
    }

    /// The hash of the first line, by which files that may be alike are found.
    pub(super) fn opening(&self) -> u32 {
        self.marks.first().map_or(0, |mark| mark.1)
    }

    pub(super) fn is_one_line(&self) -> bool {
        self.marks.len() < 2
    }

    /// Whether it covers so much that no two logs would share it.
    pub(super) fn is_full(&self) -> bool {
        self.marks.last().is_some_and(|mark| usize::from(mark.0) == HEAD)
    }

    pub(super) fn compare(&self, head: &Head) -> Likeness {
        let mut start = 0;
        for (mark, &(end, hash)) in self.marks.iter().enumerate() {
            match head.bytes.get(start..end.into()) {
                Some(piece) if head.base == self.base && xxh3_64(piece) as u32 == hash => start = end.into(),
                // Where a mark is one line, a shorter line is another line.
                None if mark < MARKED_LINES && head.bytes[start..].contains(&b'\n') => return Likeness::Different,
                None if start > 0 => return Likeness::Shorter,
                _ => return Likeness::Different,
            }
        }
        Likeness::Same
    }
}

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

pub(super) fn line_ends(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}
