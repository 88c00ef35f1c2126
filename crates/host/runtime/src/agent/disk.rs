//! The folder in which an agent keeps its jobs' seals and checkpoints.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use headwater_model::{Failure, Size, lock};
use headwater_node::Disk;

use super::bundle;

/// A file has this after its name until it is whole.
const DRAFT: &str = ".new";
const LARGEST_BUNDLE: u64 = 2 << 20;

pub(super) struct JobsFolder {
    path: PathBuf,
    /// Open, to be synced.
    folder: File,
    /// The bytes that its files may have, and that they do have, drafts included.
    room: Box<dyn Fn() -> u64 + Send + Sync>,
    used: AtomicU64,
    /// Held while a name goes, so that just one remover finds that it was a file's last.
    unlinking: Mutex<()>,
}

/// A file whose bytes are counted against the folder's room as they are written.
struct Counted<'a> {
    file: File,
    jobs: &'a JobsFolder,
    bytes: &'a mut u64,
}

impl Write for Counted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (room, more) = ((self.jobs.room)(), bytes.len() as u64);
        let taken = self.jobs.used.fetch_update(Relaxed, Relaxed, |used| (used + more <= room).then_some(used + more));
        taken.map_err(|_| {
            io::Error::new(
                io::ErrorKind::StorageFull,
                format!("jobs have filled their {} of --data-limit", Size(room as usize)),
            )
        })?;
        *self.bytes += more;
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl JobsFolder {
    /// It removes what a crash left half written.
    pub(super) fn open(data_folder: &Path, room: impl Fn() -> u64 + Send + Sync + 'static) -> Result<Self, Failure> {
        let path = data_folder.join("jobs");
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            let (folder, (used, unlinking)) = (File::open(&path)?, Default::default());
            let jobs = Self { folder, path: path.clone(), room: Box::new(room), used, unlinking };
            let files = jobs.list()?.into_iter().filter_map(|name| fs::metadata(path.join(name)).ok());
            let sizes: HashMap<u64, u64> = files.map(|file| (file.ino(), file.len())).collect();
            jobs.used.store(sizes.values().sum(), Relaxed);
            jobs.list()?.iter().filter(|name| name.ends_with(DRAFT)).try_for_each(|name| jobs.remove(name))?;
            Ok(jobs)
        };
        open().map_err(|error: io::Error| Failure::trouble(format!("cannot use {}: {error}", path.display())))
    }

    /// Has `unlink` take a name from its file, and counts the bytes that this frees.
    fn free(&self, name: &str, unlink: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let (path, _alone) = (self.path.join(name), lock(&self.unlinking));
        let freed = fs::metadata(&path).ok().filter(|file| file.nlink() == 1).map_or(0, |file| file.len());
        unlink(&path).map(|()| self.release(freed))
    }

    /// Writes and syncs a draft, and has `publish` give it its names. That outlasts a crash once this returns.
    fn write_draft(
        &self,
        draft: &str,
        fill: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
        publish: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<()> {
        let (path, mut bytes) = (self.path.join(draft), 0);
        let mut write = || {
            let mut file = BufWriter::new(Counted { file: File::create(&path)?, jobs: self, bytes: &mut bytes });
            fill(&mut file)?;
            file.into_inner().map_err(|error| error.into_error())?.file.sync_data()
        };
        if let Err(error) = write() {
            self.release(bytes);
            drop(fs::remove_file(&path));
            return Err(error);
        }
        publish(&path).and(self.remove(draft))?;
        self.folder.sync_all()
    }

    /// A file that someone else has put here was never counted.
    fn release(&self, bytes: u64) {
        self.used.update(Relaxed, Relaxed, |used| used.saturating_sub(bytes));
    }

    fn about(&self, name: &str, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", self.path.join(name).display()))
    }
}

impl Disk for JobsFolder {
    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Read>> {
        let open = || -> io::Result<Box<dyn Read>> {
            let (mut file, mut all) = (BufReader::new(File::open(self.path.join(name))?), Vec::new());
            if !bundle::is_bundle(file.fill_buf()?) {
                return Ok(Box::new(file));
            }
            file.take(LARGEST_BUNDLE).read_to_end(&mut all)?;
            Ok(Box::new(io::Cursor::new(bundle::find(&all, name)?.to_vec())))
        };
        open().map_err(|error| self.about(name, error))
    }

