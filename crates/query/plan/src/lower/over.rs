//! Lowers functions with `OVER`, and adds them to a chain.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::expr::{AggregateFunction, NullTreatment, WindowFunction, WindowFunctionParams};
use datafusion_expr::{Expr, ExprSchemable, SortExpr, Window, WindowFrameUnits, WindowFunctionDefinition};
use headwater_engine::{Frame, Over, OverCall, Pick, Places, Rank, Reach, Scope, SortKey, Stage};

use super::frame::frame;
use super::halves::Rows;
use super::layout::{DependsOn, Physical, Slot};
use super::{Above, Lowering, Result};
use crate::SqlError;

/// The aggregates whose result shows the order of their rows.
const ORDERED: [&str; 2] = ["array_agg", "string_agg"];

/// Consecutive calls that have the same `PARTITION BY` and `ORDER BY`, so that one sort serves them.
pub(super) struct Alike {
    pub(super) partition: Vec<Expr>,
    order: Vec<SortExpr>,
    /// Each with its result's type.
    calls: Vec<(WindowFunction, DataType)>,
}

impl Alike {
    pub(super) fn all_of(window: &Window) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for expr in &window.window_expr {
            let Expr::WindowFunction(call) = expr.clone().unalias_nested().data else {
                return Err(SqlError::unsupported(expr));
            };
            // DataFusion orders by a constant where a RANGE frame has no order.
            let order = call.params.order_by.iter().filter(|key| key.expr.as_literal().is_none()).cloned().collect();
            let mut next = Self { partition: call.params.partition_by.clone(), order, calls: Vec::new() };
            if let Some(last) = all.pop_if(|last| (&last.partition, &last.order) == (&next.partition, &next.order)) {
                next = last;
            }
            next.calls.push((*call, expr.get_type(window.input.schema())?));
            all.push(next);
        }
        Ok(all)
    }

    /// The partition's keys, and then the order's.
    pub(super) fn sort(&self) -> Vec<SortExpr> {
        self.partition.iter().map(|key| key.clone().sort(true, false)).chain(self.order.iter().cloned()).collect()
    }

    /// Whether a function tells one row from the next by their places alone.
    pub(super) fn counts_rows(&self) -> bool {
        self.calls
            .iter()
            .all(|(call, _)| call.params.window_frame.units == WindowFrameUnits::Rows && !is_by_peers(call.fun.name()))
    }

    /// The rank that a bound on one of a window's columns limits, if that window computes nothing but such ranks.
    pub(super) fn leaders(window: &Window, at_most: Option<(usize, usize)>) -> Option<(Rank, usize)> {
        let ([only], (column, most)) = (&Self::all_of(window).ok()?[..], at_most?) else { return None };
        let ranks = only.calls.iter().map(|(call, _)| rank_named(call.fun.name())).collect::<Option<Vec<_>>>()?;
        Some((*ranks.get(column.checked_sub(window.input.schema().fields().len())?)?, most))
    }
}

fn is_by_peers(name: &str) -> bool {
    ["rank", "dense_rank", "percent_rank", "cume_dist"].contains(&name)
}

fn rank_named(name: &str) -> Option<Rank> {
    match name {
        "row_number" => Some(Rank::RowNumber),
        "rank" => Some(Rank::WithGaps),
        "dense_rank" => Some(Rank::Dense),
        _ => None,
    }
}

/// The columns that the functions append.
pub(super) fn results_of(over: &Over) -> impl Iterator<Item = Physical> {
    over.calls().iter().map(|call| Physical { text: call.text().to_owned(), data_type: call.result().clone() })
}

