//! Following a log while the real logrotate rotates it.

use std::path::Path;
use std::process::Command;
use std::{env, thread};

use headwater_stream::Start;

use crate::harness::{Input, numbered};
use crate::live::Live;

const ROUNDS: usize = 5;
const LINES_A_ROUND: usize = 3000;

fn logrotate() -> Option<&'static str> {
    let runs = |program: &&str| Command::new(program).arg("--version").output().is_ok();
    let found = ["logrotate", "/usr/sbin/logrotate"].into_iter().find(runs);
    if found.is_none() {
        assert!(env::var("CI").as_deref() != Ok("true"), "logrotate is missing: apt-get install logrotate");
        eprintln!("skipped: logrotate is not installed");
    }
    found
}

fn write_and_rotate(program: &str, input: &Input, folder: &Path) {
    for round in 0..ROUNDS {
        input.append("x.log", numbered(round * LINES_A_ROUND..(round + 1) * LINES_A_ROUND));
        let output = Command::new(program).current_dir(folder).args(["-f", "-s", "state", "rules"]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

/// A tail that keeps up reads while logrotate works. Otherwise all the rotations come between two reads.
fn follow_through(rules: &str) {
    let Some(program) = logrotate() else { return };
    for (path, polls, keeps_up) in
        [("x.log", false, true), ("x.log*", false, true), ("x.log*", true, true), ("x.log", true, false)]
    {
        println!("path {path}, polling {polls}, keeping up {keeps_up}");
        let input = Input::none().and("x.log", "").at(path);
        let setup =
            Input::none().and("rules", format!("{} {{\nrotate 9\n{rules}\n}}\n", input.path("x.log").display()));
        let mut live = Live::start(&input, Start::End).polling_if(polls);
        thread::scope(|scope| {
            let rotating = scope.spawn(|| write_and_rotate(program, &input, &setup.path("")));
            while keeps_up && !rotating.is_finished() {
                live.step();
                thread::yield_now();
            }
        });
        live.settle();
        // Rotations that are milliseconds apart can change the files' names during one look, and so their order.
        if keeps_up {
            live.rows.sort_by_key(|row| row[0].as_u64());
        }
        live.has_cleanly(0..ROUNDS * LINES_A_ROUND);
    }
}

#[test]
fn create() {
    follow_through("create");
}

#[test]
fn create_and_compress() {
    follow_through("create\ncompress");
}

#[test]
fn create_and_delaycompress() {
    follow_through("create\ncompress\ndelaycompress");
}

#[test]
fn copytruncate() {
    follow_through("copytruncate");
}

#[test]
fn copytruncate_and_compress() {
    follow_through("copytruncate\ncompress");
}

#[test]
fn copytruncate_and_delaycompress() {
    follow_through("copytruncate\ncompress\ndelaycompress");
}
