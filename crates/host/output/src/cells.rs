//! An encoder for each of Arrow's types.

use std::io::Write;

use arrow::array::{Array, ArrayAccessor, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::*;
use headwater_model::holds_json;

use crate::clock::{Calendar, NANOS_PER_SECOND, write_date, write_duration, write_interval, write_time};
use crate::embedded::is_embeddable;
use crate::escape::{Dialect, write_valid_json};
use crate::nested;
use crate::number::{place_point, write_float, write_hex, write_integer};

/// Appends the value of a row that is not NULL.
pub(crate) type Encoder<'a> = Box<dyn FnMut(usize, &mut Vec<u8>) + 'a>;

/// One column of a batch as text. Its type is looked at once, so that a cell costs one indirect call.
pub(crate) struct Cells<'a> {
    nulls: Option<NullBuffer>,
    null: &'static [u8],
    encode: Encoder<'a>,
}

impl<'a> Cells<'a> {
    pub(crate) fn new(field: &Field, array: &'a dyn Array, dialect: Dialect) -> Self {
        Self { nulls: array.logical_nulls(), null: dialect.null(), encode: encoder(field, array, dialect) }
    }

    #[inline]
    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline]
    pub(crate) fn write(&mut self, row: usize, out: &mut Vec<u8>) {
        if self.is_null(row) { out.extend_from_slice(self.null) } else { (self.encode)(row, out) }
    }
}

fn encoder<'a>(field: &Field, array: &'a dyn Array, dialect: Dialect) -> Encoder<'a> {
    use DataType::*;
    use TimeUnit::*;
    const MILLIS: i64 = 1_000;
    const MICROS: i64 = 1_000_000;
    const NANOS: i64 = NANOS_PER_SECOND;
    match array.data_type() {
        Null => Box::new(move |_, out| out.extend_from_slice(dialect.null())),
        Boolean => {
            let array = array.as_boolean();
            Box::new(|row, out| out.extend_from_slice(if array.value(row) { b"true" } else { b"false" }))
        }
        Int8 => values::<Int8Type>(array, write_integer),
        Int16 => values::<Int16Type>(array, write_integer),
        Int32 => values::<Int32Type>(array, write_integer),
        Int64 => values::<Int64Type>(array, write_integer),
        UInt8 => values::<UInt8Type>(array, write_integer),
        UInt16 => values::<UInt16Type>(array, write_integer),
        UInt32 => values::<UInt32Type>(array, write_integer),
        UInt64 => values::<UInt64Type>(array, write_integer),
        Float16 => values::<Float16Type>(array, move |value, out| write_float(value.to_f32(), dialect, out)),
        Float32 => values::<Float32Type>(array, move |value, out| write_float(value, dialect, out)),
        Float64 => values::<Float64Type>(array, move |value, out| write_float(value, dialect, out)),
        Decimal32(_, scale) => decimals::<Decimal32Type>(array, *scale, write_integer),
        Decimal64(_, scale) => decimals::<Decimal64Type>(array, *scale, write_integer),
        Decimal128(_, scale) => decimals::<Decimal128Type>(array, *scale, write_integer),
        // Writing to a vector cannot fail.
        Decimal256(_, scale) => decimals::<Decimal256Type>(array, *scale, |value, out| drop(write!(out, "{value}"))),

        Timestamp(Second, _) => instants::<TimestampSecondType, 1>(array, dialect),
        Timestamp(Millisecond, _) => instants::<TimestampMillisecondType, MILLIS>(array, dialect),
        Timestamp(Microsecond, _) => instants::<TimestampMicrosecondType, MICROS>(array, dialect),
        Timestamp(Nanosecond, _) => instants::<TimestampNanosecondType, NANOS>(array, dialect),
        Date32 => words::<Date32Type>(array, dialect, |day, out| write_date(day.into(), out)),
        Date64 => words::<Date64Type>(array, dialect, |millis, out| write_date(millis.div_euclid(86_400_000), out)),
        Time32(Second) => words::<Time32SecondType>(array, dialect, |t, out| write_time(t.into(), 1, out)),
        Time32(_) => words::<Time32MillisecondType>(array, dialect, |t, out| write_time(t.into(), MILLIS, out)),
        Time64(Microsecond) => words::<Time64MicrosecondType>(array, dialect, |t, out| write_time(t, MICROS, out)),
        Time64(_) => words::<Time64NanosecondType>(array, dialect, |t, out| write_time(t, NANOS, out)),
        Duration(Second) => durations::<DurationSecondType>(array, dialect, 1),
        Duration(Millisecond) => durations::<DurationMillisecondType>(array, dialect, MILLIS),
        Duration(Microsecond) => durations::<DurationMicrosecondType>(array, dialect, MICROS),
        Duration(Nanosecond) => durations::<DurationNanosecondType>(array, dialect, NANOS),
        Interval(IntervalUnit::YearMonth) => {
            words::<IntervalYearMonthType>(array, dialect, |months, out| write_interval(months, 0, 0, out))
        }
        Interval(IntervalUnit::DayTime) => words::<IntervalDayTimeType>(array, dialect, |span, out| {
            write_interval(0, span.days, i64::from(span.milliseconds) * (NANOS / MILLIS), out);
        }),
        Interval(IntervalUnit::MonthDayNano) => words::<IntervalMonthDayNanoType>(array, dialect, |span, out| {
            write_interval(span.months, span.days, span.nanoseconds, out);
        }),

        Utf8 => text(field, array.as_string::<i32>(), dialect),
        LargeUtf8 => text(field, array.as_string::<i64>(), dialect),
        Utf8View => text(field, array.as_string_view(), dialect),
        Binary => hex(array.as_binary::<i32>(), dialect),
        LargeBinary => hex(array.as_binary::<i64>(), dialect),
        BinaryView => hex(array.as_binary_view(), dialect),
        FixedSizeBinary(_) => hex(array.as_fixed_size_binary(), dialect),

        List(item) => nested::list(item, array.as_list::<i32>(), dialect),
        LargeList(item) => nested::list(item, array.as_list::<i64>(), dialect),
        ListView(item) => nested::list_view(item, array.as_list_view::<i32>(), dialect),
        LargeListView(item) => nested::list_view(item, array.as_list_view::<i64>(), dialect),
        FixedSizeList(item, _) => nested::fixed_list(item, array.as_fixed_size_list(), dialect),
        Struct(_) => nested::record(array.as_struct(), dialect),
        Map(..) => nested::map(array.as_map(), dialect),
        Dictionary(..) => nested::dictionary(field, array.as_any_dictionary(), dialect),
        Union(fields, _) => nested::union(fields, array.as_union(), dialect),
        RunEndEncoded(ends, _) => match ends.data_type() {
            Int16 => nested::runs(field, array.as_run::<Int16Type>(), dialect),
            Int32 => nested::runs(field, array.as_run::<Int32Type>(), dialect),
            _ => nested::runs(field, array.as_run::<Int64Type>(), dialect),
        },
    }
}

