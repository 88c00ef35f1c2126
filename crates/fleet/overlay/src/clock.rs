use std::ops::Add;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The unit of the protocol's timers.
pub const TICK: Duration = Duration::from_millis(500);

/// A reading of the driver's monotonic clock, counted from any origin: `Instant::ZERO + started.elapsed()`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Instant(Duration);

impl Instant {
    pub const ZERO: Self = Self(Duration::ZERO);

    /// The time that has passed since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

/// Counts the ticks that this process was awake for.
///
/// Timers count ticks rather than time. A pause of any length is one tick, so a process that was stopped or starved
/// does not take its own absence for the silence of its peers.
#[derive(Debug)]
pub struct Ticker {
    next: Instant,
    count: u64,
}

impl Ticker {
    pub fn new(now: Instant) -> Self {
        Self { next: now + TICK, count: 0 }
    }

    /// When the next tick is due.
    pub fn due(&self) -> Instant {
        self.next
    }

    /// The tick's number, from 1, if one is due.
    pub fn tick(&mut self, now: Instant) -> Option<u64> {
        (now >= self.next).then(|| {
            self.next = now + TICK;
            self.count += 1;
            self.count
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_one_tick() {
        let mut ticker = Ticker::new(Instant::ZERO);
        assert_eq!(ticker.tick(Instant::ZERO + TICK / 2), None);
        let later = Instant::ZERO + Duration::from_secs(3600);
        assert_eq!(ticker.tick(later), Some(1));
        assert_eq!(ticker.tick(later), None);
        assert_eq!(ticker.due(), later + TICK);
    }
}
