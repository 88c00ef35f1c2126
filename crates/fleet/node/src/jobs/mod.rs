//! The engine's side of standing jobs. The protocol is in `headwater-jobs`.

mod creating;
mod cutting;
mod evaluating;
mod gate;
mod merging;
mod options;
mod reading;
mod reference;
mod shedding;
mod system;
mod viewing;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use headwater_jobs::{Now, Order, Outcome, Prepared, Shelf, Version, restored};
use headwater_model::Failure;
use headwater_plan::{Draft, HostJoins, Planned, RelationName};
use headwater_schedule::Qos;

pub(crate) use self::creating::Creation;
pub use self::options::Options;
pub(crate) use self::reference::{JobMove, References};
use self::shedding::Consent;
pub(crate) use self::system::{JOBS, TREES, jobs_table, trees_table};
pub use self::viewing::FrameHead;
pub(crate) use self::viewing::{Viewer, rows_of};
use crate::Host;
use crate::work::{Next, Product};

/// Reads a host's clocks. The monotonic one is that which the node's timeouts use.
pub type Clock = Arc<dyn Fn() -> Now + Send + Sync>;

/// A version of a job, as this host has planned it.
struct JobPlan {
    version: Arc<Version>,
    planned: Planned,
    consent: Consent,
}

impl From<Outcome> for Next {
    fn from(outcome: Outcome) -> Self {
        Self::Done(Product::Job(Box::new(outcome)))
    }
}

/// The first step of an order.
pub(crate) fn begin(order: Order, host: Arc<Host>, shelf: &Shelf) -> Result<Next, Failure> {
    let plan_of = |prepared: Prepared| prepared.plan.downcast::<JobPlan>().map_err(|_| mixed_up());
    match order {
        Order::Plan(version) => Ok(Outcome::Planned(prepare(version, &host)?).into()),
        Order::Read(plan, reading) => reading::begin(plan_of(plan)?, *reading, host),
        Order::Merge(plan, lists) => Ok(merging::begin(plan_of(plan)?, lists, host)),
        Order::Evaluate(plan, evaluation) => evaluating::begin(plan_of(plan)?, *evaluation, host),
        Order::Chore(chore) => Ok(chore.run(shelf)?.into()),
    }
}

fn mixed_up() -> Failure {
    Failure::trouble("internal error, which is a bug in Headwater: a job was given another's state")
}

fn prepare(version: Arc<Version>, host: &Host) -> Result<Prepared, Failure> {
    let mut draft: Draft = restored(&version.draft)?;
    draft.enforce(&host.catalog);
    let (planned, consent) = plan_job(&mut draft, Qos::parse(&version.options)?)?;
    let hosts = planned.hosts.clone();
    let admits = move |stream: &str, host: &str, labels: &BTreeMap<String, String>| {
        hosts.admits(&RelationName::Declared(stream.to_owned()), host, labels)
    };
    Ok(Prepared { plan: Arc::new(JobPlan { version, planned, consent }), admits: Arc::new(admits) })
}

fn plan_job(draft: &mut Draft, qos: Qos) -> Result<(Planned, Consent), Failure> {
    // Shedding goes by the windows that the master sees.
    draft.allow(if qos.may_shed() { HostJoins::None } else { HostJoins::Replayable });
    let planned = draft.plan()?;
    let consent = Consent::new(qos, &planned)?;
    Ok((planned, consent))
}

impl JobPlan {
    fn half(&self) -> Result<&Arc<headwater_engine::WorkerPlan>, Failure> {
        self.planned.plan.worker().ok_or_else(|| Failure::mistake("the job reads no stream"))
    }
}

pub(crate) fn schema_bytes(schema: &Schema) -> Result<Vec<u8>, Failure> {
    StreamWriter::try_new(Vec::new(), schema).and_then(StreamWriter::into_inner).map_err(Failure::trouble)
}

pub(crate) fn schema_of(bytes: &[u8]) -> Result<SchemaRef, Failure> {
    Ok(StreamReader::try_new(bytes, None).map_err(Failure::trouble)?.schema())
}
