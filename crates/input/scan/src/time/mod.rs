//! Times as they are written, turned into nanoseconds since the epoch.

mod epoch;
mod horizon;
mod written;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use epoch::spreadsheet_day;
pub(crate) use epoch::{epoch, is_plausible, may_be_spreadsheet_day, short_epoch};
pub(crate) use horizon::Horizon;
use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
pub(crate) use written::{DateOrder, MONTHS, Written, starts_as_iso};

use crate::number::{leading_digits, short_digits};

/// The `time_format` for days since 1900, as a spreadsheet saves a date whose cell has no format.
pub(crate) const SPREADSHEET: &str = "spreadsheet";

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
    /// For times that name none. `None` is the host's.
    pub zone: Option<TimeZone>,
    /// As for `strptime`.
    pub format: Option<String>,
    /// For dates such as `01/02/2026`.
    pub order: Option<DateOrder>,
}

impl Calendar {
    pub(crate) fn zone(&self) -> &TimeZone {
        /// Finding it takes a millisecond, which most streams need not spend.
        static HOST: LazyLock<TimeZone> = LazyLock::new(|| TimeZone::try_system().unwrap_or(TimeZone::UTC));
        self.zone.as_ref().unwrap_or_else(|| &HOST)
    }

    /// Reads a time in the declared format.
    pub(crate) fn formatted(&self, text: &[u8]) -> Option<Moment> {
        let format = self.format.as_ref()?;
        if format == SPREADSHEET {
            return self.moment(spreadsheet_day(text)?, None);
        }
        let parts = BrokenDownTime::parse(format, text).ok()?;
        if let Some(timestamp) = parts.timestamp() {
            return timestamp.as_nanosecond().try_into().ok().map(Moment::At);
        }
        self.moment(parts.to_datetime().ok()?, parts.offset())
    }

    /// Reads a time in any of the usual forms, and remembers its minute.
    pub(crate) fn written(&self, text: &[u8], horizon: Horizon, minute: &mut Minute) -> Option<Moment> {
        let written = Written::parse(text)?;
        let moment = self.moment(written.civil(self.order, horizon)?, written.offset)?;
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
        match self.zone().to_ambiguous_timestamp(civil).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
                at(offset).map(Moment::At)
            }
            AmbiguousOffset::Fold { before, after } => {
                Some(Moment::Repeated { earlier: at(before)?, later: at(after)? })
            }
        }
    }
}

/// Room for the longest time whose minute is remembered, and for reading any part of it as a whole word.
const WINDOW: usize = 64;

/// The last time read, but for its seconds. Neighbouring lines mostly differ in nothing else.
#[derive(Default)]
pub(crate) struct Minute {
    /// The length of the text before the seconds: less than 32.
    length: usize,
    /// How far that is over 16.
    excess: usize,
    /// The first and the last sixteen bytes of that text. `None` if nothing is remembered.
    prefix: Option<[u128; 2]>,
    /// The bytes of each that belong to it, which is all of them unless it is short.
    prefix_mask: u128,
    /// The text after the seconds and their fraction, at the bottom of a word.
    suffix: u64,
    suffix_mask: u64,
    suffix_length: usize,
    nanos: i64,
}

impl Minute {
    /// `seconds` is where they lie in `text`, with their fraction, and `nanos` is what the whole text means.
    fn remember(&mut self, text: &[u8], seconds: Range<usize>, nanos: i64) {
        let suffix_length = text.len() - seconds.end;
        if !(8..32).contains(&seconds.start) || suffix_length > 8 || text.len() + 8 > WINDOW {
            return;
        }
        let mut window = [0; WINDOW];
        window[..text.len()].copy_from_slice(text);
        let excess = seconds.start.saturating_sub(16);
        let prefix_mask = u128::MAX >> (8 * 16usize.saturating_sub(seconds.start));
        let mut minute = Self {
            length: seconds.start,
            excess,
            prefix: Some([0, excess].map(|at| u128::from_le_bytes(*part(&window, at)) & prefix_mask)),
            prefix_mask,
            suffix: u64::from_le_bytes(*part(&window, seconds.end)),
            suffix_mask: ((1u128 << (8 * suffix_length)) - 1) as u64,
            suffix_length,
            nanos: 0,
        };
        if let Some(start) = minute.read(&window, text.len()).and_then(|into_minute| nanos.checked_sub(into_minute)) {
            minute.nanos = start;
            *self = minute;
        }
    }

    /// The time in the first `length` bytes of `window`, if it is in this minute.
    #[inline(always)]
    pub(crate) fn read(&self, window: &[u8; WINDOW], length: usize) -> Option<i64> {
        let (seconds, excess) = (self.length % 32, self.excess % 16);
        let after_seconds = seconds + 2;
        // With its point.
        let fraction = length.wrapping_sub(after_seconds + self.suffix_length);
        // Comparing the two as an array would pass them through memory, in stores too narrow for its loads.
        let differing = |at, remembered: u128| u128::from_le_bytes(*part(window, at)) & self.prefix_mask ^ remembered;
        let is_same = fraction <= 10
            && self.prefix.is_some_and(|[first, last]| differing(0, first) | differing(excess, last) == 0)
            && u64::from_le_bytes(*part(window, after_seconds + fraction)) & self.suffix_mask == self.suffix;
        let [tens, ones] = part(window, seconds).map(|digit| digit.wrapping_sub(b'0'));
        if !is_same || tens > 5 || ones > 9 {
            return None;
        }
        let nanos = match (fraction, window[after_seconds]) {
            (0, _) => 0,
            (1..10, b'.' | b',') => {
                short_digits(part(window, after_seconds + 1), fraction - 1)? as i64 * SCALES[fraction - 1]
            }
            (_, b'.' | b',') => {
                let last = window[after_seconds + 9].checked_sub(b'0').filter(|&digit| digit < 10)?;
                short_digits(part(window, after_seconds + 1), 8)? as i64 * 10 + i64::from(last)
            }
            _ => return None,
        };
        self.nanos.checked_add(i64::from(tens * 10 + ones) * SECOND + nanos)
    }
}

#[inline(always)]
fn part<const N: usize>(window: &[u8; WINDOW], at: usize) -> &[u8; N] {
    window[at..].first_chunk().expect("the window has room for a word after the longest time")
}

/// The nanoseconds in the last digit of a fraction of each length.
const SCALES: [i64; 10] = [SECOND, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];

/// Digits past the ninth are dropped.
fn fraction_nanos(digits: &[u8]) -> Option<i64> {
    let kept = &digits[..digits.len().min(9)];
    (!digits.is_empty() && leading_digits(digits) == digits.len())
        .then(|| kept.iter().fold(0, |nanos, digit| nanos * 10 + i64::from(digit - b'0')) * SCALES[kept.len()])
}
