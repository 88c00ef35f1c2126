//! The year of a time that is written without one.

use std::time::SystemTime;

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};

/// How far a line's date may be ahead of its file's, for zones and for clocks that differ.
const DAYS_AHEAD: i32 = 2;
const HALF_A_YEAR: i32 = 183;

/// The last day that a file's dates can mean. A date with no year is the latest such day that is not past it, which
/// takes December into January and needs nothing of the lines before.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Horizon(Date);

impl Horizon {
    pub(crate) fn at(time: SystemTime) -> Self {
        Self::after(Offset::UTC.to_datetime(Timestamp::try_from(time).unwrap_or_default()).date())
    }

    fn after(date: Date) -> Self {
        Self(date.saturating_add(DAYS_AHEAD.days()))
    }

    pub(super) fn date(self, month: i8, day: i8) -> Option<Date> {
        // Two leap days can be eight years apart.
        (0..=8).filter_map(|back| Date::new(self.0.year() - back, month, day).ok()).find(|date| *date <= self.0)
    }

    /// A copy has a modification time of its own, which can fall between its first and last month and day. The last
    /// is then the better guide, since the file would otherwise end most of a year before it begins.
    pub(crate) fn spanning(self, first: (i8, i8), last: (i8, i8)) -> Self {
        match (self.date(first.0, first.1), self.date(last.0, last.1)) {
            (Some(first), Some(last)) if (first - last).get_days() > HALF_A_YEAR => Self::after(last),
            _ => self,
        }
    }
}
