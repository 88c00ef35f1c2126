use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringViewArray, new_null_array};
use arrow::compute::{max, min};
use arrow::datatypes::{Int64Type, TimestampNanosecondType};
use headwater_model::{Reservation, lock};

use super::rows::RowWriter;
use super::{Delivery, Shared};
use crate::grouping::GroupWriter;
use crate::meter::Meter;
use crate::sections::Extent;
use crate::sorting::Sorter;
use crate::train::BEGINNING;
use crate::windowing::Panes;
use crate::{Branch, Cut, Error, Result, Step, Train};

/// A branch's steps, window and cut, run on a chunk while it is still in cache.
pub(super) struct Superbox {
    number: usize,
    branch: Arc<Branch>,
    panes: Option<Panes>,
    sink: Sink,
    extent: Extent,
    lap_began: Duration,
    /// For what the steps compute. It keeps the size of the largest train.
    memory: Reservation,
}

enum Sink {
    Groups(Box<GroupWriter>),
    Sorted(Box<Sorter>),
    Rows(Box<RowWriter>),
    Direct(Vec<Train>),
}

impl Superbox {
    pub(super) fn new(shared: &Shared, number: usize) -> Self {
        let (branch, resources) = (shared.plan.branches[number].clone(), &shared.resources);
        let tree = || resources.section_writer(&shared.tree, branch.section);
        let sink = match (&branch.cut, &shared.delivery) {
            (Cut::Groups(grouping), _) => Sink::Groups(Box::new(GroupWriter::new(grouping.clone(), resources, tree()))),
            (Cut::Sorted(ordering), _) => Sink::Sorted(Box::new(Sorter::new(ordering.clone(), resources, tree()))),
            (Cut::Rows { .. }, Delivery::Direct) if branch.section.is_none() => Sink::Direct(Vec::new()),
            (Cut::Rows { codec, .. } | Cut::Timed { codec, .. }, _) => {
                let is_timed = matches!(branch.cut, Cut::Timed { .. });
                Sink::Rows(Box::new(RowWriter::new(codec.clone(), shared.host(), is_timed, tree())))
            }
        };
        let panes = branch.windowing.as_ref().map(|windowing| Panes::new(windowing.window));
        let memory = resources.budget.empty_reservation("the rows of one chunk");
        let meters = vec![Meter::default(); if shared.plan.is_metered { branch.steps.len() + 2 } else { 0 }];
        let (extent, lap_began) = (Extent { meters, ..Extent::default() }, (resources.stopwatch)());
        Self { number, branch, panes, sink, extent, lap_began, memory }
    }

    /// Gives the rows back, if they are delivered directly.
    pub(super) fn push(&mut self, shared: &Shared, sequence: u64, scanned: &Train) -> Result<Option<Train>> {
        // Between one chunk and the next, a thread of a local query only reads and parses.
        if matches!(shared.delivery, Delivery::InPartial { .. }) {
            self.lap_began = (shared.resources.stopwatch)();
        }
        self.lap(shared, 0, scanned.len);
        let mut train = scanned.picked(&self.branch.columns);
        if let Some(time) = self.branch.time {
            let times = scanned.columns[time].as_primitive::<TimestampNanosecondType>().reinterpret_cast::<Int64Type>();
            let before = self.extent.latest;
            self.extent.earliest = self.extent.earliest.into_iter().chain(min(&times)).min();
            self.extent.latest = before.max(max(&times));
            shared.latest.fetch_max(self.extent.latest.unwrap_or(BEGINNING), Relaxed);
            train.times = Some(self.instants(times, before, &train));
        }
        self.run(shared, sequence, 0, train)?;
        match &mut self.sink {
            Sink::Direct(trains) if trains.is_empty() => Ok(Some(Train::new(Vec::new(), 0))),
            Sink::Direct(trains) => Train::joined(std::mem::take(trains)).map(Some),
            _ => Ok(None),
        }
    }

    /// Makes the windows that hold a time part of the answer, even if no row of theirs comes.
    pub(super) fn see(&mut self, time: i64) {
        self.panes.iter_mut().for_each(|panes| panes.see(time));
    }

    /// Puts the time since the last lap on a meter, if there are any.
    fn lap(&mut self, shared: &Shared, meter: usize, rows: usize) {
        if let Some(meter) = self.extent.meters.get_mut(meter) {
            let now = (shared.resources.stopwatch)();
            meter.time += now.saturating_sub(std::mem::replace(&mut self.lap_began, now));
            meter.rows += rows as u64;
        }
    }

