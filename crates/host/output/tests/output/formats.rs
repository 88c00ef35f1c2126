use std::io::{self, BufWriter};

use arrow::array::*;
use headwater_model::{FrameHeader, Hosts, Timestamp};
use headwater_output::{Format, Printer, Unprintable, escape_controls};
use insta::assert_snapshot;

use crate::*;

fn notes() -> RecordBatch {
    let notes = vec![Some("plain"), Some(""), None, Some("a,b"), Some("say \"hi\""), Some("two\nlines")];
    batch([("z, first", array(Int64Array::from_iter_values(1..=6))), ("a", array(StringArray::from(notes)))])
}

#[test]
fn formats_parse_from_their_names() {
    for format in Format::ALL {
        assert_eq!(format.to_string().parse(), Ok(format));
    }
    let error = "xml".parse::<Format>().unwrap_err();
    assert_snapshot!(error, @"'xml' is not an output format: choose table, csv, json, raw or frames");
}

#[test]
fn csv_quotes_where_it_must_and_tells_null_from_empty() {
    assert_snapshot!(print(Format::Csv, PIPE, &notes()), @r#"
    "z, first",a
    1,plain
    2,""
    3,
    4,"a,b"
    5,"say ""hi"""
    6,"two
    lines"
    "#);
}

#[test]
fn json_keeps_the_order_of_the_select_list() {
    assert_snapshot!(print(Format::Json, PIPE, &notes()), @r#"
    {"z, first":1,"a":"plain"}
    {"z, first":2,"a":""}
    {"z, first":3,"a":null}
    {"z, first":4,"a":"a,b"}
    {"z, first":5,"a":"say \"hi\""}
    {"z, first":6,"a":"two\nlines"}
    "#);
}

#[test]
fn csv_has_one_header_however_many_frames_come() {
    let rows = batch([("n", array(Int64Array::from(vec![1])))]);
    let printer = || Printer::new(Format::Csv, rows.schema(), Vec::new(), PIPE).unwrap();
    assert_eq!(print_frames(printer(), &[]), "n\n");
    assert_eq!(print_frames(printer(), &[rows.clone(), rows.slice(0, 0), rows.clone()]), "n\n1\n1\n");
    assert_eq!(printer().into_inner(), b"");
}

#[test]
fn raw_takes_exactly_one_text_column() {
    let refusal = |rows: RecordBatch| Printer::new(Format::Raw, rows.schema(), io::sink(), PIPE).err();
    assert_eq!(refusal(notes()), Some(Unprintable::RawColumns(2)));
    assert_eq!(refusal(notes().project(&[0]).unwrap()), Some(Unprintable::RawType("z, first".into())));
    assert_eq!(print(Format::Raw, PIPE, &notes().project(&[1]).unwrap()), "plain\n\n\na,b\nsay \"hi\"\ntwo\nlines\n");
}

#[test]
fn a_frame_is_one_line_with_its_header() {
    let rows = batch([("item", array(Int64Array::from(vec![7, 8]))), ("n", array(Int64Array::from(vec![912, 3])))]);
    let header = FrameHeader {
        job: Some(("popular".into(), 1)),
        time: Some(Timestamp(1_772_445_900_000_000_000)),
        revision: 2520,
        hosts: Hosts { expected: 8, reported: 6, missing: vec!["web-3".into(), "web\"4".into()] },
        malformed: 2,
        ..FrameHeader::default()
    };
    let mut printer = Printer::new(Format::Frames, rows.schema(), Vec::new(), PIPE).unwrap();
    printer.frame(&header, &rows).unwrap();
    assert_snapshot!(print_frames(printer, &[rows.slice(0, 0)]), @r#"
    {"job":"popular","version":1,"time":"2026-03-02T10:05:00Z","revision":2520,"complete":false,"hosts":{"expected":8,"reported":6,"missing":["web-3","web\"4"]},"late":0,"malformed":2,"shed":false,"rows":[{"item":7,"n":912},{"item":8,"n":3}]}
    {"job":null,"version":null,"time":null,"revision":0,"complete":false,"hosts":{"expected":0,"reported":0,"missing":[]},"late":0,"malformed":0,"shed":false,"rows":[]}
    "#);
}

#[test]
fn only_a_valid_object_or_array_on_one_line_is_embedded() {
    let texts = vec![r#"{"a": [1, 2.50]}"#, "[]", "7", "{\"a\":\n1}", r#"{"a":1},"b":{}"#, "{oops}", r#"["\ud800"]"#];
    assert_snapshot!(print(Format::Json, PIPE, &json_column(texts)), @r#"
    {"v":{"a": [1, 2.50]}}
    {"v":[]}
    {"v":"7"}
    {"v":"{\"a\":\n1}"}
    {"v":"{\"a\":1},\"b\":{}"}
    {"v":"{oops}"}
    {"v":"[\"\\ud800\"]"}
    "#);
    let deep = "[".repeat(100) + &"]".repeat(100);
    assert_eq!(print(Format::Json, PIPE, &json_column(vec![&deep])), format!("{{\"v\":\"{deep}\"}}\n"));
}

#[test]
fn no_format_lets_a_control_character_reach_a_terminal() {
    let text = "\x1b[2J\u{9b}2J\x7f\r\u{202e}wiped";
    let mut list = ListBuilder::new(StringBuilder::new());
    list.append_value([Some(text)]);
    let plain = batch([(text, array(StringArray::from(vec![text])))]);
    let answers = [plain.clone(), batch([("v", array(list.finish()))]), json_column(vec!["[\"\u{9b}\u{202e}wiped\"]"])];
    for (format, rows) in Format::ALL.into_iter().flat_map(|format| answers.iter().map(move |rows| (format, rows))) {
        if let Ok(printer) = Printer::new(format, rows.schema(), Vec::new(), TERMINAL) {
            let shown = print_frames(printer, std::slice::from_ref(rows));
            assert!(shown.contains("wiped"), "{format}: {shown:?}");
            assert!(shown.chars().all(|c| matches!(c, ' '..='~' | '\n' | '─')), "{format}: {shown:?}");
        }
    }
    assert_eq!(print(Format::Raw, PIPE, &plain), format!("{text}\n"));
    assert_eq!(escape_controls(text), r"\x1b[2J\u{9b}2J\x7f\r\u{202e}wiped");
}

#[test]
fn each_frame_is_flushed() {
    let rows = notes().project(&[1]).unwrap();
    for format in Format::ALL {
        let mut printer = Printer::new(format, rows.schema(), BufWriter::new(Vec::new()), PIPE).unwrap();
        printer.frame(&FrameHeader::default(), &rows).unwrap();
        assert_eq!(printer.into_inner().get_ref(), print(format, PIPE, &rows).as_bytes());
    }
}

#[test]
fn a_closed_pipe_comes_back_as_it_is() {
    let rows = notes().project(&[1]).unwrap();
    for format in Format::ALL {
        let (_, writer) = io::pipe().unwrap();
        let mut printer = Printer::new(format, rows.schema(), writer, PIPE).unwrap();
        assert_eq!(printer.frame(&FrameHeader::default(), &rows).unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}

#[test]
fn a_frame_with_other_columns_is_refused() {
    let mut printer = Printer::new(Format::Csv, notes().schema(), io::sink(), PIPE).unwrap();
    let error = printer.frame(&FrameHeader::default(), &notes().project(&[0]).unwrap()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidData);
}
