//! Saying where in its file a problem lies.

use headwater_model::Example;

const EXCERPT_LENGTH: usize = 60;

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

pub(crate) fn excerpt(record: &str) -> String {
    let mut characters = record.chars();
    let shown = |it: char| if it.is_control() { it.escape_default().to_string() } else { it.to_string() };
    let start: String = characters.by_ref().take(EXCERPT_LENGTH).map(shown).collect();
    if characters.next().is_some() { start + "…" } else { start }
}
