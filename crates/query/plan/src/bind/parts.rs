//! Questions about the parts of a parsed expression, and ways to make new ones.

use std::ops::ControlFlow;

use datafusion_sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident, ObjectName, Spanned,
    Value, Visit, Visitor, visit_expressions,
};
use datafusion_sql::sqlparser::tokenizer::Span;

use crate::functions::Library;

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

pub(super) fn function_name(call: &Function) -> String {
    call.name.to_string().to_lowercase()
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
    matches!(expr, Expr::Function(call) if function_name(call) == "unnest")
}

pub(super) fn is_volatile(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if Library::get().is_volatile(&function_name(call)))
}
