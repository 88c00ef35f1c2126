//! Counting keys in a tree or in a map, and what that cost.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::hash_map::EntryRef;
use headwater_cbt::{Config, Cursor, Error, Store, Tree};

use crate::data::Keys;

#[derive(Default)]
pub(crate) struct Trial {
    pub distinct: u64,
    pub inserting: Duration,
    /// One pass over the result: in key order, but for the hash map.
    pub reading: Duration,
    /// The most bytes allocated at once, without the allocator's own overhead or zstd's tables.
    pub peak: u64,
    /// The bytes of the result: a tree's run, or the whole map.
    pub result: u64,
}

/// A count is a varint: seven bits to a byte, lowest first.
fn count(value: &[u8]) -> u64 {
    value.iter().rev().fold(0, |count, byte| count << 7 | u64::from(byte & 0x7f))
}

fn add(into: &mut Vec<u8>, other: &[u8]) -> Result<(), Error> {
    let mut sum = count(into) + count(other);
    into.clear();
    while sum >= 0x80 {
        into.push(sum as u8 | 0x80);
        sum >>= 7;
    }
    into.push(sum as u8);
    Ok(())
}

pub(crate) fn counting_tree(config: Config) -> Tree {
    Tree::new(config, Store::unbounded(), Arc::new(add))
}

pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (black_box(work()), start.elapsed())
}

/// The number of keys and the sum of their counts.
fn totals(counts: impl Iterator<Item = u64>) -> (u64, u64) {
    counts.fold((0, 0), |(keys, sum), count| (keys + 1, sum + count))
}

fn counts(mut cursor: Cursor) -> impl Iterator<Item = u64> {
    std::iter::from_fn(move || cursor.next().unwrap().map(|(_, value)| count(value)))
}

impl Trial {
    fn run<T>(keys: &Keys, fill: impl Fn() -> T, read: impl Fn(&T) -> (u64, u64)) -> (Self, T) {
        let (mut trial, mut kept) = (Self::default(), None);
        let allocated = allocation_counter::measure(|| {
            let (filled, inserting) = timed(&fill);
            let ((distinct, sum), reading) = timed(|| read(&filled));
            assert_eq!(sum, keys.len() as u64);
            trial = Self { distinct, inserting, reading, ..Self::default() };
            kept = Some(filled);
        });
        (Self { peak: allocated.bytes_max, result: allocated.bytes_current as u64, ..trial }, kept.unwrap())
    }

    pub(crate) fn tree(keys: &Keys, config: Config) -> Self {
        let fill = || {
            let tree = counting_tree(config);
            let mut inserter = tree.inserter();
            keys.iter().for_each(|key| inserter.insert(key, &[1]).unwrap());
            inserter.flush().unwrap();
            tree
        };
        let (trial, tree) = Self::run(keys, fill, |tree| totals(counts(tree.snapshot().unwrap().into_cursor())));
        Self { result: tree.finalize().unwrap().compressed_bytes(), ..trial }
    }

    pub(crate) fn hash_map(keys: &Keys) -> Self {
        let fill = || {
            let mut map = hashbrown::HashMap::<Box<[u8]>, u64>::new();
            for key in keys.iter() {
                match map.entry_ref(key) {
                    EntryRef::Occupied(mut entry) => *entry.get_mut() += 1,
                    EntryRef::Vacant(entry) => _ = entry.insert_with_key(key.into(), 1),
                }
            }
            map
        };
        Self::run(keys, fill, |map| totals(map.values().copied())).0
    }

    pub(crate) fn btree_map(keys: &Keys) -> Self {
        let fill = || {
            let mut map = BTreeMap::<Box<[u8]>, u64>::new();
            for key in keys.iter() {
                match map.get_mut(key) {
                    Some(count) => *count += 1,
                    None => drop(map.insert(key.into(), 1)),
                }
            }
            map
        };
        Self::run(keys, fill, |map| totals(map.values().copied())).0
    }
}
