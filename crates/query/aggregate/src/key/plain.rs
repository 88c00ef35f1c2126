//! Encoding whole batches of the commonest keys: integers and text views, ascending.
//!
//! Room for the batch is made once, so that each value is a few stores of a constant size at a cursor that stays in a
//! register. A store may run past its value, into room that the next one overwrites.

use arrow::buffer::{Buffer, NullBuffer};

use super::column::{Column, INLINE, Values};
use super::{END, TEXT_SHIFT};
use crate::number::ordered;

/// The size of a store.
const STORE: usize = 16;
/// The longest encoding of an `i64`.
const INTEGER: usize = 9;

pub(super) struct Plain<'a> {
    nulls: Option<&'a NullBuffer>,
    null: u8,
    source: Source<'a>,
}

enum Source<'a> {
    Integers(&'a [i64]),
    Views(&'a [u128], &'a [Buffer]),
}

impl<'a> Plain<'a> {
    pub(super) fn new(column: &'a Column) -> Option<Self> {
        let source = match &column.values {
            _ if column.order.flip != 0 => return None,
            Values::Integer(values) => Source::Integers(values),
            Values::View(texts) => Source::Views(texts.views(), texts.data_buffers()),
            _ => return None,
        };
        Some(Self { nulls: column.nulls.as_ref(), null: column.order.null, source })
    }

    fn most_bytes(&self) -> usize {
        match self.source {
            Source::Integers(values) => INTEGER * values.len(),
            Source::Views(views, _) => views.iter().map(|&view| view as u32 as usize + 1).sum(),
        }
    }

    /// Encodes a row at `at`, and returns where it ends.
    #[inline(always)]
    fn put(&self, row: usize, bytes: &mut [u8], at: usize) -> usize {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            bytes[at] = self.null;
            return at + 1;
        }
        match self.source {
            Source::Integers(values) => {
                let (tag, digits, length) = ordered(values[row]);
                let room = &mut bytes[at..at + INTEGER];
                room[0] = tag;
                room[1..].copy_from_slice(&digits);
                at + 1 + length
            }
            Source::Views(views, buffers) => {
                let view = views[row];
                let length = view as u32 as usize;
                let room = &mut bytes[at..at + length + STORE];
                if length <= INLINE {
                    // No byte of UTF-8 carries into the next.
                    let text = (view >> 32) + u128::from_le_bytes([TEXT_SHIFT; STORE]);
                    room[..STORE].copy_from_slice(&text.to_le_bytes());
                } else {
                    put_text(&buffers[(view >> 64) as u32 as usize][(view >> 96) as usize..], length, room);
                }
                room[length] = END;
                at + length + 1
            }
        }
    }
}

#[inline(always)]
fn shifted(chunk: [u8; STORE]) -> [u8; STORE] {
    chunk.map(|byte| byte.wrapping_add(TEXT_SHIFT))
}

#[inline(always)]
fn put_text(text: &[u8], length: usize, room: &mut [u8]) {
    match text.as_chunks().0.get(..length.div_ceil(STORE)) {
        Some(chunks) => room.as_chunks_mut().0.iter_mut().zip(chunks).for_each(|(to, from)| *to = shifted(*from)),
        None => room.iter_mut().zip(&text[..length]).for_each(|(to, from)| *to = from.wrapping_add(TEXT_SHIFT)),
    }
}

/// Fills `bytes` with the keys of all rows, and `ends` with where each ends. Both start empty.
pub(super) fn encode(columns: &[Plain], rows: usize, bytes: &mut Vec<u8>, ends: &mut Vec<usize>) {
    bytes.resize(columns.iter().map(Plain::most_bytes).sum::<usize>() + STORE, 0);
    ends.resize(rows, 0);
    let end = match columns {
        [a] => put_rows(ends, bytes, |row, bytes, at| a.put(row, bytes, at)),
        [a, b] => put_rows(ends, bytes, |row, bytes, at| {
            let at = a.put(row, bytes, at);
            b.put(row, bytes, at)
        }),
        _ => put_rows(ends, bytes, |row, bytes, at| columns.iter().fold(at, |at, column| column.put(row, bytes, at))),
    };
    bytes.truncate(end);
}

/// A function of its own tells the compiler that the stores cannot change the columns.
#[inline(never)]
fn put_rows(ends: &mut [usize], bytes: &mut [u8], put: impl Fn(usize, &mut [u8], usize) -> usize) -> usize {
    let mut at = 0;
    for (row, end) in ends.iter_mut().enumerate() {
        at = put(row, bytes, at);
        *end = at;
    }
    at
}
