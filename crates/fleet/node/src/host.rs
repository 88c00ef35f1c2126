//! What a node does for a round, whichever member asked.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use headwater_engine::{Merger, Partial, Resources};
use headwater_model::{Example, Failure, Problem};
use headwater_plan::{Catalog, Declared, Definition, Draft, RelationName};

use crate::finish::Finishing;
use crate::protocol::Request;
use crate::work::{Next, Stage};
use crate::{Logs, OpenFailure, OpenStream, Parcel, Summary, decode, scan};

/// What a node's work needs of its host.
pub struct Host {
    pub name: String,
    /// The only streams that a query can read here.
    pub catalog: Catalog,
    pub logs: Box<dyn Logs>,
    pub resources: Resources,
}

/// The streams that one query has opened here. All of its rounds read the same bytes.
#[derive(Clone, Default)]
pub(crate) struct OpenStreams(Arc<Mutex<BTreeMap<String, Arc<dyn OpenStream>>>>);

impl Host {
    /// This host's own parcel.
    pub(crate) fn compute(self: Arc<Self>, request: &[u8], open: &OpenStreams) -> Result<Next, Failure> {
        match decode(request)? {
            Request::Survey(name) => Ok(Parcel::from(self.survey(&name, open)?).into()),
            Request::Run { draft, .. } => self.run(*draft, open),
        }
    }

    fn survey(&self, name: &str, open: &OpenStreams) -> Result<Summary, Failure> {
        let mut summary = Summary::default();
        match (self.catalog.get(name), self.open(name, open)) {
            (Some(Declared::View(text)), _) => summary.found = Some(Definition::View(text.clone())),
            (_, Ok(Some(stream))) => summary.found = Some(Definition::Stream(stream.shape().clone())),
            (_, Ok(None)) => summary.names = self.catalog.names().map(str::to_owned).collect(),
            (_, Err(OpenFailure::Absent(reason))) => summary.absent = Some(format!("on {}: {reason}", self.name)),
            (_, Err(OpenFailure::Other(failure))) => return Err(failure),
        }
        Ok(summary)
    }

    fn run(self: Arc<Self>, mut draft: Draft, open: &OpenStreams) -> Result<Next, Failure> {
        let planned = draft.plan()?;
        let Some(RelationName::Declared(name)) = &planned.stream else {
            return Err(Failure::mistake("a fleet query can read only the streams that agents declare"));
        };
        let mut summary = Summary::default();
        match self.open(name, open) {
            Ok(Some(stream)) => return scan::start(self, &*stream, &planned.plan, draft.narrowness()),
            // A host without the stream has no rows, and says so.
            Ok(None) => {}
            Err(OpenFailure::Absent(detail)) => {
                summary.tally.note(
                    Problem::Unreadable,
                    1,
                    Example { host: self.name.clone(), detail, ..Example::default() },
                );
            }
            Err(OpenFailure::Other(failure)) => return Err(failure),
        }
        Ok(Parcel::from(summary).into())
    }

    fn open(&self, name: &str, open: &OpenStreams) -> Result<Option<Arc<dyn OpenStream>>, OpenFailure> {
        let Some(Declared::Stream(declaration)) = self.catalog.get(name) else { return Ok(None) };
        let mut open = open.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !open.contains_key(name) {
            open.insert(name.to_owned(), self.logs.open(declaration)?);
        }
        Ok(open.get(name).cloned())
    }

    /// One parcel for the hosts of all of these. The master, which `finishes`, makes frames of it.
    pub(crate) fn combine(
        self: Arc<Self>,
        request: &[u8],
        parcels: Vec<Parcel>,
        finishes: bool,
    ) -> Result<Next, Failure> {
        let partials =
            parcels.iter().map(|parcel| Partial::from_parts(parcel.run.clone(), parcel.summary.windows)).collect();
        let summary = Summary::merged(parcels.into_iter().map(|parcel| parcel.summary));
        let (Request::Run { mut draft, by_window }, true) = (decode(request)?, summary.has_records()) else {
            return Ok(Parcel::from(summary).into());
        };
        let plan = draft.plan()?.plan;
        // The workers have counted what planning itself could not compute.
        plan.faults.take();
        Ok(Next::then(match plan.worker() {
            Some(worker) if !finishes => {
                let merger = Merger::new(worker, &self.resources, partials)?;
                Box::new(Merging { host: self, merger, summary })
            }
            _ => Box::new(Finishing::new(&plan, &self.resources, partials, summary, by_window)?),
        }))
    }

    pub(crate) fn parcel(&self, partial: Partial, summary: Summary) -> Result<Next, Failure> {
        let (run, windows) = partial.into_parts(&self.resources)?;
        Ok(Parcel { summary: Summary { windows, ..summary }, run }.into())
    }
}

struct Merging {
    host: Arc<Host>,
    merger: Merger,
    summary: Summary,
}

impl Stage for Merging {
    fn step(mut self: Box<Self>) -> Result<Next, Failure> {
        if self.merger.step()? { Ok(Next::then(self)) } else { self.host.parcel(self.merger.finish()?, self.summary) }
    }
}
