//! Finding the part of a plain file that holds a range of times, without reading the rest.
//!
//! Only a file that every probe shows to be in order is searched. Any doubt means reading all of it.

use std::ops::Range;

use headwater_model::TimeRange;

const SECOND: i64 = 1_000_000_000;
/// How many evenly spread places must show the file in order.
const PROBES: u64 = 64;
/// A file that steps back further than this is out of order.
const MOST_DISORDER: i64 = 300 * SECOND;
const LEAST_MARGIN: i64 = 30 * SECOND;
const MARGIN_TO_DISORDER: i64 = 4;

/// The times of a run of records.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Probe {
    /// Where its first record starts.
    pub offset: u64,
    pub least: i64,
    pub greatest: i64,
    /// The longest step back within it.
    pub disorder: i64,
}

impl Probe {
    pub(crate) fn of(offset: u64, mut times: impl Iterator<Item = i64>) -> Option<Self> {
        let first = times.next()?;
        Some(times.fold(Self { offset, least: first, greatest: first, disorder: 0 }, |probe, time| Self {
            offset,
            least: probe.least.min(time),
            greatest: probe.greatest.max(time),
            disorder: probe.disorder.max(probe.greatest.saturating_sub(time)),
        }))
    }
}

/// How far outside a range of times rows are still read, or `None` if the disorder is too great to allow for.
pub(crate) fn margin(disorder: i64) -> Option<i64> {
    (disorder <= MOST_DISORDER).then(|| LEAST_MARGIN + MARGIN_TO_DISORDER * disorder)
}

/// The part of `whole` that can hold rows within `times`. `probe` looks at about `size` bytes from an offset on.
pub(crate) fn seek(
    whole: Range<u64>,
    times: TimeRange,
    size: u64,
    mut probe: impl FnMut(u64) -> Option<Probe>,
) -> Option<Range<u64>> {
    let span = (whole.end - whole.start).checked_sub(size)?;
    let count = PROBES.min(span / size).max(1);
    let place = |nth: u64| whole.start + (u128::from(span) * u128::from(nth) / u128::from(count)) as u64;
    let mut probes: Vec<_> = (0..=count).filter_map(|nth| probe(place(nth))).collect();
    if probes.len() as u64 * 4 < count * 3 {
        return None;
    }
    let mut allowed = margin(disorder(&probes))?;
    loop {
        let is_before = |it: &Probe| times.since.is_some_and(|since| it.greatest.saturating_add(allowed) < since.0);
        let is_after = |it: &Probe| times.until.is_some_and(|until| it.least.saturating_sub(allowed) >= until.0);
        narrow(&mut probes, is_before, size, &mut probe);
        narrow(&mut probes, |it| !is_after(it), size, &mut probe);
        // The search's own probes may have shown more disorder.
        let needed = margin(disorder(&probes))?;
        if needed <= allowed {
            let start = probes.iter().take_while(|it| is_before(it)).skip(1).last().map_or(whole.start, |it| it.offset);
            let end =
                probes.iter().skip(1).rev().take_while(|it| is_after(it)).last().map_or(whole.end, |it| it.offset);
            return Some(start..end.max(start));
        }
        allowed = needed;
    }
}

/// Halves the stretch in which probes stop being `early`, until a probe fails or it is a few probes long.
fn narrow(
    probes: &mut Vec<Probe>,
    is_early: impl Fn(&Probe) -> bool,
    size: u64,
    probe: &mut impl FnMut(u64) -> Option<Probe>,
) {
    while let Some(at) = probes.iter().position(|it| !is_early(it)).filter(|&at| at > 0) {
        let (low, high) = (probes[at - 1].offset, probes[at].offset);
        match (high.saturating_sub(low) > 4 * size).then(|| probe(low.midpoint(high))).flatten() {
            Some(middle) if middle.offset < high => probes.insert(at, middle),
            _ => return,
        }
    }
}

/// The longest step back, within a probe or from one to a later one.
fn disorder(probes: &[Probe]) -> i64 {
    let step = |(worst, greatest): (i64, i64), it: &Probe| {
        (worst.max(it.disorder).max(greatest.saturating_sub(it.least)), greatest.max(it.greatest))
    };
    probes.iter().fold((0, i64::MIN), step).0
}
