use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use datafusion_common::{DFSchema, DFSchemaRef, Result, internal_datafusion_err};
use datafusion_expr::{Expr, LogicalPlan, UserDefinedLogicalNodeCore};
use headwater_engine::Window;
use headwater_model::{Column, ColumnType};

pub(crate) const WINDOW_START: &str = "window_start";
pub(crate) const WINDOW_END: &str = "window_end";

/// A window in a logical plan: its input's columns, then `window_start` and `window_end`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct WindowNode {
    pub(crate) input: LogicalPlan,
    pub(crate) time: Expr,
    pub(crate) window: Window,
    /// Everything above it applies to one window at a time.
    pub(crate) bracketed: bool,
    schema: DFSchemaRef,
}

impl WindowNode {
    pub(super) fn new(input: LogicalPlan, time: Expr, window: Window, bracketed: bool) -> Result<Self> {
        let bounds =
            [WINDOW_START, WINDOW_END].map(|name| (None, Arc::new(Column::fixed(name, ColumnType::Timestamp).field())));
        let fields = input.schema().iter().map(|(table, field)| (table.cloned(), field.clone())).chain(bounds);
        let schema = Arc::new(DFSchema::new_with_metadata(fields.collect(), input.schema().metadata().clone())?);
        Ok(Self { input, time, window, bracketed, schema })
    }
}

impl PartialOrd for WindowNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for WindowNode {
    fn name(&self) -> &str {
        "StreamWindow"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        vec![self.time.clone()]
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "StreamWindow: {}", self.window)
    }

    fn with_exprs_and_inputs(&self, mut exprs: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let (time, input) =
            exprs.pop().zip(inputs.pop()).ok_or_else(|| internal_datafusion_err!("a window lost its input"))?;
        Self::new(input, time, self.window, self.bracketed)
    }

    /// Without this, every field below a window would be scanned.
    fn necessary_children_exprs(&self, needed: &[usize]) -> Option<Vec<Vec<usize>>> {
        let width = self.input.schema().fields().len();
        Some(vec![needed.iter().copied().filter(|&column| column < width).collect()])
    }
}
