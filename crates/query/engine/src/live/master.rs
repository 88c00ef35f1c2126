use std::sync::Arc;

use headwater_cbt::Run;
use headwater_model::Timestamp;

use super::{Manner, Windows};
use crate::circuit::{Running, Setting};
use crate::master::Moved;
use crate::records::Runs;
use crate::saved::{Loader, Saver};
use crate::{
    Branch, Error, Input, Instants, Master, Merger, Partial, Plan, Progress, Resources, Result, Window, WindowSpan,
    WorkerPlan,
};

/// The master half of a followed query.
///
/// [`add`](Self::add) what the workers have sent, [`advance`](Self::advance) to the least of their heartbeats, and
/// [`step`](Self::step) until [`Progress::NeedsRows`].
pub struct LiveMaster {
    plan: Plan,
    half: Arc<WorkerPlan>,
    resources: Resources,
    by_window: bool,
    /// What has come and is not final: the open panes, the rows that wait for a heartbeat, or all of a relation.
    held: Vec<Partial>,
    is_stale: bool,
    windows: Windows,
    master: Master,
}

impl LiveMaster {
    const MOST_HELD: usize = 16;

    /// The first window is the first that ends after `after`, or else the first that holds a row. With `by_window`,
    /// even an empty window gives a [`Progress::Heartbeat`].
    pub fn new(plan: Plan, resources: &Resources, after: Option<Timestamp>, by_window: bool) -> Result<Self> {
        let half = plan.worker().ok_or_else(|| Error::Function("the query reads no stream to follow".into()))?.clone();
        let windows = match (plan.manner(), after) {
            (Manner::Windows(window), Some(after)) => Windows::after(window, after),
            _ => Windows::default(),
        };
        let (mut master, resources) = (Master::awaiting_input(&plan, resources), resources.clone());
        if let Input::Circuit(circuit) = &plan.input {
            let setting = Setting { resources: resources.clone(), faults: plan.faults.clone() };
            master.chain.start_circuit(Running::new(circuit.clone(), setting, after)?);
        }
        Ok(Self { plan, half, resources, by_window, held: Vec::new(), is_stale: true, windows, master })
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn add(&mut self, partial: Partial) -> Result<()> {
        self.is_stale = true;
        self.held.push(partial);
        if self.held.len() > Self::MOST_HELD { self.compact() } else { Ok(()) }
    }

    fn compact(&mut self) -> Result<()> {
        if self.held.len() > 1 {
            let mut merger = Merger::new(&self.half, &self.resources, std::mem::take(&mut self.held))?;
            while merger.step()? {}
            self.held.push(merger.finish()?);
        }
        Ok(())
    }

    /// Releases what is final now that no row before `heartbeat` is still to come; without one, the input has ended.
    /// A relation is given anew, if it may have changed. Says whether there is anything to step for.
    pub fn advance(&mut self, heartbeat: Option<Timestamp>) -> Result<bool> {
        let (is_stale, is_last) = (std::mem::take(&mut self.is_stale), heartbeat.is_none());
        match (self.plan.input.clone(), self.plan.manner()) {
            (Input::Circuit(circuit), manner) => {
                let due = match (heartbeat, circuit.instants) {
                    (Some(heartbeat), Instants::Times) if !self.master.chain.can_reach(heartbeat) => return Ok(false),
                    (Some(_), Instants::Arrivals) if !is_stale => return Ok(false),
                    (heartbeat, instants) => self.take_before(heartbeat.filter(|_| instants == Instants::Times))?,
                };
                if manner == Manner::Relation {
                    self.master.chain.renew(&self.plan.stages);
                }
                self.master.chain.feed_circuit(&due, heartbeat, is_last || manner == Manner::Relation)?;
            }
            (Input::Branch(branch), Manner::Rows) => {
                let runs = self.take_before(None)?;
                self.master.chain.feed(&branch, runs, None, self.by_window, is_last)?;
            }
            (Input::Branch(branch), Manner::Windows(window)) => return self.close(&branch, window, heartbeat),
            _ if !is_stale => return Ok(false),
            _ => {
                self.compact()?;
                self.master = Master::new(&self.plan, &self.resources, self.held.clone(), false)?;
            }
        }
        Ok(true)
    }

    fn held_windows(&self) -> Option<WindowSpan> {
        WindowSpan::union(self.held.iter().map(|partial| partial.windows))
    }

    fn close(&mut self, branch: &Arc<Branch>, window: Window, heartbeat: Option<Timestamp>) -> Result<bool> {
        let closing = self.windows.close(window, self.held_windows(), heartbeat);
        let closed = match closing {
            Some(span) => self.take_before(Some(window.end(span.last)))?,
            None if heartbeat.is_some() => return Ok(false),
            None => self.half.runs(Vec::new(), &self.resources)?,
        };
        self.master.chain.feed(branch, closed, closing, self.by_window, heartbeat.is_none())?;
        Ok(true)
    }

    /// Takes the records before a time out of what is held, or else all of them.
    fn take_before(&mut self, time: Option<Timestamp>) -> Result<Runs> {
        let (windows, mut held) = (self.held_windows(), std::mem::take(&mut self.held));
        if let Some(time) = time.filter(|_| !held.is_empty()) {
            let (closed, open) = self.half.split(held, &self.resources, time)?;
            // The branches' extents alone are not worth keeping: the circuit has them.
            if self.plan.only_branch().is_some() || open.len() > self.half.branches.len() as u64 {
                self.held.push(Partial::from_parts(open, windows));
            }
            held = vec![Partial::from_parts(closed, None)];
        }
        self.half.runs(held, &self.resources)
    }

    /// For a relation, [`Progress::Done`] ends one giving of it. Otherwise it ends the query.
    pub fn step(&mut self) -> Result<Progress> {
        self.master.step()
    }

    /// As [`step`](Self::step), for a reader within the engine. A circuit's rows come with their instants.
    pub(crate) fn next_element(&mut self) -> Result<Moved> {
        self.master.chain.advance()
    }

    /// All of its state, once it has been stepped as far as it can go. It can go on afterwards.
    pub fn snapshot(&mut self) -> Result<Run> {
        let mut saver = Saver::new(&self.resources)?;
        saver.put(&(self.by_window, &self.windows, self.held_windows()))?;
        self.compact()?;
        saver.put_records(self.half.runs(self.held.clone(), &self.resources)?.from(&[])?)?;
        if self.keeps_state() {
            self.master.chain.save(&mut saver)?;
        }
        saver.finish()
    }

    /// The master that [`snapshot`](Self::snapshot) was taken of, given the same plan.
    pub fn restore(plan: Plan, resources: &Resources, snapshot: &Run) -> Result<Self> {
        let (mut loader, mut master) = (Loader::new(snapshot)?, Self::new(plan, resources, None, false)?);
        let held_windows;
        (master.by_window, master.windows, held_windows) = loader.take()?;
        master.held.push(Partial::from_parts(loader.take_run(resources)?, held_windows));
        if master.keeps_state() {
            master.master.chain.restore(master.plan.only_branch(), &mut loader)?;
        }
        loader.finish().map(|()| master)
    }

    /// One chain's relation is worked out from what is held alone.
    fn keeps_state(&self) -> bool {
        self.plan.only_branch().is_none() || self.plan.manner() != Manner::Relation
    }
}
