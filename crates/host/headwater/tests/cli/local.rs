//! Queries that end, on one host.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::program::{Scratch, headwater, lines, query, run};

/// Far more lines than any sample takes, around one that is unlike them.
fn with_a_surprise(surprise: serde_json::Value) -> String {
    let usual = |count| lines(std::iter::repeat_n(json!({"n": 1, "pad": "x".repeat(40)}), count));
    usual(31_313) + &lines([surprise]) + &usual(18_686)
}

#[test]
fn every_output_format() {
    let files = Scratch::new();
    let log =
        files.append("log", "{\"ts\": \"2026-03-02T12:00:00.5+02:00\", \"note\": \"a, \\\"b\\\"\", \"n\": null}\n");
    let printed = |columns: &str, format| query(&format!("SELECT {columns} FROM '{log}'"), &["--output", format]).out;
    assert_eq!(printed("*", "json"), "{\"ts\":\"2026-03-02T10:00:00.5Z\",\"note\":\"a, \\\"b\\\"\",\"n\":null}\n");
    assert_eq!(printed("*", "csv"), "ts,note,n\n2026-03-02T10:00:00.5Z,\"a, \"\"b\"\"\",\n");
    assert_eq!(printed("_raw", "raw"), std::fs::read_to_string(&log).unwrap());
    assert_eq!(printed("note", "table").lines().last(), Some("a, \"b\""));
    let frame: serde_json::Value = serde_json::from_str(&printed("count(*) AS n", "frames")).unwrap();
    assert_eq!((&frame["complete"], &frame["rows"]), (&json!(true), &json!([{"n": 1}])));
}

#[test]
fn frames_are_by_window_and_the_last_tells_whether_all_was_read() {
    let files = Scratch::new();
    let log = files.append("log", &lines([0, 1, 61].map(|second| json!({"ts": 1_772_445_600 + second}))));
    let sql = format!("SELECT count(*) AS n FROM TUMBLE('{log}', INTERVAL '1' MINUTE) GROUP BY window_end");
    let frames = query(&sql, &["--output", "frames"]).clean_rows();
    let by_window: Vec<_> = frames.iter().map(|frame| json!([frame["time"], frame["rows"]])).collect();
    assert_eq!(by_window, [json!(["2026-03-02T10:01:00Z", [{"n": 2}]]), json!(["2026-03-02T10:02:00Z", [{"n": 1}]])]);
    files.append("log", "{\"ts\": \n");
    let ran = query(&format!("SELECT ts FROM '{log}'"), &["--output", "frames"]);
    let last = ran.says(3, &["log:4"]).rows().pop().unwrap();
    assert_eq!((&last["complete"], &last["malformed"]), (&json!(false), &json!(1)));
}

#[test]
fn the_last_frame_is_incomplete_if_a_join_finds_a_broken_promise() {
    let files = Scratch::new();
    let log = |name, ids: [i64; 3]| {
        files.append(name, &lines((0..3).map(|at| json!({"ts": 1_772_445_600 + at, "id": ids[at]}))))
    };
    let script = format!(
        "CREATE STREAM a (ORDERED (id)) WITH (path = '{}'); CREATE STREAM b (ORDERED (id)) WITH (path = '{}');
        SELECT id FROM a JOIN b USING (id)",
        log("a", [1, 2, 9]),
        log("b", [9, 2, 1]),
    );
    let frames = query(&script, &["--output", "frames"]).says(3, &["broke a promise"]).rows();
    assert_eq!(frames.last().unwrap()["complete"], false);
}

#[test]
fn exit_statuses() {
    let files = Scratch::new();
    let log = files.append("log", &(lines(vec![json!({"n": 1}); 20]) + "{\"n\n"));
    let sum = format!("SELECT sum(n) AS n FROM '{log}'");
    assert_eq!(query(&sum, &[]).says(0, &["1 malformed line", "log:21"]).rows(), [json!({"n": 20})]);
    assert_eq!(query(&sum, &["--strict"]).says(3, &["log:21"]).rows(), [json!({"n": 20})]);
    query(&format!("SELECT * FROM '{log}.missing*'"), &[]).says(1, &["log.missing*"]);
    query("SELECT 1 +", &[]).says(2, &["SELECT 1 +", "^"]);
    query(&format!("CREATE STREAM s WITH (path = '{log}', fromat = 'json')"), &[]).says(2, &["fromat", "format"]);
    query(&sum, &["--since", "1h"]).says(2, &["no time column"]);
    query(&sum, &["--since", "1h", "--until", "2h"]).says(2, &["is not before"]);
    query("SHOW NODES", &[]).says(2, &["--agent"]);
    run(headwater(&["query"]), "").says(2, &["SQL"]);
}

