//! Functions that make as much as an argument tells them to. One call could otherwise take all of a host's memory.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::length::length;
use arrow::datatypes::{DataType, Float64Type, Int64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion_common::{Result, exec_err};
use datafusion_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};
use regex::Regex;

pub(super) const NAMES: &[&str] = &[
    "repeat",
    "replace",
    "regexp_replace",
    "lpad",
    "rpad",
    "array_repeat",
    "array_resize",
    "array_replace_n",
    "array_replace_all",
    "array_to_string",
    "range",
    "generate_series",
];

/// The most that one of them may make for one train of rows.
const LARGEST_RESULT: f64 = (16 << 20) as f64;
/// What a value takes in a list, beside any text or elements of its own.
const ELEMENT: f64 = 16.0;

pub(super) fn invoke(function: &ScalarUDF, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let (name, bytes) = (function.name(), Arguments::of(&call)?.growth(function.name())?);
    if bytes > LARGEST_RESULT {
        return exec_err!("{name} would make {:.0}MiB at once, and the limit is 16MiB", bytes / f64::from(1 << 20));
    }
    if let ("lpad" | "rpad", Some(ColumnarValue::Array(lengths))) = (name, call.args.get_mut(1))
        && let Some(signed) = lengths.as_primitive_opt::<Int64Type>()
    {
        // DataFusion takes a negative length in a column for an enormous one.
        *lengths = Arc::new(signed.unary::<_, Int64Type>(|length| length.max(0)));
    }
    function.invoke_with_args(call)
}

/// A call's arguments. A constant has one value, which stands for every row's.
struct Arguments {
    values: Vec<ArrayRef>,
    rows: usize,
}

impl Arguments {
    fn of(call: &ScalarFunctionArgs) -> Result<Self> {
        // A function of constants is computed once even for no rows, as when the planner tries it.
        let is_constant = call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_)));
        let values = call.args.iter().map(|argument| argument.to_array(1)).collect::<Result<_>>()?;
        Ok(Self { values, rows: call.number_rows.max(usize::from(is_constant)) })
    }

    /// About how many bytes a function would make of them, beyond what they hold.
    fn growth(&self, function: &str) -> Result<f64> {
        let (number, size) = (|place| self.each(place, magnitudes), |place| self.each(place, sizes));
        let all = |value: f64| vec![value; self.rows];
        let less = |one: Vec<f64>, other: Vec<f64>| one.iter().zip(other).map(|(one, other)| one - other).collect();
        let elements = || size(0).map(|sizes| sizes.iter().map(|size| size / ELEMENT).collect::<Vec<_>>());
        let (counts, each): (Vec<f64>, Vec<f64>) = match (function, self.values.len()) {
            ("replace", _) => return self.growth_by_replacing(),
            ("regexp_replace", _) => return self.growth_by_matching(),
            ("repeat", _) => (number(1)?, number(0)?),
            ("lpad" | "rpad", _) => (number(1)?, all(1.0)),
            ("array_repeat", _) => (number(1)?, size(0)?),
            ("array_resize", 2) => (number(1)?, all(ELEMENT)),
            ("array_resize", _) => (number(1)?, size(2)?),
            ("array_replace_n" | "array_replace_all", _) => (elements()?, less(size(2)?, size(1)?)),
            ("array_to_string", 2) => (elements()?, number(1)?),
            ("array_to_string", _) => (elements()?, number(1)?.iter().zip(number(2)?).map(|(a, b)| a + b).collect()),
            (_, 1) => (number(0)?, all(ELEMENT)),
            (_, count) => {
                let steps = if count > 2 { number(2)? } else { all(1.0) };
                let spans: Vec<f64> = less(number(1)?, number(0)?);
                let terms = spans.iter().zip(steps).map(|(span, step)| if step == 0.0 { 0.0 } else { span / step });
                (terms.collect(), all(ELEMENT))
            }
        };
        Ok(counts.iter().zip(each).map(|(count, each)| count.max(0.0) * each.max(0.0)).sum())
    }

    fn each(&self, place: usize, measure: fn(&ArrayRef) -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        Ok(measure(&self.values[place])?.into_iter().cycle().take(self.rows).collect())
    }

    fn texts(&self) -> Result<Vec<ArrayRef>> {
        self.values.iter().map(|values| Ok(cast(values, &DataType::Utf8View)?)).collect()
    }

    fn growth_by_replacing(&self) -> Result<f64> {
        let texts = self.texts()?;
        let growth = (0..self.rows).filter_map(|row| {
            let [text, old, new] = [0, 1, 2].map(|place| text_at(&texts, place, row));
            let each = new?.len().checked_sub(old?.len()).filter(|&each| each > 0)?;
            Some(text?.matches(old?).count() as f64 * each as f64)
        });
        Ok(growth.sum())
    }

    /// Matches are counted only if one at every byte would be too many.
    fn growth_by_matching(&self) -> Result<f64> {
        let texts = self.texts()?;
        let growth = |row: usize, matches: &mut dyn FnMut(&str, &str) -> Option<usize>| {
            let (text, new) = (text_at(&texts, 0, row)?, text_at(&texts, 2, row)?);
            let flags = text_at(&texts, 3, row).unwrap_or_default();
            let count = if flags.contains('g') { matches(text, flags)? } else { 1 };
            // Each reference to a group can copy all that was matched.
            let copies = new.matches(['\\', '$']).count().saturating_sub(1);
            Some(count as f64 * new.len() as f64 + copies as f64 * text.len() as f64)
        };
        let at_most: f64 = (0..self.rows).filter_map(|row| growth(row, &mut |text, _| Some(text.len() + 1))).sum();
        if at_most <= LARGEST_RESULT {
            return Ok(at_most);
        }
        let mut compiled: Option<Regex> = None;
        let exactly = (0..self.rows).filter_map(|row| {
            growth(row, &mut |text, flags| {
                let pattern = format!("(?{}:{})", flags.replace('g', ""), text_at(&texts, 1, row)?);
                if compiled.as_ref().is_none_or(|regex| regex.as_str() != pattern) {
                    compiled = Regex::new(&pattern).ok();
                }
                Some(compiled.as_ref()?.find_iter(text).count())
            })
        });
        Ok(exactly.sum())
    }
}

