//! What jobs keep on disk: each host's seals, and its copy of a master's checkpoint.

pub(crate) mod format;
mod value;

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use headwater_cbt::{Run, Store};
use headwater_model::{Failure, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::value::{restored, stored};
use crate::keeper::Checkpoint;
use crate::master::Archive;
use crate::piece::Laden;
use crate::{Key, Outcome, Part, Sealed};

/// A folder of files. Its errors name the file. One of the kind `Unsupported` tells that a later release wrote it.
pub trait Disk: Send + Sync {
    fn list(&self) -> io::Result<Vec<String>>;

    fn open(&self, name: &str) -> io::Result<Box<dyn Read>>;

    /// Once this returns, the file outlasts a crash. After a crash before that, it is whole or as it was.
    fn write(&self, name: &str, fill: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> io::Result<()>;

    /// Writes several small files as [`write`](Self::write) does, but at the cost of one if it can.
    fn write_together(&self, files: &[(String, Vec<u8>)]) -> Vec<io::Result<()>> {
        files.iter().map(|(name, bytes)| self.write(name, &mut |file| file.write_all(bytes))).collect()
    }

    /// A file that is not there is no error.
    fn remove(&self, name: &str) -> io::Result<()>;
}

/// Where a member keeps things. Without a disk, nothing outlasts the process.
#[derive(Clone)]
pub struct Shelf {
    pub store: Store,
    pub disk: Option<Arc<dyn Disk>>,
}

/// Some work on a [`Shelf`].
pub struct Chore(Kind);

enum Kind {
    Seal {
        version: Key,
        serial: u64,
        sealed: Box<Sealed>,
        /// It cannot be rebuilt, so it stays for as long as any host is missing.
        is_lasting: bool,
    },
    Unseal {
        version: Key,
        serials: Vec<u64>,
    },
    Keep {
        job: Key,
        checkpoint: Option<Checkpoint>,
    },
    /// Removes every file of some jobs and versions.
    Clear(Vec<Key>),
    Pack(Archive),
    Unpack(Run),
}

/// What came of a [`Chore`].
pub struct Done(pub(crate) Product);

pub(crate) enum Product {
    Nothing,
    Packed(Run),
    Unpacked(Archive),
}

impl Laden for Sealed {
    fn parts(&mut self) -> Vec<&mut Part> {
        self.filled.iter_mut().map(|(_, _, part)| part).chain([&mut self.open]).collect()
    }
}

fn prefix(Key(key): Key) -> String {
    format!("{key:016x}")
}

fn seal_name(version: Key, serial: u64) -> String {
    format!("{}-{serial}.seal", prefix(version))
}

impl Chore {
    const SMALL_SEAL: u64 = 32 << 10;
    /// About what a pane's number and marks take.
    const PANE_BYTES: u64 = 32;

    pub(crate) fn seal(version: Key, serial: u64, sealed: Box<Sealed>, is_lasting: bool) -> Self {
        Self(Kind::Seal { version, serial, sealed, is_lasting })
    }

    pub(crate) fn unseal(version: Key, serials: Vec<u64>) -> Self {
        Self(Kind::Unseal { version, serials })
    }

    pub(crate) fn keep(job: Key, checkpoint: Option<Checkpoint>) -> Self {
        Self(Kind::Keep { job, checkpoint })
    }

    pub(crate) fn clear(keys: Vec<Key>) -> Self {
        Self(Kind::Clear(keys))
    }

    pub(crate) fn pack(archive: Archive) -> Self {
        Self(Kind::Pack(archive))
    }

    pub(crate) fn unpack(run: Run) -> Self {
        Self(Kind::Unpack(run))
    }

    /// The others only compute.
    pub fn is_on_disk(&self) -> bool {
        !matches!(self.0, Kind::Pack(_) | Kind::Unpack(_))
    }

    /// Whether it writes a seal that is small enough to [share a write](Self::run_together).
    pub fn is_small_seal(&self) -> bool {
        let Kind::Seal { sealed, .. } = &self.0 else { return false };
        let panes = sealed.filled.iter().map(|(.., part)| Self::PANE_BYTES + part.bytes());
        panes.sum::<u64>() + sealed.open.bytes() + sealed.bookmark.len() as u64 <= Self::SMALL_SEAL
    }

    /// Whether it writes a seal that may stay long after the others of its time, and would keep their space in use.
    pub fn is_lasting_seal(&self) -> bool {
        matches!(self.0, Kind::Seal { is_lasting: true, .. })
    }

    /// Writes some small seals at once, and gives what came of each.
    pub fn run_together(seals: Vec<Self>, disk: &dyn Disk) -> Result<Vec<Result<Outcome, Failure>>, Failure> {
        let file = |chore: Self| {
            let Kind::Seal { version, serial, mut sealed, .. } = chore.0 else {
                return Err(io::Error::other("not a seal"));
            };
            let mut bytes = Vec::new();
            format::write(&mut *sealed, &mut bytes).map(|()| (seal_name(version, serial), bytes))
        };
        let files: Vec<_> = seals.into_iter().map(file).collect::<Result<_, _>>().map_err(Failure::trouble)?;
        let outcome = |written: io::Result<()>| written.map(|()| Outcome::Chore(Done(Product::Nothing)));
        Ok(disk.write_together(&files).into_iter().map(|written| outcome(written).map_err(Failure::trouble)).collect())
    }

    /// It blocks for as long as the disk does.
    pub fn run(self, shelf: &Shelf) -> Result<Outcome, Failure> {
        let product = match (self.0, &shelf.disk) {
            (Kind::Pack(mut archive), _) => format::pack(&mut archive, &shelf.store).map(Product::Packed),
            (Kind::Unpack(run), _) => format::unpack(&run, &shelf.store).map(Product::Unpacked),
            (kind, Some(disk)) => on_disk(kind, &**disk).map(|()| Product::Nothing),
            (_, None) => Ok(Product::Nothing),
        };
        product.map(|product| Outcome::Chore(Done(product))).map_err(Failure::trouble)
    }
}

fn on_disk(kind: Kind, disk: &dyn Disk) -> io::Result<()> {
    match kind {
        Kind::Seal { version, serial, mut sealed, .. } => {
            disk.write(&seal_name(version, serial), &mut |file| format::write(&mut *sealed, file))
        }
        Kind::Unseal { version, serials } => serials.iter().try_for_each(|&n| disk.remove(&seal_name(version, n))),
        Kind::Keep { job, checkpoint } => match (format!("{}.checkpoint", prefix(job)), checkpoint) {
            (name, Some(mut checkpoint)) => disk.write(&name, &mut |file| format::write(&mut checkpoint, file)),
            (name, None) => disk.remove(&name),
        },
        Kind::Clear(keys) => {
            let is_theirs = |name: &&String| keys.iter().any(|&key| name.starts_with(&prefix(key)));
            disk.list()?.iter().filter(is_theirs).try_for_each(|name| disk.remove(name))
        }
        Kind::Pack(_) | Kind::Unpack(_) => Ok(()),
    }
}

/// When a folder was begun. Whatever its host did for a job before then is not known.
#[derive(Serialize, Deserialize)]
pub(crate) struct Beginning(pub Timestamp);

impl Laden for Beginning {
    fn parts(&mut self) -> Vec<&mut Part> {
        Vec::new()
    }
}

/// What an earlier run left, until the jobs that it belongs to claim it.
pub(crate) struct Found {
    pub begun: Timestamp,
    /// By version and serial number. One that is damaged is `None`.
    pub seals: BTreeMap<Key, BTreeMap<u64, Option<Sealed>>>,
    pub checkpoints: BTreeMap<Key, Option<Checkpoint>>,
}

impl Found {
    const BEGINNING: &str = "beginning";

    pub(crate) fn load(shelf: &Shelf, now: Timestamp) -> Result<Self, Failure> {
        let mut found = Self { begun: now, seals: BTreeMap::new(), checkpoints: BTreeMap::new() };
        let Some(disk) = shelf.disk.as_deref() else { return Ok(found) };
        let names = disk.list().map_err(Failure::trouble)?;
        for name in &names {
            let Some((key, rest)) = name.split_at_checked(16) else { continue };
            let Ok(key) = u64::from_str_radix(key, 16).map(Key) else { continue };
            let serial = rest.strip_prefix('-').and_then(|rest| rest.strip_suffix(".seal")?.parse::<u32>().ok());
            if let Some(serial) = serial {
                found.seals.entry(key).or_default().insert(serial.into(), load(disk, name, &shelf.store)?);
            } else if rest == ".checkpoint" {
                found.checkpoints.insert(key, load(disk, name, &shelf.store)?);
            }
        }
        if names.iter().any(|name| name == Self::BEGINNING)
            && let Some(Beginning(begun)) = load(disk, Self::BEGINNING, &shelf.store)?
        {
            found.begun = begun;
        } else if let Err(error) = disk.write(Self::BEGINNING, &mut |file| format::write(&mut Beginning(now), file)) {
            tracing::error!(%error, "could not write to the jobs' folder");
        }
        Ok(found)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = Key> {
        self.seals.keys().chain(self.checkpoints.keys()).copied()
    }

    pub(crate) fn forget(&mut self, key: &Key) {
        self.seals.remove(key);
        self.checkpoints.remove(key);
    }
}

/// A damaged file is `None`, and will be replaced. One of a later release must not be.
fn load<T: Laden + DeserializeOwned>(disk: &dyn Disk, name: &str, store: &Store) -> Result<Option<T>, Failure> {
    match disk.open(name).and_then(|mut file| format::read(&mut file, store)) {
        Ok(loaded) => Ok(Some(loaded)),
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Err(Failure::trouble(format!(
            "jobs/{name} in the data folder is from a later release: {error}\nhelp: run that release, or remove jobs/"
        ))),
        Err(error) => {
            tracing::error!(file = name, %error, "a job's checkpoint is damaged, and is not used");
            Ok(None)
        }
    }
}
