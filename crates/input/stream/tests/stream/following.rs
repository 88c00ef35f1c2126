//! Following files that grow, come and go, and pipes.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use headwater_model::{Column, ColumnType, Problem, ScanRequest};
use headwater_stream::{Limits, Start, State};
use serde_json::json;

use crate::harness::{Input, gzip, numbered, request, unfit};
use crate::live::{Live, numbers_request};
use crate::rotation::{in_every_way, restart};

#[test]
fn packed_files_that_grow_are_followed() {
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for pack in [&utf16 as &dyn Fn(String) -> Vec<u8>, &gzip] {
        for (start, first) in [(Start::Beginning, 0), (Start::End, 10)] {
            let input = Input::of(pack(numbered(0..10)));
            let mut live = Live::start(&input, start);
            live.catch_up();
            input.append("a", pack(numbered(10..20)));
            live.catch_up();
            input.append("a", pack(numbered(20..30)));
            live.settle().has_cleanly(first..30);
        }
    }
}

#[test]
fn a_damaged_or_foreign_file_is_reported_once() {
    let packed = gzip(numbered(1..9000));
    for content in [&packed[..packed.len() - 500], b"\xfd7zXZ\0 and so on"] {
        let input = Input::of(numbered(0..1));
        let mut live = Live::start(&input, Start::Beginning);
        live.catch_up();
        input.write("b", content);
        assert_eq!(live.settle().problems(), [(Problem::Unreadable, 1)]);
        assert!(live.numbers().into_iter().eq(0..live.rows.len()));
        assert_eq!(live.tail.progress().state, State::Quiet);
    }
}

#[test]
fn a_half_written_line_waits_for_its_end_also_at_the_start_and_over_a_restart() {
    let input = Input::of(numbered(0..1) + "{\"n\":");
    let mut live = Live::start(&input, Start::End);
    input.append("a", "1");
    live.settle().has_cleanly([]);
    restart(&input, &mut live, || input.append("a", "2}\n"));
    live.catch_up().has_cleanly([12]);
}

#[test]
fn links_are_read_once_and_resolved_at_each_look() {
    for polls in [false, true] {
        let pods = Input::none().and("0.log", numbered(1..2)).and("1.log", numbered(4..5));
        let input = Input::of(numbered(0..1));
        symlink("a", input.path("soft")).unwrap();
        fs::hard_link(input.path("a"), input.path("hard")).unwrap();
        let mut live = Live::start(&input, Start::Beginning).polling_if(polls);
        live.catch_up().has_cleanly(0..1);
        symlink(pods.path("0.log"), input.path("current")).unwrap();
        live.catch_up().has_cleanly(0..2);
        pods.append("0.log", numbered(2..3));
        pods.rename("0.log", "0.log.20260302-100000");
        live.catch_up().has_cleanly(0..3);
        pods.write("0.log", numbered(3..4));
        live.catch_up().has_cleanly(0..4);
        for target in ["1.log", "0.log"] {
            input.remove("current");
            symlink(pods.path(target), input.path("current")).unwrap();
            live.catch_up().has_cleanly(0..5);
        }
        input.remove("a");
        input.append("hard", numbered(5..6));
        live.settle().has_cleanly(0..6);
    }
}

#[test]
fn new_files_and_folders_are_read_from_their_start_each_in_its_own_format() {
    for polls in [false, true] {
        let input = Input::none().and("a.log", "").at("**/*.log");
        let mut live = Live::start(&input, Start::End).polling_if(polls);
        live.catch_up();
        input.append("a.log", "n,word\n0,zero\n1,one\n");
        input.write(".hidden.log", numbered(7..8));
        input.write("a.txt", numbered(8..9));
        live.catch_up().has_cleanly(0..2);
        fs::create_dir_all(input.path("b/c")).unwrap();
        input.write("b/c/d.log", "\u{feff}".to_owned() + &numbered(2..3));
        live.catch_up().has_cleanly(0..3);
        input.append("a.log", "3,three\n");
        live.catch_up().has_cleanly(0..4);
    }
}

#[test]
fn a_header_that_comes_alone_is_no_row() {
    let input = Input::none().and("a.csv", "");
    let mut live = Live::start(&input, Start::End);
    input.append("a.csv", "n,word\n");
    live.settle().has_cleanly([]);
    input.append("a.csv", "0,zero\n");
    live.catch_up().has_cleanly(0..1);
}

