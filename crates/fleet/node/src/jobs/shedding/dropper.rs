use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use arrow::array::{BooleanArray, BooleanBufferBuilder};
use arrow::compute::filter_record_batch;
use headwater_jobs::{Grid, Pane};
use headwater_model::{Failure, Timestamp, lock};
use headwater_schedule::{Depth, Histogram, Level, Rank, Shed, Site, Span, Stencil};

use super::Consent;
use crate::jobs::gate::Lot;
use crate::work::{Effort, Terms, Turn};
use crate::{Tail, Unwanted};

/// Aurora's drop operator, for one job on one host. It holds one chunk, and a word for each open span.
pub(in crate::jobs) struct Dropper {
    consent: Consent,
    grid: Grid,
    /// The rows that it has yet to judge, and the times at which they were only skimmed.
    rest: Option<(Lot, Vec<Range<i64>>)>,
    verdicts: Verdicts,
    site: Site,
    /// Counts the rows of a job without windows, to rank them.
    rows: i64,
}

/// The floor of each span that reading has reached. Clones share them, so that a scan can ask what is wanted.
#[derive(Clone, Default)]
struct Verdicts(Arc<Mutex<(Depth, BTreeMap<i64, Level>)>>);

impl Verdicts {
    /// A chunk that reaches over more spans than this is not worth asking about.
    const MOST_SPANS: usize = 64;

    fn lock(&self) -> MutexGuard<'_, (Depth, BTreeMap<i64, Level>)> {
        lock(&self.0)
    }

    /// What a span's floor is or would be now, and whether that has been settled.
    fn floor(&self, span: &Span) -> (Level, bool) {
        let (depth, floors) = &*self.lock();
        let settled = floors.get(&span.times.start).copied();
        (settled.or(span.rank.map(|rank| depth.floor(rank))).unwrap_or(Level::BOTTOM), settled.is_some())
    }

    fn unwanted(self, stencil: Stencil) -> Unwanted {
        Arc::new(move |times| {
            let next = |span: &Span| (span.times.end < times.end).then(|| stencil.span(span.times.end));
            let mut spans = std::iter::successors(Some(stencil.span(times.start)), next).enumerate();
            spans.all(|(count, span)| count < Self::MOST_SPANS && self.floor(&span).0 == Level::ABOVE_ALL)
        })
    }
}

impl Dropper {
    /// Where a job without windows counts what it has shed since its last seal.
    pub(in crate::jobs) const UNTIMED: Pane = Pane::MIN;

    pub(in crate::jobs) fn new(consent: Consent, grid: Grid) -> Self {
        Self { consent, grid, rest: None, verdicts: Verdicts::default(), site: Site::AfterScan, rows: 0 }
    }

    /// Tells the scheduler the job's terms, and moves the drop to where that wants it. `tail` is the job's only input,
    /// if its rows come straight from there.
    pub(in crate::jobs) fn negotiate(&mut self, tail: Option<&mut Box<dyn Tail>>, turn: &mut Turn) {
        let (qos, stencil) = (self.consent.qos.clone(), self.consent.stencil);
        let company = tail.as_ref().filter(|_| qos.may_shed()).and_then(|tail| tail.company());
        turn.terms = Some(Terms { qos, stencil, company, can_skim: tail.is_some() });
        self.verdicts.lock().0 = turn.placement.depth;
        if let Some((tail, stencil)) = tail.zip(stencil)
            && std::mem::replace(&mut self.site, turn.placement.site) != self.site
        {
            tail.skim((self.site == Site::BeforeScan).then(|| self.verdicts.clone().unwanted(stencil)));
        }
    }

    /// The last lot must have been judged to its end.
    pub(in crate::jobs) fn hold(&mut self, lot: Lot, skimmed: Vec<Range<i64>>) {
        self.rest = (lot.rows.num_rows() > 0).then_some((lot, skimmed));
    }

    /// The next rows that are kept. What becomes of each is counted in `shed`.
    ///
    /// A span is judged only when its turn has come, since one chunk may be minutes of work.
    pub(in crate::jobs) fn next(
        &mut self,
        shed: &mut BTreeMap<Pane, Shed>,
        turn: &mut Turn,
    ) -> Result<Option<Lot>, Failure> {
        let Some((lot, skimmed)) = self.rest.take() else { return Ok(None) };
        turn.effort = Effort::Scanned { rows: 0, bytes: 0, is_skimmed: !skimmed.is_empty() };
        self.verdicts.lock().0 = turn.placement.depth;
        let (count, levels) = (lot.rows.num_rows(), self.consent.levels_of_input(&lot.rows)?);
        let level_of = |row: usize| levels.as_ref().map_or(Level::TOP, |levels| levels[row]);
        let (mut keep, mut kept) = (BooleanBufferBuilder::new(count), 0);
        while keep.len() < count {
            let first = keep.len();
            let Some((pane, end, floor)) = self.stretch(&lot, first, &skimmed, kept < turn.train) else { break };
            let shed = shed.entry(pane).or_default();
            for row in first..end {
                self.rows += 1;
                let is_kept =
                    level_of(row) >= floor.unwrap_or_else(|| turn.placement.depth.floor(Rank::nth(self.rows, 0)));
                shed.count(level_of(row), is_kept);
                keep.append(is_kept);
                kept += usize::from(is_kept);
            }
        }
        let judged = keep.len();
        turn.levels = levels.map(|levels| Box::new(levels[..judged].iter().copied().collect::<Histogram>()));
        let rows = filter_record_batch(&lot.rows.slice(0, judged), &BooleanArray::new(keep.finish(), None));
        self.hold(Lot { rows: lot.rows.slice(judged, count - judged), ..lot }, skimmed);
        Ok(Some(Lot { rows: rows.map_err(Failure::trouble)?, ..lot }))
    }

    /// The rows from `first` on that are in one pane: that pane, their end, and their floor unless each has its own.
    fn stretch(
        &self,
        lot: &Lot,
        first: usize,
        skimmed: &[Range<i64>],
        may_judge: bool,
    ) -> Option<(Pane, usize, Option<Level>)> {
        let Some(stencil) = &self.consent.stencil else { return Some((Self::UNTIMED, lot.rows.num_rows(), None)) };
        let times = lot.times().slice(first, lot.rows.num_rows() - first);
        // A row with no time is in no window, and is counted as such further on.
        let Some(time) = times.iter().next().flatten() else {
            return Some((Self::UNTIMED, first + 1, Some(Level::BOTTOM)));
        };
        let (span, pane) = (stencil.span(time), self.grid.pane_at(Timestamp(time)));
        let floor = match self.verdicts.floor(&span) {
            _ if skimmed.iter().any(|it| it.start < span.times.end && span.times.start < it.end) => Level::ABOVE_ALL,
            (floor, is_settled) => (is_settled || may_judge).then_some(floor)?,
        };
        self.verdicts.lock().1.insert(span.times.start, floor);
        let within = self.grid.start(pane).0..self.grid.end(pane).0;
        let more = times.iter().skip(1).take_while(|time| time.is_some_and(|time| within.contains(&time))).count();
        Some((pane, first + 1 + more, Some(floor)))
    }

    /// No row before this time will come any more.
    pub(in crate::jobs) fn close_before(&mut self, time: Timestamp) {
        if let Some(stencil) = &self.consent.stencil {
            let floors = &mut self.verdicts.lock().1;
            *floors = floors.split_off(&stencil.span(time.0).times.start);
        }
    }
}
