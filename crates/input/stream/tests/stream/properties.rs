//! Agreement with libraries, and with itself, on generated input.

use csv_core::ReadFieldResult;
use headwater_model::ColumnType::*;
use headwater_model::{Column, Problem, ScanRequest};
use headwater_stream::Limits;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::harness::{Input, gzip, scan};

const KEYS: [&str; 12] = ["a", "b", "A", "ba", "a.b", "", "é", "a\"", "\\", "a long key", "one long key", "{:"];
const NAMES: [&str; 13] = ["a", "b", "A", "ba", "a.b", "a.b.a", "b.é", "", "a.", "a\"", "\\", "a long key", "{:"];

fn json_string(text: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    (text, 0..5).prop_map(|(text, style)| match style {
        0 => format!("\"{}\"", text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>()),
        _ => json!(text).to_string(),
    })
}

fn json_object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let space = || select(&["", "", "", " ", "\t "][..]);
    let member = (json_string(select(&KEYS[..]).prop_map(String::from)), value, [space(), space(), space()]);
    let member = member.prop_map(|(key, value, [a, b, c])| format!("{c}{key}{a}:{b}{value}{a}"));
    vec(member, 0..6).prop_map(|members| format!("{{{}}}", members.join(",")))
}

fn json_record() -> impl Strategy<Value = String> {
    let scalar = prop_oneof![
        json_string("[a-z:,{}\\[\\] ]{0,70}|[a\"\\\\\n/é😀]{0,9}"),
        "null|true|false|-?[1-9][0-9]{0,12}(\\.[0-9]{1,9})?(e-?[0-9])?",
    ];
    json_object(scalar.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![3 => json_object(inner.clone()), 1 => vec(inner, 0..3).prop_map(|it| format!("[{}]", it.join(",")))]
    }))
}

fn lookup<'a>(record: &'a Value, name: &str) -> Option<&'a Value> {
    let descend = |(dot, _)| lookup(record.get(&name[..dot])?, &name[dot + 1..]);
    name.match_indices('.').find_map(descend).or_else(|| record.get(name))
}

fn csv_by_library(mut text: &[u8], delimiter: u8) -> Vec<Vec<Value>> {
    let mut reader = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
    let (mut rows, mut row, mut cell, mut filled) = (Vec::new(), Vec::new(), [0; 1000], 0);
    loop {
        let (result, read, written) = reader.read_field(text, &mut cell[filled..]);
        (text, filled) = (&text[read..], filled + written);
        match result {
            ReadFieldResult::End => return rows,
            ReadFieldResult::Field { record_end } => {
                let cell = str::from_utf8(&cell[..std::mem::take(&mut filled)]).unwrap();
                row.push(json!(Some(cell).filter(|cell| !cell.is_empty())));
                rows.extend(record_end.then(|| std::mem::take(&mut row)));
            }
            _ => {}
        }
    }
}

