use headwater_model::{Budget, ColumnType, Problem, ScanRequest, TimeRange, Timestamp};
use headwater_stream::Limits;
use serde_json::json;

use crate::harness::{Input, request, scan, unfit};

const NINE: &str = "2026-03-02T09:00:00Z";

fn times(values: &[&str]) -> Input {
    Input::of(values.iter().map(|value| format!("{{\"time\":\"{value}\"}}\n")).collect::<String>())
}

#[test]
fn the_usual_forms_need_no_declaring() {
    let forms = [
        NINE,
        "2026-03-02 11:00:00+02:00",
        "2026-03-02T03:00:00.000-0600",
        "2026-03-02 09:00:00,000",
        "2026-03-02 14:30:00 +0530 IST",
        "2026-03-02 10:00:00+01",
        "2026/03/02 09:00 UTC",
        "20260302T090000Z",
        "02/Mar/2026:10:00:00 +0100",
        "Mon, 02 Mar 2026 09:00:00 GMT",
        "March 2, 2026 9:00 AM",
        "2.3.2026 09:00",
        "Mon Mar  2 09:00:00 UTC 2026",
        "1772442000",
        "1772442000000",
        "1772442000000000",
        "1772442000000000000",
        "1.772442e9",
    ];
    for form in forms {
        assert_eq!(times(&[form; 9]).select("_time time").clean(), json!(vec![[NINE, NINE]; 9]), "{form}");
    }
    let fractions = Input::of("{\"time\":1772442000.123456789}\n{\"time\":1772442000250.5}").select("_time").clean();
    assert_eq!(fractions, json!([["2026-03-02T09:00:00.123456789Z"], ["2026-03-02T09:00:00.2505Z"]]));
}

#[test]
fn the_time_column_is_chosen_by_name_and_then_by_content() {
    let cases = [
        (json!({"seen": NINE, "@timestamp": NINE, "ts": NINE}), Some("@timestamp")),
        (json!({"time": 0.25, "seen": NINE, "left": NINE}), Some("seen")),
        (json!({"created_at": 1_772_442_000, "seen": NINE}), Some("created_at")),
        (json!({"born": "1990-01-02"}), Some("born")),
        (json!({"t": {"$date": NINE}}), Some("t.$date")),
        (json!({"_time": NINE}), Some("_time")),
        (json!({"ts": 3}), Some("ts")),
        (json!({"id": 1_772_442_000, "time": 12}), None),
    ];
    for (record, time) in cases {
        assert_eq!(Input::of(record.to_string()).open().shape().time.as_deref(), time, "{record}");
    }
    let input = Input::of(json!({"ts": 0, "Id": 1_772_442_000}).to_string()).with("time", "id");
    assert_eq!(input.select("_time ts").clean(), json!([[NINE, 0]]));
}

#[test]
fn a_bad_time_is_null_and_never_widens() {
    for bad in ["soon", "2026-02-30T09:00:00Z", "2026-03-02T09:00:61Z", "9999-01-01T00:00:00Z", "2026-03-02 09:00 EST"]
    {
        let answer = times(&[NINE, bad, NINE]).select("time _time");
        assert_eq!((&answer.rows[1], answer.wider()), (&json!([null, null]), vec![]), "{bad}");
        assert_eq!(answer.sighting(&unfit("time", ColumnType::Timestamp)), (1, 2));
    }
}

#[test]
fn each_time_without_a_zone_is_resolved_on_its_own() {
    let input = times(&["2026-01-15 12:00:00", "2026-07-15 12:00:00", NINE]).with("timezone", "Europe/Athens");
    assert_eq!(input.select("_time").clean(), json!([["2026-01-15T10:00:00Z"], ["2026-07-15T09:00:00Z"], [NINE]]));
    assert_eq!(input.open().assumed_zone().as_deref(), Some("Europe/Athens"));
    assert_eq!(times(&["2026-03-02 14:30"]).with("timezone", "+05:30").select("_time").clean(), json!([[NINE]]));
    assert_eq!(times(&[NINE]).open().assumed_zone(), None);
}

