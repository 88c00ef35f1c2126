//! What a worker sends towards the master, and how an inner node merges it.

use std::sync::Arc;

use headwater_cbt::{Merge, Run, RunWriter};
use headwater_model::{Reservation, Timestamp};
use serde::{Deserialize, Serialize};

use crate::records::{Records, Runs, Sorted};
use crate::sections::{EXTENTS, Sections};
use crate::sorting::AddCounts;
use crate::windowing::pane_key;
use crate::{Branch, Cut, Plan, Resources, Result, WorkerPlan};

/// The numbers of the first and the last window that holds a row, before any filter above the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowSpan {
    pub first: i64,
    pub last: i64,
}

impl WindowSpan {
    pub fn union(spans: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        let spans = spans.into_iter().flatten();
        spans.reduce(|a, b| Self { first: a.first.min(b.first), last: a.last.max(b.last) })
    }
}

/// The result of a worker half on some of a stream's rows. Clones share the blocks.
#[derive(Clone)]
pub struct Partial {
    pub(crate) records: Sorted,
    pub(crate) windows: Option<WindowSpan>,
}

impl Partial {
    /// The partial that another host took apart with [`Partial::into_parts`].
    pub fn from_parts(run: Run, windows: Option<WindowSpan>) -> Self {
        Self { records: Sorted::Run(run), windows }
    }

    /// The windows from the first that holds one of its rows to the last, if its plan is one chain.
    pub fn windows(&self) -> Option<WindowSpan> {
        self.windows
    }

    /// What must travel for it to be rebuilt elsewhere.
    pub fn into_parts(self, resources: &Resources) -> Result<(Run, Option<WindowSpan>)> {
        Ok((self.records.into_run(resources)?, self.windows))
    }

    /// Cuts it in two at an event time that [`Plan::closed_by`] gave: what is before, and the rest. Records that have
    /// no time are all before.
    pub fn split_at(self, half: &WorkerPlan, resources: &Resources, time: Timestamp) -> Result<(Self, Self)> {
        let windows = self.windows;
        let (before, rest) = half.split(vec![self], resources, time)?;
        Ok((Self::from_parts(before, windows), Self::from_parts(rest, windows)))
    }
}

impl Cut {
    pub(crate) fn merger(&self) -> Arc<dyn Merge> {
        match self {
            Self::Groups(grouping) => grouping.clone(),
            // Rows that are not sorted have keys of their own, so they never meet.
            Self::Sorted(_) | Self::Rows { .. } | Self::Timed { .. } => Arc::new(AddCounts),
        }
    }
}

impl Branch {
    /// The key that parts the records which are final at a time from the rest, if its keys begin with panes or times.
    fn key_at(&self, time: Timestamp) -> Option<Vec<u8>> {
        match (self.master_windowing(), &self.cut) {
            (Some(windowing), _) => Some(pane_key(windowing.window.panes(windowing.window.last_ended(time)).end)),
            (None, Cut::Timed { .. }) => Some(pane_key(time.0)),
            _ => None,
        }
    }
}

impl Plan {
    pub(crate) fn runs(&self, partials: Vec<Partial>, resources: &Resources) -> Result<Runs> {
        match &self.half {
            Some(half) => half.runs(partials, resources),
            None => Runs::new(Vec::new(), Arc::new(AddCounts), resources),
        }
    }
}

impl WorkerPlan {
    /// The branch that has a partial to itself, if there is one.
    fn lone_branch(&self) -> Option<&Branch> {
        self.branches.first().map(|branch| &**branch).filter(|branch| branch.section.is_none())
    }

    pub(crate) fn merger(&self) -> Arc<dyn Merge> {
        match self.lone_branch() {
            Some(branch) => branch.cut.merger(),
            None => Arc::new(Sections(self.branches.iter().map(|branch| branch.cut.merger()).collect())),
        }
    }

    pub(crate) fn runs(&self, partials: Vec<Partial>, resources: &Resources) -> Result<Runs> {
        Runs::new(partials.into_iter().map(|partial| partial.records).collect(), self.merger(), resources)
    }

    /// Merges partials into the records before a time, and the rest.
    pub(crate) fn split(&self, partials: Vec<Partial>, resources: &Resources, time: Timestamp) -> Result<(Run, Run)> {
        let bounds: Vec<_> = self.branches.iter().map(|branch| branch.key_at(time)).collect();
        let is_before =
            |branch: usize, key: &[u8]| bounds.get(branch).and_then(Option::as_ref).is_none_or(|bound| *key < **bound);
        let mut records = self.runs(partials, resources)?.from(&[])?;
        let ((mut before, _memory), (mut rest, _more_memory)) = (resources.run_writer()?, resources.run_writer()?);
        while let Some((key, value)) = records.current() {
            match key {
                _ if self.lone_branch().is_some() => {
                    if is_before(0, key) {
                        &mut before
                    } else {
                        &mut rest
                    }
                }
                [EXTENTS, ..] => {
                    rest.push(key, value)?;
                    &mut before
                }
                [section, own @ ..] if !is_before(usize::from(section - 1), own) => &mut rest,
                _ => &mut before,
            }
            .push(key, value)?;
            records.advance()?;
        }
        Ok((before.finish()?, rest.finish()?))
    }
}

/// Merges partials of disjoint rows into one, as a stream, a bounded step at a time.
pub struct Merger {
    records: Records,
    writer: RunWriter,
    windows: Option<WindowSpan>,
    /// The records still wanted.
    wanted: usize,
    _memory: Reservation,
}

impl Merger {
    const RECORDS_A_STEP: usize = 16 << 10;

    pub fn new(plan: &WorkerPlan, resources: &Resources, partials: Vec<Partial>) -> Result<Self> {
        // The least rows of the whole are among the least of each part. The same is not true of groups.
        let limit = plan.lone_branch().and_then(|branch| match &branch.cut {
            Cut::Groups(_) | Cut::Timed { .. } => None,
            Cut::Sorted(ordering) => ordering.limit,
            Cut::Rows { limit, .. } => *limit,
        });
        let (writer, _memory) = resources.run_writer()?;
        Ok(Self {
            windows: WindowSpan::union(partials.iter().map(|partial| partial.windows)),
            records: plan.runs(partials, resources)?.from(&[])?,
            writer,
            wanted: limit.unwrap_or(usize::MAX),
            _memory,
        })
    }

    /// Says whether there is more to merge.
    pub fn step(&mut self) -> Result<bool> {
        for _ in 0..Self::RECORDS_A_STEP {
            let Some((key, value)) = self.records.current().filter(|_| self.wanted > 0) else { return Ok(false) };
            self.writer.push(key, value)?;
            self.wanted -= 1;
            self.records.advance()?;
        }
        Ok(true)
    }

    pub fn finish(self) -> Result<Partial> {
        Ok(Partial::from_parts(self.writer.finish()?, self.windows))
    }
}
