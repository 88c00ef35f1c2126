//! Rewrites the names in one expression to the exact columns, or select-list expressions, that they mean.

use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use datafusion_sql::sqlparser::ast::{AccessExpr, Expr, Ident, Value, VisitMut, VisitorMut};
use datafusion_sql::sqlparser::tokenizer::Span;
use headwater_model::holds_json;

use super::parts::{any_part, call, exact, is_aggregate, is_over, is_unnest, is_volatile, text};
use super::refusals::check_written;
use super::relation::dotted;
use super::{Guess, Relation, rewrites};
use crate::SqlError;
use crate::functions::{MEMBER, may_hold_json};
use crate::syntax::limit_depth;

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

    /// The input's column that it merely repeats, if it does.
    pub(super) fn repeated(&self) -> Option<&str> {
        if let Expr::Identifier(column) = &self.expr { Some(&column.value) } else { None }
    }
}

/// Which a name means when it is both a column and an alias.
#[derive(Clone, Copy)]
pub(super) enum Prefer<'a> {
    /// As in the clauses that come before grouping.
    Columns,
    /// As in `HAVING`, `QUALIFY` and `ORDER BY`: the alias, if it is a rank or if these keys have grouped the
    /// column away. Inside an aggregate, the column.
    WhatIsLeft { keys: Option<&'a [&'a Expr]> },
}

pub(super) struct Names<'a> {
    pub(super) input: &'a Relation,
    pub(super) guessed: &'a mut Vec<Guess>,
}

impl Names<'_> {
    pub(super) fn resolve<T: VisitMut>(
        &mut self,
        node: &mut T,
        items: &[Item],
        prefer: Prefer,
    ) -> Result<(), SqlError> {
        let mut walk = Walk { input: self.input, guessed: self.guessed, items, prefer, aggregates: 0, ranks: 0 };
        node.visit(&mut walk).break_value().map_or(Ok(()), Err)?;
        limit_depth(node, self.input.depth).map(drop)
    }
}

/// The position in the select list of the alias that a bare name means.
pub(super) fn alias_position(items: &[Item], name: &Ident) -> Option<usize> {
    let alike = |item: &Item| name.quote_style.is_none() && item.name.to_lowercase() == name.value.to_lowercase();
    let exact = items.iter().position(|item| item.aliased && item.name == name.value);
    exact.or_else(|| items.iter().position(|item| item.aliased && alike(item)))
}

struct Walk<'a> {
    input: &'a Relation,
    guessed: &'a mut Vec<Guess>,
    items: &'a [Item],
    prefer: Prefer<'a>,
    /// How many aggregates, and how many calls with `OVER`, enclose the place being visited.
    aggregates: usize,
    ranks: usize,
}

