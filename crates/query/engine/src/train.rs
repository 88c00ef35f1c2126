use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{FilterBuilder, take};
use headwater_model::Timestamp;

use crate::Result;

/// The most rows that an operator makes at once.
pub(crate) const TRAIN_ROWS: usize = 4096;
/// The encoded bytes after which an operator cuts a train short.
pub(crate) const TRAIN_BYTES: usize = 256 << 10;

/// Rows that pass through operators together: a piece of a relation at one instant.
#[derive(Clone, Debug)]
pub struct Train {
    pub(crate) columns: Vec<ArrayRef>,
    pub(crate) len: usize,
    /// How many times each row counts. Without them, once.
    pub(crate) weights: Option<Int64Array>,
    /// The end of the window that all of the rows belong to, if they do.
    pub(crate) instant: Option<Timestamp>,
}

impl From<RecordBatch> for Train {
    fn from(batch: RecordBatch) -> Self {
        let (_, columns, len) = batch.into_parts();
        Self::new(columns, len)
    }
}

impl Train {
    pub(crate) fn new(columns: Vec<ArrayRef>, len: usize) -> Self {
        Self { columns, len, weights: None, instant: None }
    }

    /// The memory that it keeps alive, which for scanned text is the whole chunk.
    pub fn size(&self) -> usize {
        let chunks = self.columns.iter().filter_map(|column| column.as_string_view_opt());
        let mut chunks: Vec<_> = chunks.flat_map(|text| text.data_buffers().iter()).collect();
        chunks.sort_by_key(|chunk| chunk.data_ptr());
        chunks.dedup_by_key(|chunk| chunk.data_ptr());
        self.computed_size() + chunks.iter().map(|chunk| chunk.capacity()).sum::<usize>()
    }

    /// Its size without the text that its string views point into.
    pub(crate) fn computed_size(&self) -> usize {
        let size = |column: &ArrayRef| match column.as_string_view_opt() {
            Some(text) => text.views().inner().capacity(),
            None => column.get_buffer_memory_size(),
        };
        self.columns.iter().map(size).sum()
    }

    pub(crate) fn weight(&self, row: usize) -> i64 {
        self.weights.as_ref().map_or(1, |weights| weights.value(row))
    }

    pub(crate) fn slice(&self, start: usize, len: usize) -> Self {
        Self {
            columns: self.columns.iter().map(|column| column.slice(start, len)).collect(),
            len,
            weights: self.weights.as_ref().map(|weights| weights.slice(start, len)),
            instant: self.instant,
        }
    }

    /// The rows for which `mask` is true.
    pub(crate) fn filter(self, mask: &BooleanArray) -> Result<Self> {
        let mask = FilterBuilder::new(mask).optimize().build();
        if mask.count() == self.len {
            return Ok(self);
        }
        self.map(mask.count(), |column| Ok(mask.filter(column)?))
    }

    pub(crate) fn take(&self, rows: &UInt32Array) -> Result<Self> {
        self.map(rows.len(), |column| Ok(take(column, rows, None)?))
    }

    fn map(&self, len: usize, change: impl Fn(&ArrayRef) -> Result<ArrayRef>) -> Result<Self> {
        let weights = self.weights.clone().map(|weights| change(&(Arc::new(weights) as ArrayRef))).transpose()?;
        Ok(Self {
            columns: self.columns.iter().map(&change).collect::<Result<_>>()?,
            len,
            weights: weights.map(|weights| Int64Array::from(weights.to_data())),
            instant: self.instant,
        })
    }

    /// The same rows with each one repeated as often as it counts, in trains of bounded length.
    pub(crate) fn unweighted(mut self) -> Unweighted {
        let weights = self.weights.take();
        Unweighted { rows: self, weights, next: 0, given: 0 }
    }
}

pub(crate) struct Unweighted {
    rows: Train,
    weights: Option<Int64Array>,
    next: usize,
    /// The copies of the next row that have been given already.
    given: i64,
}

impl Iterator for Unweighted {
    type Item = Result<Train>;

    fn next(&mut self) -> Option<Self::Item> {
        let Some(weights) = &self.weights else {
            return (std::mem::replace(&mut self.next, self.rows.len) < self.rows.len).then(|| Ok(self.rows.clone()));
        };
        let mut picked: Vec<u32> = Vec::new();
        while self.next < self.rows.len && picked.len() < TRAIN_ROWS {
            let copies = (weights.value(self.next) - self.given).clamp(0, (TRAIN_ROWS - picked.len()) as i64);
            picked.extend(std::iter::repeat_n(self.next as u32, copies as usize));
            self.given += copies;
            if self.given >= weights.value(self.next) {
                (self.next, self.given) = (self.next + 1, 0);
            }
        }
        (!picked.is_empty()).then(|| self.rows.take(&picked.into()))
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::Int64Type;

    use super::*;

    #[test]
    fn a_heavy_row_is_repeated_in_bounded_trains() {
        let mut train = Train::new(vec![Arc::new(Int64Array::from(vec![7, 8, 9]))], 3);
        train.weights = Some(vec![10_000, 0, 2].into());
        let trains: Vec<Train> = train.unweighted().map(Result::unwrap).collect();
        assert!(trains.iter().all(|train| train.len <= TRAIN_ROWS));
        let values = trains.iter().flat_map(|train| train.columns[0].as_primitive::<Int64Type>().values().to_vec());
        assert_eq!(values.collect::<Vec<_>>(), [vec![7; 10_000], vec![9; 2]].concat());
    }
}
