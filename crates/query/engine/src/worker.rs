//! The worker half of a query.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use headwater_aggregate::{KeyCodec, KeyDecoder, Keys, write_i64};
use headwater_cbt::Tree;
use headwater_model::Reservation;

use crate::grouping::GroupWriter;
use crate::operator::Source;
use crate::records::{Records, Sorted};
use crate::resources::TreeWriter;
use crate::sorting::Sorter;
use crate::train::{TRAIN_BYTES, TRAIN_ROWS};
use crate::windowing::Panes;
use crate::{Cut, Faults, Partial, Resources, Result, Train, WindowSpan, WorkerPlan};

/// How rows that need no merging reach the master.
#[derive(Clone, Debug)]
pub enum Delivery {
    /// [`Lane::push`] returns them, for a master in the same process.
    Direct,
    /// They go into the partial, ordered by this host's name and then as they were read.
    InPartial { host: String },
}

/// One host's run of a worker half. Each thread works in a [`Lane`] of its own, and all fill one tree.
#[derive(Clone)]
pub struct Worker(Arc<Shared>);

struct Shared {
    plan: Arc<WorkerPlan>,
    faults: Faults,
    resources: Resources,
    delivery: Delivery,
    tree: Tree,
    windows: Mutex<Option<WindowSpan>>,
    rows_given: AtomicUsize,
}

impl Worker {
    pub fn new(plan: Arc<WorkerPlan>, faults: Faults, resources: &Resources, delivery: Delivery) -> Self {
        let tree = resources.tree(plan.cut.merger());
        let (resources, windows, rows_given) = (resources.clone(), Mutex::new(None), AtomicUsize::new(0));
        Self(Arc::new(Shared { plan, faults, resources, delivery, tree, windows, rows_given }))
    }

    pub fn lane(&self) -> Lane {
        let Shared { plan, resources, tree, delivery, .. } = &*self.0;
        let sink = match (&plan.cut, delivery) {
            (Cut::Groups(grouping), _) => Sink::Groups(Box::new(GroupWriter::new(grouping.clone(), resources, tree))),
            (Cut::Sorted(ordering), _) => Sink::Sorted(Box::new(Sorter::new(ordering.clone(), resources, tree))),
            (Cut::Rows { .. }, Delivery::Direct) => Sink::Direct,
            (Cut::Rows { codec, .. }, Delivery::InPartial { host }) => Sink::Rows(Box::new(RowWriter {
                codec: codec.clone(),
                host: host.clone(),
                tree: resources.writer(tree),
            })),
        };
        let panes = plan.windowing.as_ref().map(|windowing| Panes::new(windowing.window));
        let without_values = (0..plan.scan.columns.len()).filter(|&column| plan.scan.columns[column].hidden).collect();
        let memory = resources.budget.empty_reservation("the rows of one chunk");
        Lane { worker: self.clone(), panes, sink, without_values, memory }
    }

    /// Whether a `LIMIT` has all the rows that it can use, so that no further chunk need be read.
    pub fn is_satisfied(&self) -> bool {
        matches!(self.0.plan.cut, Cut::Rows { limit: Some(limit), .. } if self.0.rows_given.load(Relaxed) >= limit)
    }

    /// Takes everything that the lanes have flushed.
    pub fn partial(&self) -> Result<Partial> {
        let windows = *self.0.windows.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Partial { records: Sorted::Leaves(self.0.tree.drain()?), windows })
    }
}

/// One thread's superbox: the steps, the window and the cut, run on a chunk while it is still in cache.
pub struct Lane {
    worker: Worker,
    panes: Option<Panes>,
    sink: Sink,
    /// The hidden columns of the scan that have been NULL in every row so far.
    without_values: Vec<usize>,
    /// For what the steps compute. It keeps the size of the largest train.
    memory: Reservation,
}

enum Sink {
    Groups(Box<GroupWriter>),
    Sorted(Box<Sorter>),
    Rows(Box<RowWriter>),
    Direct,
}

impl Lane {
    /// Runs a chunk's rows. `sequence` is the chunk's place in the input.
    pub fn push(&mut self, sequence: u64, rows: RecordBatch) -> Result<Option<Train>> {
        let Shared { plan, faults, rows_given, .. } = &*self.worker.0;
        self.without_values.retain(|&column| {
            let is_all_null = rows.column(column).logical_null_count() == rows.num_rows();
            if !is_all_null {
                faults.note_value(&plan.scan.columns[column].name);
            }
            is_all_null
        });
        let mut train = Train::from(rows);
        for place in 0..=plan.steps.len() {
            if let (Some(panes), Some(windowing)) = (&mut self.panes, &plan.windowing)
                && windowing.after_steps == place
            {
                train = panes.assign(train, windowing.time, faults)?;
            }
            if let Some(step) = plan.steps.get(place) {
                train = step.apply(train)?;
                self.memory.resize(train.computed_size().max(self.memory.bytes()))?;
            }
        }
        rows_given.fetch_add(train.len, Relaxed);
        match &mut self.sink {
            Sink::Groups(writer) => writer.add(train)?,
            Sink::Sorted(sorter) => sorter.add(train)?,
            Sink::Rows(writer) => writer.add(sequence, &train)?,
            Sink::Direct => return Ok(Some(train)),
        }
        Ok(None)
    }

    /// Hands all that it holds to the worker.
    pub fn flush(&mut self) -> Result<()> {
        match &mut self.sink {
            Sink::Groups(writer) => writer.flush()?,
            Sink::Sorted(sorter) => sorter.flush()?,
            Sink::Rows(writer) => writer.tree.flush()?,
            Sink::Direct => {}
        }
        let mut windows = self.worker.0.windows.lock().unwrap_or_else(PoisonError::into_inner);
        *windows = WindowSpan::union([*windows, self.panes.as_ref().and_then(|panes| panes.seen)]);
        Ok(())
    }
}

/// Writes rows as records whose keys are their places: host, chunk and row.
struct RowWriter {
    codec: KeyCodec,
    host: String,
    tree: TreeWriter,
}

impl RowWriter {
    fn add(&mut self, sequence: u64, train: &Train) -> Result<()> {
        let mut rows = Keys::default();
        self.codec.encode(&train.columns, train.len, &mut rows)?;
        let mut key = [self.host.as_bytes(), &[0]].concat();
        write_i64(sequence as i64, &mut key);
        let chunk = key.len();
        for (place, row) in rows.iter().enumerate() {
            key.truncate(chunk);
            write_i64(place as i64, &mut key);
            self.tree.insert(&key, row)?;
        }
        Ok(())
    }
}

/// Reads back what [`RowWriter`]s wrote.
pub(crate) struct RowReader {
    pub(crate) decoder: KeyDecoder,
    pub(crate) records: Records,
}

impl Source for RowReader {
    fn next_train(&mut self) -> Result<Option<Train>> {
        let (mut rows, mut bytes) = (0, 0);
        while let Some((_, row)) = self.records.current().filter(|_| rows < TRAIN_ROWS && bytes < TRAIN_BYTES) {
            bytes += self.decoder.push(row)?;
            rows += 1;
            self.records.advance()?;
        }
        (rows > 0).then(|| Ok(Train::new(self.decoder.finish()?, rows))).transpose()
    }
}
