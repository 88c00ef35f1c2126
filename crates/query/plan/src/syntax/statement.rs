//! Splits a script into statements, and tells their kinds apart.

use datafusion_sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use headwater_model::SinkDeclaration;
use serde::{Deserialize, Serialize};

use super::brackets::begins_with;
use super::command::{Command, create_job, parse_command};
use super::declaration::parse_stream;
use super::options::parse_options;
use super::secrets::conceal;
use super::sql::Sql;
use super::tokens::{is_word, parse_all, parse_query};
use crate::{Declared, SqlError};

/// One statement of a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    /// `CREATE STREAM`, `TABLE`, `VIEW` or `SINK`. The name is in lower case.
    Declare {
        name: String,
        declared: Declared,
        replace: bool,
    },
    Query(Query),
    Command(Command),
}

/// A statement that has rows for an answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    pub sql: Sql,
    pub purpose: Purpose,
}

impl Query {
    /// Parses text that must be one query.
    pub fn parse(sql: &str) -> Result<Self, SqlError> {
        match <[Statement; 1]>::try_from(parse_script(sql)?) {
            Ok([Statement::Query(query)]) => Ok(query),
            _ => Err(SqlError::new("expected one query")),
        }
    }

    /// All of a job's result.
    pub fn of_job(name: &str) -> Self {
        Self { sql: Sql::new(format!("SELECT * FROM \"{}\"", name.replace('"', "\"\""))), purpose: Purpose::Run }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Run,
    /// Show the plan's two halves.
    Explain,
    /// Show the columns.
    Describe,
    /// Run it, and show what each operator did in place of the rows.
    Analyze,
}

const FIRST_WORDS: [&str; 8] = ["SELECT", "WITH", "CREATE", "EXPLAIN", "DESCRIBE", "SHOW", "DROP", "KILL"];
/// The tables of `system` that `SHOW` prints.
const SHOWN: [&str; 6] = ["JOBS", "NODES", "STREAMS", "QUERIES", "TREES", "SINKS"];
const CREATED: [&str; 5] = ["STREAM", "TABLE", "VIEW", "SINK", "JOB"];

/// Parses a whole script, so that a slip in its last statement is found before its first one runs.
pub fn parse_script(script: &str) -> Result<Vec<Statement>, SqlError> {
    let script = script.strip_prefix('\u{feff}').unwrap_or(script);
    let whole = Sql::new(script);
    let statements = whole.tokens().and_then(|tokens| {
        let statements = tokens.split(|token| token.token == Token::SemiColon).filter(|tokens| !tokens.is_empty());
        statements.map(|tokens| statement(script, tokens)).collect()
    });
    statements.map_err(|error| conceal(whole.show(error), script))
}

fn statement(script: &str, tokens: &[TokenWithSpan]) -> Result<Statement, SqlError> {
    let words: Vec<String> = tokens.iter().take(2).map(|token| token.to_string().to_uppercase()).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let opening = tokens[0].span.union(&tokens[words.len() - 1].span);
    let query = |sql, purpose| Ok(Statement::Query(Query { sql, purpose }));
    match words[..] {
        ["CREATE", _] => create(script, tokens),
        ["EXPLAIN", "ANALYZE"] if tokens.len() > 2 => query(checked_query(script, &tokens[2..])?, Purpose::Analyze),
        ["EXPLAIN", "ANALYZE"] => Err(SqlError::new("expected a query after EXPLAIN ANALYZE").at(opening)),
        ["EXPLAIN", _] => query(checked_query(script, &tokens[1..])?, Purpose::Explain),
        ["DESCRIBE" | "DESC", "SELECT" | "WITH" | "ISTREAM" | "DSTREAM" | "RSTREAM"] => {
            query(checked_query(script, &tokens[1..])?, Purpose::Describe)
        }
        ["DESCRIBE" | "DESC", _] => {
            let relation = Sql::spanning(script, &tokens[1], &tokens[tokens.len() - 1]);
            query(Sql::new(format!("SELECT * FROM {}", relation.text())), Purpose::Describe)
        }
        ["SHOW", shown] => query(show(shown, tokens)?, Purpose::Run),
        ["DROP" | "KILL", ..] => parse_all(tokens.to_vec(), parse_command).map(Statement::Command),
        ["INSERT" | "UPDATE" | "DELETE" | "ALTER" | "SET" | "COPY", ..] => {
            Err(SqlError::unsupported(words.join(" ")).at(opening))
        }
        ["SELECT" | "WITH" | "FROM" | "VALUES" | "(" | "ISTREAM" | "DSTREAM" | "RSTREAM", ..] => {
            query(checked_query(script, tokens)?, Purpose::Run)
        }
        ["CREATE" | "EXPLAIN" | "DESCRIBE" | "DESC" | "SHOW"] => {
            Err(SqlError::new(format!("expected more after {}", words[0])).at(opening))
        }
        _ => Err(SqlError::new(format!("a statement cannot begin with {}", tokens[0])).at(tokens[0].span).suggest(
            words[0],
            "words that begin one",
            FIRST_WORDS,
        )),
    }
}

fn show(shown: &str, tokens: &[TokenWithSpan]) -> Result<Sql, SqlError> {
    if !SHOWN.contains(&shown) {
        let error = SqlError::new(format!("cannot show {}", tokens[1])).at(tokens[1].span);
        return Err(error.suggest(shown, "things to show", SHOWN));
    }
    let table = format!("system.{}", shown.to_lowercase());
    match tokens.get(2) {
        None => Ok(Sql::new(format!("SELECT * FROM {table}"))),
        Some(extra) => Err(SqlError::new(format!("unexpected {extra}"))
            .at(extra.span)
            .help(format!("to filter or sort, write SELECT … FROM {table}"))),
    }
}

pub(super) fn checked_query(script: &str, tokens: &[TokenWithSpan]) -> Result<Sql, SqlError> {
    let sql = Sql::spanning(script, &tokens[0], &tokens[tokens.len() - 1]);
    parse_query(&sql)?;
    Ok(sql)
}

fn create(script: &str, tokens: &[TokenWithSpan]) -> Result<Statement, SqlError> {
    let replace = matches!(tokens, [_, or, word, _, ..] if is_word(&or.token, "OR") && is_word(&word.token, "REPLACE"));
    let (kind, rest) = (&tokens[if replace { 3 } else { 1 }], &tokens[if replace { 4 } else { 2 }..]);
    let kind_name = kind.to_string().to_uppercase();
    if !CREATED.contains(&kind_name.as_str()) {
        let error = SqlError::new(format!("cannot create {kind}")).at(kind.span);
        return Err(error.suggest(&kind_name, "things to create", CREATED));
    }
    if begins_with(rest, &["IF"]) && begins_with(&rest[1..], &["NOT"]) {
        let error = SqlError::unsupported("IF NOT EXISTS").at(rest[0].span);
        return Err(error.help(format!("leave it out, or write CREATE OR REPLACE {kind_name}")));
    }
    let [TokenWithSpan { token: Token::Word(name), span }, rest @ ..] = rest else {
        return Err(SqlError::new(format!("expected a name after {kind_name}")).at(kind.span));
    };
    let name = name.value.to_lowercase();
    let declared = match (kind_name.as_str(), rest) {
        ("JOB", _) => return create_job(script, rest, name, *span, replace).map(Statement::Command),
        ("TABLE", [word, ..]) if is_word(&word.token, "AS") => {
            let error = SqlError::new("a table is read from a file, and cannot be made by a query").at(word.span);
            return Err(error.help("write CREATE VIEW, or CREATE JOB to keep the result up to date"));
        }
        ("STREAM" | "TABLE", _) => {
            let is_table = kind_name == "TABLE";
            let stream = parse_all(rest.to_vec(), |parser| parse_stream(parser, script, &name, *span, is_table));
            Declared::Stream(stream.map_err(|error| error.at(*span))?)
        }
        ("SINK", [word, ..]) if is_word(&word.token, "WITH") => {
            Declared::Sink(SinkDeclaration { name: name.clone(), options: parse_all(rest.to_vec(), parse_options)? })
        }
        ("SINK", _) => {
            let error = SqlError::new("expected WITH and options after the sink's name").at(*span);
            return Err(error.help("add WITH (url = 'https://…'), or WITH (path = '…')"));
        }
        (_, [word, query @ ..]) if is_word(&word.token, "AS") && !query.is_empty() => {
            Declared::View(checked_query(script, query)?.text().to_owned())
        }
        _ => return Err(SqlError::new("expected AS and a query after the view's name").at(*span)),
    };
    Ok(Statement::Declare { name, declared, replace })
}