impl Lowering<'_> {
    pub(super) fn over(&mut self, window: &Window, above: Above) -> Result<()> {
        let (schema, all) = (window.input.schema(), Alike::all_of(window)?);
        let reorders = all.iter().all(|alike| !alike.sort().is_empty());
        self.lower(&window.input, Above { reorders, ..Above::default() })?;
        let (leaders, in_panes) = (Alike::leaders(window, above.at_most), matches!(self.halves.rows, Rows::InPanes(_)));
        // A sort with a limit thins its own rows.
        let sort_thins = !in_panes && self.limit_of(&all[0], leaders, schema).is_some();
        if let Some((rank, count)) = leaders.filter(|_| !sort_thins) {
            self.shortlist(&all[0].partition, &all[0].order, Places::within(rank, count), schema)?;
        }
        self.leave_panes(None, schema, Above::default())?;
        for alike in &all {
            let (scope, limit) = (self.scope_of(alike, schema), self.limit_of(alike, leaders, schema));
            let sort = alike.sort();
            let keys = if sort.is_empty() { Vec::new() } else { self.sort(&sort, schema, limit, scope)? };
            self.halves.gather(&self.layout, None)?;
            self.provenance = None;
            let over = self.functions(alike, keys, schema)?;
            for result in results_of(&over) {
                self.layout.slots.push(Slot::at(self.layout.columns.len()));
                self.layout.columns.push(result);
            }
            self.halves.stage(Stage::Over(over, scope));
        }
        Ok(())
    }

    fn scope_of(&self, alike: &Alike, schema: &DFSchema) -> Scope {
        self.halves.scope(alike.partition.iter().any(|key| self.layout.bound(key, schema).is_some()))
    }

    /// With one partition in scope, a bound on the row's number is a limit on the sort.
    fn limit_of(&self, alike: &Alike, leaders: Option<(Rank, usize)>, schema: &DFSchema) -> Option<usize> {
        let by_window = self.scope_of(alike, schema) == Scope::Window;
        let in_window = |key: &Expr| by_window && self.layout.depends(key, schema) == DependsOn::Window;
        match leaders {
            Some((Rank::RowNumber, most)) if alike.partition.iter().all(in_window) => Some(most),
            _ => None,
        }
    }

    /// `keys` are the columns of [`Alike::sort`].
    pub(super) fn functions(&self, alike: &Alike, mut keys: Vec<SortKey>, schema: &DFSchema) -> Result<Arc<Over>> {
        let order = keys.split_off(alike.partition.len());
        let calls = alike.calls.iter().map(|(call, result)| self.function(call, result, &alike.order, schema));
        Ok(Arc::new(Over::new(&self.layout.types(), &keys, order, calls.collect::<Result<_>>()?)?))
    }

    fn function(
        &self,
        call: &WindowFunction,
        result: &DataType,
        order: &[SortExpr],
        schema: &DFSchema,
    ) -> Result<OverCall> {
        let (name, WindowFunctionParams { args, filter, null_treatment, distinct, window_frame, .. }) =
            (call.fun.name(), &call.params);
        let frame = frame(window_frame)?;
        if let WindowFunctionDefinition::AggregateUDF(function) = &call.fun {
            let order = if ORDERED.contains(&name) && !distinct { order.to_vec() } else { Vec::new() };
            let call = AggregateFunction::new_udf(
                function.clone(),
                args.clone(),
                *distinct,
                filter.clone(),
                order,
                *null_treatment,
            );
            let (call, result) = self.call(&Expr::AggregateFunction(call), schema)?;
            return Ok(OverCall::aggregate(call, result, frame, self.compiler.faults.clone())?);
        }
        if *distinct || filter.is_some() {
            return Err(
                SqlError::new(format!("{name}(…) OVER takes no DISTINCT or FILTER")).help("IGNORE NULLS may do")
            );
        }
        let texts = args.iter().map(|argument| Ok(self.layout.text(&self.layout.place(argument, schema)?)));
        let text = format!("{name}({})", texts.collect::<Result<Vec<_>>>()?.join(", "));
        let typed = |place: usize| {
            let compiled =
                |value: &Expr| self.compiler.compile(&value.clone().cast_to(result, schema)?, schema, &self.layout);
            args.get(place).map(compiled).transpose()
        };
        let (place, from_end, frame) = match name {
            _ if let Some(rank) = rank_named(name) => return Ok(OverCall::rank(text, rank)),
            "percent_rank" => return Ok(OverCall::percent_rank(text)),
            "cume_dist" => return Ok(OverCall::cumulative_share(text)),
            "ntile" => match self.whole_number(name, args.first())? {
                tiles @ 1.. => return Ok(OverCall::tile(text, tiles.unsigned_abs())),
                _ => return Err(SqlError::new("ntile takes a number above zero")),
            },
            "first_value" | "last_value" => (1, name == "last_value", frame),
            "nth_value" => match self.whole_number(name, args.get(1))? {
                0 => return Err(SqlError::new("nth_value counts from 1, or back from -1")),
                place => (place, place < 0, frame),
            },
            "lag" | "lead" => match self.whole_number(name, args.get(1))? {
                0 => (1, false, Frame::CURRENT_ROW),
                rows if (rows > 0) == (name == "lag") => {
                    (rows, true, Frame { start: Reach::Unbounded, end: Reach::Rows(-1) })
                }
                rows => (rows, false, Frame { start: Reach::Rows(1), end: Reach::Unbounded }),
            },
            _ => return Err(SqlError::unsupported(format!("{name}(…) OVER"))),
        };
        if result.is_integer()
            && args.get(2).is_some_and(|default| default.get_type(schema).is_ok_and(|it| it.is_floating()))
        {
            let error = SqlError::new(format!("the default of {name} would lose its fraction"));
            return Err(error.help("cast the value to DOUBLE"));
        }
        let pick = Pick {
            value: typed(0)?.ok_or_else(|| SqlError::new(format!("{name} needs a value")))?,
            place: usize::try_from(place.unsigned_abs()).unwrap_or(usize::MAX),
            from_end,
            skips_nulls: *null_treatment == Some(NullTreatment::IgnoreNulls),
            otherwise: typed(2)?,
        };
        Ok(OverCall::pick(text, pick, frame)?)
    }

    /// An argument that counts rows. It is 1 if it is left out.
    fn whole_number(&self, function: &str, argument: Option<&Expr>) -> Result<i64> {
        let Some(argument) = argument else { return Ok(1) };
        let constant = self.compiler.constant(argument)?.filter(|constant| constant.data_type().is_integer());
        match constant.and_then(|constant| constant.cast_to(&DataType::Int64).ok()) {
            Some(ScalarValue::Int64(Some(number))) => Ok(number),
            _ => Err(SqlError::new(format!("the number that {function} takes must be a whole constant"))),
        }
    }
}
