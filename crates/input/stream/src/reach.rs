//! Choosing the files, and the part of each, that can hold a range of times.

use std::ops::Range;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_buffer::Buffer;
use headwater_model::{Column, ColumnType, Problem, ScanRequest, TimeRange, hidden};
use headwater_scan::{History, Scanner};
use headwater_source::{Framing, Input, Member, Sampler, families};

use crate::file::File;
use crate::seek::{Probe, margin, seek};
use crate::{OpenError, Stream};

/// In chunks: a smaller file is read whatever its times, and a smaller plain one is not searched.
const SMALLEST_SKIPPED: u64 = 4;
const SMALLEST_SEARCHED: u64 = 64;
const PROBES_TO_A_CHUNK: usize = 16;
/// Rows can be stamped this far after their file's modification time if their zone is mistaken.
const ZONE_DOUBT: i64 = 26 * 3600 * 1_000_000_000;

struct Reach<'a> {
    stream: &'a Stream,
    times: TimeRange,
    /// Rows without times of their own will take their time of arrival, so the old ones are not wanted.
    is_followed: bool,
    scanner: Scanner,
}

/// A file that has been looked into.
struct Seen {
    sampler: Sampler,
    file: File,
    /// The times of its first records.
    head: Option<Probe>,
}

/// The stream's inputs, each narrowed to its part, with the rotated files that the times reach back into.
pub(crate) fn reach(stream: &Stream, times: TimeRange, is_followed: bool) -> Result<Vec<Input>, OpenError> {
    let request =
        ScanRequest { columns: vec![Column::fixed(hidden::TIME, ColumnType::Timestamp)], ..Default::default() };
    let scanner = Scanner::new(Arc::new(stream.profile.select(&request, &stream.host)?));
    let mut reach = Reach { stream, times, is_followed, scanner };
    let mut chosen: Vec<Vec<Input>> = stream.inputs.iter().map(|input| vec![input.clone()]).collect();
    for family in families(&stream.inputs) {
        let (is_chain, mut is_covered, mut newest) = (family.len() > 1, false, None);
        for member in family {
            match member {
                Member::Matched(index) => {
                    let input = &stream.inputs[index];
                    chosen[index] = vec![input.with_part(reach.part(input, is_chain, &mut is_covered))];
                    newest.get_or_insert(index);
                }
                Member::Sibling(_) if is_covered || times.since.is_none() => {}
                Member::Sibling(input) => {
                    let input = input.with_part(reach.part(&input, is_chain, &mut is_covered));
                    newest.iter().for_each(|&index| chosen[index].insert(0, input.clone()));
                }
            }
        }
    }
    Ok(chosen.into_iter().flatten().collect())
}

impl Reach<'_> {
    /// `is_covered` says whether a newer file of the same log begins before the times do, and is kept up to date.
    fn part(&mut self, input: &Input, is_chain: bool, is_covered: &mut bool) -> Range<u64> {
        let (whole, chunk) = (input.part(), self.stream.limits.chunk as u64);
        let nothing = whole.end..whole.end;
        let may_be_untimed = self.stream.shape().time.is_none();
        let is_small = whole.end < SMALLEST_SKIPPED * chunk;
        if whole.is_empty() || is_small && !is_chain && !(may_be_untimed && self.is_followed) {
            return whole;
        }
        // A file that cannot be read is reported when its turn comes.
        let Some(seen) = self.look(input) else { return whole };
        let Some(head) = seen.head else {
            *is_covered |= may_be_untimed;
            return if may_be_untimed && self.is_followed { nothing } else { whole };
        };
        let Some(margin) = margin(head.disorder) else { return whole };
        let is_before = |time: i64, by: i64| self.times.since.is_some_and(|since| time.saturating_add(by) < since.0);
        let was_covered = std::mem::replace(is_covered, *is_covered || is_before(head.least, margin));
        let modified = seen.sampler.glimpse.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let modified = modified.and_then(|time| time.as_nanos().try_into().ok()).unwrap_or(i64::MAX);
        let is_stale = is_before(modified, if was_covered { margin } else { ZONE_DOUBT })
            && head.greatest <= modified.saturating_add(margin);
        let is_too_new = is_chain && self.times.until.is_some_and(|it| head.least.saturating_sub(margin) >= it.0);
        let size = (self.stream.limits.chunk / PROBES_TO_A_CHUNK).max(1) as u64;
        match seen.sampler.plain() {
            _ if is_small => whole,
            Some(plain) if whole.end >= SMALLEST_SEARCHED * chunk && seen.file.recovers_at_next_line() => {
                let start = plain.start;
                match seek(plain, self.times, size, |offset| self.probe(&seen, offset, size)) {
                    Some(part) if part.start == start => 0..part.end,
                    part => part.unwrap_or(whole),
                }
            }
            Some(plain) if is_stale => match self.probe(&seen, plain.end.saturating_sub(size), size) {
                Some(last) if last.greatest <= modified.saturating_add(margin) => nothing,
                _ => whole,
            },
            None if is_stale || is_too_new => nothing,
            _ => whole,
        }
    }

    fn look(&mut self, input: &Input) -> Option<Seen> {
        let sampler = input.sampler().ok()?;
        let file = File::new(&self.stream.profile, input.name(), &sampler.glimpse);
        let records = sampler.glimpse.head.get(file.preamble()..)?;
        let whole = if sampler.glimpse.is_all { records.len() } else { file.whole(records) };
        let head = self.times_in(&file, &records[..whole], 0).map(|(probe, _)| probe);
        Some(Seen { sampler, file, head })
    }

    /// `None` where a record's start or time cannot be told without reading what comes before.
    fn probe(&mut self, seen: &Seen, offset: u64, size: u64) -> Option<Probe> {
        let (mut start, lines) = seen.sampler.lines_at(offset, size as usize)?;
        let mut records = &lines[..];
        if !seen.file.is_lines() {
            // The first lines may be the end of a record.
            let half = memchr::memrchr(b'\n', &records[..records.len() / 2])? + 1;
            let skipped = Some(seen.file.whole(&records[..half])).filter(|&skipped| skipped > 0)?;
            (start, records) = (start + skipped as u64, &records[skipped..]);
            records = &records[..seen.file.whole(records)];
        }
        self.times_in(&seen.file, records, start).filter(|(_, is_sure)| *is_sure).map(|(probe, _)| probe)
    }

    /// Also says whether the times stand on their own, and the records were surely cut where they begin.
    fn times_in(&mut self, file: &File, records: &[u8], offset: u64) -> Option<(Probe, bool)> {
        let mut needs_history = false;
        let history = &mut || {
            needs_history = true;
            History::default()
        };
        let (rows, findings) = self.scanner.scan(&file.profile, Buffer::from(records), history);
        let times = rows.column(0).as_primitive::<TimestampNanosecondType>();
        let is_well_cut = file.is_lines() || findings.tally.count(&Problem::Malformed) == 0;
        Some((Probe::of(offset, times.iter().flatten())?, is_well_cut && !needs_history))
    }
}
