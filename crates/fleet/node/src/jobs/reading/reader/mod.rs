//! A job's worker half on one host, with the tails that feed it.

mod opening;
mod witnesses;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use headwater_cbt::Run;
use headwater_engine::{Lane, Worker};
use headwater_jobs::{Cutting, Inputs, Pane, Reading};
use headwater_model::{Failure, Problem, Tally, Timestamp};

use self::witnesses::Witnesses;
use super::bookmark::Bookmark;
use super::rest::Rest;
use crate::host::withhold_examples;
use crate::jobs::gate::{Gate, Lot};
use crate::jobs::shedding::Dropper;
use crate::jobs::{JobPlan, rows_of};
use crate::work::{Operator, Trains, Turn};
use crate::{Host, OpenStream, Tail, load_table};

struct Source {
    /// Its place among the worker half's scans.
    scan: usize,
    tail: Box<dyn Tail>,
    /// The place of `_time` among its columns.
    time: usize,
    is_table: bool,
    has_more: bool,
}

enum Table {
    Declared(Option<Arc<dyn OpenStream>>),
    /// The place of the job among the version's inputs, and which of its results the worker half has.
    Job(usize, Option<(Timestamp, u64, bool)>),
}

pub(super) struct Reader {
    plan: Arc<JobPlan>,
    host: Arc<Host>,
    sources: Vec<Source>,
    witnesses: Witnesses,
    tables: Vec<Table>,
    worker: Worker,
    lane: Lane,
    trains: Trains,
    gate: Gate,
    /// Panes that are rebuilt are not shed from, and say nothing of how the job keeps up.
    dropper: Option<Dropper>,
    has_new_rows: bool,
    is_private: bool,
    tally: Tally,
    pub bookmark: Bookmark,
    /// How many rows each pane had when it was first read, until that has been compared with reading it again.
    pub rows_before: BTreeMap<Pane, u64>,
    /// The rows that the last seal left for later panes.
    pub open: Run,
    pub rest: Rest,
}

impl Reader {
    fn load(&mut self, place: usize) -> Result<(), Failure> {
        if let Table::Declared(Some(table)) = &self.tables[place] {
            let (scan, budget) = (&self.plan.half()?.tables[place], &self.host.resources.budget);
            self.tally.merge(load_table(&self.worker, place, scan, &**table, budget)?);
            self.has_new_rows = true;
        }
        Ok(())
    }

    /// Looks for more in every input.
    pub(super) fn wake(&mut self) -> Result<(), Failure> {
        self.sources.iter_mut().for_each(|source| source.has_more = true);
        self.witnesses.wake();
        for place in 0..self.tables.len() {
            if let Table::Declared(Some(table)) = &mut self.tables[place]
                && let Some(changed) = table.reopened()?
            {
                *table = changed;
                self.load(place)?;
            }
        }
        Ok(())
    }

    pub(super) fn close_before(&mut self, pane: Pane) {
        if let Some(time) = self.plan.late_before(pane) {
            self.close_input_before(time);
        }
    }

    fn close_input_before(&mut self, time: Timestamp) {
        self.sources.iter_mut().filter(|source| !source.is_table).for_each(|source| source.tail.close_before(time));
        self.dropper.iter_mut().for_each(|dropper| dropper.close_before(time));
    }

    /// That of the rows which go into panes. It is `None` once the input has ended.
    pub(super) fn heartbeat(&self) -> Option<Timestamp> {
        let input =
            self.sources.iter().filter_map(|source| source.tail.heartbeat()).chain(self.witnesses.heartbeat()).min()?;
        Some(self.plan.local().map_or(input, |local| local.heartbeat(input)))
    }

    /// Lets this host's join give all rows of the panes before this one. Says whether it has a join.
    pub(super) fn start_joining(&mut self, pane: Pane) -> Result<bool, Failure> {
        let Some(local) = self.plan.local() else { return Ok(false) };
        self.lane.flush()?;
        self.worker.advance(Some(local.input_heartbeat(self.plan.version.grid.start(pane))));
        Ok(true)
    }

    /// Runs that join for a step, and says whether it has more to give before `until`.
    pub(super) fn join_before(&mut self, until: Option<Timestamp>) -> Result<bool, Failure> {
        self.has_new_rows = true;
        Ok(self.worker.settle(until)?)
    }

    pub(super) fn is_caught_up(&self) -> bool {
        !self.witnesses.has_more() && !self.sources.iter().any(|source| source.has_more)
    }

    /// Whether what it has read may lack input, which it cannot yet say.
    pub(super) fn awaits_gap(&mut self) -> bool {
        if !self.sources.iter().any(|source| source.tail.suspects_gap()) {
            return false;
        }
        self.sources.iter_mut().for_each(|source| self.tally.merge(source.tail.take_tally()));
        self.tally.count(&Problem::Gap) == 0
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.gate.is_full()
    }

