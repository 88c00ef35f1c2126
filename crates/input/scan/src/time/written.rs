//! The usual ways to write a date and a time of day.

use std::ops::Range;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

use super::{Horizon, fraction_nanos};
use crate::number::leading_digits;

pub(crate) const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy)]
enum Day {
    Certain(Date),
    /// Such as `01/02/2026`, with its readings as far as they are dates.
    Numeric {
        day_first: Option<Date>,
        month_first: Option<Date>,
    },
    /// Such as syslog's `Mar  2`.
    Yearless {
        month: i8,
        day: i8,
    },
}

/// A date, perhaps with a time of day, perhaps with an offset.
pub(crate) struct Written {
    day: Day,
    pub time: Option<Time>,
    pub offset: Option<Offset>,
    /// Where the seconds and their fraction lie in the text.
    pub(super) seconds: Option<Range<usize>>,
}

impl Written {
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let mut cursor = Cursor { text, at: 0 };
        let mut written = Self { day: cursor.day()?, time: None, offset: None, seconds: None };
        if !cursor.rest().is_empty() {
            cursor.eat(b",");
            cursor.eat(b"Tt :_")?;
            cursor.spaces();
            let (time, seconds) = cursor.time()?;
            (written.time, written.seconds) = (Some(time), seconds);
            cursor.spaces();
        }
        if !cursor.rest().is_empty() {
            written.offset = cursor.attempt(Cursor::offset);
            // Go follows the offset with the zone's abbreviation.
            if written.offset.is_some() && text[cursor.at - 1].is_ascii_digit() {
                cursor.spaces();
                cursor.at += cursor.word_ahead().len();
            }
            cursor.spaces();
        }
        if let Day::Yearless { month, day } = written.day {
            written.seconds.as_ref()?;
            if let Some(year) = cursor.attempt(Cursor::late_year) {
                written.day = Day::Certain(Date::new(year, month, day).ok()?);
            }
        }
        cursor.rest().is_empty().then_some(written)
    }

    /// The length of the date and time of day that a line starts with.
    pub(crate) fn leading(text: &[u8]) -> Option<usize> {
        let mut cursor = Cursor { text, at: 0 };
        let day = cursor.day()?;
        cursor.eat(b",");
        cursor.eat(b"Tt :_")?;
        cursor.spaces();
        cursor.time()?.1?;
        let time = text[..cursor.at].trim_ascii_end().len();
        cursor.at = time;
        cursor.attempt(|cursor| {
            cursor.eat(b" ");
            let start = cursor.at;
            cursor.offset()?;
            // After a space, `-12` or `Z` may as well begin the message.
            let is_certain = start == time || cursor.at - start > 3 || matches!(text[start], b'U' | b'G');
            (is_certain && !cursor.rest().first().is_some_and(u8::is_ascii_alphanumeric)).then_some(())
        });
        if let Day::Yearless { .. } = day {
            cursor.attempt(|cursor| cursor.eat(b" ").and_then(|_| cursor.late_year()));
        }
        Some(cursor.at)
    }

    /// The month and the day, if there is no year.
    pub(crate) fn yearless(&self) -> Option<(i8, i8)> {
        if let Day::Yearless { month, day } = self.day { Some((month, day)) } else { None }
    }

    /// Whether the date can be read in two ways.
    pub(crate) fn is_ambiguous(&self) -> bool {
        matches!(self.day, Day::Numeric { day_first: Some(one), month_first: Some(other) } if one != other)
    }

    /// The order of day and month, if this date can be read in only one.
    pub(crate) fn proves(&self) -> Option<DateOrder> {
        match self.day {
            Day::Numeric { month_first: None, .. } => Some(DateOrder::DayFirst),
            Day::Numeric { day_first: None, .. } => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// Whether the date's form leaves the order of day and month open.
    pub(crate) fn needs_order(&self) -> bool {
        matches!(self.day, Day::Numeric { .. })
    }

    /// `None` if the date does not exist in the given order or, with none given, can be read in two ways.
    pub(crate) fn civil(&self, order: Option<DateOrder>, horizon: Horizon) -> Option<DateTime> {
        let date = match (self.day, order.or(self.proves())) {
            (Day::Certain(date), _) => date,
            (Day::Yearless { month, day }, _) => horizon.date(month, day)?,
            (Day::Numeric { day_first, .. }, Some(DateOrder::DayFirst)) => day_first?,
            (Day::Numeric { month_first, .. }, Some(DateOrder::MonthFirst)) => month_first?,
            (Day::Numeric { day_first, month_first }, None) => day_first.filter(|_| day_first == month_first)?,
        };
        Some(date.to_datetime(self.time.unwrap_or_default()))
    }
}

struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        let byte = *self.rest().first().filter(|&byte| any_of.iter().any(|wanted| wanted == byte))?;
        self.at += 1;
        Some(byte)
    }

    /// Moves only if `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.at;
        let found = read(self);
        self.at = if found.is_some() { self.at } else { start };
        found
    }

    /// A year that follows the time of day, as `ctime` writes it.
    fn late_year(&mut self) -> Option<i16> {
        let year = self.number(4, 4).filter(|year| (1970..2100).contains(year))?;
        matches!(self.rest(), [] | [b' ' | b']' | b':', ..]).then_some(year)
    }

    fn spaces(&mut self) {
        while self.eat(b" ").is_some() {}
    }

    fn digits_ahead(&self) -> usize {
        leading_digits(self.rest())
    }

    /// A number of as many digits as there are, within bounds.
    fn number(&mut self, fewest: usize, most: usize) -> Option<i16> {
        let length = Some(self.digits_ahead().min(most)).filter(|&length| length >= fewest)?;
        let number = self.rest()[..length].iter().fold(0, |number, digit| number * 10 + i16::from(digit - b'0'));
        self.at += length;
        Some(number)
    }

    fn word_ahead(&self) -> &'a [u8] {
        &self.rest()[..self.rest().iter().take_while(|byte| byte.is_ascii_alphabetic()).count()]
    }

    /// Which of the names comes next, whole or as its first three letters, counted from 1.
    fn name(&mut self, names: &[&str]) -> Option<i16> {
        let word = Some(self.word_ahead()).filter(|word| word.len() >= 3)?;
        let is_it = |name: &&str| [name, &name[..3]].iter().any(|form| word.eq_ignore_ascii_case(form.as_bytes()));
        let number = names.iter().position(is_it)? as i16 + 1;
        self.at += word.len();
        Some(number)
    }

    fn day(&mut self) -> Option<Day> {
        if self.digits_ahead() == 0 && self.name(&WEEKDAYS).is_some() {
            self.eat(b",");
            self.spaces();
        }
        let (year, month, day) = match self.digits_ahead() {
            4 => {
                let (year, separator, month) = (self.number(4, 4)?, self.eat(b"-/.")?, self.number(1, 2)?);
                self.eat(&[separator])?;
                (year, month, self.number(1, 2)?)
            }
            8 if self.rest().get(8) == Some(&b'T') => (self.number(4, 4)?, self.number(2, 2)?, self.number(2, 2)?),
            0 => {
                let month = self.name(&MONTHS)?;
                self.spaces();
                let day = self.number(1, 2)?;
                if matches!(self.rest(), [b' ', _, b':', ..] | [b' ', _, _, b':', ..]) {
                    const LEAP_YEAR: i16 = 2000;
                    return date(LEAP_YEAR, month, day).map(|it| Day::Yearless { month: it.month(), day: it.day() });
                }
                self.eat(b",");
                self.eat(b" ")?;
                (self.number(4, 4)?, month, day)
            }
            _ => return self.day_with_year_last(),
        };
        date(year, month, day).map(Day::Certain)
    }

    fn day_with_year_last(&mut self) -> Option<Day> {
        let (first, separator) = (self.number(1, 2)?, self.eat(b"-/. ")?);
        let named = self.name(&MONTHS);
        let second = named.or_else(|| self.number(1, 2).filter(|_| separator != b' '))?;
        self.eat(&[separator])?;
        let year = self.number(4, 4)?;
        let (day_first, month_first) = (date(year, second, first), date(year, first, second));
        // Nobody who writes dates with dots puts the month first.
        if named.is_some() || separator == b'.' {
            return day_first.map(Day::Certain);
        }
        day_first.or(month_first).map(|_| Day::Numeric { day_first, month_first })
    }

    fn time(&mut self) -> Option<(Time, Option<Range<usize>>)> {
        let is_compact = self.digits_ahead() == 6;
        let mut hour = self.number(1, 2)?;
        if !is_compact {
            self.eat(b":")?;
        }
        let minute = self.number(2, 2)?;
        let (mut second, mut nanos, mut seconds) = (0, 0, None);
        if is_compact || self.eat(b":").is_some() {
            let start = self.at;
            second = self.number(2, 2)?;
            if self.eat(b".,").is_some() {
                nanos = fraction_nanos(&self.rest()[..self.digits_ahead()])?;
                self.at += self.digits_ahead();
            }
            seconds = Some(start..self.at);
        }
        self.spaces();
        if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm'] = self.word_ahead() {
            hour = Some(hour).filter(|&hour| hour <= 12)? % 12 + if half | 0x20 == b'p' { 12 } else { 0 };
            self.at += 2;
        }
        // A leap second counts as the second before it.
        let second = if second == 60 { 59 } else { second };
        Some((Time::new(hour as i8, minute as i8, second as i8, nanos as i32).ok()?, seconds))
    }

    fn offset(&mut self) -> Option<Offset> {
        let word = self.word_ahead();
        if !matches!(word, b"" | b"Z" | b"z" | b"UTC" | b"GMT") {
            return None;
        }
        self.at += word.len();
        let Some(sign) = self.eat(b"+-") else { return (!word.is_empty()).then_some(Offset::UTC) };
        let hours = self.number(2, 2)?;
        let minutes = self.attempt(|it| (it.eat(b":"), it.number(2, 2)).1).unwrap_or(0);
        let seconds = (i32::from(hours) * 60 + i32::from(minutes)) * if sign == b'-' { -60 } else { 60 };
        Offset::from_seconds(seconds).ok().filter(|_| minutes < 60)
    }
}

fn date(year: i16, month: i16, day: i16) -> Option<Date> {
    Date::new(year, month as i8, day as i8).ok()
}

/// Whether text starts like `2026-03-02T09:`, by a look at its punctuation.
#[inline(always)]
pub(crate) fn starts_as_iso(text: &[u8]) -> bool {
    matches!(text, [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', ..])
}
