//! The real journalctl, on journal files that systemd-journal-remote writes.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use headwater_feed::{Feed, Since, read_once};
use headwater_model::{Failure, StreamDeclaration, TimeRange, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture::{PATIENCE, await_lines, await_loss, declare, gaps, lines, segments, trouble, wait_for};

const WRITER: &str = "/lib/systemd/systemd-journal-remote";
const READER: &str = "/usr/bin/journalctl";
const FIRST_SECOND: i64 = 1_700_000_000;

/// A journal in which entry `n` is stamped `n` seconds after the first, and each thousand entries are one boot.
struct Journal(TempDir);

impl Journal {
    fn new() -> Option<Self> {
        if !Path::new(WRITER).exists() || !Path::new(READER).exists() {
            let needs = "this test needs the packages systemd and systemd-journal-remote";
            assert!(env::var("CI").as_deref() != Ok("true"), "{needs}");
            // Not eprintln!, which the test harness would hide.
            std::io::stderr().write_all(format!("skipped: {needs}\n").as_bytes()).unwrap();
            return None;
        }
        let journal = Self(tempfile::tempdir().unwrap());
        fs::create_dir(journal.path("journal")).unwrap();
        Some(journal)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Appends entries whose messages are their numbers. The even ones are of `even.service`.
    fn write(&self, file: &str, numbers: impl IntoIterator<Item = i64>) {
        let unit = |n| if n % 2 == 0 { "even" } else { "odd" };
        let fields = |n| format!("_SYSTEMD_UNIT={}.service\nMESSAGE={n}\n", unit(n)).into_bytes();
        self.write_fields(file, numbers.into_iter().map(|n| (n, fields(n))));
    }

    fn write_fields(&self, file: &str, entries: impl IntoIterator<Item = (i64, Vec<u8>)>) {
        let mut export = Vec::new();
        for (n, fields) in entries {
            let (micros, boot) = (at(n).0 / 1000, n / 1000 + 1);
            let uptime = n % 1000 + 1;
            write!(export, "__REALTIME_TIMESTAMP={micros}\n__MONOTONIC_TIMESTAMP={uptime}\n_BOOT_ID={boot:032x}\n")
                .unwrap();
            export.extend([&fields[..], b"\n"].concat());
        }
        fs::write(self.path("export"), export).unwrap();
        let output = self.path("journal").join(format!("{file}.journal"));
        let result = Command::new(WRITER).arg("--output").arg(output).arg(self.path("export")).output().unwrap();
        assert!(result.status.success(), "{result:?}");
    }

    fn declare(&self, options: &[(&str, &str)]) -> StreamDeclaration {
        declare(&[&[("journal", "true"), ("directory", self.path("journal").to_str().unwrap())], options].concat())
    }

    fn follow(&self, options: &[(&str, &str)], since: Since) -> Feed {
        Feed::start(&self.declare(options), &self.path("spool"), since).unwrap()
    }

    /// The process that follows this journal, if there is one.
    fn follower(&self) -> Option<String> {
        let directory = format!("--directory={}\0", self.path("journal").display());
        fs::read_dir("/proc").unwrap().map_while(Result::ok).find_map(|process| {
            let arguments = fs::read_to_string(process.path().join("cmdline")).ok()?;
            let is_ours = arguments.contains(&directory) && arguments.contains("--follow");
            is_ours.then(|| process.file_name().into_string().unwrap())
        })
    }

    /// Follows the host's journal in another process, whose `journalctl` is this script, if there is one.
    fn follow_elsewhere(&self, script: Option<&str>) -> Child {
        if let Some(script) = script {
            fs::write(self.path("script"), format!("#!/bin/sh\n{script}\n")).unwrap();
            // A copy, since a program that this process has had open for writing may be refused as busy.
            assert!(
                Command::new("cp").args([self.path("script"), self.path("journalctl")]).status().unwrap().success()
            );
            fs::set_permissions(self.path("journalctl"), fs::Permissions::from_mode(0o700)).unwrap();
        }
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "journal::the_other_process", "--ignored"]).stdout(Stdio::null());
        command.env("PATH", self.0.path()).env("FEED_TEST_FOLDER", self.0.path()).spawn().unwrap()
    }
}

