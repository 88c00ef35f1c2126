//! Gathers the small seals of all jobs, so that those which come together cost the disk one write.

use std::time::Duration;

use headwater_rollup::Instant;

/// The longest that a seal waits for the jobs that are still reading.
const PATIENCE: Duration = Duration::from_millis(5);
const MOST_TOGETHER: usize = 32;

struct Waiting<Task, Seal> {
    task: Task,
    seal: Seal,
    /// Such a seal would keep the space of the others in its file in use.
    is_lasting: bool,
    came: Instant,
}

/// Each job has at most one reading and one seal under way for each of its versions.
pub(super) struct Seals<Task, Seal> {
    reading: Vec<Task>,
    waiting: Vec<Waiting<Task, Seal>>,
    writing: Vec<Task>,
}

impl<Task: Copy + PartialEq, Seal> Seals<Task, Seal> {
    pub(super) fn new() -> Self {
        Self { reading: Vec::new(), waiting: Vec::new(), writing: Vec::new() }
    }

    pub(super) fn reading_began(&mut self, task: Task) {
        self.reading.push(task);
    }

    pub(super) fn work_ended(&mut self, task: Task) {
        self.reading.retain(|reading| *reading != task);
    }

    pub(super) fn add(&mut self, task: Task, seal: Seal, is_lasting: bool, now: Instant) {
        self.waiting.push(Waiting { task, seal, is_lasting, came: now });
    }

    pub(super) fn cancel(&mut self, is_cancelled: impl Fn(&Task) -> bool) {
        self.reading.retain(|task| !is_cancelled(task));
        self.waiting.retain(|waiting| !is_cancelled(&waiting.task));
    }

    /// When the next write is to begin. Seals that come during one wait for its end.
    pub(super) fn due(&self) -> Option<Instant> {
        let came = self.waiting.first().filter(|_| self.writing.is_empty())?.came;
        Some(if self.reading.is_empty() { came } else { came + PATIENCE })
    }

    /// The seals of the next write, if that is due, and the task of the first.
    pub(super) fn begin_write(&mut self, now: Instant) -> Option<(Task, Vec<Seal>)> {
        self.due().filter(|&due| due <= now)?;
        let is_lasting = self.waiting.first()?.is_lasting;
        let together = self.waiting.extract_if(.., |waiting| waiting.is_lasting == is_lasting);
        let seals;
        (self.writing, seals) = together.take(MOST_TOGETHER).map(|waiting| (waiting.task, waiting.seal)).unzip();
        Some((*self.writing.first()?, seals))
    }

    /// The tasks of the write that has ended.
    pub(super) fn end_write(&mut self) -> Vec<Task> {
        std::mem::take(&mut self.writing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Instant = Instant::ZERO;

    #[test]
    fn lasting_seals_are_written_apart_from_the_others_and_none_is_left_behind() {
        let mut seals = Seals::new();
        (0..68).for_each(|task| seals.add(task, task, task % 2 == 1, NOW));
        let every_other = |tasks: std::ops::Range<i32>| Vec::from_iter(tasks.step_by(2));
        for tasks in [0..64, 1..64, 64..68, 65..68].map(every_other) {
            assert_eq!(seals.begin_write(NOW), Some((tasks[0], tasks.clone())));
            assert_eq!((seals.begin_write(NOW), seals.end_write()), (None, tasks));
        }
        assert_eq!(seals.due(), None);
    }

    #[test]
    fn a_seal_waits_a_little_for_a_job_that_is_reading_until_that_ends_or_is_cancelled() {
        let mut seals = Seals::new();
        [1, 2].into_iter().for_each(|task| seals.reading_began(task));
        [0, 2].into_iter().for_each(|task| seals.add(task, task, false, NOW));
        seals.work_ended(1);
        assert_eq!((seals.due(), seals.begin_write(NOW)), (Some(NOW + PATIENCE), None));
        seals.cancel(|&task| task == 2);
        assert_eq!(seals.begin_write(NOW), Some((0, vec![0])));
    }
}