#[test]
fn describe_gives_a_declaration_that_reads_the_same_rows() {
    let files = Scratch::new();
    let log = files.append("it's.csv", "when;price\n2026-03-02 10:00:00;1,5\n").replace('\'', "''");
    let described = query(&format!("DESCRIBE '{log}'"), &[]).clean_rows();
    let value = |name: &str| described.iter().find(|row| row["name"] == name).unwrap()["value"].as_str().unwrap();
    assert_eq!(["price", "format", "delimiter", "time", "timezone"].map(value), ["DOUBLE", "csv", ";", "when", "UTC"]);
    let pinned = query(&format!("{} SELECT * FROM logs", value("declaration")), &[]);
    assert_eq!(pinned.clean_rows(), [json!({"when": "2026-03-02T10:00:00Z", "price": 1.5})]);
}

#[test]
fn a_script_runs_from_a_file_with_flags_from_the_environment() {
    let files = Scratch::new();
    let script = files.append("script.sql", "-- Two answers.\nCREATE VIEW v AS SELECT n * 2 AS twice FROM stdin;\nSELECT 'a' AS x;\nSELECT max(twice) AS y FROM v;");
    let mut command = headwater(&["query", "-f", &script]);
    command.env("HEADWATER_OUTPUT", "csv");
    assert_eq!(run(command, "{\"n\": 4}\n{\"n\": 9}\n").says(0, &[]).out, "x\na\ny\n18\n");
}

#[test]
fn a_file_of_sql_is_read_no_further_than_a_script_can_go() {
    run(headwater(&["query", "-f", "/dev/zero"]), "").says(2, &["/dev/zero is longer than 256KiB"]);
}

#[test]
fn a_range_of_dates_is_limited_beyond_the_years_of_a_timestamp_too() {
    let days =
        |from, to| query(&format!("SELECT cardinality(range(DATE '{from}', DATE '{to}', INTERVAL '1 day')) AS n"), &[]);
    assert_eq!(days("1600-01-01", "1601-01-01").clean_rows(), [json!({"n": 366})]);
    days("0001-01-01", "9999-12-31").says(2, &["the limit is 16MiB"]);
}

#[test]
fn a_file_that_is_still_empty_may_have_a_time_a_change_column_and_promises() {
    let files = Scratch::new();
    let empty = files.append("empty", "");
    let script = format!(
        "CREATE TABLE stock WITH (path = '{empty}', time = 'ts', change = 'op');
        CREATE STREAM orders (PRIMARY KEY (id)) WITH (path = '{empty}', time = 'ts');
        CREATE STREAM parts (FOREIGN KEY (id) REFERENCES orders) WITH (path = '{empty}', time = 'ts');
        SELECT count(*) AS n FROM stock; SELECT count(*) AS n FROM orders JOIN parts ON orders.id = parts.id"
    );
    assert_eq!(query(&script, &[]).says(0, &[]).rows(), [json!({"n": 0}), json!({"n": 0})]);
}

