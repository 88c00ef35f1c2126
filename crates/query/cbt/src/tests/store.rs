//! The store: what it holds, what it tells the host, and what it gives back.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::fixtures::{Host, scramble, seeded};
use crate::{Block, Error, LazyDisk, Store};

const SLAB: usize = 256 << 10;

fn bytes(seed: usize, len: usize) -> Vec<u8> {
    let mut bytes = (0..len.min(509)).map(|at| scramble((seed << 32 | at) as u64) as u8).collect::<Vec<_>>();
    bytes = bytes.repeat(len / 509 + 1);
    bytes.truncate(len);
    bytes
}

fn contents(block: &Block) -> Result<Vec<u8>, Error> {
    let mut out = b"left over".to_vec();
    block.read(&mut out).map(|()| out)
}

#[derive(Clone, Debug)]
enum Step {
    Put(usize),
    Drop(Index),
    Evict(usize),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => prop_oneof![0..1100usize, 0..60_000usize, 0..600_000usize].prop_map(Step::Put),
        4 => any::<Index>().prop_map(Step::Drop),
        1 => (0..2 * SLAB).prop_map(Step::Evict),
    ]
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn blocks_keep_their_bytes_and_the_host_is_told_the_truth(
        memory in SLAB / 2..8 * SLAB,
        cap in prop::option::of(0..4_000_000u64),
        steps in vec(step(), 0..80),
    ) {
        let (host, store) = Host::with_store(memory, cap);
        let mut held: Vec<(Block, Vec<u8>)> = Vec::new();
        for (seed, step) in steps.into_iter().enumerate() {
            let before = store.resident_bytes();
            match step {
                Step::Put(len) => match store.put(&bytes(seed, len)) {
                    Ok(block) => held.push((block, bytes(seed, len))),
                    Err(Error::DiskFull { cap: named }) => assert_eq!(Some(named), cap),
                    Err(error) => assert!(cap.is_none() && matches!(error, Error::OutOfMemory { .. })),
                },
                Step::Drop(_) if held.is_empty() => {}
                Step::Drop(index) => {
                    let (block, expected) = held.swap_remove(index.index(held.len()));
                    assert!(contents(&block).unwrap() == expected);
                }
                Step::Evict(wanted) => assert_eq!(store.evict(wanted), before - store.resident_bytes()),
            }
            assert_eq!(host.used.load(Relaxed), store.resident_bytes());
            assert!(host.file.lock().unwrap().len() as u64 <= cap.unwrap_or(0));
        }
        for (block, expected) in held {
            assert!(block.len() == expected.len() && contents(&block) == Ok(expected));
        }
        assert_eq!(store.spilled_bytes(), 0);
        host.assert_all_given_back();
    }
}

#[test]
fn eviction_frees_what_is_asked_and_no_more() {
    let (_host, store) = Host::with_store(usize::MAX, Some(1 << 30));
    let blocks: Vec<_> = (0..200).map(|seed| store.put(&bytes(seed, 10_240)).unwrap()).collect();
    assert_eq!((store.evict(0), store.spilled_bytes()), (0, 0));
    assert_eq!(store.evict(SLAB + 1), 2 * SLAB);
    assert_eq!(store.evict(usize::MAX), 6 * SLAB);
    assert_eq!(store.spilled_bytes(), 200 * 10_240);
    assert!(blocks.iter().enumerate().all(|(seed, block)| contents(block) == Ok(bytes(seed, 10_240))));
}

#[test]
fn eviction_closes_gaps_without_a_disk() {
    let store = Store::unbounded();
    let blocks: Vec<_> = (0..200).map(|seed| (seed, store.put(&bytes(seed, 10_240)).unwrap())).collect();
    let kept: Vec<_> = blocks.into_iter().step_by(10).collect();
    assert_eq!(store.evict(usize::MAX), 7 * SLAB);
    assert!(kept.iter().all(|(seed, block)| contents(block) == Ok(bytes(*seed, 10_240))));
}

#[test]
fn gaps_in_a_full_disk_are_used_again() {
    let (_host, store) = Host::with_store(0, Some(10 * 1024));
    let blocks: Vec<_> = (0..10).map(|seed| store.put(&bytes(seed, 1024)).unwrap()).collect();
    assert_eq!(store.put(&bytes(0, 1024)).err(), Some(Error::DiskFull { cap: 10 * 1024 }));
    let _kept: Vec<_> = blocks.into_iter().skip(1).step_by(2).collect();
    assert_eq!(contents(&store.put(&bytes(99, 5 * 1024)).unwrap()), Ok(bytes(99, 5 * 1024)));
}

#[test]
fn bookkeeping_that_is_never_granted_has_a_limit() {
    let (_host, store) = Host::with_store(0, Some(1 << 30));
    let blocks: Vec<_> = (0..5000).map_while(|_| store.put(&[0; 512]).ok()).collect();
    assert!((800..1000).contains(&blocks.len()));
    assert_eq!(store.put(&[0; 512]).err(), Some(Error::OutOfMemory { resident: store.resident_bytes() }));
}

#[test]
fn a_change_on_the_disk_is_noticed() {
    let (host, store) = Host::with_store(0, Some(1 << 20));
    let block = store.put(&bytes(0, 2000)).unwrap();
    host.file.lock().unwrap()[1500] ^= 1;
    assert_eq!(contents(&block), Err(Error::Damaged("it changed in the spill file")));
}

#[test]
fn a_file_is_made_on_first_need_and_shrinks_again() {
    let file = tempfile::tempfile().unwrap();
    let opened = Arc::new(AtomicUsize::new(0));
    let (handle, count) = (file.try_clone().unwrap(), opened.clone());
    let disk = LazyDisk::new(move || match count.fetch_add(1, Relaxed) {
        0 => Err(std::io::Error::other("not yet")),
        _ => handle.try_clone(),
    });
    let store = Store::new(Host::with_store(2 * SLAB, None).0, Some((Arc::new(disk), 1 << 30)));
    let _resident = store.put(&bytes(0, 200_000)).unwrap();
    assert_eq!(opened.load(Relaxed), 0);
    assert_eq!(store.put(&bytes(1, 200_000)).err(), Some(Error::Disk("not yet".into())));
    let spilled = store.put(&bytes(1, 200_000)).unwrap();
    assert!(contents(&spilled) == Ok(bytes(1, 200_000)));
    assert_eq!(file.metadata().unwrap().len(), 200_000);
    drop(spilled);
    assert_eq!((file.metadata().unwrap().len(), opened.load(Relaxed)), (0, 2));
}
