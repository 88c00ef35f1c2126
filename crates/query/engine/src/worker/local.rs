//! A circuit that each host runs wholly by itself, and whose result then goes through the worker half.

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::datatypes::TimestampNanosecondType;
use headwater_model::Timestamp;

use super::superbox::Superbox;
use super::{Shared, Worker};
use crate::master::Moved;
use crate::operator::Element;
use crate::step::timestamps;
use crate::train::BEGINNING;
use crate::{Input, Instants, LiveMaster, Manner, Plan, Result, Train};

/// Each row of its result has a *position* in time, by which it goes into a pane. That is its instant, or the last
/// nanosecond of its window, which follows its own columns. If the branch has windows of its own, it is their time.
#[derive(Clone)]
pub struct Local {
    pub plan: Plan,
    /// The column that holds that time.
    pub time: Option<usize>,
    /// A row depends on no input from more than this before its position, in nanoseconds.
    pub reach: i64,
    /// The rows before a position have all come once the input's heartbeat is this far past it.
    pub delay: i64,
}

impl Local {
    /// The heartbeat of its result, for that of its input.
    pub fn heartbeat(&self, input: Timestamp) -> Timestamp {
        Timestamp(input.0.saturating_sub(self.delay))
    }

    /// The heartbeat that its input must have, for its result to have this one.
    pub fn input_heartbeat(&self, result: Timestamp) -> Timestamp {
        Timestamp(result.0.saturating_add(self.delay))
    }

    pub(super) fn follows(&self) -> bool {
        matches!(&self.plan.input, Input::Circuit(circuit) if circuit.follows)
    }
}

pub(super) struct LocalRun {
    local: Local,
    pub(super) worker: Worker,
    /// They are made when there is first something to do.
    running: Option<(LiveMaster, Superbox)>,
    phase: Phase,
    /// The heartbeat to go on to, once it has nothing left to do. The inner `None` is the end of the input.
    pub(super) goal: Option<Option<Timestamp>>,
    /// The rows before this position are dropped.
    first: i64,
    /// Rows that have come, and that are not wanted yet.
    held: Option<Train>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Waiting,
    Working,
    Ended,
}

impl LocalRun {
    const MOVES_A_STEP: usize = 16;

    pub(super) fn new(local: Local, worker: Worker) -> Self {
        let goal = (!local.follows()).then_some(None);
        Self { local, worker, running: None, phase: Phase::Waiting, goal, first: BEGINNING, held: None }
    }

    /// Passes on some of the rows that come before `until`, and says whether there are more.
    pub(super) fn step(&mut self, outer: &Shared, until: Option<Timestamp>) -> Result<bool> {
        for _ in 0..Self::MOVES_A_STEP {
            if let Some(rows) = self.held.take() {
                self.pass_on(rows, outer, until)?;
            }
            if self.held.is_some() || !self.advance(outer)? {
                outer.faults.absorb(self.local.plan.faults.take());
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Rows that are only numbered as they arrive have no position in time, so none of those is dropped.
    pub(super) fn start_at(&mut self, position: Timestamp) {
        if matches!(&self.local.plan.input, Input::Circuit(circuit) if circuit.instants == Instants::Times) {
            self.first = position.0;
        }
    }

    /// Says whether there was anything to do.
    fn advance(&mut self, outer: &Shared) -> Result<bool> {
        if self.phase == Phase::Ended || self.phase == Phase::Waiting && self.goal.is_none() {
            return Ok(false);
        }
        let (master, superbox) = match &mut self.running {
            Some(running) => running,
            none => {
                let master = LiveMaster::new(self.local.plan.clone(), &outer.resources, None, true)?;
                none.insert((master, Superbox::new(outer, 0)))
            }
        };
        if let Some(heartbeat) = self.goal.take_if(|_| self.phase == Phase::Waiting) {
            master.add(self.worker.partial()?)?;
            self.phase = if master.advance(heartbeat)? { Phase::Working } else { Phase::Waiting };
            return Ok(true);
        }
        match master.next_element()? {
            Moved::Out(Element::Rows(rows)) => self.held = Some(rows).filter(|rows| rows.len > 0),
            // Finished input has the windows that held a row before any join.
            Moved::Out(Element::Heartbeat(end)) if !self.local.follows() => superbox.see(end.0 - 1),
            Moved::Out(Element::Heartbeat(_)) | Moved::Along => {}
            Moved::Nothing => self.phase = Phase::Waiting,
            Moved::Out(Element::End) => self.phase = Phase::Ended,
        }
        Ok(true)
    }

    /// Holds those of the rows that come at `until` or later.
    fn pass_on(&mut self, rows: Train, outer: &Shared, until: Option<Timestamp>) -> Result<()> {
        let by_window = matches!(self.local.plan.manner(), Manner::Windows(_));
        let mut positions: Vec<i64> =
            (0..rows.len).map(|row| rows.time(row).saturating_sub(by_window.into())).collect();
        let wanted = until.map_or(rows.len, |until| positions.partition_point(|&position| position < until.0));
        self.held = (wanted < rows.len).then(|| rows.slice(wanted, rows.len - wanted));
        positions.truncate(wanted);
        // Rows that travel are ordered by this, which stays the same if the logs are read again.
        let (Some(&sequence), Some((_, superbox))) = (positions.first(), &mut self.running) else { return Ok(()) };
        let mut rows = Train { times: None, instant: None, ..rows.slice(0, wanted) };
        rows.columns.push(timestamps(positions));
        if self.first > BEGINNING {
            let times = &rows.columns[self.local.time.unwrap_or(rows.columns.len() - 1)];
            let times = times.as_primitive::<TimestampNanosecondType>();
            let is_wanted = |row| Some(times.is_null(row) || times.value(row) >= self.first);
            let mask: BooleanArray = (0..rows.len).map(is_wanted).collect();
            rows = rows.filter(&mask)?;
        }
        superbox.push(outer, sequence as u64, &rows).map(drop)
    }

    /// Hands what it has passed on to the worker. Once the input has ended, it lets go of its state.
    pub(super) fn flush(&mut self, outer: &Shared) -> Result<()> {
        self.running.iter_mut().try_for_each(|(_, superbox)| superbox.flush(outer))?;
        self.running.take_if(|_| self.phase == Phase::Ended);
        Ok(())
    }
}
