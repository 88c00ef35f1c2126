//! How time moves on in a followed stream.

use std::io::Write;

use headwater_model::{Column, ColumnType, Problem, ScanRequest, TimeRange, Timestamp, hidden};
use headwater_stream::{Limits, Start, State};
use serde_json::json;

use crate::harness::{Input, numbered};
use crate::live::{Live, SECOND, clock, numbers_request, stamped};

const YEAR: i64 = 365 * 86_400;
const LONG_AGO: Timestamp = Timestamp(1_500_000_000 * SECOND);

fn timed_request() -> ScanRequest {
    let mut request = numbers_request();
    request.columns.push(Column::fixed(hidden::TIME, ColumnType::Timestamp));
    request
}

fn windowed(input: &Input, start: Start) -> Live {
    let stream = input.to_follow().with_limits(Limits { chunk: 1000, ..Limits::default() });
    Live::with(|budget| stream.follow(&timed_request(), start, budget).unwrap())
}

/// One row an hour old has been read, and windows are closed up to the heartbeat.
fn caught_up(input: Input) -> (Input, Live) {
    let input = input.and("a", stamped(0, clock(), -3600));
    let mut live = windowed(&input, Start::Beginning);
    tick(&mut live, 0.0);
    (input, live)
}

fn tick(live: &mut Live, seconds: f64) {
    let heartbeat = live.after(seconds).tail.progress().heartbeat;
    live.tail.close_before(heartbeat.unwrap());
}

fn data_time(live: &Live) -> Option<i64> {
    live.tail.progress().heartbeat.map(|beat| (beat.0 - LONG_AGO.0) / SECOND)
}

#[test]
fn a_quiet_source_advances_with_the_clock_so_the_last_window_closes() {
    for (input, slack) in [(Input::none(), 2.0), (Input::none().with("lateness", "500ms"), 0.5)] {
        let (input, mut live) = caught_up(input.and("idle", ""));
        assert_eq!(live.lag(), Some(slack));
        input.append("a", stamped(1, live.now, 0));
        assert_eq!(live.catch_up().tail.progress().state, State::Flowing);
        assert_eq!((live.after(10.0).lag(), live.tail.progress().state), (Some(slack), State::Quiet));
    }
}

#[test]
fn a_stream_that_never_has_a_row_has_a_heartbeat() {
    let mut live = windowed(&Input::of(""), Start::End);
    assert_eq!((live.tail.progress().heartbeat, live.after(5.0).lag()), (None, Some(2.0)));
}

#[test]
fn there_is_no_heartbeat_until_the_read_back_is_done() {
    let now = clock();
    let lines = |first: usize| (first..first + 200).map(|n| stamped(n, now, n as i64 % 200 - 900)).collect::<String>();
    let input = Input::none().and("a", lines(0)).and("b", lines(200)).and("b.1", lines(400));
    let mut live = windowed(&input, Start::At(Timestamp(now.0 - 800 * SECOND)));
    while live.pass(0.01).step() && live.rows.len() < 300 {
        assert_eq!((live.tail.progress().heartbeat, live.tail.progress().state), (None, State::Behind));
    }
    assert_eq!((live.catch_up().rows.len(), live.lag(), live.problems()), (300, Some(2.0), vec![]));
}

#[test]
fn a_source_that_is_behind_follows_its_slowest_file_and_not_the_clock() {
    let (input, mut live) = caught_up(Input::none());
    input.append("a", (0..600).map(|n| stamped(n, live.now, n as i64 / 10)).collect::<String>());
    input.append("b", (0..60).map(|n| stamped(n, live.now, n as i64)).collect::<String>());
    live.pass(60.0);
    let mut lags = Vec::new();
    while live.step() {
        live.tail.close_before(live.tail.progress().heartbeat.unwrap());
        lags.extend(live.lag().filter(|_| live.tail.progress().state == State::Behind));
    }
    assert!(lags.len() > 10 && lags[0] > 55.0 && lags[lags.len() - 1] < 10.0, "{lags:?}");
    assert_eq!((live.rows.len(), live.problems()), (661, vec![]));
}

#[test]
fn a_late_row_is_left_out_and_shown() {
    let (input, mut live) = caught_up(Input::none());
    let late = stamped(2, live.now, -3);
    input.append("a", stamped(1, live.now, -2) + &late + &stamped(3, live.now, -50));
    assert_eq!((live.catch_up().numbers(), live.problems()), (vec![0, 1], vec![(Problem::Late, 2)]));
    let example = &live.tally.problems[&Problem::Late].first;
    assert!(example.file.ends_with("/a") && example.line == 3);
    assert_eq!(example.detail, format!("stamped {}: {}", Timestamp(live.now.0 - 3 * SECOND), late.trim_end()));
}

#[test]
fn no_row_is_late_or_too_far_ahead_until_something_is_closed() {
    let input = Input::of(stamped(0, clock(), 0));
    let mut live = Live::start(&input, Start::Beginning);
    input.append("a", stamped(1, live.now, -YEAR) + &stamped(2, live.now, YEAR) + "{\"ts\":\"never\",\"n\":3}\n");
    live.after(5.0).has_cleanly(0..4);
    live.tail.close_before(live.now);
    input.append("a", stamped(4, live.now, -1) + &stamped(5, live.now, 0));
    assert_eq!(live.catch_up().rows[4..], [json!([5])]);
}

