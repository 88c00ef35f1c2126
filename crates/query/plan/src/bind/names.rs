//! Rewrites the names in one expression to the exact columns, or select-list expressions, that they mean.

use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use datafusion_sql::sqlparser::ast::{
    AccessExpr, Expr, Function, FunctionArgumentClause, FunctionArguments, Ident, OrderByExpr, Spanned, VisitMut,
    VisitorMut, visit_expressions,
};
use datafusion_sql::sqlparser::tokenizer::Span;
use headwater_model::hidden;

use super::relation::dotted;
use super::{Guess, Relation, Stop};
use crate::SqlError;
use crate::functions::Library;

/// The most terms that an alias may stand for. Aliases of aliases can double them at each step.
const LARGEST_ALIAS: usize = 2_000;

/// An entry of the select list, with its names resolved.
pub(super) struct Item {
    pub(super) name: String,
    pub(super) expr: Expr,
    /// The name was written with `AS`, so other clauses may use it.
    pub(super) aliased: bool,
}

impl Item {
    pub(super) fn column(name: &str) -> Self {
        Self { name: name.to_owned(), expr: exact(name, Span::empty()), aliased: false }
    }
}

/// Which a name means when it is both a column and an alias.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Prefer {
    /// As in the clauses that come before grouping.
    Columns,
    /// As in `HAVING`, `QUALIFY` and `ORDER BY`. Inside an aggregate, a column still wins.
    Aliases,
}

pub(super) struct Names<'a> {
    pub(super) input: &'a Relation,
    pub(super) guessed: &'a mut Vec<Guess>,
}

impl Names<'_> {
    pub(super) fn resolve<T: VisitMut>(&mut self, node: &mut T, items: &[Item], prefer: Prefer) -> Result<(), Stop> {
        let mut walk = Walk { input: self.input, guessed: self.guessed, items, prefer, aggregates: 0 };
        node.visit(&mut walk).break_value().map_or(Ok(()), Err)
    }
}

/// The position in the select list of the alias that a bare name means.
pub(super) fn alias_position(items: &[Item], name: &Ident) -> Option<usize> {
    let alike = |item: &Item| name.quote_style.is_none() && item.name.to_lowercase() == name.value.to_lowercase();
    let exact = items.iter().position(|item| item.aliased && item.name == name.value);
    exact.or_else(|| items.iter().position(|item| item.aliased && alike(item)))
}

pub(super) fn exact(name: &str, span: Span) -> Expr {
    Expr::Identifier(Ident::with_quote_and_span('"', span, name))
}

/// Whether any part of an expression passes a test.
pub(super) fn any_part(expr: &Expr, mut test: impl FnMut(&Expr) -> bool) -> bool {
    visit_expressions(expr, |part| if test(part) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        .is_break()
}

pub(super) fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if call.over.is_none() && Library::get().is_aggregate(&function_name(call)))
}

pub(super) fn is_over(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if call.over.is_some())
}

fn function_name(call: &Function) -> String {
    call.name.to_string().to_lowercase()
}

struct Walk<'a> {
    input: &'a Relation,
    guessed: &'a mut Vec<Guess>,
    items: &'a [Item],
    prefer: Prefer,
    /// How many aggregate calls enclose the place being visited.
    aggregates: usize,
}

impl VisitorMut for Walk<'_> {
    type Break = Stop;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Stop> {
        self.aggregates += usize::from(is_aggregate(expr));
        let refused = match expr {
            Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => "a subquery outside FROM",
            Expr::Rollup(_) => "ROLLUP",
            Expr::Cube(_) => "CUBE",
            Expr::GroupingSets(_) => "GROUPING SETS",
            Expr::CompoundFieldAccess { root, access_chain } => {
                gather_dots(root, access_chain);
                return ControlFlow::Continue(());
            }
            Expr::Function(call) => {
                return match Library::get().check_name(&function_name(call)) {
                    Ok(()) => ControlFlow::Continue(()),
                    Err(error) => ControlFlow::Break(error.at(call.name.span()).into()),
                };
            }
            _ => return ControlFlow::Continue(()),
        };
        ControlFlow::Break(SqlError::unsupported(refused).at(expr.span()).into())
    }

    // Names are replaced on the way up, so that what an alias stands for is not resolved a second time.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Stop> {
        let aggregate = is_aggregate(expr);
        self.aggregates -= usize::from(aggregate);
        let resolved = match expr {
            Expr::Identifier(name) => self.name(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(parts) => self.name(parts),
            Expr::Function(call) if aggregate && self.input.timed => {
                order_by_time(call);
                return ControlFlow::Continue(());
            }
            _ => return ControlFlow::Continue(()),
        };
        match resolved {
            Ok(resolved) => *expr = resolved,
            Err(stop) => return ControlFlow::Break(stop),
        }
        ControlFlow::Continue(())
    }
}

