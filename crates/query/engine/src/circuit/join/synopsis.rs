//! The rows that a binary join keeps, and what it knows of each key.

use std::sync::Arc;

use super::Join;
use crate::circuit::mark::{KeyPatterns, Splitter};
use crate::circuit::{Bytes, Keyed};
use crate::saved::{Loader, Saver};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Entry {
    pub(super) rows: [Vec<u32>; 2],
    /// The side will have no more changes with this key.
    pub(super) closed: [bool; 2],
    /// A punctuation named this very key, so that is known only here.
    is_noted: bool,
}

/// A distinct row of one side. Its weight is zero while it is only named by the ledger.
#[derive(Default)]
pub(super) struct Stored {
    pub(super) weight: i64,
    /// The weight of the other side's rows that it matches.
    pub(super) matches: i64,
    pub(super) deadline: Option<i64>,
    pub(super) entry: u32,
    place: u32,
}

pub(super) struct Synopsis {
    plan: Arc<Join>,
    pub(super) entries: Keyed<Entry>,
    pub(super) rows: [Keyed<Stored>; 2],
    /// For each side, its latest punctuations that cover more than one key.
    spans: [Vec<KeyPatterns>; 2],
    pub(super) splitter: Splitter,
    linked: usize,
}

impl Synopsis {
    /// Forgetting an older one only keeps some rows longer.
    const MOST_SPANS: usize = 64;
    /// A row's place in its entry's list, at worst the only one.
    const LINK_BYTES: usize = 32;

    pub(super) fn new(plan: Arc<Join>, seed: u64) -> Result<Self> {
        let (entries, rows) = (Keyed::new(seed), [Keyed::new(seed), Keyed::new(seed)]);
        Ok(Self {
            splitter: Splitter::new(&plan.key_codec)?,
            plan,
            entries,
            rows,
            spans: Default::default(),
            linked: 0,
        })
    }

    pub(super) fn entry(&mut self, key: &[u8]) -> u32 {
        let is_closed = |side: usize| self.spans[side].iter().any(|span| span.covers(key, &self.splitter));
        self.entries.entry(key, || Entry { closed: [0, 1].map(is_closed), ..Entry::default() })
    }

    /// Adds to a row's weight, and keeps it under its key while that is not zero.
    pub(super) fn weigh(&mut self, side: usize, id: u32, entry: u32, weight: i64) -> Result<()> {
        let (row, listed) = (&mut self.rows[side][id], &mut self.entries[entry].rows[side]);
        let before = row.weight;
        row.weight = before.checked_add(weight).ok_or(Error::TooManyCopies)?;
        if before == 0 && weight != 0 {
            (row.entry, row.place) = (entry, listed.len() as u32);
            listed.push(id);
            self.linked += 1;
        } else if before != 0 && row.weight == 0 {
            let place = row.place;
            listed.swap_remove(place as usize);
            listed.get(place as usize).inspect(|&&moved| self.rows[side][moved].place = place);
            self.linked -= 1;
        }
        Ok(())
    }

    /// The entries that a punctuation covers. It is remembered for those that come later.
    pub(super) fn covered(&mut self, side: usize, patterns: KeyPatterns) -> Vec<u32> {
        if let Some(key) = patterns.whole_key() {
            return vec![self.noted(&key)];
        }
        let covered = self.entries.matching(&patterns, &self.splitter);
        let spans = &mut self.spans[side];
        spans.retain(|span| !patterns.includes(span));
        spans.drain(..spans.len().saturating_sub(Self::MOST_SPANS - 1));
        spans.push(patterns);
        covered
    }

    pub(super) fn noted(&mut self, key: &[u8]) -> u32 {
        let id = self.entry(key);
        self.entries[id].is_noted = true;
        id
    }

    /// Forgets an entry that has nothing more to tell. Gives its key if both sides have closed it.
    pub(super) fn tidy(&mut self, id: u32) -> Option<Bytes> {
        let entry = self.entries.get(id)?;
        let is_needed = match entry.closed {
            _ if entry.rows.iter().any(|rows| !rows.is_empty()) => true,
            [true, true] | [false, false] => false,
            // It would stay for ever, only to spare the open side's rows a wait that ends anyway.
            [left_is_closed, _] => {
                let open = &self.plan.sides[usize::from(left_is_closed)];
                open.is_punctuated || entry.is_noted && !open.is_transient
            }
        };
        let (key, entry) = self.entries.remove((!is_needed).then_some(id)?)?;
        (entry.closed == [true, true]).then_some(key)
    }

    pub(super) fn size(&self) -> usize {
        self.entries.size() + self.rows[0].size() + self.rows[1].size() + self.linked * Self::LINK_BYTES
    }

    pub(super) fn save(&self, saver: &mut Saver) -> Result<()> {
        saver.put(&self.spans)?;
        saver.put_all(self.entries.iter().map(|(_, key, entry)| (key, entry.closed, entry.is_noted)))?;
        for (side, rows) in self.rows.iter().enumerate() {
            let listed =
                self.entries.iter().flat_map(|(_, key, entry)| entry.rows[side].iter().map(move |&id| (key, id)));
            saver.put_all(
                listed.map(|(key, id)| (key, rows.key(id), rows[id].weight, rows[id].matches, rows[id].deadline)),
            )?;
        }
        Ok(())
    }

    pub(super) fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        self.spans = loader.take()?;
        loader.take_each(|(key, closed, is_noted): (Bytes, _, _)| {
            self.entries.entry(&key, || Entry { closed, is_noted, ..Entry::default() });
        })?;
        (0..2).try_for_each(|side| {
            loader.take_all(|(key, row, weight, matches, deadline): (Bytes, Bytes, _, _, _)| {
                let entry = self.entry(&key);
                let id = self.rows[side].entry(&row, || Stored { matches, deadline, ..Stored::default() });
                self.weigh(side, id, entry, weight)
            })
        })
    }
}
