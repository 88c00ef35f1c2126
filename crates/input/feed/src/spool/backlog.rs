//! Lines on their way to the disk.

use std::io::{self, ErrorKind, Write};

/// Whole lines that are not written yet, after the rest of a line that was written in part.
///
/// A write that stops inside a line is finished later and never undone, since a follower would take a file that
/// shrinks for one that was emptied.
#[derive(Default)]
pub(super) struct Backlog {
    bytes: Vec<u8>,
    starts_inside_line: bool,
}

impl Backlog {
    /// It holds no more than this, unless it holds a single line.
    pub(super) const SIZE: usize = 64 << 10;

    pub(super) fn has_room_for(&self, line: &[u8]) -> bool {
        self.bytes.len() + line.len() < Self::SIZE
    }

    pub(super) fn push(&mut self, line: &[u8]) {
        self.bytes.reserve_exact((line.len() + 1).max(Self::SIZE.saturating_sub(self.bytes.len())));
        self.bytes.extend_from_slice(line);
        self.bytes.push(b'\n');
    }

    /// Writes as much as `file` takes, and keeps the rest.
    pub(super) fn write_to(&mut self, file: &mut impl Write) -> io::Result<()> {
        while !self.bytes.is_empty() {
            match file.write(&self.bytes) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => self.starts_inside_line = self.bytes.drain(..written).next_back() != Some(b'\n'),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.bytes.shrink_to(Self::SIZE);
        Ok(())
    }

    /// Drops the lines that have not been begun. Gives their number, blank ones aside, and their bytes.
    pub(super) fn shed(&mut self) -> (u64, usize) {
        let end = memchr::memchr(b'\n', &self.bytes).filter(|_| self.starts_inside_line);
        let dropped = self.bytes.drain(end.map_or(0, |end| end + 1)..);
        let lines = dropped.as_slice().split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        (lines.count() as u64, dropped.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_that_fills_anywhere_ends_with_whole_lines_and_a_count_of_the_others() {
        let lines = ["one", "two", "three"];
        for room in 0..14 {
            let mut backlog = Backlog::default();
            lines.iter().for_each(|line| backlog.push(line.as_bytes()));
            let mut disk = vec![0; room];
            assert!(backlog.write_to(&mut disk.as_mut_slice()).is_err());
            let (lost, bytes) = backlog.shed();
            backlog.push(b"four");
            backlog.write_to(&mut disk).unwrap();

            let begun = room.div_ceil(4).min(3);
            assert_eq!(lost as usize, 3 - begun);
            assert_eq!(disk.len() + bytes, 19);
            assert_eq!(String::from_utf8(disk).unwrap(), [&lines[..begun], &["four\n"]].concat().join("\n"));
        }
    }
}
