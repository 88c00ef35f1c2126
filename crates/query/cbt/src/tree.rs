//! The tree as threads share it: they claim work under its lock, and do it outside.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::chain::chain;
use crate::host::lock;
use crate::key::Span;
use crate::node::Goal;
use crate::sample::is_mostly_repeats;
use crate::shape::{Job, Shape};
use crate::writer::Partitioner;
use crate::{Config, Cursor, Error, Executor, Inserter, Merge, Run, Snapshot, Store};

/// A compressed buffer tree: a map from byte strings to mergeable values, filled in any order and read in key order.
///
/// Clones are the same tree. An empty one costs a few hundred bytes. The crate's documentation shows it in use.
#[derive(Clone)]
pub struct Tree(Arc<Shared>);

struct Shared {
    config: Config,
    store: Store,
    merge: Arc<dyn Merge>,
    executor: Option<Arc<dyn Executor>>,
    state: Mutex<State>,
    /// Signalled when a merge or a reader ends.
    changed: Condvar,
}

struct State {
    shape: Shape,
    /// Counts the times that the tree was emptied, so that a merge from before is thrown away.
    generation: u64,
    /// The goals of the threads that are finalizing. Root buffers wait while there are any.
    readers: Vec<Goal>,
}

impl Tree {
    /// A tree whose inserters do their own sorting, merging and compressing.
    pub fn new(config: Config, store: Store, merge: Arc<dyn Merge>) -> Self {
        Self::build(config, store, merge, None)
    }

    /// A tree whose inserters split their root buffer in two, and fill one while `executor` spills the other.
    pub fn with_executor(config: Config, store: Store, merge: Arc<dyn Merge>, executor: Arc<dyn Executor>) -> Self {
        Self::build(config, store, merge, Some(executor))
    }

    fn build(config: Config, store: Store, merge: Arc<dyn Merge>, executor: Option<Arc<dyn Executor>>) -> Self {
        let config = config.clamped();
        let state = Mutex::new(State { shape: Shape::new(config), generation: 0, readers: Vec::new() });
        Self(Arc::new(Shared { config, store, merge, executor, state, changed: Condvar::new() }))
    }

    /// The sizes in force.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// A new root buffer.
    pub fn inserter(&self) -> Inserter {
        Inserter::new(self.clone(), self.0.executor.clone())
    }

    /// Adds all the records of a run by sharing its blocks, within [`Config::spilling_memory`].
    ///
    /// This merges any number of runs in bounded memory. If it fails, the run is not added.
    pub fn insert_run(&self, run: &Run) -> Result<(), Error> {
        let Some(first) = run.entries().first() else { return Ok(()) };
        self.empty_full_nodes()?;
        let mut until = run.last_key()?.unwrap_or_default();
        until.push(0);
        self.add(&[(Span { from: first.from.clone(), until: Some(until.into()) }, run.clone())]);
        Ok(())
    }

    /// Pushes everything that was flushed down to the leaves, merges each, and returns them as one run.
    ///
    /// The tree keeps its records and shares their blocks with the run, so finalizing again rewrites only the leaves
    /// that have changed. Threads that call this at once share the work, each within [`Config::spilling_memory`].
    pub fn finalize(&self) -> Result<Run, Error> {
        self.read(Goal::Merged, false)?.into_run()
    }

