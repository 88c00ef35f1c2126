use std::fmt;

use datafusion_common::{DFSchemaRef, Result};
use datafusion_expr::{Expr, LogicalPlan, UserDefinedLogicalNodeCore};

use super::{last_of, schema_of};

/// `EXCEPT` or `INTERSECT` of two inputs with the same names and types. It compares whole rows, so no column is pruned.
///
/// DataFusion plans these as anti and semi joins, which is wrong for bags.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct SetNode {
    pub(crate) left: LogicalPlan,
    pub(crate) right: LogicalPlan,
    pub(crate) kind: SetKind,
    /// It counts copies. Otherwise each input, and so the result, is taken as a set.
    pub(crate) all: bool,
    schema: DFSchemaRef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SetKind {
    Except,
    Intersect,
}

impl SetNode {
    pub(crate) fn new(left: LogicalPlan, right: LogicalPlan, kind: SetKind, all: bool) -> Result<Self> {
        Ok(Self { schema: schema_of(&left, &[])?, left, right, kind, all })
    }
}

impl UserDefinedLogicalNodeCore for SetNode {
    fn name(&self) -> &str {
        "Set"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.left, &self.right]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Set: {:?}{}", self.kind, if self.all { " all" } else { "" })
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let right = last_of(&mut inputs)?;
        Self::new(last_of(&mut inputs)?, right, self.kind, self.all)
    }
}
