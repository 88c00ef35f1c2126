//! Runs a worker half over a host's logs, a chunk or a train a step, in as many lanes as there are threads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use headwater_engine::{Delivery, Faults, Lane, Worker};
use headwater_model::{Failure, Tally, lock};
use headwater_plan::{Narrowness, Planned, RelationName};
use headwater_schedule::Class;

use crate::work::{Interest, Next, Stage, Trains, Turn};
use crate::{Host, Inputs, Met, Parcel, Pass, PassReader, Summary, load_table};

struct Shared {
    host: Arc<Host>,
    /// Each with its place among the worker half's scans. A lane goes through them in turn.
    passes: Vec<(usize, RelationName, Arc<dyn Pass>)>,
    worker: Worker,
    faults: Faults,
    /// What was met before any stream was read.
    met: Mutex<Met>,
    narrowness: Narrowness,
    too_narrow: AtomicBool,
    /// Lost when a lane fails, so that the others stop.
    interest: Interest,
    unfinished_lanes: AtomicUsize,
}

pub(crate) fn start(
    host: Arc<Host>,
    planned: &Planned,
    inputs: &Inputs,
    tally: Tally,
    narrowness: Narrowness,
) -> Result<Next, Failure> {
    let half = planned.plan.worker().ok_or_else(|| Failure::mistake("the query reads no stream"))?;
    if inputs.is_empty() {
        return Ok(Parcel::from(Summary { tally, ..Summary::default() }).into());
    }
    let (faults, budget) = (planned.plan.faults.clone(), &host.resources.budget);
    let worker =
        Worker::new(half.clone(), faults.clone(), &host.resources, Delivery::InPartial { host: host.name.clone() });
    let mut met = Met { tally, ..Met::default() };
    for (place, table) in inputs.tables.iter().enumerate().filter_map(|(place, table)| Some((place, table.as_ref()?))) {
        met.add(&planned.tables[place], load_table(&worker, place, &half.tables[place], &**table, budget)?);
    }
    let mut passes = Vec::new();
    for (place, stream) in
        inputs.streams.iter().enumerate().filter_map(|(place, stream)| Some((place, stream.as_ref()?)))
    {
        passes.push((place, planned.streams[place].clone(), stream.scan(&half.scans[place].request, budget)?));
    }
    let lanes = if half.is_sequential() { 1 } else { host.resources.threads.max(1) };
    let shared = Arc::new(Shared {
        passes,
        worker,
        faults,
        host,
        narrowness,
        too_narrow: AtomicBool::new(!met.widening.is_empty()),
        met: Mutex::new(met),
        interest: Interest::default(),
        unfinished_lanes: AtomicUsize::new(lanes),
    });
    let lane = |_| {
        Box::new(Scanning {
            pass: 0,
            reader: None,
            trains: Trains::default(),
            lane: shared.worker.lane(),
            shared: shared.clone(),
        }) as _
    };
    Ok(Next::Stages((0..lanes).map(lane).collect()))
}

struct Scanning {
    shared: Arc<Shared>,
    pass: usize,
    reader: Option<Box<dyn PassReader>>,
    trains: Trains,
    lane: Lane,
}

impl Scanning {
    /// Runs a train, or else reads a chunk. Says whether there may be more to do.
    fn advance(&mut self, turn: &mut Turn) -> Result<bool, Failure> {
        let shared = &self.shared;
        turn.class = Some(Class::History);
        // A chunk that was begun is finished, since a `LIMIT` wants the rows that come first.
        if !self.trains.is_empty() {
            self.trains.run(&mut self.lane, turn)?;
            return Ok(true);
        }
        if shared.worker.is_satisfied() || shared.narrowness == Narrowness::Stop && shared.too_narrow.load(SeqCst) {
            return Ok(false);
        }
        let Some((scan, _, pass)) = shared.passes.get(self.pass) else { return Ok(false) };
        match self.reader.get_or_insert_with(|| pass.reader()).read()? {
            Some(chunk) => {
                shared.too_narrow.fetch_or(chunk.too_narrow, SeqCst);
                turn.scanned(&chunk);
                self.trains.load(*scan, chunk.sequence, chunk.rows, turn);
            }
            None => (self.pass, self.reader) = (self.pass + 1, None),
        }
        Ok(self.pass < shared.passes.len())
    }
}

impl Stage for Scanning {
    fn step(mut self: Box<Self>, turn: &mut Turn) -> Result<Next, Failure> {
        if self.shared.interest.is_lost() {
            return Ok(Next::Stages(Vec::new()));
        }
        if self.advance(turn).inspect_err(|_| self.shared.interest.lose())? {
            return Ok(Next::then(self));
        }
        let Self { shared, reader, mut lane, .. } = *self;
        drop(reader);
        lane.flush()?;
        drop(lane);
        if shared.unfinished_lanes.fetch_sub(1, SeqCst) > 1 {
            return Ok(Next::Stages(Vec::new()));
        }
        Ok(Next::then(Box::new(Settling(shared))))
    }
}

/// What follows the last lane: a join that this host runs by itself, if there is one, and then the partial.
struct Settling(Arc<Shared>);

impl Stage for Settling {
    fn step(self: Box<Self>, turn: &mut Turn) -> Result<Next, Failure> {
        let shared = &self.0;
        turn.class = Some(Class::History);
        if shared.worker.settle(None)? {
            return Ok(Next::then(self));
        }
        let mut met = std::mem::take(&mut *lock(&shared.met));
        shared.passes.iter().for_each(|(_, stream, pass)| met.add(stream, pass.finish()));
        met.tally.merge(shared.faults.take());
        met.widening.retain(|_, _| shared.narrowness != Narrowness::Accept);
        let summary = Summary { tally: shared.host.sign(met.tally), widening: met.widening, ..Summary::default() };
        if summary.has_records() {
            Ok(shared.host.parcel(shared.worker.partial()?, summary)?.into())
        } else {
            Ok(Parcel::from(summary).into())
        }
    }
}
