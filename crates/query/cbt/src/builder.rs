//! Making a run of the blocks of one elsewhere.

use crate::format::{Decoder, MAX_SECTIONS, MAX_UNPACKED, Summary, Unpacker};
use crate::key::Padded;
use crate::run::Entry;
use crate::writer::lower_bound;
use crate::{Error, Run, Store};

/// Makes a [`Run`] of the bytes of another's [`Run::blocks`], which may come from anyone.
///
/// Each block is checked in full, then stored as it came. A builder holds one unpacked section and three keys. It
/// cannot tell that whole sections or blocks are missing: send [`Run::len`] along with them, and compare.
///
/// ```
/// use headwater_cbt::{Config, RunBuilder, RunWriter, Store};
///
/// let mut writer = RunWriter::new(Config::default(), Store::unbounded());
/// writer.push(b"key", b"value")?;
/// let sent = writer.finish()?;
///
/// let mut builder = RunBuilder::new(Store::unbounded());
/// let mut bytes = Vec::new();
/// for block in sent.blocks() {
///     block.read(&mut bytes)?;
///     builder.push_block(&bytes)?;
/// }
/// assert_eq!(builder.finish().cursor().next()?, Some((&b"key"[..], &b"value"[..])));
/// # Ok::<(), headwater_cbt::Error>(())
/// ```
pub struct RunBuilder {
    store: Store,
    limit: usize,
    decoder: Decoder,
    unpacker: Unpacker,
    last: Option<Vec<u8>>,
    entries: Vec<Entry>,
}

impl RunBuilder {
    /// A builder that accepts any block that a writer can make, up to one record of [`MAX_RECORD`](crate::MAX_RECORD).
    pub fn new(store: Store) -> Self {
        Self::with_limit(store, MAX_UNPACKED)
    }

    /// A builder that refuses a block if reading it means unpacking over `limit` bytes at once, before allocating them.
    pub fn with_limit(store: Store, limit: usize) -> Self {
        let (decoder, unpacker) = Default::default();
        Self { store, limit: limit.min(MAX_UNPACKED), decoder, unpacker, last: None, entries: Vec::new() }
    }

    /// Adds the next block. If that fails, the builder is as it was.
    pub fn push_block(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let (mut rest, mut summary, mut cuts) = (bytes, Summary::default(), Vec::new());
        let (mut from, mut last) = (None, self.last.clone());
        loop {
            self.decoder.load(&mut rest, self.limit, &mut self.unpacker)?;
            let before = last.take();
            summary.add(self.decoder.verify(last.insert(Vec::new()))?);
            let first = self.decoder.first_key();
            if before.as_deref().is_some_and(|before| first.get() <= before) {
                return Err(Error::Disorder);
            }
            let shared = before.map(|before| first.shared_with(Padded::exact(&before)));
            let from = from.get_or_insert_with(|| lower_bound(first.get(), shared));
            if rest.is_empty() {
                self.entries.push(Entry::new(&self.store, from.clone(), bytes, &cuts, summary)?);
                self.last = last;
                return Ok(());
            }
            cuts.push((bytes.len() - rest.len()) as u32);
            if cuts.len() == MAX_SECTIONS {
                return Err(Error::Damaged("it has too many sections"));
            }
        }
    }

    /// The run of the blocks so far.
    pub fn finish(self) -> Run {
        Run::new(self.entries.into())
    }
}
