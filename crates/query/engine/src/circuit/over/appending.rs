use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use arrow::buffer::NullBuffer;
use headwater_model::Problem;

use crate::circuit::mark::Splitter;
use crate::circuit::{Bytes, Change, Delta, Keyed, Mark, Reactor, Setting, heap_size};
use crate::over::{Entries, Entry, Results, Sweep};
use crate::saved::{Loader, Saver};
use crate::train::BEGINNING;
use crate::{Faults, Over, Result, Train};

/// Keeps a sweep for each partition, and feeds it each instant's rows when that ends. A partition is forgotten when
/// it is punctuated, or when no frame can reach back to its last row.
pub(super) struct Appending {
    over: Arc<Over>,
    splitter: Splitter,
    partitions: Keyed<Partition>,
    /// What those point to, and the instant's rows.
    bytes: usize,
    entries: Entries,
    /// Which of them have a time to be ordered by.
    timed: Option<NullBuffer>,
    /// The partitions that have rows of this instant.
    stale: VecDeque<u32>,
    /// The partition whose rows are coming out.
    giving: Option<u32>,
    /// When partitions had rows, oldest first, if frames have a bounded reach.
    visits: VecDeque<(i64, u32)>,
    /// The punctuations of this instant, and those that have been acted on.
    marks: VecDeque<Mark>,
    passed: Vec<Mark>,
    results: Results,
    times: Vec<i64>,
    faults: Faults,
}

struct Partition {
    sweep: Sweep,
    /// The rows of this instant, and how often each came.
    new: Vec<(Bytes, i64)>,
    last_instant: i64,
}

impl Appending {
    const NEW_ROW_BYTES: usize = 48;

    pub(super) fn new(over: Arc<Over>, setting: &Setting) -> Result<Self> {
        Ok(Self {
            splitter: Splitter::new(&over.partition_codec)?,
            partitions: Keyed::new(setting.resources.seed),
            bytes: 0,
            entries: Entries::default(),
            timed: None,
            stale: VecDeque::new(),
            giving: None,
            visits: VecDeque::new(),
            marks: VecDeque::new(),
            passed: Vec::new(),
            results: Results::new(&over),
            times: Vec::new(),
            faults: setting.faults.clone(),
            over,
        })
    }

    fn add(&mut self, id: u32, entry: Bytes, copies: i64) {
        let new = &mut self.partitions[id].new;
        self.stale.extend(new.is_empty().then_some(id));
        self.bytes += heap_size(entry.len()) + Self::NEW_ROW_BYTES;
        new.push((entry, copies));
    }

    fn sweep_new_rows(&mut self, id: u32, instant: i64) {
        let partition = &mut self.partitions[id];
        let mut new = take(&mut partition.new);
        if !self.over.order.is_empty() {
            new.sort_unstable();
        }
        self.bytes -= partition.sweep.size();
        let is_late =
            |(entry, _): &&(Bytes, i64)| partition.sweep.last_key().is_some_and(|last| Entry(entry).order() < last);
        let late = new.iter().take_while(is_late).map(|(_, copies)| copies.unsigned_abs()).sum();
        self.faults.note(Problem::Late, late, || "a row came after later ones, and OVER took it to follow them".into());
        for (entry, copies) in new {
            self.bytes -= heap_size(entry.len()) + Self::NEW_ROW_BYTES;
            (0..copies).for_each(|_| partition.sweep.push(Entry(&entry)));
        }
        self.bytes += partition.sweep.size();
        partition.last_instant = instant;
        self.visits.extend(self.over.reach().map(|_| (instant, id)));
        self.results.change_partition();
        self.giving = Some(id);
    }

    fn forget(&mut self, id: u32) {
        self.bytes -= self.partitions.remove(id).map_or(0, |(_, partition)| partition.sweep.size());
    }

