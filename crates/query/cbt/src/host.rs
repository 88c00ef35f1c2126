//! What the program around a tree supplies: the meaning of values, memory, a disk and threads.

use std::io;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::Error;

/// How two values of one key become one.
///
/// It must be associative and commutative: values meet in no particular order or grouping. A closure of the
/// same signature is a `Merge`.
pub trait Merge: Send + Sync {
    /// Merges `other` into `into`. Values may come from peers, so malformed ones are an [`Error::Merge`].
    fn merge(&self, into: &mut Vec<u8>, other: &[u8]) -> Result<(), Error>;
}

impl<F: Fn(&mut Vec<u8>, &[u8]) -> Result<(), Error> + Send + Sync> Merge for F {
    fn merge(&self, into: &mut Vec<u8>, other: &[u8]) -> Result<(), Error> {
        self(into, other)
    }
}

/// The host's accounting of memory. It must not call the [`Store`](crate::Store), which is locked meanwhile.
pub trait Memory: Send + Sync {
    /// Grants `bytes` if they are free now.
    fn take(&self, bytes: usize) -> bool;
    /// Takes back bytes that were granted.
    fn give_back(&self, bytes: usize);
}

/// Where blocks go when memory is refused. An unlinked temporary file leaves nothing behind after a crash.
pub trait Disk: Send + Sync {
    /// Fills all of `buffer` from `offset`.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Writes all of `bytes` at `offset`, which may lie past the end.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    /// Gives back the space from `len` on.
    fn set_len(&self, len: u64) -> io::Result<()>;
}

#[cfg(unix)]
impl Disk for std::fs::File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(self, bytes, offset)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        std::fs::File::set_len(self, len)
    }
}

/// A disk that is opened by its first write, so that a program that never spills makes no file.
///
/// ```
/// let disk = headwater_cbt::LazyDisk::new(tempfile::tempfile);
/// ```
pub struct LazyDisk<D> {
    open: Mutex<Box<dyn FnMut() -> io::Result<D> + Send>>,
    disk: OnceLock<D>,
}

impl<D: Disk> LazyDisk<D> {
    /// Calls `open` at each write until it has succeeded once.
    pub fn new(open: impl FnMut() -> io::Result<D> + Send + 'static) -> Self {
        Self { open: Mutex::new(Box::new(open)), disk: OnceLock::new() }
    }

    fn opened(&self) -> io::Result<&D> {
        let mut open = lock(&self.open);
        match self.disk.get() {
            Some(disk) => Ok(disk),
            None => open().map(|disk| self.disk.get_or_init(|| disk)),
        }
    }
}

impl<D: Disk> Disk for LazyDisk<D> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.disk.get().ok_or(io::ErrorKind::UnexpectedEof)?.read_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.opened()?.write_at(bytes, offset)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.disk.get().map_or(Ok(()), |disk| disk.set_len(len))
    }
}

/// Threads that sort, merge and compress on behalf of inserters. A closure that takes the task is an `Executor`.
///
/// A task may run late or never: an inserter that needs its buffer back does the work itself. So a pool that the
/// inserters also run on cannot deadlock. Each inserter has at most one task waiting.
pub trait Executor: Send + Sync {
    /// Runs `task` on some thread.
    fn spawn(&self, task: Box<dyn FnOnce() + Send>);
}

impl<F: Fn(Box<dyn FnOnce() + Send>) + Send + Sync> Executor for F {
    fn spawn(&self, task: Box<dyn FnOnce() + Send>) {
        self(task);
    }
}

/// Locks in spite of poison. Only the host's code can panic under a lock, and it is called with the state whole.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
