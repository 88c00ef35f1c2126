//! The rows that have been answered for, until there are enough of them to finish their values together.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, UInt32Array, UInt64Array};
use arrow::compute::{self, concat};
use headwater_aggregate::{KeyDecoder, Keys, States};

use super::accumulator::Accumulator;
use super::frame::Place;
use super::{Over, OverCall, OverFunction, Rank};
use crate::grouping::{FOLD_COPIES, FoldResults};
use crate::train::{TRAIN_BYTES, TRAIN_ROWS};
use crate::{Error, Grouping, Method, Result, Train};

/// Where a row stands in its partition.
#[derive(Clone, Copy)]
pub(super) struct Standing<'a> {
    pub(super) current: Place<'a>,
    pub(super) first_peer: u64,
    pub(super) total: u64,
}

pub(crate) struct Results {
    rows: Keys,
    columns: Vec<Column>,
    bytes: usize,
    pub(super) scratch: Vec<u8>,
}

enum Column {
    Whole(Vec<u64>),
    Shares(Vec<f64>),
    Picked(KeyDecoder),
    Aggregated(Aggregated),
}

/// An aggregate's results. Rows that have the same frame share one.
struct Aggregated {
    finisher: Finisher,
    /// The last frame of this partition, and its result if that was finished with an earlier train.
    frame: Option<Range<u64>>,
    earlier: Option<ArrayRef>,
    frames: usize,
    /// For each row, its place among `earlier` and the new results.
    places: Vec<u32>,
}

enum Finisher {
    States(Box<dyn States>),
    Fold(FoldResults),
}

impl Results {
    pub(crate) fn new(over: &Over) -> Self {
        let column = |call: &OverCall| match &call.function {
            OverFunction::Rank(_) | OverFunction::Tile(_) => Column::Whole(Vec::new()),
            OverFunction::PercentRank | OverFunction::CumulativeShare => Column::Shares(Vec::new()),
            OverFunction::Pick(_, codec) => Column::Picked(codec.decoder()),
            OverFunction::Aggregate(grouping) => Column::Aggregated(Aggregated::new(grouping)),
        };
        Self { rows: Keys::default(), columns: over.calls.iter().map(column).collect(), bytes: 0, scratch: Vec::new() }
    }

    /// Notes that the next rows belong to another partition.
    pub(crate) fn change_partition(&mut self) {
        for column in &mut self.columns {
            if let Column::Aggregated(aggregated) = column {
                aggregated.frame = None;
            }
        }
    }

    pub(super) fn add(&mut self, over: &Over, standing: Standing, frames: &[(Range<u64>, Accumulator)]) -> Result<()> {
        let Standing { current, first_peer, total } = standing;
        self.rows.push(current.entry.row());
        self.bytes += current.entry.row().len();
        for (place, (call, (frame, accumulator))) in over.calls.iter().zip(frames).enumerate() {
            match (&mut self.columns[place], &call.function) {
                (Column::Whole(ranks), OverFunction::Rank(Rank::RowNumber)) => ranks.push(current.row + 1),
                (Column::Whole(ranks), OverFunction::Rank(Rank::WithGaps)) => ranks.push(first_peer + 1),
                (Column::Whole(tiles), OverFunction::Tile(count)) => tiles.push(tile(current.row, total, *count)),
                (Column::Whole(ranks), _) => ranks.push(current.peers + 1),
                (Column::Shares(shares), OverFunction::PercentRank) => {
                    shares.push(first_peer as f64 / total.saturating_sub(1).max(1) as f64);
                }
                (Column::Shares(shares), _) => shares.push(frame.end as f64 / total as f64),
                (Column::Picked(values), OverFunction::Pick(_, codec)) => {
                    let own = current.entry.input(place).get(1..).unwrap_or_default();
                    match accumulator.picked(call).unwrap_or(&own[codec.width(own)?..]) {
                        [] => values.push_null(),
                        value => self.bytes += values.push(value)?,
                    }
                }
                (Column::Aggregated(aggregated), _) => {
                    self.bytes += aggregated.add(call, frame, accumulator, &mut self.scratch)?;
                }
                (Column::Picked(_), _) => {}
            }
        }
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.rows.len() >= TRAIN_ROWS || self.bytes >= TRAIN_BYTES
    }

