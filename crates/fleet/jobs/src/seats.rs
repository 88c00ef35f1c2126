//! Which hosts owe which panes to one version of a job.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use headwater_model::Timestamp;
use headwater_overlay::Id;
use headwater_rollup::State;

use crate::context::{Ring, earlier};
use crate::coverage::HostKey;
use crate::roster::{Roster, Tenure};
use crate::{Admits, Pane, Reach, Version};

/// A host that is back within this time, as after an upgrade, owes the panes in between if it can rebuild them.
pub(crate) const SHORT_ABSENCE: Duration = Duration::from_secs(300);

fn short_absence(version: &Version) -> Duration {
    match (version.can_rebuild(), version.span()) {
        (false, _) => Duration::ZERO,
        (true, Some(_)) => SHORT_ABSENCE,
        // One pane that expired unpaid would leave every later result incomplete.
        (true, None) => SHORT_ABSENCE.min(version.retain / 2),
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Seat {
    pub name: String,
    panes: Vec<Range<Pane>>,
    /// When its last tenure ended.
    left: Option<Timestamp>,
    /// It was dropped or timed out.
    pub is_dismissed: bool,
}

impl Seat {
    /// A host owes the panes that lie wholly within its tenures, and what is read back if it was there at the creation.
    ///
    /// One that left before the job was `founded` owes nothing. If it left since, a later version's windows lack its rows.
    pub(crate) fn of(name: &str, tenures: &[Tenure], version: &Version, founded: Timestamp, admits: &Admits) -> Self {
        let counts_from = founded.max(version.start).min(version.created);
        let has_rows = |Tenure { offering, until, .. }: &&Tenure| {
            let has = |stream: &String| offering.streams.contains(stream) && admits(stream, name, &offering.labels);
            until.is_none_or(|until| until > counts_from) && version.streams.iter().any(has)
        };
        let bridge = short_absence(version);
        let (mut panes, mut last_until) = (Vec::<Range<Pane>>::new(), None);
        for &Tenure { from, until, .. } in tenures.iter().filter(has_rows) {
            let end = until.map_or(Pane::MAX, |until| version.grid.pane_at(until).saturating_add(version.trailing()));
            match panes.last_mut() {
                Some(last) if Some(earlier(from, bridge)) <= last_until => last.end = end,
                _ if from <= version.created => panes.push(version.first_pane..end),
                _ => panes.push(version.grid.pane_at(from) + 1..end),
            }
            last_until = until;
        }
        let is_dismissed = tenures.last().is_some_and(|last| last.was_dismissed);
        Self { name: name.to_owned(), panes, left: last_until, is_dismissed }
    }

    /// When it left, if it would owe the panes since were it back now.
    fn absent_since(&self, version: &Version, wall: Timestamp) -> Option<Timestamp> {
        self.left.filter(|&left| version.can_rebuild() && left >= earlier(wall, short_absence(version)))
    }

    pub(crate) fn owes(&self, pane: Pane) -> bool {
        self.panes.iter().any(|panes| panes.contains(&pane))
    }

    /// The stretches of these that it owes.
    pub(crate) fn owed(&self, among: &Range<Pane>) -> impl Iterator<Item = Range<Pane>> {
        let shared = |panes: &Range<Pane>| panes.start.max(among.start)..panes.end.min(among.end);
        self.panes.iter().map(shared).filter(|shared| !shared.is_empty())
    }

    /// From the first pane that it owes to the last.
    pub(crate) fn extent(&self) -> Option<Range<Pane>> {
        Some(self.panes.first()?.start..self.panes.last()?.end)
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Seats {
    pub by_host: BTreeMap<HostKey, Seat>,
    /// Without the fleet's roster, nothing is complete.
    pub are_known: bool,
}

impl Seats {
    pub(crate) fn of(roster: &Roster, ring: &dyn Ring, version: &Version, founded: Timestamp, admits: &Admits) -> Self {
        let enrolled = roster.hosts.iter().map(|(name, tenures)| Seat::of(name, tenures, version, founded, admits));
        // A member whose record is still on its way may owe anything.
        let awaited = ring.hosts().filter(|host| host.state == State::Up && !roster.hosts.contains_key(&host.name));
        let everything = version.first_pane..Pane::MAX;
        let awaited =
            awaited.map(|host| Seat { name: host.name.clone(), panes: vec![everything.clone()], ..Seat::default() });
        let seats = enrolled.chain(awaited).filter(|seat| !seat.panes.is_empty());
        Self {
            by_host: seats.map(|seat| (HostKey::of(Id::of(&seat.name)), seat)).collect(),
            are_known: roster.is_known,
        }
    }

    /// The first pane that a host which has left would owe, if it were back in time.
    pub(crate) fn first_in_doubt(&self, version: &Version, wall: Timestamp) -> Pane {
        let departures = self.by_host.values().filter_map(|seat| seat.absent_since(version, wall));
        departures.min().map_or(Pane::MAX, |left| version.grid.pane_at(left))
    }

    /// Keeps the seat of a host that may be back in time, where its rows could change those that were given as final.
    pub(crate) fn kept_for_the_absent(mut self, version: &Version, wall: Timestamp) -> Self {
        let is_awaited = |seat: &&mut Seat| !seat.is_dismissed && seat.absent_since(version, wall).is_some();
        for seat in self.by_host.values_mut().filter(|_| version.reach == Reach::History).filter(is_awaited) {
            seat.panes.last_mut().into_iter().for_each(|last| last.end = Pane::MAX);
        }
        self
    }

    /// Whether such a seat is kept for a host whose time is up.
    pub(crate) fn is_kept_too_long(&self, version: &Version, wall: Timestamp) -> bool {
        let is_kept = |seat: &Seat| seat.left.is_some() && seat.extent().is_some_and(|owed| owed.end == Pane::MAX);
        version.reach == Reach::History
            && self.by_host.values().any(|seat| is_kept(seat) && seat.absent_since(version, wall).is_none())
    }

    pub(crate) fn owing(&self, pane: Pane) -> impl Iterator<Item = HostKey> {
        self.by_host.iter().filter(move |(_, seat)| seat.owes(pane)).map(|(&host, _)| host)
    }
}
