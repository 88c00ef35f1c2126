//! What a node does for a round, whichever member asked.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use headwater_engine::{Merger, Partial, Resources, WorkerPlan};
use headwater_model::{Failure, Shape, Tally, lock};
use headwater_plan::{Catalog, Declared, Definition, Draft, Planned, RelationName};

use crate::finish::Finishing;
use crate::following::{Following, start_of};
use crate::protocol::Request;
use crate::reporting::Reporter;
use crate::work::{Next, Stage, Turn};
use crate::{Inputs, Logs, OpenFailure, OpenStream, Parcel, Start, Summary, decode, scan};

/// What a node's work needs of its host.
pub struct Host {
    pub name: String,
    /// The only streams that a query can read here.
    pub catalog: Catalog,
    pub logs: Box<dyn Logs>,
    pub resources: Resources,
}

/// What a host keeps of one query between its rounds.
#[derive(Default)]
pub(crate) struct Kept {
    /// Every round reads the same bytes.
    streams: Mutex<BTreeMap<String, Arc<dyn OpenStream>>>,
    reporter: Reporter,
    reads_private: AtomicBool,
    /// A followed query merges several times a second, always by the same plan.
    followed_half: OnceLock<Arc<WorkerPlan>>,
}

impl Kept {
    /// Keeps the lines of a private stream out of the examples that leave this host.
    pub(crate) fn censor(&self, tally: &mut Tally) {
        if self.reads_private.load(Relaxed) {
            withhold_examples(tally);
        }
    }
}

/// The file and the line's number remain, for whoever may read it.
pub(crate) fn withhold_examples(tally: &mut Tally) {
    tally.problems.values_mut().for_each(|sighting| sighting.first.detail = "the stream is private".into());
}

impl Host {
    /// This host's own parcel.
    pub(crate) fn compute(self: Arc<Self>, request: &[u8], kept: &Kept) -> Result<Next, Failure> {
        match decode(request)? {
            Request::Survey { name, wants_facts } => Ok(Parcel::from(self.survey(&name, wants_facts, kept)?).into()),
            Request::Run { mut draft, .. } => {
                let (planned, inputs, summary) = self.prepare(&mut draft, kept)?;
                scan::start(self, &planned, &inputs, summary.tally, draft.narrowness())
            }
            Request::Report { given_up, .. } if given_up.contains(&self.name) => {
                kept.reporter.withdraw();
                Ok(Parcel::default().into())
            }
            Request::Report { mut draft, from_start, round, returning, .. } => {
                let again = returning.get(&self.name).copied().map(Start::At);
                kept.reporter.clone().round(self.clone(), round, round == 1 || again.is_some(), || {
                    let (Planned { plan, exposed_view, .. }, inputs, summary) = self.prepare(&mut draft, kept)?;
                    exposed_view.map_or(Ok(()), |view| Err(too_revealing(&view)))?;
                    let start = again.unwrap_or_else(|| start_of(Some(&plan), draft.settings(), from_start));
                    let follow = || Following::new(&self.name, &inputs, &plan, start, &self.resources);
                    Ok(((!inputs.is_empty()).then(follow).transpose()?, summary))
                })
            }
        }
    }

    fn survey(&self, name: &str, wants_facts: bool, kept: &Kept) -> Result<Summary, Failure> {
        let mut summary = Summary::default();
        match (self.catalog.get(name), self.open(name, kept)) {
            (Some(Declared::View(text)), _) => summary.found = Some(Definition::AgentView(text.clone())),
            (declared, Ok(Some(stream))) => {
                let traits =
                    if let Some(Declared::Stream(own)) = declared { own.traits.clone() } else { Default::default() };
                summary.facts = if wants_facts && !traits.private { stream.facts() } else { Vec::new() };
                summary.found = Some(Definition::Stream(Shape { traits, ..stream.shape().clone() }));
            }
            (_, Ok(None)) => summary.names = self.catalog.names().map(str::to_owned).collect(),
            (_, Err(OpenFailure::Absent(reason))) => summary.absent = Some(format!("on {}: {reason}", self.name)),
            (_, Err(OpenFailure::Other(failure))) => return Err(failure),
        }
        Ok(summary)
    }

