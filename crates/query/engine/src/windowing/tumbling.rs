use std::sync::Arc;

use super::Gaps;
use super::panes::pane_numbers;
use crate::grouping::Groups;
use crate::operator::{Element, Origin, Source};
use crate::{Grouping, Result, Step, Train, Window, WindowSpan};

/// Windows that do not overlap. Each is one pane, so groups stream straight out of the records.
pub(crate) struct Tumbling {
    grouping: Arc<Grouping>,
    groups: Groups,
    window: Window,
    gaps: Gaps,
    /// Give each window its own trains and a heartbeat. Otherwise a train spans as many as fit.
    one_by_one: bool,
    /// The last window that must be given even if it holds no group.
    last_owed: Option<i64>,
    /// The window being given, and whether it has had a row.
    current: i64,
    has_rows: bool,
    unsent: Option<Train>,
}

impl Tumbling {
    pub(crate) fn new(
        grouping: Arc<Grouping>,
        groups: Groups,
        (window, windows): (Window, WindowSpan),
        gaps: Gaps,
        one_by_one: bool,
    ) -> Self {
        let owed = (gaps != Gaps::Skipped).then_some(windows);
        Self {
            grouping,
            groups,
            window,
            gaps,
            one_by_one: one_by_one || owed.is_some(),
            last_owed: owed.map(|span| span.last),
            current: owed.map_or(i64::MIN, |span| span.first),
            has_rows: false,
            unsent: None,
        }
    }

    fn rows(&mut self, mut train: Train, step: fn(Window) -> Step) -> Result<Option<Element>> {
        self.has_rows = true;
        train.instant = Some(self.window.end(self.current));
        Ok(Some(Element::Rows(step(self.window).apply(train)?)))
    }
}

impl Origin for Tumbling {
    fn next(&mut self) -> Result<Option<Element>> {
        if self.unsent.is_none() {
            self.unsent = self.groups.next_train()?;
        }
        if !self.one_by_one {
            let train = self.unsent.take().map(|train| Step::PaneBounds(self.window).apply(train)).transpose()?;
            return Ok(Some(train.map_or(Element::End, Element::Rows)));
        }
        let upcoming = self.unsent.as_ref().map(|train| pane_numbers(&train.columns[0])[0]);
        if let Some(train) = self.unsent.take_if(|_| upcoming <= Some(self.current)) {
            let len = pane_numbers(&train.columns[0]).partition_point(|&pane| pane <= self.current).max(1);
            self.unsent = (len < train.len).then(|| train.slice(len, train.len - len));
            return self.rows(train.slice(0, len), Step::PaneBounds);
        }
        let is_owed = self.last_owed.is_some_and(|last| self.current <= last);
        if !self.has_rows
            && is_owed
            && self.gaps == Gaps::Filled
            && let Some(train) = self.grouping.of_nothing()?
        {
            return self.rows(train, Step::Bounds);
        }
        if std::mem::take(&mut self.has_rows) || is_owed {
            self.current = self.current.saturating_add(1);
            return Ok(Some(Element::Heartbeat(self.window.end(self.current - 1))));
        }
        match upcoming {
            Some(pane) => self.current = pane,
            None => return Ok(Some(Element::End)),
        }
        Ok(None)
    }
}
