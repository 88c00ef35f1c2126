use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use headwater_model::{Failure, lock};
use headwater_node::{Agenda, Completion, CpuOptions, Usage, Work};
use rustix::time::{ClockId, clock_gettime};

use crate::metrics::{Counter, Metrics};
use crate::system::{cpu_time, now, spawn_planning};

/// A fixed number of threads that run a node's work in the order, and within the budget, of its [`Agenda`].
pub(super) struct Pool(Arc<Shared>);

struct Shared {
    agenda: Mutex<Agenda>,
    has_work: Condvar,
    /// One instant by both clocks, so that the agenda's time does not jump when the host's is set.
    started: (Instant, Duration),
    /// The CPU of live rows, of history, of other work, and of the threads between turns.
    spent: [Counter; 4],
}

impl Pool {
    pub(super) fn new(
        threads: usize,
        options: CpuOptions,
        metrics: &Metrics,
        done: impl Fn(Completion) + Clone + Send + 'static,
    ) -> Result<Self, Failure> {
        let started = (Instant::now(), Duration::from_nanos(now().0.unsigned_abs()));
        let agenda = Mutex::new(Agenda::new(options, threads, started.1, cpu_time()));
        let help = "CPU that the worker threads have used, by what for.";
        let spent = ["live", "history", "other", "scheduling"]
            .map(|purpose| metrics.counter("headwater_work_microseconds_total", help, &[("for", purpose)]));
        let shared = Arc::new(Shared { agenda, has_work: Condvar::new(), started, spent });
        for _ in 0..threads {
            let (shared, done) = (shared.clone(), done.clone());
            spawn_planning("worker", move || shared.work(done))?;
        }
        Ok(Self(shared))
    }

    pub(super) fn run(&self, work: Work) {
        self.0.agenda().add(self.0.now(), work);
        self.0.has_work.notify_one();
    }
}

impl Shared {
    fn agenda(&self) -> MutexGuard<'_, Agenda> {
        lock(&self.agenda)
    }

    fn now(&self) -> Duration {
        self.started.1 + self.started.0.elapsed()
    }

    fn work(&self, done: impl Fn(Completion)) {
        let (mut agenda, mut used) = (self.agenda(), thread_cpu_time());
        loop {
            let ready = match agenda.next(self.now()) {
                Ok(ready) => ready,
                Err(until) => {
                    let rest = until.map_or(Duration::MAX, |until| until.saturating_sub(self.now()));
                    agenda = self.has_work.wait_timeout(agenda, rest).unwrap_or_else(PoisonError::into_inner).0;
                    continue;
                }
            };
            if !agenda.is_idle() {
                self.has_work.notify_one();
            }
            drop(agenda);
            let mut lap = || {
                let before = std::mem::replace(&mut used, thread_cpu_time());
                used.saturating_sub(before)
            };
            let (scheduling, taken) = (lap(), ready.run(|_| lap()));
            let Usage { live, history, other } = taken.usage();
            for (counter, cpu) in self.spent.iter().zip([live, history, other, scheduling]) {
                counter.add((cpu.as_secs_f64() * 1e6).round() as u64);
            }
            agenda = self.agenda();
            if let Some(completion) = agenda.settle(self.now(), cpu_time(), taken) {
                // Handing it over may wait for the node's thread, which may be waiting to add work.
                drop(agenda);
                done(completion);
                agenda = self.agenda();
            }
        }
    }
}

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
