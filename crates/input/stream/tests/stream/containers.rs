use std::fs;

use headwater_model::{ColumnType, Problem, ScanRequest, TimeRange, Timestamp};
use serde_json::json;

use crate::harness::{Input, request, scan, unfit};

/// The stream, whether the line ends, and the text.
type Piece<'a> = (&'a str, bool, &'a str);
/// Makes a line of a time and a piece.
type Writer<'a> = &'a dyn Fn(String, Piece<'_>) -> String;

fn at(second: usize) -> String {
    format!("2026-03-02T09:00:{second:02}Z")
}

/// The pieces a second apart, as CRI writes them, as Docker does, and as a tool that rewrote Docker's file might.
fn wrapped(pieces: &[Piece<'_>]) -> [String; 3] {
    let cri =
        |time, (stream, ends, text): Piece<'_>| format!("{time} {stream} {} {text}\n", if ends { 'F' } else { 'P' });
    let log = |ends, text| json!(format!("{text}{}", if ends { "\n" } else { "" }));
    let docker = |time, (stream, ends, text): Piece<'_>| {
        format!("{}\n", json!({"log": log(ends, text.to_owned()), "stream": stream, "attrs": {"a": "b"}, "time": time}))
    };
    let rewritten = |time, (stream, ends, text): Piece<'_>| {
        format!("{{\"time\": \"{time}\", \"stream\": \"{stream}\", \"log\": {}}}\n", log(ends, text.to_owned()))
    };
    let writers: [Writer<'_>; 3] = [&cri, &docker, &rewritten];
    writers.map(|write| pieces.iter().enumerate().map(|(second, &piece)| write(at(second), piece)).collect())
}

#[test]
fn split_lines_are_rejoined_for_each_stream_and_a_last_piece_is_flushed() {
    let pieces = [
        ("stdout", false, r#"{"n": 1, "s": "a\"#),
        ("stderr", false, r#"{"n""#),
        ("stdout", false, "\\"),
        ("stderr", true, ": 2}"),
        ("stdout", true, r#"n"}"#),
        ("stdout", true, ""),
        ("stderr", false, r#"{"n": 3}"#),
    ];
    for text in wrapped(&pieces) {
        let rows = json!([[2, null, "stderr", at(1)], [1, "a\\n", "stdout", at(0)], [3, null, "stderr", at(6)]]);
        let input = Input::of(text);
        assert_eq!(input.columns(), "n BIGINT, s TEXT");
        assert_eq!(input.select_every_way("n s _stream _time").clean(), rows);
    }
}

#[test]
fn a_character_may_be_split_between_pieces() {
    let text = [at(0).as_bytes(), b" stdout P caf\xc3\n", at(1).as_bytes(), b" stdout F \xa9 \xff\n"].concat();
    assert_eq!(Input::of(text).select_every_way("line _raw").clean(), json!([["café \u{fffd}", "café \u{fffd}"]]));
}

#[test]
fn a_piece_that_is_never_finished_holds_up_no_more_than_a_mebibyte() {
    let others = format!("{} stderr F {}\n", at(1), "x".repeat(1000)).repeat(3000);
    let input = Input::of(format!("{} stdout P half\n{others}", at(0)));
    let stream = input.open().with_limits(headwater_stream::Limits { record: 2 << 20, ..Default::default() });
    let rows = scan(&stream, &request(&stream, "line"), 2).clean();
    let rows = rows.as_array().unwrap();
    assert_eq!((rows.len(), rows.iter().filter(|row| row[0] == "half").count()), (3001, 1));
}

#[test]
fn the_format_inside_differs_from_file_to_file_and_a_lines_own_time_comes_first() {
    let inside = [
        r#"{"time": "2026-01-01T00:00:00Z", "status": 1}"#,
        "status=2 msg=x",
        r#"c - - [01/Jan/2026:00:00:00 +0000] "GET /" 300 1"#,
        "plain words",
    ];
    let add = |input: Input, (n, text)| input.and(&format!("{n}"), &wrapped(&[("stdout", true, text)])[n % 2]);
    let input = inside.into_iter().enumerate().fold(Input::none(), add);
    assert_eq!(input.open().shape().formats, ["json", "logfmt", "access", "text"]);
    let own = "2026-01-01T00:00:00Z";
    assert_eq!(input.select("status _time").clean(), json!([[1, own], [2, at(0)], [300, own], [null, at(0)]]));
}

#[test]
fn a_line_with_no_time_takes_its_wrappers_also_for_a_range() {
    let [text, ..] = wrapped(&[r#"{"ts":1772442005}"#, "{}", "{}"].map(|text| ("stdout", true, text)));
    let stream = Input::of(text).open();
    let times = TimeRange { since: Some(Timestamp(1_772_442_002_000_000_000)), until: None };
    let answer = scan(&stream, &ScanRequest { times, ..request(&stream, "ts _time") }, 1);
    assert_eq!(answer.clean(), json!([[at(5), at(5)], [null, at(2)]]));
}

#[test]
fn a_stack_trace_takes_no_line_of_the_other_stream() {
    let pieces = [
        ("stderr", true, "2026-01-01 00:00:00 ERROR no"),
        ("stdout", true, "hello"),
        ("stderr", false, "\tat a"),
        ("stderr", true, ".B"),
        ("stdout", true, "2026-01-01 00:00:00 INFO up"),
    ];
    for text in wrapped(&pieces) {
        let own = "2026-01-01T00:00:00Z";
        let rows = json!([[own, "stderr", "no\n\tat a.B"], [at(1), "stdout", "hello"], [own, "stdout", "up"]]);
        assert_eq!(Input::of(text).select_every_way("_time _stream message").clean(), rows);
    }
}

#[test]
fn problems_are_reported_on_the_files_own_lines() {
    let pieces = [("stdout", false, "{"), ("stdout", true, r#""ts":1}"#), ("stdout", true, r#"{"ts":"x"}"#)];
    for text in wrapped(&pieces) {
        let last = text.lines().last().unwrap();
        let answer = Input::of(format!("{text}{}{last}\n", &last[..9])).select_every_way("ts");
        assert_eq!(answer.sighting(&unfit("ts", ColumnType::Timestamp)), (1, 3));
        assert_eq!((answer.sighting(&Problem::Malformed), answer.tally.records), ((1, 4), 3));
    }
}

#[test]
fn a_line_that_was_cut_short_is_not_joined_to_the_next() {
    let [_, line, _] = wrapped(&[("stdout", true, r#"say "\\""#)]);
    for cut in [r#"{"log":""#, r#"{"log":"ab"#, r#"{"log":"a\\"#] {
        let answer = Input::of(format!("{line}{cut}{line}")).select("line");
        assert_eq!((&answer.rows, answer.sighting(&Problem::Malformed)), (&json!([[r#"say "\\""#]]), (1, 2)));
    }
}

#[test]
fn the_path_names_the_pod() {
    let id = "0123456789abcdef".repeat(4);
    let cases = [
        ("pods/shop_web-7d_1f-2e/nginx/0.log.20260302-090000".into(), json!(["shop", "web-7d", "nginx"])),
        (format!("containers/web-7d_shop_side-car-{id}.log"), json!(["shop", "web-7d", "side-car"])),
        (format!("{id}/{id}-json.log.1"), json!([null, null, id])),
        ("some_other_name/saved.log".into(), json!([null, null, null])),
    ];
    for (path, names) in cases {
        let input = Input::none().at(&path);
        fs::create_dir_all(input.path(&path).parent().unwrap()).unwrap();
        let input = input.and(&path, &wrapped(&[("stdout", true, "x")])[0]);
        assert_eq!(input.select("_namespace _pod _container").clean(), json!([names]));
    }
}

#[test]
fn a_collectors_records_are_not_unwrapped() {
    let input = Input::of(json!({"log": "x\n", "stream": "stdout", "time": at(0), "pod": "web"}).to_string());
    assert_eq!(input.columns(), "log TEXT, stream TEXT, time TIMESTAMP, pod TEXT");
}
