//! Corners of CQL that need real lines: punctuations, rows with no time, and stray times.

use serde_json::{Value, json};

use crate::agents::Fleet;
use crate::program::{Running, Scratch, lines, query};

const THEN: u64 = 1_772_445_600;

fn row(second: u64, k: u64) -> Value {
    json!({"ts": THEN + second, "k": k})
}

#[test]
fn an_outer_join_does_not_punctuate_the_nulls_that_it_pads_with() {
    let (files, no_more_nulls) = (Scratch::new(), json!({"_punctuation": {"k": null}}));
    let a = files.append("a", &lines([row(0, 1), no_more_nulls.clone(), row(5, 2), row(9, 3)]));
    let b = files.append("b", &lines([row(1, 7), no_more_nulls, row(7, 8)]));
    let script = format!(
        "CREATE STREAM a WITH (path = '{a}', punctuations = true); CREATE STREAM b WITH (path = '{b}', punctuations = true);
         ISTREAM(SELECT DISTINCT b.k FROM a LEFT JOIN b ON a.k = b.k)"
    );
    assert_eq!(query(&script, &[]).clean_rows(), [json!({"k": null})]);
}

#[test]
fn punctuations_have_no_time_and_hold_within_any_range_of_times() {
    let (files, closing) = (Scratch::new(), |k: u64| json!({"_punctuation": {"k": k}}));
    let log = files.append("log", &lines([closing(9), row(1, 1), row(2, 1), closing(1), row(30, 2), row(60, 3)]));
    let stream = format!("CREATE STREAM s WITH (path = '{log}', punctuations = true, clock = 'data');");
    let since = ["--since", "2026-03-02T10:00:02Z", "--strict"];
    assert_eq!(query(&format!("{stream} SELECT count(*) AS n FROM s"), &since).clean_rows(), [json!({"n": 3})]);
    for from in ["s", "s JOIN s later USING (k) WHERE later.ts BETWEEN s.ts AND s.ts + INTERVAL '1' SECOND"] {
        let script = format!("{stream} SELECT k, count(*) AS n FROM {from} GROUP BY k");
        let follower = Running::follow(&script, &["--since", "2026-03-02T10:00:00Z"]);
        assert_eq!(follower.row("the group", |_| true), json!({"k": 1, "n": if from == "s" { 2 } else { 3 }}));
        assert_eq!(follower.times_said("no time"), 0);
    }
}

#[test]
fn a_job_that_shares_its_scan_hears_punctuations() {
    let stream = "CREATE STREAM s (ts TIMESTAMP, k BIGINT) WITH (path = '{log}', format = 'json', punctuations = true)";
    let fleet = Fleet::declaring(stream, &[String::new()], &[]);
    for job in ["one", "other"] {
        let sql = format!("CREATE JOB {job} WITH (since = '1m') AS SELECT k, count(*) AS n FROM s GROUP BY _host, k");
        fleet.query(&sql, &[]).says(0, &[]);
    }
    let follower = fleet.follow("SELECT * FROM other", &["--since", "start"]);
    for k in 0..3 {
        let now = jiff::Timestamp::now().to_string();
        fleet.files.append("host-0", &lines([json!({"ts": now, "k": k}), json!({"_punctuation": {"k": k}})]));
        follower.row("the group", |row| row["k"] == k && row["n"] == 1);
    }
}

#[test]
fn a_join_within_an_interval_forgets_the_keys_that_one_side_has_closed() {
    let files = Scratch::new();
    let log = files.append("log", &lines((0..20_000).map(|second| row(second, second))));
    let state = |promise: &str| {
        let script = format!(
            "CREATE STREAM a {promise} WITH (path = '{log}'); CREATE STREAM b WITH (path = '{log}'); EXPLAIN ANALYZE
             SELECT count(*) FROM a JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '2' SECOND"
        );
        let operators = query(&script, &[]).clean_rows();
        operators.iter().find(|line| line["operator"] == "join").unwrap()["state_bytes"].as_u64().unwrap()
    };
    assert!(state("(PRIMARY KEY (k))") < 2 * state(""));
}

#[test]
fn a_row_with_no_time_is_left_out_of_a_running_sum_in_order_of_time() {
    let files = Scratch::new();
    let log = files.append("log", &lines([row(1, 1), json!({"k": 100}), row(2, 2)]));
    let answer = query(&format!("ISTREAM(SELECT sum(k) OVER (ORDER BY ts) AS n FROM '{log}')"), &[]);
    assert_eq!(answer.says(0, &["1 row with no time"]).rows(), [json!({"n": 1}), json!({"n": 3})]);
}

#[test]
fn a_row_with_no_time_enters_no_followed_window() {
    let files = Scratch::new();
    let log = files.append("log", &lines([row(0, 1), row(20, 2), row(23, 3)]));
    let script = format!(
        "CREATE STREAM s WITH (path = '{log}', clock = 'data', lateness = '1s');
         SELECT sum(k) AS n FROM SESSION(s, '10s') GROUP BY window_start"
    );
    let follower = Running::follow(&script, &["--since", "start"]);
    follower.row("the first session", |row| row["n"] == 1);
    files.append("log", &lines([json!({"k": 100}), row(60, 0)]));
    assert_eq!(follower.row("the second", |row| row["n"] != 1)["n"], 5);
    follower.says("1 row with no time");
}

#[test]
fn a_followed_session_that_spans_a_gap_is_incomplete() {
    let files = Scratch::new();
    let log = files.append("log", &lines([row(0, 1), row(20, 2), row(21, 3)]));
    let script = format!(
        "CREATE STREAM s WITH (path = '{log}', clock = 'data', lateness = '0s');
         SELECT k FROM SESSION(s PARTITION BY k, '10s') GROUP BY k, window_start"
    );
    let follower = Running::follow(&script, &["--since", "start", "--output", "frames"]);
    let frame_of = |k: u64| follower.row("a session", |frame| frame["rows"][0]["k"] == k);
    assert_eq!(frame_of(1)["complete"], true);
    std::fs::write(&log, lines([row(29, 3), row(35, 4)])).unwrap();
    assert_eq!(frame_of(2)["complete"], false);
    files.append("log", &lines([row(42, 5)]));
    assert_eq!(frame_of(3)["complete"], false);
}

#[test]
fn the_empty_windows_after_a_stray_old_row_are_passed_over() {
    const SLIDE: &str = "[RANGE 1 SECOND SLIDE 1 SECOND]";
    let files = Scratch::new();
    let log = files.append("log", &lines([json!({"ts": "1970-01-01T00:00:05Z", "k": 7}), row(0, 1)]));
    for relation in [
        format!("ISTREAM(SELECT k FROM s {SLIDE} GROUP BY k)"),
        format!("SELECT k FROM s {SLIDE} EXCEPT SELECT -k FROM s {SLIDE}"),
        format!("SELECT DISTINCT k FROM (SELECT k FROM s UNION ALL SELECT k FROM s) {SLIDE}"),
    ] {
        let answer = query(&format!("CREATE STREAM s WITH (path = '{log}'); {relation}"), &[]);
        assert_eq!(answer.clean_rows(), [json!({"k": 7}), json!({"k": 1})], "{relation}");
    }
}
