//! A stream as it is declared, as it is found, and as a query asks for it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Column, TimeRange};

/// The columns that Headwater adds to a stream, and that `*` leaves out.
pub mod hidden {
    /// The value of the stream's time column, or NULL if it has none.
    pub const TIME: &str = "_time";
    pub const HOST: &str = "_host";
    pub const FILE: &str = "_file";
    /// The record as it was written, without its line end.
    pub const RAW: &str = "_raw";
    /// With a key after it, the column that holds that label of the row's host, or NULL.
    pub const LABEL: &str = "_label.";
    /// In a stream with `punctuations`, the patterns of a line that is one. It is NULL in every other line.
    pub const PUNCTUATION: &str = "_punctuation";
}

/// Where a stream's bytes come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A path or a glob.
    Path(String),
    Stdin,
}

/// What `CREATE STREAM` or `CREATE TABLE` says, or what a path in `FROM` implies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamDeclaration {
    pub name: String,
    pub origin: Origin,
    /// Empty where the columns are to be found by looking.
    pub columns: Vec<Column>,
    /// The options that say how to read it, by lower-case name, as written. The input crates check them.
    pub options: BTreeMap<String, String>,
    pub traits: Traits,
}

/// What a declaration says about the meaning of its rows. The planner heeds it, and reading does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Traits {
    /// Its rows are a relation, and not a stream.
    pub is_table: bool,
    /// The column of a table that says `+` for an insert and `-` for a delete.
    pub change: Option<String>,
    pub promises: Vec<Promise>,
    /// A line may be a punctuation in place of a row.
    pub punctuations: bool,
    /// Only the views of the agent that declares it may read it.
    pub private: bool,
}

impl Traits {
    /// Takes in what another host declares. A promise holds only if both make it.
    fn merge(&mut self, other: Traits) {
        self.is_table |= other.is_table;
        self.change = self.change.take().into_iter().chain(other.change).min();
        self.promises.retain(|promise| other.promises.contains(promise));
        self.punctuations |= other.punctuations;
        self.private |= other.private;
    }
}

/// Something that holds for some columns of one host's stream, and lets operators forget state.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Promise {
    pub columns: Vec<String>,
    pub kind: PromiseKind,
}

/// A `slack` is a number of rows, as written after `WITHIN`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PromiseKind {
    /// No two rows have the same values. A stream's first such promise is its primary key.
    Unique,
    /// No row is less than one that came more than `slack` rows before it.
    Ordered { slack: u64 },
    /// At most `slack` other rows lie between two that have the same values.
    Clustered { slack: u64 },
    /// The row of `stream` that has the same values comes first, or at most `slack` of that stream's rows later.
    /// No `columns` means its primary key.
    References { stream: String, columns: Vec<String>, slack: u64 },
    /// A row for which the SQL condition `when` holds is the last with its values.
    Punctuate { when: String },
}

/// What `CREATE SINK` says.
#[derive(Clone, PartialEq, Eq)]
pub struct SinkDeclaration {
    pub name: String,
    /// By lower-case name, as written.
    pub options: BTreeMap<String, String>,
}

/// Leaves out the options' values, since a webhook's URL is often its password.
impl fmt::Debug for SinkDeclaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SinkDeclaration").field("name", &self.name).field("options", &self.options.keys()).finish()
    }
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
    pub traits: Traits,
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
        self.traits.merge(other.traits);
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

impl ScanRequest {
    /// The place of the column that holds punctuations. Such a line has no time, and no range of times leaves it out.
    pub fn punctuations(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.hidden && column.name == hidden::PUNCTUATION)
    }
}
