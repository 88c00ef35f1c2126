use headwater_model::Budget;
use serde_json::json;

use crate::harness::{Input, request};

const NINE: &str = "2026-03-02T09:00:00Z";

#[test]
fn the_usual_libraries_are_recognised() {
    let cases = [
        ("2026-03-02 09:00:00,000 ERROR [main] a.B - it broke", Some("ERROR"), "[main] a.B - it broke"),
        ("2026-03-02 09:00:00.000 [pool 1] WARN  a.B - slow", Some("WARN"), "[pool 1] a.B - slow"),
        ("02 Mar 2026 09:00:00,000 INFO up", Some("INFO"), "up"),
        ("2026-03-02 09:00:00,000 - shop.db - CRITICAL - gone", Some("CRITICAL"), "shop.db - gone"),
        ("2026-03-02 09:00:00,000:DEBUG:root:x", Some("DEBUG"), "root:x"),
        ("[2026-03-02 09:00:00,000] ERROR in app: no", Some("ERROR"), "in app: no"),
        ("2026-03-02 09:00:00.000 | INFO     | m:f:1 - x", Some("INFO"), "m:f:1 - x"),
        ("2026-03-02T10:00:00.000+01:00  INFO 12 --- [main] a.App : up", Some("INFO"), "12 --- [main] a.App : up"),
        ("2026-03-02 10:00:00 +0100 INFO up", Some("INFO"), "up"),
        ("INFO  [main] 2026-03-02 09:00:00,000 A.java:1 - up", Some("INFO"), "[main] A.java:1 - up"),
        ("\x1b[2m2026-03-02 09:00:00\x1b[0;39m \x1b[32m INFO\x1b[0m up", Some("INFO"), "up"),
        ("[WARN] 2026-03-02 09:00:00 slow", Some("WARN"), "slow"),
        ("2026/03/02 09:00:00 error connecting to é", None, "error connecting to é"),
        ("2026/03/02 09:00:00 -12 degrees", None, "-12 degrees"),
        ("2026/03/02 09:00:00 [error] 12#12: *1 open() failed", Some("error"), "12#12: *1 open() failed"),
        ("[Mon Mar 02 09:00:00.000000 2026] [core:error] [pid 1] no", Some("error"), "[pid 1] no"),
        ("2026-03-02 09:00:00.000 UTC [41] LOG:  ready", Some("LOG"), "[41] ready"),
        ("W0302 09:00:00.000000       1 a.go:12] slow", Some("WARNING"), "1 a.go:12] slow"),
    ];
    for (line, level, message) in cases {
        let input = Input::of(line).written_at(NINE);
        assert_eq!(input.open().shape().formats, ["app"], "{line}");
        assert_eq!(input.select("*").clean(), json!([[NINE, level, message]]), "{line}");
    }
}

#[test]
fn a_record_with_no_date_has_no_time() {
    for (line, message) in [("09:00:00.120 [main] ERROR a.B - no", "[main] a.B - no"), ("ERROR:root:no", "root:no")] {
        let input = Input::of(format!("{line}\n  at a\n"));
        assert_eq!(input.select("*").clean(), json!([[null, "ERROR", format!("{message}\n  at a")]]));
        assert_eq!(input.open().shape().time, None);
    }
}

#[test]
fn a_stack_trace_is_one_record_however_the_file_is_cut() {
    let trace = "no\njava.io.IOException: x\n\tat a.B.c(B.java:1)\n\nCaused by: at 2026-03-02 09:00:00 y\n\t... 3 more";
    let text = format!(":: banner ::\n2026-03-02 09:00:00,000 ERROR {trace}\n\n2026-03-02 09:00:00,000 WARN {trace}");
    let rows = json!([[null, null, ":: banner ::"], [NINE, "ERROR", trace], [NINE, "WARN", trace]]);
    for text in [text.clone(), text.replace('\n', "\r\n")] {
        let answer = Input::of(text).select_every_way("*");
        assert_eq!(answer.tally.records, 3);
        assert_eq!(answer.clean(), rows);
    }
}

#[test]
fn a_trace_stays_in_its_file() {
    let input = Input::of("2026-03-02 09:00:00 INFO a\n").and("b", "\tat b\n2026-03-02 09:00:00 INFO c\n");
    assert_eq!(input.select("message").clean(), json!([["a"], ["\tat b"], ["c"]]));
}

#[test]
fn lines_past_a_mebibyte_of_one_record_are_rows_of_their_own() {
    let frame = format!("\t{}\n", "x".repeat(1022));
    let input = Input::of(format!("2026-03-02 09:00:00 ERROR no\n{}2026-03-02 09:00:00 INFO up\n", frame.repeat(2500)));
    let mut levels = vec![json!([null]); 1 + 2500 - 1024 + 1];
    (levels[0], levels[2500 - 1024 + 1]) = (json!(["ERROR"]), json!(["INFO"]));
    assert_eq!(input.select("level").clean(), json!(levels));
}

#[test]
fn a_level_deep_in_the_text_counts_only_in_a_log_that_has_levels() {
    let text = ["started", "got ERROR from db", "stopped"].map(|text| format!("2026/03/02 09:00:00 {text}\n")).concat();
    assert_eq!(Input::of(text).select("level message").clean()[1], json!([null, "got ERROR from db"]));
}

#[test]
fn a_declared_time_format_opens_records() {
    let input = Input::of("02/03/26 09:00:00 WARN a\n b\n").with("time_format", "%d/%m/%y %H:%M:%S");
    assert_eq!(input.select("*").clean(), json!([[NINE, "WARN", "a\n b"]]));
}

#[test]
fn an_ambiguous_day_and_month_is_a_message_whose_formats_work() {
    for (time, clock) in [("09:00:00", "%H:%M:%S"), ("09:00:00,000", "%H:%M:%S,%f"), ("09:00:00.0", "%H:%M:%S%.f")] {
        let (input, format) = (Input::of(format!("02/03/2026 {time} INFO up\n")), format!("%d/%m/%Y {clock}"));
        let stream = input.open();
        let refusal = stream.scan(&request(&stream, "ts"), &Budget::new(1 << 24)).err().unwrap();
        assert!(refusal.to_string().contains(&format!("'{format}'")), "{refusal}");
        assert_eq!(input.with("time_format", &format).select("*").clean(), json!([[NINE, "INFO", "up"]]));
    }
}
