use headwater_model::Column;
use headwater_model::ColumnType::{self, *};
use serde_json::json;

use crate::harness::{Input, unfit};

fn values(values: &[&str]) -> Input {
    Input::of(values.iter().map(|value| format!("{{\"v\":{value}}}\n")).collect::<String>())
}

#[test]
fn the_narrowest_type_that_loses_nothing_is_found() {
    let cases: [(&[&str], ColumnType); 12] = [
        (&["null"], Unknown),
        (&["true", "null"], Boolean),
        (&["200", "\"200\"", "\"\""], Integer),
        (&["\"200\""], Text),
        (&["7", "\"007\""], Text),
        (&["3", "3.5"], Float),
        (&["1", "18446744073709551615"], WideInteger),
        (&["123456789012345678901234567890"], WideInteger),
        (&["1234567890123456789012345678901234567890"], Text),
        (&["[]", "{}"], Json),
        (&["{}", "1"], Text),
        (&["true", "1"], Text),
    ];
    for (written, kind) in cases {
        assert_eq!(values(written).open().shape().column("v").unwrap().kind, kind, "{written:?}");
        values(written).select("v").clean();
    }
}

#[test]
fn long_integers_are_exact() {
    assert_eq!(values(&["9007199254740993", "-12"]).select("v").clean(), json!([[9_007_199_254_740_993i64], [-12]]));
    assert_eq!(values(&["18446744073709551615"]).select("v").clean(), json!([["18446744073709551615"]]));
}

#[test]
fn a_value_that_does_not_fit_is_null_and_names_a_type_that_holds_it() {
    let cases = [
        (Integer, "3.5", Float),
        (Integer, "\"3.5\"", Float),
        (Integer, "9223372036854775808", WideInteger),
        (Integer, "\"007\"", Text),
        (Float, "9007199254740993", Text),
        (Boolean, "1", Text),
        (Timestamp, "5", Text),
        (Json, "\"x\"", Text),
        (Unknown, "\"\"", Text),
        (Unknown, "[1]", Json),
    ];
    for (kind, value, wider) in cases {
        let input = values(&["null", value]);
        let answer = input.select_as(&[Column::found("v", kind)]);
        assert_eq!((&answer.rows, answer.wider()), (&json!([[null], [null]]), vec![("v", wider)]), "{value}");
        assert_eq!(answer.sighting(&unfit("v", kind)), (1, 2));
        assert!(!input.select_as(&[Column::found("v", wider)]).clean()[1][0].is_null());
    }
}

#[test]
fn a_fixed_type_takes_what_it_can_and_never_widens() {
    let answer = values(&["\"007\"", "3.0", "3.5", "\"x\""]).declaring(&[("V", Integer)]).select("*");
    assert_eq!((&answer.rows, answer.wider()), (&json!([[7], [3], [null], [null]]), vec![]));
    assert_eq!(answer.sighting(&unfit("V", Integer)), (2, 3));
}

#[test]
fn every_format_gives_any_column_as_any_type() {
    let access = "c - - [02/Mar/2026:09:00:00 +0000] \"GET /\" 200 1";
    for (text, name) in [("{\"n\":200}", "n"), ("n,m\n200,1", "n"), (access, "status"), ("200", "line")] {
        let mut columns = [Integer, WideInteger, Float, Text].map(|kind| Column::found(name, kind)).to_vec();
        columns.extend([Unknown, Boolean, Timestamp, Json, Text].map(|kind| Column::found("absent", kind)));
        let row = json!([200, "200", 200.0, "200", null, null, null, null, null]);
        assert_eq!(Input::of(text).select_as(&columns).clean(), json!([row]), "{text}");
    }
}

#[test]
fn hidden_columns_tell_where_a_row_is_from() {
    let input = Input::of("{\"n\": 1, \"_host\": \"other\"}\r\n");
    let row = json!(["web-1", input.path("a"), "{\"n\": 1, \"_host\": \"other\"}", null]);
    assert_eq!(input.select("_host _file _raw _time").clean(), json!([row]));
    assert_eq!(input.columns(), "n BIGINT");
}

#[test]
fn declared_columns_are_the_only_visible_ones() {
    let input = Input::of(r#"{"ts":"2026-03-02T09:00:00Z","n":1,"s":"x"}"#).declaring(&[("n", Float)]);
    assert!(!input.open().shape().open);
    assert_eq!(input.select("*").clean(), json!([[1.0]]));
    assert_eq!(input.select("_time").clean(), json!([["2026-03-02T09:00:00Z"]]));
}
