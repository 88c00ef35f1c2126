//! Spells out what an expression means here, where DataFusion would take it otherwise.

use std::collections::HashMap;

use datafusion_sql::sqlparser::ast::{
    CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    OrderByExpr, Spanned, Value, VisitMut,
};

use super::parts::{
    call, find_part, function_name, is_aggregate, is_over, is_unnest, number, operands, replace_parts, wrap,
};
use super::refusals::check_row_wise;
use super::relation::Times;
use super::sources::Sources;
use crate::SqlError;
use crate::functions::{ELEMENTS, TAG};

/// Counts that DataFusion makes unsigned, so that they could not be negated or stay integers in a difference.
const UNSIGNED: [&str; 6] = ["approx_distinct", "regr_count", "row_number", "rank", "dense_rank", "ntile"];

/// Rewrites one part of an expression, after those inside it.
pub(super) fn rewrite(expr: &mut Expr, input: &Sources) -> Result<(), SqlError> {
    let (aggregates, ranks, unnests) = (is_aggregate(expr), is_over(expr), is_unnest(expr));
    if aggregates {
        check_row_wise(&operands(expr), "inside an aggregate", false)?;
    }
    if let Some(span) = ranks.then(|| find_part(&operands(expr), is_over)).flatten() {
        return Err(SqlError::new("OVER cannot be inside OVER").at(span).help("compute the inner one in a subquery"));
    }
    let wanted = match expr {
        Expr::Function(function) if unnests => {
            if let FunctionArguments::List(list) = &mut function.args
                && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] = &mut list.args[..]
            {
                wrap(argument, |argument| call(ELEMENTS, [argument]));
            }
            return Ok(());
        }
        Expr::Function(function) if UNSIGNED.contains(&&*function_name(function)) => DataType::BigInt(None),
        Expr::Function(function) if aggregates => return order_by_time(function, input),
        // DataFusion would round it to a float.
        Expr::Value(literal) if let Some(digits) = wide_integer(&literal.value) => {
            literal.value = Value::SingleQuotedString(digits);
            DataType::HugeInt
        }
        _ => return Ok(()),
    };
    wrap(expr, |expr| Expr::Cast { kind: CastKind::Cast, expr: Box::new(expr), data_type: wanted, format: None });
    Ok(())
}

fn wide_integer(value: &Value) -> Option<String> {
    let Value::Number(digits, _) = value else { return None };
    // The least of them is left alone, because it is a BIGINT with a minus in front.
    let wide = u128::from(i64::MIN.unsigned_abs()) + 1..10u128.pow(38);
    wide.contains(&digits.parse().ok()?).then(|| digits.clone())
}

/// Hosts and threads meet rows in no fixed order, so "first" means first in time unless the call says otherwise.
fn order_by_time(function: &mut Function, input: &Sources) -> Result<(), SqlError> {
    let name = function_name(function);
    let FunctionArguments::List(arguments) = &mut function.args else { return Ok(()) };
    if !["first_value", "last_value", "nth_value"].contains(&name.as_str()) || !arguments.clauses.is_empty() {
        return Ok(());
    }
    let Some(time) = input.time.as_ref().filter(|_| input.times != Times::Missing) else {
        let error =
            SqlError::new(format!("{name} needs an order, and these rows have no times")).at(function.name.span());
        return Err(error.help(format!("write {name}(… ORDER BY …), or any_value(…) if any row will do")));
    };
    let by_time = OrderByExpr { expr: time.expr.clone(), options: Default::default(), with_fill: None };
    arguments.clauses.push(FunctionArgumentClause::OrderBy(vec![by_time]));
    Ok(())
}

/// Gives each cast and operator a name that only its equals have.
pub(super) fn tell_apart(node: &mut impl VisitMut) {
    let mut numbers = HashMap::new();
    replace_parts(node, |part| {
        let is_signed_literal = matches!(part, Expr::UnaryOp { expr, .. } if matches!(**expr, Expr::Value(_)));
        if matches!(part, Expr::Cast { .. } | Expr::BinaryOp { .. } | Expr::UnaryOp { .. }) && !is_signed_literal {
            let next = numbers.len();
            let tag = number(*numbers.entry(part.clone()).or_insert(next));
            wrap(part, |part| call(TAG, [part, tag]));
        }
    });
}
