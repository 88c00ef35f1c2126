//! Bounded, append-only files of whole lines.

mod backlog;
mod durable;
mod folder;

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use headwater_model::Timestamp;

use backlog::Backlog;
pub(crate) use durable::Place;
use folder::{Folder, Segment};

/// A segment takes this share of the bound, so deleting one costs little of the history.
const SEGMENTS: usize = 16;
const MOST_BLANK_LINES: usize = 2;

/// What an earlier feed of the same stream left in the folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    Nothing,
    WholeLines,
    TornLine,
}

/// The writer of one folder. Its segments never hold more than the bound together, given that no line is longer than
/// a quarter of it. The newest is never deleted, so no name is used twice.
pub(crate) struct Spool {
    folder: Folder,
    bound: usize,
    /// Oldest first.
    full: VecDeque<Segment>,
    /// Its length includes the backlog, as does `length`.
    current: Segment,
    file: File,
    backlog: Backlog,
    length: usize,
    latest: Timestamp,
    /// Whether a segment is synced before the next is begun.
    is_durable: bool,
}

impl Spool {
    /// Goes on with what the folder holds if it is labelled `contents`, and else empties it.
    pub(crate) fn open(path: &Path, contents: &str, bound: usize) -> io::Result<(Self, Found)> {
        let (folder, held) = Folder::claim(path)?;
        let mut full = VecDeque::from(folder.segments()?);
        let mut current = full.pop_back().unwrap_or(Segment { number: 1, stamp: Timestamp(0), length: 0 });
        let mut is_torn = false;
        for segment in full.iter_mut().chain([&mut current]) {
            is_torn |= folder.repair(segment)?;
        }
        let file = folder.open(&current)?;
        let length = full.iter().map(|segment| segment.length).sum::<usize>() + current.length;
        let latest = current.stamp;
        let backlog = Backlog::default();
        let mut spool = Self { folder, bound, full, current, file, backlog, length, latest, is_durable: false };
        if held != contents {
            spool.clear()?;
            spool.folder.label("")?;
            return Ok((spool, Found::Nothing));
        }
        Ok((spool, if is_torn { Found::TornLine } else { Found::WholeLines }))
    }

    /// Says what the folder holds. It is done once a feed has started, so that a failed start is not taken for a feed
    /// that ran and was stopped.
    pub(crate) fn label(&self, contents: &str) -> io::Result<()> {
        self.folder.label(contents)
    }

    /// A bound on a spool's memory, apart from one line that is longer than the backlog.
    pub(crate) const MEMORY: usize = Backlog::SIZE + (16 << 10);

    /// Adds a line, which holds no line feed, or fails and leaves it out. It is in the file after [`Self::flush`].
    pub(crate) fn push(&mut self, line: &[u8], time: Timestamp) -> io::Result<()> {
        if self.current.length > 0 && self.current.length + line.len() >= self.bound / SEGMENTS {
            self.flush()?;
            self.begin_segment(Timestamp(self.latest.0.saturating_add(1)).max(time))?;
        } else if !self.backlog.has_room_for(line) {
            self.flush()?;
        }
        while !self.has_room_for(line) && !self.full.is_empty() {
            self.delete_oldest()?;
        }
        while self.current.length < MOST_BLANK_LINES && self.current.length < blank_lines_before(line) {
            self.append(b"");
        }
        self.append(line);
        self.latest = self.latest.max(time);
        Ok(())
    }

    /// Writes what has been pushed. What the disk does not take waits for the next call, or for [`Self::shed`].
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.backlog.write_to(&mut self.file)
    }

    /// Gives up the lines that wait to be written, and tells how many they were.
    pub(crate) fn shed(&mut self) -> u64 {
        let (lines, bytes) = self.backlog.shed();
        self.current.length -= bytes;
        self.length -= bytes;
        lines
    }

    /// Whether the line can be added without deleting anything.
    pub(crate) fn has_room_for(&self, line: &[u8]) -> bool {
        self.length + MOST_BLANK_LINES + line.len() < self.bound
    }

    pub(crate) fn bound(&self) -> usize {
        self.bound
    }

    pub(crate) fn holds_since(&self) -> Option<Timestamp> {
        Some(self.full.front().unwrap_or(&self.current).stamp).filter(|stamp| stamp.0 != 0)
    }

    pub(crate) fn glob(&self) -> io::Result<String> {
        self.folder.glob()
    }

    /// Up to `most` of the last bytes, from a spool to which nothing has been pushed yet.
    pub(crate) fn tail(&self, most: usize) -> io::Result<Vec<u8>> {
        let last = self.full.iter().chain([&self.current]).rfind(|segment| segment.length > 0);
        let Some(last) = last else { return Ok(Vec::new()) };
        let mut tail = vec![0; most.min(last.length)];
        let start = last.length - tail.len();
        self.folder.open(last)?.read_exact_at(&mut tail, start as u64)?;
        Ok(tail)
    }

    /// The earliest time from which this spool has ever been meant to start, `time` included.
    pub(crate) fn earliest_start(&self, time: Timestamp) -> io::Result<Timestamp> {
        self.folder.keep_earliest(time)
    }

    /// Deletes every line, and starts as a new spool does.
    pub(crate) fn clear(&mut self) -> io::Result<()> {
        if self.length > 0 || self.holds_since().is_some() {
            self.begin_segment(Timestamp(0))?;
            while !self.full.is_empty() {
                self.delete_oldest()?;
            }
        }
        self.latest = Timestamp(0);
        self.folder.forget_start()
    }

    fn append(&mut self, line: &[u8]) {
        self.backlog.push(line);
        self.current.length += line.len() + 1;
        self.length += line.len() + 1;
    }

    fn begin_segment(&mut self, stamp: Timestamp) -> io::Result<()> {
        let next = Segment { number: self.current.number + 1, stamp, length: 0 };
        if self.is_durable {
            self.file.sync_data()?;
        }
        let file = self.folder.open(&next)?;
        if self.is_durable {
            self.folder.sync()?;
        }
        self.file = file;
        self.full.push_back(self.current);
        self.current = next;
        Ok(())
    }

    fn delete_oldest(&mut self) -> io::Result<()> {
        if let Some(&oldest) = self.full.front() {
            self.folder.delete(&oldest)?;
            self.length -= oldest.length;
            self.full.pop_front();
        }
        Ok(())
    }
}

/// How many a segment must open with if `line` is its first. Readers tell compression, UTF-16 and line ends by a file's
/// first bytes, which a sender must not get to choose.
fn blank_lines_before(line: &[u8]) -> usize {
    match line {
        [b'<' | b'{', rest @ ..] if memchr::memchr2(0, b'\r', rest).is_none() => 0,
        // One line feed and a NUL are a character of UTF-16.
        [0, ..] => MOST_BLANK_LINES,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_first_line_makes_a_segment_look_like_other_text() {
        let cases = [("{\"a\":1}", ""), ("{\0\"\0a\0", "\n"), ("\0{\0\"\0a", "\n\n"), ("{\r\"a\":1\r}", "\n")];
        for (line, blank_lines) in cases {
            let folder = tempfile::tempdir().unwrap();
            let (mut spool, _) = Spool::open(folder.path(), "", 1 << 20).unwrap();
            (0..2).try_for_each(|_| spool.push(line.as_bytes(), Timestamp(1))).and_then(|()| spool.flush()).unwrap();
            let segment = glob::glob(&spool.glob().unwrap()).unwrap().next().unwrap().unwrap();
            assert_eq!(std::fs::read_to_string(segment).unwrap(), format!("{blank_lines}{line}\n{line}\n"));
        }
    }
}
