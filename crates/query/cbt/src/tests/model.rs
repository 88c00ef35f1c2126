//! The tree against a plain map, with buffers of a few records and the invariants checked after each step.

use proptest::collection::vec;
use proptest::prelude::*;

use super::fixtures::{self, Host, Model, Records, adding, key, read, records, seeded, tiny_config};
use super::invariants::{check, check_room, check_run};
use crate::{Config, Cursor, Store, Tree};

#[derive(Clone, Debug)]
enum Step {
    Insert(Records),
    InsertSorted(Records),
    InsertRun(Records),
    Finalize(Vec<u8>),
    Snapshot(Vec<u8>, usize),
    Drain,
    Empty,
    Evict,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        16 => records(120).prop_map(Step::Insert),
        3 => records(120).prop_map(Step::InsertSorted),
        4 => records(60).prop_map(Step::InsertRun),
        3 => key().prop_map(Step::Finalize),
        3 => (key(), 1..5usize).prop_map(|(key, parts)| Step::Snapshot(key, parts)),
        1 => Just(Step::Drain),
        1 => Just(Step::Empty),
        2 => Just(Step::Evict),
    ]
}

fn insert(tree: &Tree, records: &Records) {
    fixtures::insert(tree, records);
    check_room(tree);
}

fn follow(config: Config, store: Store, steps: Vec<Step>) {
    let tree = Tree::new(config, store.clone(), adding());
    let mut model = Model::default();
    // Cursors from along the way are read last, to show that nothing done to the tree changes them.
    let mut kept: Vec<(Cursor, Records)> = Vec::new();
    for step in steps {
        match step {
            Step::Insert(records) => {
                insert(&tree, &records);
                model.extend(&records);
            }
            Step::InsertSorted(mut records) => {
                records.sort();
                insert(&tree, &records);
                model.extend(&records);
            }
            Step::InsertRun(records) => {
                tree.insert_run(&Model::of(&records).run(Config { node_buffer: 4000, ..config }, &store)).unwrap();
                model.extend(&records);
            }
            Step::Finalize(key) => {
                let run = tree.finalize().unwrap();
                assert_eq!(check_run(&run), model.all());
                kept.push((run.cursor_from(&key), model.from(&key)));
            }
            Step::Snapshot(key, count) => {
                let snapshot = tree.snapshot().unwrap();
                kept.push((snapshot.cursor_from(&key), model.from(&key)));
                let parts = snapshot.clone().split(count);
                assert!(parts.len() <= count);
                assert_eq!(parts.iter().flat_map(|part| read(part.cursor())).collect::<Records>(), model.all());
                assert_eq!(check_run(&snapshot.into_run().unwrap()), model.all());
            }
            Step::Drain => kept.push((tree.drain().unwrap().into_cursor(), std::mem::take(&mut model).all())),
            Step::Empty => {
                tree.empty();
                model = Model::default();
            }
            Step::Evict => drop(store.evict(usize::MAX)),
        }
        assert_eq!(check(&tree).all(), model.all());
    }
    kept.push((tree.drain().unwrap().into_cursor(), model.all()));
    kept.into_iter().for_each(|(cursor, expected)| assert_eq!(read(cursor), expected));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_tree_is_a_sorted_map(config in tiny_config(), steps in vec(step(), 1..20)) {
        let (host, store) = Host::with_store(4 << 20, Some(1 << 30));
        follow(config, store, steps);
        host.assert_all_given_back();
    }

    #[test]
    fn one_root_buffer_sorts_and_merges(records in records(500)) {
        let tree = Tree::new(Config::default(), Store::unbounded(), adding());
        insert(&tree, &records);
        assert_eq!(check_run(&tree.finalize().unwrap()), Model::of(&records).all());
    }

    #[test]
    fn a_merge_of_runs_is_their_union(config in tiny_config(), inputs in vec(records(60), 0..12), from in key()) {
        let store = Store::unbounded();
        let runs: Vec<_> = inputs.iter().map(|records| Model::of(records).run(config, &store)).collect();
        let model = Model::of(&inputs.concat());
        assert_eq!(read(Cursor::merge_from(runs.clone(), adding(), &from)), model.from(&from));
        assert_eq!(read(Cursor::merge(runs, adding())), model.all());
    }
}
