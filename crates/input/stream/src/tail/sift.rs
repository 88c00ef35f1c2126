//! What becomes of a chunk's rows, by their times.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, TimestampNanosecondArray};
use arrow_buffer::Buffer;
use headwater_model::{Example, Problem, TimeRange, Timestamp, excerpt};
use headwater_source::Records;

use crate::file::File;
use crate::report::{line_of, place_by_offset};

/// For each reason to leave rows out: how many there are, and the place of one.
pub(super) type Strays = BTreeMap<Problem, (u64, usize)>;

/// Which rows are within the times and neither late nor far ahead, and those of the others that must be counted.
pub(super) fn sift(
    times: &TimestampNanosecondArray,
    punctuations: Option<&ArrayRef>,
    future: &[usize],
    wanted: TimeRange,
    closed_before: Option<Timestamp>,
) -> (BooleanArray, Strays) {
    let mut strays = Strays::new();
    let mut is_kept = |(row, time): (usize, Option<i64>)| {
        if time.is_none() && punctuations.is_some_and(|lines| lines.is_valid(row)) {
            return true;
        }
        let is_future = !future.is_empty() && future.binary_search(&row).is_ok();
        let verdict = wanted.admits(time.map(Timestamp), closed_before, is_future);
        verdict.unwrap_or_else(|problem| {
            strays.entry(problem).or_insert((0, row)).0 += 1;
            false
        })
    };
    (BooleanArray::new(times.iter().enumerate().map(&mut is_kept).collect(), None), strays)
}

/// One row of each kind that some reader of a shared tail may leave out. If any is late for it, the oldest is.
pub(super) fn suspects(times: &TimestampNanosecondArray, future: &[usize], heartbeat: Option<Timestamp>) -> Strays {
    let rows = || times.values().iter().copied().enumerate();
    let is_behind = |&(row, time): &(usize, i64)| Some(Timestamp(time)) < heartbeat && times.is_valid(row);
    let oldest = rows().filter(is_behind).min_by_key(|&(_, time)| time).map(|(row, _)| row);
    let untimed = times.nulls().and_then(|valid| valid.iter().position(|is_valid| !is_valid));
    let kinds = [(Problem::Late, oldest), (Problem::Untimed, untimed), (Problem::Future, future.first().copied())];
    kinds.into_iter().filter_map(|(problem, row)| Some((problem, (1, row?)))).collect()
}

/// A row's time and text, and its line in the chunk. `raw` holds the text of each of the chunk's rows.
pub(super) fn example(raw: &RecordBatch, times: &TimestampNanosecondArray, chunk: &Buffer, row: usize) -> Example {
    let raw = raw.column(0).as_string_view().iter().map(Option::unwrap_or_default);
    let record = excerpt(raw.clone().nth(row).unwrap_or_default().as_bytes());
    let stamp = times.is_valid(row).then(|| format!("stamped {}: ", Timestamp(times.value(row))));
    Example {
        line: line_of(chunk, raw.take(row + 1)),
        detail: stamp.unwrap_or_default() + &record,
        ..Example::default()
    }
}

/// Turns an example's line in a chunk into its place in the file.
pub(super) fn locate(example: &mut Example, records: &Records<File>, chunk: &[u8]) {
    example.file = records.name.to_string();
    match records.lines_before {
        Some(before) if example.line > 0 => example.line = example.line.saturating_add(before),
        _ => place_by_offset(example, chunk, records.offset),
    }
}
