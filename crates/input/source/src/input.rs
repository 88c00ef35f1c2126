//! One file or pipe, and a first look at it.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use headwater_model::lock;

use crate::inflow::Inflow;
use crate::pipe::Pipe;
use crate::unpack::unpack;

/// How many places past its head a plain file is looked at, the last being its end.
const PROBES: u64 = 4;
const PROBE_SIZE: u64 = 16 << 10;

/// A file whose identity and length are pinned, or a pipe. It holds at most one handle, which its clones share.
#[derive(Clone)]
pub struct Input {
    name: String,
    part: Range<u64>,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    File {
        path: PathBuf,
        identity: (u64, u64),
        length: u64,
        held: Option<Arc<File>>,
    },
    /// Standard input if it has no path.
    Pipe {
        path: Option<PathBuf>,
        state: Arc<Mutex<PipeState>>,
    },
    Unreachable(String),
}

#[derive(Default)]
enum PipeState {
    #[default]
    Untouched,
    Glimpsed(Box<Opened>),
    Taken,
}

/// Enough of an input to tell its format and types: unpacked, and with UTF-16 decoded.
#[derive(Clone, Debug, Default)]
pub struct Glimpse {
    /// The start, without a byte-order mark or leading NULs. It may end inside a record.
    pub head: Vec<u8>,
    /// The head is all there is.
    pub is_all: bool,
    /// Runs of whole lines from further on, if the input is a plain file.
    pub probes: Vec<Vec<u8>>,
    /// When a finished file was last written. `None` for input that is still being written.
    pub modified: Option<SystemTime>,
}

/// An open file that can be looked into at any place, if it is plain.
pub struct Sampler {
    pub glimpse: Glimpse,
    plain: Option<Extent>,
}

impl Sampler {
    /// Where the text lies in the file, if its bytes need no unpacking.
    pub fn plain(&self) -> Option<Range<u64>> {
        self.plain.as_ref().map(|extent| extent.start..extent.end)
    }

    /// The whole lines within `size` bytes of `offset`, and where they start.
    pub fn lines_at(&self, offset: u64, size: usize) -> Option<(u64, Vec<u8>)> {
        let plain = self.plain.as_ref()?;
        lines_between(&plain.file, offset, plain.end.min(offset + size as u64))
    }
}

/// An input that is ready to be read from its start.
pub(crate) struct Opened {
    pub glimpse: Glimpse,
    pub inflow: Inflow,
    /// The file from its head on, if its bytes need no unpacking.
    pub plain: Option<Extent>,
    pub is_compressed: bool,
    /// Counts the bytes that `inflow` takes from a file, packed as they are. A pipe has none.
    pub taken: Option<Arc<AtomicU64>>,
}

struct Counted(Extent, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&read| _ = self.1.fetch_add(read as u64, Relaxed))
    }
}

/// A range of an open file. Reading it moves no shared cursor.
#[derive(Clone)]
pub(crate) struct Extent {
    pub file: Arc<File>,
    pub start: u64,
    pub end: u64,
}

impl Read for Extent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.end - self.start).min(buffer.len() as u64) as usize;
        let read = self.file.read_at(&mut buffer[..wanted], self.start)?;
        if read == 0 && wanted > 0 {
            return Err(shrunk());
        }
        self.start += read as u64;
        Ok(read)
    }
}

pub(crate) fn shrunk() -> io::Error {
    io::Error::other("it was truncated while it was being read")
}

impl Input {
    pub(crate) fn stdin() -> Self {
        Self { name: "stdin".into(), part: 0..0, kind: Kind::Pipe { path: None, state: Arc::default() } }
    }

    pub(crate) fn at(path: PathBuf, metadata: &Metadata) -> Self {
        let name = path.to_string_lossy().into_owned();
        let kind = if metadata.is_file() {
            Kind::File { path, identity: (metadata.dev(), metadata.ino()), length: metadata.len(), held: None }
        } else {
            Kind::Pipe { path: Some(path), state: Arc::default() }
        };
        Self { name, part: 0..if metadata.is_file() { metadata.len() } else { 0 }, kind }
    }

    pub(crate) fn unreachable(path: &Path, error: &io::Error) -> Self {
        Self { name: path.to_string_lossy().into_owned(), part: 0..0, kind: Kind::Unreachable(error.to_string()) }
    }

    /// A failure here comes again, and is reported, when the file is read.
    pub(crate) fn hold_open(&mut self) {
        if let Kind::File { path, identity, held, .. } = &mut self.kind {
            *held = open_same(path, *identity).ok();
        }
    }

    /// Its path, or `stdin`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A pipe can be read only once.
    pub fn is_pipe(&self) -> bool {
        matches!(self.kind, Kind::Pipe { .. })
    }

    /// Whether it is known to hold no bytes to read.
    pub fn is_empty(&self) -> bool {
        matches!(self.kind, Kind::File { .. }) && self.part.is_empty()
    }

