//! Questions about the parts of a parsed expression, and ways to make new ones.

use std::ops::ControlFlow;

use datafusion_sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion_sql::sqlparser::ast::{
    BinaryOperator, CaseWhen, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments,
    Ident, ObjectName, Spanned, UnaryOperator, Value, Visit, VisitMut, Visitor, visit_expressions,
    visit_expressions_mut,
};
use datafusion_sql::sqlparser::tokenizer::Span;

use crate::functions::Library;
use crate::syntax::balanced;

/// The column of exactly this name.
pub(super) fn exact(name: &str, span: Span) -> Expr {
    Expr::Identifier(Ident::with_quote_and_span('"', span, name))
}

pub(super) fn text(text: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

pub(super) fn number(number: usize) -> Expr {
    Expr::value(Value::Number(number.to_string(), false))
}

pub(super) fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    Expr::Function(Function {
        name: ObjectName::from(Ident::new(name)),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}

pub(super) fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

pub(super) fn not(condition: Expr) -> Expr {
    Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(condition) }
}

pub(super) fn case(branches: impl IntoIterator<Item = (Expr, Expr)>, otherwise: Option<Expr>) -> Expr {
    Expr::Case {
        case_token: AttachedToken::empty(),
        end_token: AttachedToken::empty(),
        operand: None,
        conditions: branches.into_iter().map(|(condition, result)| CaseWhen { condition, result }).collect(),
        else_result: otherwise.map(Box::new),
    }
}

/// `AND`, as a balanced tree.
pub(super) fn all_of(conditions: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    let conditions: Vec<Expr> = conditions.into_iter().collect();
    (!conditions.is_empty()).then(|| balanced(conditions, &BinaryOperator::And))
}

pub(super) fn conjuncts(condition: Option<Expr>) -> Vec<Expr> {
    match condition {
        Some(Expr::BinaryOp { left, op: BinaryOperator::And, right }) => {
            conjuncts(Some(*left)).into_iter().chain(conjuncts(Some(*right))).collect()
        }
        Some(Expr::Nested(inner)) => conjuncts(Some(*inner)),
        other => other.into_iter().collect(),
    }
}

/// What is inside any brackets.
pub(super) fn without_brackets(expr: &Expr) -> &Expr {
    if let Expr::Nested(inner) = expr { without_brackets(inner) } else { expr }
}

/// Offers each part for a change, after those inside it.
pub(super) fn replace_parts(node: &mut impl VisitMut, mut change: impl FnMut(&mut Expr)) {
    _ = visit_expressions_mut(node, |part| {
        change(part);
        ControlFlow::<()>::Continue(())
    });
}

/// Puts something around an expression, in its place.
pub(super) fn wrap(expr: &mut Expr, around: impl FnOnce(Expr) -> Expr) {
    *expr = around(std::mem::replace(expr, Expr::value(Value::Null)));
}

/// Where the first part is that passes a test.
pub(super) fn find_part(node: &impl Visit, mut test: impl FnMut(&Expr) -> bool) -> Option<Span> {
    let found = |part: &Expr| if test(part) { ControlFlow::Break(part.span()) } else { ControlFlow::Continue(()) };
    visit_expressions(node, found).break_value()
}

pub(super) fn any_part(node: &impl Visit, test: impl FnMut(&Expr) -> bool) -> bool {
    find_part(node, test).is_some()
}

/// The expressions directly inside one.
pub(super) fn operands(expr: &Expr) -> Vec<Expr> {
    struct Operands {
        depth: usize,
        found: Vec<Expr>,
    }
    impl Visitor for Operands {
        type Break = ();

        fn pre_visit_expr(&mut self, part: &Expr) -> ControlFlow<()> {
            self.found.extend((self.depth == 1).then(|| part.clone()));
            self.depth += 1;
            ControlFlow::Continue(())
        }

        fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
            self.depth -= 1;
            ControlFlow::Continue(())
        }
    }
    let mut operands = Operands { depth: 0, found: Vec::new() };
    _ = expr.visit(&mut operands);
    operands.found
}

pub(super) fn idents(name: &ObjectName) -> Vec<Ident> {
    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}

pub(super) fn dotted(parts: &[Ident]) -> String {
    parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".")
}

pub(super) fn function_name(call: &Function) -> String {
    call.name.to_string().to_lowercase()
}

pub(super) fn is_call_of(expr: &Expr, name: &str) -> bool {
    matches!(expr, Expr::Function(call) if function_name(call) == name)
}

/// The arguments, if it is a call of this function.
pub(super) fn arguments_of(expr: &Expr, name: &str) -> Option<Vec<Expr>> {
    is_call_of(expr, name).then(|| operands(expr))
}

/// The column that a resolved expression is, if it is one.
pub(super) fn named(expr: &Expr) -> Option<&str> {
    if let Expr::Identifier(column) = expr { Some(&column.value) } else { None }
}

pub(super) fn is_subquery(expr: &Expr) -> bool {
    matches!(expr, Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. })
}

pub(super) fn is_column(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
}

pub(super) fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if call.over.is_none() && Library::get().is_aggregate(&function_name(call)))
}

pub(super) fn is_over(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if call.over.is_some())
}

pub(super) fn is_unnest(expr: &Expr) -> bool {
    is_call_of(expr, "unnest")
}

pub(super) fn is_volatile(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if Library::get().is_volatile(&function_name(call)))
}
