//! The master half of a query.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use headwater_model::Timestamp;

use crate::grouping::Groups;
use crate::operator::{self, Element, Operator, Origin, Streaming, Unwindowed};
use crate::sorting::SortedRows;
use crate::windowing::{Sliding, Tumbling};
use crate::worker::RowReader;
use crate::{Cut, Input, Partial, Plan, Resources, Result, Scope, Stage, Step, Train, WindowSpan, WorkerPlan};

/// What one step of a master came to.
pub enum Progress {
    /// Some of the answer. If `window_end` is given, all of the rows belong to that window.
    Rows {
        window_end: Option<Timestamp>,
        rows: RecordBatch,
    },
    /// There is more to do: step again.
    Working,
    /// A master made by [`Master::for_direct_rows`] needs [`Master::push`].
    NeedsRows,
    Done,
}

/// Turns partials into the answer, a bounded step at a time.
pub struct Master {
    origin: Option<Box<dyn Origin>>,
    operators: Vec<Box<dyn Operator>>,
    schema: SchemaRef,
}

impl Master {
    /// With `by_window`, no batch of the answer spans windows unless the query itself mixes them.
    pub fn new(plan: &Plan, resources: &Resources, partials: Vec<Partial>, by_window: bool) -> Result<Self> {
        let origin = match &plan.input {
            Input::Constant(rows) => Box::new(Unwindowed(Some(Train::from(rows.clone())))),
            Input::Workers(workers) => {
                origin(workers, resources, partials, by_window || plan.stages.iter().any(needs_heartbeats))?
            }
        };
        Ok(Self { origin: Some(origin), ..Self::for_direct_rows(plan, resources) })
    }

    /// For a worker whose lanes return their rows.
    pub fn for_direct_rows(plan: &Plan, resources: &Resources) -> Self {
        let mut operators: Vec<_> = plan.stages.iter().map(|stage| operator::build(stage, resources)).collect();
        operators.push(Box::new(Streaming::copies()));
        Self { origin: None, operators, schema: plan.schema.clone() }
    }

    /// Answers [`Progress::NeedsRows`] with the next rows in the order of the input, or `None` at its end.
    pub fn push(&mut self, rows: Option<Train>) -> Result<()> {
        self.operators[0].push(rows.map_or(Element::End, Element::Rows))
    }

    /// Moves one element. The operator nearest to the output goes first, so that least is held in between.
    pub fn step(&mut self) -> Result<Progress> {
        for place in (0..self.operators.len()).rev() {
            let Some(element) = self.operators[place].pull()? else { continue };
            return match (self.operators.get_mut(place + 1), element) {
                (Some(next), element) => next.push(element).map(|()| Progress::Working),
                (None, Element::Rows(train)) => self.output(train),
                (None, Element::Heartbeat(_)) => Ok(Progress::Working),
                (None, Element::End) => Ok(Progress::Done),
            };
        }
        let Some(origin) = &mut self.origin else { return Ok(Progress::NeedsRows) };
        if let Some(element) = origin.next()? {
            self.operators[0].push(element)?;
        }
        Ok(Progress::Working)
    }

    fn output(&self, train: Train) -> Result<Progress> {
        let options = RecordBatchOptions::new().with_row_count(Some(train.len)).with_match_field_names(false);
        let rows = RecordBatch::try_new_with_options(self.schema.clone(), train.columns, &options)?;
        Ok(Progress::Rows { window_end: train.instant, rows })
    }
}

fn needs_heartbeats(stage: &Stage) -> bool {
    match stage {
        Stage::Step(step) => matches!(step, Step::Bounds(_)),
        Stage::Aggregate(_, scope) | Stage::Sort(_, scope) | Stage::Limit { scope, .. } | Stage::Rank { scope, .. } => {
            *scope == Scope::Window
        }
    }
}

fn origin(
    plan: &Arc<WorkerPlan>,
    resources: &Resources,
    partials: Vec<Partial>,
    by_window: bool,
) -> Result<Box<dyn Origin>> {
    let windows = WindowSpan::union(partials.iter().map(|partial| partial.windows));
    let runs = plan.cut.runs(partials, resources)?;
    let budget = &resources.budget;
    Ok(match (&plan.cut, plan.master_windowing(), windows) {
        (Cut::Rows { codec, .. }, ..) => {
            Box::new(Unwindowed(RowReader { decoder: codec.decoder(), records: runs.from(&[])? }))
        }
        (Cut::Sorted(ordering), ..) => Box::new(Unwindowed(SortedRows::new(ordering.clone(), runs.from(&[])?))),
        (Cut::Groups(grouping), None, _) => {
            Box::new(Unwindowed(Groups::new(grouping.clone(), runs.from(&[])?, budget)))
        }
        (Cut::Groups(_), Some(_), None) => Box::new(Unwindowed(None)),
        (Cut::Groups(grouping), Some(windowing), Some(windows)) if windowing.window.overlaps() => {
            let shape = (windowing.window, windowing.every_window);
            Box::new(Sliding::new(plan, shape, grouping.clone(), runs, windows, resources)?)
        }
        (Cut::Groups(grouping), Some(windowing), Some(windows)) => {
            let groups = Groups::with_panes(grouping.clone(), runs.from(&[])?, budget);
            let owed = windowing.every_window.then_some(windows);
            Box::new(Tumbling::new(grouping.clone(), groups, windowing.window, by_window, owed))
        }
    })
}
