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

/// Compares as floats where DataFusion would cast to a type that many of the values do not fit: text such as `'1.5'`
/// to an integer, or a wide integer to a narrower decimal.
#[derive(Debug)]
pub(super) struct FloatComparison;

impl ExprPlanner for FloatComparison {
    fn plan_binary_op(&self, mut raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
        let orders = matches!(raw.op, Lt | LtEq | Gt | GtEq);
        if !orders && !matches!(raw.op, Eq | NotEq) {
            return Ok(PlannerResult::Original(raw));
        }
        let needs_floats = |one: &Expr, other: &Expr| {
            let is_whole = one.as_literal().and_then(|text| text.try_as_str()??.parse::<i64>().ok()).is_some();
            let (Ok(one), Ok(other)) = (one.get_type(schema), other.get_type(schema)) else { return false };
            orders && one.is_string() && !is_whole && other.is_integer() || one.is_decimal() && other.is_floating()
        };
        if needs_floats(&raw.left, &raw.right) || needs_floats(&raw.right, &raw.left) {
            (raw.left, raw.right) = (cast(raw.left, DataType::Float64), cast(raw.right, DataType::Float64));
        }
        Ok(PlannerResult::Original(raw))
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
