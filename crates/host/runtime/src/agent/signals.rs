use std::time::Duration;

use headwater_model::Failure;
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;

use crate::system::event_loop;

/// The signals that an agent heeds, from the moment that this is made.
pub(super) struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
    events: Runtime,
}

pub(super) enum Wake {
    Stop,
    Reload,
    Round,
}

impl Signals {
    pub(super) fn new() -> Result<Self, Failure> {
        let events = event_loop()?;
        let listen = |kind| {
            let listening = events.block_on(async { signal(kind) });
            listening.map_err(|error| Failure::trouble(format!("cannot listen for signals: {error}")))
        };
        Ok(Self {
            terminate: listen(SignalKind::terminate())?,
            interrupt: listen(SignalKind::interrupt())?,
            hangup: listen(SignalKind::hangup())?,
            events,
        })
    }

    /// Waits for a signal or for `news`, and no longer than `round`.
    pub(super) fn wait(&mut self, news: &Notify, round: Duration) -> Wake {
        self.events.block_on(async {
            tokio::select! {
                biased;
                _ = self.terminate.recv() => Wake::Stop,
                _ = self.interrupt.recv() => Wake::Stop,
                _ = self.hangup.recv() => Wake::Reload,
                _ = tokio::time::timeout(round, news.notified()) => Wake::Round,
            }
        })
    }
}
