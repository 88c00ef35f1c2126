use headwater_model::{ColumnType, Problem};
use serde_json::{Value, json};

use crate::harness::{Input, gzip, unfit};

const NINE: &str = "2026-03-02T09:00:00Z";

fn read(line: &str, names: &str) -> Value {
    let input = Input::of(line).written_at("2026-06-01T00:00:00Z");
    assert_eq!(input.open().shape().formats, ["syslog"], "{line}");
    input.select(names).clean()[0].clone()
}

#[test]
fn every_dialect_gives_the_same_columns() {
    let lines = [
        "Mar  2 09:00:00 web sshd[7]: it: works",
        "Mar 02 09:00:00.000000 web sshd[7]: it: works",
        "Mar 2 2026 09:00:00 web sshd[7]: it: works",
        "<38>Mar  2 09:00:00 web sshd[7]: it: works",
        "2026-03-02T10:00:00.000000+01:00 web sshd[7]: it: works",
        "<38>2026-03-02T09:00:00Z web sshd[7]:it: works",
        "<38>1 2026-03-02T09:00:00Z web sshd 7 - - \u{feff}it: works",
        "<38>1 2026-03-02T09:00:00Z web sshd 7 - -  it: works",
        "1 2026-03-02T09:00:00Z web sshd 7 - - it: works",
    ];
    for line in lines {
        assert_eq!(read(line, "ts host program pid message repeats"), json!([NINE, "web", "sshd", 7, "it: works", 1]));
    }
}

#[test]
fn what_a_line_lacks_is_null() {
    let cases = [
        ("Mar  2 09:00:00 web kernel: [ 1.5] up", json!([NINE, "web", "kernel", null, "[ 1.5] up"])),
        ("Mar  2 09:00:00 10.0.0.1 postfix/smtpd[3]:", json!([NINE, "10.0.0.1", "postfix/smtpd", 3, ""])),
        ("<14>Mar  2 09:00:00 cron[3]: local", json!([NINE, null, "cron", 3, "local"])),
        ("<14>Mar  2 09:00:00 fe80:: cron: é", json!([NINE, "fe80::", "cron", null, "é"])),
        ("<14>Mar  2 09:00:00 web -- MARK --", json!([NINE, "web", null, null, "-- MARK --"])),
        ("<14>Just some words", json!([null, null, null, null, "Just some words"])),
        ("<14>http://a.example/ is down", json!([null, null, null, null, "http://a.example/ is down"])),
        ("<14>1 - - - - - -", json!([null, null, null, null, ""])),
    ];
    for (line, row) in cases {
        assert_eq!(read(line, "ts host program pid message"), row, "{line}");
    }
}

#[test]
fn a_priority_and_structured_data_are_columns_where_given() {
    let data = r#"[a@1 k="x\"] y"][b@1 k="]"]"#;
    let line = format!("<165>1 {NINE} web app worker-1 ID47 {data} [text]");
    let row = json!([NINE, "web", "app", "worker-1", "[text]", "local4", "notice", "ID47", data, 1]);
    assert_eq!(read(&line, "*"), row);
    let plain = Input::of("Mar  2 09:00:00 web cron: x");
    assert_eq!(plain.columns(), "ts TIMESTAMP, host TEXT, program TEXT, pid BIGINT, message TEXT, repeats BIGINT");
    assert_eq!(plain.select("severity").clean(), json!([[null]]));
}

#[test]
fn a_repeated_message_is_one_row_with_its_count() {
    let line = "Mar  2 09:00:00 web sshd[7]: message repeated 5 times: [ Failed [x] password]";
    assert_eq!(read(line, "program message repeats"), json!(["sshd", "Failed [x] password", 5]));
    let line = "Mar  2 09:00:00 web last message repeated 12 times";
    assert_eq!(read(line, "program message repeats"), json!([null, "last message repeated 12 times", 12]));
}

#[test]
fn only_a_line_with_neither_time_nor_priority_is_malformed() {
    let text = "Mar  2 09:00:00 web a: x\nMar 32 09:00:00 web a: y\n<192>z\nand so on\nMar  2 09:00:00 web a: w\n";
    let answer = Input::of(text).written_at(NINE).select_every_way("ts message");
    assert_eq!(answer.rows, json!([[NINE, "x"], [null, "y"], [NINE, "w"]]));
    assert_eq!(answer.sighting(&Problem::Malformed), (2, 3));
    assert_eq!(answer.sighting(&unfit("ts", ColumnType::Timestamp)), (1, 2));
}

#[test]
fn the_year_is_the_files_and_follows_december_into_january() {
    let days = ["Feb 29", "Dec 31", "Jan  1", "Dec 31", "Jan  2"];
    let text = days.map(|day| format!("{day} 12:00:00 web cron[7]: x\n")).concat();
    let dates = ["2024-02-29", "2024-12-31", "2025-01-01", "2024-12-31", "2025-01-02"];
    for bytes in [text.clone().into_bytes(), gzip(&text)] {
        let rows = Input::of(bytes).written_at("2025-01-02T12:00:00Z").select_every_way("ts").clean();
        assert_eq!(rows, json!(dates.map(|date| [format!("{date}T12:00:00Z")])));
    }
}

#[test]
fn a_zone_that_is_already_in_the_new_year_is_not_a_year_behind() {
    let input = Input::of("Jan  1 00:00:01 web a: x\n").written_at("2025-12-31T11:00:01Z").with("timezone", "+13:00");
    assert_eq!(input.select("ts").clean(), json!([["2025-12-31T11:00:01Z"]]));
    assert_eq!(input.open().assumed_zone().as_deref(), Some("+13:00"));
}

#[test]
fn a_copy_made_in_the_season_that_it_covers_stays_in_order() {
    let input = Input::of("Mar  1 09:00:00 web a: x\nMar 30 09:00:00 web a: y\n").written_at("2026-03-10T00:00:00Z");
    assert_eq!(input.select("ts").clean(), json!([["2025-03-01T09:00:00Z"], ["2025-03-30T09:00:00Z"]]));
}

#[test]
fn file_order_settles_the_repeated_hour() {
    let text = ["02:10", "02:50", "02:10", "03:10"].map(|time| format!("Oct 26 {time}:00 web a: x\n")).concat();
    let input = Input::of(text).written_at("2025-11-01T00:00:00Z").with("timezone", "Europe/Berlin");
    let times = ["00:10", "00:50", "01:10", "02:10"].map(|time| [format!("2025-10-26T{time}:00Z")]);
    assert_eq!(input.select_every_way("ts").clean(), json!(times));
}