#[test]
fn file_order_settles_the_repeated_hour_on_any_number_of_threads() {
    let minutes = (110..180).chain(120..190).map(|at| format!("2025-10-26 {:02}:{:02}:00", at / 60, at % 60));
    let written: Vec<_> = minutes.collect();
    let input = times(&written.iter().map(String::as_str).collect::<Vec<_>>()).with("timezone", "Europe/Berlin");
    let first = 1_761_436_200; // 23:50 UTC
    let expected: Vec<_> = (0..140).map(|n| [Timestamp((first + 60 * n) * 1_000_000_000).to_string()]).collect();
    for (chunk, threads) in [(1 << 16, 1), (20, 4), (100, 3)] {
        let stream = input.open().with_limits(Limits { chunk, ..Limits::default() });
        assert_eq!(scan(&stream, &request(&stream, "_time"), threads).clean(), json!(expected));
    }
}

#[test]
fn an_ambiguous_day_and_month_is_a_message_for_a_query_that_needs_it() {
    let input = Input::of("day,n\n02/03/2026 09:00,1\n04/03/2026 09:00,2\n");
    let stream = input.open();
    let refusal = stream.scan(&request(&stream, "_time"), &Budget::new(1 << 24)).err().unwrap();
    assert!(refusal.is_mistake() && refusal.to_string().contains("'%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'"), "{refusal}");
    assert_eq!(input.select("n").clean(), json!([[1], [2]]));
    assert_eq!(input.with("time_format", "%d/%m/%Y %H:%M").select("day").clean()[0], json!([NINE]));
}

#[test]
fn one_telling_date_settles_the_order_for_all() {
    assert_eq!(times(&["02/03/2026 9:00", "13/03/2026 9:00"]).select("_time").clean()[0], json!([NINE]));
    assert_eq!(times(&["3/2/2026 9:00:00 AM", "3/13/2026 1:00:00 PM"]).select("_time").clean()[0], json!([NINE]));
}

#[test]
fn a_declared_format_is_the_only_one_for_the_time_column() {
    let answer = times(&["20260302", "20261302"]).with("time_format", "%Y%m%d").select("_time");
    assert_eq!(answer.rows, json!([["2026-03-02T00:00:00Z"], [null]]));
}

#[test]
fn a_range_of_times_filters_rows_and_counts_those_with_none() {
    let input =
        Input::of("{\"ts\":1,\"n\":1}\n{\"ts\":2,\"n\":2}\n{\"n\":0}\n{\"ts\":3,\"n\":3}\n{\"ts\":4,\"n\":4}\n");
    let stream = input.open();
    let times = TimeRange { since: Some(Timestamp(2_000_000_000)), until: Some(Timestamp(4_000_000_000)) };
    let answer = scan(&stream, &ScanRequest { times, ..request(&stream, "n") }, 1);
    assert_eq!((&answer.rows, answer.sighting(&Problem::Untimed)), (&json!([[2], [3]]), (1, 3)));
    let stream = Input::of("one\ntwo\n").open();
    let answer = scan(&stream, &ScanRequest { times, ..request(&stream, "_time") }, 1);
    assert_eq!((answer.len(), answer.sighting(&Problem::Untimed)), (0, (2, 1)));
}

#[test]
fn numbers_that_may_count_a_spreadsheets_days_are_a_message() {
    let input = Input::of("ts,n\n46083.375,1\n");
    let stream = input.open();
    let refusal = stream.scan(&request(&stream, "_time"), &Budget::new(1 << 24)).err().unwrap();
    assert!(refusal.to_string().contains("time_format = 'spreadsheet' or '%s'"), "{refusal}");
    assert_eq!(input.with("time_format", "spreadsheet").select("ts").clean(), json!([[NINE]]));
}
