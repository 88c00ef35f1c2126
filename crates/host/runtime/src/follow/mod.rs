//! The user's end of a followed query: takes the workers' reports, runs the master half, and gives frames.

mod gathered;
mod warnings;

use std::time::{Duration, Instant};

use headwater_engine::{Changes, LiveMaster, Manner, Partial, Plan, Progress, Resources};
use headwater_model::{Failure, FrameHeader, Problem, Timestamp};
use headwater_node::{Ending, Pace, Start};

use self::gathered::Gathered;
use self::warnings::Warnings;
use crate::system::now;
use crate::{Audience, Outcome, QueryOptions, Stop};

/// The least time between two states of a result that keeps changing.
const REFRESH: Duration = Duration::from_secs(1);

pub(crate) struct Follower<'a> {
    master: LiveMaster,
    resources: Resources,
    manner: Manner,
    options: QueryOptions,
    audience: &'a mut dyn Audience,
    warnings: Warnings,
    /// What has been met in all, and since the last frame.
    total: Ending,
    recent: Ending,
    /// Windows that end before this may lack input that was lost.
    whole_from: Timestamp,
    /// The audience shows each result in place of the last.
    redraws: bool,
    gathered: Gathered,
    heartbeat: Option<Timestamp>,
    /// The last window that holds a row.
    last_window: Option<i64>,
    /// The audience is leaving, and the windows that it gets now have not closed.
    is_cut_short: bool,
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
        let after = match start {
            Start::At(since) if options.times.since.is_some() => Some(since),
            Start::At(reach) => plan.whole_after(reach),
            _ => None,
        };
        // Windows side by side each tell something new, so they scroll.
        let supersedes =
            manner == Manner::Relation || matches!(manner, Manner::Windows(window) if window.range() > window.slide());
        let redraws = supersedes && !options.emits_changes && audience.rows_to_redraw().is_some();
        let prints_changes = manner == Manner::Relation && !redraws;
        Ok(Self {
            changes: prints_changes.then(|| Changes::new(&plan.schema, &resources.budget)).transpose()?,
            master: LiveMaster::new(plan, resources, after, options.by_window || redraws)?,
            resources: resources.clone(),
            manner,
            options,
            audience,
            warnings: Warnings::default(),
            total: Ending::default(),
            recent: Ending::default(),
            whole_from: Timestamp(i64::MIN),
            redraws,
            gathered: Gathered::new(&resources.budget),
            heartbeat: None,
            last_window: None,
            is_cut_short: false,
            next_refresh: Instant::now(),
        })
    }

    /// Takes one report from all of the hosts. Says whether the query goes on.
    pub(crate) fn take(&mut self, partial: Option<Partial>, mut news: Ending, pace: &Pace) -> Result<bool, Stop> {
        news.tally.merge(self.master.plan().faults.take());
        if let (Manner::Windows(window), true) = (self.manner, news.tally.count(&Problem::Gap) > 0) {
            let latest = pace.heartbeat.map_or(i64::MAX, |heartbeat| heartbeat.0.max(now().0));
            self.whole_from =
                Timestamp(latest.saturating_add(window.range()).saturating_add(self.master.plan().local_reach()));
        }
        self.warnings.take(&news, pace, Instant::now(), self.audience);
        // Keys that never repeat would otherwise pile up for as long as the query runs.
        news.tally.wider.clear();
        [&mut self.total, &mut self.recent].into_iter().for_each(|ending| ending.tally.merge(news.tally.clone()));
        // A host that comes back does not make up for what was printed without it.
        if news.hosts.missing.len() >= self.total.hosts.missing.len() {
            self.total.hosts.clone_from(&news.hosts);
        }
        self.recent.hosts.clone_from(&news.hosts);
        self.heartbeat = pace.heartbeat;
        if let Some((run, windows)) = partial.map(|partial| partial.into_parts(&self.resources)).transpose()? {
            self.last_window = self.last_window.max(windows.map(|span| span.last));
            self.master.add(Partial::from_parts(run, windows))?;
        }
        // Tables have no times to reach `--until` with, so a query of tables alone goes by the clock.
        let reads_no_stream = self.master.plan().worker().is_some_and(|half| half.scans.is_empty());
        let is_over = reads_no_stream && self.options.times.until.is_some_and(|until| until <= now());
        let heartbeat = pace.heartbeat.filter(|_| !is_over);
        let has_ended = heartbeat.is_none();
        if self.manner != Manner::Relation {
            return Ok(!self.master.advance(heartbeat)? || self.give()?);
        }
        let started = Instant::now();
        if (has_ended || started >= self.next_refresh && pace.behind.is_empty()) && self.master.advance(heartbeat)? {
            self.give_relation()?;
            // A large result is worked out less often, so that most of the time is left for reading.
            self.next_refresh = started + REFRESH.max(4 * started.elapsed());
        }
        Ok(!has_ended)
    }

    /// Gives what has become final. Says whether more can follow.
    fn give(&mut self) -> Result<bool, Stop> {
        let one_frame_a_window = (self.options.by_window || self.redraws) && self.manner != Manner::Rows;
        loop {
            match self.master.step()? {
                Progress::Rows { rows, .. } if one_frame_a_window => self.gathered.add(&rows, self.room())?,
                Progress::Rows { window_end, rows } => {
                    let header = self.header(window_end);
                    self.audience.frame(&header, &rows)?;
                }
                Progress::Heartbeat(end) if one_frame_a_window => self.give_gathered(Some(end))?,
                Progress::Heartbeat(_) | Progress::Working => {}
                Progress::NeedsRows => return Ok(true),
                // The last result stays in sight.
                Progress::Done if self.redraws && self.gathered.is_empty() => return Ok(false),
                // A LIMIT can end the query inside a window.
                Progress::Done => return self.give_gathered(None).map(|()| false),
            }
        }
    }

    fn give_relation(&mut self) -> Result<(), Stop> {
        let time = now();
        while let progress @ (Progress::Rows { .. } | Progress::Heartbeat(_) | Progress::Working) =
            self.master.step()?
        {
            match (progress, &mut self.changes) {
                (Progress::Rows { rows, .. }, Some(changes)) => changes.add(&rows)?,
                (Progress::Rows { rows, .. }, None) => self.gathered.add(&rows, self.room())?,
                _ => {}
            }
        }
        if self.redraws {
            return self.give_gathered(Some(time));
        }
        let header = self.header(Some(time));
        self.changes.as_mut().map_or(Ok(()), |changes| changes.settle(time, |rows| self.audience.frame(&header, &rows)))
    }

    fn room(&self) -> Option<usize> {
        self.redraws.then(|| self.audience.rows_to_redraw()).flatten()
    }

    fn give_gathered(&mut self, time: Option<Timestamp>) -> Result<(), Stop> {
        let header = self.header(time);
        self.gathered.give(&self.master.plan().schema, |rows, unshown| match self.redraws {
            true => self.audience.redraw(&header, rows, unshown),
            false => self.audience.frame(&header, rows),
        })
    }

    /// The header of the next frame. Its counts are of what was met since the frame before.
    fn header(&mut self, time: Option<Timestamp>) -> FrameHeader {
        let since_last = Ending { tally: std::mem::take(&mut self.recent.tally), ..self.recent.clone() };
        // A window recovers from lost input once it has slid past the loss. A running result never does, nor do
        // rows that depend on earlier ones.
        let lacks_input = match self.manner {
            Manner::Windows(_) => {
                self.total.tally.count(&Problem::Unreadable) > 0 || time.is_some_and(|end| end < self.whole_from)
            }
            Manner::Rows if self.master.plan().is_paned() && self.master.plan().local().is_none() => false,
            Manner::Rows | Manner::Relation => !self.total.is_complete(self.options.strict),
        };
        let header = since_last.header(self.options.strict);
        FrameHeader { time, complete: header.complete && !lacks_input && !self.is_cut_short, ..header }
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.audience.is_leaving()
    }

    /// Ends a query whose input goes on.
    pub(crate) fn leave(mut self) -> Result<Outcome, Stop> {
        let Some((first, last)) = self.open_windows().filter(|_| self.audience.takes_open_windows()) else {
            return Ok(self.finish());
        };
        let note =
            format!("the windows from the one that ends at {first} on were still open, so their rows are partial");
        self.audience.warn(&Ending { notes: vec![note], ..Ending::default() });
        self.is_cut_short = true;
        if self.master.advance(Some(last))? {
            self.give()?;
        }
        Ok(self.finish().max(Outcome::Incomplete))
    }

    /// The ends of the first open window, and of the first that holds the latest row. Those after it hold nothing more.
    fn open_windows(&self) -> Option<(Timestamp, Timestamp)> {
        let Manner::Windows(window) = self.manner else { return None };
        let after = |time: Timestamp| window.last_ended(time).saturating_add(1);
        let (first, last) = (after(self.heartbeat?), self.last_window?);
        let past_latest_row = window.end(last.saturating_add(1)).0.saturating_sub(window.range() + 1);
        (first <= last).then(|| (window.end(first), window.end(after(Timestamp(past_latest_row)).clamp(first, last))))
    }

    pub(crate) fn finish(mut self) -> Outcome {
        self.warnings.flush(Instant::now(), self.audience);
        Outcome::of(&self.total, self.options.strict)
    }
}
