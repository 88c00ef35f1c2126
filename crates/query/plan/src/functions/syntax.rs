//! Where Headwater reads standard syntax otherwise than DataFusion does.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::{DFSchema, Result};
use datafusion_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, TypePlanner};
use datafusion_expr::{Expr, ExprSchemable, cast};
use datafusion_sql::sqlparser::ast::{self, BinaryOperator};
use headwater_model::ColumnType;

/// `/` between numbers gives a fraction, so that `errors / total` is a rate.
#[derive(Debug)]
pub(super) struct TrueDivision;

impl ExprPlanner for TrueDivision {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let is_number = |side: &Expr| side.get_type(schema).map_or(true, |found| found.is_numeric() || found.is_null());
        if raw.op != BinaryOperator::Divide || !is_number(&raw.left) || !is_number(&raw.right) {
            return Ok(PlannerResult::Original(raw));
        }
        Ok(PlannerResult::Planned(cast(raw.left, DataType::Float64) / cast(raw.right, DataType::Float64)))
    }
}

/// `HUGEINT` in a cast, as in a stream's declaration.
#[derive(Debug)]
pub(super) struct WideIntegers;

impl TypePlanner for WideIntegers {
    fn plan_type_field(&self, written: &ast::DataType) -> Result<Option<FieldRef>> {
        let field = || Arc::new(Field::new("", ColumnType::WideInteger.data_type(), true));
        Ok(matches!(written, ast::DataType::HugeInt).then(field))
    }
}
