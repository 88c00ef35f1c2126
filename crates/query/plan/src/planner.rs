//! Takes one query through the passes.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Field};
use datafusion_expr::LogicalPlan;
use datafusion_optimizer::optimize_projections::OptimizeProjections;
use datafusion_optimizer::replace_distinct_aggregate::ReplaceDistinctWithAggregate;
use datafusion_optimizer::{Analyzer, Optimizer, OptimizerContext};
use headwater_engine::{Faults, Input, Plan};
use headwater_model::{ColumnType, TimeRange, Timestamp, holds_json};
use serde::{Deserialize, Serialize};

use crate::bind::Binder;
use crate::functions::Library;
use crate::lower::lower;
use crate::{Definitions, Fact, HostFilter, PlanError, Purpose, Query, RelationName, SqlError, nearest_name};

/// What is fixed once for a query, so that every host plans it alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The value of `now()`.
    pub now: Timestamp,
    pub times: TimeRange,
    /// The input can be read again, so a column that no sample held can wait for its first value to get a type.
    pub can_reread: bool,
    /// The input is followed, so a line with no time of its own has its time of arrival.
    pub follows: bool,
    /// The result is each instant's net inserts and deletes.
    pub emits_changes: bool,
    /// Rows come from many hosts, so a promise about a stream holds only among one host's rows.
    pub spans_hosts: bool,
    /// It follows from a job's options, so whoever plans a job sets it anew.
    #[serde(skip)]
    pub host_joins: HostJoins,
}

/// The joins on `_host` that may run on the hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HostJoins {
    #[default]
    Any,
    /// Those whose state a host that restarts can make again, by reading its logs from a bounded time back.
    Replayable,
    None,
}

pub struct Planned {
    pub plan: Plan,
    /// The names of the worker half's scans, and of its tables.
    pub streams: Vec<RelationName>,
    pub tables: Vec<RelationName>,
    pub unseen: Vec<Unseen>,
    pub hosts: HostFilter,
    /// An agent's view whose partials may hold more of a private stream than the view shows. No client may get those.
    pub exposed_view: Option<RelationName>,
}

/// A name that a query reads, and that no record is known to have.
#[derive(Clone, Debug)]
pub struct Unseen {
    pub name: String,
    /// The column that may have been meant.
    pub nearest: Option<String>,
}

pub fn plan(query: &Query, definitions: &Definitions, settings: &Settings) -> Result<Planned, PlanError> {
    // Some functions refuse a column without a type. Text can hold any value, and a number suits the rest.
    let guesses = [ColumnType::Unknown, ColumnType::Text, ColumnType::Float];
    let mut first_error = None;
    for unseen_type in guesses.into_iter().skip(usize::from(!settings.can_reread)) {
        match plan_with(query, definitions, unseen_type, settings) {
            Ok(planned) => return Ok(present(planned, query.purpose, settings, &definitions.facts)?),
            Err(PlanError::Wrong(error)) => first_error = first_error.or(Some((error, unseen_type))),
            Err(needs) => return Err(needs),
        }
    }
    let (mut error, unseen_type) = first_error.ok_or_else(|| SqlError::new("the query cannot be planned"))?;
    if !error.is_placed() {
        error = Binder::new(definitions, unseen_type, settings.follows).place(&query.sql, error);
    }
    Err(query.sql.show(error).into())
}

fn plan_with(
    query: &Query,
    definitions: &Definitions,
    unseen_type: ColumnType,
    settings: &Settings,
) -> Result<Planned, PlanError> {
    let mut binder = Binder::new(definitions, unseen_type, settings.follows);
    let relation = binder.bind(&query.sql)?;
    let logical = typed_and_pruned(relation.plan)?;
    let (hosts, is_analyzed) = (HostFilter::of(&logical), query.purpose == Purpose::Analyze);
    let (plan, [streams, tables]) = lower(logical, settings, |stream| relation.whole.contains(stream), is_analyzed)?;
    let scans = plan.worker().into_iter().flat_map(|half| half.scans.iter().chain(&half.tables));
    let scans: Vec<_> = streams.iter().chain(&tables).zip(scans).collect();
    let is_scanned = |&(stream, name): &(&RelationName, &str)| {
        scans.iter().any(|(own, scan)| *own == stream && scan.request.columns.iter().any(|column| column.name == name))
    };
    let unseen = binder.guessed().filter(is_scanned).map(|(stream, name)| Unseen {
        name: name.to_owned(),
        nearest: nearest_name(name, definitions.columns(stream)).map(str::to_owned),
    });
    let unseen = unseen.collect();
    // A circuit may run even a view's filter and projection on the master.
    let exposed_view = binder.exposed_view.or(binder.private_view.filter(|_| matches!(plan.input, Input::Circuit(_))));
    Ok(Planned { plan, streams, tables, unseen, hosts, exposed_view })
}

