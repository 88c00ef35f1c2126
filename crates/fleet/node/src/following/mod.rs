//! A worker half that follows its streams, and reports what is new whenever it is asked.

mod pace;

use std::sync::Arc;
use std::time::Duration;

use headwater_engine::{Closing, Delivery, Faults, Lane, Local, Manner, Partial, Plan, Resources, Worker, WorkerPlan};
use headwater_model::{Budget, Failure, Tally, Timestamp};
use headwater_plan::Settings;

pub use self::pace::Pace;
use crate::work::{Trains, Turn};
use crate::{Inputs, OpenStream, Start, Tail, load_table};

/// Earlier than any row.
const NEVER: Timestamp = Timestamp(i64::MIN);

/// What has happened since the last report.
pub struct Report {
    pub partial: Option<Partial>,
    pub tally: Tally,
    pub pace: Pace,
}

/// Where a followed query starts reading. `from_start` is `--since start`.
pub fn start_of(plan: Option<&Plan>, settings: &Settings, from_start: bool) -> Start {
    match settings.times.since.or_else(|| plan?.reach(settings.now)) {
        _ if from_start => Start::Beginning,
        Some(time) => Start::At(time),
        None => Start::End,
    }
}

pub struct Following {
    host: String,
    half: Arc<WorkerPlan>,
    /// Each with its place among the worker half's scans, and whether it had more at its last read.
    tails: Vec<(usize, Box<dyn Tail>, bool)>,
    tables: Vec<Option<Arc<dyn OpenStream>>>,
    worker: Worker,
    trains: Trains,
    lane: Lane,
    faults: Faults,
    budget: Budget,
    /// If this host joins its own rows, it is that of the join's result.
    closing: Closing,
    join: Option<HostJoin>,
    /// The most chunks that one report holds. Rows are passed on in small lots; groups gain from being merged here.
    most_chunks: usize,
    chunks: usize,
    steps: usize,
    has_unsent_rows: bool,
    /// What reading tables has met since the last report.
    tally: Tally,
    /// The rows before this time have all been reported.
    closed: Timestamp,
    /// The heartbeat of the last report.
    reported: Timestamp,
}

/// How far a host has come with a join on `_host`.
struct HostJoin {
    local: Local,
    /// The input's heartbeat when it last went on, and the time before which its rows have been late since.
    heartbeat: Option<Timestamp>,
    closed: Timestamp,
    is_running: bool,
}

impl Following {
    /// After this many steps no further chunk is begun, so that a dear query still reports now and then.
    const MOST_STEPS: usize = 1024;

    pub fn new(host: &str, inputs: &Inputs, plan: &Plan, start: Start, resources: &Resources) -> Result<Self, Failure> {
        let half = plan.worker().ok_or_else(|| Failure::mistake("the query reads no stream to follow"))?;
        let mut tails = Vec::new();
        for (place, (scan, stream)) in half.scans.iter().zip(&inputs.streams).enumerate() {
            let is_whole = scan.is_table || start == Start::End && inputs.are_new[place];
            let start = if is_whole { Start::Beginning } else { start };
            if let Some(stream) = stream {
                tails.push((place, stream.follow(&scan.request, start, &resources.budget)?, true));
            }
        }
        let worker =
            Worker::new(half.clone(), plan.faults.clone(), resources, Delivery::InPartial { host: host.into() });
        let mut following = Self {
            host: host.into(),
            half: half.clone(),
            tails,
            tables: inputs.tables.clone(),
            lane: worker.lane(),
            worker,
            faults: plan.faults.clone(),
            budget: resources.budget.clone(),
            closing: plan.closing(),
            join: plan.local().cloned().map(|local| HostJoin {
                local,
                heartbeat: Some(NEVER),
                closed: NEVER,
                is_running: false,
            }),
            most_chunks: if half.branches.iter().any(|branch| branch.cut.sends_rows()) { 8 } else { 512 },
            chunks: 0,
            steps: 0,
            trains: Trains::default(),
            has_unsent_rows: false,
            tally: Tally::default(),
            closed: NEVER,
            reported: NEVER,
        };
        (0..following.tables.len()).try_for_each(|place| following.load(place))?;
        if plan.local().map_or(plan, |local| &local.plan).closed_by(NEVER).is_some() {
            following.close_before(NEVER);
        }
        // What was read back only for the join's sake gives no results. A total counts it, as it would on the master.
        let is_read_back = half.scans.iter().all(|scan| scan.request.times.since.is_none());
        if let (Start::At(reach), true) = (start, is_read_back && plan.manner() != Manner::Relation) {
            following.worker.start_at(Timestamp(reach.0.saturating_add(plan.local_reach())));
        }
        Ok(following)
    }

    fn load(&mut self, place: usize) -> Result<(), Failure> {
        if let Some(table) = &self.tables[place] {
            self.tally.merge(load_table(&self.worker, place, &self.half.tables[place], &**table, &self.budget)?);
            self.has_unsent_rows = true;
        }
        Ok(())
    }

    fn close_before(&mut self, time: Timestamp) {
        let streams = self.tails.iter_mut().filter(|(place, ..)| !self.half.scans[*place].is_table);
        streams.for_each(|(_, tail, _)| tail.close_before(time));
    }

    /// Reads a chunk or runs it, for a driver that owns its thread. Says whether to go on before reporting.
    pub fn read(&mut self) -> Result<bool, Failure> {
        self.advance(&mut Turn::default())
    }

