use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use headwater_feed::Feed;
use tempfile::tempdir;

use crate::fixture::{await_lines, await_loss, gaps, lines, segments, send, start, trouble, wait_for};

const SMALL: [(&str, &str); 2] = [("listen", "tcp://127.0.0.1:0"), ("spool", "1MiB")];

#[test]
fn feeds_can_be_shared_between_threads() {
    let folder = tempdir().unwrap();
    let feed: Feed = start(&SMALL, folder.path());
    assert_eq!(std::thread::scope(|scope| scope.spawn(|| gaps(&feed)).join().unwrap()), 0);
}

#[test]
fn a_new_spool_is_one_empty_private_file_whatever_its_folder_is_called() {
    let folder = tempdir().unwrap();
    let feed = start(&SMALL, &folder.path().join("a[1]*?"));
    let [only] = &segments(feed.declaration())[..] else { panic!("expected one segment") };
    let metadata = fs::metadata(only).unwrap();
    assert_eq!((metadata.len(), metadata.permissions().mode() & 0o777), (0, 0o600));
    assert_eq!(feed.holds_since(), None);
}

#[test]
fn the_oldest_lines_go_past_the_bound_and_names_never_come_back() {
    let folder = tempdir().unwrap();
    let mut newest = None;
    let mut held_since = None;
    for round in 0..2 {
        let feed = start(&SMALL, folder.path());
        assert_eq!(feed.holds_since(), held_since);
        let sent: Vec<_> = (0..3000).map(|n| format!("<13>{round} {n} {}", "x".repeat(n % 1500))).collect();
        send(&feed, sent.join("\n"));
        wait_for("the last line", || (lines(feed.declaration()).last() == sent.last()).then_some(()));

        assert!(sent.ends_with(&lines(feed.declaration())));
        let files = segments(feed.declaration());
        let size: u64 = files.iter().map(|path| fs::metadata(path).unwrap().len()).sum();
        assert!((950 << 10..=1 << 20).contains(&size), "{size}");
        assert!(files.iter().all(|path| fs::read(path).unwrap().ends_with(b"\n")));
        assert!(files.first() > newest.as_ref() && feed.holds_since() > held_since);
        (newest, held_since) = (files.last().cloned(), feed.holds_since());
    }
}

#[test]
fn a_restart_repairs_a_torn_line_and_owns_up_to_its_absence() {
    let folder = tempdir().unwrap();
    let feed = start(&SMALL, folder.path());
    send(&feed, "<13>one\n");
    await_lines(&feed, 1);
    let path = segments(feed.declaration()).remove(0);
    drop(feed);
    OpenOptions::new().append(true).open(path).unwrap().write_all(&[b'x'; 20_000]).unwrap();

    let feed = start(&SMALL, folder.path());
    send(&feed, "<13>two\n");
    assert_eq!(await_lines(&feed, 2), ["<13>one", "<13>two"]);
    assert!(await_loss(&feed, "torn").contains("while Headwater was stopped"));
    assert_eq!(gaps(&feed), 2);
}

#[test]
fn a_sender_cannot_make_a_segment_look_compressed() {
    let folder = tempdir().unwrap();
    let feed = start(&SMALL, folder.path());
    send(&feed, b"\x28\xb5\x2f\xfd\n");
    await_lines(&feed, 1);
    assert_eq!(fs::read(&segments(feed.declaration())[0]).unwrap(), b"\n\x28\xb5\x2f\xfd\n");
}

#[test]
fn a_folder_in_use_or_of_another_version_is_refused() {
    let folder = tempdir().unwrap();
    let feed = start(&SMALL, folder.path());
    assert!(trouble(&SMALL, folder.path()).contains("another feed"));
    drop(feed);
    fs::write(folder.path().join("format"), "headwater spool 2\nsyslog\n").unwrap();
    assert!(trouble(&SMALL, folder.path()).contains("another version"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_counted_line_by_line() {
    let folder = tempdir().unwrap();
    let path = segments(start(&SMALL, folder.path()).declaration()).remove(0);
    fs::remove_file(&path).unwrap();
    std::os::unix::fs::symlink("/dev/full", &path).unwrap();

    let feed = start(&SMALL, folder.path());
    send(&feed, format!("<13>{}\n", "x".repeat(100)).repeat(2000));
    await_loss(&feed, "could not be written (2000 times: No space left on device");
}
