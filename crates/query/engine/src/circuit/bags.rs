//! Differences between bags: of two relations, and of one relation from one instant to the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use headwater_aggregate::{KeyCodec, Keys};

use super::{
    Blueprint, Bytes, Change, Delta, Keyed, Mark, Operator, Outlook, Output, Reactor, Setting, drive, heap_size,
};
use crate::saved::{Loader, Saver};
use crate::train::BEGINNING;
use crate::{Error, Result, Train};

/// Encoded rows in order, each with a count that is not zero.
#[derive(Default)]
pub(crate) struct Bag {
    pub(crate) counts: BTreeMap<Bytes, i64>,
    bytes: usize,
}

impl Bag {
    const ENTRY_BYTES: usize = 48;

    pub(crate) fn add(&mut self, row: &[u8], weight: i64) -> Result<()> {
        let size = heap_size(row.len()) + Self::ENTRY_BYTES;
        match self.counts.get_mut(row) {
            Some(count) if *count != -weight => *count = count.checked_add(weight).ok_or(Error::TooManyCopies)?,
            Some(_) => self.bytes -= self.counts.remove(row).map_or(0, |_| size),
            None if weight != 0 => self.bytes += self.counts.insert(row.into(), weight).map_or(size, |_| 0),
            None => {}
        }
        Ok(())
    }

    /// Each row and its copies, where no count is negative.
    pub(crate) fn copies(&self) -> impl ExactSizeIterator<Item = (&[u8], u64)> + Clone {
        self.counts.iter().map(|(row, count)| (&**row, count.unsigned_abs()))
    }

    pub(crate) fn pop_first(&mut self) -> Option<(Bytes, i64)> {
        self.counts.pop_first().inspect(|(row, _)| self.bytes -= heap_size(row.len()) + Self::ENTRY_BYTES)
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes
    }

    pub(crate) fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        loader.take_all(|(row, count): (Bytes, i64)| self.add(&row, count))
    }
}

/// `EXCEPT` or `INTERSECT`. It keeps each distinct row of either input, with its two counts.
pub struct SetOperation {
    pub kind: SetKind,
    /// Repeats count.
    pub all: bool,
    pub rows: KeyCodec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetKind {
    Except,
    Intersect,
}

impl Blueprint for SetOperation {
    fn names(&self) -> (&'static str, &'static str) {
        (if self.kind == SetKind::Except { "except" } else { "intersect" }, "the rows of an EXCEPT or an INTERSECT")
    }

    fn start(self: Arc<Self>, setting: &Setting) -> Result<Box<dyn Operator>> {
        let (counts, output) = (Keyed::new(setting.resources.seed), Output::new(&self.rows, setting));
        Ok(drive(Comparing { plan: self, counts, encoded: Default::default(), output }))
    }
}

struct Comparing {
    plan: Arc<SetOperation>,
    counts: Keyed<[i64; 2]>,
    encoded: [Keys; 2],
    output: Output,
}

impl SetOperation {
    fn count(&self, counts: [i64; 2]) -> i64 {
        let [left, right] = if self.all { counts } else { counts.map(|count| count.min(1)) };
        if self.kind == SetKind::Except { (left - right).max(0) } else { left.min(right) }
    }
}

impl Reactor for Comparing {
    fn prepare(&mut self, port: usize, rows: &Train) -> Result<()> {
        Ok(self.plan.rows.encode(&rows.columns, rows.len, &mut self.encoded[port])?)
    }

    fn row(&mut self, port: usize, row: usize, change: Change) -> Result<()> {
        let row = self.encoded[port].get(row);
        let id = self.counts.entry(row, Default::default);
        let (before, mut after) = (self.counts[id], self.counts[id]);
        after[port] = after[port].checked_add(change.weight).ok_or(Error::TooManyCopies)?;
        self.counts[id] = after;
        if after == [0, 0] {
            self.counts.remove(id);
        }
        self.output.row(row, change.of(self.plan.count(after) - self.plan.count(before)))
    }

