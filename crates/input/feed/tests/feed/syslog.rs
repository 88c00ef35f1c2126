use std::io::{Read, Write};
use std::net::UdpSocket;

use headwater_feed::{Feed, Since};
use tempfile::tempdir;

use crate::fixture::{await_lines, await_loss, declare, gaps, lines, send, start, trouble, wait_for};

const TCP: (&str, &str) = ("listen", "tcp://127.0.0.1:0");

#[test]
fn a_datagram_is_one_line() {
    let folder = tempdir().unwrap();
    let feed = start(&[("listen", "udp://127.0.0.1:0")], folder.path());
    let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
    let long = format!("<13>{}", "x".repeat(9000));
    for message in ["<13>one\n\0", "", "<13>a\tb\r\n<0>forged\x1b", &long] {
        sender.send_to(message.as_bytes(), feed.address().unwrap()).unwrap();
    }
    assert_eq!(await_lines(&feed, 3), ["<13>one", "<13>a\tb#015#012<0>forged#033", &long]);
    assert_eq!(gaps(&feed), 0);
}

#[test]
fn a_port_is_held_until_its_feed_is_dropped() {
    for scheme in ["udp", "tcp"] {
        let (one, other) = (tempdir().unwrap(), tempdir().unwrap());
        let feed = start(&[("listen", &format!("{scheme}://127.0.0.1:0"))], one.path());
        let listen = format!("{scheme}://{}", feed.address().unwrap());
        assert!(trouble(&[("listen", &listen)], other.path()).starts_with(&format!("cannot listen on {listen}")));
        drop(feed);
        // A child that another test is starting holds a copy of the socket for a moment.
        let declaration = declare(&[("listen", &listen)]);
        let again = wait_for("the port", || Feed::start(&declaration, other.path(), Since::Now).ok());
        assert_eq!(gaps(&again), 0);
    }
}

#[test]
fn connections_mix_their_framings_and_never_their_messages() {
    let folder = tempdir().unwrap();
    let feed = start(&[TCP], folder.path());
    let mut slow = send(&feed, "<13>one\r\n11 <13>two\n");
    await_lines(&feed, 1);
    send(&feed, "<13>between");
    await_lines(&feed, 2);
    slow.write_all(b"two<13>three\n").unwrap();
    assert_eq!(await_lines(&feed, 4), ["<13>one", "<13>between", "<13>two#012two", "<13>three"]);
    assert_eq!(gaps(&feed), 0);
}

#[test]
fn long_and_cut_messages_are_counted_and_cost_no_others() {
    let folder = tempdir().unwrap();
    let feed = start(&[TCP], folder.path());
    let long = "<".repeat(70_000);
    send(&feed, format!("{long}\n<13>one\n70000 {long}<13>two\n99 <13>cut"));
    assert!(await_loss(&feed, "ended inside a message (once").contains("too long (2 times"));
    assert_eq!(await_lines(&feed, 2), ["<13>one", "<13>two"]);
}

#[test]
fn an_idle_connection_is_closed() {
    let folder = tempdir().unwrap();
    let feed = start(&[TCP, ("idle_timeout", "300ms")], folder.path());
    assert_eq!(send(&feed, "<13>half").read(&mut [0]).unwrap(), 0);
    await_loss(&feed, "ended inside a message (once");
    assert!(lines(feed.declaration()).is_empty());
}

#[test]
fn unfinished_messages_share_a_bound() {
    let folder = tempdir().unwrap();
    let feed = start(&[TCP], folder.path());
    let senders: Vec<_> = (0..80).map(|_| send(&feed, "<".repeat(60_000))).collect();
    await_loss(&feed, "too many were unfinished");
    senders.iter().for_each(|mut sender| sender.write_all(b"\n<13>next\n").unwrap());
    let spooled = wait_for("every message", || {
        Some(lines(feed.declaration())).filter(|lines| lines.len() as u64 + gaps(&feed) == 160)
    });
    assert_eq!(spooled.iter().filter(|line| *line == "<13>next").count(), 80);
    assert!(spooled.iter().all(|line| line == "<13>next" || line.len() == 60_000));
}
