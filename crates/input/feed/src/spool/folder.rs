//! A spool's files: their names, their owner and their repair.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use headwater_model::Timestamp;

/// The first line of the file `format`. The lines after it say what the segments hold.
const VERSION: &str = "headwater spool 1\n";
const START: &str = "start";

/// One file of lines, named `NUMBER-STAMP.log`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Segment {
    pub(super) number: u64,
    /// Later than every line before this segment, or 0 if there never was one. The oldest segment's name thus tells
    /// what has been deleted, also after a crash.
    pub(super) stamp: Timestamp,
    pub(super) length: usize,
}

impl Segment {
    fn name(&self) -> String {
        format!("{:012}-{}.log", self.number, self.stamp.0)
    }

    fn named(name: &str) -> Option<Self> {
        let (number, stamp) = name.strip_suffix(".log")?.split_once('-')?;
        let segment = Self { number: number.parse().ok()?, stamp: Timestamp(stamp.parse().ok()?), length: 0 };
        (number.len() == 12 && segment.name() == name).then_some(segment)
    }
}

/// A folder that this process alone may write to, for as long as this lives.
pub(super) struct Folder {
    path: PathBuf,
    format: File,
}

impl Folder {
    /// Takes the folder, making it if need be, and tells what it is said to hold.
    pub(super) fn claim(path: &Path) -> io::Result<(Self, String)> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let path = std::path::absolute(path)?;
        let format = private().write(true).create(true).open(path.join("format"))?;
        format.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another feed is writing there"),
            TryLockError::Error(error) => error,
        })?;
        let folder = Self { path, format };
        let mut label = String::new();
        (&folder.format).take(1 << 20).read_to_string(&mut label)?;
        match label.strip_prefix(VERSION) {
            Some(contents) => Ok((folder, contents.trim_end_matches('\n').into())),
            None if label.is_empty() => Ok((folder, label)),
            None => Err(io::Error::other("another version of Headwater wrote it; remove it to start afresh")),
        }
    }

    pub(super) fn label(&self, contents: &str) -> io::Result<()> {
        self.format.set_len(0)?;
        self.format.write_all_at(format!("{VERSION}{contents}\n").as_bytes(), 0)?;
        self.format.sync_data()
    }

    /// Makes the names of the folder's files outlast a power cut.
    pub(super) fn sync(&self) -> io::Result<()> {
        File::open(&self.path)?.sync_all()
    }

    /// Replaces a small file. After a crash it is whole, in its old form or its new.
    pub(super) fn replace(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        let draft = self.path.join(format!("{name}.new"));
        let mut file = private().write(true).create(true).truncate(true).open(&draft)?;
        file.write_all(contents)?;
        file.sync_data()?;
        fs::rename(draft, self.path.join(name))?;
        self.sync()
    }

    pub(super) fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        fs::read(self.path.join(name))
    }

    pub(super) fn glob(&self) -> io::Result<String> {
        let path = self.path.to_str().ok_or_else(|| io::Error::other("its name is not UTF-8"))?;
        Ok(format!("{}/*.log", glob::Pattern::escape(path)))
    }

    /// Oldest first.
    pub(super) fn segments(&self) -> io::Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if let Some(segment) = entry.file_name().to_str().and_then(Segment::named) {
                let length = fs::metadata(entry.path())?.len().try_into().map_err(io::Error::other)?;
                segments.push(Segment { length, ..segment });
            }
        }
        segments.sort();
        Ok(segments)
    }

    pub(super) fn open(&self, segment: &Segment) -> io::Result<File> {
        private().append(true).create(true).open(self.path.join(segment.name()))
    }

    pub(super) fn delete(&self, segment: &Segment) -> io::Result<()> {
        self.remove(&segment.name())
    }

    /// Cuts off whatever follows the segment's last line end, and tells whether there was anything.
    pub(super) fn repair(&self, segment: &mut Segment) -> io::Result<bool> {
        let file = self.open(segment)?;
        let mut block = [0; 8 << 10];
        let mut whole = segment.length;
        while whole > 0 {
            let start = whole.saturating_sub(block.len());
            let block = &mut block[..whole - start];
            file.read_exact_at(block, start as u64)?;
            let end = memchr::memrchr(b'\n', block);
            whole = start + end.map_or(0, |end| end + 1);
            if end.is_some() {
                break;
            }
        }
        let is_torn = whole < segment.length;
        if is_torn {
            file.set_len(whole as u64)?;
            segment.length = whole;
        }
        Ok(is_torn)
    }

    /// Replaces the time in the file `start` with `time`, if that is earlier or there is none. Gives the one it holds.
    pub(super) fn keep_earliest(&self, time: Timestamp) -> io::Result<Timestamp> {
        let file = private().write(true).create(true).open(self.path.join(START))?;
        let mut saved = String::new();
        (&file).take(32).read_to_string(&mut saved)?;
        let earliest = saved.trim().parse().map_or(time, Timestamp).min(time);
        file.write_all_at(format!("{:020}\n", earliest.0).as_bytes(), 0)?;
        Ok(earliest)
    }

    pub(super) fn forget_start(&self) -> io::Result<()> {
        self.remove(START)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is just starting shares the lock.
        let _ = self.format.unlock();
    }
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).mode(0o600);
    options
}