    /// What finishing them takes.
    pub(crate) fn size(&self) -> usize {
        FOLD_COPIES * self.bytes
    }

    /// The rows as they were encoded, and the functions' columns.
    pub(crate) fn take_parts(&mut self, over: &Over) -> Result<(Keys, Vec<ArrayRef>)> {
        let finish = |(column, call): (&mut Column, &OverCall)| -> Result<ArrayRef> {
            Ok(match column {
                Column::Whole(numbers) => Arc::new(UInt64Array::from(take(numbers))),
                Column::Shares(shares) => Arc::new(Float64Array::from(take(shares))),
                Column::Picked(values) => values.finish()?.remove(0),
                Column::Aggregated(aggregated) => aggregated.finish(call)?,
            })
        };
        self.bytes = 0;
        Ok((take(&mut self.rows), self.columns.iter_mut().zip(&over.calls).map(finish).collect::<Result<_>>()?))
    }

    pub(crate) fn take(&mut self, over: &Over) -> Result<Train> {
        let ((rows, values), mut decoder) = (self.take_parts(over)?, over.row_codec.decoder());
        rows.iter().try_for_each(|row| decoder.push(row).map(drop))?;
        Ok(Train::new([decoder.finish()?, values].concat(), rows.len()))
    }
}

/// The first tiles have one row more than the others.
fn tile(row: u64, rows: u64, tiles: u64) -> u64 {
    let (small, large_tiles) = (rows / tiles, rows % tiles);
    match row.checked_sub(large_tiles * (small + 1)) {
        None => row / (small + 1) + 1,
        Some(later) => large_tiles + later / small.max(1) + 1,
    }
}

impl Aggregated {
    fn new(grouping: &Grouping) -> Self {
        let finisher = match &grouping.calls[0].method {
            Method::State(aggregate) => Finisher::States(aggregate.states()),
            Method::Fold { fold, .. } => Finisher::Fold(FoldResults::new(&**fold)),
        };
        Self { finisher, frame: None, earlier: None, frames: 0, places: Vec::new() }
    }

    /// Gives the bytes that it has grown by.
    fn add(&mut self, call: &OverCall, frame: &Range<u64>, rows: &Accumulator, scratch: &mut Vec<u8>) -> Result<usize> {
        let mut bytes = 0;
        if self.frame.replace(frame.clone()).as_ref() != Some(frame) {
            self.frames += 1;
            match (&mut self.finisher, rows) {
                (Finisher::Fold(fold), Accumulator::Folded(values)) => {
                    fold.add(values.copies())?;
                    bytes = if fold.walks() { values.size() } else { 0 };
                }
                (Finisher::States(states), _) => {
                    rows.merged(call, scratch)?;
                    match scratch.is_empty() {
                        true => states.resize(self.frames),
                        false => states.push_encoded(&mut &scratch[..])?,
                    }
                    bytes = scratch.len();
                }
                _ => return Err(Error::ForeignSnapshot),
            }
        }
        self.places.push((usize::from(self.earlier.is_some()) + self.frames - 1) as u32);
        // A list or a text is copied for each row that shares it.
        let is_copied = !call.result.is_primitive() && matches!(rows, Accumulator::Folded(_));
        Ok(if is_copied { rows.size() } else { bytes })
    }

    fn finish(&mut self, call: &OverCall) -> Result<ArrayRef> {
        let OverFunction::Aggregate(grouping) = &call.function else { return Err(Error::ForeignSnapshot) };
        let new = match &mut self.finisher {
            Finisher::States(states) => grouping.results(vec![states.finish()?], Vec::new()),
            Finisher::Fold(fold) => grouping.results(Vec::new(), vec![fold.finish()?]),
        };
        let all = concat(&self.earlier.iter().chain(&new).map(|values| &**values).collect::<Vec<_>>())?;
        self.frames = 0;
        self.earlier = all.len().checked_sub(1).map(|last| compacted(&all, last)).transpose()?;
        Ok(compute::take(&all, &UInt32Array::from(take(&mut self.places)), None)?)
    }
}

/// One value, which keeps no other alive.
fn compacted(values: &ArrayRef, place: usize) -> Result<ArrayRef> {
    let value = compute::take(values, &UInt32Array::from(vec![place as u32]), None)?;
    Ok(value.as_string_view_opt().map(|text| Arc::new(text.gc()) as ArrayRef).unwrap_or(value))
}
