//! One file's format, found by looking.

use std::borrow::Cow;
use std::time::SystemTime;

use memchr::{memchr_iter, memrchr};

use crate::csv::{self, Dialect};
use crate::kernel::Marks;
use crate::repair::{looks_legacy, repair};
use crate::table::{Table, content};
use crate::value::Notation;
use crate::{Settings, access, json, text};

/// How many lines of the head, and of each probe, have a say in the format.
const VOTERS: usize = 40;

/// What is looked at of a file.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// Its name, whose ending can tip the balance towards CSV.
    pub name: &'a str,
    /// Its start, which may end inside a record.
    pub head: &'a [u8],
    /// The head is all there is.
    pub is_all: bool,
    /// Runs of whole lines from further on.
    pub probes: &'a [Vec<u8>],
    /// When it was last written, which dates times that have no year. `None` if it is still being written.
    pub modified: Option<SystemTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FormatName {
    Json,
    Access,
    Csv,
    Text,
}

impl FormatName {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Access => "access",
            Self::Csv => "csv",
            Self::Text => "text",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Format {
    /// Without `documents`, each line is one object.
    Json {
        documents: bool,
    },
    Access,
    Csv(Dialect),
    Text,
}

/// How one file is divided into records and fields.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(crate) format: Format,
    /// Bytes that are not UTF-8 are Windows-1252.
    pub(crate) legacy: bool,
    preamble: usize,
}

impl Layout {
    pub(crate) fn detect(sample: Sample<'_>, settings: &Settings) -> Self {
        let lines = whole_lines(sample);
        let legacy = looks_legacy(lines);
        let voters = voters(lines, sample.probes);
        let as_json = || Format::Json { documents: has_documents(sample.head, &voters) };
        let as_csv = |expected| {
            let head = repair(sample.head, legacy != Some(false));
            csv::detect(&head, sample.is_all, expected, settings).map_or(Format::Text, Format::Csv)
        };
        let format = match settings.format {
            Some(FormatName::Json) => as_json(),
            Some(FormatName::Access) => Format::Access,
            Some(FormatName::Csv) => as_csv(true),
            Some(FormatName::Text) => Format::Text,
            None if is_json(sample.head, &voters) => as_json(),
            None if is_access(&voters) => Format::Access,
            None => as_csv(is_named_as_table(sample.name) || settings.columns.len() > 1),
        };
        let mut layout = Self { legacy: legacy.unwrap_or(matches!(format, Format::Csv(_))), format, preamble: 0 };
        if let Some(last) = layout.preamble_lines().checked_sub(1) {
            layout.preamble = memchr_iter(b'\n', sample.head).nth(last).map_or(sample.head.len(), |end| end + 1);
        }
        layout
    }

    /// Whether every line end ends a record, and nothing comes before the first.
    pub fn is_lines(&self) -> bool {
        matches!(self.format, Format::Json { documents: false } | Format::Access | Format::Text)
    }

    /// Whether the line after a record's first can be read without the rest of that record.
    pub fn recovers_at_next_line(&self) -> bool {
        !matches!(self.format, Format::Json { documents: true })
    }

    /// The bytes of the head that a title and a header take.
    pub fn preamble(&self) -> usize {
        self.preamble
    }

    pub fn preamble_lines(&self) -> usize {
        if let Format::Csv(dialect) = &self.format { dialect.preamble_lines } else { 0 }
    }

    /// The length of the longest run of whole records at the start of `bytes`.
    pub fn whole(&self, bytes: &[u8]) -> usize {
        match &self.format {
            Format::Json { documents: true } => json::whole_documents(bytes),
            Format::Csv(dialect) => dialect.whole(bytes),
            _ => memrchr(b'\n', bytes).map_or(0, |end| end + 1),
        }
    }

    pub(crate) fn name(&self) -> FormatName {
        match self.format {
            Format::Json { .. } => FormatName::Json,
            Format::Access => FormatName::Access,
            Format::Csv(_) => FormatName::Csv,
            Format::Text => FormatName::Text,
        }
    }

    pub(crate) fn notation(&self) -> Notation {
        if let Format::Csv(dialect) = &self.format { dialect.notation } else { Notation::default() }
    }

