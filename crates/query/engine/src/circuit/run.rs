//! Runs a circuit, a bounded step at a time.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use headwater_model::{Reservation, Timestamp};

use super::operator::{End, Stepped};
use super::plan::Kind;
use super::queue::{Batch, Queue};
use super::source::Source;
use super::{Circuit, DAWN, Delta, ENDED, Instants, LAST, Operator, Outlook, Setting};
use crate::meter::Meter;
use crate::operator::{Element, Origin};
use crate::records::Runs;
use crate::saved::{Loader, Saver};
use crate::sections::Extent;
use crate::train::BEGINNING;
use crate::{Closing, Error, Manner, Result, Train};

enum Work {
    Source(Box<Source>),
    Operator(Box<dyn Operator>),
}

struct Slot {
    work: Work,
    queues: Vec<Queue>,
    /// The port that each reader takes, then that reader and its queue.
    readers: Vec<(usize, usize, usize)>,
    /// Of its output.
    frontier: i64,
    /// The frontier that it will reach, while it has work in hand.
    goal: Option<i64>,
    memory: Reservation,
    meter: Meter,
}

impl Slot {
    fn limit(&self) -> Option<i64> {
        self.queues.iter().map(|queue| queue.frontier).min()
    }

    fn can_run(&self) -> bool {
        let has_input = |limit| limit > self.frontier || self.queues.iter().any(|queue| queue.has_any_by(limit));
        self.goal.is_some() || self.limit().is_some_and(has_input)
    }

    fn step(&mut self) -> Result<Stepped> {
        let limit = self.limit().unwrap_or(ENDED);
        let (stepped, goal, size) = match &mut self.work {
            Work::Source(source) => (source.step()?, self.goal.unwrap_or(self.frontier), 0),
            Work::Operator(operator) => {
                if self.goal.is_none() {
                    self.meter.queue = self.meter.queue.max(self.queues.iter().map(Queue::len).sum::<usize>() as u64);
                    let ended = self.queues.iter().map(Queue::has_ended).collect();
                    let inputs = self.queues.iter_mut().map(|queue| queue.take_by(limit)).collect::<Result<_>>()?;
                    operator.feed(Batch { inputs, ended, frontier: limit })?;
                }
                let stepped = operator.step()?;
                self.meter.state = self.meter.state.max((operator.size() + operator.shared_size()) as u64);
                (stepped, self.goal.unwrap_or(limit), operator.size())
            }
        };
        self.frontier = stepped.paused_at.unwrap_or(goal).max(self.frontier);
        self.goal = stepped.paused_at.map(|_| goal);
        self.meter.rows += stepped.outputs.iter().step_by(2).map(Delta::len).sum::<usize>() as u64;
        self.memory.resize(size + self.queues.iter().map(Queue::size).sum::<usize>())?;
        Ok(stepped)
    }
}

pub(crate) struct Running {
    plan: Arc<Circuit>,
    slots: Vec<Slot>,
    /// What the sources have been fed up to.
    frontier: i64,
    start: Option<i64>,
    shown_from: i64,
    ready: VecDeque<Element>,
    setting: Setting,
}

impl Running {
    /// The result begins after `after` if it has windows, and else at it.
    pub(crate) fn new(plan: Arc<Circuit>, setting: Setting, after: Option<Timestamp>) -> Result<Self> {
        let mut slots: Vec<Slot> = Vec::new();
        for (number, node) in plan.nodes.iter().enumerate() {
            let (work, state) = match &node.op.0 {
                Kind::Source(source) => {
                    (Work::Source(Box::new(Source::new(source.clone(), &plan, &setting))), "a train")
                }
                Kind::Operator(blueprint) => (Work::Operator(blueprint.clone().start(&setting)?), blueprint.names().1),
            };
            node.inputs
                .iter()
                .enumerate()
                .for_each(|(queue, edge)| slots[edge.node].readers.push((edge.port, number, queue)));
            let (queues, memory) = (
                node.inputs.iter().map(|_| Queue::default()).collect(),
                setting.resources.budget.empty_reservation(state),
            );
            slots.push(Slot {
                work,
                queues,
                readers: Vec::new(),
                frontier: BEGINNING,
                goal: None,
                memory,
                meter: Meter::default(),
            });
        }
        let shown_from = match (after, plan.manner, plan.instants) {
            (Some(after), Manner::Windows(_), _) => after.0.saturating_add(1),
            (Some(after), Manner::Rows, Instants::Times) => after.0,
            _ => BEGINNING,
        };
        Ok(Self { plan, slots, frontier: BEGINNING, start: None, shown_from, ready: VecDeque::new(), setting })
    }

