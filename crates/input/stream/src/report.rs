//! Saying what was wrong with input, and where in its file.

use headwater_model::{Example, Problem, Size, Tally};
use headwater_scan::MOST_COLUMNS;
use headwater_source::{Limits, Loss};

pub(crate) fn problem_of(loss: Loss, limits: Limits) -> (Problem, String) {
    match loss {
        Loss::LongRecord => (Problem::Malformed, format!("a record longer than {}", Size(limits.record))),
        Loss::Unreadable(detail) => (Problem::Unreadable, detail),
        Loss::Gap(detail) => (Problem::Gap, detail),
    }
}

/// Adds a chunk's tally to a total. Input can have new keys without end, so those past a bound are left out.
pub(crate) fn add_up(total: &mut Tally, mut tally: Tally) {
    if total.wider.len() >= MOST_COLUMNS {
        tally.wider.retain(|name, _| total.wider.contains_key(name));
    }
    total.merge(tally);
}

/// For a chunk whose first line's number is unknown: turns a line of `chunk` into an offset in the file.
pub(crate) fn place_by_offset(example: &mut Example, chunk: &[u8], offset: u64) {
    let Some(before) = std::mem::take(&mut example.line).checked_sub(1) else { return };
    let mut starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', chunk).map(|end| end + 1));
    let start = starts.nth(before as usize).unwrap_or(chunk.len());
    example.detail = format!("at byte {}: {}", offset + start as u64, example.detail);
}

/// The line of `chunk` that the last of its first `records` starts on, or the first line if it cannot be found.
pub(crate) fn line_of<'a>(chunk: &[u8], records: impl Iterator<Item = &'a str>) -> u64 {
    let (mut start, mut end) = (0, 0);
    for record in records {
        if let Some(found) = memchr::memmem::find(&chunk[end..], record.as_bytes()) {
            (start, end) = (end + found, end + found + record.len());
        }
    }
    1 + memchr::memchr_iter(b'\n', &chunk[..start]).count() as u64
}
