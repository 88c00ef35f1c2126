//! The messages that wait for a sink.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use headwater_model::{Budget, Reservation, Size, lock};
use headwater_remote::one_line;
use serde::{Deserialize, Serialize};

use crate::mark::Mark;
use crate::message::Message;

/// How one job's delivery stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    /// All before it has been delivered or given up.
    pub(crate) mark: Mark,
    pub(crate) given_up: u64,
    /// Why the latest was.
    pub(crate) loss: Option<String>,
    #[serde(skip)]
    pub(crate) waiting: usize,
    /// Why the latest attempt failed, if it did.
    #[serde(skip)]
    trouble: Option<String>,
    /// Why no frames come, if following the job keeps failing.
    #[serde(skip)]
    unfollowed: Option<String>,
}

impl Standing {
    pub(crate) fn failure(&self) -> Option<&str> {
        self.trouble.as_deref().or(self.unfollowed.as_deref())
    }
}

struct Entry {
    message: Arc<Message>,
    /// For when this message has left the queue.
    mark: Mark,
    since: Instant,
}

impl Entry {
    fn memory(&self) -> usize {
        size_of::<Self>() + self.message.identity.len() + self.message.body.capacity() + self.mark.alerts.memory()
    }
}

struct State {
    entries: VecDeque<Entry>,
    memory: Reservation,
    standing: Standing,
    is_closed: bool,
}

/// A queue between one composer and one courier, within a bound and within the budget.
///
/// When it is full and the sink takes messages, the composer waits, and the job keeps its frames meanwhile. When it is
/// full and the sink fails, the oldest message is given up.
pub(crate) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    bound: usize,
}

impl Queue {
    pub(crate) fn new(standing: Standing, bound: usize, budget: &Budget) -> Self {
        let memory = budget.empty_reservation("a sink's queue");
        let state = Mutex::new(State { entries: VecDeque::new(), memory, standing, is_closed: false });
        Self { state, changed: Condvar::new(), bound }
    }

    pub(crate) fn bound(&self) -> usize {
        self.bound
    }

    pub(crate) fn standing(&self) -> Standing {
        let state = lock(&self.state);
        Standing { waiting: state.entries.len(), ..state.standing.clone() }
    }

    pub(crate) fn push(&self, message: Message, mark: Mark) {
        let entry = Entry { message: Arc::new(message), mark, since: Instant::now() };
        let (size, mut state) = (entry.memory(), lock(&self.state));
        while !state.is_closed {
            let wanted = state.memory.bytes() + size;
            // One message may pass the bound by its mark, which has a bound of its own.
            if (wanted <= self.bound || state.entries.is_empty()) && state.memory.resize(wanted).is_ok() {
                state.entries.push_back(entry);
                return self.changed.notify_all();
            }
            if state.entries.is_empty() {
                state.standing.mark = entry.mark;
                return state.note_loss("the agent had no memory for it");
            }
            if state.standing.trouble.is_some() {
                state.pop();
                state.note_loss(&format!("the queue of {} was full", Size(self.bound)));
            } else {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    /// Moves the mark on, behind the messages that wait.
    pub(crate) fn pass(&self, mark: Mark) {
        let state = &mut *lock(&self.state);
        let Some(last) = state.entries.back_mut() else { return state.standing.mark = mark };
        // An older mark is as true. It only makes a successor go over more frames.
        if state.memory.resize(state.memory.bytes() - last.mark.alerts.memory() + mark.alerts.memory()).is_ok() {
            last.mark = mark;
        }
    }

    /// Counts something that never entered the queue.
    pub(crate) fn note_loss(&self, reason: &str) {
        lock(&self.state).note_loss(reason);
    }

    /// Says why the job cannot be followed, or that it can. Gives whether that is news.
    pub(crate) fn note_following(&self, failure: Option<&str>) -> bool {
        let failure = failure.map(|failure| one_line(&format!("cannot follow the job: {failure}")));
        let is_failing = failure.is_some();
        std::mem::replace(&mut lock(&self.state).standing.unfollowed, failure).is_some() != is_failing
    }

    /// The oldest message, if one comes in time. It stays in the queue until it is settled.
    pub(crate) fn front(&self, wait: Duration) -> Option<Arc<Message>> {
        let is_idle = |state: &mut State| state.entries.is_empty() && !state.is_closed;
        let waited = self.changed.wait_timeout_while(lock(&self.state), wait, is_idle);
        let state = waited.unwrap_or_else(PoisonError::into_inner).0;
        state.entries.front().map(|entry| entry.message.clone())
    }

    /// Takes a message out, as delivered or else as given up for a reason.
    pub(crate) fn settle(&self, message: &Arc<Message>, loss: Option<&str>) {
        let mut state = lock(&self.state);
        state.standing.trouble = None;
        if state.entries.front().is_some_and(|entry| Arc::ptr_eq(&entry.message, message)) {
            state.pop();
            loss.inspect(|reason| state.note_loss(reason));
        }
        self.changed.notify_all();
    }

    /// Notes a failed attempt, and gives up the messages that have waited for longer than `patience`.
    pub(crate) fn fail(&self, reason: &str, patience: Duration) {
        let mut state = lock(&self.state);
        state.standing.trouble = Some(one_line(reason));
        while state.entries.front().is_some_and(|entry| entry.since.elapsed() > patience) {
            state.pop();
            state.note_loss("it had waited for give_up_after");
        }
        self.changed.notify_all();
    }

    /// Wakes whoever waits, for good.
    pub(crate) fn close(&self) {
        lock(&self.state).is_closed = true;
        self.changed.notify_all();
    }
}

impl State {
    fn pop(&mut self) {
        if let Some(entry) = self.entries.pop_front() {
            // Shrinking cannot fail.
            let _ = self.memory.resize(self.memory.bytes() - entry.memory());
            self.standing.mark = entry.mark;
        }
    }

    fn note_loss(&mut self, reason: &str) {
        self.standing.given_up = self.standing.given_up.saturating_add(1);
        self.standing.loss = Some(one_line(reason));
    }
}
