use std::sync::Arc;

use headwater_model::Timestamp;

use crate::circuit::Running;
use crate::grouping::Groups;
use crate::meter::Meter;
use crate::operator::{self, Element, Operator, Origin, Streaming, Unwindowed};
use crate::records::Runs;
use crate::saved::{Loader, Saver};
use crate::sorting::SortedRows;
use crate::windowing::{Gaps, Sliding, Tumbling};
use crate::worker::RowReader;
use crate::{Branch, Cut, Error, Resources, Result, Scope, Stage, Step, WindowSpan};

/// A start, and operators that each read the one before.
pub(crate) struct Chain {
    start: Start,
    /// Whether the end of what `start` has is the end of the input.
    has_all_input: bool,
    operators: Vec<Box<dyn Operator>>,
    /// Of the start, and then of each operator.
    pub(crate) meters: Vec<Meter>,
    needs_heartbeats: bool,
    resources: Resources,
}

enum Start {
    Nothing,
    /// These two keep their state from one feeding to the next.
    Sliding(Box<Sliding>),
    Circuit(Box<Running>),
    Other(Box<dyn Origin>),
}

#[expect(clippy::large_enum_variant, reason = "it is only ever returned")]
pub(crate) enum Moved {
    Out(Element),
    Along,
    /// There was no element to move.
    Nothing,
}

impl Origin for std::vec::IntoIter<Element> {
    fn next(&mut self) -> Result<Option<Element>> {
        Ok(Some(Iterator::next(self).unwrap_or(Element::End)))
    }
}

impl Chain {
    /// With `by_window`, no train spans windows unless the stages themselves mix them.
    pub(crate) fn new(stages: &[Stage], by_window: bool, resources: &Resources) -> Self {
        Self {
            start: Start::Nothing,
            has_all_input: false,
            operators: stages.iter().map(|stage| operator::build(stage, resources)).collect(),
            meters: vec![Meter::default(); stages.len() + 2],
            needs_heartbeats: by_window || stages.iter().any(needs_heartbeats),
            resources: resources.clone(),
        }
    }

    /// One whose rows have no weights.
    pub(crate) fn giving_copies(stages: &[Stage], by_window: bool, resources: &Resources) -> Self {
        let mut chain = Self::new(stages, by_window, resources);
        chain.operators.push(Box::new(Streaming::copies()));
        chain
    }

    /// Replaces the operators by fresh ones, which give copies.
    pub(crate) fn renew(&mut self, stages: &[Stage]) {
        self.operators = Self::giving_copies(stages, self.needs_heartbeats, &self.resources).operators;
    }

    pub(crate) fn start_from(&mut self, elements: impl IntoIterator<Item = Element>) {
        (self.start, self.has_all_input) = (Start::Other(Box::new(Vec::from_iter(elements).into_iter())), true);
    }

    pub(crate) fn start_circuit(&mut self, circuit: Running) {
        self.start = Start::Circuit(Box::new(circuit));
    }

    pub(crate) fn circuit(&self) -> Option<&Running> {
        if let Start::Circuit(circuit) = &self.start { Some(circuit) } else { None }
    }

    pub(crate) fn can_reach(&self, heartbeat: Timestamp) -> bool {
        self.circuit().is_some_and(|circuit| circuit.can_reach(heartbeat))
    }

    pub(crate) fn feed_circuit(&mut self, runs: &Runs, heartbeat: Option<Timestamp>, is_last: bool) -> Result<()> {
        self.has_all_input = is_last;
        if let Start::Circuit(circuit) = &mut self.start { circuit.feed(runs, heartbeat) } else { Ok(()) }
    }

    pub(crate) fn push(&mut self, element: Element) -> Result<()> {
        self.operators[0].push(element)
    }

