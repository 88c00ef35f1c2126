use std::fmt;

use datafusion_common::{DFSchemaRef, Result};
use datafusion_expr::{Expr, LogicalPlan, UserDefinedLogicalNodeCore};

use super::{WINDOW_END, WINDOW_START, last_of, needed_of, schema_of};

/// `SESSION`: its input's columns, then the `window_start` and `window_end` of each row's session.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct SessionNode {
    pub(crate) input: LogicalPlan,
    pub(crate) time: Expr,
    pub(crate) partition: Vec<Expr>,
    /// In nanoseconds.
    pub(crate) gap: i64,
    schema: DFSchemaRef,
}

impl SessionNode {
    pub(crate) fn new(input: LogicalPlan, time: Expr, partition: Vec<Expr>, gap: i64) -> Result<Self> {
        Ok(Self { schema: schema_of(&input, &[WINDOW_START, WINDOW_END])?, input, time, partition, gap })
    }
}

impl UserDefinedLogicalNodeCore for SessionNode {
    fn name(&self) -> &str {
        "Session"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        self.partition.iter().chain([&self.time]).cloned().collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Session: {} ns", self.gap)
    }

    fn with_exprs_and_inputs(&self, mut exprs: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let time = last_of(&mut exprs)?;
        Self::new(last_of(&mut inputs)?, time, exprs, self.gap)
    }

    fn necessary_children_exprs(&self, needed: &[usize]) -> Option<Vec<Vec<usize>>> {
        needed_of(&self.input, needed)
    }
}
