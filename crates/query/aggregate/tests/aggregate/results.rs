//! Results at the edges of the numbers.

use arrow::array::*;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, TimeUnit};
use headwater_aggregate::{Error, Finished, Function, Moment, build};

use crate::random::Random;
use crate::{array, finished, merged, state_of};

/// Computes `function` with each row as a part of its own.
fn by_rows(function: Function, columns: &[ArrayRef], result: &DataType) -> Finished {
    let types: Vec<_> = columns.iter().map(|column| column.data_type().clone()).collect();
    let aggregate = &*build(&function, &types, result).unwrap();
    let row = |row| state_of(aggregate, &columns.iter().map(|column| column.slice(row, 1)).collect::<Vec<_>>());
    finished(aggregate, &(0..columns[0].len()).map(row).reduce(|a, b| merged(aggregate, &a, &b)).unwrap())
}

fn float(function: Function, columns: &[&[f64]]) -> Option<f64> {
    let columns: Vec<_> = columns.iter().map(|values| array(Float64Array::from(values.to_vec()))).collect();
    by_rows(function, &columns, &DataType::Float64).values.as_primitive::<Float64Type>().iter().next().unwrap()
}

fn is_the_nan(value: Option<f64>) -> bool {
    value.map(f64::to_bits) == Some(f64::NAN.to_bits())
}

#[test]
fn integer_sums_never_wrap() {
    let sum = |values: &[i64], result| by_rows(Function::Sum, &[array(Int64Array::from(values.to_vec()))], &result);
    let wide = sum(&[i64::MAX; 3], DataType::Decimal128(38, 0));
    assert_eq!((wide.values.as_primitive::<Decimal128Type>().value(0), wide.overflows), (3 * i128::from(i64::MAX), 0));
    let narrow = sum(&[i64::MAX, 1], DataType::Int64);
    assert_eq!((narrow.values.null_count(), narrow.overflows), (1, 1));
    let back = sum(&[i64::MAX, i64::MAX, -i64::MAX], DataType::Int64);
    assert_eq!((back.values.as_primitive::<Int64Type>().value(0), back.overflows), (i64::MAX, 0));
}

#[test]
fn decimal_sums_may_pass_their_type_on_the_way() {
    const MOST: i128 = 10_i128.pow(38) - 1;
    let result = DataType::Decimal128(38, 2);
    let sum = |values: &[i128]| {
        let values = Decimal128Array::from(values.to_vec()).with_data_type(result.clone());
        let sum = by_rows(Function::Sum, &[array(values)], &result);
        (sum.values.as_primitive::<Decimal128Type>().iter().next().unwrap(), sum.overflows)
    };
    assert_eq!(sum(&[MOST, MOST, MOST, MOST, -MOST, -MOST, -MOST]), (Some(MOST), 0));
    assert_eq!(sum(&[MOST, 1]), (None, 1));
    assert_eq!(sum(&[-MOST; 4]), (None, 1));
}

#[test]
fn float_sums_do_not_show_the_split() {
    let aggregate = &*build(&Function::Sum, &[DataType::Float64], &DataType::Float64).unwrap();
    let mut random = Random(8);
    for _ in 0..20 {
        // Whole numbers of very different sizes, whose exact sum an integer can hold.
        let values = (0..2000).map(|_| ((random.unit() - 0.5) * 2_f64.powi(random.below(90) as i32)).round());
        let values: Float64Array = values.collect::<Vec<_>>().into();
        let exact = values.values().iter().map(|&value| value as i128).sum::<i128>() as f64;
        for part in [2000, 250, 8] {
            let parts = (0..2000).step_by(part).map(|start| state_of(aggregate, &[array(values.slice(start, part))]));
            let sum = finished(aggregate, &parts.reduce(|a, b| merged(aggregate, &b, &a)).unwrap());
            assert_eq!(sum.values.as_primitive::<Float64Type>().value(0), exact);
        }
    }
    assert_eq!(float(Function::Sum, &[&[1e100, 1.0, -1e100]]), Some(1.0));
}

#[test]
fn infinities_and_nan_behave_as_in_arithmetic() {
    const INFINITY: f64 = f64::INFINITY;
    for function in [Function::Sum, Function::Avg] {
        assert_eq!(float(function.clone(), &[&[1.0, INFINITY, 2.0]]), Some(INFINITY));
        assert_eq!(float(function.clone(), &[&[-INFINITY, 1.0]]), Some(-INFINITY));
        assert!(is_the_nan(float(function.clone(), &[&[INFINITY, 1.0, -INFINITY]])));
        assert!(is_the_nan(float(function, &[&[1.0, f64::NAN]])));
    }
    assert!(is_the_nan(float(Function::Max, &[&[-f64::NAN, INFINITY]])));
    assert_eq!(float(Function::Min, &[&[-f64::NAN, 2.0]]), Some(2.0));
    for values in [[INFINITY, 1.0], [1.0, INFINITY]] {
        assert!(is_the_nan(float(Function::Moment(Moment::VarSamp), &[&values])));
        assert_eq!(float(Function::Moment(Moment::RegrAvgX), &[&[0.0; 2], &values]), Some(INFINITY));
    }
}

#[test]
fn moments_keep_their_precision_far_from_zero() {
    let far = [1e12 + 4.0, 1e12 + 7.0, 1e12 + 13.0, 1e12 + 16.0];
    assert_eq!(float(Function::Moment(Moment::VarSamp), &[&far]), Some(30.0));
    assert_eq!(float(Function::Moment(Moment::StddevPop), &[&[0.1; 7]]), Some(0.0));
    assert_eq!(float(Function::Moment(Moment::Corr), &[&far, &[-4.0, -7.0, -13.0, -16.0]]), Some(-1.0));
    assert_eq!(float(Function::Moment(Moment::RegrSlope), &[&far, &[0.1; 4]]), None);
}

#[test]
fn what_cannot_be_computed_is_refused() {
    use DataType::*;
    let refused = [
        (Function::Sum, vec![Utf8], Int64),
        (Function::Sum, vec![Decimal128(10, 2)], Decimal128(38, 0)),
        (Function::Sum, vec![Decimal256(50, 0)], Decimal256(76, 0)),
        (Function::Sum, vec![Duration(TimeUnit::Second)], Duration(TimeUnit::Millisecond)),
        (Function::Count, vec![], Float64),
        (Function::Min, vec![Int32], Int64),
        (Function::BitOr, vec![Date32], Date32),
        (Function::Moment(Moment::Corr), vec![Float64], Float64),
        (Function::First(Vec::new()), vec![Int64, Int64], Int64),
    ];
    for (function, arguments, result) in refused {
        assert!(matches!(build(&function, &arguments, &result), Err(Error::Unsupported(_))), "{function:?}");
    }
    let beyond = build(&Function::ApproxPercentile { fraction: 1.5, descending: false }, &[Float64], &Float64);
    assert_eq!(beyond.unwrap_err().to_string(), "a percentile must be from 0 to 1, not 1.5");

    let mut states = build(&Function::Sum, &[Int64], &Int64).unwrap().states();
    let (right, wrong) = ([array(Int64Array::from(vec![1]))], [array(Float64Array::from(vec![1.0]))]);
    assert!(matches!(states.update(&wrong, &[0], None), Err(Error::Invalid(_))));
    assert!(matches!(states.update(&right, &[0, 0], None), Err(Error::Invalid(_))));
    assert!(matches!(states.update(&right, &[0], Some(&vec![true; 2].into())), Err(Error::Invalid(_))));
}