    fn instants(&self, times: Int64Array, latest: Option<i64>, train: &Train) -> Int64Array {
        let punctuations = match self.branch.cut {
            Cut::Timed { punctuations: Some(column), .. } => Some(&train.columns[column]),
            _ if times.null_count() == 0 => return times,
            _ => None,
        };
        let mut latest = latest.unwrap_or(BEGINNING);
        Int64Array::from_iter_values(times.iter().enumerate().map(|(row, time)| {
            let time = time.unwrap_or(BEGINNING);
            latest = latest.max(time);
            if punctuations.is_some_and(|lines| lines.is_valid(row)) { latest } else { time }
        }))
    }

    /// Sends rows of a table to the master, or else one of NULLs, with two more columns: their host and their change.
    pub(super) fn push_table(
        &mut self,
        shared: &Shared,
        sequence: u64,
        time: i64,
        scanned: Option<&Train>,
        change: &str,
    ) -> Result<()> {
        let mut train = match (scanned, &self.branch.cut) {
            (None, Cut::Timed { codec, .. }) => {
                let own = codec.fields().iter().take(self.branch.columns.len());
                Train::new(own.map(|field| new_null_array(&field.data_type, 1)).collect(), 1)
            }
            _ => scanned.ok_or(Error::ForeignPartial)?.picked(&self.branch.columns),
        };
        let repeated =
            |text| Arc::new(StringViewArray::from_iter_values(std::iter::repeat_n(text, train.len))) as ArrayRef;
        train.columns.extend([shared.host(), change].map(repeated));
        train.times = Some(Int64Array::from_value(time, train.len));
        self.run(shared, sequence, 0, train)
    }

    /// Runs the steps from one on, and then the cut.
    fn run(&mut self, shared: &Shared, sequence: u64, first: usize, mut train: Train) -> Result<()> {
        let branch = self.branch.clone();
        for place in first..=branch.steps.len() {
            if let (Some(panes), Some(windowing)) = (&mut self.panes, &branch.windowing)
                && windowing.after_steps == place
            {
                train = panes.assign(train, windowing.time, &shared.faults)?;
            }
            match branch.steps.get(place) {
                Some(Step::Lookup(lookup)) => {
                    let index = shared.index(lookup)?;
                    return lookup.probe(&index, &train, &mut |joined| {
                        self.lap(shared, place + 1, joined.len);
                        self.run(shared, sequence, place + 1, joined)
                    });
                }
                Some(step) => {
                    train = step.apply(train)?;
                    self.lap(shared, place + 1, train.len);
                }
                None => {}
            }
            self.memory.resize(train.computed_size().max(self.memory.bytes()))?;
        }
        shared.rows_given.fetch_add(train.len, Relaxed);
        self.extent.rows += train.len as u64;
        let rows = train.len;
        let state = match &mut self.sink {
            Sink::Groups(writer) => writer.add(train).map(|()| writer.size())?,
            Sink::Sorted(sorter) => sorter.add(train).map(|()| sorter.size())?,
            Sink::Rows(writer) => writer.add(sequence, &train).map(|()| 0)?,
            Sink::Direct(trains) => {
                trains.push(train);
                // Joining them makes a copy.
                let held =
                    if trains.len() > 1 { 2 * trains.iter().map(Train::computed_size).sum::<usize>() } else { 0 };
                self.memory.resize(held.max(self.memory.bytes())).map(|()| held)?
            }
        };
        self.lap(shared, branch.steps.len() + 1, rows);
        self.extent.meters.last_mut().into_iter().for_each(|cut| cut.state = cut.state.max(state as u64));
        Ok(())
    }

    pub(super) fn flush(&mut self, shared: &Shared) -> Result<()> {
        match &mut self.sink {
            Sink::Groups(writer) => writer.flush()?,
            Sink::Sorted(sorter) => sorter.flush()?,
            Sink::Rows(writer) => writer.flush()?,
            Sink::Direct(_) => {}
        }
        self.extent.windows = self.panes.as_ref().and_then(|panes| panes.seen);
        let extent = &mut lock(&shared.extents)[self.number];
        *extent = extent.union(&self.extent);
        self.extent.meters.fill(Meter::default());
        self.extent.rows = 0;
        Ok(())
    }
}
