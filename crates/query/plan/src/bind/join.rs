//! Joins the items of `FROM`. Each join has its whole condition in its filter, and `lower` finds the keys there.

use std::sync::Arc;

use datafusion_common::NullEquality;
use datafusion_expr::{Join, JoinConstraint, JoinType, LogicalPlan};
use datafusion_sql::sqlparser::ast::{self, BinaryOperator, Expr, Ident, JoinOperator, Spanned, TableFactor};
use datafusion_sql::sqlparser::tokenizer::Span;
use headwater_model::hidden;

use super::names::Prefer;
use super::parts::{all_of, binary, call, idents};
use super::projection::{extended, renamed};
use super::relation::{Kind, Times};
use super::sources::{Attribute, Origin, Sources};
use super::typed::planned_condition;
use super::{Binder, Scope, Stop};
use crate::SqlError;
use crate::functions::instant;

pub(super) fn join_plans(
    left: LogicalPlan,
    right: LogicalPlan,
    how: JoinType,
    condition: Option<&Expr>,
) -> Result<LogicalPlan, SqlError> {
    let both = left.schema().join(right.schema())?;
    let filter = condition.map(|condition| planned_condition(condition, &both)).transpose()?;
    let (left, right, nulls) = (Arc::new(left), Arc::new(right), NullEquality::NullEqualsNothing);
    Ok(LogicalPlan::Join(Join::try_new(left, right, Vec::new(), filter, how, JoinConstraint::On, nulls, false)?))
}

impl Binder<'_> {
    /// A `FROM` with more than one relation in it.
    pub(super) fn joins<'s>(
        &mut self,
        first: &'s ast::TableWithJoins,
        others: &'s [ast::TableWithJoins],
        scope: &Scope<'s>,
    ) -> Result<Sources, Stop> {
        let mut sources = self.chain(first, scope)?;
        for item in others {
            sources = match &item.relation {
                TableFactor::UNNEST { .. } => {
                    let unnested = self.unnest(sources, &item.relation, scope)?;
                    item.joins.iter().try_fold(unnested, |left, join| self.join(left, join, scope))?
                }
                _ => {
                    let right = self.chain(item, &scope.inside(&sources))?;
                    side_by_side(sources, right, item.relation.span())?.settled(JoinType::Inner, None)?
                }
            };
        }
        // A row of a join of streams has the time at which the last of its parts arrived.
        if sources.times == Times::Own && sources.time.is_none() {
            let column = self.made_up_name();
            sources.plan = extended(&sources.plan, instant().alias(&column))?;
            sources.time = Some(Attribute::computed(hidden::TIME, &column, true));
            sources.exposed.extend(sources.time.clone());
        }
        Ok(sources)
    }

    fn chain<'s>(&mut self, item: &'s ast::TableWithJoins, scope: &Scope<'s>) -> Result<Sources, Stop> {
        let first = self.side(&item.relation, scope)?;
        item.joins.iter().try_fold(first, |left, join| self.join(left, join, scope))
    }

    /// One side of a join, whose columns have names that no other side's have.
    fn side<'s>(&mut self, factor: &'s TableFactor, scope: &Scope<'s>) -> Result<Sources, Stop> {
        if let TableFactor::NestedJoin { table_with_joins, alias: None } = factor {
            return self.chain(table_with_joins, scope);
        }
        let relation = self.factor(factor, scope)?;
        let qualifier = relation.name.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
        let suffix = self.unique_suffix();
        let names = relation.columns().map(|name| format!("{qualifier}{name}{suffix}"));
        Ok(Sources::renamed(&relation, renamed(relation.plan.clone(), names)?))
    }

    fn join<'s>(&mut self, left: Sources, join: &'s ast::Join, scope: &Scope<'s>) -> Result<Sources, Stop> {
        let span = join.relation.span();
        let (how, constraint) = join_type(&join.join_operator).map_err(|error| error.at(span))?;
        let is_cross = matches!(join.join_operator, JoinOperator::CrossJoin(ast::JoinConstraint::None));
        if is_cross && matches!(join.relation, TableFactor::UNNEST { .. }) {
            return self.unnest(left, &join.relation, scope);
        }
        let right = self.side(&join.relation, &scope.inside(&left))?;
        let mut pair = side_by_side(left, right, span)?;
        let shared: Vec<Vec<Ident>> = match constraint {
            ast::JoinConstraint::None if is_cross => Vec::new(),
            ast::JoinConstraint::None => {
                let error = SqlError::new("the join has no condition").at(span);
                return Err(error.help("add ON … or USING (…); for every pair of rows, write CROSS JOIN").into());
            }
            ast::JoinConstraint::On(written) => {
                let condition = self.row_wise(&pair.both, scope, written, "in ON")?;
                return Ok(pair.settled(how, Some(&condition)).map_err(|error| error.at(written.span()))?);
            }
            ast::JoinConstraint::Using(names) => names.iter().map(idents).collect(),
            ast::JoinConstraint::Natural => pair.common_names().map_err(|error| error.at(span))?,
        };
        let mut equalities = Vec::new();
        for (place, name) in shared.into_iter().enumerate() {
            let written = Expr::CompoundIdentifier(name);
            let [left, right] = [&pair.left, &pair.right].map(|side| {
                self.with_names(side, &scope.alone(), |names| {
                    let mut column = written.clone();
                    names.resolve(&mut column, &[], Prefer::Columns).map(|()| column)
                })
            });
            let (left, right) = (left?, right?);
            pair.merge(place, [&left, &right], how).map_err(|error| error.at(written.span()))?;
            equalities.push(binary(left, BinaryOperator::Eq, right));
        }
        Ok(pair.settled(how, all_of(equalities).as_ref()).map_err(|error| error.at(span))?)
    }
}

