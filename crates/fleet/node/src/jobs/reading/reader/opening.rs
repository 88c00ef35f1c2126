//! Finds where a reader is to begin, and opens its inputs there.

use std::collections::BTreeMap;
use std::sync::Arc;

use headwater_cbt::Run;
use headwater_engine::{Delivery, Worker};
use headwater_jobs::{Origin, Pane, Reading, restored};
use headwater_model::{Column, ColumnType, Example, Failure, Problem, ScanRequest, Tally, Timestamp, hidden};
use headwater_plan::{Declared, RelationName};

use super::witnesses::Witnesses;
use super::{Reader, Source, Table};
use crate::jobs::JobPlan;
use crate::jobs::gate::Gate;
use crate::jobs::reading::bookmark::Bookmark;
use crate::jobs::reading::rest::Rest;
use crate::jobs::shedding::Dropper;
use crate::work::Trains;
use crate::{Host, OpenFailure, OpenStream, Start};

/// What a reader takes from its origin.
#[derive(Default)]
struct Outset {
    bookmark: Bookmark,
    /// The last seal's positions, if reading does not go on from them.
    left_off: Vec<Option<Vec<u8>>>,
    rows_before: BTreeMap<Pane, u64>,
    open: Run,
    tally: Tally,
    /// The end of the input that is wanted, if panes are being rebuilt.
    until: Option<Timestamp>,
}

impl Outset {
    /// Unless a seal says where to go on, input is read from `start`.
    fn of(plan: &JobPlan, reading: &Reading, start: Timestamp) -> Result<Self, Failure> {
        let grid = plan.version.grid;
        let mut outset = Self { bookmark: Bookmark { since: Some(start), ..Bookmark::default() }, ..Self::default() };
        match &reading.origin {
            Origin::Seal { bookmark, .. } if plan.local().is_some() => {
                outset.bookmark = Bookmark { since: Some(start), ..restored(bookmark)? };
                outset.left_off = std::mem::take(&mut outset.bookmark.positions);
                outset.rows_before = outset.bookmark.rows.split_off(&grid.pane_at(start));
            }
            Origin::Seal { bookmark, open } => (outset.bookmark, outset.open) = (restored(bookmark)?, open.clone()),
            Origin::Again { bookmark } => {
                let last: Option<Bookmark> = bookmark.as_deref().map(restored).transpose()?;
                outset.until = plan.late_before(reading.panes.end);
                outset.rows_before = last.unwrap_or_default().rows.split_off(&grid.pane_at(start));
                outset.rows_before.retain(|&pane, _| outset.until.is_none_or(|until| grid.end(pane) <= until));
            }
            Origin::Lost => {
                let detail = "the job's checkpoint was lost, and with it how much had been read".into();
                outset.tally.note(Problem::Gap, 1, Example { detail, ..Example::default() });
                outset.bookmark.since = None;
            }
            Origin::Start | Origin::State(_) => {}
        }
        Ok(outset)
    }

    /// A stream that the last seal does not know is followed from `unsealed`.
    fn sources(&self, plan: &JobPlan, host: &Host, unsealed: Timestamp) -> Result<Vec<Source>, Failure> {
        let (budget, mut sources) = (&host.resources.budget, Vec::new());
        for (place, (scan, name)) in plan.half()?.scans.iter().zip(&plan.planned.streams).enumerate() {
            let Some(stream) = open_declared(host, name)? else { continue };
            let (mut request, time) = with_time(&scan.request);
            if !scan.is_table {
                (request.times.since, request.times.until) = (self.bookmark.since, self.until);
            }
            let tail = match (self.bookmark.positions.get(place), self.bookmark.since) {
                (Some(Some(position)), _) => stream.resume(&request, position, budget)?,
                _ if scan.is_table => stream.follow(&request, Start::Beginning, budget)?,
                (_, None) => stream.follow(&request, Start::End, budget)?,
                (None, Some(since)) => stream.follow(&request, Start::At(since), budget)?,
                (Some(None), Some(_)) => stream.follow(&request, Start::At(unsealed), budget)?,
            };
            sources.push(Source { scan: place, tail, time, is_table: scan.is_table, has_more: true });
        }
        match sources.is_empty() {
            true => Err(Failure::trouble("the host declares none of the job's streams")),
            false => Ok(sources),
        }
    }

