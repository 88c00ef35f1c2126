use std::io::{PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::{fs, thread};

use headwater_model::{Budget, Origin, Problem, ScanRequest};
use headwater_stream::{Limits, Stream};
use serde_json::json;

use crate::harness::{Input, gzip, numbered, numbers, request, rows, scan};

fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

#[test]
fn files_come_in_name_order_however_they_are_packed() {
    let input = Input::none()
        .and("d.gz", numbered(6..7))
        .and("a", [gzip(numbered(0..1)), gzip(""), gzip(numbered(1..3)), vec![0; 512]].concat())
        .and("b", [zstd(&numbered(3..4)), zstd(&numbered(4..5))].concat())
        .and(
            "c",
            gzip(format!("\u{feff}{}", numbered(5..6)).encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()),
        );
    assert_eq!(input.select("n").clean(), numbers(0..7));
}

#[test]
fn a_glob_reads_a_linked_file_once_and_passes_over_what_is_no_log() {
    let input = Input::of(numbered(0..2)).and(".a.swp", "junk");
    std::os::unix::fs::symlink(input.path("a"), input.path("link")).unwrap();
    std::os::unix::fs::symlink(input.path("gone"), input.path("dangling")).unwrap();
    fs::create_dir(input.path("folder")).unwrap();
    assert_eq!(input.select("n").clean(), numbers(0..2));
    assert_eq!(Input::none().and("a[1]", numbered(0..2)).at("a[1]").select("n").clean(), numbers(0..2));
}

#[test]
fn a_path_that_gives_no_file_is_named() {
    for name in ["nowhere", "nowhere*"] {
        let refusal = Input::none().at(name).refusal();
        assert!(refusal.is_absent() && !refusal.is_mistake() && refusal.to_string().contains(name));
    }
    let input = Input::none().at("");
    assert!(input.refusal().to_string().ends_with(&format!("write '{}'", input.path("*").display())));
    assert!(Input::none().at("a[").refusal().is_mistake());
}

#[test]
fn empty_files_give_an_open_shape_with_no_columns() {
    let input = Input::of("").and("b", gzip("")).and("c", "\n\n");
    assert!(input.open().shape().open && input.columns().is_empty());
    assert_eq!(input.select("anything").clean(), json!([]));
}

#[test]
fn damage_costs_only_the_rest_of_its_file() {
    let packed = gzip(numbered(0..30_000));
    let input = Input::of(&packed[..packed.len() / 2]).and("b", b"\xfd7zXZ\0...").and("c", numbered(0..1));
    let answer = input.select("n");
    let kept = answer.len() - 1;
    assert!((10_000..20_000).contains(&kept), "{kept}");
    assert_eq!(json!(answer.rows.as_array().unwrap()[..kept]), numbers(0..kept));
    assert_eq!((answer.tally.problems.len(), answer.sighting(&Problem::Unreadable)), (1, (2, 0)));
    assert_eq!(answer.tally.problems[&Problem::Unreadable].first.detail, "its compressed data is cut short");
}

#[test]
fn a_file_is_read_as_it_was_when_opened() {
    let input = Input::of(numbered(0..2));
    let stream = input.open();
    fs::File::options().append(true).open(input.path("a")).unwrap().write_all(b"{\"n\":2}\n").unwrap();
    fs::rename(input.path("a"), input.path("a.1")).unwrap();
    for _ in 0..2 {
        assert_eq!(scan(&stream, &request(&stream, "n"), 1).clean(), numbers(0..2));
    }
}

#[test]
fn a_file_that_is_truncated_meanwhile_is_reported_once() {
    let input = Input::of(numbered(0..30_000));
    let stream = input.open().with_limits(Limits { chunk: 4096, ..Limits::default() });
    fs::File::options().write(true).open(input.path("a")).unwrap().set_len(100_000).unwrap();
    let answer = scan(&stream, &request(&stream, "n"), 2);
    assert!(answer.len() > 5000 && answer.rows == numbers(0..answer.len()));
    assert_eq!(answer.sighting(&Problem::Unreadable), (1, 0));
}

#[test]
fn more_files_than_are_sampled_or_held_open_are_all_read() {
    let input = (0..300).fold(Input::none(), |input, n| input.and(&format!("{n:04}"), numbered(n..n + 1)));
    let stream = input.open();
    assert_eq!(scan(&stream, &request(&stream, "n"), 3).clean(), numbers(0..300));
}

#[test]
fn runs_of_nuls_are_skipped_however_long() {
    let nuls = "\0".repeat(100_000);
    let text = format!("{nuls}{}{nuls}{}{nuls}", numbered(0..1), numbered(1..2));
    for content in [gzip(&text), text.into()] {
        let stream = Input::of(content).open().with_limits(Limits { chunk: 1000, record: 5000 });
        assert_eq!(scan(&stream, &request(&stream, "n"), 2).clean(), numbers(0..2));
    }
}

#[test]
fn a_line_of_16_mib_is_read() {
    let input = Input::of(format!("{{\"n\":0}}\n{{\"n\":1}}\n{{\"s\":\"{}\",\"n\":2}}\n", "x".repeat(16 << 20)));
    assert_eq!(input.select("n").clean(), numbers(0..3));
}

#[test]
fn a_longer_line_is_skipped_in_bounded_memory() {
    let text = format!("{}{}\n{{\n{}", numbered(0..9), "x".repeat(4 << 20), numbered(9..20));
    for content in [gzip(&text), text.into()] {
        let stream = Input::of(content).open().with_limits(Limits { chunk: 4096, record: 100_000 });
        let scan = stream.scan(&request(&stream, "n"), &Budget::new(1 << 20)).unwrap();
        let (mut reader, mut read) = (scan.reader(), Vec::new());
        while let Some(piece) = reader.read().unwrap() {
            read.extend(rows(&piece.rows));
        }
        let malformed = &scan.finish().problems[&Problem::Malformed];
        assert_eq!((json!(read), malformed.count, malformed.first.line), (numbers(0..20), 2, 10));
    }
}

#[test]
fn a_reader_draws_about_a_mebibyte_from_the_budget() {
    let line = json!({"ts": "2026-03-02T09:00:00Z", "path": "/shop/item/17", "status": 200, "bytes": 18_633});
    let stream = Input::of(format!("{line}\n").repeat(10_000)).open();
    let read_within = |bytes| stream.scan(&request(&stream, "*"), &Budget::new(bytes)).unwrap().reader().read();
    assert!(read_within(1 << 20).is_ok());
    assert_eq!(read_within(100_000).unwrap_err().what, "a chunk of input");
}

#[test]
fn a_batch_that_is_kept_is_not_overwritten() {
    let lines: Vec<_> = (0..100).map(|n| format!("a line too long to be inline {n}")).collect();
    let stream = Input::of(lines.join("\n")).open().with_limits(Limits { chunk: 100, ..Limits::default() });
    let mut reader = stream.scan(&request(&stream, "line"), &Budget::new(1 << 20)).unwrap().reader();
    let pieces: Vec<_> = std::iter::from_fn(|| reader.read().unwrap()).collect();
    assert!(pieces.iter().flat_map(|piece| rows(&piece.rows)).eq(lines.iter().map(|line| json!([line]))));
}

/// A stream on a pipe that starts with `start`, as process substitution gives it.
fn piped(start: &[u8]) -> (Stream, PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(start).unwrap();
    let mut input = Input::none();
    input.declaration.origin = Origin::Path(format!("/dev/fd/{}", reader.as_raw_fd()));
    (input.open(), writer)
}

#[test]
fn a_pipe_hands_on_whole_lines_as_they_come_and_is_read_once() {
    let (stream, mut writer) = piped(b"{\"n\":0}\n{\"n\":1}\n{\"n\"");
    let (request, budget) = (request(&stream, "n"), Budget::new(1 << 24));
    let mut reader = stream.scan(&request, &budget).unwrap().reader();
    let mut next = || reader.read().unwrap().map(|piece| json!(rows(&piece.rows)));
    assert_eq!(next(), Some(numbers(0..2)));
    writer.write_all(b":2}\n{\"n\":3}").unwrap();
    assert_eq!(next(), Some(numbers(2..3)));
    drop(writer);
    assert_eq!((next(), next()), (Some(numbers(3..4)), None));
    assert!(!stream.can_reread() && stream.scan(&request, &budget).is_err());
}

#[test]
fn a_pipe_may_be_compressed_and_read_by_many_threads() {
    let (stream, mut writer) = piped(&gzip(numbered(0..10)));
    let writing = thread::spawn(move || writer.write_all(&gzip(numbered(10..60_000))).unwrap());
    assert_eq!(scan(&stream, &request(&stream, "n"), 3).clean(), numbers(0..60_000));
    writing.join().unwrap();
}

#[test]
fn stopping_frees_a_reader_from_a_quiet_pipe() {
    let (stream, _writer) = piped(numbered(0..2).as_bytes());
    let scan = stream.scan(&ScanRequest::default(), &Budget::new(1 << 24)).unwrap();
    let mut reader = scan.reader();
    assert_eq!(reader.read().unwrap().unwrap().rows.num_rows(), 2);
    let waiting = thread::spawn(move || reader.read().unwrap().is_none());
    scan.stop();
    assert!(waiting.join().unwrap());
    assert_eq!(scan.finish().records, 2);
}