fn text_at(texts: &[ArrayRef], place: usize, row: usize) -> Option<&str> {
    let texts = texts.get(place)?.as_string_view();
    let row = row.min(texts.len().checked_sub(1)?);
    texts.is_valid(row).then(|| texts.value(row))
}

/// A number itself, a text's length, or a time or an interval in nanoseconds.
fn magnitudes(values: &ArrayRef) -> Result<Vec<f64>> {
    const DAY: f64 = 86_400e9;
    // A cast to nanoseconds would lose the times that lie furthest apart.
    let ticks_of = |nanos: f64| Ok(magnitudes(&cast(values, &DataType::Int64)?)?.iter().map(|it| it * nanos).collect());
    let values = match values.data_type() {
        text if text.is_string() || text.is_binary() => length(values)?,
        DataType::Date32 => return ticks_of(DAY),
        DataType::Timestamp(TimeUnit::Second, _) => return ticks_of(1e9),
        DataType::Date64 | DataType::Timestamp(TimeUnit::Millisecond, _) => return ticks_of(1e6),
        DataType::Timestamp(TimeUnit::Microsecond, _) => return ticks_of(1e3),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => return ticks_of(1.0),
        DataType::Interval(_) => {
            let intervals =
                values.as_primitive_opt::<IntervalMonthDayNanoType>().into_iter().flat_map(|it| it.values());
            return Ok(intervals
                .map(|step| (f64::from(step.months) * 28.0 + f64::from(step.days)) * DAY + step.nanoseconds as f64)
                .collect());
        }
        _ => values.clone(),
    };
    let numbers = cast(&values, &DataType::Float64)?;
    Ok(numbers.as_primitive::<Float64Type>().iter().map(|number| number.unwrap_or(0.0)).collect())
}

/// The bytes that each value takes, with all that is inside it.
fn sizes(values: &ArrayRef) -> Result<Vec<f64>> {
    let totals = |lists: &mut dyn Iterator<Item = Option<ArrayRef>>| -> Result<Vec<f64>> {
        lists.map(|items| items.map_or(Ok(0.0), |items| Ok(sizes(&items)?.iter().sum()))).collect()
    };
    let inside = match values.data_type() {
        text if text.is_string() || text.is_binary() => magnitudes(values)?,
        DataType::List(_) => totals(&mut values.as_list::<i32>().iter())?,
        DataType::LargeList(_) => totals(&mut values.as_list::<i64>().iter())?,
        DataType::FixedSizeList(..) => totals(&mut values.as_fixed_size_list().iter())?,
        DataType::Map(..) => totals(&mut values.as_map().iter().map(|entries| Some(Arc::new(entries?) as ArrayRef)))?,
        DataType::Struct(_) => {
            let fields = values.as_struct().columns().iter().map(sizes).collect::<Result<Vec<_>>>()?;
            (0..values.len()).map(|row| fields.iter().map(|field| field[row]).sum()).collect()
        }
        _ => vec![0.0; values.len()],
    };
    Ok(inside.into_iter().map(|size| size + ELEMENT).collect())
}