    /// Answers [`Moved::Nothing`] with records, which complete `windows` if the query has any.
    pub(crate) fn feed(
        &mut self,
        branch: &Arc<Branch>,
        runs: Runs,
        windows: Option<WindowSpan>,
        marks_empty_windows: bool,
        is_last: bool,
    ) -> Result<()> {
        self.has_all_input = is_last;
        let budget = &self.resources.budget;
        let origin: Box<dyn Origin> = match (&branch.cut, branch.master_windowing(), windows) {
            (Cut::Rows { codec, .. }, ..) => {
                Box::new(Unwindowed(RowReader { decoder: codec.decoder(), records: runs.from(&[])?, is_timed: false }))
            }
            (Cut::Timed { .. }, ..) => return Err(Error::ForeignPartial),
            (Cut::Sorted(ordering), ..) => Box::new(Unwindowed(SortedRows::new(ordering.clone(), runs.from(&[])?))),
            (Cut::Groups(grouping), None, _) => {
                Box::new(Unwindowed(Groups::new(grouping.clone(), runs.from(&[])?, budget)))
            }
            (Cut::Groups(_), Some(_), None) => Box::new(Unwindowed(None)),
            (Cut::Groups(grouping), Some(windowing), Some(windows)) => {
                let gaps = match windowing.every_window {
                    true => Gaps::Filled,
                    false if marks_empty_windows => Gaps::Marked,
                    false => Gaps::Skipped,
                };
                if let Start::Sliding(sliding) = &mut self.start {
                    return sliding.extend(runs, windows.last);
                }
                if windowing.window.overlaps() {
                    let sliding = Sliding::new(
                        branch,
                        grouping.clone(),
                        (windowing.window, windows),
                        gaps,
                        runs,
                        &self.resources,
                    )?;
                    self.start = Start::Sliding(Box::new(sliding));
                    return Ok(());
                }
                let groups = Groups::with_panes(grouping.clone(), runs.from(&[])?, budget);
                Box::new(Tumbling::new(
                    grouping.clone(),
                    groups,
                    (windowing.window, windows),
                    gaps,
                    self.needs_heartbeats,
                ))
            }
        };
        self.start = Start::Other(origin);
        Ok(())
    }

    /// Moves one element. The operator nearest to the output goes first, so that least is held in between.
    pub(crate) fn advance(&mut self) -> Result<Moved> {
        let stopwatch = self.resources.stopwatch;
        let mut began = stopwatch();
        let mut lap = |meter: &mut Meter| {
            let now = stopwatch();
            meter.time += now.saturating_sub(std::mem::replace(&mut began, now));
        };
        let mut pulled = None;
        for place in (0..self.operators.len()).rev() {
            pulled = self.operators[place].pull()?.map(|element| (place + 1, element));
            if pulled.is_some() {
                break;
            }
        }
        let (place, element) = match (pulled, &mut self.start) {
            (Some((place, element)), _) => (place, Some(element)),
            (None, Start::Nothing) => (0, Some(Element::End)),
            (None, Start::Sliding(sliding)) => (0, sliding.next()?),
            (None, Start::Circuit(circuit)) => (0, circuit.next()?),
            (None, Start::Other(origin)) => (0, origin.next()?),
        };
        lap(&mut self.meters[place]);
        let rows = if let Some(Element::Rows(train)) = &element { train.len as u64 } else { 0 };
        self.meters[place].rows += rows;
        if let (0, Start::Sliding(sliding)) = (place, &self.start) {
            self.meters[0].state = self.meters[0].state.max(sliding.size() as u64);
        }
        match (element, self.operators.get_mut(place)) {
            (Some(Element::End), _) if place == 0 && !self.has_all_input => return Ok(Moved::Nothing),
            (Some(element), None) => return Ok(Moved::Out(element)),
            (Some(element), Some(next)) => {
                next.push(element)?;
                let meter = &mut self.meters[place + 1];
                (meter.queue, meter.state) = (meter.queue.max(rows), meter.state.max(next.size() as u64));
                lap(meter);
            }
            (None, _) => {}
        }
        Ok(Moved::Along)
    }

    /// It must have nothing left to do.
    pub(crate) fn save(&mut self, saver: &mut Saver) -> Result<()> {
        saver.put(&matches!(self.start, Start::Sliding(_)))?;
        match &mut self.start {
            Start::Sliding(sliding) => sliding.save(saver)?,
            Start::Circuit(circuit) => circuit.save(saver)?,
            Start::Nothing | Start::Other(_) => {}
        }
        self.operators.iter_mut().try_for_each(|operator| operator.save(saver))
    }

    pub(crate) fn restore(&mut self, branch: Option<&Arc<Branch>>, loader: &mut Loader) -> Result<()> {
        if loader.take()? {
            let branch = branch.ok_or(Error::ForeignSnapshot)?;
            self.start = Start::Sliding(Box::new(Sliding::restore(branch, loader, &self.resources)?));
        } else if let Start::Circuit(circuit) = &mut self.start {
            circuit.restore(loader)?;
        }
        self.operators.iter_mut().try_for_each(|operator| operator.restore(loader))
    }
}

fn needs_heartbeats(stage: &Stage) -> bool {
    match stage {
        Stage::Step(step) => matches!(step, Step::Bounds(_)),
        Stage::Aggregate(_, scope) | Stage::Sort(_, scope) | Stage::Limit { scope, .. } | Stage::Over(_, scope) => {
            *scope == Scope::Window
        }
    }
}