/// Runs only the rules that are right for streams. None of them may move a filter or a limit across a window,
/// and none folds constants: that waits until `lower` has made the arithmetic safe.
fn typed_and_pruned(plan: LogicalPlan) -> Result<LogicalPlan, SqlError> {
    let options = Library::get().shared_options();
    let plan = Analyzer::new().execute_and_check(plan, &options, |_, _| {})?;
    let optimizer = Optimizer::with_rules(vec![
        Arc::new(ReplaceDistinctWithAggregate::new()),
        Arc::new(OptimizeProjections::new()),
    ]);
    Ok(optimizer.optimize(plan, &OptimizerContext::new_with_config_options(options), |_, _| {})?)
}

fn present(planned: Planned, purpose: Purpose, settings: &Settings, facts: &[Fact]) -> Result<Planned, SqlError> {
    let column = |cells: Vec<String>| Arc::new(StringViewArray::from(cells)) as ArrayRef;
    let columns = match purpose {
        Purpose::Run => return Ok(planned),
        Purpose::Analyze if settings.follows => {
            let error = SqlError::new("EXPLAIN ANALYZE needs a query that ends");
            return Err(error.help("leave out --follow, or write EXPLAIN"));
        }
        Purpose::Analyze => return Ok(Planned { plan: planned.plan.analyzed(), ..planned }),
        Purpose::Explain => {
            let lines = planned.plan.explain(settings.follows).into_iter();
            let (halves, operators, details) =
                lines.map(|line| (line.half.into(), line.operator.into(), line.detail)).collect();
            vec![("half", column(halves)), ("operator", column(operators)), ("detail", column(details))]
        }
        Purpose::Describe => {
            let columns = planned.plan.schema.fields().iter();
            let columns = columns.map(|field| ("column".into(), field.name().clone(), type_name(field)));
            let facts = facts.iter().map(|(name, value)| ("stream".into(), name.clone(), value.clone()));
            let (subjects, names, values) = columns.chain(facts).collect();
            vec![("about", column(subjects)), ("name", column(names)), ("value", column(values))]
        }
    };
    let rows = RecordBatch::try_from_iter(columns).map_err(|error| SqlError::new(error.to_string()))?;
    let plan = Plan {
        half: None,
        schema: rows.schema(),
        input: Input::Constant(rows),
        stages: Vec::new(),
        faults: Faults::default(),
        is_analyzed: false,
    };
    Ok(Planned {
        plan,
        streams: Vec::new(),
        tables: Vec::new(),
        unseen: Vec::new(),
        hosts: HostFilter::default(),
        exposed_view: None,
    })
}

fn type_name(field: &Field) -> String {
    match field.data_type() {
        _ if holds_json(field) => ColumnType::Json.to_string(),
        DataType::Null | DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => ColumnType::Text.to_string(),
        DataType::Decimal128(_, 0) | DataType::UInt64 => ColumnType::WideInteger.to_string(),
        DataType::Boolean => ColumnType::Boolean.to_string(),
        DataType::Timestamp(..) => ColumnType::Timestamp.to_string(),
        DataType::Decimal128(precision, scale) => format!("DECIMAL({precision}, {scale})"),
        DataType::Date32 => "DATE".into(),
        DataType::Duration(_) | DataType::Interval(_) => "INTERVAL".into(),
        DataType::List(item) => format!("{}[]", type_name(item)),
        number if number.is_integer() => ColumnType::Integer.to_string(),
        number if number.is_floating() => ColumnType::Float.to_string(),
        other => other.to_string(),
    }
}
