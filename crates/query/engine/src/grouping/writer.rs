use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::Int64Type;
use headwater_aggregate::{GroupTable, Keys};
use headwater_model::Reservation;

use super::states::GroupStates;
use super::{Grouping, add_copies};
use crate::expression::evaluate_all;
use crate::resources::TreeWriter;
use crate::train::TRAIN_ROWS;
use crate::{Resources, Result, Train};

/// Aggregates rows in a hash table, and empties that into a tree whenever it is full.
///
/// Few keys never touch the tree until the end. Where the table finds too few repeats to pay for its cache
/// misses, rows go past it for a while.
pub(crate) struct GroupWriter {
    grouping: Arc<Grouping>,
    table: GroupTable,
    states: GroupStates,
    /// The rows that the table has taken since it was last emptied.
    rows: usize,
    /// The rows still to go past the table.
    bypass: usize,
    /// The pane of the table's first row.
    first_pane: Option<i64>,
    most_bytes: usize,
    seed: u64,
    memory: Reservation,
    tree: TreeWriter,
    groups: Vec<u32>,
    keys: Keys,
}

impl GroupWriter {
    /// How many tables' worth of rows go past a table that did not pay, before it is tried again.
    const BYPASS_TABLES: usize = 32;
    /// A row that counts more often is not repeated, but has its states doubled.
    const MOST_COPIES: i64 = 32;
    const CACHED_RECORDS: usize = 2048;

    pub(crate) fn new(grouping: Arc<Grouping>, resources: &Resources, tree: TreeWriter) -> Self {
        Self {
            table: GroupTable::with_seed(grouping.record_codec.clone(), resources.seed),
            states: GroupStates::new(&grouping, resources.seed),
            grouping,
            rows: 0,
            bypass: 0,
            first_pane: None,
            most_bytes: resources.table_limit(),
            seed: resources.seed,
            memory: resources.budget.empty_reservation("the table of groups"),
            tree,
            groups: Vec::new(),
            keys: Keys::default(),
        }
    }

    pub(crate) fn add(&mut self, mut train: Train) -> Result<()> {
        if let Some(weights) =
            train.weights.as_ref().filter(|weights| weights.values().iter().any(|&it| it > Self::MOST_COPIES))
        {
            let mask = |is_heavy| BooleanArray::from_unary(weights, |weight| (weight > Self::MOST_COPIES) == is_heavy);
            let (heavy, light) = (train.clone().filter(&mask(true))?, mask(false));
            let mut states = GroupStates::new(&self.grouping, self.seed);
            write_apart(&self.grouping, &heavy, &mut states, &mut self.keys, &mut self.tree)?;
            train = train.filter(&light)?;
        }
        for train in train.unweighted() {
            let train = train?;
            // The table is measured between slices, so a slice bounds how far it can overshoot.
            for start in (0..train.len).step_by(TRAIN_ROWS) {
                self.add_slice(&train.slice(start, TRAIN_ROWS.min(train.len - start)))?;
            }
        }
        Ok(())
    }

    fn add_slice(&mut self, train: &Train) -> Result<()> {
        if self.grouping.paned {
            // Once the input has left a pane, its groups only push those of the next out of the cache.
            let panes = train.columns[0].as_primitive::<Int64Type>().values();
            let first = *self.first_pane.get_or_insert(panes[0]);
            if self.records() > Self::CACHED_RECORDS && !panes.contains(&first) {
                // The next pane is likely to need as much room.
                self.drain_table()?;
                self.table.clear();
            }
        }
        if self.bypass > 0 {
            self.bypass = self.bypass.saturating_sub(train.len);
            write_apart(&self.grouping, train, &mut self.states, &mut self.keys, &mut self.tree)?;
            return Ok(self.memory.resize(self.size())?);
        }
        self.table.assign(&key_columns(&self.grouping, train)?, train.len, &mut self.groups)?;
        self.states.update(&self.grouping, train, &self.groups, self.table.len())?;
        self.rows += train.len;
        // Twice the size is reserved, because the next slice may double a vector.
        let needed = 2 * self.size();
        if needed > self.most_bytes || self.memory.resize(needed).is_err() {
            self.bypass = if 2 * self.rows < 3 * self.records() { Self::BYPASS_TABLES * self.rows } else { 0 };
            self.empty_table()?;
        }
        Ok(())
    }

    fn records(&self) -> usize {
        self.table.len().max(self.states.values.len())
    }

    pub(crate) fn size(&self) -> usize {
        self.table.size() + self.states.size() + self.keys.size()
    }

    fn drain_table(&mut self) -> Result<()> {
        (self.rows, self.first_pane) = (0, None);
        self.states.drain(|group| self.table.key(group), |_, key, value| self.tree.insert(key, value))
    }

    fn empty_table(&mut self) -> Result<()> {
        self.drain_table()?;
        // New ones, since what was merely cleared would keep its size and be full at once.
        self.table = GroupTable::with_seed(self.grouping.record_codec.clone(), self.seed);
        self.states = GroupStates::new(&self.grouping, self.seed);
        Ok(self.memory.resize(0)?)
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.empty_table()?;
        self.tree.flush()
    }
}

fn key_columns(grouping: &Grouping, train: &Train) -> Result<Vec<ArrayRef>> {
    let mut columns = evaluate_all(&grouping.keys, train)?;
    columns.splice(..0, train.columns[..usize::from(grouping.paned)].iter().cloned());
    Ok(columns)
}

/// Writes each row to the tree as a group by itself.
fn write_apart(
    grouping: &Grouping,
    train: &Train,
    states: &mut GroupStates,
    keys: &mut Keys,
    tree: &mut TreeWriter,
) -> Result<()> {
    grouping.record_codec.encode(&key_columns(grouping, train)?, train.len, keys)?;
    states.update(grouping, train, &(0..train.len as u32).collect::<Vec<_>>(), train.len)?;
    states.drain(
        |row| keys.get(row as usize),
        |row, key, value| match train.weight(row as usize) {
            1 => tree.insert(key, value),
            weight => {
                let mut all = None;
                add_copies(&mut all, value, weight.unsigned_abs(), &|a, b, out| grouping.merge_values(a, b, out))?;
                all.map_or(Ok(()), |all| tree.insert(key, &all))
            }
        },
    )
}