#[test]
#[ignore = "other tests run it, as a process that they can kill"]
fn the_other_process() {
    let Some(folder) = env::var_os("FEED_TEST_FOLDER").map(PathBuf::from) else { return };
    match Feed::start(&declare(&[("journal", "true")]), &folder.join("spool"), Since::Beginning) {
        Ok(_feed) => thread::sleep(PATIENCE),
        Err(failure) => fs::write(folder.join("failure"), failure.to_string()).unwrap(),
    }
}

fn at(n: i64) -> Timestamp {
    Timestamp((FIRST_SECOND + n) * 1_000_000_000)
}

fn numbers(lines: Vec<String>) -> Vec<i64> {
    let number = |line| serde_json::from_str::<Value>(line).unwrap()["message"].as_str().unwrap().parse().unwrap();
    lines.iter().map(|line| number(line)).collect()
}

#[test]
fn an_entry_has_friendly_columns_and_all_its_fields() {
    let Some(journal) = Journal::new() else { return };
    let long = "x".repeat(10_000);
    let fields =
        format!("_HOSTNAME=web-1\n_SYSTEMD_UNIT=a.service\nSYSLOG_IDENTIFIER=app\n_PID=7\nPRIORITY=3\nLONG={long}\n");
    let binary = [b"MESSAGE\n".as_slice(), &4u64.to_le_bytes(), b"a\n\x1b\xff\n"].concat();
    journal.write_fields("a", [(0, [fields.as_bytes(), &binary].concat())]);

    let feed = journal.follow(&[], Since::Beginning);
    let entry: Value = serde_json::from_str(&await_lines(&feed, 1)[0]).unwrap();
    let first: Value = entry.as_object().unwrap().clone().into_iter().take(7).collect();
    let expected = json!({
        "ts": "2023-11-14T22:13:20Z", "host": "web-1", "unit": "a.service", "program": "app", "pid": 7, "priority": 3,
        "message": "a\n\u{1b}\u{fffd}"
    });
    assert_eq!((first, &entry["LONG"]), (expected, &json!(long)));
}

#[test]
fn each_entry_comes_once_across_crashes_restarts_and_boots() {
    let Some(journal) = Journal::new() else { return };
    let even = [("unit", "even.service,--bad name;$(x)")];
    journal.write("a", 0..6);
    let feed = journal.follow(&even, Since::Time(at(2)));
    await_lines(&feed, 2);
    let child = wait_for("journalctl", || journal.follower());
    journal.write("a", 6..8);
    await_lines(&feed, 3);

    assert!(Command::new("sh").args(["-c", "kill -9 $0", &child]).status().unwrap().success());
    journal.write("a", 8..10);
    assert_eq!((numbers(await_lines(&feed, 4)), gaps(&feed)), (vec![2, 4, 6, 8], 0));
    wait_for("another journalctl", || journal.follower().filter(|other| *other != child));
    let path = segments(feed.declaration()).remove(0);
    drop(feed);
    assert_eq!(journal.follower(), None);

    let spooled = fs::read(&path).unwrap();
    fs::write(&path, &spooled[..spooled.len() - 20]).unwrap();
    journal.write("a", [10, 1000]);
    let feed = journal.follow(&even, Since::Now);
    assert_eq!((numbers(await_lines(&feed, 6)), gaps(&feed)), (vec![2, 4, 6, 8, 10, 1000], 0));
}

#[test]
fn a_unit_that_first_speaks_while_the_feed_is_stopped_is_heard() {
    let Some(journal) = Journal::new() else { return };
    journal.write("a", 0..2);
    drop(journal.follow(&[("unit", "odd")], Since::Time(at(2))));
    journal.write("a", 2..4);
    assert_eq!(numbers(await_lines(&journal.follow(&[("unit", "odd")], Since::Now), 1)), [3]);
    // Another choice of units is another stream.
    assert_eq!(numbers(await_lines(&journal.follow(&[("unit", "even")], Since::Beginning), 2)), [0, 2]);
}

#[test]
fn a_cursor_that_is_gone_is_a_gap() {
    let Some(journal) = Journal::new() else { return };
    journal.write("old", 0..2);
    await_lines(&journal.follow(&[], Since::Beginning), 2);
    journal.write("old", 2..4);
    journal.write("new", 4..6);
    fs::remove_file(journal.path("journal/old.journal")).unwrap();

    let feed = journal.follow(&[], Since::Beginning);
    assert_eq!(numbers(await_lines(&feed, 4)), [0, 1, 4, 5]);
    await_loss(&feed, "no longer has the last entry read, and may have lost later ones (once");
}

