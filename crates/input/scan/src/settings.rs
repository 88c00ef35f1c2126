//! A stream's options, checked.

use std::sync::Arc;

use headwater_model::{Column, ColumnType, StreamDeclaration, parse_duration};
use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZone};

use crate::access::Template;
use crate::csv::Totals;
use crate::format::FormatName;
use crate::mistake::{Mistake, nearest};
use crate::number::Decimal;
use crate::pattern::Pattern;
use crate::time::{Calendar, SPREADSHEET};

const OPTIONS: [&str; 14] = [
    "path",
    "format",
    "time",
    "timezone",
    "time_format",
    "delimiter",
    "header",
    "null",
    "decimal",
    "totals",
    "pattern",
    "log_format",
    "lateness",
    "clock",
];
/// The options that belong to one format, and imply it.
const FORMAT_OPTIONS: [(&str, FormatName); 7] = [
    ("delimiter", FormatName::Csv),
    ("header", FormatName::Csv),
    ("null", FormatName::Csv),
    ("decimal", FormatName::Csv),
    ("totals", FormatName::Csv),
    ("pattern", FormatName::Regex),
    ("log_format", FormatName::Access),
];

/// What a declaration fixes. Whatever is `None` or empty is found by looking.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) declaration: StreamDeclaration,
    pub(crate) columns: Vec<Column>,
    pub(crate) format: Option<FormatName>,
    pub(crate) time: Option<String>,
    pub(crate) calendar: Calendar,
    pub(crate) delimiter: Option<u8>,
    pub(crate) header: Option<bool>,
    pub(crate) null: Option<String>,
    pub(crate) decimal: Option<Decimal>,
    pub(crate) totals: Option<Totals>,
    pub(crate) pattern: Option<Arc<Pattern>>,
    pub(crate) template: Option<Arc<Template>>,
}

impl Settings {
    pub fn new(declaration: &StreamDeclaration) -> Result<Self, Mistake> {
        let fixed = |column: &Column| Column { fixed: column.kind != ColumnType::Unknown, ..column.clone() };
        let mut settings = Self {
            declaration: declaration.clone(),
            columns: declaration.columns.iter().map(fixed).collect(),
            format: None,
            time: None,
            calendar: Calendar { zone: None, format: None, order: None },
            delimiter: None,
            header: None,
            null: None,
            decimal: None,
            totals: None,
            pattern: None,
            template: None,
        };
        for (option, value) in &declaration.options {
            settings.set(option, value)?;
        }
        for (option, owner) in FORMAT_OPTIONS.into_iter().filter(|it| declaration.options.contains_key(it.0)) {
            let format = *settings.format.get_or_insert(owner);
            if format != owner {
                return Err(Mistake::OtherFormat { option, owner: owner.name(), format: format.name() });
            }
        }
        match (settings.format, &settings.pattern) {
            (Some(FormatName::Regex), None) => Err(Mistake::NoPattern),
            _ => Ok(settings),
        }
    }

    fn set(&mut self, option: &str, value: &str) -> Result<(), Mistake> {
        let bad = |wanted: &str, nearest| Mistake::BadValue {
            option: option.into(),
            value: value.into(),
            wanted: wanted.into(),
            nearest,
        };
        let word = value.to_ascii_lowercase();
        match (option, word.as_str()) {
            ("format", _) => {
                let wanted = "json, logfmt, csv, access, syslog, app, regex or text";
                let format = FormatName::ALL.into_iter().find(|format| format.name() == word);
                self.format =
                    Some(format.ok_or_else(|| bad(wanted, nearest(value, FormatName::ALL.map(FormatName::name))))?);
            }
            ("pattern", _) => self.pattern = Some(Pattern::new(value).map_err(|wanted| bad(&wanted, None))?.into()),
            ("log_format", _) => {
                self.template = Some(Template::new(value).map_err(|wanted| bad(&wanted, None))?.into())
            }
            ("time", "") => return Err(bad("a column's name", None)),
            ("time", _) => self.time = Some(value.into()),
            ("timezone", _) => {
                let wanted = "a zone's name, such as Europe/Athens, or an offset, such as +02:00";
                self.calendar.zone = Some(zone(value).ok_or_else(|| bad(wanted, nearest_zone(value)))?);
            }
            ("time_format", SPREADSHEET) => self.calendar.format = Some(word),
            ("time_format", _) if gives_a_date(value) => self.calendar.format = Some(value.into()),
            ("time_format", _) => return Err(bad("a strptime format with a whole date, such as %d/%m/%Y %H:%M", None)),
            ("delimiter", "\\t" | "tab") => self.delimiter = Some(b'\t'),
            ("delimiter", _) => match *value.as_bytes() {
                [byte] if !b"\"\r\n\0".contains(&byte) => self.delimiter = Some(byte),
                _ => return Err(bad("one ASCII character other than a quote, or \\t", None)),
            },
            ("header", _) => self.header = Some(word.parse().map_err(|_| bad("true or false", None))?),
            ("null", _) => self.null = Some(value.into()),
            ("decimal", ".") => self.decimal = Some(Decimal::Point),
            ("decimal", ",") => self.decimal = Some(Decimal::Comma),
            ("decimal", _) => return Err(bad("'.' or ','", None)),
            ("totals", "keep") => self.totals = Some(Totals::Keep),
            ("totals", "skip") => self.totals = Some(Totals::Skip),
            ("totals", _) => return Err(bad("keep or skip", None)),
            ("lateness", _) if parse_duration(value).is_ok() => {}
            ("lateness", _) => return Err(bad("a duration, such as 500ms or 5s", None)),
            ("clock", "wall" | "data") => {}
            ("clock", _) => return Err(bad("wall or data", None)),
            _ => return Err(Mistake::UnknownOption { name: option.into(), nearest: nearest(option, OPTIONS) }),
        }
        Ok(())
    }
}

pub(crate) fn zone(name: &str) -> Option<TimeZone> {
    let offset = || ["%:z", "%z"].into_iter().find_map(|format| strtime::parse(format, name).ok()?.offset());
    let offset: Option<Offset> = if name.eq_ignore_ascii_case("utc") { Some(Offset::UTC) } else { offset() };
    offset.map(TimeZone::fixed).or_else(|| TimeZone::get(name).ok())
}

fn nearest_zone(wrong: &str) -> Option<String> {
    let names: Vec<_> = jiff::tz::db().available().map(|name| name.to_string()).collect();
    nearest(wrong, names.iter().map(String::as_str))
}

/// Whether a time that is written in a format can be read back from it.
fn gives_a_date(format: &str) -> bool {
    let calendar = Calendar { zone: Some(TimeZone::UTC), format: Some(format.into()), order: None };
    let mut parts = strtime::BrokenDownTime::from(jiff::Timestamp::UNIX_EPOCH);
    parts.set_offset(Some(Offset::UTC));
    parts.to_string(format).is_ok_and(|text| calendar.formatted(text.as_bytes()).is_some())
}