#[test]
fn a_wrong_change_or_punctuation_can_be_found_from_its_warning() {
    let files = Scratch::new();
    for (op, mistake) in [("-", "removes a row that it does not hold"), ("put", "has the change 'put', not + or -")] {
        let log = files.append(op, &format!("ts,op,id\n2026-03-02T10:00:00Z,+,1\n2026-03-02T10:00:07Z,{op},2\n"));
        let script = format!("CREATE TABLE t WITH (path = '{log}', time = 'ts', change = 'op'); SELECT id FROM t");
        let warning = format!("a line of t at 2026-03-02T10:00:07Z {mistake}");
        assert_eq!(query(&script, &[]).says(3, &[&warning]).rows(), [json!({"id": 1})]);
    }
    let log = files.append("log", &lines([json!({"id": 1}), json!({"_punctuation": {"id": {"below": 3}}})]));
    let counts = "ISTREAM(SELECT id, count(*) FROM s GROUP BY id)";
    let script = format!("CREATE STREAM s WITH (path = '{log}', punctuations = true); {counts}");
    query(&script, &[]).says(3, &[r#"a punctuation of s: {"below":3} is no pattern for id"#]);
}

#[test]
fn rows_come_in_the_order_of_the_input_on_any_number_of_threads() {
    let files = Scratch::new();
    let log = files.append("log", &lines((0..60_000).map(|n| json!({"n": n, "pad": "x".repeat(30)}))));
    let expected: Vec<_> = (0..60_000).step_by(7).skip(5).take(8_000).map(|n| json!({"n": n})).collect();
    for threads in ["1", "5"] {
        let sql = format!("SELECT n FROM '{log}' WHERE n % 7 = 0 LIMIT 8000 OFFSET 5");
        assert_eq!(query(&sql, &["--threads", threads]).clean_rows(), expected);
    }
}

/// Threads take stretches of the windows. With the least memory they give up, and one does it all.
#[test]
fn a_sliding_top_is_the_same_on_any_number_of_threads() {
    let files = Scratch::new();
    let second = |n: u64| 1_772_400_000 + n / 1000 + if n < 20_000 { 0 } else { 30 };
    let key = |n: u64| if n.is_multiple_of(3) { (n * n % 97).to_string() } else { format!("{n:0500}") };
    let log = files.append("log", &lines((0..40_000).map(|n| json!({"ts": second(n), "key": key(n)}))));
    let sql = format!(
        "SELECT window_end, key, count(*) AS n FROM '{log}' [RANGE 6 SECONDS SLIDE 2 SECONDS]
         GROUP BY key ORDER BY n DESC, key LIMIT 3 OFFSET 1"
    );
    let alone = query(&sql, &["--threads", "1"]).clean_rows();
    assert_eq!(alone.len(), 3 * 2 * (10 + 2));
    for flags in [
        ["--threads", "2", "--memory", "1GiB"],
        ["--threads", "5", "--memory", "1GiB"],
        ["--threads", "2", "--memory", "64MiB"],
    ] {
        assert_eq!(query(&sql, &flags).clean_rows(), alone, "{flags:?}");
    }
}

#[test]
fn grouping_by_nothing_makes_one_group_without_an_aggregate_too() {
    let files = Scratch::new();
    let log = files.append("log", &lines([1, 2, 3].map(|n| json!({"n": n}))));
    assert_eq!(query(&format!("SELECT 7 AS x FROM '{log}' GROUP BY ()"), &[]).clean_rows(), [json!({"x": 7})]);
    query(&format!("SELECT n FROM '{log}' GROUP BY ()"), &[]).says(2, &["n must be in GROUP BY"]);
}

#[test]
fn a_type_widens_for_a_value_deep_in_a_file() {
    let files = Scratch::new();
    let log = files.append("log", &with_a_surprise(json!({"n": 0.5, "Late": 7})));
    assert_eq!(
        query(&format!("SELECT sum(n) AS n, max(late) AS late FROM '{log}'"), &[]).clean_rows(),
        [json!({"n": 49_999.5, "late": 7})]
    );
    let printed = query(&format!("SELECT * FROM '{log}'"), &[]).clean_rows();
    assert_eq!((printed.len(), &printed[31_313]["n"], &printed[31_313]["Late"]), (50_000, &json!(0.5), &json!(7)));
    let ran = query(&format!("SELECT * FROM '{log}'"), &["--output", "csv"]);
    assert_eq!(ran.says(0, &["Late"]).out.lines().count(), 50_001);
}

#[test]
fn a_key_deep_in_a_file_tells_whole_rows_apart_though_the_result_does_not_show_it() {
    let files = Scratch::new();
    let log = files.append("log", &with_a_surprise(json!({"n": 1, "pad": "x".repeat(40), "cause": "disk"})));
    for rows in [
        format!("SELECT DISTINCT * FROM '{log}'"),
        format!("SELECT * FROM '{log}' GROUP BY ALL"),
        format!("SELECT * FROM '{log}' UNION SELECT * FROM '{log}'"),
    ] {
        assert_eq!(
            query(&format!("SELECT count(*) AS n FROM ({rows})"), &[]).clean_rows(),
            [json!({"n": 2})],
            "{rows}"
        );
    }
}

#[test]
fn a_star_that_leaves_out_or_replaces_a_column_shows_a_key_deep_in_a_file_too() {
    let files = Scratch::new();
    let log = files.append("log", &with_a_surprise(json!({"n": 2, "pad": "x".repeat(40), "cause": "disk"})));
    let rows = |star: &str| query(&format!("SELECT {star} FROM '{log}' WHERE n = 2"), &[]).clean_rows();
    assert_eq!(rows("* EXCLUDE (pad)"), [json!({"n": 2, "cause": "disk"})]);
    assert_eq!(rows("* REPLACE (0 AS pad)"), [json!({"n": 2, "pad": 0, "cause": "disk"})]);
}

#[test]
fn a_value_that_the_query_cannot_take_is_null_and_reported() {
    let files = Scratch::new();
    let log = files.append("log", &with_a_surprise(json!({"n": "many"})));
    let ran = query(&format!("SELECT sum(n) AS n FROM '{log}'"), &[]);
    assert_eq!(ran.says(0, &["log:31314", "BIGINT"]).rows(), [json!({"n": 49_999})]);
    query(&format!("SELECT sum(n) FROM '{log}'"), &["--strict"]).says(3, &["log:31314"]);
}

#[test]
fn a_key_that_never_appears_is_reported_from_a_file_and_from_a_pipe() {
    let (files, log) = (Scratch::new(), lines([json!({"status": 200})]));
    let from_file = query(&format!("SELECT statsu FROM '{}'", files.append("log", &log)), &[]);
    for ran in [from_file, run(headwater(&["query", "SELECT statsu FROM stdin"]), &log)] {
        assert_eq!(ran.says(0, &["statsu", "did you mean status?"]).rows(), [json!({"statsu": null})]);
    }
}

#[test]
fn a_key_that_a_pipe_brings_too_late_for_a_wildcard_is_reported() {
    for follow in [&[][..], &["--follow"]] {
        let command = headwater(&[&["query", "SELECT * FROM stdin"], follow].concat());
        let ran = run(command, &with_a_surprise(json!({"n": 1, "cause": "disk"})));
        assert_eq!(ran.says(0, &["left out keys", "cause"]).rows().len(), 50_000);
    }
}

#[test]
fn a_closed_pipe_ends_a_query_quietly() {
    let files = Scratch::new();
    let log = files.append("log", &with_a_surprise(json!({})));
    let mut child = headwater(&["query", &format!("SELECT * FROM '{log}'")]).spawn().unwrap();
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().starts_with("{\"n\":1,"));
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_logs_control_characters_never_reach_a_table_or_a_warning() {
    let log = lines(vec![json!({"note": "\u{1b}[2Jwiped"}); 20]) + "\u{1b}[2J\n";
    let ran = run(headwater(&["query", "SELECT note FROM stdin", "--output", "table"]), &log);
    assert!(ran.says(0, &["malformed"]).out.contains("wiped") && !(ran.out + &ran.err).contains('\u{1b}'));
}

#[test]
fn a_private_stream_is_read_through_its_view_alone() {
    let files = Scratch::new();
    let path = files.append("pay", &lines([json!({"card": "4111", "sum": 7})]));
    let declared =
        format!("CREATE STREAM pay WITH (path = '{path}', private = true); CREATE VIEW sums AS SELECT sum FROM pay");
    assert_eq!(query(&format!("{declared}; SELECT * FROM sums"), &[]).clean_rows(), [json!({"sum": 7})]);
    assert_eq!(query(&format!("{declared}; SELECT card FROM pay"), &[]).says(2, &["private"]).out, "");
}

#[test]
fn sql_may_open_with_a_comment_and_a_mistyped_flag_is_still_one() {
    for comment in ["-- why", "--why=not"] {
        assert_eq!(query(&format!("{comment}\nSELECT 1 AS n"), &[]).clean_rows(), [json!({"n": 1})]);
    }
    query("--folow", &["SELECT 1"]).says(2, &["--follow"]);
}