fn values<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    mut write: impl FnMut(T::Native, &mut Vec<u8>) + 'a,
) -> Encoder<'a> {
    let values: &[T::Native] = array.as_primitive::<T>().values();
    Box::new(move |row, out| write(values[row], out))
}

fn decimals<'a, T: DecimalType>(
    array: &'a dyn Array,
    scale: i8,
    write: impl Fn(T::Native, &mut Vec<u8>) + 'a,
) -> Encoder<'a> {
    values::<T>(array, move |value, out| {
        let start = out.len();
        write(value, out);
        place_point(start, scale, out);
    })
}

fn words<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    dialect: Dialect,
    mut write: impl FnMut(T::Native, &mut Vec<u8>) + 'a,
) -> Encoder<'a> {
    values::<T>(array, move |value, out| dialect.write_word(out, |out| write(value, out)))
}

/// Arrow counts from the epoch in UTC whatever the zone, so the zone plays no part.
fn instants<T: ArrowTimestampType, const TICKS_PER_SECOND: i64>(array: &dyn Array, dialect: Dialect) -> Encoder<'_> {
    let mut calendar = Calendar::default();
    words::<T>(array, dialect, move |ticks, out| calendar.write_instant::<TICKS_PER_SECOND>(ticks, out))
}

fn durations<T: ArrowPrimitiveType<Native = i64>>(array: &dyn Array, dialect: Dialect, per_second: i64) -> Encoder<'_> {
    words::<T>(array, dialect, move |ticks, out| write_duration(ticks, per_second, out))
}

fn text<'a>(field: &Field, array: impl ArrayAccessor<Item = &'a str> + 'a, dialect: Dialect) -> Encoder<'a> {
    match dialect {
        Dialect::Json { terminal } if holds_json(field) => Box::new(move |row, out| match array.value(row) {
            json if is_embeddable(json) => write_valid_json(json, terminal, out),
            other => dialect.write_text(other, out),
        }),
        _ => Box::new(move |row, out| dialect.write_text(array.value(row), out)),
    }
}

fn hex<'a>(array: impl ArrayAccessor<Item = &'a [u8]> + 'a, dialect: Dialect) -> Encoder<'a> {
    Box::new(move |row, out| match array.value(row) {
        [] => dialect.write_text("", out),
        bytes => dialect.write_word(out, |out| write_hex(bytes, out)),
    })
}
