//! The worker half of a query.

mod lane;
mod local;
mod rows;
mod superbox;

use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use arrow::array::RecordBatch;
use headwater_cbt::Tree;
use headwater_model::{Timestamp, lock};

pub use self::lane::Lane;
pub use self::local::Local;
use self::local::LocalRun;
pub(crate) use self::rows::{RowReader, TABLE_VERSION};
use self::superbox::Superbox;
use crate::lookup::{Index, IndexBuilder};
use crate::records::Sorted;
use crate::sections::{EXTENTS, Extent};
use crate::train::BEGINNING;
use crate::{Cut, Faults, Lookup, Partial, Resources, Result, Root, Step, Train, WorkerPlan};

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
    /// One for each branch.
    extents: Mutex<Vec<Extent>>,
    indexes: Mutex<Vec<(Arc<Lookup>, Arc<Index>)>>,
    rows_given: AtomicUsize,
    /// The time of the latest row, which is when a table that is read again changes.
    latest: AtomicI64,
    table_chunks: AtomicU64,
    local: Option<Mutex<LocalRun>>,
}

impl Worker {
    pub fn new(plan: Arc<WorkerPlan>, faults: Faults, resources: &Resources, delivery: Delivery) -> Self {
        let local = plan.local.as_ref().and_then(|local| {
            let worker = Self::new(local.plan.half.clone()?, local.plan.faults.clone(), resources, delivery.clone());
            Some(Mutex::new(LocalRun::new(local.clone(), worker)))
        });
        Self(Arc::new(Shared {
            local,
            tree: resources.tree(plan.merger()),
            extents: Mutex::new(vec![Extent::default(); plan.branches.len()]),
            plan,
            faults,
            resources: resources.clone(),
            delivery,
            indexes: Mutex::default(),
            rows_given: AtomicUsize::new(0),
            latest: AtomicI64::new(BEGINNING),
            table_chunks: AtomicU64::new(0),
        }))
    }

    pub fn lane(&self) -> Lane {
        Lane::new(self.reader())
    }

    /// The worker that the input goes to.
    fn reader(&self) -> Self {
        self.local().map_or_else(|| self.clone(), |local| local.worker.clone())
    }

    fn local(&self) -> Option<MutexGuard<'_, LocalRun>> {
        self.0.local.as_ref().map(lock)
    }

    /// Drops what a [`Local`] plan gives before a position, since the input was not read from far enough back for that.
    pub fn start_at(&self, position: Timestamp) {
        self.local().into_iter().for_each(|mut local| local.start_at(position));
    }

    /// Lets a followed [`Local`] plan go on to a heartbeat of its input, or else to the end. The lanes have flushed.
    pub fn advance(&self, heartbeat: Option<Timestamp>) {
        self.local().into_iter().for_each(|mut local| local.goal = Some(heartbeat));
    }

    /// Runs a [`Local`] plan for a step, once all lanes have flushed. Says whether it has more to give before `until`.
    pub fn settle(&self, until: Option<Timestamp>) -> Result<bool> {
        self.local().map_or(Ok(false), |mut local| local.step(&self.0, until))
    }

    /// Gives one of [`WorkerPlan::tables`] its rows, for what is pushed from now on. Until then it has none.
    pub fn set_table(&self, table: usize, rows: impl IntoIterator<Item = RecordBatch>) -> Result<()> {
        if self.0.local.is_some() {
            return self.reader().set_table(table, rows);
        }
        let Shared { plan, resources, indexes, latest, table_chunks, .. } = &*self.0;
        let lookups = plan.branches.iter().flat_map(|branch| &branch.steps).filter_map(|step| match step {
            Step::Lookup(lookup) if lookup.table == table => Some(lookup),
            _ => None,
        });
        let mut builders: Vec<_> = lookups.clone().map(|lookup| IndexBuilder::new(lookup.clone(), resources)).collect();
        let copies = (0..plan.branches.len()).filter(|&branch| plan.branches[branch].root == Root::Table(table));
        let mut copies: Vec<_> = copies.map(|branch| Superbox::new(&self.0, branch)).collect();
        let time = latest.load(Relaxed);
        let mut send = |scanned: Option<&Train>, change: &str| {
            let sequence = table_chunks.fetch_add(1, Relaxed);
            copies.iter_mut().try_for_each(|copy| copy.push_table(&self.0, sequence, time, scanned, change))
        };
        send(None, TABLE_VERSION)?;
        for scanned in rows.into_iter().map(Train::from) {
            builders.iter_mut().try_for_each(|builder| builder.add(&scanned))?;
            send(Some(&scanned), "+")?;
        }
        copies.iter_mut().try_for_each(|copy| copy.flush(&self.0))?;
        let built = lookups.zip(builders).map(|(lookup, builder)| Ok((lookup.clone(), Arc::new(builder.finish()?))));
        let built = built.collect::<Result<Vec<_>>>()?;
        let mut indexes = lock(indexes);
        indexes.retain(|(lookup, _)| lookup.table != table);
        indexes.extend(built);
        Ok(())
    }

    /// Whether a `LIMIT` has all the rows that it can use, so that no further chunk need be read.
    pub fn is_satisfied(&self) -> bool {
        let given = self.0.rows_given.load(Relaxed);
        matches!(&self.0.plan.branches[..], [only] if matches!(only.cut, Cut::Rows { limit: Some(limit), .. } if given >= limit))
    }

    /// Takes everything that the lanes have flushed.
    pub fn partial(&self) -> Result<Partial> {
        while self.0.plan.local.as_ref().is_some_and(|local| !local.follows()) && self.settle(None)? {}
        self.local().into_iter().try_for_each(|mut local| local.flush(&self.0))?;
        let Shared { plan, resources, tree, extents, .. } = &*self.0;
        let (mut writer, mut windows) = (resources.section_writer(tree, Some(EXTENTS)), None);
        for (branch, extent) in plan.branches.iter().zip(lock(extents).iter()) {
            match branch.section {
                Some(section) => writer.insert(&[section], &extent.encode()?)?,
                None => windows = extent.windows,
            }
        }
        writer.flush()?;
        Ok(Partial { records: Sorted::Leaves(tree.drain()?), windows })
    }
}

impl Shared {
    fn host(&self) -> &str {
        if let Delivery::InPartial { host } = &self.delivery { host } else { "" }
    }

    fn index(&self, lookup: &Arc<Lookup>) -> Result<Arc<Index>> {
        match lock(&self.indexes).iter().find(|(known, _)| Arc::ptr_eq(known, lookup)) {
            Some((_, index)) => Ok(index.clone()),
            None => IndexBuilder::new(lookup.clone(), &self.resources).finish().map(Arc::new),
        }
    }
}
