use std::fmt;

use datafusion_common::{DFSchemaRef, Result};
use datafusion_expr::{Expr, LogicalPlan, UserDefinedLogicalNodeCore};

use super::{last_of, needed_of, schema_of};

/// A bracket window with no `SLIDE`: the latest rows of a stream at each instant, with the stream's columns.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct SequenceNode {
    pub(crate) input: LogicalPlan,
    pub(crate) extent: Extent,
    schema: DFSchemaRef,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Extent {
    /// In nanoseconds. `NOW` is 1.
    Range(i64),
    Rows {
        count: usize,
        partition: Vec<Expr>,
    },
}

impl SequenceNode {
    pub(crate) fn new(input: LogicalPlan, extent: Extent) -> Result<Self> {
        Ok(Self { schema: schema_of(&input, &[])?, input, extent })
    }
}

impl UserDefinedLogicalNodeCore for SequenceNode {
    fn name(&self) -> &str {
        "Sequence"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        match &self.extent {
            Extent::Range(_) => Vec::new(),
            Extent::Rows { partition, .. } => partition.clone(),
        }
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.extent {
            Extent::Range(nanos) => write!(f, "Sequence: {nanos} ns"),
            Extent::Rows { count, .. } => write!(f, "Sequence: {count} rows"),
        }
    }

    fn with_exprs_and_inputs(&self, partition: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let extent = match self.extent {
            Extent::Range(nanos) => Extent::Range(nanos),
            Extent::Rows { count, .. } => Extent::Rows { count, partition },
        };
        Self::new(last_of(&mut inputs)?, extent)
    }

    fn necessary_children_exprs(&self, needed: &[usize]) -> Option<Vec<Vec<usize>>> {
        needed_of(&self.input, needed)
    }
}
