//! The sketches keep to their bounds on error and size, and merge exactly.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, StringViewArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use headwater_aggregate::{Aggregate, Function, build};

use crate::model::percentile_cont;
use crate::random::Random;
use crate::{array, finished, merged, state_of};

fn approx_distinct(data_type: DataType) -> Arc<dyn Aggregate> {
    build(&Function::ApproxDistinct, &[data_type], &DataType::Int64).unwrap()
}

fn approx_percentile(fraction: f64) -> Arc<dyn Aggregate> {
    build(&Function::ApproxPercentile { fraction, descending: false }, &[DataType::Float64], &DataType::Float64)
        .unwrap()
}

fn percentile(state: &[u8], fraction: f64) -> f64 {
    finished(&*approx_percentile(fraction), state).values.as_primitive::<Float64Type>().value(0)
}

fn percentile_state(values: &[f64]) -> Vec<u8> {
    state_of(&*approx_percentile(0.5), &[array(Float64Array::from(values.to_vec()))])
}

#[test]
fn distinct_counts_are_exact_when_small_and_within_three_percent_after() {
    let columns: [ArrayRef; 3] = [
        array(Int64Array::from_iter_values(0..1_000_000)),
        array(Int64Array::from_iter_values((0..150_000).map(|n| -n * 1_000_000_000))),
        array(StringViewArray::from_iter_values((0..150_000).map(|n| format!("/users/{n}/orders")))),
    ];
    for column in columns {
        let aggregate = &*approx_distinct(column.data_type().clone());
        let (mut state, mut count) = (state_of(aggregate, &[column.slice(0, 0)]), 0);
        while count < column.len() {
            let more = (1 + count / 4).min(column.len() - count);
            state = merged(aggregate, &state, &state_of(aggregate, &[column.slice(count, more)]));
            count += more;
            let estimate = finished(aggregate, &state).values.as_primitive::<Int64Type>().value(0) as usize;
            let allowed = if count <= 2048 { 0 } else { count * 3 / 100 };
            assert!(estimate.abs_diff(count) <= allowed, "{estimate} for {count}");
            assert!(state.len() <= if count <= 2048 { 1 + 5 * count } else { 12_290 });
        }
    }
}

#[test]
fn distinct_sketches_merge_exactly_across_their_two_forms() {
    let aggregate = &*approx_distinct(DataType::Int64);
    let state = |range| state_of(aggregate, &[array(Int64Array::from_iter_values(range))]);
    for end in [2047, 2048, 2049, 3000, 9000] {
        for cut in [100, end / 2, end - 100] {
            let (low, high) = (state(0..cut + 50), state(cut..end));
            assert!(merged(aggregate, &low, &high) == state(0..end) && merged(aggregate, &high, &low) == state(0..end));
        }
    }
}

#[test]
fn percentiles_are_within_their_relative_error() {
    let distributions: [fn(f64) -> f64; 6] = [
        |u| u,
        |u| -(1.0 - u).ln() * 250.0,
        |u| (1.0 - u).powf(-3.0),
        |u| -10_f64.powf(600.0 * u - 300.0),
        |u| (u * 3.0).floor() * 1000.0,
        |u| if u < 0.3 { 0.0 } else { 1e9 + u },
    ];
    let mut random = Random(9);
    for distribution in distributions {
        for rows in [1, 2, 3, 10, 500, 10_000] {
            let mut values: Vec<_> = (0..rows).map(|_| distribution(random.unit())).collect();
            let (a, b) = values.split_at(rows / 3);
            let state = merged(&*approx_percentile(0.5), &percentile_state(a), &percentile_state(b));
            assert!(state == percentile_state(&values));
            values.sort_by(f64::total_cmp);
            for fraction in [0.001, 0.25, 0.5, 0.9, 0.99] {
                let (estimate, exact) = (percentile(&state, fraction), percentile_cont(values.clone(), fraction));
                assert!((estimate - exact).abs() <= exact.abs() / 128.0, "{estimate} for {exact}");
            }
            assert_eq!((percentile(&state, 0.0), percentile(&state, 1.0)), (values[0], values[rows - 1]));
        }
    }
}

#[test]
fn percentiles_are_exact_where_that_is_expected() {
    assert_eq!(percentile(&percentile_state(&[0.123; 9]), 0.4), 0.123);
    let values = [f64::NEG_INFINITY, f64::NEG_INFINITY, -127.0, -0.0, 3.0, 4.0, f64::INFINITY, f64::NAN, f64::NAN];
    let state = percentile_state(&values);
    for (place, value) in values.into_iter().enumerate() {
        assert_eq!(percentile(&state, place as f64 / 8.0).to_bits(), (value + 0.0).to_bits());
    }
    assert_eq!(percentile(&state, 4.5 / 8.0), 3.5);
    let largest = percentile(&percentile_state(&[0.0, f64::MAX, f64::INFINITY]), 0.5);
    assert!((0.99..=1.0).contains(&(largest / f64::MAX)));
}

#[test]
fn a_percentile_sketch_grows_with_the_span_and_not_the_rows() {
    let values: Vec<_> = (1..100_000).map(f64::from).collect();
    assert!(percentile_state(&values).len() < 2000);
}
