//! Tables number keys as a plain map does.

use std::collections::BTreeMap;
use std::hash::{BuildHasherDefault, Hasher};

use arrow::array::{Int64Array, StringViewArray};
use arrow::datatypes::DataType::{self, *};
use headwater_aggregate::{GroupTable, KeyCodec, KeyField, KeyTable, Keys};

use crate::random::Random;
use crate::{array, ascending, keys_of};

#[derive(Default)]
struct Numbering(BTreeMap<Vec<u8>, u32>);

impl Numbering {
    fn of(&mut self, keys: &Keys) -> Vec<u32> {
        let number = |key: &[u8]| {
            let next = self.0.len() as u32;
            *self.0.entry(key.to_vec()).or_insert(next)
        };
        keys.iter().map(number).collect()
    }
}

/// It sends every key to the last bucket, from which they overflow into the first.
#[derive(Default)]
struct Colliding;

impl Hasher for Colliding {
    fn finish(&self) -> u64 {
        // The table multiplies by 2^64 over the golden ratio, which makes this all ones.
        0x0E21_7C1E_66C8_8CC3
    }

    fn write(&mut self, _: &[u8]) {}
}

#[test]
fn keys_whose_hashes_all_collide_stay_apart() {
    let (mut random, mut table) = (Random(3), KeyTable::with_hasher(BuildHasherDefault::<Colliding>::new()));
    for _ in 0..2 {
        let (mut keys, mut ids, mut model) = (Keys::new(), Vec::new(), Numbering::default());
        (0..1000).for_each(|_| keys.push(&random.below(200).to_le_bytes()[..random.below(3)]));
        table.intern_all(&keys, &mut ids);
        assert_eq!((&ids, table.len()), (&model.of(&keys), model.0.len()));
        for (key, id) in keys.iter().zip(ids) {
            assert_eq!((table.intern(key), table.find(key), table.key(id)), (id, Some(id), key));
        }
        let size = table.size();
        assert!(size >= 19 * table.len());
        table.clear();
        assert_eq!((table.len(), table.size(), table.find(keys.get(0))), (0, size, None));
    }
}

#[test]
fn keys_of_every_length_stay_apart_by_any_one_byte() {
    let (mut keys, mut ids) = (Keys::new(), Vec::new());
    let changed_at = |length, place| (0..length).map(|at| u8::from(at == place)).collect::<Vec<_>>();
    let all: Vec<_> = (0..=40).flat_map(|length| (0..=length).map(move |place| changed_at(length, place))).collect();
    all.iter().for_each(|key| keys.push(key));
    assert!(keys.iter().eq(&all));
    let mut table = KeyTable::with_hasher(BuildHasherDefault::<Colliding>::new());
    for _ in 0..2 {
        table.intern_all(&keys, &mut ids);
        assert!(ids.iter().copied().eq(0..all.len() as u32));
    }
}

#[test]
fn a_table_that_outgrows_the_cache_numbers_keys_in_order_of_arrival() {
    let (mut random, mut table, mut model) = (Random(5), KeyTable::with_seed(9), Numbering::default());
    let (mut keys, mut ids) = (Keys::new(), Vec::new());
    while table.len() < 20_000 {
        keys.clear();
        for _ in 0..random.pick(&[0, 1, 63, 64, 65, 1000]) {
            let most = random.pick(&[100, 30_000]);
            let number = random.below(most);
            keys.push(format!("{number:width$}", width = number % 40).as_bytes());
        }
        table.intern_all(&keys, &mut ids);
        assert_eq!(ids, model.of(&keys));
    }
    assert!(model.0.iter().all(|(key, &id)| table.find(key) == Some(id) && table.key(id) == key));
}

#[test]
fn groups_are_the_distinct_keys_with_or_without_the_cache() {
    let types: [DataType; 9] = [Boolean, Boolean, Int8, Int64, UInt64, Float64, Utf8View, Utf8View, Utf8];
    let mut random = Random(4);
    for round in 0..64 {
        let fields: Vec<_> = (0..=round % 8).map(|_| KeyField::ascending(random.pick(&types))).collect();
        let codec = KeyCodec::new(fields.clone()).unwrap();
        let (mut table, mut model, mut ids) = (GroupTable::new(codec.clone()), Numbering::default(), Vec::new());
        for _ in 0..6 {
            let rows = random.pick(&[0, 1, 100, 100, 600]);
            let columns: Vec<_> = fields.iter().map(|field| random.column(&field.data_type, rows)).collect();
            let keys = keys_of(&codec, &columns);
            for _ in 0..2 {
                if random.below(4) == 0 {
                    table.clear();
                    model.0.clear();
                }
                table.assign(&columns, rows, &mut ids).unwrap();
                assert_eq!((&ids, table.len()), (&model.of(&keys), model.0.len()), "{fields:?}");
                assert!(keys.iter().zip(&ids).all(|(key, &id)| table.key(id) == key));
            }
        }
    }
}

#[test]
fn the_cache_is_not_fooled_by_equal_words() {
    let mut ids = Vec::new();
    // Long texts of two batches can have equal views, and a NULL lies over a zero.
    let texts = ["/a/long/path/one", "/a/long/path/two"].map(|text| [array(StringViewArray::from(vec![text]))]);
    let numbers = [Some(0), None].map(|number| [array(Int64Array::from(vec![number]))]);
    for batches in [texts, numbers] {
        let mut table = GroupTable::new(ascending(&batches[0]));
        for id in [0, 1, 0] {
            table.assign(&batches[id as usize], 1, &mut ids).unwrap();
            assert_eq!(ids, [id]);
        }
    }
}

#[test]
fn no_columns_are_one_group() {
    let (mut table, mut ids) = (GroupTable::new(KeyCodec::new(Vec::new()).unwrap()), vec![9]);
    table.assign(&[], 0, &mut ids).unwrap();
    assert!(table.is_empty() && ids.is_empty());
    table.assign(&[], 3, &mut ids).unwrap();
    assert_eq!((ids, table.len(), table.key(0)), (vec![0; 3], 1, &[][..]));
}
