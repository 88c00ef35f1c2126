//! Keeps expressions shallow, because every later pass walks them by recursion.

use std::ops::ControlFlow;

use datafusion_sql::sqlparser::ast::{BinaryOperator, Expr, Value, VisitMut, VisitorMut};

use crate::SqlError;

pub(crate) const DEEPEST_EXPRESSION: usize = 256;
/// A longer chain of `AND` or `OR` is regrouped as a balanced tree, which means and prints the same.
const LONGEST_CHAIN: usize = 16;

pub(crate) fn limit_depth(node: &mut impl VisitMut) -> Result<(), SqlError> {
    match node.visit(&mut Depth(0)) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(too_deep()),
    }
}

pub(crate) fn too_deep() -> SqlError {
    SqlError::new(format!("an expression is more than {DEEPEST_EXPRESSION} operators deep"))
}

struct Depth(usize);

impl VisitorMut for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } = expr {
            let op = op.clone();
            if std::iter::successors(Some(&*expr), |link| left_of(link, &op)).nth(LONGEST_CHAIN).is_some() {
                *expr = balanced(operands(std::mem::replace(expr, Expr::value(Value::Null)), &op), &op);
            }
        }
        self.0 += 1;
        if self.0 > DEEPEST_EXPRESSION { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}

fn left_of<'a>(link: &'a Expr, chained: &BinaryOperator) -> Option<&'a Expr> {
    match link {
        Expr::BinaryOp { left, op, .. } if op == chained => Some(left),
        _ => None,
    }
}

fn operands(mut chain: Expr, chained: &BinaryOperator) -> Vec<Expr> {
    let mut found = Vec::new();
    loop {
        match chain {
            Expr::BinaryOp { left, op, right } if op == *chained => {
                found.push(*right);
                chain = *left;
            }
            first => return std::iter::once(first).chain(found.into_iter().rev()).collect(),
        }
    }
}

fn balanced(mut operands: Vec<Expr>, op: &BinaryOperator) -> Expr {
    if operands.len() == 1 {
        return operands.remove(0);
    }
    let right = Box::new(balanced(operands.split_off(operands.len() / 2), op));
    Expr::BinaryOp { left: Box::new(balanced(operands, op)), op: op.clone(), right }
}
