//! The whole tailer against a model that knows only which lines were written, and which were destroyed.

use std::collections::BTreeSet;
use std::fs;

use headwater_model::Problem;
use headwater_stream::{Limits, Position, Start};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::harness::{Input, gzip};
use crate::live::{Live, numbers_request};

const LOGS: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Act {
    Write {
        log: usize,
        lines: usize,
    },
    WriteHalf {
        log: usize,
    },
    /// The writer of a file that was renamed has not yet noticed.
    WriteLate {
        log: usize,
    },
    Rename {
        log: usize,
    },
    /// These two take two steps each, and are finished by the next act that moves the same log's files.
    BeginCopy {
        log: usize,
    },
    BeginCompress {
        log: usize,
    },
    Finish {
        log: usize,
    },
    /// Without a copy.
    Truncate {
        log: usize,
    },
    Read {
        steps: usize,
    },
    CatchUp,
    Pass {
        tenths: u32,
    },
    Stop,
}

fn acts(may_destroy: bool) -> impl Strategy<Value = Vec<Act>> {
    let log = || 0..LOGS;
    let act = prop_oneof![
        8 => (log(), prop_oneof![4 => 1..4usize, 1 => 1..150usize]).prop_map(|(log, lines)| Act::Write { log, lines }),
        1 => log().prop_map(|log| Act::WriteHalf { log }),
        1 => log().prop_map(|log| Act::WriteLate { log }),
        2 => log().prop_map(|log| Act::Rename { log }),
        2 => log().prop_map(|log| Act::BeginCopy { log }),
        2 => log().prop_map(|log| Act::BeginCompress { log }),
        2 => log().prop_map(|log| Act::Finish { log }),
        1 => log().prop_map(move |log| if may_destroy { Act::Truncate { log } } else { Act::Finish { log } }),
        4 => (1..4usize).prop_map(|steps| Act::Read { steps }),
        2 => Just(Act::CatchUp),
        2 => (0..12u32).prop_map(|tenths| Act::Pass { tenths }),
        1 => Just(Act::Stop),
    ];
    prop::collection::vec(act, 1..50)
}

#[derive(Default)]
struct Log {
    /// For each rotated file, newest first, whether it is compressed.
    rotated: Vec<bool>,
    /// The numbers in the file that is being written.
    current: Vec<usize>,
    /// The rest of a line that is half written.
    rest: String,
    was_renamed: bool,
    unfinished: Option<Act>,
}

/// Programs that write and rotate logs. Line `n` goes to the log `n % LOGS`.
struct World {
    input: Input,
    is_csv: bool,
    logs: [Log; LOGS],
    written: BTreeSet<usize>,
    destroyed: BTreeSet<usize>,
    /// The lines of a file that was truncated without a copy, before the tail had any of them.
    unknowable: BTreeSet<usize>,
    is_in_order: bool,
}

impl World {
    fn name(&self, log: usize, generation: usize) -> String {
        match generation.checked_sub(1) {
            None => format!("{log}.log"),
            Some(at) => format!("{log}.log.{generation}{}", if self.logs[log].rotated[at] { ".gz" } else { "" }),
        }
    }

    fn line(&mut self, log: usize) -> (usize, String) {
        let n = self.written.len() * LOGS + log;
        let padding = "x".repeat(1 + n * 37 % 300);
        self.written.insert(n);
        (n, if self.is_csv { format!("{n},{padding}\n") } else { format!("{{\"n\":{n},\"s\":\"{padding}\"}}\n") })
    }

    fn open_anew(&mut self, log: usize) {
        self.input.write(&self.name(log, 0), if self.is_csv { "n,s\n" } else { "" });
        self.logs[log].current.clear();
    }

    fn end_line(&mut self, log: usize) {
        let rest = std::mem::take(&mut self.logs[log].rest);
        self.input.append(&self.name(log, 0), rest);
    }

    fn make_room(&mut self, log: usize) {
        self.finish(log);
        self.end_line(log);
        for generation in (1..=self.logs[log].rotated.len()).rev() {
            let from = self.name(log, generation);
            self.input.rename(&from, &from.replace(&format!("g.{generation}"), &format!("g.{}", generation + 1)));
        }
        self.logs[log].rotated.insert(0, false);
    }

    fn oldest_plain(&self, log: usize) -> Option<usize> {
        self.logs[log].rotated.iter().rposition(|is_compressed| !is_compressed).map(|at| at + 1)
    }

    fn finish(&mut self, log: usize) {
        let from = match self.logs[log].unfinished.take() {
            Some(Act::BeginCopy { .. }) => 0,
            Some(_) => self.oldest_plain(log).unwrap(),
            None => return,
        };
        self.end_line(log);
        let original = self.name(log, from);
        self.logs[log].rotated[from.max(1) - 1] = from > 0;
        let (copy, bytes) = (self.name(log, from.max(1)), fs::read(self.input.path(&original)).unwrap());
        let bytes = if from == 0 { bytes } else { gzip(bytes) };
        self.input.append(&copy, &bytes[fs::metadata(self.input.path(&copy)).unwrap().len() as usize..]);
        if from == 0 { self.open_anew(log) } else { self.input.remove(&original) }
    }

