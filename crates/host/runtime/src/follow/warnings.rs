use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use headwater_model::{Hosts, Problem, Tally};
use headwater_node::{Ending, Pace};

use crate::Audience;
use crate::audience::MissingHosts;

/// How often a problem that goes on is reported again, and how long a host may be behind before that is one.
const PERIOD: Duration = Duration::from_secs(10);

/// Tells of each kind of problem at once, and from then on of how it has gone on, with a fresh example each time.
#[derive(Default)]
pub(super) struct Warnings {
    untold: Tally,
    kinds: BTreeSet<Problem>,
    keys: BTreeSet<String>,
    told_at: Option<Instant>,
    missing: MissingHosts,
    behind_since: Option<Instant>,
}

impl Warnings {
    pub(super) fn take(&mut self, news: &Ending, pace: &Pace, now: Instant, audience: &mut dyn Audience) {
        self.missing.note(&news.hosts, audience);
        self.behind_since = self.behind_since.or(Some(now)).filter(|_| !pace.behind.is_empty());
        if self.behind_since.take_if(|since| now - *since >= PERIOD).is_some() {
            let note = format!("results are waiting for {} to catch up with the logs", pace.behind.join(", "));
            audience.warn(&Ending { notes: vec![note], ..Ending::default() });
        }
        self.untold.merge(news.tally.clone());
        let known: Vec<String> = self.untold.missed_keys().filter(|key| !self.is_new_key(key)).cloned().collect();
        self.untold.wider.retain(|key, _| !known.contains(key));
        let is_new = news.tally.problems.keys().any(|problem| !self.kinds.contains(problem));
        if is_new || self.told_at.is_none_or(|told| now - told >= PERIOD) {
            self.flush(now, audience);
        }
    }

    fn is_new_key(&self, key: &str) -> bool {
        const MOST_KEYS: usize = 1000;
        self.keys.len() < MOST_KEYS && !self.keys.contains(key)
    }

    pub(super) fn flush(&mut self, now: Instant, audience: &mut dyn Audience) {
        if !self.untold.problems.is_empty() || self.untold.missed_keys().next().is_some() {
            self.keys.extend(self.untold.missed_keys().cloned());
            self.kinds.extend(self.untold.problems.keys().cloned());
            audience.warn(&Ending {
                tally: std::mem::take(&mut self.untold),
                hosts: Hosts::default(),
                notes: Vec::new(),
            });
            self.told_at = Some(now);
        }
    }
}
