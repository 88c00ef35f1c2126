//! How much load must go, as load and capacity change.

use std::time::Duration;

/// How things stand on a host, for the jobs that may shed.
#[derive(Clone, Copy, Debug)]
pub struct Strain {
    /// The cores that they would need if they shed nothing, and that they can have.
    pub load: f64,
    pub capacity: f64,
    /// The most that any of them is behind, as a multiple of its [patience](crate::Qos::patience).
    pub lag: f64,
}

/// Sheds more as soon as it must, and less only once that has been enough for a while.
#[derive(Clone, Debug)]
pub struct Controller {
    /// The share of the load that is shed.
    share: f64,
    /// Since when less would have done, and the most that was needed in that time.
    easing: Option<(Duration, f64)>,
    /// How long less must do. It doubles whenever easing turns out to have been too soon.
    hold: Duration,
    eased_at: Option<Duration>,
}

impl Default for Controller {
    fn default() -> Self {
        Self { share: 0.0, easing: None, hold: Self::SHORTEST_HOLD, eased_at: None }
    }
}

impl Controller {
    /// The share of the capacity that it aims to use. The rest works off what has piled up.
    const HEADROOM: f64 = 0.85;
    /// A spike that leaves every job less far behind than this is ridden out.
    const LEAST_LAG: f64 = 0.2;
    /// A change of less than this in the share that is kept is noise.
    const DEAD_BAND: f64 = 0.1;
    const SHORTEST_HOLD: Duration = Duration::from_millis(500);
    const LONGEST_HOLD: Duration = Duration::from_secs(16);
    /// A need that is back within this time of easing never really went.
    const REBOUND: Duration = Duration::from_secs(20);
    /// A need counts as back if the share must rise by more than this.
    const LEAP: f64 = 0.25;

    /// The cores that drops must save.
    pub fn update(&mut self, now: Duration, strain: Strain) -> f64 {
        let needed = self.needed(strain);
        let band = Self::DEAD_BAND * (1.0 - self.share);
        let since_easing = self.eased_at.map(|then| now.saturating_sub(then));
        if needed > self.share + band {
            self.hold = match since_easing {
                Some(time) if time < Self::REBOUND && needed > self.share + Self::LEAP => 2 * self.hold,
                _ => self.hold,
            };
            (self.share, self.easing, self.eased_at) = (needed, None, None);
        } else if needed < self.share - band || needed == 0.0 && self.share > 0.0 {
            // A job that is behind reads through the calm after a spike in an instant, and would shed all of that.
            let is_over = needed == 0.0 && self.hold == Self::SHORTEST_HOLD;
            let earlier = self.easing.filter(|_| !is_over);
            let (since, most) = earlier.map_or((now, needed), |(since, most)| (since, most.max(needed)));
            self.easing = Some((since, most));
            if is_over || now.saturating_sub(since) >= self.hold {
                (self.share, self.easing, self.eased_at) = (most, None, Some(now));
            }
        } else {
            self.easing = None;
        }
        if since_easing.is_some_and(|time| time >= Self::REBOUND) && self.easing.is_none() {
            self.hold = Self::SHORTEST_HOLD;
        }
        self.hold = self.hold.min(Self::LONGEST_HOLD);
        self.share * strain.load
    }

    fn needed(&self, Strain { load, capacity, lag }: Strain) -> f64 {
        let is_overloaded = match self.share > 0.0 {
            true => load > Self::HEADROOM * capacity,
            false => load > capacity && lag >= Self::LEAST_LAG,
        };
        // Beyond a job's patience, it gives up more the further it is behind, and at twice that, all that it may.
        let usable = Self::HEADROOM * capacity * (2.0 - lag).clamp(0.0, 1.0);
        if is_overloaded && load > 0.0 { 1.0 - usable / load } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share shed at each quarter of a second, with a capacity of 1 and a patience of 4 s.
    fn shares(ticks: u32, load_at: impl Fn(u32) -> f64) -> Vec<f64> {
        let (mut controller, mut backlog) = (Controller::default(), 0f64);
        let tick = |tick: u32| {
            let strain = Strain { load: load_at(tick), capacity: 1.0, lag: backlog / 4.0 };
            let saved = controller.update(Duration::from_millis(250) * tick, strain);
            backlog = (backlog + (strain.load - saved - 1.0) / 4.0).max(0.0);
            assert!(backlog < 8.0, "it fell behind at {tick}");
            saved / strain.load
        };
        (0..ticks).map(tick).collect()
    }

    fn changes(shares: &[f64]) -> usize {
        shares.array_windows().filter(|[one, next]| (one - next).abs() > 1e-9).count()
    }

    #[test]
    fn it_sheds_for_as_long_as_a_spike_lasts() {
        let shares = shares(120, |tick| if (20..80).contains(&tick) { 5.0 } else { 0.5 });
        assert!(shares[..20].iter().chain(&shares[80..]).all(|&share| share == 0.0));
        assert!(shares[21..80].iter().all(|share| (0.8..0.85).contains(share)));
    }

    #[test]
    fn it_stops_at_once_though_a_rate_was_measured_across_the_end_of_the_spike() {
        let mut controller = Controller::default();
        // A job that is behind gives these readings within a few milliseconds.
        let saved =
            [5.0, 1.7, 0.3].map(|load| controller.update(Duration::ZERO, Strain { load, capacity: 1.0, lag: 0.5 }));
        assert_eq!(saved.map(|cores| cores > 0.0), [true, true, false]);
    }

    #[test]
    fn a_brief_spike_is_ridden_out() {
        assert_eq!(changes(&shares(40, |tick| if (10..12).contains(&tick) { 2.0 } else { 0.5 })), 0);
    }

    #[test]
    fn neither_noise_nor_bursts_make_it_oscillate() {
        let noise = |tick: u32| 0.92 + f64::from(tick * 7 % 17) / 100.0;
        let bursts = |tick: u32| if tick % 16 < 8 { 4.0 } else { 0.3 };
        assert_eq!(changes(&shares(600, |tick| 3.0 * noise(tick))[100..]), 0);
        assert!(changes(&shares(2000, |tick| 1.02 * noise(tick))) <= 2);
        assert_eq!(changes(&shares(600, bursts)[100..]), 0);
    }
}
