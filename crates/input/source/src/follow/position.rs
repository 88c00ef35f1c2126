//! How far each file has been read, as a value that can be saved.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::Lost;
use super::entry::Identity;
use super::fingerprint::Fingerprint;
use super::seam::Seam;
use crate::Loss;

/// Where a follower stands in every file, always between two records. About 200 bytes a file.
///
/// It holds names and hashes, and none of the files' content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    version: Version,
    pub(super) trails: Vec<Saved>,
}

impl Position {
    pub(super) fn new(trails: Vec<Saved>) -> Self {
        Self { version: Version(Version::CURRENT), trails }
    }

    /// A digest that two followers of one path have in common when both are caught up and have read the same.
    pub fn place(&self) -> u128 {
        let digest = |Saved { trail, file, .. }: &Saved| {
            let (file, offset) = (file.unwrap_or_default(), trail.spent.unwrap_or(trail.cursor.offset));
            let parts = [file.device, file.inode, trail.fingerprint.opening().into(), offset];
            xxh3_128(parts.map(u64::to_le_bytes).as_flattened())
        };
        // A file that is gone, and that nothing more is expected of, is known only to whoever saw it go.
        self.trails.iter().filter(|saved| saved.file.is_some() || saved.is_owed).map(digest).fold(0, u128::wrapping_add)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Saved {
    pub trail: Trail,
    /// The file that it was in, unless it was an orphan.
    pub file: Option<Identity>,
    /// If it is not found again, that is a gap.
    pub is_owed: bool,
}

/// A position was saved in a form that this release does not know.
#[derive(Debug, thiserror::Error)]
#[error("the saved position has version {0}, and only version {current} can be read", current = Version::CURRENT)]
struct UnknownVersion(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32")]
struct Version(u32);

impl Version {
    const CURRENT: u32 = 1;
}

impl TryFrom<u32> for Version {
    type Error = UnknownVersion;

    fn try_from(version: u32) -> Result<Self, UnknownVersion> {
        if version == Self::CURRENT { Ok(Self(version)) } else { Err(UnknownVersion(version)) }
    }
}

/// All that was written to one file, wherever rotation has taken it since.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Trail {
    /// Given anew when a position is restored.
    #[serde(skip)]
    pub id: u64,
    /// The name that it was first seen under.
    pub name: Arc<str>,
    /// Hashes of that path, and of the path that its log is written under.
    pub home: u64,
    pub family: u64,
    pub fingerprint: Fingerprint,
    pub cursor: Cursor,
    /// It has left the name that it was written under, so little more is expected.
    pub is_rotated: bool,
    /// The file that it is in must be unpacked.
    pub is_packed: bool,
    /// In place of the cursor: this many bytes of a packed file hold nothing that is still to be read.
    pub spent: Option<u64>,
}

/// A place between two records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// After unpacking.
    pub offset: u64,
    pub seam: Seam,
    /// The lines before it, if they are known.
    pub lines: Option<u64>,
    /// What follows, up to a line end, is the rest of a record that was too long.
    pub is_skipping: bool,
}

impl Cursor {
    pub(super) fn at_start(offset: u64) -> Self {
        Self { offset, lines: Some(0), ..Self::default() }
    }

    /// The loss of the record that starts here, for its length.
    pub(super) fn long_record(self, name: &Arc<str>) -> Lost {
        Lost { name: name.clone(), line: self.lines.map_or(0, |lines| lines.saturating_add(1)), loss: Loss::LongRecord }
    }
}