#[test]
fn thousands_of_files_take_few_handles_and_little_memory() {
    const FILES: usize = 3000;
    let input = (0..FILES).fold(Input::none(), |input, n| input.and(&format!("{n}.log"), numbered(n..n + 1)));
    for polls in [false, true] {
        let mut live = Live::start(&input, Start::End).polling_if(polls);
        live.catch_up();
        (0..FILES).step_by(10).for_each(|n| input.append(&format!("{n}.log"), numbered(n..n + 1)));
        let mut numbers = live.after(2.0).numbers();
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq((0..FILES).step_by(10)));
        assert!(open_files(&input) <= 64 && live.budget.used() < 5 << 20);
    }
}

fn open_files(input: &Input) -> usize {
    let targets = fs::read_dir("/dev/fd").unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    targets.filter(|target| target.starts_with(input.path(""))).count()
}

#[test]
fn a_busy_file_starves_no_other() {
    let input = Input::of(numbered(0..1)).and("b", numbered(1..2));
    let stream = input.to_follow().with_limits(Limits { chunk: 100, ..Limits::default() });
    let mut live = Live::with(|budget| stream.follow(&numbers_request(), Start::End, budget).unwrap());
    input.append("a", numbered(10..5000));
    live.step();
    input.append("b", numbered(2..3));
    assert!(live.step() && live.step() && live.numbers().contains(&2));
}

#[test]
fn a_deleted_file_is_drained_and_then_closed() {
    in_every_way(|input, live| {
        let mut writer = File::options().append(true).open(input.path("x.log")).unwrap();
        input.remove("x.log");
        live.after(1.0);
        writer.write_all(numbered(10..20).as_bytes()).unwrap();
        drop(writer);
        live.after(6.0).after(6.0).has_cleanly(0..20);
        assert_eq!(open_files(input), 0);
    });
}

#[test]
fn a_deleted_file_is_given_up_if_the_reader_stays_behind() {
    in_every_way(|input, live| {
        input.append("x.log", numbered(10..100_000));
        let length = fs::metadata(input.path("x.log")).unwrap().len();
        input.remove("x.log");
        live.step();
        live.pass(61.0).after(2.0);
        let unread = length - numbered(0..live.rows.len()).len() as u64;
        assert_eq!(live.detail(&Problem::Gap), format!("it was deleted, and was let go with {unread} bytes unread"));
        assert_eq!(open_files(input), 0);
    });
}

#[test]
fn a_file_that_comes_and_goes_unread_is_a_gap() {
    let input = Input::of(numbered(0..1));
    let mut live = Live::start(&input, Start::End);
    live.catch_up();
    input.write("b", numbered(1..2));
    input.remove("b");
    assert_eq!(live.settle().problems(), [(Problem::Gap, 1)]);
}

#[test]
fn a_long_line_is_skipped_and_problems_are_placed_by_line_or_else_by_byte() {
    for (old, line, place) in [(numbered(0..3), 5, String::new()), (numbered(0..3000), 0, "at byte 31898: ".into())] {
        let input = Input::of(old);
        let stream = input.to_follow().with_limits(Limits { chunk: 100, record: 1000 });
        let mut live = Live::with(|budget| stream.follow(&numbers_request(), Start::End, budget).unwrap());
        input.append("a", numbered(0..1) + "{\"n\":0.5}\n" + &"x".repeat(3000));
        live.catch_up();
        input.append("a", "xx\n".to_owned() + &numbered(1..2));
        assert_eq!(live.catch_up().rows, [json!([0]), json!([null]), json!([1])]);
        let misfit = unfit("n", ColumnType::Integer);
        assert_eq!(live.problems(), [(Problem::Malformed, 1), (misfit.clone(), 1)]);
        assert_eq!((live.tally.problems[&misfit].first.line, live.detail(&misfit)), (line, &*(place + "0.5")));
        assert_eq!(live.tally.wider["n"], ColumnType::Float);
    }
}