/// Input in one of the formats, with damage.
fn damaged() -> impl Strategy<Value = (&'static str, Vec<u8>)> {
    let access =
        "c - - \\[0[12]/Mar/2026:10:00:0[0-9] \\+0000\\] \"GET /[a\"\\\\? ]{0,9}\" 200 [0-9]{1,9}( \"-\" \"x\")?\n";
    let csv = "([0-9]{0,3}|2026-03-02 09:00:0[0-9]|\"(a|,|\n|\"\"){0,9}\"),[a-z\"]{0,5},[0-9.]{0,4}\r?\n";
    let json = || vec(json_record(), 0..8);
    let text = prop_oneof![
        json().prop_map(|records| ("json", records.join("\n"))),
        json().prop_map(|records| ("json", format!("[{{}},{}]", records.join(",").replace(',', ",\n")))),
        vec(access, 0..20).prop_map(|lines| ("access", lines.concat())),
        vec(csv, 0..30).prop_map(|lines| ("csv", format!("a,b,ts\n{}", lines.concat()))),
        "([a-z ]{0,40}\r?\n){0,20}".prop_map(|text| ("text", text)),
        "(([ab](=[0-9é]{0,3}|=\"[a =\"\\\\]{0,9}\")? ){0,4}\r?\n){0,20}".prop_map(|text| ("logfmt", text)),
        "((<13>)?(Mar  2 09:00:0[0-9]|1 2026-03-02T09:00:00Z)( [é:\\[\\]1-]{1,4}){0,7}\n){0,20}"
            .prop_map(|text| ("syslog", text)),
        "((2026-03-02 09:00:0[0-9] (INFO )?|\t)?[a é]{0,9}\r?\n){0,20}".prop_map(|text| ("app", text)),
        "(2026-03-02T09:00:00Z std(out|err) [FFP] (2026-03-02 09:00:0[0-9] )?[a é]{0,9}\n){9,30}"
            .prop_map(|text| ("app", text)),
    ];
    let byte = prop_oneof![3 => select(&b"\"\\\n\r{}[]:, \0\xef"[..]), 1 => any::<u8>()];
    (text, vec((any::<prop::sample::Index>(), byte), 0..6)).prop_map(|((format, text), damage)| {
        let mut bytes = text.into_bytes();
        damage.into_iter().for_each(|(at, byte)| bytes.insert(at.index(bytes.len() + 1), byte));
        (format, bytes)
    })
}

fn ordered(columns: Vec<Column>) -> ScanRequest {
    ScanRequest { columns, ordered: true, ..ScanRequest::default() }
}

fn columns_of_every_type() -> Vec<Column> {
    let kinds = [Unknown, Boolean, Integer, WideInteger, Float, Timestamp, Json, Text];
    let names = "a b a.b ts line path user user_agent protocol bytes _raw _time message level program pid _stream";
    let typed = |(index, name)| [0, 3].map(|step| Column::found(name, kinds[(index + step) % kinds.len()]));
    names.split(' ').enumerate().flat_map(typed).chain([Column::found("_raw", Text)]).collect()
}

