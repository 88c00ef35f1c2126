//! What the sampled values of one column say about it.

use headwater_model::Column;
use headwater_model::ColumnType::{self, Text, Timestamp, Unknown};

use crate::table::Syntax;
use crate::time::{Calendar, DateOrder, Written, epoch, is_plausible, may_be_spreadsheet_day};
use crate::value::Notation;

/// Names, in lower case and without punctuation, under which a number can be a time.
const USUAL_NAMES: [&str; 24] = [
    "ts",
    "timestamp",
    "time",
    "t",
    "date",
    "datetime",
    "createdat",
    "created",
    "eventtime",
    "eventtimestamp",
    "logtime",
    "loggedat",
    "occurredat",
    "asctime",
    "epoch",
    "unixtime",
    "timelocal",
    "timeiso8601",
    "timemillis",
    "timestampms",
    "timeunixnano",
    "msec",
    "realtimetimestamp",
    "sourcerealtimetimestamp",
];

/// How good a claim a column has to be the time. Of equal claims, the first column's wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Claim {
    /// Numbers that count from some start other than 1970's, under a name that can mean nothing else.
    Ticks,
    Dates,
    Times,
    NamedDates,
    NamedTimes,
}

pub(crate) struct Evidence {
    pub name: String,
    /// It has been met only inside another column, or its format has given it no value.
    pub nested: bool,
    /// The format gives the type.
    pub fixed: bool,
    /// The type of the values that speak for themselves.
    own: ColumnType,
    /// The type of JSON strings such as `"200"`, which are numbers only beside numbers.
    quoted: ColumnType,
    has_blanks: bool,
    values: usize,
    times: usize,
    dates: usize,
    epochs: usize,
    numbers: usize,
    spreadsheet_days: usize,
    day_first: bool,
    month_first: bool,
    /// Some time names no zone.
    pub zoneless: bool,
    /// The first date whose form leaves the order of day and month open.
    pub unordered: Option<String>,
    /// How many dates have the same punctuation as that one.
    alike: usize,
    /// How many times have no year, and the month and day of the first and the last.
    yearless: usize,
    pub yearless_span: Option<[(i8, i8); 2]>,
    /// How many of the sampled files have it, and the number of the last.
    pub files: (usize, usize),
}

impl Evidence {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            nested: true,
            fixed: true,
            own: Unknown,
            quoted: Unknown,
            has_blanks: false,
            values: 0,
            times: 0,
            dates: 0,
            epochs: 0,
            numbers: 0,
            spreadsheet_days: 0,
            day_first: false,
            month_first: false,
            zoneless: false,
            unordered: None,
            alike: 0,
            yearless: 0,
            yearless_span: None,
            files: (0, 0),
        }
    }

    /// Takes in what a format says of one of its columns.
    pub(crate) fn state(&mut self, column: &Column) {
        self.own = self.own.widen(column.kind);
        self.nested &= column.hidden;
        self.fixed &= column.fixed;
    }

    /// Takes in a value of a column whose format says that it is a time. A bad one is still no other type.
    pub(crate) fn observe_time(&mut self, text: &[u8], calendar: &Calendar) {
        let (own, counted) = (self.own, self.times + self.yearless);
        self.observe(text, Syntax::Plain, Notation::default(), calendar);
        self.own = own;
        self.times += usize::from(counted == self.times + self.yearless);
    }

    pub(crate) fn observe(&mut self, text: &[u8], syntax: Syntax, notation: Notation, calendar: &Calendar) {
        let text = text.trim_ascii();
        let kind = notation.type_of(text, syntax);
        if kind == Unknown {
            self.has_blanks |= syntax != Syntax::Null;
            return;
        }
        self.values += 1;
        match (syntax, kind) {
            (Syntax::Quoted, Text | Timestamp) => self.own = self.own.widen(kind),
            (Syntax::Quoted, _) => self.quoted = self.quoted.widen(kind),
            _ => self.own = self.own.widen(kind),
        }
        if calendar.formatted(text).is_some() {
            self.times += 1;
            self.zoneless |=
                calendar.format.as_ref().is_some_and(|format| !format.contains('z') && !format.contains("%s"));
        } else if let Some(nanos) = epoch(text) {
            self.numbers += 1;
            self.spreadsheet_days += usize::from(may_be_spreadsheet_day(nanos));
            self.epochs += usize::from(is_plausible(nanos));
        } else if let Some(written) = Written::parse(text) {
            if let Some(day) = written.yearless() {
                self.yearless += 1;
                self.yearless_span.get_or_insert([day; 2])[1] = day;
            } else {
                *if written.time.is_some() { &mut self.times } else { &mut self.dates } += 1;
            }
            self.zoneless |= written.offset.is_none();
            self.day_first |= written.proves() == Some(DateOrder::DayFirst);
            self.month_first |= written.proves() == Some(DateOrder::MonthFirst);
            if written.needs_order() && self.unordered.is_none() {
                self.unordered = Some(String::from_utf8_lossy(text).into_owned());
            }
            let is_alike = |first: &String| punctuation(first.as_bytes()).eq(punctuation(text));
            self.alike += usize::from(written.needs_order() && self.unordered.as_ref().is_some_and(is_alike));
        }
    }

    /// The type of the column, unless it is the time.
    pub(crate) fn kind(&self, order: Option<DateOrder>) -> ColumnType {
        match self.own {
            Unknown if self.quoted != Unknown || self.has_blanks => Text,
            Timestamp if self.unordered.is_some() && order.is_none() => Text,
            own => own.widen(self.quoted),
        }
    }

    pub(crate) fn may_be_spreadsheet_days(&self) -> bool {
        self.values > 0 && self.spreadsheet_days == self.values
    }

    /// Whether every value has the form of the first that leaves the order of day and month open.
    pub(crate) fn has_one_form(&self) -> bool {
        self.alike == self.values
    }

    /// The orders of day and month that some date proves.
    pub(crate) fn orders(&self) -> impl Iterator<Item = DateOrder> {
        let day_first = self.day_first.then_some(DateOrder::DayFirst);
        day_first.into_iter().chain(self.month_first.then_some(DateOrder::MonthFirst))
    }

    /// Half the values must be times, so that a few bad ones do not cost a stream its time column.
    pub(crate) fn claim(&self) -> Option<Claim> {
        let name = bare_name(&self.name);
        let is_usual = is_usual_time_name(&self.name);
        let holds = |count: usize| count > 0 && count * 2 >= self.values;
        let (times, dates) = (self.times + if is_usual { self.epochs + self.yearless } else { 0 }, self.dates);
        match (holds(times + dates), times >= dates, is_usual) {
            (true, true, true) => Some(Claim::NamedTimes),
            (true, true, false) => Some(Claim::Times),
            (true, false, true) => Some(Claim::NamedDates),
            (true, false, false) => Some(Claim::Dates),
            _ => (matches!(name.as_str(), "ts" | "timestamp") && holds(self.numbers)).then_some(Claim::Ticks),
        }
    }
}

fn punctuation(text: &[u8]) -> impl Iterator<Item = &u8> {
    text.iter().filter(|byte| !byte.is_ascii_digit() && !b"AaPp".contains(byte))
}

pub(crate) fn is_usual_time_name(name: &str) -> bool {
    USUAL_NAMES.contains(&bare_name(name).as_str())
}

fn bare_name(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).map(|it| it.to_ascii_lowercase()).collect()
}
