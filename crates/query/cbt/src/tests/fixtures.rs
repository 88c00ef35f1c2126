//! A plain map to compare with, awkward keys, and a host that counts.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Codec, Config, Cursor, Disk, Error, Memory, Merge, Run, RunWriter, Store, Tree};

pub(super) type Records = Vec<(Vec<u8>, Vec<u8>)>;

/// Adds byte by byte, and keeps the longer length. A lost or repeated value changes the sum.
pub(super) fn add(into: &mut Vec<u8>, other: &[u8]) -> Result<(), Error> {
    into.resize(into.len().max(other.len()), 0);
    into.iter_mut().zip(other).for_each(|(sum, byte)| *sum = sum.wrapping_add(*byte));
    Ok(())
}

pub(super) fn adding() -> Arc<dyn Merge> {
    Arc::new(add)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Model(BTreeMap<Vec<u8>, Vec<u8>>);

impl Model {
    pub(super) fn of(records: &Records) -> Self {
        let mut model = Self::default();
        model.extend(records);
        model
    }

    pub(super) fn extend(&mut self, records: &Records) {
        for (key, value) in records {
            add(self.0.entry(key.clone()).or_default(), value).unwrap();
        }
    }

    pub(super) fn from(&self, key: &[u8]) -> Records {
        self.0.range(key.to_vec()..).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub(super) fn all(&self) -> Records {
        self.from(&[])
    }

    pub(super) fn run(&self, config: Config, store: &Store) -> Run {
        let mut writer = RunWriter::new(config, store.clone());
        self.0.iter().for_each(|(key, value)| writer.push(key, value).unwrap());
        writer.finish().unwrap()
    }
}

pub(super) fn read(mut cursor: Cursor) -> Records {
    let mut records = Records::new();
    while let Some((key, value)) = cursor.next().unwrap() {
        records.push((key.to_vec(), value.to_vec()));
    }
    assert_eq!(cursor.next(), Ok(None));
    records
}

pub(super) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// A fixed shuffle of the numbers.
pub(super) fn scramble(number: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&number.to_le_bytes())
}

/// Keys that repeat, are empty, are prefixes of each other, end in zeros, or agree up to the edge of any cached word.
pub(super) fn key() -> impl Strategy<Value = Vec<u8>> {
    let tail = || vec(prop::sample::select(&[0, 1, b'a', 0xff][..]), 0..5);
    let colliding = |tail: Vec<u8>| [&(scramble(tail.len() as u64) % 2).to_be_bytes()[..], &tail].concat();
    prop_oneof![
        4 => tail(),
        4 => tail().prop_map(colliding),
        4 => (0..35usize, tail()).prop_map(|(shared, tail)| [vec![0; shared], tail].concat()),
        1 => (120..300usize, tail()).prop_map(|(shared, tail)| [vec![b'k'; shared], tail].concat()),
        4 => vec(any::<u8>(), 0..20),
    ]
}

pub(super) fn records(most: usize) -> impl Strategy<Value = Records> {
    let large = (any::<u8>(), 100..3000usize).prop_map(|(byte, len)| vec![byte; len]);
    vec((key(), prop_oneof![60 => vec(any::<u8>(), 0..4), 4 => vec(any::<u8>(), 14..20), 1 => large]), 0..most)
}

pub(super) fn tiny_config() -> impl Strategy<Value = Config> {
    let codec = prop::sample::select(&[Codec::None, Codec::Snappy, Codec::Zstd(1)][..]);
    let block_size = prop_oneof![16..100usize, 100..1000usize];
    (
        64..2500usize,
        prop_oneof![3 => 64..1200usize, 1 => 1200..20_000usize],
        2..4usize,
        3..7usize,
        2..9usize,
        block_size,
        codec,
    )
        .prop_map(|(root_buffer, node_buffer, min_children, max_children, fan_in, block_size, codec)| Config {
            root_buffer,
            node_buffer,
            min_children,
            max_children,
            fan_in,
            block_size,
            codec,
        })
}

/// A budget and a disk in memory, either of which a test can take away.
#[derive(Default)]
pub(super) struct Host {
    pub limit: AtomicUsize,
    pub used: AtomicUsize,
    pub file: Mutex<Vec<u8>>,
    pub written: AtomicUsize,
    /// The number of reads and writes from now at which one fails.
    fuse: AtomicUsize,
}

impl Host {
    pub(super) fn with_store(memory: usize, disk: Option<u64>) -> (Arc<Self>, Store) {
        let host = Arc::new(Self { limit: memory.into(), ..Self::default() });
        let store = Store::new(host.clone(), disk.map(|cap| (host.clone() as Arc<dyn Disk>, cap)));
        (host, store)
    }

    pub(super) fn assert_all_given_back(&self) {
        assert_eq!((self.used.load(Relaxed), self.file.lock().unwrap().len()), (0, 0));
    }

    /// Fails the read or write that is `operations` from now, or none for zero.
    pub(super) fn fail_after(&self, operations: usize) {
        self.fuse.store(operations, Relaxed);
    }

    fn check(&self) -> io::Result<()> {
        let left = self.fuse.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        if left == Ok(1) { Err(io::Error::other("unplugged")) } else { Ok(()) }
    }
}

impl Memory for Host {
    fn take(&self, bytes: usize) -> bool {
        let grown = |used| Some(used + bytes).filter(|&total| total <= self.limit.load(Relaxed));
        self.used.fetch_update(Relaxed, Relaxed, grown).is_ok()
    }

    fn give_back(&self, bytes: usize) {
        assert!(self.used.fetch_sub(bytes, Relaxed) >= bytes);
    }
}

impl Disk for Host {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.check()?;
        buffer.copy_from_slice(&self.file.lock().unwrap()[offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.check()?;
        let mut file = self.file.lock().unwrap();
        let len = file.len().max(offset as usize + bytes.len());
        file.resize(len, 0);
        file[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        self.written.fetch_add(bytes.len(), Relaxed);
        Ok(())
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.file.lock().unwrap().resize(len as usize, 0);
        Ok(())
    }
}

/// Small enough for thousands of records to make a tree of several levels.
pub(super) const SMALL: Config = Config {
    root_buffer: 8 << 10,
    node_buffer: 8 << 10,
    min_children: 2,
    max_children: 4,
    fan_in: 6,
    block_size: 400,
    codec: Codec::Snappy,
};

/// The records at `places` of an endless random sequence of `distinct` keys, each with a count of one.
pub(super) fn counts(places: std::ops::Range<u64>, distinct: u64) -> Records {
    places.map(|place| (format!("/item/{:x}", scramble(scramble(place) % distinct)).into_bytes(), vec![1])).collect()
}

pub(super) fn insert(tree: &Tree, records: &[(Vec<u8>, Vec<u8>)]) {
    let mut inserter = tree.inserter();
    records.iter().for_each(|(key, value)| inserter.insert(key, value).unwrap());
    inserter.flush().unwrap();
}
