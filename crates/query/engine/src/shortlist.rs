//! Thins a train before a limit or a rank, so that rows which cannot win are never stored, sent or sorted.

use std::collections::BTreeSet;

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use headwater_aggregate::{GroupTable, KeyCodec, KeyField, Keys};

use crate::expression::evaluate_all;
use crate::{Expression, Rank, Result, Train, listed};

/// Drops each row that enough others of its own train and partition come strictly before.
///
/// Every row that comes before a winner is a winner too, so the winners' ranks do not change. It has no state, so it
/// needs no care where a pane is read again or a host is missing.
pub struct Shortlist {
    partition: Vec<Expression>,
    partition_codec: KeyCodec,
    order: Vec<Expression>,
    order_codec: KeyCodec,
    places: Places,
}

/// How many places of each partition count.
#[derive(Clone, Copy)]
pub struct Places {
    pub count: usize,
    /// Rows that tie take one place between them, as in `dense_rank`.
    pub is_dense: bool,
}

impl Places {
    /// Those up to a rank.
    pub fn within(rank: Rank, count: usize) -> Self {
        Self { count, is_dense: rank == Rank::Dense }
    }
}

impl Shortlist {
    pub fn new(partition: Vec<Expression>, order: Vec<(Expression, KeyField)>, places: Places) -> Result<Self> {
        let partition_fields = partition.iter().map(|key| KeyField::ascending(key.data_type().clone())).collect();
        let (order, order_fields) = order.into_iter().unzip();
        let (partition_codec, order_codec) = (KeyCodec::new(partition_fields)?, KeyCodec::new(order_fields)?);
        Ok(Self { partition, partition_codec, order, order_codec, places })
    }

    pub(crate) fn apply(&self, train: Train) -> Result<Train> {
        let (mut table, mut partitions) = (GroupTable::new(self.partition_codec.clone()), Vec::new());
        table.assign(&evaluate_all(&self.partition, &train)?, train.len, &mut partitions)?;
        // Where most rows could stay, looking costs more than it saves.
        if table.len().saturating_mul(self.places.count) >= train.len / 2 {
            return Ok(train);
        }
        let mut keys = Keys::default();
        self.order_codec.encode(&evaluate_all(&self.order, &train)?, train.len, &mut keys)?;
        let mut leaders = vec![Leaders::default(); table.len()];
        for (row, key) in keys.iter().enumerate().filter(|&(row, _)| train.weight(row) > 0) {
            leaders[partitions[row] as usize].offer(key, row, self.places);
        }
        let may_win = |row: usize| leaders[partitions[row] as usize].last.is_none_or(|last| keys.get(row) <= last);
        let mask = BooleanArray::new(BooleanBuffer::collect_bool(train.len, may_win), None);
        train.filter(&mask)
    }

    pub(crate) fn detail(&self) -> String {
        let fields = self.order_codec.fields().iter();
        let order = self.order.iter().zip(fields).map(|(key, field)| match field.descending {
            true => format!("{key} DESC"),
            false => key.to_string(),
        });
        let each =
            if self.partition.is_empty() { String::new() } else { format!(" of each {}", listed(&self.partition)) };
        format!("rows that may be among the first {}{each} by {}", self.places.count, listed(order))
    }
}

/// The best rows of one partition so far.
#[derive(Clone, Default)]
struct Leaders<'a> {
    /// A row's number keeps it apart from those that it ties with.
    rows: BTreeSet<(&'a [u8], usize)>,
    /// The key in the last place, once all are taken.
    last: Option<&'a [u8]>,
}

impl<'a> Leaders<'a> {
    fn offer(&mut self, key: &'a [u8], row: usize, places: Places) {
        if self.last.is_some_and(|last| key >= last) {
            return;
        }
        self.rows.insert((key, if places.is_dense { 0 } else { row }));
        if self.rows.len() > places.count {
            self.rows.pop_last();
        }
        self.last = self.rows.last().filter(|_| self.rows.len() == places.count).map(|&(last, _)| last);
    }
}