    /// The names of the columns. JSON's records carry their own.
    pub(crate) fn names(&self) -> Vec<&str> {
        match &self.format {
            Format::Json { .. } => Vec::new(),
            Format::Access => access::COLUMNS.iter().map(|column| column.0).collect(),
            Format::Csv(dialect) => dialect.names.iter().map(String::as_str).collect(),
            Format::Text => vec![text::COLUMN],
        }
    }

    /// The whole records of a sample's head, as valid UTF-8.
    pub(crate) fn records<'a>(&self, sample: Sample<'a>) -> Cow<'a, [u8]> {
        let head = &sample.head[self.preamble..];
        repair(if sample.is_all { head } else { &head[..self.whole(head)] }, self.legacy)
    }
}

/// The head up to its last line end, if it has one.
fn whole_lines(sample: Sample<'_>) -> &[u8] {
    memrchr(b'\n', sample.head).filter(|_| !sample.is_all).map_or(sample.head, |end| &sample.head[..=end])
}

fn voters<'a>(head: &'a [u8], probes: &'a [Vec<u8>]) -> Vec<&'a [u8]> {
    let lines = |bytes: &'a [u8]| {
        let mut start = 0;
        let ends = memchr_iter(b'\n', bytes).chain([bytes.len()]);
        let lines = ends.filter_map(move |end| content(bytes, std::mem::replace(&mut start, end + 1)..end));
        lines.take(VOTERS).map(|line| bytes[line].trim_ascii())
    };
    lines(head).chain(probes.iter().flat_map(|probe| lines(probe))).collect()
}

/// The text after the opening of an object that starts with a key, or is empty.
fn after_brace(text: &[u8]) -> Option<&[u8]> {
    let rest = text.trim_ascii_start().strip_prefix(b"{")?;
    matches!(rest.trim_ascii_start().first(), Some(b'"' | b'}')).then_some(rest)
}

/// Whether an array of objects or a pretty-printed object opens the head, perhaps below a comment.
fn opens_document(head: &[u8]) -> bool {
    const COMMENT_LINES: usize = 3;
    let opens = |text: &[u8]| match text.trim_ascii_start() {
        [b'[', inside @ ..] => after_brace(inside).is_some() || inside.trim_ascii() == b"]",
        object @ [b'{', b'\r' | b'\n', ..] => after_brace(object).is_some(),
        _ => false,
    };
    let mut rest = head.trim_ascii_start();
    for _ in 0..COMMENT_LINES {
        match memchr::memchr(b'\n', rest) {
            Some(end) if matches!(rest[0], b'#' | b'/' | b'`') => rest = &rest[end + 1..],
            _ => break,
        }
    }
    opens(rest)
}

/// A quarter of the lines suffices, since programs mix plain text into their JSON logs.
fn is_json(head: &[u8], voters: &[&[u8]]) -> bool {
    let objects = voters.iter().filter(|line| after_brace(line).is_some()).count();
    opens_document(head) || after_brace(head).is_some() || objects > 0 && objects * 4 >= voters.len()
}

/// Whether reading objects wherever they lie loses less than reading one from each line.
fn has_documents(head: &[u8], voters: &[&[u8]]) -> bool {
    let is_alone = |line: &&[u8]| after_brace(line).is_some() && line.ends_with(b"}");
    if opens_document(head) || voters.len() > 1 && voters.iter().all(is_alone) {
        return opens_document(head);
    }
    let rows = |documents| {
        let mut table = Table::default();
        json::Reader::objects(head, documents, &mut Marks::default(), &mut table);
        (table.records.len(), table.malformed)
    };
    let (by_lines, by_documents) = (rows(false), rows(true));
    by_documents.0 > 0 && by_documents.0 * 2 > by_lines.0 * 3 && by_documents.1 <= by_lines.1
}

fn is_access(voters: &[&[u8]]) -> bool {
    let typical = voters.iter().filter(|line| access::is_typical(line)).count();
    typical > 0 && typical * 4 >= voters.len()
}

/// Whether `.csv` or `.tsv` is among the endings of a file's name, as in `sales.csv.gz`.
fn is_named_as_table(path: &str) -> bool {
    let endings = path.rsplit('/').next().unwrap_or(path).split('.').skip(1);
    endings.into_iter().any(|ending| ending.eq_ignore_ascii_case("csv") || ending.eq_ignore_ascii_case("tsv"))
}
