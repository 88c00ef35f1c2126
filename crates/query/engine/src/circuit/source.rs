//! Where a circuit's changes come from.

use std::sync::Arc;

use arrow::array::{Array, BooleanArray, Int64Array};
use headwater_model::{Problem, Timestamp};

use super::operator::Stepped;
use super::{Circuit, DAWN, Delta, Instants, LAST, Setting, SourcePlan};
use crate::live::Windows;
use crate::master::{Chain, Moved};
use crate::operator::{Element, Source as _};
use crate::records::Runs;
use crate::saved::{Loader, Saver};
use crate::sections::Extent;
use crate::step::bounds;
use crate::train::BEGINNING;
use crate::worker::RowReader;
use crate::{Branch, Closing, Cut, Faults, Input, Result, Train, Window};

pub(super) struct Source {
    plan: Arc<SourcePlan>,
    instants: Instants,
    follows: bool,
    /// Where rows with no time are counted, if time closes something and they could only be placed at the present.
    untimed: Option<Faults>,
    pub(super) extent: Extent,
    /// The least instant that its next row can have, and what that will be when this feeding is used up.
    now: i64,
    goal: i64,
    reader: Option<RowReader>,
    chain: Chain,
    windows: Windows,
}

impl Source {
    pub(super) fn new(plan: Arc<SourcePlan>, circuit: &Circuit, setting: &Setting) -> Self {
        let mut chain = Chain::new(&plan.stages, true, &setting.resources);
        if let Input::Constant(rows) = &plan.input {
            chain.start_from([Element::Rows(rows.clone().into())]);
        }
        let (instants, follows, extent, windows) =
            (circuit.instants, circuit.follows, Extent::default(), Windows::default());
        let untimed = (follows && plan.has_times && circuit.closing != Closing::Never).then(|| setting.faults.clone());
        Self { plan, instants, follows, untimed, extent, now: BEGINNING, goal: BEGINNING, reader: None, chain, windows }
    }

    fn branch(&self) -> Option<&Arc<Branch>> {
        if let Input::Branch(branch) = &self.plan.input { Some(branch) } else { None }
    }

    fn window(&self) -> Option<Window> {
        Some(self.branch()?.master_windowing()?.window)
    }

    /// The instant of its last new row, if the input has ended.
    pub(super) fn horizon(&self) -> Option<i64> {
        match self.window() {
            Some(window) => self.extent.windows.map(|span| window.end(span.last).0),
            None if self.plan.counts_rows => Some(BEGINNING.saturating_add_unsigned(self.extent.rows)),
            None => self.extent.latest,
        }
    }

    /// Takes the records before a heartbeat, with which it will come to a frontier.
    pub(super) fn feed(&mut self, runs: &Runs, heartbeat: Option<Timestamp>, frontier: i64) -> Result<()> {
        self.goal = frontier;
        let Some(branch) = self.branch().cloned() else { return Ok(()) };
        self.extent = self.extent.union(&Extent::of(runs, branch.section)?);
        let (runs, is_last) = (runs.section(branch.section), heartbeat.is_none());
        match (&branch.cut, self.window()) {
            (Cut::Timed { codec, .. }, _) => {
                self.reader = Some(RowReader { decoder: codec.decoder(), records: runs.from(&[])?, is_timed: true });
            }
            (_, Some(window)) => {
                // Finished input has no windows after the last that holds a row.
                let last_end = self.horizon().filter(|_| !self.follows);
                let heartbeat =
                    heartbeat.map(|heartbeat| last_end.map_or(heartbeat, |end| Timestamp(end).min(heartbeat)));
                let waits = !self.follows && self.extent.windows.is_none();
                let closing = (!waits).then(|| self.windows.close(window, self.extent.windows, heartbeat)).flatten();
                if closing.is_some() || is_last {
                    self.chain.feed(&branch, runs, closing, self.plan.ticks_always, is_last)?;
                }
            }
            // Such a branch has no times, so all of it is in the first feeding.
            _ if self.now == BEGINNING => self.chain.feed(&branch, runs, None, false, true)?,
            _ => {}
        }
        Ok(())
    }

    fn without_untimed(&self, rows: Train) -> Result<Train> {
        // Those of one feeding come first.
        let Some(faults) = self.untimed.as_ref().filter(|_| rows.len > 0 && rows.time(0) < DAWN) else {
            return Ok(rows);
        };
        let punctuations = self.branch().and_then(|branch| match branch.cut {
            Cut::Timed { punctuations, .. } => punctuations,
            _ => None,
        });
        let is_kept =
            |row| rows.time(row) >= DAWN || punctuations.is_some_and(|column| rows.columns[column].is_valid(row));
        let kept: BooleanArray = (0..rows.len).map(|row| Some(is_kept(row))).collect();
        faults.note(Problem::Untimed, kept.false_count() as u64, String::new);
        rows.filter(&kept)
    }

    /// Gives rows their instants. One that is late for a query that lets none be late is placed at the present.
    fn timed(&mut self, mut rows: Train) -> Delta {
        let (mut now, window_end) = (self.now, rows.instant.take());
        let times = (0..rows.len).map(|row| {
            now = match (window_end, self.instants) {
                (Some(end), _) => end.0.max(now),
                _ if self.plan.counts_rows => now + 1,
                (None, Instants::Times) => rows.time(row).clamp(now, LAST),
                (None, Instants::Arrivals) => now,
            };
            now
        });
        let times = Int64Array::from_iter_values(times);
        self.now = now;
        Train { times: Some(times), ..rows }.into()
    }

    pub(super) fn step(&mut self) -> Result<Stepped> {
        let is_spent = self.now > BEGINNING && self.window().is_none();
        let moved = match &mut self.reader {
            Some(reader) => reader.next_train()?.map_or(Moved::Nothing, |rows| Moved::Out(Element::Rows(rows))),
            None if is_spent => Moved::Nothing,
            None => self.chain.advance()?,
        };
        let outputs = match (moved, self.window()) {
            (Moved::Out(Element::Rows(rows)), _) => vec![self.timed(self.without_untimed(rows)?)],
            (Moved::Out(Element::Heartbeat(end)), Some(window)) => {
                let tick = Train { instant: Some(end), ..Train::new(bounds(&window, vec![end.0]).into(), 1) };
                vec![Delta::default(), self.timed(tick)]
            }
            (Moved::Out(Element::Heartbeat(_)) | Moved::Along, _) => Vec::new(),
            (Moved::Out(Element::End) | Moved::Nothing, _) => {
                (self.now, self.reader) = (self.goal, None);
                return Ok(Stepped { outputs: Vec::new(), paused_at: None });
            }
        };
        Ok(Stepped { outputs, paused_at: Some(self.now) })
    }

    pub(super) fn save(&mut self, saver: &mut Saver) -> Result<()> {
        saver.put(&(self.now, &self.extent, &self.windows))?;
        self.chain.save(saver)
    }

    pub(super) fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        (self.now, self.extent, self.windows) = loader.take()?;
        self.chain.restore(self.branch().cloned().as_ref(), loader)
    }
}
