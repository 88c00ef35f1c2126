use std::sync::Arc;

use headwater_aggregate::{Folder, KeyDecoder, States, read_varint};
use headwater_model::{Budget, Reservation};

use super::{FOLD_COPIES, Grouping, Record};
use crate::operator::Source;
use crate::records::Records;
use crate::train::{TRAIN_BYTES, TRAIN_ROWS};
use crate::{Error, Result, Train};

/// Streams finished groups out of sorted records: their keys, then their aggregates. It holds one train at a time.
pub(crate) struct Groups {
    grouping: Arc<Grouping>,
    records: Records,
    decoder: KeyDecoder,
    aggregates: Vec<Box<dyn States>>,
    folders: Vec<Box<dyn Folder>>,
    memory: Reservation,
    /// If there are no records and no keys, there is still a row to give.
    owes_a_row: bool,
}

impl Groups {
    /// For records with no pane in front.
    pub(crate) fn new(grouping: Arc<Grouping>, records: Records, budget: &Budget) -> Self {
        Self {
            decoder: grouping.key_codec.decoder(),
            aggregates: grouping.aggregates.iter().map(|aggregate| aggregate.states()).collect(),
            folders: grouping.folds.iter().map(|fold| fold.folder()).collect(),
            memory: budget.empty_reservation("the values that an aggregate collects"),
            owes_a_row: records.current().is_none(),
            grouping,
            records,
        }
    }

    /// For records with a pane in front, which becomes the first column.
    pub(crate) fn with_panes(grouping: Arc<Grouping>, records: Records, budget: &Budget) -> Self {
        Self { decoder: grouping.record_codec.decoder(), owes_a_row: false, ..Self::new(grouping, records, budget) }
    }
}

impl Source for Groups {
    fn next_train(&mut self) -> Result<Option<Train>> {
        if std::mem::take(&mut self.owes_a_row) {
            return self.grouping.of_nothing();
        }
        let (mut groups, mut bytes, mut group_key, mut kept) = (0, 0usize, None, 0usize);
        while let Some((key, value)) = self.records.current() {
            match self.grouping.record(value)? {
                Record::Group(_) if groups == TRAIN_ROWS || bytes >= TRAIN_BYTES => break,
                Record::Group(mut states) => {
                    bytes += key.len() + value.len();
                    group_key = Some(self.decoder.push(key)?);
                    for aggregate in &mut self.aggregates {
                        aggregate.push_encoded(&mut states)?;
                    }
                    for folder in &mut self.folders {
                        folder.begin(read_varint(&mut states)?)?;
                    }
                    groups += 1;
                }
                Record::FoldedValue { count } => {
                    let (fold, value) = self.grouping.folded_value(key, group_key.ok_or(Error::ForeignPartial)?)?;
                    let more = self.grouping.folds[fold].bytes_to_keep(value, count);
                    (kept, bytes) = (kept.saturating_add(more), bytes.saturating_add(more));
                    if kept > self.memory.bytes() / FOLD_COPIES {
                        self.memory.resize(kept.saturating_add(TRAIN_BYTES / 4).saturating_mul(FOLD_COPIES))?;
                    }
                    self.folders[fold].push(value, count)?;
                }
            }
            self.records.advance()?;
        }
        if groups == 0 {
            return Ok(None);
        }
        let mut columns = self.decoder.finish()?;
        let aggregates = self.aggregates.iter_mut().map(|states| states.finish()).collect::<Result<_, _>>()?;
        let folds = self.folders.iter_mut().map(|folder| folder.finish()).collect::<Result<_, _>>()?;
        columns.extend(self.grouping.results(aggregates, folds));
        Ok(Some(Train::new(columns, groups)))
    }
}
