//! Messages as lines, and the offsets that they stand for.

use std::collections::BTreeMap;

use headwater_model::Timestamp;
use serde::{Deserialize, Serialize};

/// How far a topic has been read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The id of the cluster whose offsets these are, once it has been reached.
    pub cluster: Option<String>,
    /// A partition that has no offset yet starts at this time, or else with its oldest message.
    pub since: Option<Timestamp>,
    /// The next offset to read in each partition.
    pub offsets: BTreeMap<i32, i64>,
}

/// So many lines in a row that come from consecutive offsets. With no lines, it only moves the partition on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub partition: i32,
    pub offset: i64,
    pub lines: u32,
}

impl Position {
    /// Moves past the first `lines` lines of `runs`. Says whether the runs had that many.
    pub fn advance(&mut self, runs: &[Run], mut lines: u64) -> bool {
        for run in runs {
            let taken = lines.min(run.lines.into());
            self.offsets.insert(run.partition, run.offset.saturating_add_unsigned(taken));
            if taken < run.lines.into() {
                return true;
            }
            lines -= taken;
        }
        lines == 0
    }
}

/// What a reader got in one go. It holds about 1 MiB, and one line more.
#[derive(Default)]
pub struct Batch {
    /// The position before the first line.
    pub start: Position,
    /// Tells each line's offset.
    pub runs: Vec<Run>,
    /// How many messages could not be had, and why.
    pub losses: Vec<(u64, String)>,
    text: Vec<u8>,
    /// Where each line ends in `text`, and its message's time.
    ends: Vec<(usize, Timestamp)>,
}

impl Batch {
    pub(crate) const SIZE: usize = 1 << 20;
    /// What a line can cost beside its text.
    const OVERHEAD: usize = size_of::<Run>() + size_of::<(usize, Timestamp)>();

    /// None is blank, or holds a line feed.
    pub fn lines(&self) -> impl Iterator<Item = (&[u8], Timestamp)> {
        self.ends.iter().scan(0, |start, &(end, time)| Some((&self.text[std::mem::replace(start, end)..end], time)))
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + self.ends.len() * Self::OVERHEAD
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes() >= Self::SIZE
    }

    /// Adds a message that is not blank. Its line breaks become spaces, which leaves JSON's meaning as it was.
    pub(crate) fn push(&mut self, partition: i32, offset: i64, message: &[u8], time: Timestamp) {
        let start = self.text.len();
        self.text.extend_from_slice(message);
        memchr::memchr2_iter(b'\n', b'\r', message).for_each(|place| self.text[start + place] = b' ');
        self.ends.push((self.text.len(), time));
        match self.runs.last_mut() {
            Some(run) if run.partition == partition && run.offset.checked_add(run.lines.into()) == Some(offset) => {
                run.lines += 1;
            }
            _ => self.runs.push(Run { partition, offset, lines: 1 }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_lines_kept_tells_where_to_go_on() {
        let mut batch = Batch::default();
        for (partition, offset) in [(0, 5), (0, 6), (1, 0), (0, 9)] {
            batch.push(partition, offset, b"a\r\nb", Timestamp(0));
        }
        batch.runs.push(Run { partition: 1, offset: 3, lines: 0 });
        assert!(batch.lines().map(|(line, _)| line).eq([b"a  b"; 4]));
        let after = |lines| {
            let mut position = Position { offsets: [(0, 5), (1, 0)].into(), ..Position::default() };
            position.advance(&batch.runs, lines).then(|| (position.offsets[&0], position.offsets[&1]))
        };
        let expected = [Some((5, 0)), Some((6, 0)), Some((7, 0)), Some((9, 1)), Some((10, 3)), None];
        assert_eq!([0, 1, 2, 3, 4, 5].map(after), expected);
    }
}
