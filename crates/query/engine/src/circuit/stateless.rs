//! The operators that keep nothing, and work on whole trains.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, TimestampNanosecondArray, UInt32Array};
use headwater_model::ColumnType;

use super::operator::Stepped;
use super::queue::Batch;
use super::{Blueprint, DAWN, Delta, Operator, Setting};
use crate::{Result, Step, Train};

pub enum Stateless {
    Step(Step),
    /// Appends each row's instant. The input must only grow.
    Stamp,
    /// Puts `_time` and `_diff` in front, so that each change is a row.
    Changes,
    /// All of its inputs' rows. One input's punctuation says nothing of another's, so none passes.
    Union,
}

impl Blueprint for Stateless {
    fn names(&self) -> (&'static str, &'static str) {
        let name = match self {
            Self::Step(Step::Filter(_)) => "filter",
            Self::Step(Step::Unnest(_)) => "unnest",
            Self::Step(Step::Shortlist(_)) => "shortlist",
            Self::Step(_) | Self::Stamp | Self::Changes => "compute",
            Self::Union => "union",
        };
        (name, "a train")
    }

    fn start(self: Arc<Self>, _: &Setting) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Applying { plan: self, made: Delta::default() }))
    }
}

struct Applying {
    plan: Arc<Stateless>,
    made: Delta,
}

fn instants(rows: &Train) -> ArrayRef {
    let times = (0..rows.len).map(|row| Some(rows.time(row)).filter(|&time| time >= DAWN));
    Arc::new(TimestampNanosecondArray::from_iter(times).with_data_type(ColumnType::Timestamp.data_type()))
}

impl Stateless {
    fn rows(&self, mut rows: Train) -> Result<Train> {
        match self {
            Self::Step(step) => return step.apply(rows),
            Self::Stamp => rows.columns.push(instants(&rows)),
            Self::Changes => {
                let weights = || (0..rows.len).map(|row| rows.weight(row));
                let signs: ArrayRef = Arc::new(Int64Array::from_iter_values(weights().map(i64::signum)));
                let (times, copies) = (instants(&rows), weights().map(i64::saturating_abs).collect());
                rows.columns.splice(..0, [times, signs]);
                rows.weights = Some(copies);
            }
            Self::Union => {
                let mut order: Vec<u32> = (0..rows.len as u32).collect();
                order.sort_by_key(|&row| rows.time(row as usize));
                return rows.take(&UInt32Array::from(order));
            }
        }
        Ok(rows)
    }
}

impl Operator for Applying {
    fn feed(&mut self, batch: Batch) -> Result<()> {
        let (rows, marks): (Vec<_>, Vec<_>) = batch.inputs.into_iter().map(|input| (input.rows, input.marks)).unzip();
        let (rows, marks): (Vec<Train>, _) = (rows.into_iter().flatten().collect(), marks.into_iter().flatten());
        if !rows.is_empty() {
            self.made = self.plan.rows(Train::joined(rows)?)?.into();
        }
        self.made.marks = match &*self.plan {
            Stateless::Step(Step::Filter(_)) | Stateless::Stamp => marks.collect(),
            Stateless::Step(Step::Project(expressions)) => marks.flat_map(|mark| mark.projected(expressions)).collect(),
            Stateless::Step(Step::Unnest(lists)) => {
                marks.filter(|mark| mark.patterns.iter().all(|(column, _)| !lists.contains(column))).collect()
            }
            Stateless::Step(_) | Stateless::Changes | Stateless::Union => Vec::new(),
        };
        Ok(())
    }

    fn step(&mut self) -> Result<Stepped> {
        Ok(Stepped { outputs: vec![std::mem::take(&mut self.made)], paused_at: None })
    }
}
