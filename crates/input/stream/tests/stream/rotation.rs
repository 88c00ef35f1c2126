//! Every line once, however its file is rotated.

use std::fs::File;
use std::os::unix::fs::FileExt;

use headwater_model::Problem;
use headwater_stream::{Position, Start};
use serde_json::json;

use crate::harness::{Input, gzip, numbered};
use crate::live::{Live, numbers_request};

/// Runs a story on `x.log`, whose first ten lines have been read: with and without inotify, and with a path that
/// does and does not match the rotated names.
pub(crate) fn in_every_way(story: impl Fn(&Input, &mut Live)) {
    for (path, polls) in [("x.log", false), ("x.log*", false), ("x.log", true), ("x.log*", true)] {
        println!("path {path}, polling {polls}");
        let input = Input::none().and("x.log", numbered(0..10)).at(path);
        let mut live = Live::start(&input, Start::Beginning).polling_if(polls);
        live.catch_up().has_cleanly(0..10);
        story(&input, &mut live);
    }
}

/// Stops following, lets `meanwhile` happen, and goes on from the saved position.
pub(crate) fn restart(input: &Input, live: &mut Live, meanwhile: impl FnOnce()) {
    let saved = serde_json::to_string(&live.tail.position().unwrap()).unwrap();
    meanwhile();
    let position: Position = serde_json::from_str(&saved).unwrap();
    let fresh = Live::with(|budget| input.to_follow().resume(&numbers_request(), &position, budget).unwrap());
    let stopped = std::mem::replace(live, fresh);
    (live.rows, live.tally) = (stopped.rows, stopped.tally);
}

#[test]
fn a_renamed_file_is_drained_while_its_writer_goes_on() {
    for rotated in ["x.log.1", "x.log-20260302", "elsewhere.txt"] {
        in_every_way(|input, live| {
            input.append("x.log", numbered(10..20));
            input.rename("x.log", rotated);
            input.append(rotated, numbered(20..30));
            input.append("x.log", numbered(30..40));
            live.after(1.0).has_cleanly(0..40);
            input.append(rotated, numbered(40..41));
            live.settle().has_cleanly(0..41);
        });
    }
}

fn rotate_three_times(input: &Input) {
    input.append("x.log", numbered(10..20));
    input.compress("x.log", "x.log.3.gz");
    input.write("x.log.2.gz", gzip(numbered(20..30)));
    input.write("x.log.1", numbered(30..40));
    input.write("x.log", numbered(40..50));
}

#[test]
fn several_rotations_between_two_looks_lose_nothing() {
    in_every_way(|input, live| {
        rotate_three_times(input);
        live.settle().has_cleanly(0..50);
    });
}

#[test]
fn after_a_restart_the_last_file_read_is_found_among_its_siblings() {
    in_every_way(|input, live| {
        restart(input, live, || rotate_three_times(input));
        live.settle().has_cleanly(0..50);
        restart(input, live, || input.append("x.log", numbered(50..51)));
        live.settle().has_cleanly(0..51);
    });
}

#[test]
fn a_file_that_went_while_nothing_followed_it_is_a_gap() {
    in_every_way(|input, live| {
        restart(input, live, || {
            input.write("new", numbered(10..20));
            input.rename("new", "x.log");
        });
        assert_eq!((live.settle().numbers(), live.problems()), ((0..20).collect(), vec![(Problem::Gap, 1)]));
    });
}

#[test]
fn the_heartbeat_waits_for_a_gap_to_be_told() {
    for is_stopped in [false, true] {
        in_every_way(|input, live| {
            let before = live.after(5.0).tail.progress().heartbeat;
            let lose = || input.write("x.log", numbered(20..21));
            if is_stopped {
                restart(input, live, lose)
            } else {
                lose()
            }
            live.pass(20.0).catch_up().after(0.5);
            assert!(live.problems().is_empty() && live.tail.progress().heartbeat <= before);
            assert_eq!(live.after(1.0).problems(), [(Problem::Gap, 1)]);
            assert!(live.lag().is_some_and(|lag| lag < 5.0));
        });
    }
}

#[test]
fn gaps_that_never_cease_do_not_stop_the_heartbeat() {
    in_every_way(|input, live| {
        for round in 2..40 {
            input.write("x.log", numbered(10 * round..10 * round + 1));
            live.after(0.4);
        }
        assert!(live.tally.count(&Problem::Gap) > 10 && live.lag().is_some_and(|lag| lag < 5.0));
    });
}

