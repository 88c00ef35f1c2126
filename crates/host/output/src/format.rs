use std::fmt;
use std::str::FromStr;

use crate::escape_controls;

/// How an answer is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns, for people.
    Table,
    /// RFC 4180 with a header. NULL is an empty cell, and the empty string is `""`.
    Csv,
    /// One object a row.
    Json,
    /// The text of the only column, a line for each row. NULL is an empty line.
    Raw,
    /// One object a frame: its header, and its rows.
    Frames,
}

impl Format {
    pub const ALL: [Self; 5] = [Self::Table, Self::Csv, Self::Json, Self::Raw, Self::Frames];

    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Raw => "raw",
            Self::Frames => "frames",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(text: &str) -> Result<Self, UnknownFormat> {
        let known = Self::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| UnknownFormat(escape_controls(text).into_owned()))
    }
}

/// A name that is no [`Format`]'s.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{0}' is not an output format: choose table, csv, json, raw or frames")]
pub struct UnknownFormat(String);

/// What is known of whoever reads the output. The default suits a pipe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// A table may use colour, if it goes to a terminal.
    pub colour: bool,
    /// The output goes to a terminal, so no format may let a log's control characters through.
    pub terminal: bool,
}
