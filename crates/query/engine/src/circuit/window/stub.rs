//! One window on a store: no rows of its own, only a place among the store's.

use std::collections::VecDeque;

use headwater_aggregate::KeyCodec;
use serde::{Deserialize, Serialize};

use super::log::{Finger, Log};
use super::{Store, lacks_time};
use crate::circuit::{Change, LAST, Mark, Outlook, Output, Setting};
use crate::saved::{Loader, Saver};
use crate::{Faults, Result, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stub {
    /// A row is in the relation for so many nanoseconds, or until time stops at the last row.
    Range(i64),
    /// The same for a window's rows, which stand until the next slide. Time stops at the last window.
    Hold(i64),
    /// The latest rows.
    Rows(u64),
    /// Not a relation but a stream: at each window's end, its rows with its bounds. The second port has the bounds alone.
    Slide(Window),
}

impl Stub {
    pub(super) fn horizon(self, last: i64) -> i64 {
        if let Self::Slide(window) = self { window.last_end_holding(last) } else { last }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Place {
    /// The number of the oldest row that it needs.
    pub(super) first: u64,
    /// Of `Rows`: how many it holds, and how many copies of the first have left.
    held: u64,
    left: u64,
    /// Of `Slide`: the next window, and the next row to give of it.
    window: Option<i64>,
    next: Option<u64>,
}

pub(super) struct View {
    stub: Stub,
    ticks_always: bool,
    pub(super) place: Place,
    finger: Finger,
    /// A punctuation passes when the last row that it covers has left.
    marks: VecDeque<Mark>,
    /// Nothing happens after this instant.
    stop: i64,
    pub(super) outputs: [Output; 2],
    faults: Faults,
}

impl View {
    const MARK_BYTES: usize = 160;

    pub(super) fn new(stub: Stub, store: &Store, setting: &Setting) -> Result<Self> {
        let outputs = [Output::new(&store.rows, setting), Output::new(&KeyCodec::new(Vec::new())?, setting)];
        Ok(Self {
            stub,
            ticks_always: store.ticks_always,
            place: Place::default(),
            finger: Finger::default(),
            marks: VecDeque::new(),
            stop: LAST,
            outputs,
            faults: setting.faults.clone(),
        })
    }

    pub(super) fn foresee(&mut self, outlook: &Outlook) {
        self.stop = outlook.end.map_or(LAST, |end| match self.stub {
            Stub::Range(_) | Stub::Rows(_) => end.last_row.max(end.last_input),
            Stub::Hold(_) => end.last_window,
            Stub::Slide(window) => window.last_end_holding(end.last_input),
        });
        if let (Stub::Slide(window), Some(start), true) = (self.stub, outlook.start, outlook.follows) {
            self.place.window.get_or_insert(window.holding(start).first);
        }
    }

    /// The row is the log's last.
    pub(super) fn arrive(&mut self, row: &[u8], change: Change, log: &Log) -> Result<()> {
        let Self { place, finger, outputs: [output, _], .. } = self;
        match self.stub {
            Stub::Rows(count) => {
                output.row(row, change)?;
                place.held = place.held.saturating_add(change.weight.unsigned_abs());
                while let Some(Change { weight, .. }) = log.change(place.first, finger).filter(|_| place.held > count) {
                    let leaving = weight.unsigned_abs().saturating_sub(place.left).min(place.held - count);
                    output.row(log.row(place.first, finger)?, change.of(-(leaving as i64)))?;
                    (place.held, place.left) = (place.held - leaving, place.left + leaving);
                    if place.left >= weight.unsigned_abs() {
                        (place.first, place.left) = (place.first + 1, 0);
                    }
                }
            }
            // Rows without a time come before all others.
            _ if lacks_time(change, &self.faults) => place.first = log.end,
            Stub::Range(_) | Stub::Hold(_) => output.row(row, change)?,
            Stub::Slide(window) => _ = place.window.get_or_insert(window.holding(change.time).first),
        }
        Ok(())
    }

    pub(super) fn mark(&mut self, mark: &Mark) {
        if let Stub::Range(range) = self.stub {
            self.marks.push_back(Mark { time: mark.time.saturating_add(range), ..mark.clone() });
        }
    }

    pub(super) fn due(&self, log: &Log) -> Option<i64> {
        let due = match self.stub {
            Stub::Range(range) | Stub::Hold(range) => {
                let leaves = log.change(self.place.first, &self.finger).map(|change| change.time.saturating_add(range));
                leaves.into_iter().chain(self.marks.front().map(|mark| mark.time)).min()
            }
            Stub::Rows(_) => None,
            Stub::Slide(window) => self.place.window.map(|number| window.end(number).0),
        };
        due.filter(|&due| due <= self.stop)
    }

    pub(super) fn close(&mut self, time: i64, log: &Log) -> Result<()> {
        let Self { place, finger, outputs: [output, ticks], .. } = self;
        match (self.stub, place.window) {
            (Stub::Range(range) | Stub::Hold(range), _) => match log.change(place.first, finger) {
                Some(change) if change.time.saturating_add(range) <= time => {
                    place.first += 1;
                    output.row(log.row(place.first - 1, finger)?, Change { time, weight: -change.weight })
                }
                _ => {
                    self.marks.pop_front().into_iter().for_each(|mark| output.mark(Mark { time, ..mark }));
                    Ok(())
                }
            },
            (Stub::Slide(window), Some(number)) => {
                let end = window.end(number).0;
                let bounds = [end.saturating_sub(window.range()), end];
                while log.change(place.first, finger).is_some_and(|change| change.time < bounds[0]) {
                    place.first += 1;
                }
                let next = place.next.take().unwrap_or(place.first);
                match log.change(next, finger).filter(|change| change.time < end) {
                    Some(change) => {
                        place.next = Some(next + 1);
                        output.row_in(log.row(next, finger)?, bounds, Change { time, ..change })
                    }
                    None => {
                        place.window = (self.ticks_always || place.first < log.end).then(|| number.saturating_add(1));
                        ticks.row_in(&[], bounds, Change { time, weight: 1 })
                    }
                }
            }
            _ => Ok(()),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.marks.len() * Self::MARK_BYTES
    }

    pub(super) fn save(&self, saver: &mut Saver) -> Result<()> {
        saver.put(&self.place)?;
        saver.put_all(&self.marks)
    }

    pub(super) fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        self.place = loader.take()?;
        loader.take_into(&mut self.marks)
    }
}
