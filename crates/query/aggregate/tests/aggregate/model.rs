//! Every aggregate, beside the plain way to compute it from all the rows at once.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{SortOptions, cast, take};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, TimeUnit, i256};
use headwater_aggregate::{Aggregate, Function, KeyField, Moment, build};

use crate::array;
use crate::random::{Random, every_type};

#[derive(Debug)]
pub(crate) struct Case {
    function: Function,
    arguments: Vec<DataType>,
    result: DataType,
}

pub(crate) fn cases() -> Vec<Case> {
    use DataType::*;
    use Moment::*;
    let mut cases = Vec::new();
    let mut add = |function, arguments: &[DataType], result: &DataType| {
        cases.push(Case { function, arguments: arguments.to_vec(), result: result.clone() });
    };
    for arguments in [&[][..], &[Null], &[Utf8View], &[Int64, Boolean]] {
        add(Function::Count, arguments, &Int64);
    }
    for data_type in every_type() {
        let argument = std::slice::from_ref(&data_type);
        add(Function::Min, argument, &data_type);
        add(Function::Max, argument, &data_type);
        if data_type.is_integer() {
            add(Function::Sum, argument, &Decimal128(38, 0));
            add(Function::Avg, argument, &Float64);
            for function in [Function::BitAnd, Function::BitOr, Function::BitXor] {
                add(function, argument, &data_type);
            }
        }
    }
    for data_type in [Int64, Decimal128(38, 3), Duration(TimeUnit::Second), Float64] {
        add(Function::Sum, std::slice::from_ref(&data_type), &data_type);
        add(Function::Avg, std::slice::from_ref(&data_type), &data_type);
    }
    add(Function::Sum, &[Float32], &Float64);
    add(Function::Avg, &[Decimal128(38, 3)], &Float64);
    add(Function::Avg, &[Decimal64(18, 0)], &Decimal128(22, 4));
    for moment in [VarSamp, VarPop, StddevSamp, StddevPop] {
        add(Function::Moment(moment), &[Float64], &Float64);
    }
    for moment in
        [CovarSamp, CovarPop, Corr, RegrSlope, RegrIntercept, RegrR2, RegrAvgX, RegrAvgY, RegrSxx, RegrSyy, RegrSxy]
    {
        add(Function::Moment(moment), &[Float64, Float64], &Float64);
    }
    add(Function::Moment(RegrCount), &[Float64, Float64], &UInt64);
    add(Function::ApproxDistinct, &[Utf8View], &UInt64);
    for descending in [false, true] {
        add(Function::ApproxPercentile { fraction: 0.3, descending }, &[Float64], &Float64);
        let order =
            vec![KeyField { data_type: Int8, descending, nulls_first: descending }, KeyField::ascending(Boolean)];
        add(Function::First(order), &[Int8, Boolean, Utf8View], &Utf8View);
    }
    cases
}

impl Case {
    pub(crate) fn build(&self) -> Arc<dyn Aggregate> {
        build(&self.function, &self.arguments, &self.result).unwrap()
    }

    /// Whether equal bags of rows have equal bytes for their state.
    pub(crate) fn is_exact(&self) -> bool {
        let rounds = matches!(self.function, Function::Sum | Function::Avg | Function::Moment(_));
        !(rounds && self.arguments[0].is_floating())
    }

    pub(crate) fn columns(&self, rows: usize, random: &mut Random) -> Vec<ArrayRef> {
        let tame = !self.is_exact() || matches!(self.function, Function::ApproxPercentile { .. });
        let column = |data_type| {
            if !tame {
                return random.column(data_type, rows);
            }
            let spread = random.pick(&[0.0, 10.0, 1e4, 1e4]);
            let values = (0..rows).map(|_| (random.below(5) > 0).then(|| 3.0 + spread * random.unit()));
            cast(&values.collect::<Float64Array>(), data_type).unwrap()
        };
        self.arguments.iter().map(column).collect()
    }

    /// Checks that `results[index]` is the aggregate of these `rows`.
    pub(crate) fn check(&self, results: &ArrayRef, index: usize, columns: &[ArrayRef], rows: &[usize]) {
        let (found, expected) = (results.slice(index, 1), self.expected(columns, rows));
        assert_eq!(found.data_type(), &self.result);
        let agree = match (&self.function, floats(&found), floats(&expected)) {
            (Function::ApproxPercentile { .. }, Some(a), Some(b)) => (a - b).abs() <= b.abs() / 128.0,
            (Function::Sum | Function::Avg | Function::Moment(_), Some(a), Some(b)) => {
                (a - b).abs() <= 1e-9 * b.abs().max(1.0)
            }
            _ => make_comparator(&found, &expected, SortOptions::default()).unwrap()(0, 0).is_eq(),
        };
        assert!(agree, "{self:?} of rows {rows:?} is {found:?}, not {expected:?}");
    }

