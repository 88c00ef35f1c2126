use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use headwater_aggregate::{KeyCodec, KeyField, Keys};
use headwater_model::Problem;

use super::Join;
use super::ledger::{Event, Ledger};
use super::synopsis::{Stored, Synopsis};
use crate::circuit::{
    Blueprint, Bytes, Change, Delta, ENDED, Keyed, LAST, Mark, Operator, Output, Reactor, Setting, drive,
};
use crate::lookup::join_keys;
use crate::saved::{Loader, Saver};
use crate::train::BEGINNING;
use crate::{Error, Expression, Faults, JoinKind, Result, Train};

impl Blueprint for Join {
    fn names(&self) -> (&'static str, &'static str) {
        let name = match self.kind {
            JoinKind::Semi | JoinKind::Mark => "semijoin",
            JoinKind::Anti => "antisemijoin",
            _ => "join",
        };
        (name, "the rows that a join keeps")
    }

    fn start(self: Arc<Self>, setting: &Setting) -> Result<Box<dyn Operator>> {
        let mut fields = self.sides[0].rows.fields().to_vec();
        fields.extend(self.sides[1].rows.fields().iter().filter(|_| self.kind.gives_pairs()).cloned());
        fields.extend((self.kind == JoinKind::Mark).then(|| KeyField::ascending(DataType::Boolean)));
        Ok(drive(Joining {
            synopsis: Synopsis::new(self.clone(), setting.resources.seed)?,
            ledger: Ledger::new(self.clone())?,
            released: Vec::new(),
            deadlines: BinaryHeap::new(),
            silences: [BEGINNING; 2],
            orphans: VecDeque::new(),
            parents: 0,
            trains: Default::default(),
            output: Output::new(&KeyCodec::new(fields)?, setting),
            faults: setting.faults.clone(),
            plan: self,
        }))
    }
}

#[derive(Default)]
struct Prepared {
    rows: Keys,
    keys: Keys,
    nulls: Option<NullBuffer>,
    deadlines: Vec<Option<i64>>,
}

struct Joining {
    plan: Arc<Join>,
    synopsis: Synopsis,
    ledger: Ledger,
    /// Rows that may have no weight left. They stay until the ledger is settled.
    released: Vec<(usize, u32)>,
    deadlines: BinaryHeap<Reverse<(i64, usize, u32)>>,
    /// For each side, the instant before which it has no more rows.
    silences: [i64; 2],
    /// The keys that wait for the row that they refer to: since when, and how many of those rows there had been.
    orphans: VecDeque<(Bytes, i64, Option<u64>)>,
    parents: u64,
    trains: [Prepared; 2],
    output: Output,
    faults: Faults,
}

impl Joining {
    const ORPHAN_BYTES: usize = 128;

    fn is_patient(&self, side: usize) -> bool {
        self.plan.is_patient && self.plan.watches(side)
    }

    /// Lets go of a row that can get no more matches.
    fn release(&mut self, side: usize, row: u32, time: i64) -> Result<()> {
        let Stored { weight, entry, .. } = self.synopsis.rows[side][row];
        // Its copies have counted as one. From now on each leaves by itself, so each must count.
        if self.plan.is_a_set(side) && weight > 1 {
            let (ledger, others) = (&mut self.ledger, &self.synopsis.entries[entry].rows[1 - side]);
            let start = ledger.pairs.len();
            ledger.pairs.extend(others.iter().map(|&other| (other, self.synopsis.rows[1 - side][other].weight)));
            let (change, pairs) = (Change { time, weight: weight - 1 }, Some(start..ledger.pairs.len()));
            ledger.events.push(Event { side, row, change, pairs });
        }
        if self.is_patient(side) {
            self.ledger.events.push(Event { side, row, change: Change { time, weight }, pairs: None });
        }
        self.released.push((side, row));
        self.synopsis.weigh(side, row, entry, -weight)
    }

    /// Notes that a side has no more changes with a key, so that the other's rows need not be kept.
    fn close_key(&mut self, side: usize, entry: u32, time: i64) -> Result<()> {
        self.synopsis.entries[entry].closed[side] = true;
        while let Some(&row) = self.synopsis.entries[entry].rows[1 - side].last() {
            self.release(1 - side, row, time)?;
        }
        self.tidy(entry, time);
        Ok(())
    }

