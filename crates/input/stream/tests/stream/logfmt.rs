use headwater_model::{ColumnType, Problem};
use serde_json::json;

use crate::harness::Input;

#[test]
fn keys_are_columns_with_types_and_a_time() {
    let input = Input::of("ts=2026-03-02T09:00:00Z ok=true took=3 id=007\nts=2026-03-02T09:00:01Z took=4.5 id=8\r\n");
    assert_eq!(input.columns(), "ts TIMESTAMP, ok BOOLEAN, took DOUBLE, id TEXT");
    let rows = json!([["2026-03-02T09:00:00Z", true, 3.0, "007"], ["2026-03-02T09:00:01Z", null, 4.5, "8"]]);
    assert_eq!(input.select_every_way("_time ok took id").clean(), rows);
}

#[test]
fn a_pair_splits_at_its_first_equals_sign_and_a_bad_one_costs_no_other() {
    let cases = [
        ("a=/x?b=c&d==", "/x?b=c&d=="),
        ("a=", ""),
        (r#"a="""#, ""),
        ("a", "true"),
        (r#"a="x b=y""#, "x b=y"),
        (r#"a="two \"words\"\n\u00e9\\""#, "two \"words\"\né\\"),
        (r#"a="x=""#, "x="),
        (r#"a=5""#, "5\""),
        (r#"a="open"#, "\"open"),
        (r#"a="open c="shut""#, "\"open"),
        (r#"a="un"escaped\t""#, "un\"escaped\t"),
        (r#"=5 "stray ="" a=x"#, "x"),
        ("a=first\ta=last", "last"),
    ];
    for (pair, value) in cases {
        let input = Input::of(format!("m=1 {pair} n=2\nm=1 n=2 {pair}\r\na=text m=3")).with("format", "logfmt");
        let rows = json!([[1, value, null, 2], [1, value, null, 2], [3, "text", null, null]]);
        assert_eq!(input.select("m a b n").clean(), rows, "{pair}");
    }
}

#[test]
fn a_line_with_no_pair_is_malformed_and_lends_nothing_to_the_next() {
    let input = Input::of("a=1 b=2\npanic: b is gone\n\na=3 c=4\n");
    let answer = input.select_every_way("*");
    assert_eq!((&answer.rows, answer.wider()), (&json!([[1, 2, null], [3, null, 4]]), vec![]));
    assert_eq!((answer.sighting(&Problem::Malformed), answer.tally.records), ((1, 2), 3));
}

#[test]
fn a_late_key_is_reported_as_it_is_spelled() {
    let filler = "n=1 pad=x\n".repeat(20_000);
    let input = Input::of(format!("{filler}n=2 Late=0.5\n{}", filler.repeat(4)));
    assert_eq!(input.columns(), "n BIGINT, pad TEXT");
    assert_eq!(input.select("late").wider(), [("Late", ColumnType::Float)]);
    assert_eq!(input.select("*").wider(), [("Late", ColumnType::Float)]);
}

#[test]
fn keys_that_differ_in_case_are_two_columns() {
    assert_eq!(Input::of("id=1 Id=2\nId=3 x=4\n").select("id Id").clean(), json!([[1, 2], [null, 3]]));
}
