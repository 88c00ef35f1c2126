//! Gathers the small seals of all jobs, so that those which come together cost the disk one write.

use std::time::Duration;

use headwater_jobs::{Chore, Task};
use headwater_rollup::{Id, Instant};

/// The longest that a seal waits for the jobs that are still reading.
const PATIENCE: Duration = Duration::from_millis(5);
const MOST_TOGETHER: usize = 32;

/// Each job has at most one reading and one seal under way for each of its versions.
#[derive(Default)]
pub(super) struct Seals {
    reading: Vec<Task>,
    /// Each with when it came.
    waiting: Vec<(Task, Chore, Instant)>,
    writing: Vec<Task>,
}

impl Seals {
    pub(super) fn reading_began(&mut self, task: Task) {
        self.reading.push(task);
    }

    pub(super) fn work_ended(&mut self, task: Task) {
        self.reading.retain(|reading| *reading != task);
    }

    pub(super) fn add(&mut self, task: Task, seal: Chore, now: Instant) {
        self.waiting.push((task, seal, now));
    }

    pub(super) fn cancel(&mut self, job: Id) {
        self.reading.retain(|task| task.job != job);
        self.waiting.retain(|(task, ..)| task.job != job);
    }

    /// When the next write is to begin. Seals that come during one wait for its end.
    pub(super) fn due(&self) -> Option<Instant> {
        let &(.., came) = self.waiting.first().filter(|_| self.writing.is_empty())?;
        Some(if self.reading.is_empty() { came } else { came + PATIENCE })
    }

    /// The seals of the next write, if that is due, and the task of the first.
    pub(super) fn begin_write(&mut self, now: Instant) -> Option<(Task, Vec<Chore>)> {
        self.due().filter(|&due| due <= now)?;
        let is_lasting = self.waiting.first()?.1.is_lasting_seal();
        let together = self.waiting.extract_if(.., |(_, seal, _)| seal.is_lasting_seal() == is_lasting);
        let seals;
        (self.writing, seals) = together.take(MOST_TOGETHER).map(|(task, seal, _)| (task, seal)).unzip();
        Some((*self.writing.first()?, seals))
    }

    /// The tasks of the write that has ended.
    pub(super) fn end_write(&mut self) -> Vec<Task> {
        std::mem::take(&mut self.writing)
    }
}
