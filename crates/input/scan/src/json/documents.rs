//! Objects that are not one to a line: pretty-printed, run together, or the elements of an array.

use std::iter;
use std::ops::Range;

use super::Chunk;
use crate::kernel::{Marks, Structure};
use crate::table::litter;

/// An object, or something that stands where one should.
pub(super) struct Document {
    pub range: Range<usize>,
    /// The marks of its first and last bracket, if it has them.
    pub marks: Option<(usize, usize)>,
    /// More input could make it longer.
    cut: bool,
}

/// The length of the longest run of whole documents at the start of `bytes`.
pub(crate) fn whole_documents(bytes: &[u8]) -> usize {
    let mut marks = Marks::default();
    let chunk = Chunk { bytes, marks: marks.find(bytes, &mut Structure::for_keys_ending([])) };
    split(chunk).take_while(|document| !document.cut).last().map_or(0, |document| document.range.end)
}

pub(super) fn split(chunk: Chunk<'_>) -> impl Iterator<Item = Document> {
    let (mut start, mut mark) = (0, 0);
    iter::from_fn(move || {
        start += separators(&chunk.bytes[start..]);
        let first = *chunk.bytes.get(start)?;
        while chunk.position(mark) < start {
            mark += 1;
        }
        let document = if first == b'{' { object(chunk, mark) } else { junk(chunk, start, mark) };
        start = document.range.end;
        Some(document)
    })
}

fn separators(text: &[u8]) -> usize {
    let mut length = 0;
    loop {
        match text.get(length) {
            Some(b'[' | b']' | b',' | b' ' | b'\t' | b'\r' | b'\n') => length += 1,
            _ => match litter(&text[length..]) {
                0 => return length,
                litter => length += litter,
            },
        }
    }
}

fn object(chunk: Chunk<'_>, open: usize) -> Document {
    let start = chunk.position(open);
    let mut depth = 1usize;
    for mark in open + 1..chunk.marks.len() {
        let position = chunk.position(mark);
        match chunk.byte(mark) {
            b'{' if starts_afresh(&chunk.bytes[start..position]) => {
                return Document { range: start..position, marks: None, cut: false };
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => {
                return Document { range: start..position + 1, marks: Some((open, mark)), cut: false };
            }
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    Document { range: start..chunk.bytes.len(), marks: None, cut: true }
}

/// Whether a brace after this unfinished object begins the next: it starts a line, where no value can stand.
fn starts_afresh(before: &[u8]) -> bool {
    before.ends_with(b"\n") && !matches!(before.trim_ascii_end().last(), Some(b',' | b'[' | b':'))
}

/// What is no object runs up to the next one, or to the end of its line.
fn junk(chunk: Chunk<'_>, start: usize, mut mark: usize) -> Document {
    while !matches!(chunk.byte(mark), b'\n' | b'{') {
        mark += 1;
    }
    let end = chunk.position(mark);
    Document { range: start..end, marks: None, cut: end == chunk.bytes.len() }
}
