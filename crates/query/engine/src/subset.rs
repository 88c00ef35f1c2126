//! Which rows of the input can be left out so that the result loses rows, and none of its rows changes.

use crate::{Branch, Cut, Input, Plan, Root, Scope, Stage, Step};

impl Plan {
    /// Whether each result of a windowed plan depends only on the input within its window.
    pub fn is_within_windows(&self) -> bool {
        let is_per_window = |stage: &Stage| match stage {
            Stage::Sort(_, scope) => *scope == Scope::Window,
            other => matches!(other, Stage::Step(_)),
        };
        match &self.input {
            Input::Circuit(circuit) => circuit.is_local && self.stages.iter().all(is_per_window),
            _ => self.is_paned(),
        }
    }

    /// The scanned column that a column of the result repeats, if each row of the result depends only on input that has
    /// its value there. So it is a plain column or a grouping key, with no limit, rank or other aggregate above it.
    pub fn partitioning_column(&self, result_column: usize) -> Option<usize> {
        let branch = self.only_branch().filter(|branch| branch.root == Root::Scan(0))?;
        let at_cut = self.stages.iter().rev().try_fold(result_column, |column, stage| match stage {
            Stage::Step(step) => step.source_of(column),
            Stage::Sort(ordering, _) if ordering.limit.is_none() => Some(column),
            _ => None,
        })?;
        let after_steps = match &branch.cut {
            // The window's bounds come before the keys.
            Cut::Groups(grouping) if grouping.paned => grouping.keys.get(at_cut.checked_sub(2)?)?.as_column()?,
            Cut::Rows { limit: None, .. } => at_cut,
            _ => return None,
        };
        branch.source_of(after_steps, branch.steps.len())
    }
}

impl Branch {
    /// The scanned column by which rows are put into windows, if it is one.
    pub fn window_time(&self) -> Option<usize> {
        let windowing = self.windowing.as_ref()?;
        self.source_of(1 + windowing.time, windowing.after_steps)
    }

    /// The scanned column that a column repeats, after so many steps and a pane that is put in front there.
    fn source_of(&self, mut column: usize, steps: usize) -> Option<usize> {
        for place in (0..=steps).rev() {
            if let Some(step) = self.steps[..steps].get(place) {
                column = step.source_of(column)?;
            }
            if self.windowing.as_ref().is_some_and(|windowing| windowing.after_steps == place) {
                column = column.checked_sub(1)?;
            }
        }
        self.columns.get(column).copied()
    }
}

impl Step {
    /// The column of its input that a column of its output repeats.
    fn source_of(&self, column: usize) -> Option<usize> {
        match self {
            Self::Filter(_) | Self::Weigh => Some(column),
            Self::Project(expressions) => expressions.get(column)?.as_column(),
            Self::Unnest(lists) => Some(column).filter(|column| !lists.contains(column)),
            Self::Bounds(_) => column.checked_sub(2),
            Self::PaneBounds(_) => Some(column.checked_sub(2)? + 1),
            Self::Lookup(_) | Self::Shortlist(_) => None,
        }
    }
}
