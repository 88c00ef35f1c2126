use headwater_model::Problem;
use serde_json::json;

use crate::harness::Input;

#[test]
fn named_groups_are_typed_columns_and_a_line_that_does_not_match_is_malformed() {
    let input = Input::of("1772442000 é took 3ms\r\nno\n> 1772442001 b took 4.5ms (slow)\n")
        .with("pattern", r"(?<ts>\d+) (?P<who>\w+) (took) (?<ms>[\d.]+)ms(?: \((?<note>.*)\))?$");
    assert_eq!(input.columns(), "ts TIMESTAMP, who TEXT, ms DOUBLE, note TEXT");
    let answer = input.select_every_way("*");
    assert_eq!(
        answer.rows,
        json!([["2026-03-02T09:00:00Z", "é", 3.0, null], ["2026-03-02T09:00:01Z", "b", 4.5, "slow"]])
    );
    assert_eq!(answer.sighting(&Problem::Malformed), (1, 2));
    assert_eq!(input.select("").sighting(&Problem::Malformed), (1, 2));
}

#[test]
fn a_group_can_hold_a_time_with_no_year() {
    let input = Input::of("Dec 31 09:00:00|Jan  5 10:00:00\n").written_at("2026-01-01T00:00:00Z");
    let answer = input.with("pattern", r"(?<time>.*)\|(?<due>.*)").select("*");
    assert_eq!(answer.clean(), json!([["2025-12-31T09:00:00Z", "Jan  5 10:00:00"]]));
}
