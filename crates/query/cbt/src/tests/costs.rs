//! Stated bounds on memory, against what the allocator saw, and how often a record is written.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use allocation_counter::{measure, opt_out};

use super::fixtures::{Host, Model, Records, SMALL, adding, counts, insert, scramble};
use crate::{Codec, Config, Memory, Store, Tree};

/// Grants bookkeeping but no slab, so that what the allocator sees is working memory and little else.
#[derive(Default)]
struct NoSlabs {
    used: AtomicUsize,
    peak: AtomicUsize,
}

impl Memory for NoSlabs {
    fn take(&self, bytes: usize) -> bool {
        if bytes < 256 << 10 {
            self.peak.fetch_max(self.used.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        }
        bytes < 256 << 10
    }

    fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}

/// Noise whose sizes change as it goes: from nothing up to half a block, in the key or in the value.
fn shifting_records(config: &Config) -> Records {
    let half = config.block_size / 2;
    let noise: Vec<u8> = (0..1 << 20).map(|n| scramble(n) as u8).collect();
    let sizes = [(3, 0), (half - 1, 1), (20, 1), (8, half - 8), (60, 60), (5, 0)];
    let phase = |(index, (key_len, value_len))| {
        let noise = &noise;
        (0..2 * config.root_buffer / (key_len + value_len + 32)).map(move |n| {
            let start = scramble((index << 32 | n) as u64) as usize % (noise.len() - half);
            (noise[start..][..key_len].to_vec(), noise[start + key_len..][..value_len].to_vec())
        })
    };
    sizes.into_iter().enumerate().flat_map(phase).collect()
}

#[test]
fn working_memory_and_cursor_memory_are_true_bounds() {
    for (bytes, executor) in [(256 << 10, false), (1 << 20, false), (1 << 20, true)] {
        let config = Config::with_memory(bytes);
        let memory = Arc::new(NoSlabs::default());
        let store = Store::new(memory.clone(), Some((Arc::new(tempfile::tempfile().unwrap()), 1 << 30)));
        let tree = match executor {
            true => Tree::with_executor(config, store, adding(), Arc::new(|task: Box<dyn FnOnce() + Send>| task())),
            false => Tree::new(config, store, adding()),
        };
        let records = shifting_records(&config);
        // zstd's tables come from the C allocator, and have a test of their own.
        let tables = config.codec.unpacking_memory() + config.codec.packing_memory(config.block_size);
        let inserting = measure(|| insert(&tree, &records)).bytes_max as usize;
        assert!(inserting + tables <= config.working_memory() + memory.peak.load(Relaxed), "{inserting} of {bytes}");

        let mut cursor = tree.snapshot().unwrap().into_cursor();
        let _kept = tree.snapshot();
        let reading = measure(|| while cursor.next().unwrap().is_some() {}).bytes_max as usize;
        assert!(reading + config.codec.unpacking_memory() <= config.cursor_memory(), "{reading} of {bytes}");
    }
}

#[test]
fn records_larger_than_the_buffers_add_at_most_twelve_times_the_longest() {
    const LONGEST: usize = 200_000;
    let config = Config::with_memory(256 << 10);
    let noise: Vec<u8> = (0..2 * LONGEST as u64).map(|n| scramble(n) as u8).collect();
    let record = |n: usize| {
        let (key, value) = noise[n % 30 * 997..][..LONGEST].split_at([8, LONGEST / 2, LONGEST][n % 30 % 3]);
        (key.to_vec(), value.to_vec())
    };
    let records: Records = (0..60).map(record).collect();
    let memory = Arc::new(NoSlabs::default());
    let store = Store::new(memory.clone(), Some((Arc::new(tempfile::tempfile().unwrap()), 1 << 30)));
    let tree = Tree::new(config, store, adding());
    let peak = measure(|| insert(&tree, &records)).bytes_max as usize;
    assert!(peak <= config.working_memory() + 12 * LONGEST + memory.peak.load(Relaxed), "{peak}");
}

#[test]
fn sizes_picked_for_a_budget_fit_it_and_use_it() {
    let mut bytes = Config::MIN_MEMORY;
    while bytes <= 1 << 30 {
        let config = Config::with_memory(bytes);
        assert_eq!(config, config.clamped());
        assert!((bytes - bytes / 100..=bytes).contains(&config.working_memory()), "{bytes}");
        assert!(config.root_buffer >= bytes / 5, "{bytes}");
        bytes += bytes / 16;
    }
}

#[test]
fn the_store_accounts_for_all_that_a_run_allocates() {
    let model = Model::of(&counts(0..100_000, 1 << 40));
    let (store, mut run) = (Store::unbounded(), None);
    let held = measure(|| run = Some(model.run(SMALL, &store)));
    let with_headers = held.bytes_current as usize + 16 * held.count_current as usize;
    let resident = store.resident_bytes();
    assert!(
        (resident - resident / 20..=resident + resident / 100).contains(&with_headers),
        "{with_headers} {resident}"
    );
}

#[test]
fn what_cannot_spill_is_a_small_share_of_a_tree() {
    let (_host, store) = Host::with_store(250 << 10, Some(1 << 30));
    let tree = Tree::new(Config::with_memory(1 << 20), store.clone(), adding());
    insert(&tree, &counts(0..100_000, 1 << 40));
    let _run = tree.finalize().unwrap();
    assert!(25 * store.resident_bytes() as u64 <= store.spilled_bytes(), "{store:?}");
}

#[test]
fn a_tree_of_ten_records_costs_almost_nothing() {
    let (store, merge, records) = (Store::unbounded(), adding(), counts(0..10, 1000));
    let cost = measure(|| {
        let tree = Tree::new(Config::default(), store.clone(), merge.clone());
        insert(&tree, &records[..10]);
        let mut cursor = tree.finalize().unwrap().cursor();
        while cursor.next().unwrap().is_some() {}
        opt_out(|| assert!(store.resident_bytes() < 1024));
    });
    assert!(cost.bytes_max < 6000, "{cost:?}");
}

#[test]
fn keys_that_keep_coming_are_not_held_over_and_over() {
    let tree = Tree::new(Config { root_buffer: 256 << 10, ..Config::default() }, Store::unbounded(), adding());
    let records = counts(0..20_000, 10_000);
    for _ in 0..20 {
        insert(&tree, &records);
        let held: u64 = tree.inspect(|shape| {
            shape.levels.iter().flatten().flat_map(|node| &node.fragments).map(|fragment| fragment.run.len()).sum()
        });
        assert!(held < 4 * 10_000, "{held}");
    }
}

#[test]
fn ten_times_the_keys_are_written_at_most_a_few_more_times_each() {
    let times_written = |records: &Records| {
        let (host, store) = Host::with_store(250 << 10, Some(1 << 30));
        let config = Config {
            root_buffer: 160 << 10,
            node_buffer: 512 << 10,
            codec: Codec::None,
            ..Config::with_memory(1 << 20)
        };
        let tree = Tree::new(config, store, adding());
        insert(&tree, records);
        let _leaves = tree.snapshot().unwrap();
        host.written.load(Relaxed) as f64
            / Model::of(records).run(config, &Store::unbounded()).compressed_bytes() as f64
    };
    let mut records = counts(0..100_000, 1 << 40);
    let (few, many) = (times_written(&records[..10_000].to_vec()), times_written(&records));
    records.sort();
    let sorted = times_written(&records);
    assert!(few < 1.2 && many < 2.5 && sorted < 1.2, "{few} {many} {sorted}");
}
