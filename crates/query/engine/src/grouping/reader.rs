use std::sync::Arc;

use headwater_aggregate::{Folder, KeyDecoder, States, read_varint};
use headwater_model::{Budget, Reservation};

use super::{Grouping, Record};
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

    fn reserve_for_folds(&mut self) -> Result<()> {
        // Finishing copies what was collected, and printing it copies that.
        Ok(self.memory.resize(3 * self.folders.iter().map(|folder| folder.size()).sum::<usize>())?)
    }
}

impl Source for Groups {
    fn next_train(&mut self) -> Result<Option<Train>> {
        const RECORDS_BETWEEN_CHECKS: usize = 256;
        if std::mem::take(&mut self.owes_a_row) {
            return self.grouping.of_nothing();
        }
        let (mut groups, mut bytes, mut group_key, mut values) = (0, 0usize, None, 0);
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
                    self.folders[fold].push(value, count)?;
                    bytes = bytes.saturating_add(value.len().saturating_mul(count as usize));
                    values += 1;
                    if values % RECORDS_BETWEEN_CHECKS == 0 {
                        self.reserve_for_folds()?;
                    }
                }
            }
            self.records.advance()?;
        }
        if groups == 0 {
            return Ok(None);
        }
        self.reserve_for_folds()?;
        let mut columns = self.decoder.finish()?;
        let aggregates = self.aggregates.iter_mut().map(|states| states.finish()).collect::<Result<_, _>>()?;
        let folds = self.folders.iter_mut().map(|folder| folder.finish()).collect::<Result<_, _>>()?;
        columns.extend(self.grouping.results(aggregates, folds));
        Ok(Some(Train::new(columns, groups)))
    }
}
