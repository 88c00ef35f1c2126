//! Trails whose files are gone, kept in case a copy turns up.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::Lost;
use super::entry::Identity;
use super::position::Trail;
use crate::Loss;

/// How long a copy has to turn up before a gap is reported.
const GRACE: Duration = Duration::from_secs(1);
/// How long, and how many, orphans are remembered.
const MEMORY: Duration = Duration::from_secs(600);
const MOST_ORPHANS: usize = 50_000;

pub(super) struct Orphan {
    pub trail: Trail,
    /// The file that it was in, unless that now holds something else.
    pub file: Option<Identity>,
    /// Its file was read to the end after it was deleted.
    pub is_drained: bool,
    /// Its file was gone when a position was restored, perhaps only because devices have new numbers.
    pub is_restored: bool,
    /// What to report if nothing continues it.
    pub gap: Option<String>,
}

#[derive(Default)]
pub(super) struct Orphans {
    by_trail: BTreeMap<u64, (Duration, Orphan)>,
    /// By the first line's hash and the family.
    openings: BTreeSet<(u32, u64, u64)>,
    unreported: VecDeque<(Duration, u64)>,
    remembered: VecDeque<(Duration, u64)>,
    /// Files that went before they had a trail: since when, the family, and what to report.
    unseen: VecDeque<(Duration, u64, Lost)>,
}

impl Orphans {
    pub(super) fn len(&self) -> usize {
        self.by_trail.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Orphan> {
        self.by_trail.values().map(|(_, orphan)| orphan)
    }

    pub(super) fn add(&mut self, orphan: Orphan, elapsed: Duration) {
        let trail = &orphan.trail;
        self.openings.insert((trail.fingerprint.opening(), trail.family, trail.id));
        self.unreported.push_back((elapsed, trail.id));
        self.by_trail.insert(trail.id, (elapsed, orphan));
    }

    pub(super) fn add_unseen(&mut self, name: Arc<str>, family: u64, why: String, elapsed: Duration) {
        self.unseen.push_back((elapsed, family, Lost { name, line: 0, loss: Loss::Gap(why) }));
    }

    /// A new rotated file accounts for one of its log's that went unseen.
    pub(super) fn excuse(&mut self, family: u64) {
        if let Some(at) = self.unseen.iter().position(|unseen| unseen.1 == family) {
            self.unseen.remove(at);
        }
    }

    pub(super) fn take(&mut self, trail: u64) -> Option<Orphan> {
        let (_, orphan) = self.by_trail.remove(&trail)?;
        self.openings.remove(&(orphan.trail.fingerprint.opening(), orphan.trail.family, trail));
        Some(orphan)
    }

    /// Those with the same first line: the family's, and a few others.
    pub(super) fn alike(&self, opening: u32, family: u64) -> impl Iterator<Item = &Orphan> {
        super::identify::alike(&self.openings, opening, family, 0..=u64::MAX)
            .filter_map(|trail| Some(&self.by_trail.get(&trail)?.1))
    }

    pub(super) fn next_report(&self) -> Option<Duration> {
        let firsts = self.unreported.front().map(|it| it.0).into_iter().chain(self.unseen.front().map(|it| it.0));
        firsts.min().map(|since| since + GRACE)
    }

    pub(super) fn may_report(&self) -> bool {
        let has_gap = |(_, trail): &(Duration, u64)| self.by_trail.get(trail).is_some_and(|(_, it)| it.gap.is_some());
        !self.unseen.is_empty() || self.unreported.iter().any(has_gap)
    }

    pub(super) fn expire(&mut self, elapsed: Duration, lost: &mut Vec<Lost>) {
        lost.extend(std::iter::from_fn(|| self.unseen.pop_front_if(|it| it.0 + GRACE <= elapsed)).map(|it| it.2));
        while let Some((since, trail)) = self.unreported.pop_front_if(|(since, _)| *since + GRACE <= elapsed) {
            if let Some((_, orphan)) = self.by_trail.get_mut(&trail).filter(|known| known.0 == since) {
                let name = orphan.trail.name.clone();
                lost.extend(orphan.gap.take().map(|why| Lost { name, line: 0, loss: Loss::Gap(why) }));
                self.remembered.push_back((since, trail));
            }
        }
        while let Some(&(since, trail)) = self.remembered.front() {
            if since + MEMORY > elapsed && self.remembered.len() <= MOST_ORPHANS {
                break;
            }
            self.remembered.pop_front();
            if self.by_trail.get(&trail).is_some_and(|known| known.0 == since) {
                self.take(trail);
            }
        }
    }
}