fn join_type(operator: &JoinOperator) -> Result<(JoinType, &ast::JoinConstraint), SqlError> {
    use JoinOperator::*;
    let refuse = |what, advice| Err(SqlError::unsupported(what).help(advice));
    match operator {
        Join(constraint) | Inner(constraint) | CrossJoin(constraint) => Ok((JoinType::Inner, constraint)),
        Left(constraint) | LeftOuter(constraint) => Ok((JoinType::Left, constraint)),
        Right(constraint) | RightOuter(constraint) => Ok((JoinType::Right, constraint)),
        FullOuter(constraint) => Ok((JoinType::Full, constraint)),
        Semi(constraint) | LeftSemi(constraint) => Ok((JoinType::LeftSemi, constraint)),
        Anti(constraint) | LeftAnti(constraint) => Ok((JoinType::LeftAnti, constraint)),
        RightSemi(_) | RightAnti(_) => refuse("a RIGHT SEMI or ANTI join", "swap its sides"),
        AsOf { .. } => {
            refuse("ASOF JOIN", "write ISTREAM(SELECT … FROM a [NOW] JOIN b [PARTITION BY k ROWS 1] USING (k))")
        }
        _ => refuse("this kind of join", "write JOIN … ON, or CROSS JOIN UNNEST(…)"),
    }
}

/// The two sides of a join, and the names that its condition sees.
struct Pair {
    left: Sources,
    right: Sources,
    both: Sources,
    /// `USING` has made one `_host` of the two.
    shares_host: bool,
}

fn side_by_side(left: Sources, right: Sources, span: Span) -> Result<Pair, SqlError> {
    let mut both = left.clone();
    both.add(&right).map_err(|error| error.at(span))?;
    both.plan = join_plans(left.plan.clone(), right.plan.clone(), JoinType::Inner, None)?;
    let mut pair = Pair { left, right, both, shares_host: false };
    pair.choose_for_rows(JoinType::Inner);
    Ok(pair)
}

impl Pair {
    fn common_names(&self) -> Result<Vec<Vec<Ident>>, SqlError> {
        let visible = |side: &Sources| -> Vec<String> {
            side.exposed.iter().filter(|attribute| !attribute.hidden).map(|attribute| attribute.name.clone()).collect()
        };
        let theirs: Vec<String> = visible(&self.right).iter().map(|name| name.to_lowercase()).collect();
        let common = visible(&self.left).into_iter().filter(|name| theirs.contains(&name.to_lowercase()));
        let common: Vec<_> = common.map(|name| vec![Ident::new(name)]).collect();
        match common.is_empty() {
            true => Err(SqlError::new("the sides of NATURAL JOIN have no column in common").help("write JOIN … ON")),
            false => Ok(common),
        }
    }

    /// Makes one attribute of a column of each side, and puts it at this place in `*`.
    fn merge(&mut self, place: usize, sides: [&Expr; 2], how: JoinType) -> Result<(), SqlError> {
        let exposed = &mut self.both.exposed;
        let [left, right] = sides.map(|side| {
            let found = exposed.iter().position(|attribute| attribute.expr == *side);
            found.map(|found| exposed.remove(found))
        });
        let (left, right) = left.zip(right).ok_or_else(|| SqlError::new("USING takes whole columns, each once"))?;
        self.shares_host |= left.name == hidden::HOST;
        let merged = match how {
            JoinType::Right => Attribute { name: left.name, ..right },
            JoinType::Full => {
                Attribute { expr: call("coalesce", [left.expr.clone(), right.expr]), origin: Origin::Computed, ..left }
            }
            _ => left,
        };
        exposed.insert(place, merged);
        Ok(())
    }

    /// Decides which side's time, host and slide are those of the joined rows. None is that of a side which is padded
    /// with NULLs, nor that of a table.
    fn choose_for_rows(&mut self, how: JoinType) {
        let Self { left, right, both, shares_host } = self;
        let is_whole =
            [!matches!(how, JoinType::Right | JoinType::Full), !matches!(how, JoinType::Left | JoinType::Full)];
        let sides = || [&*left, &*right].into_iter().zip(is_whole);
        let only = |has: fn(&Sources) -> bool| {
            let mut found = sides().filter(|(side, _)| has(side) && side.kind != Kind::Table);
            found.next().filter(|(_, is_whole)| *is_whole && found.next().is_none()).map(|(side, _)| side)
        };
        both.kind = left.kind.joined(right.kind, how);
        (both.times, both.time) = match only(|side| side.times != Times::Missing || side.time.is_some()) {
            Some(side) => (side.times, side.time.clone()),
            None if both.kind == Kind::Stream && left.times.max(right.times) != Times::Missing => (Times::Own, None),
            None => (Times::Missing, None),
        };
        let mut whole = sides().filter(|(_, is_whole)| *is_whole).map(|(side, _)| side);
        let home = if *shares_host { whole.clone().next() } else { only(|side| !side.host.is_empty()) };
        both.host = home.map(|side| side.host.clone()).unwrap_or_default();
        both.bounds = whole.find_map(|side| side.bounds.clone());
    }

    fn settled(mut self, how: JoinType, condition: Option<&Expr>) -> Result<Sources, SqlError> {
        self.choose_for_rows(how);
        let plan = join_plans(self.left.plan.clone(), self.right.plan, how, condition)?;
        Ok(match how {
            JoinType::LeftSemi | JoinType::LeftAnti => Sources { plan, kind: self.both.kind, ..self.left },
            _ => Sources { plan, ..self.both },
        })
    }
}