    /// A key that both sides have closed is punctuated in the output, in the columns of either, unless
    /// that side's NULLs may still come as padding.
    fn tidy(&mut self, entry: u32, time: i64) {
        let Some(key) = self.synopsis.tidy(entry) else { return };
        let offsets = [0, self.plan.sides[0].rows.fields().len()];
        for side in (0..=usize::from(self.plan.kind.gives_pairs())).filter(|&side| !self.plan.watches(1 - side)) {
            let place = |key: &Expression| Some(key.as_column()? + offsets[side]);
            if let Some(columns) = self.plan.sides[side].keys.iter().map(place).collect::<Option<Vec<_>>>() {
                self.output.mark(self.synopsis.splitter.mark(&key, columns, time));
            }
        }
    }

    /// Counts a row of the side that is referred to, and gives up on the keys that have waited for too many.
    fn count_parent(&mut self, side: usize, slack: u64, time: i64) -> Result<()> {
        let uncounted = self.orphans.iter_mut().rev().take_while(|(.., parents)| parents.is_none());
        uncounted.filter(|(_, since, _)| *since < time).for_each(|(.., parents)| *parents = Some(self.parents));
        self.parents += 1;
        let is_overdue =
            |(.., parents): &mut (Bytes, i64, Option<u64>), now: u64| parents.is_some_and(|then| now - then > slack);
        while let Some((key, ..)) = self.orphans.pop_front_if(|orphan| is_overdue(orphan, self.parents)) {
            if self.synopsis.entries.find(&key).is_some_and(|entry| !self.synopsis.entries[entry].closed[side]) {
                self.faults.note(Problem::BrokenPromise, 1, || format!("FOREIGN KEY … WITHIN {slack}"));
                let entry = self.synopsis.noted(&key);
                self.close_key(side, entry, time)?;
            }
        }
        Ok(())
    }
}

impl Reactor for Joining {
    fn prepare(&mut self, port: usize, rows: &Train) -> Result<()> {
        let (side, train) = (&self.plan.sides[port], &mut self.trains[port]);
        side.rows.encode(&rows.columns, rows.len, &mut train.rows)?;
        train.nulls = join_keys(&side.keys, &self.plan.key_codec, rows, &mut train.keys)?;
        train.deadlines = side.deadline.as_ref().map(|deadline| deadline.of(rows)).transpose()?.unwrap_or_default();
        Ok(())
    }