    fn is_full(&self) -> bool {
        self.output.is_full()
    }

    fn flush(&mut self) -> Result<Vec<Delta>> {
        Ok(vec![self.output.take()?])
    }

    fn size(&self) -> usize {
        self.counts.size()
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        saver.put_all(self.counts.iter().map(|(_, row, counts)| (row, counts)))
    }

    fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        loader.take_each(|(row, counts): (Bytes, _)| _ = self.counts.entry(&row, || counts))
    }
}

/// What each instant changes in all, so that an equal insert and delete cancel. It keeps one instant's changes.
pub struct Net {
    pub kind: NetKind,
    pub rows: KeyCodec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetKind {
    /// `ISTREAM`
    Inserts,
    /// `DSTREAM`
    Deletes,
    /// The deletes, still as deletes, and then the inserts. All before the result's first instant counts as that one.
    Both,
}

impl Blueprint for Net {
    fn names(&self) -> (&'static str, &'static str) {
        let name = match self.kind {
            NetKind::Inserts => "istream",
            NetKind::Deletes => "dstream",
            NetKind::Both => "changes",
        };
        (name, "the changes of one instant")
    }

    fn start(self: Arc<Self>, setting: &Setting) -> Result<Box<dyn Operator>> {
        let (output, encoded) = (Output::new(&self.rows, setting), Keys::default());
        let (changes, inserts, marks) = Default::default();
        Ok(drive(Netting { plan: self, changes, inserts, marks, earliest: BEGINNING, encoded, output }))
    }
}

struct Netting {
    plan: Arc<Net>,
    changes: Bag,
    /// Those that wait for the deletes to be given.
    inserts: Bag,
    marks: Vec<Mark>,
    earliest: i64,
    encoded: Keys,
    output: Output,
}

impl Reactor for Netting {
    fn foresee(&mut self, outlook: &Outlook) {
        if self.plan.kind == NetKind::Both {
            self.earliest = outlook.shown_from;
        }
    }

    fn prepare(&mut self, _: usize, rows: &Train) -> Result<()> {
        Ok(self.plan.rows.encode(&rows.columns, rows.len, &mut self.encoded)?)
    }

    fn row(&mut self, _: usize, row: usize, change: Change) -> Result<()> {
        self.changes.add(self.encoded.get(row), change.weight)
    }

    fn mark(&mut self, _: usize, mark: &Mark) -> Result<()> {
        self.marks.extend((self.plan.kind != NetKind::Both).then(|| mark.clone()));
        Ok(())
    }

    fn due(&self) -> Option<i64> {
        (self.size() > 0 || !self.marks.is_empty()).then_some(self.earliest)
    }

    fn close(&mut self, time: i64) -> Result<()> {
        if let Some((row, weight)) = self.changes.pop_first() {
            return match self.plan.kind {
                NetKind::Both if weight > 0 => self.inserts.add(&row, weight),
                NetKind::Both => self.output.row(&row, Change { time, weight }),
                NetKind::Inserts => self.output.row(&row, Change { time, weight: weight.max(0) }),
                NetKind::Deletes => self.output.row(&row, Change { time, weight: weight.saturating_neg().max(0) }),
            };
        }
        match self.inserts.pop_first() {
            Some((row, weight)) => self.output.row(&row, Change { time, weight }),
            None => {
                self.marks.drain(..).for_each(|mark| self.output.mark(mark));
                Ok(())
            }
        }
    }

    fn is_full(&self) -> bool {
        self.output.is_full()
    }

    fn flush(&mut self) -> Result<Vec<Delta>> {
        Ok(vec![self.output.take()?])
    }

    fn size(&self) -> usize {
        self.changes.size() + self.inserts.size()
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        saver.put_all(&self.changes.counts)?;
        saver.put_all(&self.marks)
    }

    fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        self.changes.restore(loader)?;
        loader.take_into(&mut self.marks)
    }
}
