//! JSON output, read back by another library, gives the values that went in.

use arrow::array::*;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::*;

fn text() -> impl Strategy<Value = String> {
    let awkward = prop::sample::select(vec!['"', '\\', '\n', '\0', '\x1b', '\x7f', '\u{9b}', '\u{202e}', '𝄞']);
    vec(prop_oneof![any::<char>(), awkward, Just('a')], 0..40).prop_map(String::from_iter)
}

fn read_back(format: Format, terminal: bool, rows: &RecordBatch) -> Vec<Value> {
    let text = print(format, Style { colour: false, terminal }, rows);
    text.split_terminator('\n').map(|line| serde_json::from_str(line).unwrap()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn rows_read_back(
        name in text(),
        terminal: bool,
        rows in vec((option::of(text()), any::<Option<i64>>(), any::<f64>(), any::<i64>(), vec(option::of(text()), 0..3)), 0..8),
    ) {
        let name = format!("_{name}");
        let mut lists = ListBuilder::new(StringBuilder::new());
        lists.extend(rows.iter().map(|row| Some(row.4.clone())));
        let columns = batch([
            (name.as_str(), array(rows.iter().map(|row| row.0.clone()).collect::<StringViewArray>())),
            ("integer", array(rows.iter().map(|row| row.1).collect::<Int64Array>())),
            ("float", array(Float64Array::from_iter_values(rows.iter().map(|row| row.2)))),
            ("time", array(TimestampNanosecondArray::from_iter_values(rows.iter().map(|row| row.3)))),
            ("list", array(lists.finish())),
        ]);
        let expected: Vec<_> = rows.iter().map(|(text, integer, float, nanos, list)| {
            let time = jiff::Timestamp::from_nanosecond((*nanos).into()).unwrap().to_string();
            json!({&name: text, "integer": integer, "float": float, "time": time, "list": list})
        }).collect();
        prop_assert_eq!(&read_back(Format::Json, terminal, &columns), &expected);
        prop_assert_eq!(&read_back(Format::Frames, terminal, &columns)[0]["rows"], &json!(expected));
    }

    #[test]
    fn embedded_json_reads_back_whole_or_cut(key in text(), item in text(), cut in 0..120usize, terminal: bool) {
        let value = json!({key: [item, 1.5, null]});
        let whole = value.to_string();
        let cut = &whole[..whole.floor_char_boundary(cut.min(whole.len() - 1))];
        let rows = read_back(Format::Json, terminal, &json_column(vec![&whole, cut]));
        prop_assert_eq!(rows, [json!({"v": value}), json!({"v": cut})]);
    }

    #[test]
    fn neighbouring_instants_keep_their_own_dates(start in -62_000_000_000..250_000_000_000i64, step in 0..100_000i64) {
        let seconds = [0, 1, 2, 0].map(|steps| start + steps * step);
        let rows = batch([("t", array(TimestampSecondArray::from(seconds.to_vec())))]);
        let expected = seconds.map(|second| json!({"t": jiff::Timestamp::from_second(second).unwrap().to_string()}));
        prop_assert_eq!(read_back(Format::Json, false, &rows), expected);
    }
}
