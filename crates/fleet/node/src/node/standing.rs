//! Drives the node's part in standing jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use headwater_jobs::{Action, Chore, Definition, Disk, Jobs, Now, Order, Outcome, Setup, Shelf, Task};
use headwater_model::Failure;
use headwater_plan::{Catalog, Declared};
use headwater_rollup::{Id, Instant, Member};

use super::Node;
use super::seals::Seals;
use crate::jobs::{self, Clock, Viewer};
use crate::work::{Interest, Next, Product, Purpose};
use crate::{CallId, Effect, Parcel, Summary, Work};

pub(super) struct Standing {
    pub jobs: Jobs,
    pub clock: Clock,
    shelf: Shelf,
    seals: Seals<Task, Chore>,
    interests: BTreeMap<Id, Interest>,
    /// The calls that read a job's results, and whether any of them has work under way.
    pub viewers: BTreeMap<CallId, (Viewer, Interest)>,
    /// Something has happened since the jobs were last advanced.
    is_stirred: bool,
}

impl Standing {
    pub(super) fn next_timeout(&self) -> Instant {
        self.seals.due().into_iter().fold(self.jobs.next_timeout(), Instant::min)
    }

    /// The write of the seals that have gathered, if it is due.
    fn write_seals(&mut self) -> Option<Work> {
        self.seals.due()?;
        let ((first, seals), disk) = (self.seals.begin_write((self.clock)().instant)?, self.shelf.disk.clone()?);
        let write = move || Chore::run_together(seals, &*disk).map(|outcomes| Next::Done(Product::Jobs(outcomes)));
        Some(Work::new(Purpose::Seals(first), Interest::default(), write).on_disk(true))
    }
}

fn streams_in(catalog: &Catalog) -> BTreeSet<String> {
    let streams = catalog.iter().filter(|(_, declared)| matches!(declared, Declared::Stream(_)));
    streams.map(|(name, _)| name.to_owned()).collect()
}

impl Node {
    /// Takes part in the fleet's jobs from now on, going on from what `disk` holds. Load the member's map first.
    pub fn start_jobs(&mut self, clock: Clock, disk: Option<Arc<dyn Disk>>) -> Result<(), Failure> {
        let shelf = Shelf { store: self.host.resources.store.clone(), disk };
        let (name, streams) = (self.host.name.clone(), streams_in(&self.host.catalog));
        let setup = Setup { name, streams, fan_in: self.fan_in, shelf: shelf.clone() };
        let jobs = Jobs::new(setup, &mut self.member, clock())?;
        let (seals, (interests, viewers)) = (Seals::new(), Default::default());
        self.standing = Some(Standing { jobs, clock, shelf, seals, interests, viewers, is_stirred: true });
        Ok(())
    }

    /// Every job of the fleet, in the order of their names.
    pub fn jobs(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.standing.iter().flat_map(|standing| standing.jobs.definitions())
    }

    pub(super) fn job(&self, name: &str) -> Option<Arc<Definition>> {
        self.standing.as_ref()?.jobs.definition(name).cloned()
    }

    /// From now on jobs do not expect this host. Drive it on until it [has left](Self::has_left_jobs).
    pub fn leave_jobs(&mut self) {
        self.with_jobs(|jobs, _, now| jobs.leave(now));
    }

    /// Whether it has sent the panes that it owed, and handed over the jobs that it was master of.
    pub fn has_left_jobs(&self) -> bool {
        self.standing.as_ref().is_none_or(|standing| standing.jobs.has_left())
    }

    pub(super) fn reload_jobs(&mut self) {
        let streams = streams_in(&self.host.catalog);
        self.with_jobs(|jobs, _, _| jobs.reload(streams));
    }

    pub(super) fn with_jobs<R>(&mut self, act: impl FnOnce(&mut Jobs, &mut Member<Parcel>, Now) -> R) -> Option<R> {
        let standing = self.standing.as_mut()?;
        standing.is_stirred = true;
        let now = standing.jobs.time((standing.clock)());
        Some(act(&mut standing.jobs, &mut self.member, now))
    }

    pub(super) fn complete_for_job(&mut self, task: Task, outcome: Result<Outcome, Failure>) {
        self.standing.iter_mut().for_each(|standing| standing.seals.work_ended(task));
        self.with_jobs(|jobs, member, now| jobs.complete(task, outcome, member, now));
    }

    pub(super) fn complete_seals(&mut self, result: Result<Product, Failure>) {
        let (mut outcomes, failure) = match result {
            Ok(Product::Jobs(outcomes)) => (outcomes.into_iter(), None),
            other => (Vec::new().into_iter(), other.err()),
        };
        let failure = failure.unwrap_or_else(|| Failure::trouble("a seal's write gave no outcome"));
        for task in self.standing.as_mut().map(|standing| standing.seals.end_write()).unwrap_or_default() {
            self.complete_for_job(task, outcomes.next().unwrap_or_else(|| Err(failure.clone())));
        }
    }

    /// Does one thing that jobs have waiting, if there is any.
    pub(super) fn poll_jobs(&mut self) -> Option<()> {
        if let Some(event) = self.member.poll_event() {
            self.with_jobs(|jobs, member, now| jobs.handle_event(event, member, now));
            return Some(());
        }
        let standing = self.standing.as_mut()?;
        match standing.jobs.poll() {
            Some(Action::Work(task, Order::Chore(seal))) if seal.is_small_seal() && standing.shelf.disk.is_some() => {
                let is_lasting = seal.is_lasting_seal();
                standing.seals.add(task, seal, is_lasting, (standing.clock)().instant);
            }
            Some(Action::Work(task, order)) => {
                if matches!(order, Order::Read(..)) {
                    standing.seals.reading_began(task);
                }
                let (host, shelf) = (self.host.clone(), standing.shelf.clone());
                let interest = standing.interests.entry(task.job).or_default().clone();
                let is_on_disk = matches!(&order, Order::Chore(chore) if chore.is_on_disk() && shelf.disk.is_some());
                let work = Work::new(Purpose::Job(task), interest, move || jobs::begin(order, host, &shelf));
                self.effects.push_back(Effect::Work(work.on_disk(is_on_disk)));
            }
            Some(Action::Cancel { job }) => {
                standing.seals.cancel(|task| task.job == job);
                standing.interests.remove(&job).inspect(Interest::lose);
            }
            Some(Action::SendParcel { to, header, run }) => {
                let parcel = Box::new(Parcel { summary: Summary { is_for_job: true, ..Summary::default() }, run });
                self.effects.push_back(Effect::SendParcel { query: None, to, header, parcel });
            }
            Some(Action::Frames { watch, frames, missed }) => self.frames_came(CallId(watch), frames, missed),
            Some(Action::Failed { watch, failure }) => self.fail_viewer(CallId(watch), failure),
            Some(Action::Surveyed { id, survey }) => self.surveyed(CallId(id), &survey),
            None if let Some(work) = standing.write_seals() => self.effects.push_back(Effect::Work(work)),
            None => {
                std::mem::take(&mut standing.is_stirred).then_some(())?;
                let now = standing.jobs.time((standing.clock)());
                standing.jobs.advance(&mut self.member, now);
            }
        }
        Some(())
    }
}
