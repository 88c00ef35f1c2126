//! Damaged bytes are an error or some valid value, and never a panic.

use arrow::array::Int64Array;
use arrow::datatypes::DataType;
use headwater_aggregate::{Aggregate, Error, Finished, Function, KeyCodec, KeyField, Result, build, write_varint};

use crate::model::cases;
use crate::random::{Random, every_type};
use crate::{array, keys_of, state_of};

/// `bytes` with a few changes, which reach deeper into a decoder than noise does.
fn damaged(bytes: &[u8], random: &mut Random) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..=random.below(3) {
        let (place, noise) = (random.below(bytes.len() + 1), random.next() as u8);
        let byte = random.pick(&[0, 1, 2, 0x7F, 0x80, 0xFE, 0xFF, noise, noise]);
        let new = match random.below(5) {
            0 => Vec::new(),
            1 => (0..20).map(|_| random.next() as u8).collect(),
            2 => [&[0xFF; 9][..], &[1]].concat(),
            _ => vec![byte],
        };
        bytes.splice(place..bytes.len().min(place + random.below(2)), new);
    }
    bytes
}

/// The value, unless the error is the one that damage may cause.
fn tolerate<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert!(matches!(error, Error::Corrupt(_)), "{error}")).ok()
}

#[test]
fn damaged_keys_never_panic() {
    let mut random = Random(11);
    for data_type in every_type() {
        for descending in [false, true] {
            let field = KeyField { data_type: data_type.clone(), descending, nulls_first: false };
            let codec = KeyCodec::new(vec![field]).unwrap();
            let mut decoder = codec.decoder();
            for key in keys_of(&codec, &[random.column(&data_type, 200)]).iter() {
                let key = damaged(key, &mut random);
                let width = tolerate(codec.width(&key));
                if let Some(used) = tolerate(decoder.push(&key)) {
                    assert_eq!(width, Some(used));
                }
                if let Some(columns) = tolerate(decoder.finish()) {
                    columns[0].to_data().validate_full().unwrap();
                }
            }
        }
    }
}

fn abuse(aggregate: &dyn Aggregate, good: &[u8], random: &mut Random) {
    let check =
        |finished: Result<Finished>| tolerate(finished).map(|done| done.values.to_data().validate_full().unwrap());
    let mut cut_short = &good[..random.below(good.len())];
    assert!(matches!(aggregate.states().push_encoded(&mut cut_short), Err(Error::Corrupt(_))));
    let bad = damaged(good, random);
    let mut merged = Vec::new();
    if tolerate(aggregate.merge_encoded(&mut &*bad, &mut &*good, &mut merged)).is_none() {
        return;
    }
    let mut states = aggregate.states();
    states.push_encoded(&mut &*bad).unwrap();
    states.push_encoded(&mut &*merged).unwrap();
    states.merge_encoded(1, &mut &*bad).unwrap();
    check(states.finish());

    let mut sliding = aggregate.sliding();
    sliding.grow(1);
    sliding.enter(&[0; 3], &mut [&bad, good, &bad]).unwrap();
    for _ in 0..4 {
        check(sliding.finish(&[0]));
        tolerate(sliding.leave(&[0]));
    }
}

#[test]
fn damaged_states_never_panic() {
    let mut random = Random(12);
    for case in cases() {
        let aggregate = case.build();
        for rows in [0, 1, 2, 8] {
            let (mut states, mut good) = (aggregate.states(), Vec::new());
            states.resize(1);
            states.update(&case.columns(rows, &mut random), &vec![0; rows], None).unwrap();
            states.write(0, &mut good);
            (0..50).for_each(|_| abuse(&*aggregate, &good, &mut random));
        }
    }
    let distinct = build(&Function::ApproxDistinct, &[DataType::Int64], &DataType::Int64).unwrap();
    let dense = state_of(&*distinct, &[array(Int64Array::from_iter_values(0..3000))]);
    (0..30).for_each(|_| abuse(&*distinct, &dense, &mut random));
}

#[test]
fn a_huge_length_allocates_nothing() {
    let median = Function::ApproxPercentile { fraction: 0.5, descending: false };
    let (text, float, count) = (DataType::Utf8, DataType::Float64, DataType::Int64);
    let mut state = Vec::new();
    write_varint(1 << 50, &mut state);
    state.extend([0x21; 100]);
    for (function, argument, result) in
        [(Function::Min, &text, &text), (median, &float, &float), (Function::ApproxDistinct, &text, &count)]
    {
        let mut states = build(&function, std::slice::from_ref(argument), result).unwrap().states();
        assert!(matches!(states.push_encoded(&mut &*state), Err(Error::Corrupt(_))));
    }
}