#[test]
fn a_row_from_the_future_is_reported_and_costs_no_other() {
    let (input, mut live) = caught_up(Input::none());
    input.append("a", stamped(1, live.now, 70 * YEAR) + &stamped(2, live.now, 60));
    tick(&mut live, 1.0);
    assert_eq!(live.lag(), Some(2.0));
    input.append("a", stamped(3, live.now, 0));
    assert_eq!((live.catch_up().numbers(), live.problems()), (vec![0, 2, 3], vec![(Problem::Future, 1)]));
}

#[test]
fn disorder_is_learnt_and_then_forgotten() {
    let now = clock();
    let input = Input::of((0..100).map(|n| stamped(n, now, -200 + n as i64 - n as i64 % 2 * 41)).collect::<String>());
    let mut live = windowed(&input, Start::Beginning);
    assert_eq!(live.catch_up().lag(), Some(50.0));
    assert_eq!((live.after(300.0).lag(), live.after(1500.0).lag()), (Some(25.0), Some(2.0)));
}

#[test]
fn one_stray_old_row_holds_up_windows_for_two_seconds_at_most() {
    for age in [10, 250, YEAR] {
        let (input, mut live) = caught_up(Input::none());
        input.append("a", stamped(1, live.now, -age));
        tick(&mut live, 5.0);
        assert!(live.lag() <= Some(4.0));
    }
}

#[test]
fn a_writer_that_flushes_rarely_is_soon_waited_for() {
    let (input, mut live) = caught_up(Input::none());
    let mut late = Vec::new();
    for _ in 0..50 {
        (0..20).for_each(|_| tick(&mut live, 1.0));
        input.append("a", (0..20).map(|n| stamped(n, live.now, n as i64 - 19)).collect::<String>());
        late.push(live.catch_up().tally.count(&Problem::Late));
    }
    assert!(late[0] > 0 && late[0] == late[49], "{late:?}");
}

#[test]
fn old_logs_through_a_pipe_keep_their_own_time() {
    let (input, mut writer) = Input::pipe();
    writer.write_all((stamped(0, LONG_AGO, 0) + &stamped(1, LONG_AGO, 10)).as_bytes()).unwrap();
    let mut live = windowed(&input, Start::End);
    tick(&mut live, 3.0);
    assert_eq!(data_time(&live), Some(11));
    writer.write_all(stamped(2, LONG_AGO, 100).as_bytes()).unwrap();
    live.wait_until(|live| live.rows.len() == 3).has_cleanly(0..3);
    assert_eq!(data_time(&live), Some(98));
}

#[test]
fn by_its_own_clock_a_stream_waits_for_its_slowest_file_unless_that_is_idle() {
    let input = Input::of(stamped(0, LONG_AGO, 100)).and("b", stamped(1, LONG_AGO, 50)).with("clock", "data");
    let mut live = windowed(&input, Start::Beginning);
    assert_eq!(data_time(live.after(10.0)), Some(48));
    input.append("b", stamped(2, LONG_AGO, 70));
    assert_eq!(data_time(live.catch_up()), Some(68));
    assert_eq!(data_time(live.after(1000.0)), Some(98));
}

#[test]
fn by_its_own_clock_a_stream_leaps_only_if_several_rows_do() {
    let input = Input::of(stamped(0, LONG_AGO, 0)).with("clock", "data");
    let mut live = windowed(&input, Start::Beginning);
    tick(&mut live, 0.0);
    input.append("a", [stamped(1, LONG_AGO, 90 * YEAR), stamped(2, LONG_AGO, 5), stamped(3, LONG_AGO, YEAR)].concat());
    assert_eq!((data_time(live.catch_up()), live.problems()), (Some(3), vec![(Problem::Future, 1)]));
    input.append("a", stamped(4, LONG_AGO, YEAR) + &stamped(5, LONG_AGO, YEAR + 2));
    assert_eq!((data_time(live.catch_up()), live.numbers()), (Some(YEAR), vec![0, 2, 3, 4, 5]));
}

#[test]
fn a_row_without_a_time_column_takes_its_time_of_arrival() {
    let input = Input::of(numbered(0..5));
    let mut live = windowed(&input, Start::At(LONG_AGO));
    input.append("a", numbered(5..6));
    let arrival = live.pass(7.0).now;
    assert_eq!(live.after(1.0).rows, [json!([5, arrival.to_string()])]);
}

#[test]
fn a_file_that_was_empty_at_first_brings_its_own_times() {
    let input = Input::of("");
    let mut live = windowed(&input, Start::End);
    input.append("a", stamped(0, LONG_AGO, 0));
    live.catch_up();
    input.append("a", numbered(1..2));
    assert_eq!(live.catch_up().rows, [json!([0, LONG_AGO.to_string()]), json!([1, null])]);
}

#[test]
fn a_tail_ends_once_its_heartbeat_passes_until() {
    for clock in ["wall", "data"] {
        let input = Input::of((0..20).map(|n| stamped(n, LONG_AGO, n as i64)).collect::<String>()).with("clock", clock);
        let at = |seconds| Some(Timestamp(LONG_AGO.0 + seconds * SECOND));
        let request = ScanRequest { times: TimeRange { since: at(5), until: at(10) }, ..numbers_request() };
        let mut live = Live::with(|budget| input.to_follow().follow(&request, Start::Beginning, budget).unwrap());
        live.catch_up().has_cleanly(5..10);
        assert_eq!(live.tail.progress().state, State::Ended);
    }
}
