//! Reading records in order, from one run or from many at once.

use std::sync::Arc;

use crate::input::{Fetcher, Input};
use crate::key::{Key, KeyBuffer, Padded, Span};
use crate::tournament::Tournament;
use crate::{Error, Merge, Run};

/// A key and its value.
pub type Record<'a> = (&'a [u8], &'a [u8]);

/// A run in a node's buffer.
#[derive(Clone)]
pub(crate) struct Fragment {
    pub run: Run,
    /// Whether all its keys are in the node's span. If not, it shares a block with a neighbour, whose keys are skipped.
    pub exact: bool,
}

/// Fragments to be merged over a span.
pub(crate) struct Segment {
    pub span: Span,
    pub fragments: Vec<Fragment>,
}

impl Segment {
    pub(crate) fn whole(runs: impl IntoIterator<Item = Run>) -> Self {
        Self { span: Span::default(), fragments: runs.into_iter().map(|run| Fragment { run, exact: true }).collect() }
    }
}

/// A place among records with unique keys in ascending order. It starts before the first.
///
/// It holds the [`Run::reading_memory`] of each run, one compressed section, the current record, and 96 KiB if any
/// needs zstd. It keeps its blocks alive. After an error, every call of [`Cursor::next`] gives that error.
///
/// ```
/// use std::sync::Arc;
/// use headwater_cbt::{Config, Cursor, RunWriter, Store};
///
/// let store = Store::unbounded();
/// let run = |key: &[u8], value: u8| {
///     let mut writer = RunWriter::new(Config::default(), store.clone());
///     writer.push(key, &[value])?;
///     writer.finish()
/// };
/// let greatest = |into: &mut Vec<u8>, other: &[u8]| Ok(*into = other.max(into).to_vec());
/// let mut cursor = Cursor::merge([run(b"b", 1)?, run(b"a", 2)?, run(b"b", 3)?], Arc::new(greatest));
/// assert_eq!(cursor.next()?, Some((&b"a"[..], &[2][..])));
/// assert_eq!(cursor.next()?, Some((&b"b"[..], &[3][..])));
/// assert_eq!(cursor.current(), Some((&b"b"[..], &[3][..])));
/// assert_eq!(cursor.next()?, None);
/// # Ok::<(), headwater_cbt::Error>(())
/// ```
pub struct Cursor {
    /// The segments that are still to be read, the next one last.
    segments: Vec<Arc<Segment>>,
    from: Key,
    /// Absent for a single run, whose keys never repeat.
    merge: Option<Arc<dyn Merge>>,
    tournament: Tournament,
    fetcher: Fetcher,
    key: KeyBuffer,
    value: Vec<u8>,
    on_record: bool,
    failure: Option<Error>,
}

impl Cursor {
    pub(crate) fn new(mut segments: Vec<Arc<Segment>>, from: &[u8], merge: Option<Arc<dyn Merge>>) -> Self {
        segments.reverse();
        let (tournament, fetcher, key, value) = Default::default();
        Self { segments, from: from.into(), merge, tournament, fetcher, key, value, on_record: false, failure: None }
    }

    /// Reads several runs as one, with the values of equal keys merged.
    pub fn merge(runs: impl IntoIterator<Item = Run>, merge: Arc<dyn Merge>) -> Self {
        Self::merge_from(runs, merge, &[])
    }

    /// Like [`Cursor::merge`], for the keys that are at least `key`.
    pub fn merge_from(runs: impl IntoIterator<Item = Run>, merge: Arc<dyn Merge>, key: &[u8]) -> Self {
        Self::new(vec![Arc::new(Segment::whole(runs))], key, Some(merge))
    }

    /// Moves to the next record and returns it.
    #[expect(clippy::should_implement_trait, reason = "an iterator cannot lend from itself")]
    #[inline]
    pub fn next(&mut self) -> Result<Option<Record<'_>>, Error> {
        if let Err(error) = self.advance() {
            self.fail(&error);
            return Err(error);
        }
        Ok(self.current())
    }

    /// What [`Cursor::next`] last returned.
    #[inline]
    pub fn current(&self) -> Option<Record<'_>> {
        self.on_record.then(|| (self.key.get(), self.value.as_slice()))
    }

    fn advance(&mut self) -> Result<(), Error> {
        self.on_record = !self.tournament.is_over() || self.open_segment()?;
        if self.on_record { self.take_winner() } else { Ok(()) }
    }

    /// Hands every record to `write`, with the number of bytes that its key shares with the one before.
    #[inline]
    pub(crate) fn copy_to(
        mut self,
        mut write: impl FnMut(usize, Padded<'_>, Padded<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        while !self.tournament.is_over() || self.open_segment()? {
            let known = self.tournament.agreed();
            let shared = known + self.key.padded().skip(known).shared_with(self.tournament.winner().key().skip(known));
            self.take_winner()?;
            write(shared, self.key.padded(), Padded::exact(&self.value))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn take_winner(&mut self) -> Result<(), Error> {
        let (winner, known) = (self.tournament.winner(), self.tournament.agreed());
        self.key.replace_from(known, winner.key().skip(known));
        self.value.clear();
        winner.value().append_to(&mut self.value);
        loop {
            self.tournament.advance(&mut self.fetcher)?;
            match &self.merge {
                Some(merge) if self.tournament.repeats() => {
                    merge.merge(&mut self.value, self.tournament.winner().value().get())?;
                }
                _ => return Ok(()),
            }
        }
    }

    /// Lets go of the segment that was read, and opens the next one that has a record.
    #[cold]
    fn open_segment(&mut self) -> Result<bool, Error> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.tournament = Tournament::default();
        while let Some(segment) = self.segments.pop() {
            let from = (&segment.span.from).max(&self.from);
            let mut inputs = Vec::with_capacity(segment.fragments.len());
            for fragment in &segment.fragments {
                let until = segment.span.until.clone().filter(|_| !fragment.exact);
                inputs.extend(Input::open(fragment.run.clone(), from, until, &mut self.fetcher)?);
            }
            if !inputs.is_empty() {
                self.tournament = Tournament::new(inputs);
                return Ok(true);
            }
        }
        self.fetcher = Fetcher::default();
        Ok(false)
    }

    #[cold]
    fn fail(&mut self, error: &Error) {
        *self = Self { failure: Some(error.clone()), ..Self::new(Vec::new(), &[], None) };
    }
}