    fn row(&mut self, side: usize, row: usize, change: Change) -> Result<()> {
        let (is_patient, across) = (self.is_patient(side), 1 - side);
        let Self { plan, synopsis, ledger, trains, output, .. } = self;
        let (train, bytes) = (&trains[side], trains[side].rows.get(row));
        // A row without a time meets no condition on its time.
        let deadline = train.deadlines.get(row).map(|deadline| deadline.unwrap_or(BEGINNING));
        // Unless a lack of matches is to be told, a row need not outlive its last chance of one.
        let only_pairs_matter = plan.kind == JoinKind::Inner && plan.references.is_none();
        let soonest = if only_pairs_matter { self.silences[across] } else { change.time };
        // A set's copies have counted as one, so they must go on being counted here even if the other side has ended.
        let is_counted = |rows: &Keyed<Stored>| rows.find(bytes).is_some_and(|id| rows[id].weight != 0);
        let may_wait = self.silences[across] != ENDED && deadline.is_none_or(|deadline| deadline >= soonest)
            || plan.is_a_set(side) && is_counted(&synopsis.rows[side]);
        let entry = match train.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            true => None,
            false if may_wait || plan.sides[side].is_punctuated => Some(synopsis.entry(train.keys.get(row))),
            false => synopsis.entries.find(train.keys.get(row)),
        };
        let kept_under = entry.filter(|&entry| may_wait && !synopsis.entries[entry].closed[across]);
        let others = entry.map_or(&[][..], |entry| &synopsis.entries[entry].rows[across]);
        let id = (kept_under.is_some() || plan.kind != JoinKind::Inner)
            .then(|| synopsis.rows[side].entry(bytes, Stored::default));
        let before = id.map_or(0, |id| synopsis.rows[side][id].weight);
        let felt = match kept_under {
            Some(_) if plan.is_a_set(side) => before.saturating_add(change.weight).signum() - before.signum(),
            _ => change.weight,
        };
        match id.filter(|_| plan.kind != JoinKind::Inner) {
            Some(_) if felt == 0 => {}
            Some(row) => {
                let (start, weight) = (ledger.pairs.len(), |other: u32| synopsis.rows[across][other].weight);
                ledger
                    .pairs
                    .extend(others.iter().map(|&other| (other, if plan.is_a_set(across) { 1 } else { weight(other) })));
                ledger.events.push(Event {
                    side,
                    row,
                    change: change.of(felt),
                    pairs: Some(start..ledger.pairs.len()),
                });
                ledger.events.extend((is_patient && kept_under.is_none()).then_some(Event {
                    side,
                    row,
                    change,
                    pairs: None,
                }));
            }
            None => {
                for &other in others {
                    let weight =
                        change.weight.checked_mul(synopsis.rows[across][other].weight).ok_or(Error::TooManyCopies)?;
                    let mut pair = [bytes, synopsis.rows[across].key(other)];
                    pair.rotate_left(side);
                    output.row_of(pair, change.of(weight))?;
                }
            }
        }
        if let (Some(id), Some(entry)) = (id, kept_under) {
            if plan.references.is_some_and(|(child, _)| child == side) && synopsis.entries[entry].rows[side].is_empty()
            {
                self.orphans.push_back((train.keys.get(row).into(), change.time, None));
            }
            synopsis.weigh(side, id, entry, change.weight)?;
            synopsis.rows[side][id].deadline = deadline.or(is_patient.then_some(LAST));
            self.deadlines
                .extend(synopsis.rows[side][id].deadline.filter(|_| before == 0).map(|due| Reverse((due, side, id))));
        }
        self.released.extend(id.filter(|&id| synopsis.rows[side][id].weight == 0).map(|id| (side, id)));
        entry.into_iter().for_each(|entry| self.tidy(entry, change.time));
        Ok(())
    }

    fn mark(&mut self, side: usize, mark: &Mark) -> Result<()> {
        let Some(patterns) = mark.on(&self.plan.sides[side].keys) else { return Ok(()) };
        let references = self.plan.references.filter(|&(child, _)| child != side && patterns.whole_key().is_some());
        self.synopsis
            .covered(side, patterns)
            .into_iter()
            .try_for_each(|entry| self.close_key(side, entry, mark.time))?;
        references.map_or(Ok(()), |(_, slack)| self.count_parent(side, slack, mark.time))
    }

    fn silent_until(&mut self, port: usize, instant: i64) {
        self.silences[port] = instant;
    }

    fn due(&self) -> Option<i64> {
        self.deadlines.peek().map(|&Reverse((deadline, ..))| deadline)
    }

    fn close(&mut self, instant: i64) -> Result<()> {
        let Some(Reverse((deadline, side, row))) = self.deadlines.pop() else { return Ok(()) };
        // It may have gone already, and its number to another row.
        let is_due = |stored: &&Stored| stored.weight != 0 && stored.deadline == Some(deadline);
        if let Some(&Stored { entry, .. }) = self.synopsis.rows[side].get(row).filter(is_due) {
            self.release(side, row, instant)?;
            self.tidy(entry, instant);
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.output.is_full() || self.ledger.is_full()
    }

    fn flush(&mut self) -> Result<Vec<Delta>> {
        let rows = &mut self.synopsis.rows;
        self.ledger.settle(rows, &mut self.output)?;
        for (side, row) in self.released.drain(..) {
            if rows[side].get(row).is_some_and(|stored| stored.weight == 0) {
                rows[side].remove(row);
            }
        }
        // Rows that a punctuation has purged leave their deadlines behind.
        if self.deadlines.len() > 2 * (rows[0].end() + rows[1].end()) as usize {
            self.deadlines = deadlines_of(&self.synopsis);
        }
        Ok(vec![self.output.take()?])
    }

    fn size(&self) -> usize {
        self.synopsis.size()
            + 2 * self.deadlines.len() * size_of::<(i64, usize, u32)>()
            + self.orphans.len() * Self::ORPHAN_BYTES
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        saver.put(&self.parents)?;
        saver.put_all(&self.orphans)?;
        self.synopsis.save(saver)
    }

    fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        self.parents = loader.take()?;
        loader.take_into(&mut self.orphans)?;
        self.synopsis.restore(loader)?;
        self.deadlines = deadlines_of(&self.synopsis);
        Ok(())
    }
}

fn deadlines_of(synopsis: &Synopsis) -> BinaryHeap<Reverse<(i64, usize, u32)>> {
    let of = |side: usize| {
        synopsis.rows[side].iter().filter_map(move |(id, _, row)| Some(Reverse((row.deadline?, side, id))))
    };
    of(0).chain(of(1)).collect()
}