    fn expected(&self, columns: &[ArrayRef], all_rows: &[usize]) -> ArrayRef {
        let nulls: Vec<_> = columns.iter().filter_map(|column| column.logical_nulls()).collect();
        let rows: Vec<_> = all_rows.iter().copied().filter(|&row| nulls.iter().all(|n| n.is_valid(row))).collect();
        let pick = |column, row: Option<usize>| {
            take(column, &UInt64Array::from(vec![row.map(|row| row as u64)]), None).unwrap()
        };
        let compare = |column, descending, nulls_first| {
            make_comparator(column, column, SortOptions::new(descending, nulls_first)).unwrap()
        };
        let numbers = |column: &ArrayRef| -> Vec<f64> {
            let column = cast(column, &DataType::Float64).unwrap();
            rows.iter().map(|&row| column.as_primitive::<Float64Type>().value(row)).collect()
        };
        let integers = || {
            let unscaled = DataType::Decimal128(38, scale(&self.arguments[0]));
            let column = match self.arguments[0] {
                DataType::Duration(_) => cast(&columns[0], &DataType::Int64).unwrap(),
                _ => columns[0].clone(),
            };
            let column = cast(&column, &unscaled).unwrap();
            rows.iter().map(move |&row| column.as_primitive::<Decimal128Type>().value(row))
        };
        let float = |value: Option<f64>| array(Float64Array::from(vec![value]));
        let average = self.function == Function::Avg;
        match &self.function {
            Function::Count | Function::Moment(Moment::RegrCount) => self.whole(Some(rows.len() as i128)),
            Function::ApproxDistinct => {
                let distinct: BTreeSet<_> = rows.iter().map(|&row| columns[0].as_string_view().value(row)).collect();
                self.whole(Some(distinct.len() as i128))
            }
            Function::First(order) => {
                let sorts = order.iter().map(|field| (field.descending, field.nulls_first)).chain([(false, false)]);
                let sorts: Vec<_> = columns.iter().zip(sorts).map(|(column, (a, b))| compare(column, a, b)).collect();
                let by = |&i: &usize, &j: &usize| sorts.iter().fold(0.cmp(&0), |order, next| order.then(next(i, j)));
                pick(&columns[order.len()], all_rows.iter().copied().min_by(by))
            }
            _ if rows.is_empty() => new_null_array(&self.result, 1),
            Function::Min | Function::Max => {
                let (compare, rows) = (compare(&columns[0], false, false), rows.iter().copied());
                let by = |&i: &usize, &j: &usize| compare(i, j);
                pick(&columns[0], if self.function == Function::Min { rows.min_by(by) } else { rows.max_by(by) })
            }
            Function::Sum | Function::Avg if self.arguments[0].is_floating() => {
                float(Some(numbers(&columns[0]).iter().sum::<f64>() / if average { rows.len() as f64 } else { 1.0 }))
            }
            Function::Sum | Function::Avg => {
                let sum = integers().fold(i256::ZERO, |sum, value| sum + i256::from_i128(value));
                let (from, to) = (scale(&self.arguments[0]), scale(&self.result));
                if self.result == DataType::Float64 {
                    return float(Some(format!("{sum}e-{from}").parse::<f64>().unwrap() / rows.len() as f64));
                }
                let divisor = i256::from(if average { rows.len() as i64 } else { 1 });
                self.whole((sum * i256::from(10_i64.pow((to - from) as u32)) / divisor).to_i128())
            }
            Function::BitAnd => self.whole(integers().reduce(|a, b| a & b)),
            Function::BitOr => self.whole(integers().reduce(|a, b| a | b)),
            Function::BitXor => self.whole(integers().reduce(|a, b| a ^ b)),
            Function::Moment(moment) => {
                float(two_pass(*moment, &numbers(&columns[0]), &numbers(&columns[columns.len() - 1])))
            }
            Function::ApproxPercentile { fraction, descending } => {
                float(Some(percentile_cont(numbers(&columns[0]), if *descending { 1.0 - fraction } else { *fraction })))
            }
        }
    }

    /// As the result type, or NULL if it does not fit.
    fn whole(&self, value: Option<i128>) -> ArrayRef {
        let value = Decimal128Array::from(vec![value]).with_precision_and_scale(38, scale(&self.result)).unwrap();
        let mut value = array(value.null_if_overflow_precision(38));
        if matches!(self.result, DataType::Duration(_)) {
            value = cast(&value, &DataType::Int64).unwrap();
        }
        cast(&value, &self.result).unwrap()
    }
}

fn scale(data_type: &DataType) -> i8 {
    if let DataType::Decimal128(_, scale) = data_type { *scale } else { 0 }
}

fn floats(result: &ArrayRef) -> Option<f64> {
    result.as_primitive_opt::<Float64Type>()?.iter().next()?
}

pub(crate) fn percentile_cont(mut values: Vec<f64>, fraction: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let place = fraction * (values.len() - 1) as f64;
    values[place as usize] * (1.0 - place.fract()) + values[place.ceil() as usize] * place.fract()
}

fn two_pass(moment: Moment, ys: &[f64], xs: &[f64]) -> Option<f64> {
    let n = xs.len() as f64;
    let mean = |values: &[f64]| values.iter().sum::<f64>() / n;
    let sum = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(p, q)| (p - mean(a)) * (q - mean(b))).sum::<f64>();
    let (sxx, syy, sxy) = (sum(xs, xs), sum(ys, ys), sum(xs, ys));
    let over = |a: f64, b: f64| (b != 0.0).then(|| a / b);
    match moment {
        Moment::VarSamp | Moment::CovarSamp => over(sxy, n - 1.0),
        Moment::VarPop | Moment::CovarPop => over(sxy, n),
        Moment::StddevSamp => over(sxx, n - 1.0).map(f64::sqrt),
        Moment::StddevPop => over(sxx, n).map(f64::sqrt),
        Moment::Corr => over(sxy, (sxx * syy).sqrt()),
        Moment::RegrSlope => over(sxy, sxx),
        Moment::RegrIntercept => over(sxy, sxx).map(|slope| mean(ys) - slope * mean(xs)),
        Moment::RegrCount => Some(n),
        Moment::RegrR2 => over(sxy * sxy, sxx * syy),
        Moment::RegrAvgX => Some(mean(xs)),
        Moment::RegrAvgY => Some(mean(ys)),
        Moment::RegrSxx => Some(sxx),
        Moment::RegrSyy => Some(syy),
        Moment::RegrSxy => Some(sxy),
    }
}
