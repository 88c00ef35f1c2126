use std::fmt;

use datafusion_common::{DFSchemaRef, Result};
use datafusion_expr::{Expr, LogicalPlan, UserDefinedLogicalNodeCore};

use super::{last_of, schema_of};
use crate::syntax::StreamKind;

/// `ISTREAM`, `DSTREAM` or `RSTREAM`. It compares whole rows, so none of its input's columns is pruned.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamNode {
    pub(crate) input: LogicalPlan,
    pub(crate) kind: StreamKind,
    schema: DFSchemaRef,
}

impl StreamNode {
    pub(crate) fn new(input: LogicalPlan, kind: StreamKind) -> Result<Self> {
        Ok(Self { schema: schema_of(&input, &[])?, input, kind })
    }
}

impl UserDefinedLogicalNodeCore for StreamNode {
    fn name(&self) -> &str {
        "Stream"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Stream: {:?}", self.kind)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Self::new(last_of(&mut inputs)?, self.kind)
    }
}