    /// Like [`Tree::finalize`], but leaves the merging of each leaf to whoever reads it.
    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        self.read(Goal::InLeaves, false)
    }

    /// [`Tree::snapshot`] and [`Tree::empty`] in one step: each record is in the snapshot or stays for the next.
    pub fn drain(&self) -> Result<Snapshot, Error> {
        self.read(Goal::InLeaves, true)
    }

    /// Drops everything that was flushed. Runs and snapshots keep their records, and inserters their buffers.
    pub fn empty(&self) {
        let emptied = self.state().reset(self.0.config);
        self.0.changed.notify_all();
        drop(emptied);
    }

    pub(crate) fn merge(&self) -> &Arc<dyn Merge> {
        &self.0.merge
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state)
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        self.0.changed.wait(state).unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds what `write` writes to the root's children: all of it, or on failure none.
    pub(crate) fn spill_root(&self, write: impl FnOnce(&mut Partitioner) -> Result<(), Error>) -> Result<(), Error> {
        let spans = self.state().shape.spans_below_root();
        let root_is_leaf = spans.len() == 1;
        let mut out = Partitioner::new(&self.0.config, self.0.store.clone(), spans);
        if root_is_leaf {
            out.keep_blocks_small();
        }
        write(&mut out)?;
        self.add(&out.finish()?);
        Ok(())
    }

    fn add(&self, parts: &[(Span, Run)]) {
        let mut state = self.state();
        while !state.readers.is_empty() {
            state = self.wait(state);
        }
        state.shape.add_below_root(parts);
    }

    pub(crate) fn empty_full_nodes(&self) -> Result<(), Error> {
        self.work(Shape::is_swamped).map(drop)
    }

    /// Does jobs until none is left, and waits for those of other threads for as long as `must_wait` says.
    fn work(&self, must_wait: fn(&Shape) -> bool) -> Result<MutexGuard<'_, State>, Error> {
        let mut state = self.state();
        loop {
            if let Some(job) = state.shape.next_job() {
                let mut claim = Claim { tree: self, generation: state.generation, job, output: None };
                drop(state);
                if !claim.job.optional || is_mostly_repeats(&claim.job.input)? {
                    claim.output = Some(self.merge_node(&claim.job)?);
                }
                drop(claim);
                state = self.state();
            } else if must_wait(&state.shape) {
                state = self.wait(state);
            } else {
                return Ok(state);
            }
        }
    }

    fn merge_node(&self, job: &Job) -> Result<Vec<(Span, Run)>, Error> {
        if let Some(part) = chain(&job.input.fragments, &job.outputs, &self.0.config)? {
            return Ok(vec![part]);
        }
        let mut out = Partitioner::new(&self.0.config, self.0.store.clone(), job.outputs.clone());
        let cursor = Cursor::new(vec![job.input.clone()], &[], Some(self.0.merge.clone()));
        cursor.copy_to(|shared, key, value| out.push(shared, key, value))?;
        out.finish()
    }

    fn read(&self, goal: Goal, empty: bool) -> Result<Snapshot, Error> {
        // Leaves are merged only once nothing is left above them, or they would be merged again for each arrival.
        let _pushing_down = Reader::new(self, Goal::InLeaves);
        drop(self.work(Shape::is_merging)?);
        let _merging = Reader::new(self, goal);
        let mut state = self.work(Shape::is_merging)?;
        let leaves = state.shape.leaves();
        if empty {
            state.reset(self.0.config);
        }
        Ok(Snapshot { leaves, config: self.0.config, store: self.0.store.clone(), merge: self.0.merge.clone() })
    }
}

impl State {
    fn reset(&mut self, config: Config) -> Shape {
        self.generation += 1;
        let emptied = std::mem::replace(&mut self.shape, Shape::new(config));
        self.update_goal();
        emptied
    }

    fn update_goal(&mut self) {
        self.shape.aim_for(self.readers.iter().copied().max().unwrap_or_default());
    }
}

/// A job under way. It ends when dropped, so that not even a panic in a [`Merge`] leaves other threads waiting.
struct Claim<'a> {
    tree: &'a Tree,
    generation: u64,
    job: Job,
    output: Option<Vec<(Span, Run)>>,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut state = self.tree.state();
        match &self.output {
            _ if state.generation != self.generation => {}
            Some(parts) => state.shape.complete(&self.job, parts),
            None => state.shape.abandon(&self.job),
        }
        self.tree.0.changed.notify_all();
    }
}

/// A goal that holds until this is dropped.
struct Reader<'a> {
    tree: &'a Tree,
    goal: Goal,
}

impl<'a> Reader<'a> {
    fn new(tree: &'a Tree, goal: Goal) -> Self {
        let mut state = tree.state();
        state.readers.push(goal);
        state.update_goal();
        Self { tree, goal }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let mut state = self.tree.state();
        if let Some(index) = state.readers.iter().position(|&goal| goal == self.goal) {
            state.readers.swap_remove(index);
        }
        state.update_goal();
        self.tree.0.changed.notify_all();
    }
}

#[cfg(test)]
impl Tree {
    pub(crate) fn inspect<T>(&self, look: impl FnOnce(&Shape) -> T) -> T {
        look(&self.state().shape)
    }
}
