//! What every member knows of a job, from the fleet's map.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use headwater_model::Timestamp;
use headwater_overlay::Id;
use serde::{Deserialize, Serialize};

use crate::context::earlier;
use crate::{Grid, Pane};

/// Tells a job, or a version of one, from every other that there has been.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(#[serde(with = "postcard::fixint::be")] pub(crate) u64);

impl Key {
    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self(Id::of(postcard::to_stdvec(value).expect("postcard represents what names a thing")).0 as u64)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    /// It stays when the job is replaced.
    pub created: Timestamp,
    /// Those whose windows can still be revised, oldest first.
    pub earlier: Vec<Arc<Version>>,
    pub latest: Arc<Version>,
}

/// One text of a job, with all that the protocol needs to know of its plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub number: u64,
    pub created: Timestamp,
    /// It takes over the results whose times are later than this.
    pub edge: Timestamp,
    /// Hosts read from this time on.
    pub start: Timestamp,
    pub grid: Grid,
    pub first_pane: Pane,
    pub first_frame: Pane,
    pub reach: Reach,
    /// How many panes, with its own, spoil a result if they were shed from. It is 0 for a job that sheds single rows.
    pub lookback: u32,
    pub cutting: Cutting,
    pub deadline: Duration,
    pub retain: Duration,
    /// The streams that it reads, and the jobs.
    pub streams: Vec<String>,
    pub inputs: Vec<String>,
    /// As they were written.
    pub options: BTreeMap<String, String>,
    pub sql: String,
    /// The client that asked for it.
    pub creator: String,
    /// Each result is a relation that takes the place of the last, and not more rows of a stream.
    pub is_relation: bool,
    /// What a host plans, and the columns of the result.
    pub draft: Bytes,
    pub schema: Bytes,
}

/// Which panes a result depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    /// Its own and those just before it: this many in all.
    Panes(u32),
    /// All so far.
    History,
    /// All so far, and it makes the results before it obsolete, so that some may be skipped.
    Total,
    /// As `Panes`, of joins that the hosts run. A host's rows go on giving results for `trailing` more panes.
    Joined { panes: u32, trailing: u32 },
}

/// How a host decides which pane a row is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cutting {
    /// By the time in the row, so a pane can be rebuilt from the logs.
    ByTime,
    /// By time, but only once, as when a row's time is that of its arrival.
    ByTimeOnce,
    /// A pane is whatever was read since the last. No row is late.
    BySlice,
}

impl Definition {
    const MOST_EARLIER: usize = 7;

    pub fn new(name: String, first: Version) -> Self {
        Self { name, created: first.created, earlier: Vec::new(), latest: Arc::new(first) }
    }

    pub fn replaced_by(&self, next: Version) -> Self {
        let is_wanted = |(version, end): &(&Arc<Version>, Option<Timestamp>)| {
            end.is_none_or(|end| end > earlier(next.created, version.retain))
        };
        let mut kept: Vec<_> = self.versions().filter(is_wanted).map(|(version, _)| version.clone()).collect();
        kept.drain(..kept.len().saturating_sub(Self::MOST_EARLIER));
        Self { name: self.name.clone(), created: self.created, earlier: kept, latest: Arc::new(next) }
    }

    pub fn key(&self) -> Key {
        Key::of(&(&self.name, self.created))
    }

    /// The member nearest to this is the job's master.
    pub fn topic(&self) -> Id {
        Id::of(&self.name)
    }

    /// Each version, with the edge at which the next takes over.
    pub(crate) fn versions(&self) -> impl Iterator<Item = (&Arc<Version>, Option<Timestamp>)> {
        let all = self.earlier.iter().chain([&self.latest]);
        all.clone().zip(all.skip(1).map(|next| Some(next.edge)).chain([None]))
    }
}

impl Version {
    /// The most panes in a window, in what is read back, and in what is retained.
    pub const MOST_PANES: i64 = 100_000;

    /// Whether its numbers are ones that arithmetic can bear.
    pub(crate) fn is_sound(&self) -> bool {
        let created = self.grid.pane_at(self.created);
        let is_near = |pane: Pane| pane.abs_diff(created) <= 3 * Self::MOST_PANES as u64;
        is_near(self.first_pane)
            && is_near(self.first_frame)
            && self.span().is_none_or(|span| (1..=Self::MOST_PANES).contains(&span))
            && self.retain.as_nanos() / self.grid.step() as u128 <= Self::MOST_PANES as u128
    }

    pub fn span(&self) -> Option<i64> {
        match self.reach {
            Reach::Panes(panes) | Reach::Joined { panes, .. } => Some(panes.into()),
            Reach::History | Reach::Total => None,
        }
    }

    /// How many panes a host still owes once it has left.
    pub(crate) fn trailing(&self) -> i64 {
        if let Reach::Joined { trailing, .. } = self.reach { trailing.into() } else { 0 }
    }

    pub fn can_rebuild(&self) -> bool {
        self.cutting == Cutting::ByTime
    }

    /// Whether a piece is of use however late it comes, since no result depends on the order of rows.
    pub(crate) fn takes_arrears(&self) -> bool {
        (self.reach, self.cutting) == (Reach::Total, Cutting::BySlice)
    }

    /// The first result that can still be revised. For what was read back, `retain` counts from the creation.
    pub(crate) fn horizon(&self, wall: Timestamp) -> Pane {
        match earlier(wall, self.retain) {
            limit if limit < self.created => self.first_pane,
            limit => self.grid.pane_at(limit),
        }
    }

    /// The first pane that a result within the horizon may need.
    pub fn oldest_needed(&self, wall: Timestamp) -> Pane {
        self.first_pane.max(self.horizon(wall) + 1 - self.span().unwrap_or(1))
    }
}
