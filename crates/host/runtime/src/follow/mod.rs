//! The user's end of a followed query: takes the workers' reports, runs the master half, and gives frames.

mod interrupt;
mod warnings;

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use headwater_engine::{Changes, LiveMaster, Manner, Partial, Plan, Progress, Resources};
use headwater_model::{Failure, FrameHeader, Problem, Reservation, Timestamp};
use headwater_node::{Ending, Pace, Start};

pub(crate) use self::interrupt::interrupted;
use self::warnings::Warnings;
use crate::system::now;
use crate::{Audience, Outcome, QueryOptions, Stop};

/// The least time between two states of a result that keeps changing.
const REFRESH: Duration = Duration::from_secs(1);

pub(crate) struct Follower<'a> {
    master: LiveMaster,
    manner: Manner,
    options: QueryOptions,
    audience: &'a mut dyn Audience,
    warnings: Warnings,
    /// What has been met in all, and since the last frame.
    total: Ending,
    recent: Ending,
    /// Windows that end before this may lack input that was lost.
    whole_from: Timestamp,
    /// The rows of the window being given, where it must be one frame.
    window_rows: Vec<RecordBatch>,
    window_memory: Reservation,
    /// For a relation, unless the audience can redraw it.
    changes: Option<Changes>,
    next_refresh: Instant,
}

impl<'a> Follower<'a> {
    pub(crate) fn new(
        plan: Plan,
        start: Start,
        resources: &Resources,
        options: QueryOptions,
        audience: &'a mut dyn Audience,
    ) -> Result<Self, Failure> {
        let manner = plan.manner();
        let after = match (start, manner) {
            (Start::At(since), _) if options.times.since.is_some() => Some(since),
            (Start::At(reach), Manner::Windows(window)) => Some(Timestamp(reach.0.saturating_add(window.range() - 1))),
            _ => None,
        };
        let prints_changes = manner == Manner::Relation && audience.rows_to_redraw().is_none();
        Ok(Self {
            changes: prints_changes.then(|| Changes::new(&plan.schema, &resources.budget)).transpose()?,
            master: LiveMaster::new(plan, resources, after, options.by_window)?,
            manner,
            options,
            audience,
            warnings: Warnings::default(),
            total: Ending::default(),
            recent: Ending::default(),
            whole_from: Timestamp(i64::MIN),
            window_rows: Vec::new(),
            window_memory: resources.budget.empty_reservation("the rows of one window's frame"),
            next_refresh: Instant::now(),
        })
    }

    /// Takes one report from all of the hosts. Says whether the query goes on.
    pub(crate) fn take(&mut self, partial: Option<Partial>, mut news: Ending, pace: &Pace) -> Result<bool, Stop> {
        news.tally.merge(self.master.plan().faults.take());
        if let (Manner::Windows(window), true) = (self.manner, news.tally.count(&Problem::Gap) > 0) {
            let latest = pace.heartbeat.map_or(i64::MAX, |heartbeat| heartbeat.0.max(now().0));
            self.whole_from = Timestamp(latest.saturating_add(window.range()));
        }
        self.warnings.take(&news, pace, Instant::now(), self.audience);
        // Keys that never repeat would otherwise pile up for as long as the query runs.
        news.tally.wider.clear();
        for ending in [&mut self.total, &mut self.recent] {
            ending.tally.merge(news.tally.clone());
            ending.hosts.clone_from(&news.hosts);
        }
        partial.map(|partial| self.master.add(partial)).transpose()?;
        let has_ended = pace.heartbeat.is_none();
        if self.manner != Manner::Relation {
            return Ok(!self.master.advance(pace.heartbeat)? || self.give()?);
        }
        let started = Instant::now();
        if (has_ended || started >= self.next_refresh && pace.behind.is_empty())
            && self.master.advance(pace.heartbeat)?
        {
            self.give_relation()?;
            // A large result is worked out less often, so that most of the time is left for reading.
            self.next_refresh = started + REFRESH.max(4 * started.elapsed());
        }
        Ok(!has_ended)
    }

    /// Gives what has become final. Says whether more can follow.
    fn give(&mut self) -> Result<bool, Stop> {
        let one_frame_a_window = self.options.by_window && self.manner != Manner::Rows;
        let schema = self.master.plan().schema.clone();
        loop {
            let (end, goes_on) = match self.master.step()? {
                Progress::Rows { rows, .. } if one_frame_a_window => {
                    self.window_memory.resize(self.window_memory.bytes() + 2 * rows.get_array_memory_size())?;
                    self.window_rows.push(rows);
                    continue;
                }
                Progress::Rows { window_end, rows } => {
                    let header = self.header(window_end);
                    self.audience.frame(&header, &rows)?;
                    continue;
                }
                Progress::Heartbeat(end) if one_frame_a_window => (Some(end), true),
                Progress::Heartbeat(_) | Progress::Working => continue,
                Progress::NeedsRows => return Ok(true),
                // A LIMIT can end the query inside a window.
                Progress::Done => (None, false),
            };
            let rows = concat_batches(&schema, &std::mem::take(&mut self.window_rows)).map_err(Failure::trouble)?;
            let header = self.header(end);
            self.audience.frame(&header, &rows)?;
            self.window_memory.resize(0)?;
            if !goes_on {
                return Ok(false);
            }
        }
    }

    fn give_relation(&mut self) -> Result<(), Stop> {
        let time = now();
        let header = self.header(Some(time));
        let room = self.audience.rows_to_redraw().unwrap_or(0);
        let (mut shown, mut total) = (Vec::new(), 0);
        loop {
            match (self.master.step()?, &mut self.changes) {
                (Progress::Rows { rows, .. }, Some(changes)) => changes.add(&rows)?,
                (Progress::Rows { rows, .. }, None) => {
                    shown.extend((total < room).then(|| rows.slice(0, rows.num_rows().min(room - total))));
                    total += rows.num_rows();
                }
                (Progress::Heartbeat(_) | Progress::Working, _) => {}
                (_, Some(changes)) => return changes.settle(time, |rows| self.audience.frame(&header, &rows)),
                (_, None) => {
                    let shown = concat_batches(&self.master.plan().schema, &shown).map_err(Failure::trouble)?;
                    return self.audience.redraw(&header, &shown, total.saturating_sub(room));
                }
            }
        }
    }

    /// The header of the next frame. Its counts are of what was met since the frame before.
    fn header(&mut self, time: Option<Timestamp>) -> FrameHeader {
        let since_last = Ending { tally: std::mem::take(&mut self.recent.tally), ..self.recent.clone() };
        // A window recovers from lost input once it has slid past the loss. A running result never does.
        let lacks_input = match self.manner {
            Manner::Windows(_) => {
                self.total.tally.count(&Problem::Unreadable) > 0 || time.is_some_and(|end| end < self.whole_from)
            }
            Manner::Relation => !self.total.is_complete(self.options.strict),
            Manner::Rows => false,
        };
        let header = since_last.header(self.options.strict);
        FrameHeader { time, complete: header.complete && !lacks_input, ..header }
    }

    pub(crate) fn finish(mut self) -> Outcome {
        self.warnings.flush(Instant::now(), self.audience);
        Outcome::of(&self.total, self.options.strict)
    }
}
