//! The two halves of a plan, while they are being built.

use std::sync::Arc;

use arrow::array::RecordBatch;
use headwater_engine::{Branch, Cut, Input, Root, Scope, Stage, Step, Window, Windowing};

use super::Result;
use super::conditions::codec_of;
use super::layout::Layout;
use crate::SqlError;

#[derive(Default)]
pub(super) struct Halves {
    /// What the worker half reads, and which columns of that.
    pub(super) root: Option<(Root, Vec<usize>)>,
    steps: Vec<Step>,
    pub(super) windowing: Option<Windowing>,
    /// The window was written in brackets.
    pub(super) bracketed: bool,
    /// Where the master's rows come from. Until that is settled, operators go to the workers.
    start: Option<Start>,
    stages: Vec<Stage>,
    pub(super) rows: Rows,
}

enum Start {
    Cut(Cut),
    Constant(RecordBatch),
}

/// How the rows at the top of the plan so far stand to its window.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Rows {
    /// They are in no window, or no longer come window by window.
    #[default]
    Plain,
    /// Each has its pane in front, on the workers.
    InPanes(Window),
    /// They come window by window on the master, with a heartbeat after each.
    InWindows(Window),
}

impl Halves {
    pub(super) fn on_workers(&self) -> bool {
        self.start.is_none()
    }

    pub(super) fn step(&mut self, step: Step) {
        if self.on_workers() { self.steps.push(step) } else { self.stages.push(Stage::Step(step)) }
    }

    pub(super) fn stage(&mut self, stage: Stage) {
        if stage.waits_for_the_end() {
            self.rows = Rows::Plain;
        }
        self.stages.push(stage);
    }

    pub(super) fn start_window(&mut self, time: usize, window: Window, bracketed: bool) {
        let after_steps = self.steps.len();
        self.windowing = Some(Windowing { after_steps, time, window, every_window: false, leaders: None });
        (self.rows, self.bracketed) = (Rows::InPanes(window), bracketed);
    }

    pub(super) fn cut(&mut self, cut: Cut) {
        if let Rows::InPanes(window) = self.rows {
            self.rows = Rows::InWindows(window);
        }
        self.start = Some(Start::Cut(cut));
    }

    /// Sends the rows to the master as they are, unless they are there already.
    pub(super) fn gather(&mut self, layout: &Layout, limit: Option<usize>) -> Result<()> {
        if self.on_workers() {
            self.cut(Cut::Rows { codec: codec_of(layout.types())?, limit });
        }
        Ok(())
    }

    pub(super) fn start_from(&mut self, rows: RecordBatch) {
        self.start = Some(Start::Constant(rows));
    }

    /// The scope of an operator that, as written, keeps windows apart or does not.
    pub(super) fn scope(&self, keeps_windows_apart: bool) -> Scope {
        match self.rows {
            Rows::InPanes(_) | Rows::InWindows(_) if self.bracketed || keeps_windows_apart => Scope::Window,
            _ => Scope::Whole,
        }
    }

    /// Of a chain that has nothing but steps.
    pub(super) fn into_steps(self) -> (Option<(Root, Vec<usize>)>, Vec<Step>) {
        (self.root, self.steps)
    }

    /// For each of so many columns at the end of the workers' steps, the one that it was at their start, if it is one.
    pub(super) fn origins(&self, width: usize) -> Vec<Option<usize>> {
        let before = |column: usize, step: &Step| match step {
            Step::Project(expressions) => expressions.get(column)?.as_column(),
            Step::Filter(_) | Step::Shortlist(_) => Some(column),
            Step::Unnest(lists) => Some(column).filter(|column| !lists.contains(column)),
            // What a lookup adds is past the end of the step before, or of the scan.
            Step::Lookup(_) => Some(column),
            Step::Weigh | Step::Bounds(_) | Step::PaneBounds(_) => None,
        };
        let scanned = self.root.as_ref().map_or(0, |(_, columns)| columns.len());
        (0..width)
            .map(|column| self.steps.iter().rev().try_fold(column, before).filter(|&origin| origin < scanned))
            .collect()
    }

    /// `time` and `section` are the branch's.
    pub(super) fn finish(self, time: Option<usize>, section: Option<u8>) -> Result<(Input, Vec<Stage>)> {
        let Self { root, steps, windowing, start, stages, .. } = self;
        let input = match (start, root) {
            (Some(Start::Constant(rows)), _) => Input::Constant(rows),
            (Some(Start::Cut(cut)), Some((root, columns))) => {
                Input::Branch(Arc::new(Branch { root, columns, time, steps, windowing, cut, section }))
            }
            _ => return Err(SqlError::new("the query has no input")),
        };
        Ok((input, stages))
    }
}
