//! Cutting the next run of whole records from text that may still be growing.

use std::io;
use std::ops::Range;

use headwater_model::OverBudget;
use memchr::memchr;

use super::position::Cursor;
use super::seam::Seam;
use super::text::{Text, line_ends};
use crate::chunk::leading_nuls;
use crate::{ChunkBuffer, Framing, Limits};

/// What is to be made of bytes at the end that are not known to be a whole record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Open,
    /// They are a record if they end with a line end.
    Quiet,
    Finished,
}

/// What lies after the records that were cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rest {
    More,
    Nothing,
    /// Whole lines, which further lines may belong with.
    Lines,
    HalfLine,
}

pub(super) struct Cut {
    /// The records, perhaps none, in the buffer.
    pub range: Range<usize>,
    /// Where reading goes on.
    pub next: Cursor,
    pub rest: Rest,
    /// A record that is too long starts here.
    pub is_too_long: bool,
}

pub(super) enum Fault {
    /// The bytes before the cursor are not those that were read.
    Changed,
    Io(io::Error),
    Memory(OverBudget),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<OverBudget> for Fault {
    fn from(error: OverBudget) -> Self {
        Self::Memory(error)
    }
}

/// The seam comes in the same read as the records, so that no truncation can slip between the two.
pub(super) fn cut(
    text: &mut impl Text,
    cursor: Cursor,
    framing: &impl Framing,
    ending: Ending,
    limits: Limits,
    buffer: &mut ChunkBuffer,
) -> Result<Cut, Fault> {
    buffer.reset(limits)?;
    let start = cursor.seam.length();
    let mut target = limits.chunk;
    loop {
        buffer.grow_to(start + target)?;
        let filled = text.read_at(&mut buffer.bytes[..start + target], cursor.offset.saturating_sub(start as u64))?;
        if !cursor.seam.is(&buffer.bytes[..start.min(filled)]) {
            return Err(Fault::Changed);
        }
        let bytes = &buffer.bytes[start..filled];
        let is_last = bytes.len() < target;
        let after = |used: usize, is_skipping| Cursor {
            offset: cursor.offset + used as u64,
            seam: Seam::after(&buffer.bytes[..start + used]),
            lines: cursor.lines.map(|lines| lines.saturating_add(line_ends(&bytes[..used]))),
            is_skipping,
        };
        let passed = |next, is_too_long| Ok(Cut { range: 0..0, next, rest: Rest::More, is_too_long });
        let past_line = || memchr(b'\n', bytes).map_or_else(|| after(bytes.len(), true), |end| after(end + 1, false));
        match bytes {
            [_, ..] if cursor.is_skipping => return passed(past_line(), false),
            [0, ..] => return passed(after(leading_nuls(bytes), false), false),
            _ => {}
        }
        let is_flushed = text.has_ended() || ending == Ending::Finished || ending == Ending::Quiet && is_lined(bytes);
        let whole = if is_last && is_flushed { bytes.len() } else { framing.whole(bytes) };
        if whole > 0 || is_last {
            let rest = match &bytes[whole..] {
                _ if !is_last => Rest::More,
                [] => Rest::Nothing,
                rest if is_lined(rest) => Rest::Lines,
                _ => Rest::HalfLine,
            };
            // A record that is being skipped is not over just because no more of it has come yet.
            let next = after(whole, cursor.is_skipping);
            return Ok(Cut { range: start..start + whole, next, rest, is_too_long: false });
        }
        if target > limits.record {
            return passed(past_line(), true);
        }
        target = (2 * target).min(limits.record + 1);
    }
}

fn is_lined(bytes: &[u8]) -> bool {
    bytes.ends_with(b"\n")
}

/// The cursor past a title and a header, which are in `head`, the text from `base` on.
pub(super) fn past_preamble(cursor: Cursor, framing: &impl Framing, base: u64, head: &[u8]) -> Cursor {
    match head.get(..framing.preamble()) {
        Some(preamble) if cursor.offset < base + preamble.len() as u64 => {
            Cursor { lines: Some(line_ends(preamble)), ..Cursor::at_start(base + preamble.len() as u64) }
        }
        _ => cursor,
    }
}
