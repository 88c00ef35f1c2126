//! Instants, dates, times of day and spans as text.
//!
//! Date libraries refuse years that Arrow's types can hold, and a value must print whatever it is.

use crate::number::write_integer;

pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

/// Writes instants as RFC 3339 in UTC. It remembers the last date, which neighbouring rows mostly share.
#[derive(Default)]
pub(crate) struct Calendar {
    day: Option<i64>,
    date: Vec<u8>,
}

impl Calendar {
    /// The unit is a constant, so that dividing by it is a multiplication.
    pub(crate) fn write_instant<const TICKS_PER_SECOND: i64>(&mut self, ticks: i64, out: &mut Vec<u8>) {
        let seconds = ticks.div_euclid(TICKS_PER_SECOND);
        let day = seconds.div_euclid(SECONDS_PER_DAY);
        if self.day != Some(day) {
            self.day = Some(day);
            self.date.clear();
            write_date(day, &mut self.date);
        }
        out.extend_from_slice(&self.date);
        let second = seconds.rem_euclid(SECONDS_PER_DAY) as u32;
        let ([h, hh], [m, mm], [s, ss]) = (pair(second / 3600), pair(second / 60 % 60), pair(second % 60));
        out.extend_from_slice(&[b'T', h, hh, b':', m, mm, b':', s, ss]);
        write_fraction((ticks.rem_euclid(TICKS_PER_SECOND) * (NANOS_PER_SECOND / TICKS_PER_SECOND)) as u32, out);
        out.push(b'Z');
    }
}

/// Writes the Gregorian date of a day counted from 1970. A year outside 0 to 9999 has a sign, as in ISO 8601.
pub(crate) fn write_date(day: i64, out: &mut Vec<u8>) {
    // The calendar repeats every 400 years. Years are counted from March, which puts the leap day last.
    const DAYS_PER_CYCLE: i64 = 146_097;
    const MARCH_OF_YEAR_ZERO: i64 = -719_468;
    let day = day - MARCH_OF_YEAR_ZERO;
    let day_of_cycle = day.rem_euclid(DAYS_PER_CYCLE) as u32;
    let year_of_cycle = (day_of_cycle - day_of_cycle / 1460 + day_of_cycle / 36_524 - day_of_cycle / 146_096) / 365;
    let day_of_year = day_of_cycle - (365 * year_of_cycle + year_of_cycle / 4 - year_of_cycle / 100);
    let since_march = (5 * day_of_year + 2) / 153;
    let day_of_month = day_of_year - (153 * since_march + 2) / 5 + 1;
    let month = (since_march + 2) % 12 + 1;
    let year = day.div_euclid(DAYS_PER_CYCLE) * 400 + i64::from(year_of_cycle) + i64::from(month <= 2);
    match year {
        ..0 => out.push(b'-'),
        10_000.. => out.push(b'+'),
        _ => {}
    }
    write_padded(year.unsigned_abs(), 4, out);
    let ([m, mm], [d, dd]) = (pair(month), pair(day_of_month));
    out.extend_from_slice(&[b'-', m, mm, b'-', d, dd]);
}

/// Writes a time of day, such as `09:05:00.25`.
pub(crate) fn write_time(ticks: i64, ticks_per_second: i64, out: &mut Vec<u8>) {
    let (seconds, nanos) = write_sign(ticks, ticks_per_second, out);
    write_padded(seconds / 3600, 2, out);
    let ([m, mm], [s, ss]) = (pair((seconds / 60 % 60) as u32), pair((seconds % 60) as u32));
    out.extend_from_slice(&[b':', m, mm, b':', s, ss]);
    write_fraction(nanos, out);
}

/// Writes a span of time, such as `26h3m4.5s`.
pub(crate) fn write_duration(ticks: i64, ticks_per_second: i64, out: &mut Vec<u8>) {
    let (seconds, nanos) = write_sign(ticks, ticks_per_second, out);
    write_amount(seconds / 3600, "h", out);
    write_amount(seconds / 60 % 60, "m", out);
    if seconds % 60 != 0 || nanos != 0 || seconds == 0 {
        write_integer(seconds % 60, out);
        write_fraction(nanos, out);
        out.push(b's');
    }
}

/// Writes an interval, such as `1y2mo 3d -4h`. Each of its three parts has a sign of its own.
pub(crate) fn write_interval(months: i32, days: i32, nanos: i64, out: &mut Vec<u8>) {
    if months != 0 {
        let (months, _) = write_sign(months.into(), 1, out);
        write_amount(months / 12, "y", out);
        write_amount(months % 12, "mo", out);
        out.push(b' ');
    }
    if days != 0 {
        write_integer(days, out);
        out.extend_from_slice(b"d ");
    }
    if nanos != 0 || (months, days) == (0, 0) {
        write_duration(nanos, NANOS_PER_SECOND, out);
    } else {
        out.pop();
    }
}

/// Writes a minus if one is due, and gives what is left as seconds and nanoseconds.
fn write_sign(ticks: i64, ticks_per_second: i64, out: &mut Vec<u8>) -> (u64, u32) {
    if ticks < 0 {
        out.push(b'-');
    }
    let nanos = (ticks % ticks_per_second).abs() * (NANOS_PER_SECOND / ticks_per_second);
    ((ticks / ticks_per_second).unsigned_abs(), nanos as u32)
}

fn write_amount(amount: u64, unit: &str, out: &mut Vec<u8>) {
    if amount != 0 {
        write_integer(amount, out);
        out.extend_from_slice(unit.as_bytes());
    }
}

fn write_fraction(nanos: u32, out: &mut Vec<u8>) {
    if nanos != 0 {
        out.push(b'.');
        write_padded(nanos.into(), 9, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

fn write_padded(value: u64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}

/// The two digits of a number below 100.
fn pair(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}
