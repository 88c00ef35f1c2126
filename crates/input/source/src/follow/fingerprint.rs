//! Telling one file's content from another's.

use memchr::{memchr, memrchr};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::head::{HEAD, Head};

/// Each of this many first lines has a mark of its own. Further marks lie twice as far in each time.
const MARKED_LINES: usize = 8;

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
