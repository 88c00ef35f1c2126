//! What has been measured of one query or job on this host.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use headwater_jobs::USUAL_LATENESS;
use headwater_model::{Timestamp, lock};
use headwater_schedule::{self as schedule, Class, Gauge, Histogram, Measure, Placement};

use super::{Effort, Terms, Turn};

/// Clones share it.
#[derive(Clone, Default)]
pub(super) struct Account(Arc<Mutex<Figures>>);

impl Account {
    pub(super) fn figures(&self) -> MutexGuard<'_, Figures> {
        lock(&self.0)
    }

    /// Whether any of its work is waiting or running.
    pub(super) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

#[derive(Default)]
pub(super) struct Figures {
    /// It has none until it has read something.
    pub(super) class: Option<Class>,
    pub(super) last_step: Duration,
    pub(super) terms: Option<Terms>,
    pub(super) levels: Box<Histogram>,
    pub(super) placement: Placement,
    /// The rows that its input gains in a second.
    pub(super) rate: f64,
    /// The rate of a job that may shed has changed so much that its drop should be set again before it goes on.
    pub(super) rate_has_leapt: bool,
    scan: Gauge,
    skim: Gauge,
    superbox: Gauge,
    delivery: Gauge,
    pace: Option<Pace>,
}

/// How a followed input's time moves, beside the clock. Times are in seconds.
struct Pace {
    heartbeat: f64,
    is_caught_up: bool,
    /// How far the heartbeat was behind the clock when there was last nothing to read.
    delay: f64,
    /// The heartbeat when the rate was last worked out, and the rows since.
    counted: (f64, usize),
}

impl Figures {
    /// The event time over which a rate is measured, in seconds.
    const RATE_SPAN: f64 = 1.0;
    /// A leap upwards is believed after less, since each moment of a spike is dear to read.
    const LEAP_SPAN: f64 = 0.25;
    /// The least change of rate that is a leap, as a ratio.
    const LEAP: f64 = 2.0;

    pub(super) fn grant(&self, quantum: Duration) -> Turn {
        Turn { train: self.superbox.train(quantum), placement: self.placement, ..Turn::default() }
    }

    /// Takes in a step that has used `cpu`.
    pub(super) fn record(&mut self, now: Duration, turn: &mut Turn, cpu: Duration) {
        let measure = |rows_taken, bytes_taken, rows_given| Measure { cpu, rows_taken, bytes_taken, rows_given };
        match turn.effort {
            Effort::Scanned { rows, bytes, is_skimmed } => {
                (if is_skimmed { &mut self.skim } else { &mut self.scan }).record(measure(rows, bytes, rows));
                self.pace.iter_mut().filter(|_| turn.progress.is_some()).for_each(|pace| pace.counted.1 += rows);
            }
            Effort::Ran { rows, bytes } => self.superbox.record(measure(rows, bytes, 0)),
            Effort::Delivered { records, bytes } => {
                self.superbox.record(Measure { rows_given: records, ..Measure::default() });
                self.delivery.record(measure(records, bytes, records));
            }
            Effort::Other => self.delivery.record(measure(0, 0, 0)),
        }
        turn.levels.take().inspect(|levels| self.levels.blend(1.0, levels));
        self.terms = turn.terms.take().or(self.terms.take());
        if let Some((heartbeat, is_caught_up)) = turn.progress {
            self.progress(now.as_secs_f64(), heartbeat, is_caught_up);
        }
        (self.class, self.last_step) = (turn.class.or(self.class), now);
    }

    /// A reader that is behind reads as fast as it can, so the rate is by the rows' own time, and not by the clock.
    fn progress(&mut self, now: f64, heartbeat: Timestamp, is_caught_up: bool) {
        let heartbeat = heartbeat.0 as f64 / 1e9;
        let new = Pace { heartbeat, is_caught_up, delay: USUAL_LATENESS.as_secs_f64(), counted: (heartbeat, 0) };
        let pace = self.pace.get_or_insert(new);
        (pace.heartbeat, pace.is_caught_up) = (heartbeat, is_caught_up);
        if is_caught_up {
            pace.delay = now - heartbeat;
        }
        let span = heartbeat - pace.counted.0;
        let rate = (pace.counted.1 as f64 / span).max(0.0);
        let (has_risen, has_fallen) = (rate > Self::LEAP * self.rate, Self::LEAP * rate < self.rate);
        if span.abs() >= Self::RATE_SPAN || span >= Self::LEAP_SPAN && has_risen {
            (self.rate, pace.counted) = (rate, (heartbeat, 0));
            self.rate_has_leapt |= (has_risen || has_fallen) && self.terms.as_ref().is_some_and(|it| it.qos.may_shed());
            self.levels.blend(0.5, &Histogram::default());
        }
    }

    /// How long its oldest unread input has waited.
    pub(super) fn lag(&self, now: Duration) -> Duration {
        let behind = self.pace.as_ref().filter(|pace| !pace.is_caught_up);
        let seconds = behind.map_or(0.0, |pace| now.as_secs_f64() - pace.heartbeat - pace.delay);
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    }

    /// In the order of [`Operator`](super::turn::Operator).
    pub(super) fn pipeline(&self) -> [schedule::Operator; 3] {
        [self.scan, self.superbox, self.delivery].map(|gauge| gauge.operator())
    }

    /// The seconds that a row costs less when it is skimmed. Until one has been, a guess that makes it worth a try.
    pub(super) fn skim_saving(&self) -> f64 {
        let whole = self.scan.operator().cost;
        if self.skim.is_measured() { (whole - self.skim.operator().cost).max(0.0) } else { whole / 4.0 }
    }
}
