//! Keys round-trip, and sort as Arrow does.

use arrow::array::*;
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Int8Type, UnionFields, UnionMode};
use headwater_aggregate::{Error, KeyCodec, KeyField, Keys, read_i64, read_varint, write_i64, write_varint};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::random::{Random, every_type};
use crate::{array, ascending, keys_of};

const ROWS: usize = 30;

fn check(fields: &[KeyField], random: &mut Random) {
    let columns: Vec<_> = fields.iter().map(|field| random.column(&field.data_type, ROWS)).collect();
    let codec = KeyCodec::new(fields.to_vec()).unwrap();
    let keys = keys_of(&codec, &columns);

    let comparators = columns.iter().zip(fields).map(|(column, field)| {
        make_comparator(column, column, SortOptions::new(field.descending, field.nulls_first)).unwrap()
    });
    let comparators: Vec<_> = comparators.collect();
    for (i, a) in keys.iter().enumerate() {
        for (j, b) in keys.iter().enumerate() {
            let expected = comparators.iter().fold(std::cmp::Ordering::Equal, |order, next| order.then(next(i, j)));
            assert_eq!(a.cmp(b), expected, "rows {i} and {j} of {fields:?}: {columns:?}");
            assert!(a == b || !a.starts_with(b));
        }
    }

    let (all, mut decoder) = (keys.iter().collect::<Vec<_>>().concat(), codec.decoder());
    let mut rest = all.as_slice();
    for key in keys.iter() {
        assert_eq!(codec.width(rest), Ok(key.len()));
        // Each failure must leave no trace.
        assert!(matches!(decoder.push(&key[..random.below(key.len())]), Err(Error::Corrupt(_))));
        assert_eq!(decoder.push(rest), Ok(key.len()));
        rest = &rest[key.len()..];
    }
    assert_eq!(decoder.len(), ROWS);
    for (decoded, column) in decoder.finish().unwrap().iter().zip(&columns) {
        assert_eq!((decoded.data_type(), decoded.len()), (column.data_type(), ROWS));
        decoded.to_data().validate_full().unwrap();
        let compare = make_comparator(decoded, column, SortOptions::default()).unwrap();
        assert!((0..ROWS).all(|row| compare(row, row).is_eq()), "{decoded:?} is not {column:?}");
    }
    assert!(decoder.is_empty() && decoder.finish().unwrap().iter().all(|column| column.is_empty()));
}

#[test]
fn every_type_sorts_and_round_trips_in_every_direction() {
    let mut random = Random(1);
    for data_type in every_type() {
        for round in 0..16 {
            let (descending, nulls_first) = (round & 1 > 0, round & 2 > 0);
            check(&[KeyField { data_type: data_type.clone(), descending, nulls_first }], &mut random);
        }
    }
}

#[test]
fn several_fields_sort_and_round_trip() {
    let (mut random, types) = (Random(2), every_type());
    for _ in 0..300 {
        let [a, b, c] = [(); 3].map(|()| KeyField {
            data_type: random.pick(&types),
            descending: random.below(2) == 0,
            nulls_first: random.below(2) == 0,
        });
        check(&[a, b, c], &mut random);
    }
}

#[test]
fn batches_of_only_integers_and_views_sort_and_round_trip() {
    let mut random = Random(13);
    for round in 0..60 {
        let field = |_| KeyField {
            data_type: random.pick(&[DataType::Boolean, DataType::Int64, DataType::Utf8View]),
            descending: false,
            nulls_first: random.below(2) == 0,
        };
        check(&(0..=round % 4).map(field).collect::<Vec<_>>(), &mut random);
    }
}

#[test]
fn floats_have_one_zero_and_one_nan() {
    let floats = array(Float64Array::from(vec![0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY]));
    for data_type in [DataType::Float32, DataType::Float64] {
        let columns = [cast(&floats, &data_type).unwrap()];
        let keys = keys_of(&ascending(&columns), &columns);
        assert_eq!((keys.get(0), keys.get(2)), (keys.get(1), keys.get(3)));
        assert!(keys.get(3) > keys.get(4));
    }
}

#[test]
fn no_fields_make_empty_keys() {
    let (codec, mut keys) = (KeyCodec::new(Vec::new()).unwrap(), Keys::new());
    codec.encode(&[], 2, &mut keys).unwrap();
    assert_eq!(keys.iter().collect::<Vec<_>>(), [b"", b""]);
    let mut decoder = codec.decoder();
    assert_eq!((decoder.push(b"rest"), codec.width(b"rest"), decoder.len()), (Ok(0), Ok(0), 1));
}

#[test]
fn a_narrow_dictionary_holds_many_rows() {
    let columns = [array((0..1000).map(|row| ["a", "b"][row % 2]).collect::<DictionaryArray<Int8Type>>())];
    let codec = ascending(&columns);
    let mut decoder = codec.decoder();
    keys_of(&codec, &columns).iter().for_each(|key| assert_eq!(decoder.push(key), Ok(2)));
    assert_eq!(decoder.finish().unwrap(), columns);
}

#[test]
fn columns_that_differ_from_the_fields_are_refused() {
    let columns = [array(Int64Array::from(vec![1]))];
    let (codec, keys) = (ascending(&columns), &mut Keys::new());
    assert!(matches!(codec.encode(&[array(Int32Array::from(vec![1]))], 1, keys), Err(Error::Invalid(_))));
    assert!(matches!(codec.encode(&columns, 2, keys), Err(Error::Invalid(_))));
    assert!(matches!(codec.encode(&[], 1, keys), Err(Error::Invalid(_))));
    let union = KeyField::ascending(DataType::Union(UnionFields::empty(), UnionMode::Dense));
    assert!(matches!(KeyCodec::new(vec![union]), Err(Error::Unsupported(_))));
}

fn any_magnitude() -> impl Strategy<Value = i64> {
    (any::<i64>(), 0..64).prop_map(|(value, shift)| value >> shift)
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn integers_sort_and_round_trip(a in any_magnitude(), b in any_magnitude()) {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        write_i64(a, &mut first);
        write_i64(b, &mut second);
        prop_assert_eq!(first.cmp(&second), a.cmp(&b));
        write_varint(b as u64, &mut first);
        let input = &mut first.as_slice();
        prop_assert_eq!((read_i64(input), read_varint(input), input.len()), (Ok(a), Ok(b as u64), 0));
    }

    #[test]
    fn an_integer_has_one_encoding(bytes in prop::collection::vec(prop_oneof![Just(0), Just(0xFF), 8..18_u8, 0xEC..0xF8_u8], 0..12)) {
        let mut rest = bytes.as_slice();
        if let Ok(value) = read_i64(&mut rest) {
            let mut again = Vec::new();
            write_i64(value, &mut again);
            prop_assert_eq!(again, &bytes[..bytes.len() - rest.len()]);
        }
    }
}