#[test]
fn a_single_read_keeps_to_its_times() {
    let Some(journal) = Journal::new() else { return };
    journal.write("a", 0..6);
    let read = |since, until| {
        numbers(lines(&read_once(&journal.declare(&[]), &journal.path("spool"), TimeRange { since, until }).unwrap()))
    };
    assert_eq!(read(None, None), [0, 1, 2, 3, 4, 5]);
    assert_eq!(read(Some(at(1)), Some(at(4))), [1, 2, 3]);
    assert_eq!(read(Some(Timestamp(at(1).0 + 1)), Some(Timestamp(at(4).0 + 1))), [2, 3, 4]);
    assert_eq!(read(Some(Timestamp(-1)), Some(at(1))), [0]);
    assert!(read(Some(at(4)), Some(at(1))).is_empty() && read(Some(at(9)), None).is_empty());
}

#[test]
fn past_the_bound_a_single_read_fails_and_a_feed_tells_what_it_holds() {
    let Some(journal) = Journal::new() else { return };
    journal.write_fields("a", (0..300).map(|n| (n, format!("MESSAGE={n}\nPAD={}\n", "x".repeat(5000)).into_bytes())));
    let small = [("spool", "1MiB")];
    let result = read_once(&journal.declare(&small), &journal.path("once"), TimeRange::default());
    assert!(matches!(result, Err(Failure::Trouble(reason)) if reason.contains("narrow --since")));

    let feed = journal.follow(&small, Since::Beginning);
    wait_for("the last entry", || lines(feed.declaration()).pop().filter(|line| line.contains("\"299\"")));
    assert_eq!(feed.holds_since(), Some(at(numbers(lines(feed.declaration()))[0])));
}

#[test]
fn an_entry_that_is_too_long_is_reported() {
    let Some(journal) = Journal::new() else { return };
    journal.write_fields("a", [(0, format!("MESSAGE={}\n", "x".repeat(5000)).into_bytes())]);
    journal.write("a", [1]);
    let short = [("max_line", "2KiB")];
    let feed = journal.follow(&short, Since::Beginning);
    assert_eq!((numbers(await_lines(&feed, 1)), gaps(&feed)), (vec![1], 1));
    let once = read_once(&journal.declare(&short), &journal.path("once"), TimeRange::default()).unwrap();
    assert_eq!(lines(&once)[0], "an entry is longer than max_line, which is 2KiB");
}

#[test]
fn earlier_boots_are_read_and_journalctl_dies_with_a_killed_process() {
    let Some(journal) = Journal::new() else { return };
    journal.write("a", [0, 1, 1000]);
    let script = format!("exec {READER} --directory={} \"$@\"", journal.path("journal").display());
    let mut process = journal.follow_elsewhere(Some(&script));
    wait_for("journalctl", || journal.follower());
    journal.write("a", [1001]);
    let spooled = wait_for("the entries", || {
        let text = fs::read_to_string(journal.path("spool/000000000001-0.log")).ok()?;
        (text.contains("\"1001\"") && text.ends_with('\n')).then(|| text.lines().map(String::from).collect())
    });
    process.kill().unwrap();
    process.wait().unwrap();
    assert_eq!(numbers(spooled), [0, 1, 1000, 1001]);
    wait_for("journalctl to end", || journal.follower().is_none().then_some(()));
}

#[test]
fn a_journal_that_cannot_be_read_fails_the_start() {
    let Some(journal) = Journal::new() else { return };
    for (directory, words) in [("journal", "no journal files"), ("absent", "No such file")] {
        let directory = journal.path(directory);
        let reason =
            trouble(&[("journal", "true"), ("directory", directory.to_str().unwrap())], &journal.path("spool"));
        assert!(reason.contains(words), "{reason}");
    }
    let hint = "echo 'Hint: You are currently not seeing messages from other users and the system.' >&2";
    let denial = "echo 'No journal files were opened due to insufficient permissions.' >&2; exit 1";
    for (script, words) in
        [(None, "not on the PATH"), (Some(hint), "systemd-journal"), (Some(denial), "systemd-journal")]
    {
        journal.follow_elsewhere(script).wait().unwrap();
        let reason = fs::read_to_string(journal.path("failure")).unwrap();
        assert!(reason.contains(words), "{reason}");
        fs::remove_file(journal.path("failure")).unwrap();
    }
}