    /// Whether a heartbeat would let anything happen.
    pub(crate) fn can_reach(&self, heartbeat: Timestamp) -> bool {
        self.frontier_at(heartbeat) > self.frontier
    }

    /// Where all rows come in windows, one that ends at the heartbeat is all that its instant has.
    fn frontier_at(&self, heartbeat: Timestamp) -> i64 {
        heartbeat.0.saturating_add(matches!(self.plan.closing, Closing::Windows(_)).into()).clamp(self.frontier, LAST)
    }

    /// Takes the records before a heartbeat, or else the last ones. It must have nothing left to do.
    pub(crate) fn feed(&mut self, runs: &Runs, heartbeat: Option<Timestamp>) -> Result<()> {
        let before = self.frontier;
        self.frontier = match (heartbeat, self.plan.instants) {
            (None, _) => ENDED,
            (Some(heartbeat), Instants::Times) => self.frontier_at(heartbeat),
            (Some(_), Instants::Arrivals) => before + 1,
        };
        let mut extent = Extent::default();
        for slot in &mut self.slots {
            if let Work::Source(source) = &mut slot.work {
                source.feed(runs, heartbeat, self.frontier)?;
                (slot.goal, extent) = (Some(self.frontier), extent.union(&source.extent));
            }
        }
        let until = self.frontier.saturating_sub(1);
        let first = extent.earliest.filter(|&earliest| earliest <= until);
        self.start = self
            .start
            .or(first)
            .or((self.plan.follows || heartbeat.is_none()).then_some(if heartbeat.is_some() { until } else { before }));
        self.foresee(
            until,
            heartbeat.is_none().then(|| extent.latest.unwrap_or(BEGINNING).max(before.saturating_sub(1))),
        );
        Ok(())
    }

    fn foresee(&mut self, until: i64, last_row: Option<i64>) {
        // For each node, the last instant of its input and of its output.
        let mut horizons: Vec<(i64, i64)> = Vec::new();
        for (node, slot) in self.plan.nodes.iter().zip(&self.slots) {
            let input =
                node.inputs.iter().map(|edge| horizons[edge.node].1).fold(last_row.unwrap_or(BEGINNING), i64::max);
            horizons.push(match (&node.op.0, &slot.work) {
                (Kind::Operator(blueprint), _) if input >= DAWN => (input, blueprint.horizon(input)),
                (_, Work::Source(source)) => (input, source.horizon().unwrap_or(input)),
                _ => (input, input),
            });
        }
        let last_window = horizons.iter().map(|&(_, output)| output).max().unwrap_or(BEGINNING);
        for (slot, (last_input, _)) in self.slots.iter_mut().zip(horizons) {
            if let Work::Operator(operator) = &mut slot.work {
                let end = last_row.map(|last_row| End {
                    last_row: last_row.min(LAST),
                    last_window,
                    last_input: last_input.min(LAST),
                });
                operator.foresee(&Outlook {
                    start: self.start,
                    until,
                    shown_from: self.shown_from,
                    follows: self.plan.follows,
                    end,
                });
            }
        }
    }

    /// The node that is furthest behind, so that queues stay short. Among equals, operators go before sources, from the
    /// output back. The smallest source goes first, since a join need not keep the rows that come after its end.
    fn choose(&self) -> Option<usize> {
        let rank = |&number: &usize| {
            let slot = &self.slots[number];
            (
                slot.frontier,
                if let Work::Source(source) = &slot.work { Some(source.extent.rows) } else { None },
                Reverse(number),
            )
        };
        (0..self.slots.len()).filter(|&number| self.slots[number].can_run()).min_by_key(rank)
    }

