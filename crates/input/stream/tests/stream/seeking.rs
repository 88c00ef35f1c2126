//! Finding a range of times without reading everything, and staying exact where that cannot be done.

use std::fs::File;
use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use headwater_model::{Problem, ScanRequest, TimeRange, Timestamp};
use headwater_stream::{Limits, Start};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::harness::{Answer, Input, gzip, numbers, request, scan};
use crate::live::{Live, SECOND, numbers_request, stamped};

const ORIGIN: Timestamp = Timestamp(1_500_000_000 * SECOND);
/// Files of over 512 KiB are searched, with probes of about a dozen lines.
const LIMITS: Limits = Limits { chunk: 8 << 10, record: 1 << 20 };

/// Row `n` is stamped `n` seconds after the origin.
fn log(numbers: impl IntoIterator<Item = usize>) -> String {
    numbers.into_iter().map(|n| stamped(n, ORIGIN, n as i64)).collect()
}

fn at(n: usize) -> Timestamp {
    Timestamp(ORIGIN.0 + n as i64 * SECOND)
}

fn within(input: &Input, since: Option<usize>, until: Option<usize>) -> Answer {
    let request = ScanRequest { times: TimeRange { since: since.map(at), until: until.map(at) }, ..numbers_request() };
    scan(&input.open().with_limits(LIMITS), &request, 2)
}

fn between(input: &Input, range: Range<usize>) -> Answer {
    within(input, Some(range.start), Some(range.end))
}

fn written_at(input: &Input, name: &str, n: usize) {
    File::open(input.path(name)).unwrap().set_modified(UNIX_EPOCH + Duration::from_nanos(at(n).0 as u64)).unwrap();
}

#[test]
fn an_ordered_file_is_searched_in_any_format_whose_records_can_be_found() {
    let csv = (0..30_000).map(|n| format!("{},{n},\"two\nlines\"\n", at(n))).collect::<String>();
    for content in [log(0..30_000), format!("ts,n,text\n{csv}")] {
        let input = Input::of(content);
        for (since, until) in
            [(None, Some(100)), (Some(12_000), Some(12_100)), (Some(29_900), None), (Some(40_000), None)]
        {
            let answer = within(&input, since, until);
            assert!(answer.tally.records < 1500, "{since:?}: {} records were read", answer.tally.records);
            assert_eq!(answer.clean(), numbers(since.unwrap_or(0)..until.unwrap_or(30_000)));
        }
    }
}

#[test]
fn a_search_never_starts_inside_a_stack_trace() {
    let record = |n| format!("{} ERROR {n}\n\tat a.B(B.java:1)\n\tat a.C(C.java:2)\n", at(n));
    let input = Input::of((0..20_000).map(record).collect::<String>());
    let stream = input.open().with_limits(Limits { chunk: 16 << 10, ..LIMITS });
    let times = TimeRange { since: Some(at(9000)), until: Some(at(9001)) };
    let answer = scan(&stream, &ScanRequest { times, ..request(&stream, "message") }, 2);
    assert!(answer.tally.records < 1500);
    assert_eq!(answer.clean(), json!([["9000\n\tat a.B(B.java:1)\n\tat a.C(C.java:2)"]]));
}

#[test]
fn a_file_that_is_out_of_order_is_read_whole() {
    let concatenated = (0..15_000).chain(0..15_000).collect::<Vec<_>>();
    let short_tail = (0..30_000).chain(7000..7020).collect();
    let shuffled = (0..30_000).map(|n| n * 7919 % 30_000).collect();
    for order in [concatenated, short_tail, shuffled, (0..30_000).rev().collect()] {
        let answer = between(&Input::of(log(order.clone())), 7000..7100);
        assert_eq!(answer.tally.records, order.len() as u64);
        assert_eq!(
            answer.rows,
            order.iter().filter(|n| (7000..7100).contains(*n)).map(|n| json!([n])).collect::<Value>()
        );
    }
}

#[test]
fn a_problem_after_a_seek_is_placed_by_its_byte() {
    let before = log(0..20_050);
    let answer = between(&Input::of(format!("{before}{{oops\n{}", log(20_050..30_000))), 20_000..20_100);
    let example = &answer.tally.problems[&Problem::Malformed].first;
    assert!(example.line == 0 && example.detail.starts_with(&format!("at byte {}: ", before.len())), "{example:?}");
}

fn rotated_log() -> Input {
    let input = Input::none().and("x.log.3.gz", gzip(log(0..9000))).and("x.log.2.gz", gzip(log(9000..18_000)));
    let input = input.and("x.log.1", log(18_000..19_000)).and("x.log", log(19_000..20_000)).and("y.log.1", log(0..9));
    [("x.log.3.gz", 9000), ("x.log.2.gz", 18_000)].into_iter().for_each(|(name, n)| written_at(&input, name, n));
    input
}

#[test]
fn a_time_before_the_first_row_reaches_into_rotated_files_as_far_as_it_must() {
    let input = rotated_log().at("x.log");
    for (since, records) in [(19_500, 1000), (18_500, 2000), (17_000, 11_000), (5, 20_000)] {
        let answer = within(&input, Some(since), None);
        assert_eq!((answer.tally.records, answer.clean()), (records, numbers(since..20_000)));
        let stream = input.to_follow().with_limits(LIMITS);
        let mut live = Live::with(|budget| stream.follow(&numbers_request(), Start::At(at(since)), budget).unwrap());
        live.settle().has_cleanly(since..20_000);
        assert_eq!(live.tally.records, records);
    }
    assert_eq!(within(&input, None, Some(19_010)).clean(), numbers(19_000..19_010));
    Live::start(&input, Start::Beginning).settle().has_cleanly(19_000..20_000);
}

#[test]
fn dated_siblings_are_found_and_one_that_is_being_compressed_is_read_once() {
    let input = Input::none().and("x.log-20170713.gz", gzip(log(0..100))).and("x.log-20170714", log(100..200));
    let input = input.and("x.log-20170714.gz", gzip(log(100..150))).and("x.log", "").at("x.log");
    assert_eq!(within(&input, Some(50), None).clean(), numbers(50..200));
}

#[test]
fn compressed_files_are_skipped_only_on_proof() {
    let input = rotated_log().at("x.log*");
    assert_eq!(between(&input, 18_500..18_600).tally.records, 2000);
    assert_eq!(between(&input, 100..200).tally.records, 11_000);
    // A time that lies before the file's own first rows proves nothing.
    written_at(&input, "x.log.2.gz", 0);
    assert_eq!(between(&input, 18_500..18_600).tally.records, 11_000);
    let alone = Input::of(gzip(log((9000..18_000).chain(0..9000))));
    assert_eq!(between(&alone, 100..200).clean(), numbers(100..200));
    written_at(&alone, "a", 18_000);
    assert_eq!(between(&alone, 200_000..200_100).tally.records, 0);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_search_gives_what_a_filter_gives(
        disorder in prop::sample::select(&[1, 10, 100, 250, 5000][..]),
        rows_a_second in 1..40usize,
        since in 0..16_000usize,
        length in 0..500usize,
    ) {
        let second = |n: usize| n / rows_a_second + n * n % 7919 % disorder;
        let input = Input::of((0..16_000).map(|n| stamped(n, ORIGIN, second(n) as i64)).collect::<String>());
        let range = since / rows_a_second..since / rows_a_second + length;
        let expected: Value = (0..16_000).filter(|&n| range.contains(&second(n))).map(|n| json!([n])).collect();
        prop_assert_eq!(between(&input, range).clean(), expected);
    }
}