    fn prepare(&self, draft: &mut Draft, kept: &Kept) -> Result<(Planned, Inputs, Summary), Failure> {
        draft.enforce(&self.catalog);
        let (planned, mut summary) = (draft.plan()?, Summary::default());
        let inputs = Inputs::open(&planned, &self.name, &mut summary.tally, |name| match name {
            RelationName::Declared(name) => self.open(name, kept),
            RelationName::Path(_) => {
                Err(OpenFailure::Other(Failure::mistake("a fleet query can read only the streams that agents declare")))
            }
        })?;
        Ok((planned, inputs, summary))
    }

    /// A host that does not declare the stream has no rows of it, which is no fault.
    fn open(&self, name: &str, kept: &Kept) -> Result<Option<Arc<dyn OpenStream>>, OpenFailure> {
        let Some(Declared::Stream(declaration)) = self.catalog.get(name) else { return Ok(None) };
        kept.reads_private.fetch_or(declaration.traits.private, Relaxed);
        let mut open = lock(&kept.streams);
        if !open.contains_key(name) {
            open.insert(name.to_owned(), self.logs.open(declaration)?);
        }
        Ok(open.get(name).cloned())
    }

    /// One parcel for the hosts of all of these. The master, which `finishes`, makes frames of a query that ends.
    pub(crate) fn combine(
        self: Arc<Self>,
        request: &[u8],
        parcels: Vec<Parcel>,
        finishes: bool,
        kept: &Kept,
    ) -> Result<Next, Failure> {
        let (summaries, mut runs): (Vec<_>, Vec<_>) =
            parcels.into_iter().map(|parcel| (parcel.summary, parcel.run)).unzip();
        let summary = Summary::merged(summaries);
        runs.retain(|run| summary.has_records() && !run.is_empty());
        let partials = |runs: Vec<_>| runs.into_iter().map(|run| Partial::from_parts(run, summary.windows));
        let half = match decode(request)? {
            Request::Run { mut draft, by_window } if finishes && summary.has_records() => {
                let plan = draft.plan()?.plan;
                // The workers have counted what planning itself could not compute.
                plan.faults.take();
                runs.resize_with(runs.len().max(1), Default::default);
                let partials = partials(runs).collect();
                return Ok(Next::then(Box::new(Finishing::new(&plan, &self.resources, partials, summary, by_window)?)));
            }
            Request::Run { mut draft, .. } if runs.len() > 1 => worker_half(&mut draft)?,
            Request::Report { mut draft, .. } if runs.len() > 1 => match kept.followed_half.get() {
                Some(half) => half.clone(),
                None => worker_half(&mut draft).inspect(|half| drop(kept.followed_half.set(half.clone())))?,
            },
            _ => return Ok(Parcel { summary, run: runs.pop().unwrap_or_default() }.into()),
        };
        let merger = Merger::new(&half, &self.resources, partials(runs).collect())?;
        Ok(Next::then(Box::new(Merging { host: self, merger, summary })))
    }

    pub(crate) fn parcel(&self, partial: Partial, summary: Summary) -> Result<Parcel, Failure> {
        let (run, windows) = partial.into_parts(&self.resources)?;
        Ok(Parcel { summary: Summary { windows, ..summary }, run })
    }

    /// Puts this host's name on a tally's examples.
    pub(crate) fn sign(&self, mut tally: Tally) -> Tally {
        tally.problems.values_mut().for_each(|sighting| sighting.first.host.clone_from(&self.name));
        tally
    }
}

/// The master half of a followed query runs in its client, which therefore sees the partials.
fn too_revealing(view: &RelationName) -> Failure {
    Failure::mistake(format!(
        "{view} cannot be followed, because it does more than filter a private stream\nhelp: leave out --follow, or make the query a job"
    ))
}

fn worker_half(draft: &mut Draft) -> Result<Arc<WorkerPlan>, Failure> {
    draft.plan()?.plan.worker().cloned().ok_or_else(|| Failure::mistake("the query reads no stream"))
}

struct Merging {
    host: Arc<Host>,
    merger: Merger,
    summary: Summary,
}

impl Stage for Merging {
    fn step(mut self: Box<Self>, _: &mut Turn) -> Result<Next, Failure> {
        if self.merger.step()? {
            return Ok(Next::then(self));
        }
        Ok(self.host.parcel(self.merger.finish()?, self.summary)?.into())
    }
}
