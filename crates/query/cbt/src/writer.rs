//! Making runs: from records in order, and from the blocks of a run elsewhere.

use crate::format::{Decoder, Encoder, MAX_UNPACKED, Unpacker, check_record};
use crate::key::{Key, KeyBuffer, Padded, Span};
use crate::run::Entry;
use crate::{Config, Error, Run, Store};

/// The bound of a block that starts with `key`: just enough of it to exceed the key before, with which it has `shared`
/// bytes in common. Before a run's first key there is none, and any prefix will do.
pub(crate) fn lower_bound(key: &[u8], shared: Option<usize>) -> Key {
    key[..key.len().min(shared.map_or(256, |shared| shared + 1))].into()
}

/// Cuts records into blocks and stores them. The caller vouches for their order.
pub(crate) struct BlockWriter {
    store: Store,
    block_size: usize,
    encoder: Encoder,
    from: Key,
    entries: Vec<Entry>,
}

impl BlockWriter {
    pub(crate) fn new(config: &Config, store: Store) -> Self {
        let encoder = Encoder::new(config.codec);
        Self { store, block_size: config.block_size, encoder, from: Key::default(), entries: Vec::new() }
    }

    /// Adds a record whose key has exactly `shared` bytes in common with the one before it.
    #[inline(always)]
    pub(crate) fn push(&mut self, mut shared: usize, key: Padded<'_>, value: Padded<'_>) -> Result<(), Error> {
        if self.encoder.is_empty() || self.encoder.overflows(key.len - shared + value.len, self.block_size) {
            self.start_block(shared, key.get(), value.len)?;
            shared = 0;
        }
        self.encoder.push(shared, key, value);
        Ok(())
    }

    #[cold]
    fn start_block(&mut self, shared: usize, key: &[u8], value_len: usize) -> Result<(), Error> {
        check_record(key.len() + value_len)?;
        self.end_block()?;
        self.from = lower_bound(key, (!self.entries.is_empty()).then_some(shared));
        Ok(())
    }

    fn end_block(&mut self) -> Result<(), Error> {
        if !self.encoder.is_empty() {
            let (bytes, summary) = self.encoder.encode()?;
            let block = self.store.put_indexed(bytes, self.from.len())?;
            self.entries.push(Entry { from: self.from.clone(), block, summary });
            self.encoder.clear();
        }
        Ok(())
    }

    /// Ends the run, and is ready for another.
    pub(crate) fn finish(&mut self) -> Result<Run, Error> {
        self.end_block()?;
        Ok(Run::new(std::mem::take(&mut self.entries).into()))
    }
}

/// Writes the records of a span as one run for each child that shares the span.
pub(crate) struct Partitioner {
    writer: BlockWriter,
    /// The spans that are still to be written, the current one last.
    spans: Vec<Span>,
    /// What the previous key has in common with the end of the current span. A key that shares more than that with
    /// the previous key is before the end too, so most keys need no comparison.
    agreed: usize,
    parts: Vec<(Span, Run)>,
}

impl Partitioner {
    pub(crate) fn new(config: &Config, store: Store, mut spans: Vec<Span>) -> Self {
        spans.reverse();
        Self { writer: BlockWriter::new(config, store), spans, agreed: usize::MAX, parts: Vec::new() }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, shared: usize, key: Padded<'_>, value: Padded<'_>) -> Result<(), Error> {
        if shared <= self.agreed {
            self.find_span(key)?;
        }
        self.writer.push(shared, key, value)
    }

    fn find_span(&mut self, key: Padded<'_>) -> Result<(), Error> {
        while self.spans.last().is_some_and(|span| !span.ends_after(key.get())) {
            self.end_part()?;
        }
        let until = self.spans.last().and_then(|span| span.until.as_deref());
        self.agreed = until.map_or(0, |until| key.shared_with(Padded::exact(until)));
        Ok(())
    }

    fn end_part(&mut self) -> Result<(), Error> {
        let run = self.writer.finish()?;
        self.parts.extend(self.spans.pop().filter(|_| !run.is_empty()).map(|span| (span, run)));
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Vec<(Span, Run)>, Error> {
        self.end_part()?;
        Ok(self.parts)
    }
}

/// Makes a [`Run`] of records that come in ascending order of key. It holds at most [`Config::writer_memory`].
///
/// ```
/// use headwater_cbt::{Config, Error, RunWriter, Store};
///
/// let mut writer = RunWriter::new(Config::default(), Store::unbounded());
/// writer.push(b"ant", b"6")?;
/// writer.push(b"bird", b"2")?;
/// assert_eq!(writer.push(b"bee", b"6"), Err(Error::Disorder));
/// assert_eq!(writer.finish()?.len(), 2);
/// # Ok::<(), Error>(())
/// ```
pub struct RunWriter {
    writer: BlockWriter,
    last: Option<KeyBuffer>,
}

impl RunWriter {
    /// A writer of blocks with the codec and block size of `config`.
    pub fn new(config: Config, store: Store) -> Self {
        Self { writer: BlockWriter::new(&config.clamped(), store), last: None }
    }

    /// Adds a record. If that fails, the writer is as it was.
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        let padded = Padded::exact(key);
        let shared = self.last.as_ref().map_or(0, |last| last.padded().shared_with(padded));
        if self.last.as_ref().is_some_and(|last| key.get(shared) <= last.get().get(shared)) {
            return Err(Error::Disorder);
        }
        self.writer.push(shared, padded, Padded::exact(value))?;
        self.last.get_or_insert_default().replace_from(shared, padded.skip(shared));
        Ok(())
    }

    /// Stores the last block.
    pub fn finish(mut self) -> Result<Run, Error> {
        self.writer.finish()
    }
}

/// Makes a [`Run`] of the bytes of another's [`Run::blocks`], which may come from anyone.
///
/// Each block is checked in full, then stored as it came. A builder holds one unpacked block and two keys. It cannot
/// tell that a whole block is missing: send their number, or [`Run::len`], along with them.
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

    /// A builder that refuses a block that would unpack to more than `limit` bytes, before allocating them.
    pub fn with_limit(store: Store, limit: usize) -> Self {
        let (decoder, unpacker) = Default::default();
        Self { store, limit: limit.min(MAX_UNPACKED), decoder, unpacker, last: None, entries: Vec::new() }
    }

    /// Adds the next block. If that fails, the builder is as it was.
    pub fn push_block(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.decoder.load(bytes, self.limit, &mut self.unpacker)?;
        let mut last = Vec::new();
        let summary = self.decoder.verify(&mut last)?;
        let first = self.decoder.first_key();
        if self.last.as_deref().is_some_and(|before| first.get() <= before) {
            return Err(Error::Disorder);
        }
        let from =
            lower_bound(first.get(), self.last.as_deref().map(|before| first.shared_with(Padded::exact(before))));
        let block = self.store.put_indexed(bytes, from.len())?;
        self.entries.push(Entry { from, block, summary });
        self.last = Some(last);
        Ok(())
    }

    /// The run of the blocks so far.
    pub fn finish(self) -> Run {
        Run::new(self.entries.into())
    }
}