    /// Moves rows that have been read towards the worker half, and says whether there were any.
    pub(super) fn run(&mut self, reading: &Reading, turn: &mut Turn) -> Result<bool, Failure> {
        if !self.trains.is_empty() {
            self.trains.run(&mut self.lane, turn)?;
        } else if let Some(dropper) = &mut self.dropper
            && let Some(lot) = dropper.next(&mut self.bookmark.shed, turn)?
        {
            self.trains.load(lot.scan, self.bookmark.sequence, lot.rows, turn);
        } else if let Some(lot) = self.gate.release(&reading.inputs)? {
            self.show_results(&lot, &reading.inputs)?;
            self.push(lot, Vec::new(), turn);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Reads a chunk of the stream that is furthest behind in time.
    pub(super) fn read(&mut self, reading: &Reading, turn: &mut Turn) -> Result<(), Failure> {
        if self.witnesses.has_more() {
            turn.followed(self.heartbeat(), false);
            return self.witnesses.read(&mut self.tally, turn);
        }
        if let Some(dropper) = &mut self.dropper {
            let only = if let [source] = &mut self.sources[..] { Some(&mut source.tail) } else { None };
            dropper.negotiate(only.filter(|_| self.plan.version.inputs.is_empty()), turn);
        }
        let behind = self.sources.iter_mut().filter(|source| source.has_more);
        let Some(source) = behind.min_by_key(|source| source.tail.heartbeat()) else { return Ok(()) };
        let chunk = source.tail.read()?;
        source.has_more = chunk.is_some();
        if let Some(chunk) = chunk {
            turn.scanned(&chunk);
            let (version, scan) = (&self.plan.version, source.scan);
            let mut lot = Lot { scan, time: source.time, rows: chunk.rows };
            if let Some(end) = reading.end.filter(|_| version.cutting == Cutting::BySlice) {
                lot = lot.side(version.grid.start(end), true)?;
            }
            if self.plan.may_read_again() && !source.is_table {
                self.bookmark.count(&lot, version.grid);
            }
            match version.inputs.is_empty() {
                true => self.push(lot, chunk.skimmed, turn),
                false => self.gate.hold(lot)?,
            }
        }
        if self.dropper.is_some() {
            turn.followed(self.heartbeat(), self.is_caught_up());
        }
        Ok(())
    }

    fn push(&mut self, lot: Lot, skimmed: Vec<Range<i64>>, turn: &mut Turn) {
        self.has_new_rows |= lot.rows.num_rows() > 0;
        self.bookmark.sequence += 1;
        let is_stream = self.sources.iter().any(|source| source.scan == lot.scan && !source.is_table);
        match self.dropper.as_mut().filter(|_| is_stream && self.plan.consent.qos.may_shed()) {
            Some(dropper) => {
                dropper.hold(lot, skimmed);
                turn.next = Operator::Superbox;
            }
            None => self.trains.load(lot.scan, self.bookmark.sequence, lot.rows, turn),
        }
    }

    /// Gives the worker half the results that a lot's rows see.
    fn show_results(&mut self, lot: &Lot, inputs: &[Inputs]) -> Result<(), Failure> {
        let ((first, last), grid) = (lot.extent(), self.plan.version.grid);
        for (place, table) in self.tables.iter_mut().enumerate() {
            let Table::Job(input, shown) = table else { continue };
            let results = inputs.get(*input).map_or(&[][..], |inputs| &inputs.results);
            let Some(result) = results.iter().rfind(|result| result.from <= first).or(results.first()) else {
                continue;
            };
            if !result.is_complete {
                let marked = if result.is_final { &mut self.bookmark.flawed } else { &mut self.bookmark.provisional };
                let oldest = self.plan.version.first_pane;
                marked.extend(grid.pane_at(first).max(oldest)..=grid.pane_at(last).max(oldest));
            }
            let which = result.frame.as_ref().map(|frame| (frame.time, frame.revision, frame.complete));
            if std::mem::replace(shown, which) != which {
                let rows = result.frame.as_ref().map(rows_of).transpose()?;
                self.worker.set_table(place, rows)?;
            }
        }
        Ok(())
    }

    /// Takes what the worker half has gathered since the last call.
    pub(super) fn take_rows(&mut self) -> Result<Run, Failure> {
        if !std::mem::take(&mut self.has_new_rows) {
            return Ok(Run::default());
        }
        self.lane.flush()?;
        Ok(self.worker.partial()?.into_parts(&self.host.resources)?.0)
    }

    /// The same, with what was met on the way. It brings the bookmark up to date.
    pub(super) fn gather(&mut self) -> Result<(Run, Tally), Failure> {
        let run = self.take_rows()?;
        let mut tally = std::mem::take(&mut self.tally);
        tally.merge(self.plan.planned.plan.faults.take());
        self.bookmark.positions = vec![None; self.plan.planned.streams.len()];
        for source in &mut self.sources {
            tally.merge(source.tail.take_tally());
            self.bookmark.positions[source.scan] = source.tail.position();
        }
        if self.is_private {
            withhold_examples(&mut tally);
        }
        self.bookmark.waiting = self.gate.save()?;
        Ok((run, self.host.sign(tally)))
    }
}