#[test]
fn a_position_of_another_version_is_refused() {
    let live = Live::start(&Input::of(numbered(0..1)), Start::End);
    let mut saved = serde_json::to_value(live.tail.position().unwrap()).unwrap();
    saved["version"] = json!(2);
    assert!(serde_json::from_value::<Position>(saved).unwrap_err().to_string().contains("version 2"));
}

#[test]
fn copytruncate_is_finished_from_the_copy() {
    in_every_way(|input, live| {
        input.append("x.log", numbered(10..20));
        input.copy("x.log", "x.log.1");
        input.write("x.log", numbered(20..40));
        live.settle().has_cleanly(0..40);
    });
}

#[test]
fn a_copy_waits_for_the_truncation_and_may_lack_the_last_lines() {
    in_every_way(|input, live| {
        input.write("x.log.1", numbered(0..4));
        live.after(0.1);
        input.copy("x.log", "x.log.1");
        input.append("x.log", numbered(10..12));
        live.after(10.0).has_cleanly(0..12);
        input.write("x.log", numbered(12..13));
        live.settle().has_cleanly(0..13);
    });
}

#[test]
fn truncation_without_a_copy_is_a_gap_even_if_the_file_is_refilled_past_the_old_offset() {
    for refill in [10..11, 10..500] {
        in_every_way(|input, live| {
            input.write("x.log", numbered(refill.clone()));
            assert_eq!(live.settle().numbers(), Vec::from_iter(0..refill.end));
            assert_eq!(live.problems(), [(Problem::Gap, 1)]);
            assert!(live.tally.problems[&Problem::Gap].first.file.ends_with("/x.log"));
        });
    }
}

#[test]
fn a_refill_that_begins_as_before_is_noticed_where_reading_stopped() {
    let input = Input::of(numbered(0..5000));
    let mut live = Live::start(&input, Start::End);
    input.write("a", numbered(0..4000) + &numbered(6000..8000));
    assert_eq!(live.settle().numbers(), Vec::from_iter((0..4000).chain(6000..8000)));
    assert_eq!(live.problems(), [(Problem::Gap, 1)]);
}

#[test]
fn a_new_file_on_a_deleted_files_inode_is_read_from_its_start() {
    // Whether an inode is reused is up to the file system, so the old one is given new content under a new name.
    let input = Input::none().and("x.log", numbered(10..20)).and("x.log.1", numbered(0..10)).at("x.log*");
    let mut live = Live::start(&input, Start::Beginning);
    live.catch_up();
    restart(&input, &mut live, || {
        input.rename("x.log.1", "x.log-new");
        input.write("x.log-new", numbered(20..40));
    });
    live.settle().has_cleanly(0..40);
    input.remove("x.log-new");
    live.settle();
    input.write("x.log-new", numbered(40..80));
    live.settle().has_cleanly(0..80);
}

#[test]
fn files_that_begin_alike_are_two_and_a_tiny_one_is_read_at_once() {
    let input = Input::of(numbered(0..3));
    let mut live = Live::start(&input, Start::Beginning);
    live.catch_up();
    input.write("b", numbered(0..1) + &numbered(7..8));
    live.catch_up().has_cleanly([0, 1, 2, 0, 7]);
    input.write("c", numbered(0..2));
    live.after(0.5).has_cleanly([0, 1, 2, 0, 7]);
    live.after(0.5).has_cleanly([0, 1, 2, 0, 7, 0, 1]);
}

#[test]
fn a_log_that_always_opens_with_the_same_line_gives_it_each_time() {
    for path in ["x.log", "x.log*"] {
        let input = Input::none().and("x.log", numbered(0..1)).at(path);
        let mut live = Live::start(&input, Start::Beginning);
        live.catch_up();
        input.rename("x.log", "x.log.1");
        input.write("x.log", numbered(0..1));
        live.catch_up().has_cleanly([0, 0]);
        input.compress("x.log.1", "x.log.2.gz");
        input.rename("x.log", "x.log.1");
        input.write("x.log", numbered(0..2));
        live.settle().has_cleanly([0, 0, 0, 1]);
    }
}

