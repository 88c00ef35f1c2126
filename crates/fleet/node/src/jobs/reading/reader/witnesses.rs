//! Tails that go on from a seal's positions, only to tell whether input has gone unread since.
//!
//! A host's join reads its logs again by time, and a search by time cannot tell a quiet stretch from a deleted file.

use headwater_model::{Failure, Problem, Tally, Timestamp};

use crate::Tail;
use crate::work::Turn;

#[derive(Default)]
pub(super) struct Witnesses {
    tails: Vec<Box<dyn Tail>>,
    has_more: bool,
}

impl Witnesses {
    /// The heartbeat of a tail that has yet to read what came since its position.
    const READING_BACK: Timestamp = Timestamp(i64::MIN);

    pub(super) fn add(&mut self, tail: Box<dyn Tail>) {
        self.tails.push(tail);
    }

    /// It holds every pane back, until all of them have been heard.
    pub(super) fn heartbeat(&self) -> Option<Timestamp> {
        (!self.tails.is_empty()).then_some(Self::READING_BACK)
    }

    pub(super) fn wake(&mut self) {
        self.has_more = !self.tails.is_empty();
    }

    pub(super) fn has_more(&self) -> bool {
        self.has_more
    }

    /// Reads a chunk and drops it. A tail that is done leaves only its gaps, since the join's own meets all the rest.
    pub(super) fn read(&mut self, tally: &mut Tally, turn: &mut Turn) -> Result<(), Failure> {
        let Some(tail) = self.tails.last_mut() else { return Ok(()) };
        self.has_more = tail.read()?.inspect(|chunk| turn.scanned(chunk)).is_some();
        if tail.heartbeat() != Some(Self::READING_BACK) {
            if let Some(gaps) = tail.take_tally().problems.remove(&Problem::Gap) {
                tally.note(Problem::Gap, gaps.count, gaps.first);
            }
            self.tails.pop();
            self.wake();
        }
        Ok(())
    }
}
