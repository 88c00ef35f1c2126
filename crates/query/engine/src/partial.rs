//! What a worker sends towards the master, and how an inner node merges it.

use std::sync::Arc;

use headwater_cbt::{Merge, Run, RunWriter};
use headwater_model::Reservation;
use serde::{Deserialize, Serialize};

use crate::records::{Records, Runs, Sorted};
use crate::sorting::AddCounts;
use crate::{Cut, Resources, Result, WorkerPlan};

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

    /// What must travel for it to be rebuilt elsewhere.
    pub fn into_parts(self, resources: &Resources) -> Result<(Run, Option<WindowSpan>)> {
        Ok((self.records.into_run(resources)?, self.windows))
    }
}

impl Cut {
    pub(crate) fn merger(&self) -> Arc<dyn Merge> {
        match self {
            Self::Groups(grouping) => grouping.clone(),
            // Each of the rows has a key of its own, so they never meet.
            Self::Sorted(_) | Self::Rows { .. } => Arc::new(AddCounts),
        }
    }

    pub(crate) fn runs(&self, partials: Vec<Partial>, resources: &Resources) -> Result<Runs> {
        Runs::new(partials.into_iter().map(|partial| partial.records).collect(), self.merger(), resources)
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
        let limit = match &plan.cut {
            Cut::Groups(_) => None,
            Cut::Sorted(ordering) => ordering.limit,
            Cut::Rows { limit, .. } => *limit,
        };
        let (writer, _memory) = resources.run_writer()?;
        Ok(Self {
            windows: WindowSpan::union(partials.iter().map(|partial| partial.windows)),
            records: plan.cut.runs(partials, resources)?.from(&[])?,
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