#[test]
fn a_fingerprint_grows_with_its_file() {
    let input = Input::of(numbered(0..1));
    let mut live = Live::start(&input, Start::Beginning);
    live.catch_up();
    input.append("a", numbered(1..100));
    live.catch_up();
    // Its first line, its length and its last lines stay as they were.
    input.write("a", numbered(0..1) + &numbered(2..3) + &numbered(2..100));
    assert_eq!((live.settle().numbers().len(), live.problems()), (200, vec![(Problem::Gap, 1)]));
}

#[test]
fn a_compressed_rotation_is_the_same_file_even_half_written_or_in_several_members() {
    in_every_way(|input, live| {
        input.append("x.log", numbered(10..9000));
        input.rename("x.log", "x.log.1");
        input.write("x.log", "");
        let packed = [gzip(numbered(0..5)), gzip(numbered(5..9000))].concat();
        for part in [&packed[..1], &packed[1..15], &packed[15..100], &packed[100..15_000], &packed[15_000..]] {
            input.append("x.log.2.gz", part);
            live.after(0.2);
        }
        input.remove("x.log.1");
        live.settle().has_cleanly(0..9000);
    });
    in_every_way(|input, live| {
        restart(input, live, || {
            input.write("x.log.1.gz", [gzip(numbered(0..5)), gzip(numbered(5..9000))].concat());
            input.write("x.log", numbered(9000..9001));
        });
        live.settle().has_cleanly(0..9001);
    });
}

#[test]
fn a_last_line_without_its_end_counts_once_its_file_is_rotated_and_quiet() {
    for rotate in [Input::rename, Input::compress] {
        in_every_way(|input, live| {
            input.append("x.log", "{\"n\":10}");
            live.settle().has_cleanly(0..10);
            rotate(input, "x.log", "x.log.1");
            live.settle().has_cleanly(0..11);
        });
    }
}

#[test]
fn a_writer_that_keeps_its_offset_after_truncation_leaves_nuls_which_are_skipped() {
    in_every_way(|input, live| {
        let writer = File::options().write(true).open(input.path("x.log")).unwrap();
        for (first, offset) in [(10, 1 << 20), (20, 2 << 20)] {
            input.copy("x.log", &format!("x.log-202603{first}"));
            writer.set_len(0).unwrap();
            writer.write_all_at((numbered(first..first + 10) + "\n").as_bytes(), offset).unwrap();
            live.settle().has_cleanly(0..first + 10);
        }
        writer.write_all_at(numbered(30..31).as_bytes(), 30 << 20).unwrap();
        live.settle().has_cleanly(0..31);
    });
}

#[test]
fn the_end_is_where_it_was_when_the_stream_was_opened() {
    let input = Input::none().and("x.log.1.gz", gzip(numbered(0..5))).and("x.log", numbered(5..10)).at("x.log*");
    let stream = input.to_follow();
    input.append("x.log", numbered(10..11));
    input.rename("x.log", "x.log.0");
    input.append("x.log", numbered(11..12));
    Live::with(|budget| stream.follow(&numbers_request(), Start::End, budget).unwrap()).settle().has_cleanly(10..12);
}

#[test]
fn a_compression_that_stalls_is_still_a_copy() {
    in_every_way(|input, live| {
        input.append("x.log", numbered(10..1000));
        input.copy("x.log", "x.log.1");
        input.write("x.log", numbered(1000..1500));
        input.rename("x.log.1", "x.log.2");
        input.copy("x.log", "x.log.1");
        input.write("x.log", "");
        let packed = gzip(numbered(1000..1500));
        input.append("x.log.1.gz", &packed[..packed.len() / 2]);
        live.settle().has_cleanly(0..1500);
        input.append("x.log.1.gz", &packed[packed.len() / 2..]);
        input.remove("x.log.1");
        live.settle().has_cleanly(0..1500);
    });
}

#[test]
fn a_short_file_with_the_same_header_is_no_copy() {
    let input = Input::none().and("x.csv", format!("n,s\n0,{}\n", "x".repeat(99))).at("x.csv");
    let mut live = Live::start(&input, Start::Beginning);
    live.catch_up();
    input.write("x.csv.1", "n,s\n1,a\n2,b\n");
    input.write("x.csv", "");
    assert_eq!((live.settle().numbers(), live.problems()), (vec![0, 1, 2], vec![(Problem::Gap, 1)]));
}