impl VisitorMut for Walk<'_> {
    type Break = SqlError;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<SqlError> {
        self.aggregates += usize::from(is_aggregate(expr));
        self.ranks += usize::from(is_over(expr));
        if let Expr::CompoundFieldAccess { root, access_chain } = expr {
            gather_dots(root, access_chain);
        }
        check_written(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    // Names are replaced on the way up, so that what an alias stands for is not resolved a second time.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<SqlError> {
        self.aggregates -= usize::from(is_aggregate(expr));
        self.ranks -= usize::from(is_over(expr));
        let resolved = match expr {
            Expr::Identifier(name) => self.name(std::slice::from_ref(name)).map(|found| *expr = found),
            Expr::CompoundIdentifier(parts) => self.name(parts).map(|found| *expr = found),
            _ => rewrites::rewrite(expr, self.input),
        };
        resolved.map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

impl Walk<'_> {
    fn name(&mut self, parts: &[Ident]) -> Result<Expr, SqlError> {
        let span = Span::union_iter(parts.iter().map(|part| part.span));
        let own = self.input.unqualified(parts);
        let found = match (self.column(parts, span), own) {
            (Ok(None), Some(own)) => self.column(own, span),
            (found, _) => found,
        };
        let alias = alias_position(self.items, &parts[0]).map(|position| &self.items[position]);
        match (found.map_err(|error| error.at(span))?, alias) {
            (Some(column), Some(item)) if parts.len() == 1 && self.prefers(item, &column) => expanded(item, span),
            (Some(column), _) => Ok(column),
            (None, Some(item)) if parts.len() == 1 => expanded(item, span),
            (None, Some(item)) if own.is_none() && any_part(&item.expr, is_unnest) => {
                Ok(member(expanded(item, span)?, &parts[1..]))
            }
            (None, _) => self.unknown(own.unwrap_or(parts), span),
        }
    }

    fn prefers(&self, alias: &Item, column: &Expr) -> bool {
        let Prefer::WhatIsLeft { keys } = self.prefer else { return false };
        let is_gone = keys.is_some_and(|keys| !keys.contains(&column));
        self.aggregates == 0 && if any_part(&alias.expr, is_over) { self.ranks == 0 } else { is_gone }
    }

    /// In an open stream, any name may be a key that no sample held.
    fn unknown(&mut self, parts: &[Ident], span: Span) -> Result<Expr, SqlError> {
        let name = dotted(parts);
        let error = SqlError::new(format!("there is no column {name}")).at(span);
        if [super::WINDOW_START, super::WINDOW_END].contains(&name.to_lowercase().as_str()) {
            return Err(error.help("it comes from a window, as in FROM TUMBLE(web, INTERVAL '1' MINUTE)"));
        }
        if let Some(stream) = &self.input.open {
            let is_quoted = parts.iter().all(|part| part.quote_style.is_some());
            let is_meant = |guess: &&Guess| {
                guess.stream == *stream
                    && (guess.name == name || !is_quoted && guess.name.to_lowercase() == name.to_lowercase())
            };
            match self.guessed.iter().find(is_meant) {
                Some(guess) if guess.is_planned => {}
                known => {
                    let new = known.is_none().then(|| Guess {
                        stream: stream.clone(),
                        name: name.clone(),
                        is_planned: false,
                    });
                    self.guessed.extend(new);
                    return Ok(exact(&name, span));
                }
            }
        }
        let aliases = self.items.iter().filter(|item| item.aliased).map(|item| item.name.as_str());
        Err(error.suggest(&name, "columns", self.input.columns().chain(aliases)))
    }

    /// A column, or something inside one that holds structs or JSON.
    fn column(&self, parts: &[Ident], span: Span) -> Result<Option<Expr>, SqlError> {
        if let Some(column) = self.input.find(parts)? {
            return Ok(Some(exact(column, span)));
        }
        for length in (1..parts.len()).rev() {
            let Some(outer) = self.input.find(&parts[..length])? else { continue };
            let field = self.input.plan.schema().field_with_unqualified_name(outer)?;
            if matches!(field.data_type(), DataType::Struct(_)) {
                let names = std::iter::once(outer).chain(parts[length..].iter().map(|part| part.value.as_str()));
                return Ok(Some(Expr::CompoundIdentifier(names.map(|name| Ident::with_quote('"', name)).collect())));
            }
            // What lies inside an open stream's own column is the scanner's to read, and to find a type for.
            let descends = match self.input.scanned.contains(outer) {
                true => self.input.open.is_none() && holds_json(field),
                false => may_hold_json(field.data_type()),
            };
            if descends {
                return Ok(Some(member(exact(outer, span), &parts[length..])));
            }
        }
        Ok(None)
    }
}

fn member(json: Expr, path: &[Ident]) -> Expr {
    let any_case = path.iter().any(|part| part.quote_style.is_none());
    call(MEMBER, [json, text(dotted(path)), Expr::value(Value::Boolean(any_case))])
}

/// What an alias stands for, which is computed again where the alias is used.
fn expanded(item: &Item, span: Span) -> Result<Expr, SqlError> {
    let mut terms = 0;
    if any_part(&item.expr, |_| (terms += 1, terms > LARGEST_ALIAS).1) {
        return Err(SqlError::new(format!("{} stands for over {LARGEST_ALIAS} terms", item.name)).at(span));
    }
    if any_part(&item.expr, is_volatile) {
        let error = SqlError::new(format!("{} is random, so it would have another value here", item.name));
        return Err(error.at(span).help("compute it in a subquery"));
    }
    Ok(item.expr.clone())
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
            *access = AccessExpr::Dot(text(&name.value));
        }
    }
}