#[test]
fn a_record_of_several_lines_is_kept_whole_until_its_file_is_quiet() {
    let input = Input::none().and("a.csv", "n,word\n0,zero\n");
    let stream = input.to_follow();
    let mut live = Live::with(|budget| stream.follow(&request(&stream, "*"), Start::End, budget).unwrap());
    live.catch_up();
    input.append("a.csv", "1,\"one\n");
    live.after(0.4);
    input.append("a.csv", "more\"\n2,\"two\n");
    assert_eq!((live.after(0.4).rows.clone(), live.tally.records), (vec![json!([1, "one\nmore"])], 1));
    assert_eq!(live.after(0.2).tally.records, 2);
}

#[test]
fn a_stack_trace_is_one_record_and_the_last_does_not_wait_for_the_next() {
    let input = Input::of("2026-03-02 09:00:00,000 INFO old\n2026-03-02 09:00:01,000 INFO older\n");
    let stream = input.to_follow();
    let mut live = Live::with(|budget| stream.follow(&request(&stream, "message"), Start::End, budget).unwrap());
    live.after(1.0);
    for part in ["2026-03-02 09:00:02,000 ERROR no\n", "\tat a.B(B.java:1)\n", "\tat a.C"] {
        input.append("a", part);
        assert!(live.after(0.3).rows.is_empty());
    }
    assert!(live.after(5.0).rows.is_empty());
    input.append("a", "(C.java:2)\n");
    assert_eq!(live.after(0.5).rows, [json!(["no\n\tat a.B(B.java:1)\n\tat a.C(C.java:2)"])]);
    for _ in 0..20 {
        input.append("a", "2026-03-02 09:00:03,000 INFO on and on\n");
        assert_eq!(live.after(0.3).tail.progress().state, State::Flowing);
    }
    assert_eq!(live.rows.len(), 20);
}

#[test]
fn a_file_that_is_deleted_unseen_comes_before_its_successor() {
    in_every_way(|input, live| {
        input.append("x.log", numbered(10..80_000));
        input.remove("x.log");
        input.write("x.log", numbered(80_000..80_001));
        live.settle().has_cleanly(0..80_001);
    });
}

#[test]
fn a_write_ends_a_wait() {
    for polls in [false, true] {
        let input = Input::of(numbered(0..1));
        let mut live = Live::start(&input, Start::End).polling_if(polls);
        live.catch_up();
        input.append("a", numbered(1..2));
        let start = Instant::now();
        live.tail.wait(Duration::from_secs(600));
        assert!(start.elapsed() < Duration::from_secs(300));
        live.catch_up().has_cleanly(1..2);
    }
}

#[test]
fn a_pipe_that_is_silent_at_first_is_followed_to_its_end() {
    let (input, mut writer) = Input::pipe();
    let columns = vec![Column::found("n", ColumnType::Integer)];
    let request = ScanRequest { columns, ..ScanRequest::default() };
    let mut live = Live::with(|budget| input.to_follow().follow(&request, Start::End, budget).unwrap());
    assert_eq!(live.catch_up().tail.progress().state, State::Quiet);
    writer.write_all(b"n,word\n0,zero\n1,o").unwrap();
    live.wait_until(|live| !live.rows.is_empty()).has_cleanly(0..1);
    writer.write_all(b"ne\n2,two").unwrap();
    drop(writer);
    live.wait_until(|live| live.tail.progress().state == State::Ended).has_cleanly(0..3);
    assert!(live.tail.position().is_none());
}

#[test]
fn the_rest_of_a_long_record_is_no_row_even_if_its_pipe_pauses() {
    let (input, mut writer) = Input::pipe();
    writer.write_all(numbered(0..2).as_bytes()).unwrap();
    let stream = input.to_follow().with_limits(Limits { chunk: 64, record: 256 });
    let mut live = Live::with(|budget| stream.follow(&numbers_request(), Start::Beginning, budget).unwrap());
    writer.write_all(&[b'x'; 1000]).unwrap();
    live.wait_until(|live| !live.tally.problems.is_empty());
    writer.write_all((numbered(7..8) + &numbered(2..3)).as_bytes()).unwrap();
    drop(writer);
    live.wait_until(|live| live.tail.progress().state == State::Ended);
    assert_eq!((live.numbers(), live.problems()), (vec![0, 1, 2], vec![(Problem::Malformed, 1)]));
}
