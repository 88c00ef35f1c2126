use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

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
