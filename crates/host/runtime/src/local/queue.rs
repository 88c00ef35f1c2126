use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use headwater_model::{Reservation, lock};

use super::lanes::Delivered;
use super::watch::Watch;

/// Puts chunks back into the order of the input. It holds one for each lane at most.
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    room: u64,
}

struct State {
    waiting: BTreeMap<u64, (Delivered, Reservation)>,
    next: u64,
    lanes: usize,
    closed: bool,
}

pub(super) enum Taken {
    Chunk(Box<Delivered>, Reservation),
    NotYet,
    End,
    Failed,
}

impl Queue {
    pub(super) fn new(lanes: usize) -> Self {
        let state = State { waiting: BTreeMap::new(), next: 0, lanes, closed: false };
        Self { state: Mutex::new(state), changed: Condvar::new(), room: lanes as u64 }
    }

    fn when(&self, is_ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.changed
            .wait_while(lock(&self.state), |state| !state.closed && !is_ready(state))
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until the chunks before this one have been taken.
    pub(super) fn await_turn(&self, sequence: u64) {
        drop(self.when(|state| state.next >= sequence));
    }

    /// Says whether more are wanted.
    pub(super) fn put(&self, chunk: Delivered, memory: Reservation) -> bool {
        let mut state = self.when(|state| chunk.sequence < state.next + self.room);
        state.waiting.insert(chunk.sequence, (chunk, memory));
        self.changed.notify_all();
        !state.closed
    }

    pub(super) fn take(&self) -> Taken {
        let must_wait =
            |state: &mut State| !state.closed && state.lanes > 0 && !state.waiting.contains_key(&state.next);
        let waited = self.changed.wait_timeout_while(lock(&self.state), Watch::TICK, must_wait);
        let (mut state, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            return Taken::NotYet;
        }
        let next = state.next;
        state.next += 1;
        self.changed.notify_all();
        match state.waiting.remove(&next) {
            _ if state.closed => Taken::Failed,
            Some((chunk, memory)) => Taken::Chunk(Box::new(chunk), memory),
            None => Taken::End,
        }
    }

    pub(super) fn leave(&self, failed: bool) {
        let mut state = lock(&self.state);
        state.lanes -= 1;
        state.closed |= failed;
        self.changed.notify_all();
    }

    pub(super) fn close(&self) {
        lock(&self.state).closed = true;
        self.changed.notify_all();
    }
}