    /// Turns what the last node gives into elements. With windows, its second port says where each ends.
    fn show(&mut self, outputs: Vec<Delta>) {
        let mut outputs = outputs.into_iter().map(|output| output.rows);
        let (rows, ticks) = (outputs.next().flatten(), outputs.next().flatten());
        let by_window = matches!(self.plan.manner, Manner::Windows(_));
        let ends = ticks.iter().filter(|_| by_window).flat_map(|ticks| (0..ticks.len).map(|tick| ticks.time(tick)));
        let mut ends = ends.filter(|&end| end >= self.shown_from).peekable();
        if let Some((rows, times)) = rows.as_ref().and_then(|rows| Some((rows, rows.times.as_ref()?.values()))) {
            let mut start = times.partition_point(|&time| time < self.shown_from);
            for run in times[start..].chunk_by(|a, b| !by_window || a == b) {
                self.ready.extend(
                    std::iter::from_fn(|| ends.next_if(|&end| end < run[0]))
                        .map(|end| Element::Heartbeat(Timestamp(end))),
                );
                let instant = by_window.then_some(Timestamp(run[0]));
                self.ready.push_back(Element::Rows(Train { instant, ..rows.slice(start, run.len()) }));
                start += run.len();
            }
        }
        self.ready.extend(ends.map(|end| Element::Heartbeat(Timestamp(end))));
    }

    /// One for each node.
    pub(crate) fn meters(&self) -> impl Iterator<Item = Meter> {
        self.slots.iter().map(|slot| slot.meter)
    }

    /// It must have nothing left to do. Its queues are then empty, since no source gives a row beyond the frontier.
    pub(crate) fn save(&mut self, saver: &mut Saver) -> Result<()> {
        if self.choose().is_some()
            || self.slots.iter().flat_map(|slot| &slot.queues).any(|queue| queue.has_any_by(ENDED))
        {
            return Err(Error::Function("a query's state cannot be saved in the middle of its work".into()));
        }
        saver.put(&(self.slots.len(), self.frontier, self.start, self.shown_from))?;
        self.slots.iter_mut().try_for_each(|slot| {
            saver.put(&slot.frontier)?;
            match &mut slot.work {
                Work::Source(source) => source.save(saver),
                Work::Operator(operator) => operator.save(saver),
            }
        })
    }

    pub(crate) fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        let nodes: usize;
        (nodes, self.frontier, self.start, self.shown_from) = loader.take()?;
        if nodes != self.slots.len() {
            return Err(Error::ForeignSnapshot);
        }
        for number in 0..nodes {
            let slot = &mut self.slots[number];
            slot.frontier = loader.take()?;
            match &mut slot.work {
                Work::Source(source) => source.restore(loader)?,
                Work::Operator(operator) => {
                    operator.restore(loader)?;
                    slot.memory.resize(operator.size())?;
                }
            }
            self.pass_on(number, &[]);
        }
        Ok(())
    }

    fn pass_on(&mut self, number: usize, outputs: &[Delta]) {
        let (upto, after) = self.slots.split_at_mut(number + 1);
        for &(port, reader, queue) in &upto[number].readers {
            let queue = &mut after[reader - number - 1].queues[queue];
            queue.push(outputs.get(port).cloned().unwrap_or_default());
            queue.frontier = upto[number].frontier;
        }
    }
}

impl Origin for Running {
    /// [`Element::End`] means that what it was fed is used up.
    fn next(&mut self) -> Result<Option<Element>> {
        if let Some(element) = self.ready.pop_front() {
            return Ok(Some(element));
        }
        let Some(number) = self.choose() else { return Ok(Some(Element::End)) };
        let began = (self.setting.resources.stopwatch)();
        let Stepped { outputs, .. } = self.slots[number].step()?;
        self.slots[number].meter.time += (self.setting.resources.stopwatch)().saturating_sub(began);
        if number + 1 == self.slots.len() {
            self.show(outputs)
        } else {
            self.pass_on(number, &outputs)
        }
        Ok(None)
    }
}
