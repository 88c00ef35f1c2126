use std::fmt;

use datafusion_common::{DFSchemaRef, Result};
use datafusion_expr::{Expr, LogicalPlan, UserDefinedLogicalNodeCore};
use headwater_engine::Window;

use super::{WINDOW_END, WINDOW_START, last_of, needed_of, schema_of};

/// `SLIDE`, `TUMBLE` or `HOP`: its input's columns, then `window_start` and `window_end`.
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
    pub(crate) fn new(input: LogicalPlan, time: Expr, window: Window, bracketed: bool) -> Result<Self> {
        Ok(Self { schema: schema_of(&input, &[WINDOW_START, WINDOW_END])?, input, time, window, bracketed })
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
        Self::new(last_of(&mut inputs)?, last_of(&mut exprs)?, self.window, self.bracketed)
    }

    fn necessary_children_exprs(&self, needed: &[usize]) -> Option<Vec<Vec<usize>>> {
        needed_of(&self.input, needed)
    }
}
