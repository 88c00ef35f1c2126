use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use headwater_model::Failure;
use headwater_node::{Completion, Work};

use crate::system::{PLANNING_STACK, cpu_time};

/// A fixed number of threads that step all work in turn, so that no query starves another.
///
/// Its queue holds a few items for each open query, and a member takes a bounded number of those.
pub(super) struct Pool(crossbeam_channel::Sender<Work>);

impl Pool {
    /// The threads rest whenever the whole process has used more than `cores`.
    pub(super) fn new(
        threads: usize,
        cores: f64,
        done: impl Fn(Completion) + Clone + Send + 'static,
    ) -> Result<Self, Failure> {
        let (queue, waiting) = crossbeam_channel::unbounded::<Work>();
        let allowance = Arc::new(Mutex::new(Allowance::new(cores, Instant::now(), cpu_time())));
        for _ in 0..threads {
            let (queue, waiting, allowance, done) = (queue.clone(), waiting.clone(), allowance.clone(), done.clone());
            let work = move || {
                for work in waiting {
                    work.step(|rest| drop(queue.send(rest))).into_iter().for_each(&done);
                    let rest =
                        allowance.lock().unwrap_or_else(PoisonError::into_inner).settle(Instant::now(), cpu_time());
                    thread::sleep(rest);
                }
            };
            let spawned = thread::Builder::new().name("worker".into()).stack_size(PLANNING_STACK).spawn(work);
            spawned.map_err(|error| Failure::trouble(format!("cannot start a thread: {error}")))?;
        }
        Ok(Self(queue))
    }

    pub(super) fn run(&self, work: Work) {
        drop(self.0.send(work));
    }
}

/// A token bucket of CPU time.
struct Allowance {
    cores: f64,
    /// In seconds of CPU. It is negative when more has been used than earned.
    credit: f64,
    clock: Instant,
    used: Duration,
}

impl Allowance {
    /// How long an idle process goes on earning, so that a short query runs at full speed.
    const BURST: f64 = 1.0;
    /// The longest rest, so that a busy network thread cannot stop all work.
    const LONGEST_REST: f64 = 1.0;

    fn new(cores: f64, clock: Instant, used: Duration) -> Self {
        Self { cores, credit: cores * Self::BURST, clock, used }
    }

    /// How long to rest, given the time and all the CPU used so far.
    fn settle(&mut self, clock: Instant, used: Duration) -> Duration {
        let earned = clock.saturating_duration_since(self.clock).as_secs_f64() * self.cores;
        let spent = used.saturating_sub(self.used).as_secs_f64();
        self.credit = (self.credit + earned - spent).min(self.cores * Self::BURST);
        (self.clock, self.used) = (clock, used);
        Duration::from_secs_f64((-self.credit / self.cores).clamp(0.0, Self::LONGEST_REST))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_work_gets_its_share_and_one_burst() {
        let (start, step) = (Instant::now(), Duration::from_millis(5));
        let (mut allowance, mut clock, mut used) = (Allowance::new(0.25, start, Duration::ZERO), start, Duration::ZERO);
        while clock < start + Duration::from_secs(8) {
            (clock, used) = (clock + step, used + step);
            clock += allowance.settle(clock, used);
        }
        assert!((used.as_secs_f64() - 0.25 * 9.0).abs() < 0.01, "{used:?}");
    }
}