    fn act(&mut self, act: Act, given: &[usize]) {
        match act {
            Act::Write { log, lines } => {
                let (numbers, text): (Vec<_>, String) = (0..lines).map(|_| self.line(log)).unzip();
                self.end_line(log);
                self.input.append(&self.name(log, 0), text);
                self.logs[log].current.extend(numbers);
            }
            Act::WriteHalf { log } => {
                self.end_line(log);
                let (n, mut text) = self.line(log);
                self.logs[log].rest = text.split_off(text.len() / 2);
                self.input.append(&self.name(log, 0), text);
                self.logs[log].current.push(n);
            }
            Act::WriteLate { log } if self.logs[log].was_renamed => {
                let (_, text) = self.line(log);
                self.input.append(&self.name(log, 1), text);
                self.is_in_order = false;
            }
            Act::Rename { log } => {
                self.make_room(log);
                self.input.rename(&self.name(log, 0), &self.name(log, 1));
                self.open_anew(log);
                self.logs[log].was_renamed = true;
            }
            Act::BeginCopy { log } => {
                self.make_room(log);
                let bytes = fs::read(self.input.path(&self.name(log, 0))).unwrap();
                self.input.write(&self.name(log, 1), &bytes[..bytes.len() * 2 / 3]);
                (self.logs[log].unfinished, self.logs[log].was_renamed) = (Some(act), false);
            }
            Act::BeginCompress { log } => {
                self.finish(log);
                let Some(plain) = self.oldest_plain(log).map(|generation| self.name(log, generation)) else { return };
                let bytes = gzip(fs::read(self.input.path(&plain)).unwrap());
                self.input.write(&(plain + ".gz"), &bytes[..bytes.len() * 2 / 3]);
                (self.logs[log].unfinished, self.logs[log].was_renamed) = (Some(act), false);
            }
            Act::Finish { log } => self.finish(log),
            Act::Truncate { log } => {
                self.finish(log);
                let current = &self.logs[log].current;
                let is_known = current.first().is_some_and(|first| given.contains(first));
                if is_known { &mut self.destroyed } else { &mut self.unknowable }.extend(current);
                self.logs[log].rest.clear();
                self.open_anew(log);
            }
            _ => {}
        }
    }
}

fn run(acts: &[Act], path: &str, is_csv: bool, polls: bool, chunk: usize) -> Result<(), TestCaseError> {
    let input = Input::none().at(path).with("format", if is_csv { "csv" } else { "json" });
    let input = if is_csv { input.with("header", "true") } else { input };
    let (logs, written, destroyed, unknowable) = Default::default();
    let mut world = World { input, is_csv, logs, written, destroyed, unknowable, is_in_order: true };
    (0..LOGS).for_each(|log| world.open_anew(log));
    let start = |input: &Input, position: Option<&Position>| {
        let stream = input.to_follow().with_limits(Limits { chunk, ..Limits::default() });
        let live = Live::with(|budget| match position {
            Some(position) => stream.resume(&numbers_request(), position, budget).unwrap(),
            None => stream.follow(&numbers_request(), Start::Beginning, budget).unwrap(),
        });
        live.polling_if(polls)
    };
    let (mut live, mut saved) = (start(&world.input, None), None);
    let resume = |live: &mut Live, saved: &mut Option<Position>, input: &Input| {
        if let Some(position) = saved.take() {
            let stopped = std::mem::replace(live, start(input, Some(&position)));
            (live.rows, live.tally) = (stopped.rows, stopped.tally);
        }
    };
    for &act in acts {
        if matches!(act, Act::Read { .. } | Act::CatchUp) {
            resume(&mut live, &mut saved, &world.input);
        }
        match act {
            Act::Read { steps } => (0..steps).for_each(|_| _ = live.step()),
            Act::CatchUp => _ = live.catch_up(),
            Act::Pass { tenths } => _ = live.pass(f64::from(tenths) / 10.0),
            Act::Stop => saved = live.tail.position(),
            _ => world.act(act, &live.numbers()),
        }
    }
    for log in 0..LOGS {
        world.finish(log);
        world.end_line(log);
    }
    resume(&mut live, &mut saved, &world.input);
    let given = live.settle().numbers();
    let distinct: BTreeSet<_> = given.iter().copied().collect();
    prop_assert_eq!(given.len(), distinct.len(), "a line came twice: {:?}", given);
    let missing: Vec<_> = world.written.difference(&distinct).filter(|n| !world.unknowable.contains(n)).collect();
    prop_assert!(distinct.is_subset(&world.written));
    prop_assert!(missing.iter().all(|n| world.destroyed.contains(n)), "lines are missing: {:?}", missing);
    prop_assert!(missing.is_empty() || live.tally.count(&Problem::Gap) > 0, "lost in silence: {:?}", missing);
    if acts.iter().any(|act| matches!(act, Act::Truncate { .. })) {
        live.tally.problems.remove(&Problem::Gap);
    }
    prop_assert!(live.tally.problems.is_empty(), "{:?}", live.tally.problems);
    let is_sorted = |log| given.iter().filter(|&n| n % LOGS == log).is_sorted();
    // Between two polls, a file that was read only up to its header shows no sign of having been copied and refilled.
    world.is_in_order &= !(polls && is_csv && acts.iter().any(|act| matches!(act, Act::BeginCopy { .. })));
    prop_assert!(!world.is_in_order || (0..LOGS).all(is_sorted), "out of order: {:?}", given);
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_line_comes_once_or_is_reported_lost(
        acts in any::<bool>().prop_flat_map(acts),
        path in prop::sample::select(&["*.log", "*.log*"][..]),
        is_csv: bool,
        polls: bool,
        chunk in prop::sample::select(&[700, 4000, 64 << 10][..]),
    ) {
        run(&acts, path, is_csv, polls, chunk)?;
    }
}
