//! Functions that make as much as an argument tells them to. One call could otherwise take all of a host's memory.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion_common::{Result, exec_err};
use datafusion_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};

pub(super) const NAMES: &[&str] =
    &["repeat", "replace", "lpad", "rpad", "array_repeat", "array_resize", "range", "generate_series"];

/// The most that one of them may make for one train of rows.
const LARGEST_RESULT: f64 = (16 << 20) as f64;
const ELEMENT: f64 = 16.0;

pub(super) fn invoke(function: &ScalarUDF, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    check_size(function.name(), &call)?;
    if let ("lpad" | "rpad", Some(ColumnarValue::Array(lengths))) = (function.name(), call.args.get_mut(1))
        && let Some(signed) = lengths.as_primitive_opt::<Int64Type>()
    {
        // DataFusion takes a negative length in a column for an enormous one.
        *lengths = Arc::new(signed.unary::<_, Int64Type>(|length| length.max(0)));
    }
    function.invoke_with_args(call)
}

fn check_size(name: &str, call: &ScalarFunctionArgs) -> Result<()> {
    let argument = |place| numbers(call, place);
    let bytes: f64 = match (name, call.args.len()) {
        ("repeat", _) => argument(0)?.iter().zip(argument(1)?).map(|(length, times)| length * times.max(0.0)).sum(),
        ("replace", _) => growth_by_replacing(call)?,
        ("lpad" | "rpad", _) => argument(1)?.iter().map(|length| length.max(0.0)).sum(),
        ("array_repeat" | "array_resize", _) => argument(1)?.iter().map(|length| length.max(0.0) * ELEMENT).sum(),
        (_, 1) => argument(0)?.iter().map(|end| end.max(0.0) * ELEMENT).sum(),
        (_, arguments) => {
            let steps = if arguments > 2 { argument(2)? } else { vec![1.0; call.number_rows] };
            let spans = argument(0)?.into_iter().zip(argument(1)?).map(|(start, end)| end - start);
            spans.zip(steps).filter(|&(_, step)| step != 0.0).map(|(span, step)| (span / step).max(0.0) * ELEMENT).sum()
        }
    };
    if bytes > LARGEST_RESULT {
        return exec_err!("{name} would make {:.0}MiB at once, and the limit is 16MiB", bytes / f64::from(1 << 20));
    }
    Ok(())
}

fn growth_by_replacing(call: &ScalarFunctionArgs) -> Result<f64> {
    let text =
        |place: usize| -> Result<_> { Ok(cast(&call.args[place].to_array(call.number_rows)?, &DataType::Utf8View)?) };
    let (texts, olds, news) = (text(0)?, text(1)?, text(2)?);
    let rows = texts.as_string_view().iter().zip(olds.as_string_view()).zip(news.as_string_view());
    let growth = rows.filter_map(|((text, old), new)| {
        let each = new?.len().checked_sub(old?.len()).filter(|&each| each > 0)?;
        Some(text?.matches(old?).count() as f64 * each as f64)
    });
    Ok(growth.sum())
}

/// An argument's magnitude in each row: a number itself, a text's length, a time or an interval in nanoseconds.
fn numbers(call: &ScalarFunctionArgs, place: usize) -> Result<Vec<f64>> {
    const DAY: f64 = 86_400e9;
    let values = call.args[place].to_array(call.number_rows)?;
    let values = match values.data_type() {
        text if text.is_string() => arrow::compute::kernels::length::length(&values)?,
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
            let nanos = cast(&cast(&values, &DataType::Timestamp(TimeUnit::Nanosecond, None))?, &DataType::Int64)?;
            return Ok(nanos.as_primitive::<Int64Type>().iter().map(|nanos| nanos.unwrap_or(0) as f64).collect());
        }
        DataType::Interval(_) => {
            let intervals =
                values.as_primitive_opt::<IntervalMonthDayNanoType>().into_iter().flat_map(|found| found.values());
            return Ok(intervals
                .map(|step| (f64::from(step.months) * 28.0 + f64::from(step.days)) * DAY + step.nanoseconds as f64)
                .collect());
        }
        _ => values,
    };
    Ok(cast(&values, &DataType::Float64)?
        .as_primitive::<Float64Type>()
        .iter()
        .map(|number| number.unwrap_or(0.0))
        .collect())
}
