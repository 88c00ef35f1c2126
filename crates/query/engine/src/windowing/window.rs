use std::fmt;
use std::ops::Range;

use headwater_model::Timestamp;

use crate::WindowSpan;

/// The shape of a series of time windows, each [end − range, end), numbered by their ends.
///
/// Overlapping windows are cut into panes of gcd(range, slide). Otherwise a window is one pane, of its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    range: i64,
    slide: i64,
    /// How far past a multiple of the slide each window ends.
    phase: i64,
    pane_width: i64,
    /// See [`Window::ready_made`].
    is_ready_made: bool,
}

impl Window {
    /// The longest range or slide, in nanoseconds: 36,500 days. Neither may be zero.
    pub const LONGEST: i64 = 36_500 * 86_400 * 1_000_000_000;

    /// Windows that end at multiples of the slide.
    pub fn sliding(range: i64, slide: i64) -> Self {
        let (mut pane_width, mut rest) = (range, slide);
        while rest != 0 {
            (pane_width, rest) = (rest, pane_width % rest);
        }
        Self { range, slide, phase: 0, pane_width, is_ready_made: false }
    }

    /// Windows that start at multiples of the slide.
    pub fn hopping(range: i64, slide: i64) -> Self {
        Self { phase: range % slide, ..Self::sliding(range, slide) }
    }

    /// The same windows, for rows that have been through them already. Each is in just the one that ends next.
    pub fn ready_made(self) -> Self {
        Self { is_ready_made: true, ..self }
    }

    /// Whether a row can be in more than one window.
    pub fn overlaps(&self) -> bool {
        self.span() > self.slide
    }

    /// How far before a window's end the times of its rows begin, in nanoseconds.
    pub fn span(&self) -> i64 {
        if self.is_ready_made { self.slide } else { self.range }
    }

    /// In nanoseconds.
    pub fn range(&self) -> i64 {
        self.range
    }

    pub fn end(&self, window: i64) -> Timestamp {
        Timestamp(window.saturating_mul(self.slide).saturating_add(self.phase))
    }

    /// Whether every window that could hold this time has bounds that a timestamp can express.
    pub(crate) fn can_place(&self, time: i64) -> bool {
        time.checked_add(self.range + self.slide).is_some() && time.checked_sub(self.range + self.slide).is_some()
    }

    /// The windows that hold a time. In a gap between windows, `first` is past `last`.
    pub(crate) fn holding(&self, time: i64) -> WindowSpan {
        let past_phase = time.saturating_sub(self.phase);
        let first = past_phase.div_euclid(self.slide).saturating_add(1);
        WindowSpan { first, last: past_phase.saturating_add(self.span()).div_euclid(self.slide) }
    }

    /// The pane of a time, with all of the times in that pane. There is none in a gap between windows.
    pub(super) fn pane_of(&self, time: i64) -> Option<(i64, Range<i64>)> {
        if self.overlaps() {
            let pane = time.div_euclid(self.pane_width);
            return Some((pane, pane * self.pane_width..(pane + 1) * self.pane_width));
        }
        let WindowSpan { first, last } = self.holding(time);
        let end = self.end(first).0;
        (first == last).then(|| (first, end - self.span()..end))
    }

    /// The last window that has ended by a time.
    pub fn last_ended(&self, time: Timestamp) -> i64 {
        self.holding(time.0).first - 1
    }

    /// The end of the last window that has ended by a time.
    pub(crate) fn last_end(&self, time: Timestamp) -> Timestamp {
        self.end(self.last_ended(time))
    }

    pub(crate) fn panes(&self, window: i64) -> Range<i64> {
        if !self.overlaps() {
            return window..window.saturating_add(1);
        }
        let end = self.end(window).0;
        end.saturating_sub(self.range) / self.pane_width..end / self.pane_width
    }

    /// The end of the last window that begins by a time, or that time if it is in a gap.
    pub(crate) fn last_end_holding(&self, time: i64) -> i64 {
        self.end(self.holding(time).last).0.max(time)
    }

    /// Windows with the same ends, that reach so far back.
    pub fn reaching(self, range: i64) -> Self {
        Self { phase: self.phase, ..Self::sliding(range.clamp(self.range, Self::LONGEST), self.slide) }
    }

    /// In nanoseconds.
    pub fn slide(&self) -> i64 {
        self.slide
    }

    /// The first of a series of overlapping windows that holds a pane.
    pub(super) fn first_with(&self, pane: i64) -> i64 {
        self.holding(pane.saturating_mul(self.pane_width)).first
    }

    pub(crate) fn pane_length(&self) -> impl fmt::Display {
        Length(if self.overlaps() { self.pane_width } else { self.range })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} every {}", Length(self.range), Length(self.slide))
    }
}

/// Nanoseconds, in the largest unit that divides them.
pub struct Length(pub i64);

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SECOND: i64 = 1_000_000_000;
        let units = [
            ("d", 86_400 * SECOND),
            ("h", 3_600 * SECOND),
            ("m", 60 * SECOND),
            ("s", SECOND),
            ("ms", 1_000_000),
            ("us", 1_000),
        ];
        let (unit, scale) = units.into_iter().find(|(_, scale)| self.0 % scale == 0).unwrap_or(("ns", 1));
        write!(f, "{}{unit}", self.0 / scale)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_in_a_windows_panes_exactly_when_it_is_within_its_bounds() {
        let shapes = (1..8).flat_map(|range| (1..8).map(move |slide| (range, slide)));
        let windows = shapes.flat_map(|(range, slide)| [Window::sliding(range, slide), Window::hopping(range, slide)]);
        for window in windows.flat_map(|window| [window, window.ready_made()]) {
            for (time, number) in (-20..20).flat_map(|time| (-30..30).map(move |number| (time, number))) {
                let end = window.end(number).0;
                let within = (end - window.span()..end).contains(&time);
                let panes = window.panes(number);
                let pane = window.pane_of(time);
                assert!(pane.as_ref().is_none_or(|(_, times)| times.contains(&time)));
                assert_eq!(pane.is_some_and(|(pane, _)| panes.contains(&pane)), within, "{window:?} {time} {number}");
                let holding = window.holding(time);
                assert_eq!((holding.first..=holding.last).contains(&number), within, "{window:?} {time} {number}");
            }
        }
    }
}
