//! What the hosts tell the client of a followed query, for it to know when to ask again.

use std::time::Duration;

use headwater_model::Timestamp;
use serde::{Deserialize, Serialize};

/// How far some hosts have come with a followed stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace {
    /// No row before this time is still to come. It is `None` once all input has ended.
    pub heartbeat: Option<Timestamp>,
    /// Some of the hosts that have more to read already. A quiet host is not one of them.
    pub behind: Vec<String>,
    /// How far the heartbeat is from the end of a window, if nothing comes out before that.
    pub(super) until_due: Option<Duration>,
}

impl Pace {
    const MOST_NAMED: usize = 20;

    /// That of no input at all, which holds nothing up.
    pub(crate) const ENDED: Self = Self { heartbeat: None, behind: Vec::new(), until_due: None };

    /// How long to wait before the next round. Even a long window is read as it fills, a second's worth at a time.
    pub fn pause(&self) -> Duration {
        let [margin, shortest, usual, longest] = [10, 50, 200, 1000].map(Duration::from_millis);
        match self.until_due {
            _ if !self.behind.is_empty() => Duration::ZERO,
            Some(time) => (time.min(longest) + margin).max(shortest),
            None => usual,
        }
    }

    pub(crate) fn merge(mut self, other: Self) -> Self {
        let slowest = [&self, &other].map(|pace| Some((pace.heartbeat?, pace.until_due))).into_iter().flatten().min();
        self.until_due = slowest.and_then(|(_, until_due)| until_due);
        self.heartbeat = self.heartbeat.into_iter().chain(other.heartbeat).min();
        self.behind.extend(other.behind);
        self.behind.sort();
        self.behind.truncate(Self::MOST_NAMED);
        self
    }
}

impl Default for Pace {
    fn default() -> Self {
        Self::ENDED
    }
}
