//! Times as they are written, turned into nanoseconds since the epoch.

mod epoch;
mod written;

use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) use epoch::{epoch, is_plausible};
use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
pub(crate) use written::{DateOrder, Written};

use crate::number::{leading_digits, short_digits};

const SECOND: i64 = 1_000_000_000;
/// Lines may be this far out of order without being taken for the clocks going back.
const DISORDER: i64 = 300 * SECOND;

/// What a written time means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    At(i64),
    /// It has no zone, and lies in the hour that comes twice when the clocks go back.
    Repeated {
        earlier: i64,
        later: i64,
    },
}

/// For each column of a file, the last time that fell in a repeated hour. It settles the next such time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History(BTreeMap<String, i64>);

impl History {
    /// The earlier reading, unless that would be a step back which the later one avoids.
    pub(crate) fn settle(&mut self, column: &str, earlier: i64, later: i64) -> i64 {
        let last = match self.0.get_mut(column) {
            Some(last) => last,
            None => self.0.entry(column.into()).or_insert(earlier),
        };
        let floor = last.saturating_sub(DISORDER);
        *last = if earlier < floor && floor <= later { later } else { earlier };
        *last
    }
}

/// How a stream's times are to be read.
#[derive(Clone, Debug)]
pub(crate) struct Calendar {
    /// For times that name none.
    pub zone: TimeZone,
    /// As for `strptime`.
    pub format: Option<String>,
    /// For dates such as `01/02/2026`.
    pub order: Option<DateOrder>,
}

impl Calendar {
    /// Reads a time in the declared format.
    pub(crate) fn formatted(&self, text: &[u8]) -> Option<Moment> {
        let parts = BrokenDownTime::parse(self.format.as_ref()?, text).ok()?;
        if let Some(timestamp) = parts.timestamp() {
            return timestamp.as_nanosecond().try_into().ok().map(Moment::At);
        }
        self.moment(parts.to_datetime().ok()?, parts.offset())
    }

    /// Reads a time in any of the usual forms, and remembers its minute.
    pub(crate) fn written(&self, text: &[u8], minute: &mut Minute) -> Option<Moment> {
        let written = Written::parse(text)?;
        let moment = self.moment(written.civil(self.order)?, written.offset)?;
        if let (Moment::At(nanos), Some(seconds)) = (moment, &written.seconds) {
            minute.remember(text, seconds.clone(), nanos);
        }
        Some(moment)
    }

    fn moment(&self, civil: DateTime, offset: Option<Offset>) -> Option<Moment> {
        let at = |offset: Offset| offset.to_timestamp(civil).ok()?.as_nanosecond().try_into().ok();
        if let Some(offset) = offset {
            return at(offset).map(Moment::At);
        }
        match self.zone.to_ambiguous_timestamp(civil).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
                at(offset).map(Moment::At)
            }
            AmbiguousOffset::Fold { before, after } => {
                Some(Moment::Repeated { earlier: at(before)?, later: at(after)? })
            }
        }
    }
}

/// The last time read, but for its seconds. Neighbouring lines mostly differ in nothing else.
#[derive(Default)]
pub(crate) struct Minute {
    /// The length of the text before the seconds, from 16 to 32; or 0 if nothing is remembered.
    prefix_length: usize,
    /// The first and the last sixteen bytes of that text.
    prefix: [[u8; 16]; 2],
    /// The text after the seconds and their fraction, at the top of a word.
    suffix: u64,
    suffix_mask: u64,
    suffix_length: usize,
    nanos: i64,
}

impl Minute {
    /// `seconds` is where they lie in `text`, with their fraction, and `nanos` is what the whole text means.
    fn remember(&mut self, text: &[u8], seconds: Range<usize>, nanos: i64) {
        let (prefix, suffix_length) = (&text[..seconds.start], text.len() - seconds.end);
        let (Some(&first), Some(&last), Some(&end)) = (prefix.first_chunk(), prefix.last_chunk(), text.last_chunk())
        else {
            return;
        };
        if prefix.len() > 32 || suffix_length > 8 {
            return;
        }
        let suffix_mask = u64::MAX.checked_shl(64 - 8 * suffix_length as u32).unwrap_or(0);
        let suffix = u64::from_le_bytes(end) & suffix_mask;
        let mut minute =
            Self { prefix_length: prefix.len(), prefix: [first, last], suffix, suffix_mask, suffix_length, nanos: 0 };
        if let Some(start) = minute.read(text, text).and_then(|into_minute| nanos.checked_sub(into_minute)) {
            minute.nanos = start;
            *self = minute;
        }
    }

    /// The time in `text`, if it is in this minute. `onward` starts with `text`; the longer it is, the faster.
    #[inline(always)]
    pub(crate) fn read(&self, text: &[u8], onward: &[u8]) -> Option<i64> {
        let (prefix, rest) = text.split_at_checked(self.prefix_length)?;
        let is_same = *prefix.first_chunk()? == self.prefix[0]
            && *prefix.last_chunk()? == self.prefix[1]
            && u64::from_le_bytes(*text.last_chunk()?) & self.suffix_mask == self.suffix;
        let [tens @ b'0'..=b'5', ones @ b'0'..=b'9', ref fraction @ ..] =
            rest[..rest.len().checked_sub(self.suffix_length).filter(|_| is_same)?]
        else {
            return None;
        };
        let nanos = match fraction {
            [] => 0,
            [b'.' | b',', digits @ ..] => match short_digits(&onward[self.prefix_length + 3..], digits.len()) {
                Some(value) => value as i64 * SCALES[digits.len()],
                None => fraction_nanos(digits)?,
            },
            _ => return None,
        };
        self.nanos.checked_add(i64::from((tens - b'0') * 10 + (ones - b'0')) * SECOND + nanos)
    }
}

/// The nanoseconds in the last digit of a fraction of each length.
const SCALES: [i64; 10] = [SECOND, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];

/// Digits past the ninth are dropped.
fn fraction_nanos(digits: &[u8]) -> Option<i64> {
    let kept = &digits[..digits.len().min(9)];
    (!digits.is_empty() && leading_digits(digits) == digits.len())
        .then(|| kept.iter().fold(0, |nanos, digit| nanos * 10 + i64::from(digit - b'0')) * SCALES[kept.len()])
}
