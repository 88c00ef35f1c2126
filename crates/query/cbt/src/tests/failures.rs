//! A failure is reported, and loses nothing.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::fixtures::{Host, Model, SMALL, add, adding, counts, insert, read, scramble};
use super::invariants::check;
use crate::{Cursor, Error, Executor, RunWriter, Store, Tree};

#[test]
fn a_disk_that_comes_and_goes_loses_and_repeats_nothing() {
    let at_once: Arc<dyn Executor> = Arc::new(|task: Box<dyn FnOnce() + Send>| task());
    for executor in [None, Some(at_once)] {
        let (host, store) = Host::with_store(200 << 10, Some(1 << 30));
        let tree = match executor {
            Some(executor) => Tree::with_executor(SMALL, store, adding(), executor),
            None => Tree::new(SMALL, store, adding()),
        };
        let records = counts(0..8000, 5000);
        let (mut inserter, mut failures) = (tree.inserter(), 0);
        for (place, (key, value)) in records.iter().enumerate() {
            // The disk fails a few operations from now, so that failures strike in the midst of merges too.
            host.fail_after(1 + scramble(place as u64) as usize % 30);
            if let Err(error) = inserter.insert(key, value) {
                assert_eq!(error, Error::Disk("unplugged".into()));
                failures += 1;
                host.fail_after(0);
                inserter.insert(key, value).unwrap();
            }
        }
        host.fail_after(0);
        inserter.flush().unwrap();
        host.fail_after(3);
        assert!(tree.finalize().is_err() && failures > 3);
        host.fail_after(0);
        assert_eq!(check(&tree).all(), Model::of(&records).all());
        assert_eq!(read(tree.finalize().unwrap().cursor()), Model::of(&records).all());
        drop((tree, inserter));
        host.assert_all_given_back();
    }
}

#[test]
fn a_tree_that_ran_out_of_memory_goes_on_when_there_is_more() {
    let (host, store) = Host::with_store(300 << 10, None);
    let tree = Tree::new(SMALL, store, adding());
    let records = counts(0..20_000, 1 << 40);
    let mut inserter = tree.inserter();
    let accepted = records.iter().take_while(|(key, value)| inserter.insert(key, value).is_ok()).count();
    assert!((1000..records.len()).contains(&accepted));
    assert!(matches!(inserter.flush(), Err(Error::OutOfMemory { .. })));
    host.limit.store(usize::MAX, Relaxed);
    inserter.flush().unwrap();
    assert_eq!(check(&tree).all(), Model::of(&records[..accepted].to_vec()).all());
}

#[test]
fn a_writer_whose_block_was_refused_is_as_it_was() {
    let (host, store) = Host::with_store(0, None);
    let records = Model::of(&counts(0..500, 500)).all();
    let mut writer = RunWriter::new(SMALL, store);
    let accepted = records.iter().take_while(|(key, value)| writer.push(key, value).is_ok()).count();
    assert!(accepted < records.len());
    host.limit.store(usize::MAX, Relaxed);
    records[accepted..].iter().for_each(|(key, value)| writer.push(key, value).unwrap());
    assert_eq!(read(writer.finish().unwrap().cursor()), records);
}

#[test]
fn a_cursor_that_failed_never_seems_to_have_ended() {
    let run = Model::of(&counts(0..10, 10)).run(SMALL, &Store::unbounded());
    let refuse = |_: &mut Vec<u8>, _: &[u8]| Err(Error::Merge("malformed".into()));
    let mut cursor = Cursor::merge([run.clone(), run], Arc::new(refuse));
    for _ in 0..20 {
        assert_eq!(cursor.next(), Err(Error::Merge("malformed".into())));
        assert_eq!(cursor.current(), None);
    }
}

#[test]
fn a_merge_that_panics_leaves_the_tree_whole() {
    let armed = Arc::new(AtomicBool::new(false));
    let trigger = armed.clone();
    let merge = move |into: &mut Vec<u8>, other: &[u8]| {
        assert!(!trigger.load(Relaxed), "a fault in the host's code");
        add(into, other)
    };
    let tree = Tree::new(SMALL, Store::unbounded(), Arc::new(merge));
    let records = counts(0..100, 100);
    records.chunks(50).for_each(|half| insert(&tree, half));
    armed.store(true, Relaxed);
    assert!(catch_unwind(AssertUnwindSafe(|| tree.finalize())).is_err());
    armed.store(false, Relaxed);
    insert(&tree, &records);
    assert_eq!(read(tree.finalize().unwrap().cursor()), Model::of(&[records.clone(), records].concat()).all());
}
