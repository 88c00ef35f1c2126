//! A worker half that follows its stream, and reports what is new whenever it is asked.

use headwater_engine::{Delivery, Faults, Lane, Manner, Partial, Plan, Resources, Worker};
use headwater_model::{Failure, Tally, Timestamp};
use headwater_plan::Settings;
use serde::{Deserialize, Serialize};

use crate::{OpenStream, Start, Tail};

/// How far some hosts have come with a followed stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace {
    /// No row before this time is still to come. It is `None` once all input has ended.
    pub heartbeat: Option<Timestamp>,
    /// Some of the hosts that have more to read already. A quiet host is not one of them.
    pub behind: Vec<String>,
}

impl Pace {
    const MOST_NAMED: usize = 20;

    /// That of no input at all, which holds nothing up.
    pub(crate) const ENDED: Self = Self { heartbeat: None, behind: Vec::new() };

    pub(crate) fn merge(mut self, other: Self) -> Self {
        self.heartbeat = self.heartbeat.into_iter().chain(other.heartbeat).min();
        self.behind.extend(other.behind);
        self.behind.sort();
        self.behind.truncate(Self::MOST_NAMED);
        self
    }
}

impl Default for Pace {
    fn default() -> Self {
        Self::ENDED
    }
}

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
    tail: Box<dyn Tail>,
    worker: Worker,
    lane: Lane,
    faults: Faults,
    manner: Manner,
    /// The chunks read since the last report, and whether there are more.
    chunks: usize,
    is_behind: bool,
    has_unsent_rows: bool,
    /// The end of the last window whose rows have all been reported.
    closed: Timestamp,
}

impl Following {
    pub fn new(
        host: &str,
        stream: &dyn OpenStream,
        plan: &Plan,
        start: Start,
        resources: &Resources,
    ) -> Result<Self, Failure> {
        let half = plan.worker().ok_or_else(|| Failure::mistake("the query reads no stream to follow"))?;
        let (mut tail, closed) = (stream.follow(&half.scan, start, &resources.budget)?, Timestamp(i64::MIN));
        if matches!(plan.manner(), Manner::Windows(_)) {
            tail.close_before(closed);
        }
        let worker =
            Worker::new(half.clone(), plan.faults.clone(), resources, Delivery::InPartial { host: host.into() });
        Ok(Self {
            host: host.into(),
            tail,
            lane: worker.lane(),
            worker,
            faults: plan.faults.clone(),
            manner: plan.manner(),
            chunks: 0,
            is_behind: false,
            has_unsent_rows: false,
            closed,
        })
    }

    /// Reads a chunk. Says whether to read on before reporting.
    pub fn read(&mut self) -> Result<bool, Failure> {
        // Rows are passed on in small lots. Groups gain from being merged here first.
        let most_chunks = if self.manner == Manner::Rows { 8 } else { 512 };
        let chunk = self.tail.read()?;
        self.is_behind = chunk.is_some();
        if let Some(chunk) = chunk {
            self.has_unsent_rows |= chunk.rows.num_rows() > 0;
            self.lane.push(chunk.sequence, chunk.rows)?;
            self.chunks += 1;
        }
        Ok(self.is_behind && self.chunks < most_chunks)
    }

    pub fn report(&mut self) -> Result<Report, Failure> {
        let heartbeat = self.tail.heartbeat();
        let is_due = match (self.manner, heartbeat) {
            // Until a window closes, its rows are best left in the lane's table.
            (Manner::Windows(window), Some(heartbeat)) if window.last_end(heartbeat) <= self.closed => false,
            (Manner::Windows(window), Some(heartbeat)) => {
                self.closed = window.last_end(heartbeat);
                self.tail.close_before(self.closed);
                true
            }
            _ => true,
        };
        let mut partial = None;
        if is_due && std::mem::take(&mut self.has_unsent_rows) {
            self.lane.flush()?;
            partial = Some(self.worker.partial()?);
        }
        self.chunks = 0;
        let mut tally = self.tail.take_tally();
        tally.merge(self.faults.take());
        let behind = self.is_behind.then(|| self.host.clone()).into_iter().collect();
        Ok(Report { partial, tally, pace: Pace { heartbeat, behind } })
    }

    /// Blocks until there may be more to read. Only a driver that owns its thread calls this.
    pub fn wait(&mut self, at_most: std::time::Duration) {
        self.tail.wait(at_most);
    }
}