    fn forget_out_of_reach(&mut self, instant: i64) {
        let earliest = self.over.reach().map_or(BEGINNING, |reach| instant.saturating_sub(reach));
        while let Some((visit, id)) = self.visits.pop_front_if(|(visit, _)| *visit < earliest) {
            if self
                .partitions
                .get(id)
                .is_some_and(|partition| partition.last_instant == visit && partition.new.is_empty())
            {
                self.forget(id);
            }
        }
    }
}

impl Reactor for Appending {
    fn prepare(&mut self, _: usize, rows: &Train) -> Result<()> {
        self.entries = Entries::of(&self.over, rows)?;
        self.timed = self.over.order.first().and_then(|key| rows.columns[key.column].logical_nulls());
        Ok(())
    }

    fn row(&mut self, _: usize, row: usize, change: Change) -> Result<()> {
        // It sorts after rows that are still to come.
        if self.timed.as_ref().is_some_and(|timed| timed.is_null(row)) {
            self.faults.note(Problem::Untimed, change.weight.unsigned_abs(), String::new);
            return Ok(());
        }
        self.forget_out_of_reach(change.time);
        let id = self.partitions.entry(self.entries.partition(row), || {
            let sweep = Sweep::new(&self.over);
            self.bytes += sweep.size();
            Partition { sweep, new: Vec::new(), last_instant: change.time }
        });
        self.add(id, self.entries.get(row).0.into(), change.weight);
        Ok(())
    }

    fn mark(&mut self, _: usize, mark: &Mark) -> Result<()> {
        self.marks.push_back(mark.clone());
        Ok(())
    }

    fn due(&self) -> Option<i64> {
        (self.giving.is_some() || !self.stale.is_empty() || !self.marks.is_empty()).then_some(BEGINNING)
    }

    fn close(&mut self, instant: i64) -> Result<()> {
        if let Some(id) = self.giving {
            let sweep = &mut self.partitions[id].sweep;
            self.bytes -= sweep.size();
            let gave = sweep.give(&self.over, true, &mut self.results)?;
            self.bytes += sweep.size();
            self.times.extend(gave.then_some(instant));
            self.giving = gave.then_some(id);
        } else if let Some(id) = self.stale.pop_front() {
            self.sweep_new_rows(id, instant);
        } else if let Some(mark) = self.marks.pop_front() {
            let finished = mark.on(self.over.partition()).map(|keys| self.partitions.matching(&keys, &self.splitter));
            finished.into_iter().flatten().for_each(|id| self.forget(id));
            self.passed.push(mark);
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.results.is_full()
    }

    fn flush(&mut self) -> Result<Vec<Delta>> {
        let rows = (!self.results.is_empty()).then(|| self.results.take(&self.over)).transpose()?;
        let rows = rows.map(|rows| Train { times: Some(take(&mut self.times).into()), ..rows });
        Ok(vec![Delta { rows, marks: take(&mut self.passed) }])
    }

    fn size(&self) -> usize {
        self.partitions.size() + self.bytes + 2 * self.visits.len() * size_of::<(i64, u32)>()
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        // Those with new rows come last, in the order in which they are to come out.
        let quiet = self.partitions.iter().filter(|(.., partition)| partition.new.is_empty()).map(|(id, ..)| id);
        for id in quiet.chain(self.stale.iter().copied()) {
            let partition = &self.partitions[id];
            saver.put(&Some((self.partitions.key(id), partition.last_instant)))?;
            partition.sweep.save(saver)?;
            saver.put_all(&partition.new)?;
        }
        saver.put(&None::<()>)?;
        saver.put_all(&self.marks)
    }

    fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        while let Some((key, last_instant)) = loader.take::<Option<(Bytes, i64)>>()? {
            let sweep = Sweep::restored(&self.over, loader)?;
            let id = self.partitions.entry(&key, || {
                self.bytes += sweep.size();
                Partition { sweep, new: Vec::new(), last_instant }
            });
            self.visits.extend(self.over.reach().map(|_| (last_instant, id)));
            loader.take_all(|(entry, copies)| {
                self.add(id, entry, copies);
                Ok(())
            })?;
        }
        self.visits.make_contiguous().sort_unstable();
        loader.take_into(&mut self.marks)
    }
}
