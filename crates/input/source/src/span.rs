//! Positioned reads of a plain file, which any number of threads do at once.
//!
//! The file is divided into equal spans, and a span owns the lines that start in it.

use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use headwater_model::OverBudget;
use memchr::{memchr, memrchr};

use crate::chunk::{CACHE_LINE, Filled, OVERREAD};
use crate::input::{Extent, shrunk};
use crate::{ChunkBuffer, Limits, Loss};

pub(crate) fn count(extent: &Extent, limits: Limits) -> u64 {
    (extent.end - extent.start).div_ceil(limits.chunk as u64)
}

/// Reads the lines of the span numbered `index`, which is less than [`count`].
pub(crate) fn read(
    extent: &Extent,
    index: u64,
    limits: Limits,
    buffer: &mut ChunkBuffer,
) -> Result<Filled, OverBudget> {
    let span_start = extent.start + index * limits.chunk as u64;
    // The byte before the span tells whether a line starts with it.
    let from = span_start - u64::from(index > 0);
    // The kernel's copy is several times slower on some processors unless both sides are aligned alike.
    let base = (from as usize).wrapping_sub(buffer.bytes.as_ptr().addr()) % CACHE_LINE;
    let owned = ((span_start + limits.chunk as u64).min(extent.end) - from) as usize;
    let first_read = (extent.end - from).min((owned + OVERREAD.min(limits.chunk)) as u64);
    let (last_owned, mut filled) = (base + owned - 1, base + first_read as usize);
    if let Err(error) = extent.file.read_exact_at(&mut buffer.bytes[base..filled], from) {
        return Ok(Filled { offset: span_start, range: 0..0, loss: Some(unreadable(error)) });
    }
    let start = match memchr(b'\n', &buffer.bytes[base..last_owned]) {
        _ if index == 0 => base,
        Some(end) => base + end + 1,
        None => return Ok(Filled { offset: span_start, range: 0..0, loss: None }),
    };
    let ending_at = |end, loss| Ok(Filled { offset: from + (start - base) as u64, range: start..end, loss });

    let last_line = base + memrchr(b'\n', &buffer.bytes[base..last_owned]).map_or(0, |end| end + 1);
    let mut position = from + first_read;
    let mut searched = last_owned;
    loop {
        if let Some(end) = memchr(b'\n', &buffer.bytes[searched..filled]) {
            return ending_at(searched + end + 1, None);
        }
        filled -= buffer.drop_leading_nuls(last_line..filled);
        let length = filled - last_line;
        if length > limits.record {
            return ending_at(last_line, Some(Loss::LongRecord));
        }
        if position == extent.end {
            return ending_at(filled, None);
        }
        let step = (length / 2).max(limits.chunk).min(limits.record + 1 - length);
        let step = (extent.end - position).min(step as u64) as usize;
        buffer.grow_to(filled + step)?;
        if let Err(error) = extent.file.read_exact_at(&mut buffer.bytes[filled..filled + step], position) {
            return ending_at(last_line, Some(unreadable(error)));
        }
        (searched, filled, position) = (filled, filled + step, position + step as u64);
    }
}

fn unreadable(error: io::Error) -> Loss {
    Loss::Unreadable(if error.kind() == ErrorKind::UnexpectedEof { shrunk() } else { error }.to_string())
}
