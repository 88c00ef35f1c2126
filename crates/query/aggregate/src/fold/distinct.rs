//! Aggregates of the distinct values.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};

use super::{Fold, Folder};
use crate::error::{Error, Result};
use crate::key::{KeyCodec, KeyDecoder};
use crate::state::{Aggregate, Finished, States};

/// Values are decoded and aggregated when there are this many, or this many bytes of them.
const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 64 * 1024;

fn no_group() -> Error {
    Error::Invalid("a value came before its group was begun".into())
}

/// `count(DISTINCT x)`, as Int64.
#[derive(Clone, Copy, Debug, Default)]
pub struct CountDistinct;

impl Fold for CountDistinct {
    fn folder(&self) -> Box<dyn Folder> {
        Box::new(Counter(Vec::new()))
    }

    fn counts_distinct(&self) -> bool {
        true
    }
}

struct Counter(Vec<i64>);

impl Folder for Counter {
    fn begin(&mut self, _: u64) -> Result<()> {
        self.0.push(0);
        Ok(())
    }

    fn push(&mut self, _: &[u8], count: u64) -> Result<()> {
        *self.0.last_mut().ok_or_else(no_group)? += i64::from(count > 0);
        Ok(())
    }

    fn size(&self) -> usize {
        size_of::<i64>() * self.0.capacity()
    }

    fn finish(&mut self) -> Result<Finished> {
        Ok(Finished::from(Arc::new(Int64Array::from(std::mem::take(&mut self.0))) as ArrayRef))
    }
}

/// Any aggregate over each distinct value once, as in `sum(DISTINCT x)`. It holds a small batch of values, and a
/// state for each group.
#[derive(Clone, Debug)]
pub struct Distinct {
    aggregate: Arc<dyn Aggregate>,
    codec: KeyCodec,
}

impl Distinct {
    /// `codec` decodes a value into the aggregate's arguments.
    pub fn new(aggregate: Arc<dyn Aggregate>, codec: KeyCodec) -> Self {
        Self { aggregate, codec }
    }
}

impl Fold for Distinct {
    fn folder(&self) -> Box<dyn Folder> {
        let (states, values) = (self.aggregate.states(), self.codec.decoder());
        Box::new(Feeder { states, begun: 0, values, groups: Vec::new(), bytes: 0 })
    }
}

struct Feeder {
    states: Box<dyn States>,
    begun: u32,
    /// The batch that is not yet in the states: its values, their groups, and their encoded size.
    values: KeyDecoder,
    groups: Vec<u32>,
    bytes: usize,
}

impl Feeder {
    fn feed(&mut self) -> Result<()> {
        self.states.resize(self.begun as usize);
        let fed = self.values.finish().and_then(|values| self.states.update(&values, &self.groups, None));
        self.groups.clear();
        self.bytes = 0;
        fed
    }
}

impl Folder for Feeder {
    fn begin(&mut self, _: u64) -> Result<()> {
        self.begun += 1;
        Ok(())
    }

    fn push(&mut self, value: &[u8], count: u64) -> Result<()> {
        let group = self.begun.checked_sub(1).ok_or_else(no_group)?;
        if count > 0 {
            self.bytes += self.values.push(value)?;
            self.groups.push(group);
        }
        if self.groups.len() < BATCH_ROWS && self.bytes < BATCH_BYTES { Ok(()) } else { self.feed() }
    }

    fn size(&self) -> usize {
        self.states.size() + self.values.size() + size_of::<u32>() * self.groups.capacity()
    }

    fn finish(&mut self) -> Result<Finished> {
        let fed = self.feed();
        self.begun = 0;
        fed.and(self.states.finish())
    }
}
