//! Numbers each row's pane, and reads that number back from a key.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{Int64Type, TimestampNanosecondType};
use headwater_aggregate::{read_i64, write_i64};
use headwater_model::{ColumnType, Problem};

use crate::records::Records;
use crate::{Faults, Result, Train, Window, WindowSpan};

/// The worker's side of a window.
pub(crate) struct Panes {
    window: Window,
    /// The last row's pane and its times. Logs are nearly in order, so this saves a division for most rows.
    recent: (i64, Range<i64>),
    pub(crate) seen: Option<WindowSpan>,
}

impl Panes {
    pub(crate) fn new(window: Window) -> Self {
        Self { window, recent: (0, 0..0), seen: None }
    }

    /// Takes note of the windows that hold a time, as if a row had it.
    pub(crate) fn see(&mut self, time: i64) {
        self.seen = WindowSpan::union([self.seen, Some(self.window.holding(time))]);
    }

    /// Puts each row's pane in front of it, and drops the rows that are in no window.
    pub(crate) fn assign(&mut self, mut train: Train, time: usize, faults: &Faults) -> Result<Train> {
        let times = cast(&train.columns[time], &ColumnType::Timestamp.data_type())?;
        let times = times.as_primitive::<TimestampNanosecondType>();
        let mut panes = Vec::with_capacity(train.len);
        let (mut outside, mut untimed) = (Vec::new(), 0);
        for (row, &time) in times.values().iter().enumerate() {
            let is_timed = times.is_valid(row);
            if !(is_timed && self.recent.1.contains(&time)) {
                let can_place = is_timed && self.window.can_place(time);
                untimed += u64::from(!can_place);
                match can_place.then(|| self.window.pane_of(time)).flatten() {
                    Some(pane) => {
                        self.recent = pane;
                        self.see(time);
                    }
                    None => outside.push(row),
                }
            }
            panes.push(self.recent.0);
        }
        faults.note(Problem::Untimed, untimed, String::new);
        train.columns.insert(0, Arc::new(Int64Array::from(panes)));
        if outside.is_empty() {
            return Ok(train);
        }
        let mut keep = vec![true; train.len];
        outside.into_iter().for_each(|row| keep[row] = false);
        train.filter(&BooleanArray::from(keep))
    }
}

/// The least key of a pane.
pub(crate) fn pane_key(pane: i64) -> Vec<u8> {
    let mut key = Vec::new();
    write_i64(pane, &mut key);
    key
}

impl Records {
    /// The current record's pane.
    pub(super) fn pane(&self) -> Result<Option<i64>> {
        Ok(self.current().map(|(mut key, _)| read_i64(&mut key)).transpose()?)
    }

    /// The current record's key, without its pane, and its value, if it lies in an earlier pane than `end`.
    #[inline]
    pub(super) fn before(&self, end: i64) -> Result<Option<(&[u8], &[u8])>> {
        let Some((mut key, value)) = self.current() else { return Ok(None) };
        Ok((read_i64(&mut key)? < end).then_some((key, value)))
    }
}

pub(super) fn pane_numbers(column: &ArrayRef) -> &[i64] {
    column.as_primitive::<Int64Type>().values()
}
