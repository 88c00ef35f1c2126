//! The formats, and what they have in common.

use std::sync::Arc;

use headwater_model::Column;

use crate::access::Template;
use crate::app::{Opening, Style};
use crate::csv::Dialect;
use crate::kernel::Marks;
use crate::pattern::Pattern;
use crate::table::Table;
use crate::value::Notation;
use crate::{access, app, syslog, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FormatName {
    Json,
    Logfmt,
    Csv,
    Access,
    Syslog,
    App,
    Regex,
    Text,
}

impl FormatName {
    pub(crate) const ALL: [Self; 8] =
        [Self::Json, Self::Logfmt, Self::Csv, Self::Access, Self::Syslog, Self::App, Self::Regex, Self::Text];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Logfmt => "logfmt",
            Self::Csv => "csv",
            Self::Access => "access",
            Self::Syslog => "syslog",
            Self::App => "app",
            Self::Regex => "regex",
            Self::Text => "text",
        }
    }

    /// Whether records carry their own keys, so that any name may be a column.
    pub(crate) fn has_keys(self) -> bool {
        matches!(self, Self::Json | Self::Logfmt)
    }
}

/// A format as one file writes it.
#[derive(Clone, Debug)]
pub(crate) enum Format {
    /// Without `documents`, each line is one object.
    Json {
        documents: bool,
    },
    Logfmt,
    Csv(Dialect),
    Access,
    Template(Arc<Template>),
    Syslog,
    App(Style),
    Regex(Arc<Pattern>),
    Text,
}

impl Format {
    pub(crate) fn name(&self) -> FormatName {
        match self {
            Self::Json { .. } => FormatName::Json,
            Self::Logfmt => FormatName::Logfmt,
            Self::Csv(_) => FormatName::Csv,
            Self::Access | Self::Template(_) => FormatName::Access,
            Self::Syslog => FormatName::Syslog,
            Self::App(_) => FormatName::App,
            Self::Regex(_) => FormatName::Regex,
            Self::Text => FormatName::Text,
        }
    }

    pub(crate) fn style(&self) -> Option<&Style> {
        if let Self::App(style) = self { Some(style) } else { None }
    }

    pub(crate) fn notation(&self) -> Notation {
        match self {
            Self::Csv(dialect) => dialect.notation,
            Self::Logfmt | Self::Regex(_) => Notation { missing_markers: true, ..Notation::default() },
            _ => Notation::default(),
        }
    }

    /// Whether its times are in the usual forms, whatever `time_format` says for the stream's other files.
    pub(crate) fn has_own_times(&self) -> bool {
        match self {
            Self::App(style) => !matches!(style.opening, Opening::Formatted(_)),
            _ => matches!(self, Self::Access | Self::Syslog),
        }
    }

    /// Its columns, unless records carry their own keys. A hidden one comes into sight if a sample has a value for it.
    pub(crate) fn columns(&self) -> Vec<Column> {
        match self {
            Self::Json { .. } | Self::Logfmt => Vec::new(),
            Self::Csv(dialect) => dialect.columns(),
            Self::Access => access::columns(),
            Self::Template(template) => template.columns(),
            Self::Syslog => syslog::columns(),
            Self::App(_) => app::columns(),
            Self::Regex(pattern) => pattern.columns(),
            Self::Text => text::columns(),
        }
    }

    /// Reads the columns at the `wanted` places. No record goes on across one of the `breaks`.
    pub(crate) fn read(
        &self,
        bytes: &[u8],
        breaks: &[usize],
        wanted: &[Option<usize>],
        marks: &mut Marks,
        table: &mut Table,
    ) {
        match self {
            Self::Json { .. } | Self::Logfmt => unreachable!("keys are found by name, and have no places"),
            Self::Csv(dialect) => dialect.read(bytes, wanted, marks, table),
            Self::Access => access::read(bytes, wanted, marks, table),
            Self::Template(template) => template.read(bytes, wanted, marks, table),
            Self::Syslog => syslog::read(bytes, wanted, marks, table),
            Self::App(style) => style.read(bytes, breaks, wanted, marks, table),
            Self::Regex(pattern) => pattern.read(bytes, wanted, marks, table),
            Self::Text => text::read(bytes, wanted, marks, table),
        }
    }
}
