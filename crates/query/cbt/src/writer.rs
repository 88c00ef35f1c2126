//! Making runs of records in order.

use crate::format::{Encoder, MAX_SECTIONS, SECTION_OVERHEAD, Summary, check_record};
use crate::key::{Key, KeyBuffer, Padded, Span};
use crate::run::Entry;
use crate::{Config, Error, Run, Store};

/// The bound of a block that starts with `key`: just enough of it to exceed the key before, with which it has `shared`
/// bytes in common. Before a run's first key there is none, and any prefix will do.
pub(crate) fn lower_bound(key: &[u8], shared: Option<usize>) -> Key {
    key[..key.len().min(shared.map_or(256, |shared| shared + 1))].into()
}

/// A block takes another section while it is shorter than this many times the block size. Its bookkeeping, which
/// cannot spill, is then a small share of it however well it compresses.
pub(crate) const BUNDLE: usize = 4;

/// Cuts records into sections and blocks, and stores them. The caller vouches for their order.
pub(crate) struct BlockWriter {
    store: Store,
    block_size: usize,
    /// A block that unpacks to this much takes no more sections, because a leaf can split only between blocks.
    most_unpacked: usize,
    encoder: Encoder,
    from: Key,
    block: Vec<u8>,
    cuts: Vec<u32>,
    summary: Summary,
    entries: Vec<Entry>,
}

impl BlockWriter {
    pub(crate) fn new(config: &Config, store: Store) -> Self {
        let (from, block, cuts, summary, entries) = Default::default();
        let (block_size, most_unpacked) = (config.block_size, config.node_buffer / 16);
        Self {
            store,
            block_size,
            most_unpacked,
            encoder: Encoder::new(config.codec),
            from,
            block,
            cuts,
            summary,
            entries,
        }
    }

    /// Adds a record whose key has exactly `shared` bytes in common with the one before it.
    #[inline(always)]
    pub(crate) fn push(&mut self, mut shared: usize, key: Padded<'_>, value: Padded<'_>) -> Result<(), Error> {
        if self.encoder.is_empty() || self.encoder.overflows(key.len - shared + value.len, self.block_size) {
            self.start_section(shared, key.get(), value.len)?;
            shared = 0;
        }
        self.encoder.push(shared, key, value);
        Ok(())
    }

    #[cold]
    fn start_section(&mut self, shared: usize, key: &[u8], value_len: usize) -> Result<(), Error> {
        check_record(key.len() + value_len)?;
        self.end_section()?;
        if self.block.len() >= BUNDLE * self.block_size
            || self.cuts.len() + 1 == MAX_SECTIONS
            || self.summary.unpacked as usize + key.len() + value_len >= self.most_unpacked
        {
            self.end_block()?;
        }
        if self.block.is_empty() {
            self.from = lower_bound(key, (!self.entries.is_empty()).then_some(shared));
        } else {
            self.block.reserve_exact((BUNDLE + 1) * self.block_size + SECTION_OVERHEAD - self.block.len());
        }
        Ok(())
    }

    fn end_section(&mut self) -> Result<(), Error> {
        if !self.encoder.is_empty() {
            let start = self.block.len() as u32;
            self.summary.add(self.encoder.finish(&mut self.block)?);
            self.cuts.extend((start > 0).then_some(start));
        }
        Ok(())
    }

    fn end_block(&mut self) -> Result<(), Error> {
        if !self.block.is_empty() {
            self.entries.push(Entry::new(&self.store, self.from.clone(), &self.block, &self.cuts, self.summary)?);
            self.block.clear();
            self.cuts.clear();
            self.summary = Summary::default();
        }
        Ok(())
    }

    /// Ends the run, and is ready for another.
    pub(crate) fn finish(&mut self) -> Result<Run, Error> {
        self.end_section()?;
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

    /// Makes each section a block, so that the output can be cut anywhere.
    pub(crate) fn keep_blocks_small(&mut self) {
        self.writer.most_unpacked = 0;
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
