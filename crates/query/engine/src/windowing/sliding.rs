use std::ops::Range;
use std::sync::Arc;

use super::Gaps;
use super::incremental::Incremental;
use super::recomputed::Recomputed;
use super::timeline::Timeline;
use crate::operator::{Element, Origin, Source};
use crate::records::{Runs, Sorted};
use crate::saved::{Loader, Saver};
use crate::{Branch, Cut, Error, Grouping, Resources, Result, Step, Window, WindowSpan};

/// The most records that one step moves.
pub(super) const RECORDS_A_STEP: usize = 16 << 10;

pub(super) enum Slide {
    /// There is more to do: call again.
    Moving,
    /// The contents are those of the panes asked for, and can be read as a [`Source`].
    Arrived,
    /// They do not fit in memory this way.
    TooLarge,
}

/// The groups of one window.
pub(super) trait Contents: Source {
    /// Moves forward, to hold exactly these panes.
    fn slide_to(&mut self, panes: &Range<i64>, timeline: &Timeline) -> Result<Slide>;

    /// Takes note of a stretch that has been added to the timeline.
    fn extend(&mut self, _runs: &Runs) -> Result<()> {
        Ok(())
    }

    /// The bytes that it keeps uncompressed.
    fn size(&self) -> usize {
        0
    }

    /// The first pane after those held that has any record.
    fn next_pane(&self) -> Result<Option<i64>>;
}

/// Overlapping windows, in order of their ends.
pub(crate) struct Sliding {
    grouping: Arc<Grouping>,
    timeline: Timeline,
    resources: Resources,
    window: Window,
    gaps: Gaps,
    /// Those that are complete, and still to be given.
    windows: WindowSpan,
    contents: Box<dyn Contents>,
    phase: Phase,
}

#[derive(Clone, Copy)]
enum Phase {
    Sliding,
    Giving { has_rows: bool },
}

impl Sliding {
    pub(crate) fn new(
        branch: &Arc<Branch>,
        grouping: Arc<Grouping>,
        (window, windows): (Window, WindowSpan),
        gaps: Gaps,
        runs: Runs,
        resources: &Resources,
    ) -> Result<Self> {
        let timeline = Timeline::new(runs, window.panes(windows.last).end);
        let first_pane = window.panes(windows.first).start;
        let contents = Box::new(Incremental::new(branch.clone(), grouping.clone(), &timeline, first_pane, resources)?);
        let resources = resources.clone();
        Ok(Self { grouping, timeline, resources, window, gaps, windows, contents, phase: Phase::Sliding })
    }

    /// Adds the panes that complete the windows up to `last`.
    pub(crate) fn extend(&mut self, runs: Runs, last: i64) -> Result<()> {
        self.timeline.forget_before(self.window.panes(self.windows.first).start);
        self.contents.extend(&runs)?;
        self.timeline.extend(runs, self.window.panes(last).end);
        self.windows.last = last;
        Ok(())
    }

    pub(crate) fn size(&self) -> usize {
        self.contents.size()
    }

    /// Saves the panes of the windows to come. The table of groups is made again from those.
    pub(crate) fn save(&self, saver: &mut Saver) -> Result<()> {
        saver.put(&(self.windows, self.gaps))?;
        saver.put_records(self.timeline.from(self.window.panes(self.windows.first).start)?)
    }

    pub(crate) fn restore(branch: &Arc<Branch>, loader: &mut Loader, resources: &Resources) -> Result<Self> {
        let (Cut::Groups(grouping), Some(windowing)) = (&branch.cut, &branch.windowing) else {
            return Err(Error::ForeignSnapshot);
        };
        let (windows, gaps) = loader.take()?;
        let runs = Runs::new(vec![Sorted::Run(loader.take_run(resources)?)], grouping.clone(), resources)?;
        Self::new(branch, grouping.clone(), (windowing.window, windows), gaps, runs, resources)
    }

    fn slide(&mut self) -> Result<()> {
        match self.contents.slide_to(&self.window.panes(self.windows.first), &self.timeline)? {
            Slide::Moving => {}
            Slide::Arrived => self.phase = Phase::Giving { has_rows: false },
            Slide::TooLarge => {
                self.contents = Box::new(Recomputed::new(self.grouping.clone(), &self.resources));
            }
        }
        Ok(())
    }

    fn give(&mut self, has_rows: bool) -> Result<Element> {
        let end = self.window.end(self.windows.first);
        let train = match self.contents.next_train()? {
            None if !has_rows && self.gaps == Gaps::Filled => self.grouping.of_nothing()?,
            train => train,
        };
        if let Some(mut train) = train {
            self.phase = Phase::Giving { has_rows: true };
            train.instant = Some(end);
            return Ok(Element::Rows(Step::Bounds(self.window).apply(train)?));
        }
        let mut next = self.windows.first.saturating_add(1);
        if !has_rows && self.gaps == Gaps::Skipped {
            // One stray timestamp can leave years of empty windows. Jump them.
            next = self.contents.next_pane()?.map_or(i64::MAX, |pane| self.window.first_with(pane).max(next));
            next = next.min(self.windows.last.saturating_add(1));
        }
        (self.windows.first, self.phase) = (next, Phase::Sliding);
        Ok(Element::Heartbeat(end))
    }
}

impl Origin for Sliding {
    fn next(&mut self) -> Result<Option<Element>> {
        match self.phase {
            _ if self.windows.first > self.windows.last || self.windows.first == i64::MAX => Ok(Some(Element::End)),
            Phase::Sliding => self.slide().map(|()| None),
            Phase::Giving { has_rows } => self.give(has_rows).map(Some),
        }
    }
}
