//! Noticing that a table's files have been written again.

use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

use headwater_model::{Origin, Timestamp, lock};
use headwater_source::find;

/// For each file: its inode, its length, and when it was last written.
type Signature = Vec<(u64, u64, i64, i64)>;

pub(crate) struct Rewrites {
    opened: Signature,
    /// The last look, and what it saw.
    looked: Mutex<Option<(Timestamp, Signature)>>,
}

impl Rewrites {
    const NANOS_BETWEEN_LOOKS: u64 = 1_000_000_000;

    /// It must be made before the files are read, so that no change falls between the two.
    pub(crate) fn new(origin: &Origin) -> Self {
        Self { opened: signature(origin), looked: Mutex::default() }
    }

    /// Whether the files differ from those that were opened, and have stood still since the last look.
    pub(crate) fn have_settled(&self, origin: &Origin, now: Timestamp) -> bool {
        let mut looked = lock(&self.looked);
        if looked.as_ref().is_some_and(|(then, _)| then.0.abs_diff(now.0) < Self::NANOS_BETWEEN_LOOKS) {
            return false;
        }
        let seen = signature(origin);
        let before = looked.replace((now, seen.clone()));
        !seen.is_empty() && seen != self.opened && before.is_some_and(|(_, before)| before == seen)
    }
}

fn signature(origin: &Origin) -> Signature {
    let inputs = find(origin).unwrap_or_default();
    let files = inputs.iter().filter(|input| !input.is_pipe()).filter_map(|input| std::fs::metadata(input.name()).ok());
    files.map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_counts_once_the_files_have_stood_still() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("owners.csv");
        let origin = Origin::Path(path.to_string_lossy().into());
        std::fs::write(&path, "a").unwrap();
        let rewrites = Rewrites::new(&origin);
        let look = |tenths: i64| rewrites.have_settled(&origin, Timestamp(tenths * 100_000_000));
        assert_eq!([0, 10].map(look), [false, false]);
        std::fs::remove_file(&path).unwrap();
        assert_eq!([20, 30].map(look), [false, false]);
        std::fs::write(&path, "ab").unwrap();
        assert!(!look(40));
        std::fs::write(&path, "abc").unwrap();
        assert_eq!([50, 55, 60].map(look), [false, false, true]);
    }
}
