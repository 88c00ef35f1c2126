//! What was found by looking, and the declaration that would pin it.

use headwater_model::{Column, ColumnType, Origin, StreamDeclaration, hidden};

use crate::Profile;
use crate::csv::Dialect;
use crate::format::Format;
use crate::number::Decimal;
use crate::statement::statement;
use crate::survey::distinct;

/// What `DESCRIBE` tells of a stream, beside its columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// In the order to show them: `format`, `wrapping`, `delimiter`, `header`, `decimal`, `time`,
    /// `time_format` and `timezone`, as far as they apply. Where sampled files differ, a value lists them all.
    pub facts: Vec<(&'static str, String)>,
    /// Reads the same rows, and leaves to looking only what differs from file to file.
    pub declaration: StreamDeclaration,
    /// That declaration as a statement of SQL.
    pub statement: String,
}

impl Profile {
    pub fn description(&self) -> Description {
        let (shape, given) = (self.shape(), &self.settings.declaration);
        let dialects =
            || self.layouts.iter().filter_map(|it| if let Format::Csv(it) = &it.format { Some(it) } else { None });
        let of_tables = |fact: fn(&Dialect) -> &str| distinct(dialects().map(|dialect| fact(dialect).to_owned()));
        let delimiters =
            distinct(dialects().map(|dialect| char::from(dialect.delimiter()).to_string().replace('\t', "\\t")));
        let wrappings = distinct(self.layouts.iter().filter_map(|layout| Some(layout.wrapping?.name().into())));
        let time_format = self.settings.calendar.format.as_ref().or(self.proven_format.as_ref());
        let found: [(_, Vec<String>); 8] = [
            ("format", shape.formats.clone()),
            ("wrapping", wrappings),
            ("delimiter", delimiters),
            ("header", of_tables(|dialect| if dialect.has_header() { "true" } else { "false" })),
            ("decimal", of_tables(decimal_mark)),
            ("time", shape.time.iter().cloned().collect()),
            ("time_format", time_format.into_iter().cloned().collect()),
            ("timezone", self.assumed_zone().into_iter().collect()),
        ];

        let mut options = given.options.clone();
        for (option, values) in &found {
            if let [value] = &values[..]
                && self.can_pin(option, value)
            {
                options.entry((*option).into()).or_insert_with(|| value.clone());
            }
        }
        // Declared columns would keep a file from using a time column of its own.
        let visible = shape.columns.iter().filter(|column| !column.hidden && !self.has_other_times);
        let columns = match &given.columns[..] {
            [] => visible.map(|column| Column::fixed(&column.name, declarable(column))).collect(),
            declared => declared.into(),
        };
        let name = if self.is_named() { &given.name } else { "logs" };
        let declaration = StreamDeclaration {
            name: name.into(),
            origin: given.origin.clone(),
            columns,
            options,
            traits: given.traits.clone(),
        };

        let facts = found.into_iter().map(|(name, values)| (name, values.into_iter().filter(|it| !it.is_empty())));
        let facts = facts.map(|(name, values)| (name, values.collect::<Vec<_>>().join(" ")));
        let facts = facts.filter(|(_, value)| !value.is_empty()).collect();
        Description { facts, statement: statement(&declaration), declaration }
    }

    /// A path in `FROM` gives a stream no name but itself.
    fn is_named(&self) -> bool {
        let given = &self.settings.declaration;
        match &given.origin {
            Origin::Path(path) => given.name != format!("'{path}'"),
            Origin::Stdin => given.name != "stdin",
        }
    }

    fn can_pin(&self, option: &str, value: &str) -> bool {
        match option {
            "format" => true,
            "delimiter" | "header" | "decimal" => self.shape().formats.len() == 1 && !value.is_empty(),
            "time" => !self.has_other_times && value != hidden::TIME,
            "time_format" => !self.has_other_times,
            "timezone" => crate::settings::zone(value).is_some(),
            _ => false,
        }
    }
}

/// Empty if no number shows it.
fn decimal_mark(dialect: &Dialect) -> &str {
    match dialect.notation.decimal {
        Decimal::Point => ".",
        Decimal::Comma => ",",
        Decimal::Assumed | Decimal::Unsure => "",
    }
}

/// A column with no sampled value can only be declared as text.
fn declarable(column: &Column) -> ColumnType {
    if column.kind == ColumnType::Unknown { ColumnType::Text } else { column.kind }
}
