//! Several root buffers, executors, and readers that come in between.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use super::fixtures::{Host, Model, SMALL, add, adding, counts, insert, read};
use super::invariants::{check, check_room};
use crate::{Block, Config, Cursor, Inserter, Merge, Run, Snapshot, Store, Tree};

type Task = Box<dyn FnOnce() + Send>;

const _: () = {
    const fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Tree, Inserter, Run, Snapshot, Cursor, Store, Block)>();
};

#[test]
fn inserters_readers_and_eviction_at_once_lose_and_repeat_nothing() {
    let (host, store) = Host::with_store(1 << 20, Some(1 << 30));
    let tree = Tree::new(SMALL, store.clone(), adding());
    let records = counts(0..60_000, 20_000);
    let mut drained = Model::default();
    thread::scope(|scope| {
        let inserters: Vec<_> = records.chunks(15_000).map(|share| scope.spawn(|| insert(&tree, share))).collect();
        scope.spawn(|| (0..20).for_each(|_| assert!(read(tree.finalize().unwrap().cursor()).is_sorted())));
        let mut round = 0;
        while !inserters.iter().all(|inserter| inserter.is_finished()) {
            round += 1;
            store.evict(1);
            if round % 8 == 0 {
                drained.extend(&read(tree.drain().unwrap().into_cursor()));
            }
            thread::sleep(Duration::from_millis(2));
        }
    });
    drained.extend(&check(&tree).all());
    assert!(drained.all() == Model::of(&records).all());
    drop(tree);
    host.assert_all_given_back();
}

#[test]
fn nodes_split_while_other_threads_empty_them() {
    let config = Config { root_buffer: 1500, node_buffer: 700, block_size: 100, ..SMALL };
    let tree = Tree::new(config, Store::unbounded(), adding());
    let records = counts(0..40_000, 20_000);
    thread::scope(|scope| records.chunks(5000).for_each(|share| drop(scope.spawn(|| insert(&tree, share)))));
    check_room(&tree);
    assert!(tree.inspect(|shape| shape.levels.len()) >= 5);
    assert!(check(&tree).all() == Model::of(&records).all());
}

/// A merge that, once armed, holds each of its first two callers until both are inside it.
#[derive(Default)]
struct Meeting {
    awaited: Mutex<usize>,
    arrived: Condvar,
}

impl Merge for Meeting {
    fn merge(&self, into: &mut Vec<u8>, other: &[u8]) -> Result<(), crate::Error> {
        let mut awaited = self.awaited.lock().unwrap();
        *awaited = awaited.saturating_sub(1);
        self.arrived.notify_all();
        let waited = self.arrived.wait_timeout_while(awaited, Duration::from_secs(20), |awaited| *awaited > 0);
        assert!(!waited.unwrap().1.timed_out(), "only one thread at a time can merge");
        add(into, other)
    }
}

#[test]
fn two_threads_merge_at_the_same_moment_in_root_buffers_and_in_nodes() {
    let meeting = Arc::new(Meeting::default());
    let tree =
        Tree::new(Config { root_buffer: 1 << 20, node_buffer: 1 << 20, ..SMALL }, Store::unbounded(), meeting.clone());
    let records = counts(0..2000, 1000);
    let in_two_threads = |work: &(dyn Fn() + Sync)| {
        *meeting.awaited.lock().unwrap() = 2;
        thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(work))));
        assert_eq!(*meeting.awaited.lock().unwrap(), 0);
    };
    in_two_threads(&|| insert(&tree, &records));
    in_two_threads(&|| drop(tree.finalize().unwrap()));
    assert_eq!(check(&tree).all(), Model::of(&[records.clone(), records].concat()).all());
}

#[test]
fn emptying_discards_a_merge_that_is_under_way() {
    let (entered, has_entered) = mpsc::channel();
    let (resume, may_resume) = mpsc::channel::<()>();
    let may_resume = Mutex::new(may_resume);
    let merge = move |into: &mut Vec<u8>, other: &[u8]| {
        entered.send(()).unwrap();
        may_resume.lock().unwrap().recv().unwrap();
        add(into, other)
    };
    let tree = Tree::new(SMALL, Store::unbounded(), Arc::new(merge));
    (0..2).for_each(|_| insert(&tree, &counts(0..1, 1)));
    thread::scope(|scope| {
        scope.spawn(|| tree.finalize().unwrap());
        has_entered.recv().unwrap();
        tree.empty();
        resume.send(()).unwrap();
    });
    assert_eq!(check(&tree).all(), []);
}

#[test]
fn an_executor_that_keeps_up_takes_all_merging_off_the_inserting_thread() {
    let (inserting, merges_here) = (thread::current().id(), Arc::new(AtomicUsize::new(0)));
    let counter = merges_here.clone();
    let merge = move |into: &mut Vec<u8>, other: &[u8]| {
        counter.fetch_add(usize::from(thread::current().id() == inserting), Relaxed);
        add(into, other)
    };
    let executor = |task: Task| thread::spawn(task).join().unwrap();
    let tree = Tree::with_executor(SMALL, Store::unbounded(), Arc::new(merge), Arc::new(executor));
    let records = counts(0..10_000, 2000);
    let mut inserter = tree.inserter();
    records.iter().for_each(|(key, value)| inserter.insert(key, value).unwrap());
    assert_eq!(merges_here.load(Relaxed), 0);
    inserter.flush().unwrap();
    assert_eq!(check(&tree).all(), Model::of(&records).all());
}

#[test]
fn an_executor_that_never_runs_holds_one_task_and_stalls_nobody() {
    let (queue, tasks) = mpsc::channel();
    let (host, store) = Host::with_store(usize::MAX, None);
    let tree = Tree::with_executor(SMALL, store, adding(), Arc::new(move |task: Task| queue.send(task).unwrap()));
    let records = counts(0..10_000, 2000);
    insert(&tree, &records);
    assert_eq!(check(&tree).all(), Model::of(&records).all());
    drop(tree);
    host.assert_all_given_back();
    assert_eq!(tasks.try_iter().map(|task| task()).count(), 1);
}

#[test]
fn inserters_share_one_pool() {
    let (queue, tasks) = mpsc::channel::<Task>();
    let pool = thread::spawn(move || tasks.into_iter().for_each(|task| task()));
    let executor = Arc::new(move |task: Task| queue.send(task).unwrap());
    let tree = Tree::with_executor(SMALL, Store::unbounded(), adding(), executor);
    let records = counts(0..30_000, 10_000);
    thread::scope(|scope| records.chunks(10_000).for_each(|share| drop(scope.spawn(|| insert(&tree, share)))));
    assert!(read(tree.drain().unwrap().into_cursor()) == Model::of(&records).all());
    drop(tree);
    pool.join().unwrap();
}
