//! The way into a tree, for one thread.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::format::check_record;
use crate::host::lock;
use crate::key::Padded;
use crate::root::RootBuffer;
use crate::{Error, Executor, Tree};

/// A root buffer of a [`Tree`]. Give each thread its own: they sort, merge and compress in parallel.
///
/// It holds at most [`Config::working_memory`](crate::Config::working_memory), and nothing before the first insert or
/// after a flush. The tree is sure to have its records only after [`Inserter::flush`]: dropping it discards the rest.
pub struct Inserter {
    tree: Tree,
    buffer: RootBuffer,
    limit: usize,
    helper: Option<(Arc<dyn Executor>, Arc<Handoff>)>,
}

/// The second buffer of an inserter that has an executor. Whoever locks it full spills it.
struct Handoff {
    tree: Tree,
    buffer: Mutex<RootBuffer>,
    queued: AtomicBool,
}

impl Inserter {
    pub(crate) fn new(tree: Tree, executor: Option<Arc<dyn Executor>>) -> Self {
        // One of two buffers may be growing, at a quarter more than its size, while the other spills.
        let limit = if executor.is_some() { tree.config().root_buffer / 9 * 4 } else { tree.config().root_buffer };
        let handoff = || Handoff {
            tree: tree.clone(),
            buffer: Mutex::new(RootBuffer::new(limit)),
            queued: AtomicBool::new(false),
        };
        let helper = executor.map(|executor| (executor, Arc::new(handoff())));
        Self { tree, buffer: RootBuffer::new(limit), limit, helper }
    }

    /// Adds a record of at most [`MAX_RECORD`](crate::MAX_RECORD) bytes.
    ///
    /// If that fails, this record is not added and all those before it are kept, so the call can be repeated.
    #[inline]
    pub fn insert(&mut self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        check_record(key.len() + value.len())?;
        if self.buffer.push(key, value) { Ok(()) } else { self.make_room_and_insert(key, value) }
    }

    #[cold]
    fn make_room_and_insert(&mut self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        match &self.helper {
            None => spill(&self.tree, &mut self.buffer)?,
            Some((executor, handoff)) => {
                // This is the back-pressure: wait for the task if it is running, and do its work if it is not.
                let mut other = lock(&handoff.buffer);
                spill(&self.tree, &mut other)?;
                std::mem::swap(&mut *other, &mut self.buffer);
                drop(other);
                if !handoff.queued.swap(true, Relaxed) {
                    executor.spawn(task(handoff));
                }
            }
        }
        if self.buffer.push(key, value) {
            return Ok(());
        }
        // The record is larger than the buffer, and becomes a fragment of its own.
        let _no_task_meanwhile = self.helper.as_ref().map(|(_, handoff)| lock(&handoff.buffer));
        self.tree.spill_root(|out| out.push(0, Padded::exact(key), Padded::exact(value)))
    }

    /// Hands every record to the tree, and frees the buffer. If that fails, no record is lost, and it can be repeated.
    pub fn flush(&mut self) -> Result<(), Error> {
        let mut other = self.helper.as_ref().map(|(_, handoff)| lock(&handoff.buffer));
        for buffer in other.as_deref_mut().into_iter().chain([&mut self.buffer]) {
            spill(&self.tree, buffer)?;
            *buffer = RootBuffer::new(self.limit);
        }
        Ok(())
    }
}

/// A task that waits keeps nothing alive.
fn task(handoff: &Arc<Handoff>) -> Box<dyn FnOnce() + Send> {
    let handoff = Arc::downgrade(handoff);
    Box::new(move || {
        if let Some(handoff) = handoff.upgrade() {
            let mut buffer = lock(&handoff.buffer);
            handoff.queued.store(false, Relaxed);
            // What fails here stays undone, so the inserter meets the error when it does the work itself.
            let _ = spill(&handoff.tree, &mut buffer);
        }
    })
}

fn spill(tree: &Tree, buffer: &mut RootBuffer) -> Result<(), Error> {
    if !buffer.is_empty() {
        tree.spill_root(|out| buffer.write(&**tree.merge(), out))?;
        buffer.clear();
    }
    tree.empty_full_nodes()
}
