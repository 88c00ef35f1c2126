//! How far a followed stream's time has come, from bounds on its disorder, delay and skew.
//!
//! Nothing here reads a clock or a file. Times are nanoseconds since the epoch.

use std::collections::BTreeMap;

use headwater_model::{StreamDeclaration, Timestamp, parse_duration};
use headwater_source::Pending;

const SECOND: i64 = 1_000_000_000;
const LEAST_SLACK: i64 = 2 * SECOND;
/// A row that is further out than this is a stray, and teaches nothing.
const MOST_LEARNT: i64 = 300 * SECOND;
const HALF_LIFE: i64 = 300 * SECOND;
/// A file that has not been written for this long has no say.
const IDLE: i64 = 30 * SECOND;
const FAR_AHEAD: i64 = 300 * SECOND;
/// By its own clock, a stream leaps this far only if this many rows in a row say so.
const LEAP: i64 = 86_400 * SECOND;
const WITNESSES: usize = 3;

/// What a declaration says of time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pace {
    pub lateness: Option<i64>,
    /// `clock = 'data'`
    pub ignores_wall_clock: bool,
}

impl Pace {
    pub(crate) fn of(declaration: &StreamDeclaration) -> Self {
        let lateness = declaration.options.get("lateness").and_then(|text| parse_duration(text).ok());
        Self {
            lateness: lateness.map(|lateness| lateness.as_nanos().try_into().unwrap_or(i64::MAX)),
            ignores_wall_clock: declaration.options.get("clock").is_some_and(|it| it.eq_ignore_ascii_case("data")),
        }
    }
}

/// Where a run of rows came from, as [`headwater_source::Records`] tells it.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub trail: u64,
    pub absent_at: Option<Timestamp>,
    pub written_at: Option<Timestamp>,
}

/// A bound that is learnt from examples. One example at most doubles it, and it halves while none bears it out.
#[derive(Clone, Copy)]
struct Learnt {
    bound: i64,
    confirmed_at: i64,
}

impl Learnt {
    const NOTHING: Self = Self { bound: LEAST_SLACK, confirmed_at: i64::MIN };

    fn confirm(&mut self, example: i64, now: i64) {
        if example > self.bound / 2 && example <= MOST_LEARNT {
            self.confirmed_at = now;
        }
    }

    fn learn(&mut self, example: i64, now: i64) {
        self.confirm(example, now);
        if example <= MOST_LEARNT {
            self.bound = example.saturating_add(example / 4).clamp(self.bound, (2 * self.bound).min(MOST_LEARNT));
        }
    }

    fn decay(&mut self, now: i64) {
        let halvings = now.saturating_sub(self.confirmed_at) / HALF_LIFE;
        if halvings != 0 {
            *self = Self { bound: (self.bound >> halvings.clamp(0, 62)).max(LEAST_SLACK), confirmed_at: now };
        }
    }
}

struct FileTime {
    greatest: i64,
    written_at: Option<Timestamp>,
}

/// One stream's heartbeat. It holds a few words for each file that was written lately.
pub(crate) struct Heartbeat {
    pace: Pace,
    beat: Option<i64>,
    files: BTreeMap<u64, FileTime>,
    greatest: Option<i64>,
    /// How far a row lies behind an earlier one of its file.
    disorder: Learnt,
    /// How long a row takes to be written, beyond the skew.
    delay: Learnt,
    /// How far the newest row was behind the wall clock when it came.
    skew: i64,
    /// How many rows in a row have leapt ahead.
    leaps: usize,
}

impl Heartbeat {
    pub(crate) fn new(pace: Pace) -> Self {
        let (disorder, delay) = (Learnt::NOTHING, Learnt::NOTHING);
        Self { pace, beat: None, files: BTreeMap::new(), greatest: None, disorder, delay, skew: 0, leaps: 0 }
    }

    /// No row yet to come is expected before this time.
    pub(crate) fn time(&self) -> Option<Timestamp> {
        self.beat.map(Timestamp)
    }

