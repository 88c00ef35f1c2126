use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use headwater_model::Failure;

/// An agent's own folder, which no other may use while this lives.
pub(super) struct DataFolder {
    _lock: File,
}

impl DataFolder {
    pub(super) fn claim(path: &Path) -> Result<Self, Failure> {
        let unusable = |error| Failure::trouble(format!("cannot use --data-dir {}: {error}", path.display()));
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        let lock = File::create(path.join("lock")).map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                Err(Failure::trouble(format!("another agent is using --data-dir {}", path.display())))
            }
            Err(TryLockError::Error(error)) => Err(unusable(error)),
        }
    }
}

/// Where a stream's feed keeps its spool. A quoted name can hold anything, so all but plain characters are escaped.
pub(super) fn spool_folder(data_folder: &Path, stream: &str) -> PathBuf {
    let escaped = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'_' => char::from(byte).to_string(),
        other => format!("%{other:02x}"),
    };
    data_folder.join(format!("spool-{}", stream.bytes().map(escaped).collect::<String>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_streams_name_cannot_leave_the_folder() {
        assert_eq!(spool_folder(Path::new("data"), "../web_1"), Path::new("data/spool-%2e%2e%2fweb_1"));
    }
}
