use headwater_model::ColumnType::*;
use headwater_model::{Column, Problem};
use serde_json::json;

use crate::harness::{Input, numbered, numbers, unfit};

#[test]
fn a_name_descends_and_else_means_a_dotted_key() {
    let input = Input::of(concat!(
        r#"{"user":{"id":1,"geo":{"x.y":2}},"http.status":200}"#,
        "\n",
        r#"{"user.id":3,"user":{"id":4},"http":{"status":500}}"#,
        "\n",
        r#"{"user.id":5,"user":{}}"#,
    ));
    let rows = input.select("user.id user.geo.x.y http.status user").clean();
    let first = r#"{"id":1,"geo":{"x.y":2}}"#;
    assert_eq!(rows, json!([[1, 2, 200, first], [4, null, 500, r#"{"id":4}"#], [5, null, null, "{}"]]));
    assert!(input.open().shape().column("user.geo").is_some_and(|column| column.hidden && column.kind == Json));
}

#[test]
fn a_key_is_not_found_in_strings_or_in_other_objects() {
    let line = r#"{"a": {"n": 1}, "s": "\"n\": 2", "n": 3, "z": [{"n": 4}], "x\"n": 5, "nn": 6}"#;
    assert_eq!(Input::of(line).select("n").clean(), json!([[3]]));
}

#[test]
fn the_last_duplicate_wins_however_it_is_written() {
    for line in [r#"{"n":1,"n":2}"#, r#"{"n":"x", "n" : 2}"#, r#"{"n":1,"\u006e":2}"#, r#"{"\u006e":1,"n":2}"#] {
        assert_eq!(Input::of(line).select("n").clean(), json!([[2]]), "{line}");
    }
    let input = Input::of("{\"a\":{\"b\":1,\"b\":2}}\n{\"a\":{\"b\":3},\"a\":{}}\n");
    assert_eq!(input.select("a.b").clean(), json!([[2], [null]]));
}

#[test]
fn keys_that_differ_in_case_are_two_columns() {
    assert_eq!(Input::of(r#"{"id":1,"Id":2}"#).select("Id id").clean(), json!([[2, 1]]));
    assert_eq!(Input::of("{\"id\":null}\n{\"Id\":2}").select("id").clean(), json!([[null], [null]]));
}

#[test]
fn escapes_are_decoded_and_bad_ones_cost_no_row() {
    let line = r#"{"s":"\"\\\/\n\u00e9\ud83d\ude00 \ud83d \x22 \u12"}"#;
    assert_eq!(Input::of(line).select("s").clean(), json!([["\"\\/\né😀 \u{fffd} \\x22 \\u12"]]));
}

#[test]
fn a_malformed_line_is_the_same_whatever_is_asked() {
    let too_deep = format!("{{\"n\":{}{}}}", "[".repeat(64), "]".repeat(64));
    let bad = [r#"{"n":1,"cut"#, r#"{"n":1"#, r#"{"n":[1}}"#, r#"{"n":1}}"#, r#"{"n":1} x"#, r#"x {"n":1}"#];
    let more = [r#"{"n":1}{"n":2}"#, "{'n': 1}", r#"{"n":1,m:2}"#, "{n}", "[1]", "7", &too_deep];
    for line in bad.into_iter().chain(more) {
        let input = Input::of(format!("{}\n{line}\n{}", numbered(0..20), numbered(20..30)));
        for names in ["", "other", "*", "n"] {
            let answer = input.select(names);
            assert_eq!((answer.len(), answer.sighting(&Problem::Malformed)), (30, (1, 22)), "{line} {names}");
            assert_eq!((answer.tally.records, answer.too_narrow), (31, false));
        }
    }
}

#[test]
fn a_row_takes_nothing_from_the_malformed_line_before_it() {
    assert_eq!(Input::of("{\"n\":1}\n{\"n\":2,\n{}\n{\"n\":3}").select("n").rows, json!([[1], [null], [3]]));
}

#[test]
fn arrays_and_pretty_printed_objects_read_as_lines_do() {
    let records = [json!({"n": 1, "o": {"s": "} {"}}), json!({"n": 2, "o": {"s": [{}]}})];
    let pretty = records.clone().map(|record| format!("{record:#}"));
    let array = json!(records);
    let run_together = records.map(|record| record.to_string()).concat();
    for text in [format!("{array}"), format!("{array:#}").replace('\n', "\r\n"), pretty.join("\n"), run_together] {
        assert_eq!(
            Input::of(&text).select("*").clean(),
            json!([[1, r#"{"s":"} {"}"#], [2, r#"{"s":[{}]}"#]]),
            "{text}"
        );
    }
}

#[test]
fn a_broken_document_costs_only_itself() {
    let answer =
        Input::of("{\n \"n\": 0\n}\n{\n \"n\": 9\n{\n \"n\": 1\n}\n{\n \"s\": \"torn,\n \"n\": 9\n}\n").select("n");
    assert_eq!((&answer.rows, answer.sighting(&Problem::Malformed)), (&numbers(0..2), (2, 4)));
    let answer = Input::of(r#"[{"n":0},null,{"n":1}]"#).select("n");
    assert_eq!((&answer.rows, answer.sighting(&Problem::Malformed)), (&numbers(0..2), (1, 1)));
    assert_eq!(Input::of("// a comment\n[\n{\"n\":0}\n]").select("n").rows, numbers(0..1));
}

/// Puts a line where no sample sees it.
fn unsampled(line: &str) -> Input {
    Input::of(crate::harness::gzip(format!("{}{line}\n", numbered(0..9000))))
}

#[test]
fn a_late_key_is_reported_as_it_is_spelled() {
    let input = unsampled(r#"{"Error":"late","req":{"ID":7}}"#);
    let answer = input.select("error REQ.id");
    assert_eq!(answer.wider(), [("Error", Text), ("req.ID", Integer)]);
    assert_eq!(answer.sighting(&unfit("error", Unknown)), (1, 9001));
    assert_eq!(input.select("Error").wider(), [("Error", Text)]);
    let rows = input.select_as(&[Column::found("Error", Text), Column::found("req.ID", Integer)]).clean();
    assert_eq!(rows[9000], json!(["late", 7]));
}

#[test]
fn a_star_reports_the_keys_that_it_would_miss() {
    let input = unsampled(r#"{"n":1,"extra":0.5,"none":null,"_host":"x"}"#);
    assert_eq!(input.select("*").wider(), [("extra", Float), ("none", Unknown)]);
    assert_eq!(input.select("n").wider(), []);
    let keys: String = (0..3000).map(|key| format!("{{\"k{key}\":1}}\n")).collect();
    assert_eq!(unsampled(&keys).select("*").wider().len(), 1000);
}

#[test]
fn a_json_column_holds_only_valid_json() {
    let answer = Input::of("{\"o\":[1]}\n{\"o\":[1,,]}").select("o");
    assert_eq!((&answer.rows, answer.wider()), (&json!([["[1]"], [null]]), vec![("o", Text)]));
    let input = Input::of("{\"o\":\"a\\\"\"}\n{\"o\":2}").declaring(&[("o", Json)]);
    assert_eq!(input.select("o").clean(), json!([["\"a\\\"\""], ["2"]]));
}
