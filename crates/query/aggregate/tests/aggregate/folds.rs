//! Folds agree with a sorted list of the values.

use std::collections::BTreeMap;

use arrow::array::*;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use headwater_aggregate::{CountDistinct, Distinct, Error, Fold, Function, KeyCodec, KeyField, Percentile, build};

use crate::model::percentile_cont;
use crate::random::Random;
use crate::{array, keys_of};

/// Folds the groups twice with one folder, as the engine would.
fn fold(fold: &dyn Fold, field: &KeyField, groups: &[ArrayRef]) -> ArrayRef {
    let (codec, mut folder) = (KeyCodec::new(vec![field.clone()]).unwrap(), fold.folder());
    let [first, second] = [(); 2].map(|()| {
        for group in groups {
            let (keys, mut counts) = (keys_of(&codec, std::slice::from_ref(group)), BTreeMap::new());
            keys.iter().for_each(|key| *counts.entry(key).or_insert(0) += 1);
            folder.begin(group.len() as u64).unwrap();
            counts.into_iter().for_each(|(key, count)| folder.push(key, count).unwrap());
            assert!(folder.size() < 40_000);
        }
        folder.finish().unwrap().values
    });
    assert_eq!((&first, first.len()), (&second, groups.len()));
    first
}

fn groups() -> (Vec<Vec<i64>>, Vec<ArrayRef>) {
    let mut random = Random(10);
    let group = |rows: usize| (0..rows).map(|_| random.below(rows) as i64 - 3).collect::<Vec<_>>();
    let mut groups = Vec::from([0, 1, 2, 0, 7, 100, 101, 9000, 0].map(group));
    groups.iter_mut().for_each(|group| group.sort_unstable());
    let arrays = groups.iter().map(|group| array(Int64Array::from(group.clone()))).collect();
    (groups, arrays)
}

#[test]
fn distinct_values_count_once() {
    let ((mut groups, arrays), field) = (groups(), KeyField::ascending(DataType::Int64));
    groups.iter_mut().for_each(Vec::dedup);
    let counts: Int64Array = groups.iter().map(|group| Some(group.len() as i64)).collect();
    assert_eq!(fold(&CountDistinct, &field, &arrays).as_primitive(), &counts);

    let sum = build(&Function::Sum, &[DataType::Int64], &DataType::Int64).unwrap();
    let sum = Distinct::new(sum, KeyCodec::new(vec![field.clone()]).unwrap());
    let sums: Int64Array = groups.iter().map(|group| group.iter().copied().reduce(|a, b| a + b)).collect();
    assert_eq!(fold(&sum, &field, &arrays).as_primitive(), &sums);
    assert!(CountDistinct.counts_distinct() && !sum.counts_distinct());
}

#[test]
fn percentiles_agree_with_a_sorted_list() {
    let (groups, arrays) = groups();
    for (percent, descending) in [(0, false), (7, false), (50, false), (100, false), (29, true), (100, true)] {
        let field = KeyField { data_type: DataType::Int64, descending, nulls_first: false };
        let fraction = percent as f64 / 100.0;
        let run = |continuous, result| {
            fold(&Percentile::new(fraction, continuous, field.clone(), result).unwrap(), &field, &arrays)
        };
        let (discrete, continuous) = (run(false, DataType::Int64), run(true, DataType::Float64));
        let results = discrete.as_primitive::<Int64Type>().iter().zip(continuous.as_primitive::<Float64Type>());
        for (group, results) in groups.iter().zip(results) {
            if group.is_empty() {
                assert_eq!(results, (None, None));
                continue;
            }
            let place = (percent * group.len()).div_ceil(100).max(1) - 1;
            assert_eq!(results.0, Some(group[if descending { group.len() - 1 - place } else { place }]));
            let floats = group.iter().map(|&value| value as f64).collect();
            let exact = percentile_cont(floats, if descending { 1.0 - fraction } else { fraction });
            assert!((results.1.unwrap() - exact).abs() < 1e-9);
        }
    }
}

#[test]
fn a_discrete_percentile_takes_any_type() {
    let field = KeyField::ascending(DataType::Utf8View);
    let median = |continuous| Percentile::new(0.5, continuous, field.clone(), DataType::Utf8View);
    let result = fold(&median(false).unwrap(), &field, &[array(StringViewArray::from(vec!["c", "a", "b", "d"]))]);
    assert_eq!(result.as_string_view().value(0), "b");
    assert!(matches!(median(true), Err(Error::Unsupported(_))));
}

#[test]
fn counts_that_do_not_add_up_are_damage() {
    let median = Percentile::new(0.5, true, KeyField::ascending(DataType::Int64), DataType::Float64).unwrap();
    let mut folder = median.folder();
    folder.begin(3).unwrap();
    assert!(matches!(folder.push(&[0x21], 4), Err(Error::Corrupt(_))));
    assert!(matches!(folder.begin(1), Err(Error::Corrupt(_))));
    assert!(matches!(folder.finish(), Err(Error::Corrupt(_))));
    assert!(folder.finish().unwrap().values.is_empty());
}
