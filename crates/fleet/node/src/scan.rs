//! Runs a worker half over a host's logs, a chunk a step, in as many lanes as there are threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use headwater_engine::{Delivery, Faults, Lane, Plan, Worker};
use headwater_model::Failure;
use headwater_plan::Narrowness;

use crate::work::{Interest, Next, Stage};
use crate::{Host, OpenStream, Parcel, Pass, PassReader, Summary};

struct Shared {
    host: Arc<Host>,
    pass: Arc<dyn Pass>,
    worker: Worker,
    faults: Faults,
    narrowness: Narrowness,
    too_narrow: AtomicBool,
    /// Lost when a lane fails, so that the others stop.
    interest: Interest,
    unfinished_lanes: AtomicUsize,
}

pub(crate) fn start(
    host: Arc<Host>,
    stream: &dyn OpenStream,
    plan: &Plan,
    narrowness: Narrowness,
) -> Result<Next, Failure> {
    let half = plan.worker().ok_or_else(|| Failure::mistake("the query reads no stream"))?;
    let lanes = host.resources.threads.max(1);
    let delivery = Delivery::InPartial { host: host.name.clone() };
    let shared = Arc::new(Shared {
        pass: stream.scan(&half.scan, &host.resources.budget)?,
        worker: Worker::new(half.clone(), plan.faults.clone(), &host.resources, delivery),
        faults: plan.faults.clone(),
        host,
        narrowness,
        too_narrow: AtomicBool::new(false),
        interest: Interest::default(),
        unfinished_lanes: AtomicUsize::new(lanes),
    });
    let lane = |_| {
        Box::new(Scanning { reader: shared.pass.reader(), lane: shared.worker.lane(), shared: shared.clone() }) as _
    };
    Ok(Next::Stages((0..lanes).map(lane).collect()))
}

struct Scanning {
    shared: Arc<Shared>,
    reader: Box<dyn PassReader>,
    lane: Lane,
}

impl Scanning {
    /// Says whether there may be more to read.
    fn read_chunk(&mut self) -> Result<bool, Failure> {
        let shared = &self.shared;
        if shared.worker.is_satisfied() || shared.narrowness == Narrowness::Stop && shared.too_narrow.load(SeqCst) {
            return Ok(false);
        }
        let Some(chunk) = self.reader.read()? else { return Ok(false) };
        shared.too_narrow.fetch_or(chunk.too_narrow, SeqCst);
        self.lane.push(chunk.sequence, chunk.rows)?;
        Ok(true)
    }
}

impl Stage for Scanning {
    fn step(mut self: Box<Self>) -> Result<Next, Failure> {
        if self.shared.interest.is_lost() {
            return Ok(Next::Stages(Vec::new()));
        }
        if self.read_chunk().inspect_err(|_| self.shared.interest.lose())? {
            return Ok(Next::then(self));
        }
        let Self { shared, reader, mut lane } = *self;
        drop(reader);
        lane.flush()?;
        drop(lane);
        if shared.unfinished_lanes.fetch_sub(1, SeqCst) > 1 {
            return Ok(Next::Stages(Vec::new()));
        }
        let mut tally = shared.pass.finish();
        tally.merge(shared.faults.take());
        let needs_replan = shared.narrowness != Narrowness::Accept && shared.too_narrow.load(SeqCst);
        let summary = Summary { tally: shared.host.sign(tally), needs_replan, ..Summary::default() };
        if needs_replan {
            Ok(Parcel::from(summary).into())
        } else {
            Ok(shared.host.parcel(shared.worker.partial()?, summary)?.into())
        }
    }
}
