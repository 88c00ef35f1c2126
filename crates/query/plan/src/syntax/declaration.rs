//! `CREATE STREAM name (columns) WITH (options)`, from after the name.

use std::collections::BTreeMap;

use datafusion_sql::sqlparser::keywords::Keyword;
use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::{Span, Token};
use headwater_model::{Column, ColumnType, Origin, StreamDeclaration};

use super::tokens::is_word;
use crate::SqlError;

/// The options that say where a stream comes from in place of `path`.
const OTHER_ORIGINS: [&str; 3] = ["journal", "listen", "url"];

pub(super) fn parse_stream(parser: &mut Parser, name: &str, place: Span) -> Result<StreamDeclaration, SqlError> {
    let mut columns: Vec<Column> = Vec::new();
    if parser.peek_token().token == Token::LParen {
        bracketed_list(parser, |parser| {
            let span = parser.peek_token().span;
            let column = parse_column(parser)?;
            if columns.iter().any(|known| known.name == column.name) {
                return Err(SqlError::new(format!("the column {} is declared twice", column.name)).at(span));
            }
            columns.push(column);
            Ok(())
        })?;
    }
    let mut options = BTreeMap::new();
    if parser.parse_keyword(Keyword::WITH) {
        bracketed_list(parser, |parser| {
            let option = parser.parse_identifier()?;
            parser.expect_token(&Token::Eq)?;
            match options.insert(option.value.to_lowercase(), parse_option_value(parser)?) {
                Some(_) => Err(SqlError::new(format!("the option {} is given twice", option.value)).at(option.span)),
                None => Ok(()),
            }
        })?;
    }
    let other_origin = OTHER_ORIGINS.into_iter().find(|option| options.contains_key(*option));
    let origin = match (options.remove("path"), other_origin) {
        (Some(_), Some(other)) => {
            let error = SqlError::new(format!("the stream {name} has both path and {other}")).at(place);
            return Err(error.help("a stream comes from one place: keep one, or declare two streams"));
        }
        (Some(path), None) if path == "-" => Origin::Stdin,
        (Some(path), None) => Origin::Path(path),
        (None, Some(_)) => Origin::Path(String::new()),
        (None, None) => {
            let error = SqlError::new(format!("the stream {name} needs the option path")).at(place);
            return Err(error.help("add WITH (path = '/var/log/app/*.log'), or path = '-' for standard input"));
        }
    };
    Ok(StreamDeclaration { name: name.to_owned(), origin, columns, options })
}

fn bracketed_list(
    parser: &mut Parser,
    mut item: impl FnMut(&mut Parser) -> Result<(), SqlError>,
) -> Result<(), SqlError> {
    parser.expect_token(&Token::LParen)?;
    item(parser)?;
    while parser.consume_token(&Token::Comma) && parser.peek_token().token != Token::RParen {
        item(parser)?;
    }
    parser.expect_token(&Token::RParen)?;
    Ok(())
}

fn parse_column(parser: &mut Parser) -> Result<Column, SqlError> {
    let [first, second] = parser.peek_tokens_with_location();
    let is_promise = ["ORDERED", "CLUSTERED", "PUNCTUATE"].iter().any(|word| is_word(&first.token, word));
    if is_word(&second.token, "KEY") || is_promise && second.token == Token::LParen {
        let key = if is_promise { "" } else { " KEY" };
        return Err(SqlError::unsupported(format!("{}{key}", first.to_string().to_uppercase())).at(first.span));
    }
    let mut name = parser.parse_identifier()?.value;
    while parser.consume_token(&Token::Period) {
        name = format!("{name}.{}", parser.parse_identifier()?.value);
    }
    let span = parser.peek_token().span;
    let written = parser.parse_data_type()?.to_string().to_uppercase();
    let kind = match written.split(['(', ' ']).next().unwrap_or_default() {
        "BIGINT" if written.contains("UNSIGNED") => ColumnType::WideInteger,
        "HUGEINT" | "UBIGINT" => ColumnType::WideInteger,
        "BIGINT" | "INT" | "INTEGER" | "SMALLINT" | "TINYINT" => ColumnType::Integer,
        "DOUBLE" | "FLOAT" | "REAL" => ColumnType::Float,
        "TEXT" | "VARCHAR" | "STRING" | "CHAR" => ColumnType::Text,
        "BOOLEAN" | "BOOL" => ColumnType::Boolean,
        "TIMESTAMP" | "TIMESTAMPTZ" | "DATETIME" => ColumnType::Timestamp,
        "JSON" => ColumnType::Json,
        _ => {
            let types = ["BOOLEAN", "BIGINT", "HUGEINT", "DOUBLE", "TIMESTAMP", "JSON", "TEXT"];
            let error = SqlError::new(format!("a stream's column cannot have the type {written}")).at(span);
            return Err(error.suggest(&written, "types", types));
        }
    };
    Ok(Column::fixed(name, kind))
}

fn parse_option_value(parser: &mut Parser) -> Result<String, SqlError> {
    let value = parser.next_token();
    match value.token {
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) | Token::Number(text, _) => Ok(text),
        Token::Word(word) if matches!(word.keyword, Keyword::TRUE | Keyword::FALSE) => Ok(word.value.to_lowercase()),
        Token::Word(word) => Ok(word.value),
        other => Err(SqlError::new(format!("expected a value in single quotes, found {other}")).at(value.span)),
    }
}