impl Walk<'_> {
    fn name(&mut self, parts: &[Ident]) -> Result<Expr, Stop> {
        let span = Span::union_iter(parts.iter().map(|part| part.span));
        let alias = if let [name] = parts { alias_position(self.items, name) } else { None };
        let prefers_alias = alias.is_some() && self.prefer == Prefer::Aliases && self.aggregates == 0;
        let own = self.input.unqualified(parts);
        for parts in [Some(parts), own].into_iter().flatten().filter(|_| !prefers_alias) {
            if let Some(column) = self.column(parts, span).map_err(|error| error.at(span))? {
                return Ok(column);
            }
        }
        if let Some(item) = alias.map(|position| &self.items[position]) {
            let mut terms = 0;
            if any_part(&item.expr, |_| (terms += 1, terms > LARGEST_ALIAS).1) {
                return Err(SqlError::new(format!("{} stands for over {LARGEST_ALIAS} terms", item.name))
                    .at(span)
                    .into());
            }
            return Ok(item.expr.clone());
        }
        let name = dotted(own.unwrap_or(parts));
        let is_window_column = [super::WINDOW_START, super::WINDOW_END].contains(&name.as_str());
        if let Some(stream) = self.input.open.as_ref().filter(|_| !is_window_column)
            && !self.guessed.iter().any(|guess| guess.name == name && guess.stream == *stream)
        {
            self.guessed.push(Guess { stream: stream.clone(), name });
            return Err(Stop::NewColumn);
        }
        let error = SqlError::new(format!("there is no column {name}")).at(span);
        if is_window_column {
            return Err(error.help("it comes from a window, as in FROM TUMBLE(web, INTERVAL '1' MINUTE)").into());
        }
        let aliases = self.items.iter().filter(|item| item.aliased).map(|item| item.name.as_str());
        Err(error.suggest(&name, "columns", self.input.columns().chain(aliases)).into())
    }

    /// A column, or a field of one that holds structs.
    fn column(&self, parts: &[Ident], span: Span) -> Result<Option<Expr>, SqlError> {
        if let Some(column) = self.input.find(parts)? {
            return Ok(Some(exact(column, span)));
        }
        let Some(outer) = self.input.find(&parts[..1])? else { return Ok(None) };
        let holds_structs =
            matches!(self.input.plan.schema().field_with_unqualified_name(outer)?.data_type(), DataType::Struct(_));
        let names = std::iter::once(outer).chain(parts[1..].iter().map(|part| part.value.as_str()));
        Ok(holds_structs.then(|| Expr::CompoundIdentifier(names.map(|name| Ident::with_quote('"', name)).collect())))
    }
}

/// In `a.b[1].c`, makes `a.b` one name, and `.c` a subscript, so that only the first is taken for a column.
fn gather_dots(root: &mut Expr, chain: &mut Vec<AccessExpr>) {
    if let Expr::Identifier(first) = root {
        let names = chain.iter().map_while(|access| match access {
            AccessExpr::Dot(Expr::Identifier(name)) => Some(name.clone()),
            _ => None,
        });
        let parts: Vec<Ident> = std::iter::once(first.clone()).chain(names).collect();
        chain.drain(..parts.len() - 1);
        *root = Expr::CompoundIdentifier(parts);
    }
    for access in chain {
        if let AccessExpr::Dot(Expr::Identifier(name)) = access {
            let field = datafusion_sql::sqlparser::ast::Value::SingleQuotedString(name.value.clone());
            *access = AccessExpr::Dot(Expr::value(field));
        }
    }
}

/// Hosts and threads meet rows in no fixed order, so "first" means first in time unless the call says otherwise.
fn order_by_time(call: &mut Function) {
    let positional = matches!(function_name(call).as_str(), "first_value" | "last_value" | "nth_value");
    if let (true, FunctionArguments::List(arguments)) = (positional, &mut call.args)
        && !arguments.clauses.iter().any(|clause| matches!(clause, FunctionArgumentClause::OrderBy(_)))
    {
        let by_time =
            OrderByExpr { expr: exact(hidden::TIME, Span::empty()), options: Default::default(), with_fill: None };
        arguments.clauses.push(FunctionArgumentClause::OrderBy(vec![by_time]));
    }
}
