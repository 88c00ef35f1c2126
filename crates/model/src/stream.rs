//! A stream as it is declared, as it is found, and as a query asks for it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Column, TimeRange};

/// The columns that every stream has, and that `*` leaves out.
pub mod hidden {
    /// The value of the stream's time column, or NULL if it has none.
    pub const TIME: &str = "_time";
    pub const HOST: &str = "_host";
    pub const FILE: &str = "_file";
    /// The record as it was written, without its line end.
    pub const RAW: &str = "_raw";
}

/// Where a stream's bytes come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A path or a glob.
    Path(String),
    Stdin,
}

/// What `CREATE STREAM` says, or what a path in `FROM` implies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamDeclaration {
    pub name: String,
    pub origin: Origin,
    /// Empty where the columns are to be found by looking.
    pub columns: Vec<Column>,
    /// The options other than `path`, by lower-case name, as written. The input crates check them.
    pub options: BTreeMap<String, String>,
}

/// A stream's columns, from its declaration and samples of its input.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// The formats of its files, without repeats.
    pub formats: Vec<String>,
    /// In the order in which they were met, with the hidden ones.
    pub columns: Vec<Column>,
    /// The column that `_time` is read from.
    pub time: Option<String>,
    /// Any name may yet be a column: records carry their own keys, or there was nothing to look at.
    pub open: bool,
}

impl Shape {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Takes in what another file or host has, so that one shape reads both.
    pub fn merge(&mut self, other: Shape) {
        for format in other.formats {
            if !self.formats.contains(&format) {
                self.formats.push(format);
            }
        }
        other.columns.into_iter().for_each(|column| self.include(column));
        self.time = self.time.take().or(other.time);
        self.open |= other.open;
    }

    /// Adds a column, or widens the one of the same name.
    pub fn include(&mut self, column: Column) {
        match self.columns.iter_mut().find(|known| known.name == column.name) {
            Some(known) => {
                known.kind = known.kind.widen(column.kind);
                known.fixed &= column.fixed;
                known.hidden &= column.hidden;
            }
            None => self.columns.push(column),
        }
    }
}

/// What one query wants of a stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScanRequest {
    /// The columns of each batch, in order. There may be none, as for `count(*)`.
    pub columns: Vec<Column>,
    /// Rows outside it are left out.
    pub times: TimeRange,
    /// The query prints rows in the order of the input.
    pub ordered: bool,
    /// The query selects `*`, so a key that is not among `columns` would be missed.
    pub every_column: bool,
}
