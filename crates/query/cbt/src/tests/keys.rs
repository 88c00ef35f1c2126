//! Keys and records at the edges of what the sort, the merge and the format handle.

use super::fixtures::{Model, Records, SMALL, adding, insert, read, scramble};
use super::invariants::{check, check_run};
use crate::{Config, Error, MAX_RECORD, RunWriter, Store, Tree};

/// Inserts each record twice, through one root buffer and through a deep tree.
fn assert_grouped(keys: impl Iterator<Item = Vec<u8>>) {
    let records: Records = keys.map(|key| (key, vec![1])).collect();
    let records = [records.clone(), records].concat();
    let expected = Model::of(&records).all();
    for config in [Config::default(), SMALL] {
        let tree = Tree::new(config, Store::unbounded(), adding());
        insert(&tree, &records);
        assert!(check(&tree).all() == expected);
        assert!(read(tree.snapshot().unwrap().cursor()) == expected);
        assert!(check_run(&tree.finalize().unwrap()) == expected);
    }
}

#[test]
fn keys_under_a_hash_that_always_collides() {
    assert_grouped((0..5000).map(|n| [&[0xab; 8][..], &scramble(n).to_be_bytes()[..(n % 9) as usize]].concat()));
}

#[test]
fn keys_that_are_each_a_prefix_of_the_next() {
    for byte in [0, 0xff] {
        assert_grouped((0..600).map(|n| vec![byte; (scramble(n) % 600) as usize]));
    }
}

#[test]
fn keys_that_differ_around_the_last_word_that_a_code_can_name() {
    let key = |n| [vec![b'x'; 49_120 + (scramble(n) % 28) as usize], vec![n as u8 % 3]].concat();
    assert_grouped((0..30).map(key));
}

#[test]
fn one_key_lacks_the_prefix_of_all_the_others() {
    for odd in [&b""[..], b"a/long\0", b"a/long/shared/prefiy", b"b"] {
        let key = |n| if n == 1001 { odd.to_vec() } else { format!("a/long/shared/prefix/{}", scramble(n)).into() };
        assert_grouped((0..2000).map(key));
    }
    assert_grouped(
        (0..2000).map(|n| if n == 1001 { vec![0] } else { [&[0; 4][..], &scramble(n).to_be_bytes()].concat() }),
    );
}

#[test]
fn keys_that_differ_in_scattered_bits() {
    for mask in [0x0101_0101_0101_0101, 0x8100_0000_0000_1881, 0x0000_0f0f_0000_ffff, u64::MAX] {
        assert_grouped((0..5000).map(|n| (scramble(n) & mask).to_be_bytes().to_vec()));
    }
}

#[test]
fn keys_in_ascending_and_descending_order() {
    assert_grouped((0..20_000u32).map(|n| n.to_be_bytes().to_vec()));
    assert_grouped((0..20_000u32).rev().map(|n| n.to_be_bytes().to_vec()));
}

#[test]
fn the_longest_record_fits_and_a_longer_one_is_refused() {
    let refusal = Err(Error::TooLarge { what: "a record", size: MAX_RECORD + 1, limit: MAX_RECORD });
    let value = vec![0; MAX_RECORD];
    let tree = Tree::new(SMALL, Store::unbounded(), adding());
    let mut inserter = tree.inserter();
    assert_eq!(inserter.insert(b"k", &value), refusal);
    assert_eq!(RunWriter::new(SMALL, Store::unbounded()).push(b"k", &value), refusal);
    inserter.insert(b"", &value).unwrap();
    inserter.flush().unwrap();
    assert!(tree.finalize().unwrap().cursor().next() == Ok(Some((&[], &value))));
}

#[test]
fn sizes_out_of_range_count_as_the_nearest_in_range() {
    let records: Records = (0..300).map(|n| (vec![scramble(n) as u8], vec![1])).collect();
    for size in [0, usize::MAX] {
        let [root_buffer, node_buffer, min_children, max_children, fan_in, block_size] = [size; 6];
        let config = Config { root_buffer, node_buffer, min_children, max_children, fan_in, block_size, ..SMALL };
        let tree = Tree::new(config, Store::unbounded(), adding());
        assert_eq!(config.working_memory(), tree.config().working_memory());
        insert(&tree, &records);
        assert_eq!(check(&tree).all(), Model::of(&records).all());
    }
}