    /// Runs this host's join or a train, or else reads a chunk. Says whether to go on before reporting.
    pub(crate) fn advance(&mut self, turn: &mut Turn) -> Result<bool, Failure> {
        if let Some(join) = self.join.as_mut().filter(|join| join.is_running) {
            join.is_running = self.worker.settle(None)?;
            return Ok(join.is_running);
        }
        if self.trains.is_empty() {
            self.read_chunk(turn)?;
            turn.followed(self.heartbeat(), !self.is_behind());
        } else {
            self.trains.run(&mut self.lane, turn)?;
        }
        self.steps += 1;
        let has_room = self.chunks < self.most_chunks && self.steps < Self::MOST_STEPS;
        Ok(!self.trains.is_empty() || self.is_behind() && has_room || self.start_joining()?)
    }

    /// Gives this host's join what has been read, and says whether it has anything to do.
    fn start_joining(&mut self) -> Result<bool, Failure> {
        let heartbeat = self.heartbeat();
        let Some(join) = &mut self.join else { return Ok(false) };
        join.heartbeat = heartbeat;
        let closed = heartbeat.and_then(|heartbeat| join.local.plan.closed_by(heartbeat));
        if closed.is_some_and(|closed| closed <= join.closed) {
            return Ok(false);
        }
        (join.closed, join.is_running, self.has_unsent_rows) = (closed.unwrap_or(join.closed), true, true);
        closed.into_iter().for_each(|closed| self.close_before(closed));
        self.lane.flush()?;
        self.worker.advance(heartbeat);
        Ok(true)
    }

    /// Of the stream that is furthest behind in time.
    fn read_chunk(&mut self, turn: &mut Turn) -> Result<(), Failure> {
        if self.chunks == 0 && !self.is_behind() {
            self.tails.iter_mut().for_each(|(.., has_more)| *has_more = true);
        }
        let behind = self.tails.iter_mut().filter(|(.., has_more)| *has_more);
        let Some((place, tail, has_more)) = behind.min_by_key(|(_, tail, _)| tail.heartbeat()) else {
            return Ok(());
        };
        let chunk = tail.read()?;
        (*has_more, self.chunks) = (chunk.is_some(), self.chunks + 1);
        if let Some(chunk) = chunk {
            self.has_unsent_rows |= chunk.rows.num_rows() > 0;
            turn.scanned(&chunk);
            self.trains.load(*place, chunk.sequence, chunk.rows, turn);
        }
        Ok(())
    }

    fn heartbeat(&self) -> Option<Timestamp> {
        // A table never ends, and holds no stream up.
        match self.half.scans.is_empty() {
            true => Some(Timestamp(0)),
            false => self.tails.iter().filter_map(|(_, tail, _)| tail.heartbeat()).min(),
        }
    }

    fn is_behind(&self) -> bool {
        self.tails.iter().any(|(.., has_more)| *has_more)
    }

    pub fn report(&mut self) -> Result<Report, Failure> {
        for place in 0..self.tables.len() {
            if let Some(changed) = self.tables[place].as_ref().map(|table| table.reopened()).transpose()?.flatten() {
                self.tables[place] = Some(changed);
                self.load(place)?;
            }
        }
        let heartbeat = match &self.join {
            Some(join) => join.heartbeat.map(|heartbeat| join.local.heartbeat(heartbeat)),
            None => self.heartbeat(),
        };
        let is_due = match heartbeat.and_then(|heartbeat| self.closing.closed_by(heartbeat)) {
            // Until a window closes, its rows are best left in the lane's table.
            Some(closed) if closed <= self.closed => false,
            Some(closed) => {
                self.closed = closed;
                if self.join.is_none() {
                    self.close_before(closed);
                }
                true
            }
            None => true,
        };
        let mut partial = None;
        if is_due && std::mem::take(&mut self.has_unsent_rows) {
            self.lane.flush()?;
            partial = Some(self.worker.partial()?);
        }
        (self.chunks, self.steps) = (0, 0);
        let mut tally = self.faults.take();
        tally.merge(std::mem::take(&mut self.tally));
        self.tails.iter_mut().for_each(|(_, tail, _)| tally.merge(tail.take_tally()));
        let until_due = heartbeat.and_then(|heartbeat| self.until_due(heartbeat));
        let behind = self.is_behind().then(|| self.host.clone()).into_iter().collect();
        Ok(Report { partial, tally, pace: Pace { heartbeat, behind, until_due } })
    }

    /// A heartbeat that stands still, as one that goes by the data does, may leap at any time.
    fn until_due(&mut self, heartbeat: Timestamp) -> Option<Duration> {
        let has_moved = std::mem::replace(&mut self.reported, heartbeat) < heartbeat;
        let Closing::Windows(windows) = &self.closing else { return None };
        let next_end = windows.iter().map(|window| window.end(window.last_ended(heartbeat) + 1)).min()?;
        has_moved.then(|| Duration::from_nanos(next_end.0.abs_diff(heartbeat.0)))
    }

    /// Waits until the first stream may have more, and says whether there is one. Only a driver that owns its thread
    /// calls this.
    pub fn wait(&mut self, at_most: Duration) -> bool {
        let first = self.tails.iter_mut().find(|(_, tail, _)| tail.heartbeat().is_some());
        first.map(|(_, tail, _)| tail.wait(at_most)).is_some()
    }
}
