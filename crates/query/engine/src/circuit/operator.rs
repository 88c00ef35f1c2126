//! What a circuit asks of its operators.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::TimestampNanosecondType;
use headwater_model::ColumnType;

use super::queue::{Batch, Delta};
use super::{Deadline, LAST};
use crate::saved::{Loader, Saver};
use crate::{Faults, Resources, Result, Train};

/// What an operator is made with.
pub(crate) struct Setting {
    pub(crate) resources: Resources,
    pub(crate) faults: Faults,
}

pub(crate) trait Blueprint: Send + Sync {
    /// Its name in `EXPLAIN`, and what its state is called when that outgrows the budget.
    fn names(&self) -> (&'static str, &'static str);

    fn start(self: Arc<Self>, setting: &Setting) -> Result<Box<dyn Operator>>;

    /// The last instant at which it can give a new row, if its input's last is this.
    fn horizon(&self, last: i64) -> i64 {
        last
    }
}

/// What is known of the input that is about to be run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outlook {
    /// The first instant of the whole query, once there has been one.
    pub(crate) start: Option<i64>,
    /// The last instant of this input. The result is looked at when that ends.
    pub(crate) until: i64,
    /// The result's first instant. Before it, windows are still filling.
    pub(crate) shown_from: i64,
    pub(crate) follows: bool,
    pub(crate) end: Option<End>,
}

/// Where time stops, once the input has ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct End {
    /// The instant of the last row of the query's inputs.
    pub(crate) last_row: i64,
    /// The end of the last window anywhere in the query.
    pub(crate) last_window: i64,
    /// The last instant at which this operator can get a new row.
    pub(crate) last_input: i64,
}

pub(crate) trait Operator: Send {
    fn foresee(&mut self, _outlook: &Outlook) {}

    /// Takes what its inputs have. It is called only when the last batch is used up.
    fn feed(&mut self, batch: Batch) -> Result<()>;

    /// Does a bounded amount of work.
    fn step(&mut self) -> Result<Stepped>;

    /// The bytes of the state that is its alone.
    fn size(&self) -> usize {
        0
    }

    /// The bytes of the state that other queries may hold too, and that is reserved already.
    fn shared_size(&self) -> usize {
        0
    }

    /// It is called only between batches.
    fn save(&mut self, _saver: &mut Saver) -> Result<()> {
        Ok(())
    }

    fn restore(&mut self, _loader: &mut Loader) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct Stepped {
    /// By port. Those that are left off have nothing.
    pub(crate) outputs: Vec<Delta>,
    /// The instant that it has come to, unless the batch is used up.
    pub(crate) paused_at: Option<i64>,
}

impl Deadline {
    /// Each row's. A row without a time has none.
    pub(crate) fn of(&self, rows: &Train) -> Result<Vec<Option<i64>>> {
        let times = cast(&self.time.evaluate(rows)?, &ColumnType::Timestamp.data_type())?;
        let times = times.as_primitive::<TimestampNanosecondType>().iter();
        Ok(times.map(|time| Some(time?.saturating_add(self.offset).min(LAST))).collect())
    }
}