    /// Takes in the times of a run of rows, and gives the places of those from the far future.
    pub(crate) fn observe(
        &mut self,
        arrival: Arrival,
        mut times: impl Iterator<Item = (usize, i64)> + Clone,
        Timestamp(now): Timestamp,
    ) -> Vec<usize> {
        let mut greatest = self.files.get(&arrival.trail).map(|file| file.greatest);
        let (mut future, newest) = (Vec::new(), self.greatest);
        let live = arrival.absent_at.zip(self.beat);
        while let Some((row, mut time)) = times.next() {
            let is_ahead = time > now.saturating_add(FAR_AHEAD);
            if self.pace.ignores_wall_clock {
                let horizon = self.greatest.map_or(now.saturating_add(FAR_AHEAD), |it| it.saturating_add(LEAP));
                self.leaps = if time > horizon { self.leaps + 1 } else { 0 };
                let following = || times.clone().take(WITNESSES).take_while(|&(_, next)| next > horizon).count();
                if time > horizon && self.leaps + following() < WITNESSES {
                    future.extend(is_ahead.then_some(row));
                    continue;
                }
                self.leaps = 0;
            } else if is_ahead {
                future.push(row);
                continue;
            } else {
                // A clock that is a little fast must not make the rows of a right one late.
                time = time.min(now);
            }
            match greatest {
                Some(greatest) if time < greatest => self.disorder.learn(greatest.saturating_sub(time), now),
                _ => (greatest, self.greatest) = (Some(time), self.greatest.max(Some(time))),
            }
            if let Some((Timestamp(absent_at), beat)) = live {
                let delay = absent_at.saturating_sub(time).saturating_sub(self.skew);
                if time < beat { self.delay.learn(delay, now) } else { self.delay.confirm(delay, now) }
            }
        }
        if let Some((Timestamp(absent_at), time)) = arrival.absent_at.zip(self.greatest)
            && self.greatest > newest
            && self.greatest >= self.beat
        {
            self.skew = absent_at.saturating_sub(time).max(0);
        }
        if let Some(greatest) = greatest {
            self.files.insert(arrival.trail, FileTime { greatest, written_at: arrival.written_at });
        }
        future
    }

    /// Moves on, given that all that was written before `seen_until` has been observed, or is `pending`.
    pub(crate) fn advance(&mut self, Timestamp(now): Timestamp, seen_until: Option<Timestamp>, pending: &[Pending]) {
        self.disorder.decay(now);
        self.delay.decay(now);
        let slack = self.pace.lateness.unwrap_or(self.disorder.bound);
        let delay = if self.delay.bound > LEAST_SLACK { self.delay.bound.max(slack) } else { slack };
        let by_rows = |greatest: i64| greatest.saturating_sub(slack);
        let by_clock = |at: Option<Timestamp>| {
            at.filter(|_| !self.pace.ignores_wall_clock).map(|at| at.0.saturating_sub(self.skew).saturating_sub(delay))
        };
        let is_active = |file: &FileTime| file.written_at.is_some_and(|at| now.saturating_sub(at.0) < IDLE);
        let active = self.files.values().filter(|file| is_active(file)).map(|file| file.greatest).min();
        let by_data = active.or(self.greatest.filter(|_| self.pace.ignores_wall_clock));
        let caught_up = by_data.map(by_rows).max(by_clock(seen_until));
        let behind = pending.iter().map(|it| {
            let own = it.trail.and_then(|trail| self.files.get(&trail)).map(|file| by_rows(file.greatest));
            own.max(by_clock(it.absent_at)).filter(|_| it.absent_at.is_some())
        });
        self.beat = self.beat.max(behind.fold(caught_up, Option::min));
        if pending.is_empty() {
            self.files.retain(|_, file| is_active(file));
        } else if self.files.len() > 2 * pending.len() {
            let waiting: std::collections::HashSet<_> = pending.iter().filter_map(|it| it.trail).collect();
            self.files.retain(|trail, file| is_active(file) || waiting.contains(trail));
        }
    }
}