    /// The bytes of a file that are to be read: at first, all that it had when it was found.
    pub fn part(&self) -> Range<u64> {
        self.part.clone()
    }

    /// The same file, to be read between two records' starts. A packed file is read whole or not at all.
    pub fn with_part(&self, part: Range<u64>) -> Self {
        Self { part, ..self.clone() }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        if let Kind::File { path, .. } = &self.kind { Some(path) } else { None }
    }

    /// A file's device and inode.
    pub(crate) fn identity(&self) -> Option<(u64, u64)> {
        if let Kind::File { identity, .. } = self.kind { Some(identity) } else { None }
    }

    /// Opens a file to look into it. A pipe would be used up.
    pub fn sampler(&self) -> io::Result<Sampler> {
        self.open().map(|Opened { glimpse, plain, .. }| Sampler { glimpse, plain })
    }

    /// Looks at the input without using it up. A pipe is given up to `silence` for its first line.
    pub fn glimpse(&self, silence: Duration) -> io::Result<Glimpse> {
        let opened = self.open_within(silence)?;
        let Kind::Pipe { state, .. } = &self.kind else { return Ok(opened.glimpse) };
        let glimpse = opened.glimpse.clone();
        *lock(state) = PipeState::Glimpsed(Box::new(opened));
        Ok(glimpse)
    }

    pub(crate) fn open(&self) -> io::Result<Opened> {
        self.open_within(Duration::MAX)
    }

    fn open_within(&self, silence: Duration) -> io::Result<Opened> {
        match &self.kind {
            Kind::File { path, identity, length, held } => {
                let file = held.clone().map_or_else(|| open_same(path, *identity), Ok)?;
                let mut opened = open_file(Extent { file: file.clone(), start: 0, end: *length })?;
                if let Some(plain) = opened.plain.as_mut().filter(|_| self.part != (0..*length)) {
                    plain.start = self.part.start.clamp(plain.start, plain.end);
                    plain.end = self.part.end.clamp(plain.start, plain.end);
                    opened.inflow = match self.part.start {
                        0 => Inflow::from_file(unpack(Extent { file, start: 0, end: plain.end })?).0,
                        _ => Inflow::from_extent(plain.clone()),
                    };
                }
                Ok(opened)
            }
            Kind::Pipe { path, state } => {
                let mut state = lock(state);
                match std::mem::replace(&mut *state, PipeState::Taken) {
                    PipeState::Glimpsed(opened) => Ok(*opened),
                    PipeState::Taken => Err(io::Error::other("a pipe can be read only once")),
                    PipeState::Untouched => {
                        let (inflow, glimpse) = Inflow::from_pipe(Pipe::start(path.clone())?, silence);
                        Ok(Opened { glimpse, inflow, plain: None, is_compressed: false, taken: None })
                    }
                }
            }
            Kind::Unreachable(reason) => Err(io::Error::other(reason.clone())),
        }
    }
}

fn open_same(path: &Path, identity: (u64, u64)) -> io::Result<Arc<File>> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if (metadata.dev(), metadata.ino()) != identity {
        return Err(io::Error::other("another file took its name after the query began"));
    }
    Ok(Arc::new(file))
}

pub(crate) fn open_file(extent: Extent) -> io::Result<Opened> {
    let taken = Arc::<AtomicU64>::default();
    let unpacked = unpack(Counted(extent.clone(), taken.clone()))?;
    let (verbatim, is_compressed) = (unpacked.verbatim, unpacked.is_compressed);
    let (inflow, mut glimpse) = Inflow::from_file(unpacked);
    glimpse.modified = extent.file.metadata()?.modified().ok();
    let plain = verbatim.then(|| Extent { start: inflow.offset(), ..extent });
    if let Some(plain) = &plain {
        glimpse.probes = probes(&plain.file, plain.start + glimpse.head.len() as u64, plain.end);
    }
    Ok(Opened { glimpse, inflow, plain, is_compressed, taken: Some(taken) })
}

fn probes(file: &File, start: u64, end: u64) -> Vec<Vec<u8>> {
    let stride = (end.saturating_sub(start) / PROBES).max(PROBE_SIZE);
    let ends = (0..PROBES).rev().filter_map(|step| end.checked_sub(step * stride).filter(|&to| to > start));
    ends.filter_map(|to| Some(lines_between(file, to.saturating_sub(PROBE_SIZE).max(start), to)?.1)).collect()
}

/// The lines that lie wholly after `from` and before `to`, and where they start.
fn lines_between(file: &File, from: u64, to: u64) -> Option<(u64, Vec<u8>)> {
    let mut bytes = vec![0; to.checked_sub(from)? as usize];
    file.read_exact_at(&mut bytes, from).ok()?;
    bytes.truncate(memchr::memrchr(b'\n', &bytes)? + 1);
    let skipped = bytes.drain(..=memchr::memchr(b'\n', &bytes)?).len();
    Some((from + skipped as u64, bytes))
}
