//! Access logs in a declared `log_format`.
//!
//! A line is malformed if it lacks some of the format's literal text, or if its status or size is no number.

use std::ops::Range;

use headwater_model::Column;
use headwater_model::ColumnType::{Integer, Text, Timestamp, Unknown};
use memchr::{memchr, memchr_iter};

use super::directives::{Directives, Variable};
use super::request::{Request, query_of, until};
use super::{Part, unescape_all};
use crate::json::is_escaped;
use crate::kernel::Marks;
use crate::table::{Cell, Syntax, Table};

/// How a column's value comes from a variable's.
#[derive(Clone, Copy, Debug)]
enum Cut {
    Whole,
    OfRequest(Part),
    BeforeQuery,
    Query,
    /// Apache's `%q` starts with the question mark.
    Arguments,
}

/// What a variable's value is like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Free,
    Digits,
    /// Perhaps one value for each proxy or upstream server, divided by `, ` or ` : `.
    List,
}

/// A compiled `log_format`.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    opening: String,
    variables: Vec<(Variable, Form)>,
    /// Each column, with the number of its variable.
    columns: Vec<(Column, usize, Cut)>,
}

impl Template {
    /// The error says what a format must be.
    pub(crate) fn new(format: &str) -> Result<Self, String> {
        let Directives { opening, variables } = Directives::parse(format)?;
        let mut columns: Vec<(Column, usize, Cut)> = Vec::new();
        for (number, Variable { name, .. }) in variables.iter().enumerate() {
            let has = |columns: &[(Column, _, _)], name: &str| columns.iter().any(|it| it.0.name == name);
            let has_body = variables.iter().any(|it| it.name == "body_bytes_sent");
            let before = columns.len();
            for (usual, cut) in usual_columns(name).into_iter().filter(|_| name != "bytes_sent" || !has_body) {
                if !has(&columns, usual) {
                    columns.push((column(usual), number, cut));
                }
            }
            let keeps_name = columns.len() == before || matches!(name.as_str(), "request_uri" | "bytes_sent");
            if keeps_name && !has(&columns, name) {
                columns.push((column(name), number, Cut::Whole));
            }
        }
        let with_form = |variable: Variable| match variable.name.as_str() {
            "status" | "body_bytes_sent" | "bytes_sent" => (variable, Form::Digits),
            name if name.starts_with("upstream_") || name.ends_with("forwarded_for") => (variable, Form::List),
            _ => (variable, Form::Free),
        };
        Ok(Self { opening, variables: variables.into_iter().map(with_form).collect(), columns })
    }

    pub(crate) fn columns(&self) -> Vec<Column> {
        self.columns.iter().map(|(column, ..)| column.clone()).collect()
    }

    /// `wanted` gives each field's place among the columns.
    pub(crate) fn read(&self, bytes: &[u8], wanted: &[Option<usize>], marks: &mut Marks, table: &mut Table) {
        let (mut values, mut cells) = (vec![0..0; self.variables.len()], vec![Cell::NULL; self.columns.len()]);
        table.for_each_line(bytes, marks, |table, record| {
            if self.split(&bytes[..record.end], record.start, &mut values).is_none() {
                return table.reject(record, "not in the log_format");
            }
            for &place in wanted.iter().flatten() {
                let (_, variable, cut) = self.columns[place];
                let is_given = |text: &Range<usize>| !matches!(&bytes[text.clone()], b"" | b"-" | b"\"\"");
                let text = cut.of(bytes, values[variable].clone()).filter(is_given);
                cells[place] = text.map_or(Cell::NULL, |text| Cell::at(text, Syntax::Plain));
            }
            table.push(record, wanted, &cells);
        });
        unescape_all(bytes, table);
    }

    /// Finds each variable's value in the line that runs from `start` to the end of `bytes`.
    fn split(&self, bytes: &[u8], start: usize, values: &mut [Range<usize>]) -> Option<()> {
        let mut at = bytes[start..].starts_with(self.opening.as_bytes()).then_some(start + self.opening.len())?;
        let last = self.variables.len() - 1;
        for (number, ((variable, form), value)) in self.variables.iter().zip(values).enumerate() {
            let text = &bytes[at..];
            let length = match variable.then.as_bytes() {
                [] if number < last => memchr(b'/', text)?,
                [] if *form == Form::Digits => memchr(b' ', text).unwrap_or(text.len()),
                [] => text.len(),
                then => value_length(text, then, variable.spaces, *form)?,
            };
            if *form == Form::Digits && text[..length] != *b"-" && !text[..length].iter().all(u8::is_ascii_digit) {
                return None;
            }
            *value = at..at + length;
            at += length + variable.then.len();
        }
        Some(())
    }
}

/// The length of the value that `text` starts with, which the literal `then` follows.
fn value_length(text: &[u8], then: &[u8], spaces: usize, form: Form) -> Option<usize> {
    let from = spaces.checked_sub(1).and_then(|last| memchr_iter(b' ', text).nth(last)).map_or(0, |space| space + 1);
    memchr_iter(then[0], &text[from..]).map(|at| from + at).find(|&at| {
        let (before, after) = text.split_at(at);
        let divides_list = || before.ends_with(b",") || before.ends_with(b" :") || after.starts_with(b" : ");
        after.starts_with(then)
            && match then[0] {
                b'"' => !is_escaped(text, at),
                b' ' if form == Form::List => !divides_list(),
                _ => true,
            }
    })
}

impl Cut {
    fn of(self, bytes: &[u8], range: Range<usize>) -> Option<Range<usize>> {
        match self {
            Self::Whole => Some(range),
            Self::OfRequest(part) => part.of(Request { bytes, range }),
            Self::BeforeQuery => Some(until(bytes, b'?', range)),
            Self::Query => Some(query_of(bytes, range)),
            Self::Arguments => Some(range.start + usize::from(bytes[range.clone()].starts_with(b"?"))..range.end),
        }
    }
}

/// The columns of the combined format that a variable gives.
fn usual_columns(variable: &str) -> Vec<(&'static str, Cut)> {
    let whole = |name| vec![(name, Cut::Whole)];
    match variable {
        "time_local" | "time_iso8601" | "msec" => whole("ts"),
        "remote_addr" => whole("client"),
        "remote_user" => whole("user"),
        "request" => {
            let parts = [("method", Part::Method), ("path", Part::Path), ("query", Part::Query)];
            let parts = parts.into_iter().chain([("protocol", Part::Protocol)]);
            whole("request").into_iter().chain(parts.map(|(name, part)| (name, Cut::OfRequest(part)))).collect()
        }
        "request_method" => whole("method"),
        "request_uri" => vec![("path", Cut::BeforeQuery), ("query", Cut::Query)],
        "uri" => whole("path"),
        "args" | "query_string" => vec![("query", Cut::Arguments)],
        "server_protocol" => whole("protocol"),
        "body_bytes_sent" | "bytes_sent" => whole("bytes"),
        "http_referer" => whole("referrer"),
        "http_user_agent" => whole("user_agent"),
        _ => Vec::new(),
    }
}

fn column(name: &str) -> Column {
    match super::COLUMNS.iter().find(|usual| usual.0 == name) {
        Some(&(_, kind, _)) => Column::fixed(name, kind),
        None if matches!(name, "time_local" | "time_iso8601" | "msec") => Column::fixed(name, Timestamp),
        None if name == "bytes_sent" => Column::fixed(name, Integer),
        None if matches!(name, "request_id" | "request_uri" | "host") => Column::fixed(name, Text),
        None => Column::found(name, Unknown),
    }
}
