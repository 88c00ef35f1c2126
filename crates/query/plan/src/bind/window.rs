//! Puts a window over a relation, if the relation can bear it.

use arrow::datatypes::DataType;
use datafusion_expr::Expr;
use datafusion_sql::sqlparser::ast::{self, Spanned};
use headwater_model::hidden;

use super::nodes::extension;
use super::parts::dotted;
use super::projection::column_named;
use super::relation::{Kind, Times};
use super::sources::Sources;
use super::typed::planned;
use super::{Binder, Extent, Relation, Scope, SequenceNode, SessionNode, Stop, WINDOW_END, WINDOW_START, WindowNode};
use crate::SqlError;
use crate::syntax::{WindowCall, WindowForm};

const DECLARE_TIME: &str =
    "declare it, as in CREATE STREAM s WITH (path = '…', time = 'started', time_format = '%d.%m.%Y %H:%M')";

impl Binder<'_> {
    pub(super) fn windowed(&mut self, input: Relation, call: &WindowCall, scope: &Scope) -> Result<Relation, Stop> {
        check_input(&input, &call.form).map_err(|error| error.at(call.span))?;
        let time = || time_column(&input, call).map_err(|error| error.at(call.span));
        let (below, start) = (input.plan.clone(), input.columns().count());
        let plan = match &call.form {
            WindowForm::Sliding(window) => extension(WindowNode::new(below, time()?, *window, true)?),
            WindowForm::Hopping(window) => extension(WindowNode::new(below, time()?, *window, false)?),
            WindowForm::Session { gap, partition } => {
                extension(SessionNode::new(below, time()?, self.partition(&input, partition, scope)?, *gap)?)
            }
            WindowForm::Range(nanos) => {
                time().and_then(|_| Ok(extension(SequenceNode::new(below, Extent::Range(*nanos))?)))?
            }
            WindowForm::Rows { count, partition } => {
                let partition = self.partition(&input, partition, scope)?;
                extension(SequenceNode::new(below, Extent::Rows { count: *count, partition })?)
            }
        };
        let keeps_kind = input.kind == Kind::Table || matches!(call.form, WindowForm::Hopping(_));
        Ok(Relation {
            plan,
            kind: if keeps_kind { input.kind } else { Kind::Relation },
            bounds: matches!(call.form, WindowForm::Sliding(_)).then_some([start, start + 1]),
            ..input
        })
    }

    fn partition(&mut self, input: &Relation, keys: &[ast::Expr], scope: &Scope) -> Result<Vec<Expr>, Stop> {
        let sources = Sources::of(input);
        let key = |written: &ast::Expr| {
            let key = self.row_wise(&sources, &scope.alone(), written, "in a window's PARTITION BY")?;
            Ok(planned(&key, input.plan.schema()).map_err(|error| error.at(written.span()))?)
        };
        keys.iter().map(key).collect()
    }
}

fn check_input(input: &Relation, form: &WindowForm) -> Result<(), SqlError> {
    let is_sequence = matches!(form, WindowForm::Range(_) | WindowForm::Rows { .. });
    let is_bracketed = is_sequence || matches!(form, WindowForm::Sliding(_));
    if is_bracketed && input.kind != Kind::Stream || input.bounds.is_some() {
        let what = if input.kind == Kind::Table { "a table" } else { "a relation, whose rows can leave" };
        let error = SqlError::new(format!("this window needs a stream, and this is {what}"));
        return Err(error.help("ISTREAM(…) is the stream of its new rows, and RSTREAM(…) of all of its rows"));
    }
    if is_sequence && input.times == Times::Assigned {
        let error =
            SqlError::new("this window follows the times at which rows arrive, and the subquery selects its own _time");
        return Err(error.help("give that column another name, or declare it as the stream's time"));
    }
    match [WINDOW_START, WINDOW_END].into_iter().find(|name| !is_sequence && input.has(name)) {
        Some(taken) => {
            Err(SqlError::new(format!("the window's input already has a column {taken}"))
                .help("rename it in a subquery"))
        }
        None => Ok(()),
    }
}

fn time_column(input: &Relation, call: &WindowCall) -> Result<Expr, SqlError> {
    let sources = Sources::of(input);
    let time = match &call.time {
        Some(parts) => {
            let unknown = || {
                let error = SqlError::new(format!("there is no column {}", dotted(parts))).at(parts[0].span);
                error.suggest(&dotted(parts), "columns", input.columns())
            };
            sources.find(&sources.exposed, parts)?.ok_or_else(unknown)?.name.as_str()
        }
        None if input.times != Times::Missing => hidden::TIME,
        None if input.kind == Kind::Stream => {
            return Err(SqlError::new("a window needs times, and no time column was found").help(DECLARE_TIME));
        }
        None => {
            let error = SqlError::new("a window needs times, and the rows of a table, a grouping or a join have none");
            return Err(error.help("name a column, as in TUMBLE(t, DESCRIPTOR(started), '1h'), or write ISTREAM(…)"));
        }
    };
    match input.plan.schema().field_with_unqualified_name(time)?.data_type() {
        DataType::Timestamp(..) => Ok(column_named(time)),
        _ => Err(SqlError::new(format!("{time} does not hold timestamps")).help(DECLARE_TIME)),
    }
}
