//! One file on disk.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use headwater_model::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::position::Trail;
use crate::rotation::Rotation;

/// A file's clock moves in ticks, so a second write this soon after the first may leave its time as it was.
const TICK: Duration = Duration::from_millis(20);

/// An inode. Where the file system keeps times of birth, one that is reused is another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Identity {
    pub inode: u64,
    pub device: u64,
    born: u64,
}

impl Identity {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let born = metadata.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
        Self { inode: metadata.ino(), device: metadata.dev(), born: born.map_or(0, |born| born.as_nanos() as u64) }
    }

    /// The least with that inode number.
    pub(super) fn first(inode: u64) -> Self {
        Self { inode, ..Self::default() }
    }
}

/// What a path says of a file's place among its log's files.
#[derive(Clone, Copy, Default)]
pub(super) struct Kin {
    /// Hashes of the path, and of the path that the log is written under.
    pub home: u64,
    pub family: u64,
    /// 0 for the name that the log is written under, and greater for older files.
    pub generation: u32,
}

impl Kin {
    pub(super) fn of(path: &Path) -> Self {
        let folder = xxh3_64(path.parent().unwrap_or(path).as_os_str().as_encoded_bytes());
        let name = path.file_name().unwrap_or_default();
        let home = xxh3_64_with_seed(name.as_encoded_bytes(), folder);
        Rotation::of(name).map_or(Self { home, family: home, generation: 0 }, |Rotation { stem, generation }| Self {
            home,
            family: xxh3_64_with_seed(stem.as_bytes(), folder),
            generation,
        })
    }
}

/// A file that is tracked. With its names, its trail and its places in the indexes it takes about 900 bytes.
#[derive(Default)]
pub(super) struct Entry {
    /// More than one if it has hard links, and none once it is deleted or moved away.
    pub paths: Vec<Arc<Path>>,
    pub name: Arc<str>,
    pub kin: Kin,
    pub is_matched: bool,
    pub length: u64,
    pub modified: i64,
    /// It may change without a change in its length or time.
    pub is_unsettled: bool,
    /// When it last changed, and when it lost its last name, by the follower's clock.
    pub changed_at: Duration,
    pub unnamed_at: Duration,
    pub is_packed: bool,
    /// `None` until it has a whole line, and while it seems to be a copy.
    pub trail: Option<Trail>,
    /// The trail that it repeats.
    pub copy_of: Option<u64>,
    /// Trails that it has proved not to hold.
    pub disowned: Vec<u64>,
    /// It is known to have bytes that were not handed on.
    pub has_unread: bool,
    /// A change to it could have passed unnoticed.
    pub is_unwatched: bool,
    /// As for [`Records::absent_at`](super::Records::absent_at).
    pub absent_at: Option<Timestamp>,
    /// When it was last read up to its last line.
    pub read_at: Option<Timestamp>,
    /// Its length when it joined the backlog or when following began.
    pub due: u64,
    /// Since when it has failed to be read, and whether that was reported.
    pub failing: Option<(Duration, bool)>,
}

impl Entry {
    /// Takes in its length and time, and says whether they changed.
    pub(super) fn update(&mut self, metadata: &Metadata, elapsed: Duration) -> bool {
        let seen =
            (metadata.len(), metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec()));
        let has_changed = seen != (self.length, self.modified);
        if has_changed || self.is_unsettled {
            let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
            self.is_unsettled = age.is_some_and(|age| age < TICK);
        }
        if has_changed {
            self.has_unread |= seen.0 > self.length;
            (self.length, self.modified, self.changed_at) = (seen.0, seen.1, elapsed);
        }
        has_changed
    }
}