    fn write(&self, name: &str, fill: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let rename = |draft: &Path| self.free(name, |older| fs::rename(draft, older));
        self.write_draft(&format!("{name}{DRAFT}"), fill, rename).map_err(|error| self.about(name, error))
    }

    /// Where that fails, as it does on a file system with no hard links, each is written by itself.
    fn write_together(&self, files: &[(String, Vec<u8>)]) -> Vec<io::Result<()>> {
        let link = |draft: &Path| files.iter().try_for_each(|(name, _)| fs::hard_link(draft, self.path.join(name)));
        let all = bundle::pack(files);
        let is_done = files.len() > 1
            && all.len() as u64 <= LARGEST_BUNDLE
            && self.write_draft(&format!("{}{DRAFT}", files[0].0), &mut |file| file.write_all(&all), link).is_ok();
        let alone = |(name, bytes): &(String, Vec<u8>)| self.write(name, &mut |file| file.write_all(bytes));
        files.iter().map(|file| if is_done { Ok(()) } else { alone(file) }).collect()
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match self.free(name, |path| fs::remove_file(path)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.about(name, error)),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(jobs: &JobsFolder, name: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        jobs.open(name).unwrap().read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn files(names: &str, bytes: usize) -> Vec<(String, Vec<u8>)> {
        names.bytes().map(|name| (char::from(name).into(), vec![name; bytes])).collect()
    }

    #[test]
    fn files_that_are_written_together_are_one_until_the_last_has_gone() {
        let data = tempfile::tempdir().unwrap();
        let earlier = JobsFolder::open(data.path(), || 10_000).unwrap();
        assert!(earlier.write_together(&files("abc", 1000)).iter().all(Result::is_ok));
        let size = fs::metadata(earlier.path.join("b")).map(|file| (file.nlink(), file.len())).unwrap();
        assert_eq!((size, earlier.list().unwrap().len()), ((3, earlier.used.load(Relaxed)), 3));
        let jobs = JobsFolder::open(data.path(), || 10_000).unwrap();
        for (name, bytes) in files("abc", 1000) {
            assert_eq!((read(&jobs, &name), jobs.used.load(Relaxed)), (bytes, size.1));
            jobs.remove(&name).unwrap();
        }
        assert_eq!(jobs.used.load(Relaxed), 0);
    }

    #[test]
    fn files_that_cannot_be_one_each_get_their_own_outcome() {
        let data = tempfile::tempdir().unwrap();
        let jobs = JobsFolder::open(data.path(), || 10_000).unwrap();
        // A link cannot take the place of a file.
        jobs.write("b", &mut |file| file.write_all(b"older")).unwrap();
        assert!(jobs.write_together(&files("ab", 1000)).iter().all(Result::is_ok));
        assert_eq!((read(&jobs, "a"), read(&jobs, "b")), (vec![b'a'; 1000], vec![b'b'; 1000]));
        let fitted: Vec<_> = jobs.write_together(&files("cde", 3000)).iter().map(Result::is_ok).collect();
        assert_eq!((fitted, jobs.used.load(Relaxed)), (vec![true, true, false], 8000));
    }

    #[test]
    fn a_file_that_would_pass_the_limit_is_refused_and_costs_nothing() {
        let data = tempfile::tempdir().unwrap();
        let write = |jobs: &JobsFolder, name, bytes| jobs.write(name, &mut |file| file.write_all(&vec![0; bytes]));
        let earlier = JobsFolder::open(data.path(), || 100_000).unwrap();
        (0..5).for_each(|_| write(&earlier, "a", 40_000).unwrap());
        let jobs = JobsFolder::open(data.path(), || 100_000).unwrap();
        for name in ["a", "b"] {
            let refusal = write(&jobs, name, 60_001).unwrap_err();
            assert!(refusal.kind() == io::ErrorKind::StorageFull && refusal.to_string().contains("--data-limit"));
        }
        assert_eq!((jobs.list().unwrap(), read(&jobs, "a").len()), (vec!["a".into()], 40_000));
        write(&jobs, "b", 60_000).unwrap();
        jobs.remove("a").unwrap();
        write(&jobs, "c", 40_000).unwrap();
    }
}
