use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::*;
use insta::assert_snapshot;

use crate::*;

/// The JSON of each value, with spaces between.
fn json(values: impl Array + 'static) -> String {
    let text = print(Format::Json, PIPE, &batch([("v", array(values))]));
    text.lines().map(|line| &line[r#"{"v":"#.len()..line.len() - 1]).collect::<Vec<_>>().join(" ")
}

#[test]
fn integers_and_decimals_are_exact() {
    let decimals =
        |values: Vec<i128>, scale| Decimal128Array::from(values).with_precision_and_scale(38, scale).unwrap();
    assert_snapshot!(json(UInt64Array::from(vec![Some(u64::MAX), None])), @"18446744073709551615 null");
    assert_snapshot!(json(decimals(vec![10i128.pow(38) - 1, 0, -5], 0)), @"99999999999999999999999999999999999999 0 -5");
    assert_snapshot!(json(decimals(vec![12_345, 123, -5, 0], 3)), @"12.345 0.123 -0.005 0.000");
    assert_snapshot!(json(decimals(vec![-12, 0], -2)), @"-1200 0");
    let wide = Decimal256Array::from(vec![i256::from_parts(0, 1)]).with_precision_and_scale(76, 2).unwrap();
    assert_snapshot!(json(wide), @"3402823669209384634633746074317682114.56");
}

#[test]
fn floats_are_short_and_never_pass_for_null() {
    let floats = Float64Array::from(vec![0.1, 3.0, 1e300, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
    assert_snapshot!(json(floats), @r#"0.1 3.0 1e300 "NaN" "Infinity" "-Infinity""#);
    assert_snapshot!(json(Float32Array::from(vec![0.1])), @"0.1");
}

#[test]
fn instants_are_in_utc_whatever_their_unit_and_zone() {
    let zoned = TimestampMillisecondArray::from(vec![951_782_400_250, -1]).with_timezone("+09:00");
    assert_snapshot!(json(zoned), @r#""2000-02-29T00:00:00.25Z" "1969-12-31T23:59:59.999Z""#);
    assert_snapshot!(json(TimestampMicrosecondArray::from(vec![10])), @r#""1970-01-01T00:00:00.00001Z""#);
    let extremes = TimestampSecondArray::from(vec![i64::MAX, i64::MIN]);
    assert_snapshot!(json(extremes), @r#""+292277026596-12-04T15:30:07Z" "-292277022657-01-27T08:29:52Z""#);
}

#[test]
fn dates_times_and_spans_are_readable() {
    assert_snapshot!(json(Date32Array::from(vec![0, -719_162])), @r#""1970-01-01" "0001-01-01""#);
    assert_snapshot!(json(Date64Array::from(vec![-86_400_000])), @r#""1969-12-31""#);
    assert_snapshot!(json(Time64NanosecondArray::from(vec![32_700_250_000_000])), @r#""09:05:00.25""#);
    let spans = DurationMillisecondArray::from(vec![0, 250, 60_000, -93_784_500, i64::MIN]);
    assert_snapshot!(json(spans), @r#""0s" "0.25s" "1m" "-26h3m4.5s" "-2562047788015h12m55.808s""#);
    let intervals = [(14, 3, -14_400_000_000_000), (0, 7, 0), (-1, 0, 0), (0, 0, 0)];
    let intervals = intervals.map(|(months, days, nanos)| IntervalMonthDayNano::new(months, days, nanos));
    assert_snapshot!(json(IntervalMonthDayNanoArray::from(intervals.to_vec())), @r#""1y2mo 3d -4h" "7d" "-1mo" "0s""#);
    assert_snapshot!(json(IntervalDayTimeArray::from(vec![IntervalDayTime::new(1, 1500)])), @r#""1d 1.5s""#);
}

#[test]
fn bytes_are_hex() {
    assert_snapshot!(json(BinaryArray::from(vec![&b"\x00\xffA"[..], b""])), @r#""00ff41" """#);
}

#[test]
fn every_kind_of_list_is_an_array_also_when_sliced() {
    let lists = [Some(vec![Some(0), Some(0)]), Some(vec![Some(1), None]), None, Some(vec![Some(3), Some(4)])];
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(lists);
    let item = Arc::new(Field::new_list_field(DataType::Int64, true));
    let kinds = [DataType::List, DataType::LargeList, DataType::ListView, |item| DataType::FixedSizeList(item, 2)];
    for kind in kinds.map(|kind| kind(item.clone())) {
        assert_eq!(json(cast(&lists, &kind).unwrap().slice(1, 3)), "[1,null] null [3,4]", "{kind}");
    }
    let csv = print(Format::Csv, PIPE, &batch([("v", array(lists.slice(1, 2)))]));
    assert_eq!(csv, "v\n\"[1,null]\"\n\n");
}

#[test]
fn structs_and_maps_are_objects() {
    let fields = batch([("ok", array(BooleanArray::from(vec![true]))), ("no\"thing", array(NullArray::new(1)))]);
    assert_snapshot!(json(StructArray::from(fields)), @r#"{"ok":true,"no\"thing":null}"#);
    let mut maps = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    maps.keys().append_slice(&[200, 404]);
    maps.values().extend([Some("ok"), None]);
    maps.append(true).unwrap();
    maps.append(true).unwrap();
    assert_snapshot!(json(maps.finish()), @r#"{"200":"ok","404":null} {}"#);
}

#[test]
fn dictionaries_runs_and_unions_show_their_values() {
    let words = [Some("a"), Some("a"), None, Some("b")];
    assert_snapshot!(json(DictionaryArray::<Int8Type>::from_iter(words)), @r#""a" "a" null "b""#);
    assert_snapshot!(json(DictionaryArray::<Int8Type>::from_iter([None::<&str>])), @"null");
    assert_snapshot!(json(RunArray::<Int32Type>::from_iter(words).slice(1, 3)), @r#""a" null "b""#);
    let mut union = UnionBuilder::new_dense();
    union.append::<Int32Type>("integer", 1).unwrap();
    union.append::<Float64Type>("float", 2.5).unwrap();
    union.append_null::<Int32Type>("integer").unwrap();
    assert_snapshot!(json(union.build().unwrap()), @"1 2.5 null");
}