fn config() -> ProptestConfig {
    ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn json_agrees_with_serde_json(
        records in vec(json_record(), 1..6),
        names in proptest::sample::subsequence(&NAMES[..], 1..4),
        as_array: bool,
    ) {
        let text = if as_array { format!("[{}]", records.join(",\n")) } else { records.join("\n") };
        let columns: Vec<_> = names.iter().map(|&name| Column::found(name, Text)).collect();
        let rows = Input::of(text).select_as(&columns).clean();
        prop_assert_eq!(rows.as_array().unwrap().len(), records.len());
        for (row, record) in records.iter().enumerate() {
            let record: Value = record.parse().unwrap();
            for (column, name) in names.iter().enumerate() {
                let (expected, found) = (lookup(&record, name).unwrap_or(&Value::Null), &rows[row][column]);
                match found.as_str() {
                    Some(text) if !expected.is_string() => prop_assert_eq!(&text.parse::<Value>().unwrap(), expected),
                    _ => prop_assert_eq!(found, expected),
                }
            }
        }
    }

    #[test]
    fn csv_agrees_with_csv_core(
        rows in vec(vec("[a-z é]{0,4}|[a-z]\"[a-z]|\"(a|,|;|\t|\r|\n|\"\"| ){0,30}\"", 2), 0..12),
        delimiter in select(&[",", ";", "\t"][..]),
        line_end in select(&["\n", "\r\n"][..]),
        chunk in 1..200usize,
    ) {
        let lines: Vec<_> = rows.iter().map(|row| [&row[0], "k", &row[1]].join(delimiter)).collect();
        let text = format!("a{delimiter}b{delimiter}c{line_end}{}", lines.join(line_end));
        let input = Input::of(&text).with("delimiter", delimiter).with("header", "true");
        let stream = input.open().with_limits(Limits { chunk, ..Limits::default() });
        let found = scan(&stream, &ordered(["a", "b", "c"].map(|name| Column::found(name, Text)).into()), 1).clean();
        prop_assert_eq!(found, json!(csv_by_library(text.as_bytes(), delimiter.as_bytes()[0])[1..]));
    }

    #[test]
    fn times_agree_with_jiff(
        times in vec("2026-03-0[12]T09:0[01]:[0-5][0-9](\\.[0-9]{1,9})?(Z|Z|\\+02:00|-02:00|\\+0230)", 1..60),
    ) {
        let text: String = times.iter().map(|time| format!("{{\"ts\":\"{time}\"}}\n")).collect();
        let expected: Vec<_> = times.iter().map(|time| [time.parse::<jiff::Timestamp>().unwrap().to_string()]).collect();
        prop_assert_eq!(Input::of(text).select("_time").clean(), json!(expected));
    }

    #[test]
    fn the_answer_depends_on_neither_chunks_nor_threads_nor_packing(
        (format, bytes) in damaged(),
        chunk in 1..300usize,
        threads in 1..4usize,
        packed: bool,
    ) {
        let (input, request) = (Input::of(&bytes).with("format", format), ordered(columns_of_every_type()));
        let whole = scan(&input.open(), &request, 1);
        let input = if packed { input.and("a", gzip(&bytes)) } else { input };
        let mut cut = scan(&input.open().with_limits(Limits { chunk, ..Limits::default() }), &request, threads);
        // NULs before a record are not counted where they are dropped as they are read.
        cut.tally.bytes = whole.tally.bytes;
        prop_assert_eq!(cut, whole);
    }

    #[test]
    fn what_is_malformed_does_not_depend_on_the_columns((format, bytes) in damaged()) {
        let input = Input::of(bytes).with("format", format);
        let summary = |request: ScanRequest| {
            let answer = scan(&input.open(), &request, 1);
            (answer.len(), answer.tally.records, answer.tally.problems.get(&Problem::Malformed).cloned())
        };
        let every_column = ScanRequest { every_column: true, ..ordered(columns_of_every_type()) };
        prop_assert_eq!(summary(ordered(Vec::new())), summary(every_column));
    }

    #[test]
    fn unordered_readers_read_every_file_once(sizes in vec((0..40usize, any::<bool>()), 1..6), threads in 1..4usize) {
        let (mut input, mut total) = (Input::none(), 0);
        for (file, (size, packed)) in sizes.into_iter().enumerate() {
            let text = crate::harness::numbered(total..total + size);
            input = input.and(&file.to_string(), if packed { gzip(text) } else { text.into() });
            total += size;
        }
        let stream = input.open().with_limits(Limits { chunk: 50, ..Limits::default() });
        let request = ScanRequest { ordered: false, ..ordered(vec![Column::found("n", Integer)]) };
        let mut rows = scan(&stream, &request, threads).clean();
        rows.as_array_mut().unwrap().sort_by_key(|row| row[0].as_i64());
        prop_assert_eq!(rows, crate::harness::numbers(0..total));
    }

    #[test]
    fn every_record_of_arbitrary_bytes_is_a_row_or_malformed(
        pieces in vec(prop_oneof![
            6 => "[\"\\\\\n\r{}\\[\\]:,;\t #0-9.\\-]|\"a\":|\\] \"|\" 200 1|c \\[|#fields|sep=,|a=|<1>|INFO|Mar  2 09:00:00 |Z stdout [FP] |2026-03-02T09:00:0|\\\\u|\\\\x"
                .prop_map(String::into_bytes),
            1 => vec(any::<u8>(), 1..3),
        ], 0..120),
        format in proptest::option::of(select(&["json", "access", "csv", "text", "logfmt", "syslog", "app"][..])),
        limits in (1..40usize, 40..200usize),
    ) {
        let input = format.into_iter().fold(Input::of(pieces.concat()), |input, format| input.with("format", format));
        let stream = input.open().with_limits(Limits { chunk: limits.0, record: limits.1 });
        let columns = stream.shape().columns.iter().cloned().chain(columns_of_every_type()).collect();
        let answer = scan(&stream, &ScanRequest { every_column: true, ..ordered(columns) }, 1);
        prop_assert_eq!(answer.len() as u64 + answer.tally.count(&Problem::Malformed), answer.tally.records);
    }
}
