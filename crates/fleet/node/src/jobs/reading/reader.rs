//! A job's worker half on one host, with the tails that feed it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use headwater_cbt::Run;
use headwater_engine::{Delivery, Lane, Worker};
use headwater_jobs::{Cutting, Inputs, Origin, Pane, Reading, restored};
use headwater_model::{Column, ColumnType, Example, Failure, Problem, ScanRequest, Tally, Timestamp, hidden};
use headwater_plan::{Declared, RelationName};

use super::bookmark::Bookmark;
use super::rest::Rest;
use crate::host::withhold_examples;
use crate::jobs::gate::{Gate, Lot};
use crate::jobs::shedding::Dropper;
use crate::jobs::{JobPlan, rows_of};
use crate::work::{Operator, Trains, Turn};
use crate::{Host, OpenFailure, OpenStream, Start, Tail, load_table};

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
    pub(super) fn open(plan: Arc<JobPlan>, host: Arc<Host>, reading: &Reading) -> Result<Self, Failure> {
        let (version, first) = (&plan.version, reading.panes.start);
        let since = match first <= version.first_pane {
            true => version.start,
            false => plan.cut_before(first).unwrap_or(version.grid.start(first)).max(version.start),
        };
        let (mut tally, mut open, mut until) = (Tally::default(), Run::default(), None);
        let (start, mut rows_before) = (plan.reading_start(since), BTreeMap::new());
        let (mut bookmark, first_read) =
            (Bookmark { since: Some(start), ..Bookmark::default() }, version.grid.pane_at(start));
        match &reading.origin {
            Origin::Seal { bookmark: saved, .. } if plan.local().is_some() => {
                bookmark = Bookmark { since: Some(start), positions: Vec::new(), ..restored(saved)? };
                rows_before = bookmark.rows.split_off(&first_read);
            }
            Origin::Seal { bookmark: saved, open: rows } => (bookmark, open) = (restored(saved)?, rows.clone()),
            Origin::Again { bookmark: last } => {
                until = plan.late_before(reading.panes.end);
                let last: Option<Bookmark> = last.as_deref().map(restored).transpose()?;
                rows_before = last.unwrap_or_default().rows.split_off(&first_read);
                rows_before.retain(|&pane, _| until.is_none_or(|until| version.grid.end(pane) <= until));
            }
            Origin::Lost => {
                let detail = "the job's checkpoint was lost, and with it how much had been read".into();
                tally.note(Problem::Gap, 1, Example { detail, ..Example::default() });
                bookmark.since = None;
            }
            Origin::Start | Origin::State(_) => {}
        }
        let (half, budget) = (plan.half()?.clone(), &host.resources.budget);
        let mut sources = Vec::new();
        for (place, (scan, name)) in half.scans.iter().zip(&plan.planned.streams).enumerate() {
            let Some(stream) = open_declared(&host, name)? else { continue };
            let (mut request, time) = with_time(&scan.request);
            if !scan.is_table {
                (request.times.since, request.times.until) = (bookmark.since, until);
            }
            let tail = match (bookmark.positions.get(place), bookmark.since) {
                (Some(Some(position)), _) => stream.resume(&request, position, budget)?,
                _ if scan.is_table => stream.follow(&request, Start::Beginning, budget)?,
                (_, None) => stream.follow(&request, Start::End, budget)?,
                (None, Some(since)) => stream.follow(&request, Start::At(since), budget)?,
                // The host has come to have this stream since its last seal.
                (Some(None), Some(_)) => stream.follow(&request, Start::At(version.grid.start(first)), budget)?,
            };
            sources.push(Source { scan: place, tail, time, is_table: scan.is_table, has_more: true });
        }
        if sources.is_empty() {
            return Err(Failure::trouble("the host declares none of the job's streams"));
        }
        let table = |(place, name): (usize, &RelationName)| {
            if let Some(input) = version.inputs.iter().position(|job| *job == name.to_string()) {
                return Ok(Table::Job(input, None));
            }
            match open_declared(&host, name)? {
                None if half.looks_up(place, |scan| sources.iter().any(|source| source.scan == scan)) => {
                    Err(Failure::trouble(format!("the host does not declare the table {name}")))
                }
                table => Ok(Table::Declared(table)),
            }
        };
        let tables = plan.planned.tables.iter().enumerate().map(table).collect::<Result<_, _>>()?;
        let is_private = plan.planned.streams.iter().chain(&plan.planned.tables).any(
            |name| matches!(host.catalog.get(&name.to_string()), Some(Declared::Stream(own)) if own.traits.private),
        );
        let delivery = Delivery::InPartial { host: host.name.clone() };
        let worker = Worker::new(half, plan.planned.plan.faults.clone(), &host.resources, delivery);
        worker.start_at(since);
        let mut gate = Gate::new(budget);
        gate.restore(std::mem::take(&mut bookmark.waiting))?;
        let (lane, trains, rest, has_new_rows) = (worker.lane(), Trains::default(), Rest::default(), false);
        let is_live = !matches!(reading.origin, Origin::Again { .. });
        let dropper = is_live.then(|| Dropper::new(plan.consent.clone(), version.grid));
        let mut reader = Self {
            plan,
            host,
            sources,
            tables,
            worker,
            lane,
            trains,
            gate,
            dropper,
            has_new_rows,
            is_private,
            tally,
            bookmark,
            rows_before,
            open,
            rest,
        };
        (0..reader.tables.len()).try_for_each(|place| reader.load(place))?;
        match reader.plan.local() {
            Some(_) => reader.close_input_before(start),
            None => reader.close_before(first),
        }
        Ok(reader)
    }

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
        let input = self.sources.iter().filter_map(|source| source.tail.heartbeat()).min()?;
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
        !self.sources.iter().any(|source| source.has_more)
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
            if version.can_rebuild() {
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

fn open_declared(host: &Host, name: &RelationName) -> Result<Option<Arc<dyn OpenStream>>, Failure> {
    let Some(Declared::Stream(declaration)) = host.catalog.get(&name.to_string()) else { return Ok(None) };
    match host.logs.open(declaration) {
        Ok(stream) => Ok(Some(stream)),
        Err(OpenFailure::Absent(reason)) => Err(Failure::trouble(reason)),
        Err(OpenFailure::Other(failure)) => Err(failure),
    }
}

/// The request with `_time` among its columns, and the place of that.
fn with_time(request: &ScanRequest) -> (ScanRequest, usize) {
    let (mut request, time) = (request.clone(), Column::fixed(hidden::TIME, ColumnType::Timestamp));
    let place = request.columns.iter().position(|column| column.name == time.name && column.kind == time.kind);
    let place = place.unwrap_or(request.columns.len());
    request.columns.extend((place == request.columns.len()).then_some(time));
    (request, place)
}