    fn witnesses(&self, plan: &JobPlan, host: &Host, start: Timestamp) -> Result<Witnesses, Failure> {
        let ((mut request, _), mut witnesses) = (with_time(&ScanRequest::default()), Witnesses::default());
        request.times.since = Some(start);
        for ((scan, name), position) in plan.half()?.scans.iter().zip(&plan.planned.streams).zip(&self.left_off) {
            if let Some(position) = position.as_ref().filter(|_| !scan.is_table)
                && let Some(stream) = open_declared(host, name)?
            {
                let mut tail = stream.resume(&request, position, &host.resources.budget)?;
                // A tail for which no row can be late would take a shared scan's heartbeat before it had its own.
                tail.close_before(start);
                witnesses.add(tail);
            }
        }
        Ok(witnesses)
    }
}

impl Reader {
    pub(in crate::jobs::reading) fn open(
        plan: Arc<JobPlan>,
        host: Arc<Host>,
        reading: &Reading,
    ) -> Result<Self, Failure> {
        let (version, first) = (&plan.version, reading.panes.start);
        let since = match first <= version.first_pane {
            true => version.start,
            false => plan.cut_before(first).unwrap_or(version.grid.start(first)).max(version.start),
        };
        let start = plan.reading_start(since);
        let outset = Outset::of(&plan, reading, start)?;
        let sources = outset.sources(&plan, &host, version.grid.start(first))?;
        let witnesses = outset.witnesses(&plan, &host, start)?;
        let Outset { mut bookmark, rows_before, open, tally, .. } = outset;
        let delivery = Delivery::InPartial { host: host.name.clone() };
        let worker = Worker::new(plan.half()?.clone(), plan.planned.plan.faults.clone(), &host.resources, delivery);
        worker.start_at(since);
        let mut gate = Gate::new(&host.resources.budget);
        gate.restore(std::mem::take(&mut bookmark.waiting))?;
        let is_live = !matches!(reading.origin, Origin::Again { .. });
        let mut reader = Self {
            tables: tables(&plan, &host, &sources)?,
            lane: worker.lane(),
            trains: Trains::default(),
            dropper: is_live.then(|| Dropper::new(plan.consent.clone(), version.grid)),
            has_new_rows: false,
            is_private: reads_private(&plan, &host),
            rest: Rest::default(),
            plan,
            host,
            sources,
            witnesses,
            worker,
            gate,
            tally,
            bookmark,
            rows_before,
            open,
        };
        (0..reader.tables.len()).try_for_each(|place| reader.load(place))?;
        match reader.plan.local() {
            Some(_) => reader.close_input_before(start),
            None => reader.close_before(first),
        }
        Ok(reader)
    }
}

fn tables(plan: &JobPlan, host: &Host, sources: &[Source]) -> Result<Vec<Table>, Failure> {
    let half = plan.half()?;
    let table = |(place, name): (usize, &RelationName)| {
        if let Some(input) = plan.version.inputs.iter().position(|job| *job == name.to_string()) {
            return Ok(Table::Job(input, None));
        }
        match open_declared(host, name)? {
            None if half.looks_up(place, |scan| sources.iter().any(|source| source.scan == scan)) => {
                Err(Failure::trouble(format!("the host does not declare the table {name}")))
            }
            table => Ok(Table::Declared(table)),
        }
    };
    plan.planned.tables.iter().enumerate().map(table).collect()
}

fn reads_private(plan: &JobPlan, host: &Host) -> bool {
    let mut names = plan.planned.streams.iter().chain(&plan.planned.tables);
    names.any(|name| matches!(host.catalog.get(&name.to_string()), Some(Declared::Stream(own)) if own.traits.private))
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
