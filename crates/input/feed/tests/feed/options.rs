use headwater_feed::{check, is_feed, read_once};
use headwater_model::{Failure, Origin, StreamDeclaration, TimeRange};

use crate::fixture::declare;

const JOURNAL: (&str, &str) = ("journal", "true");
const UDP: (&str, &str) = ("listen", "udp://localhost:0");
const URL: (&str, &str) = ("url", "http://127.0.0.1/");

#[test]
fn the_readers_of_files_get_the_other_options_and_a_format() {
    let rest = |options: &[(&str, &str)]| check(&declare(options)).unwrap();
    let journal = [JOURNAL, ("unit", "a.service, b"), ("spool", "1GiB"), ("lateness", "5s")];
    assert_eq!(rest(&journal), declare(&[("format", "json"), ("time", "ts"), ("lateness", "5s")]));
    assert_eq!(rest(&[UDP]), declare(&[("format", "syslog")]));
    assert_eq!(rest(&[("listen", "TCP://[::1]:0"), ("format", "text")]), declare(&[("format", "text")]));
    assert_eq!(rest(&[URL, ("token_file", "/absent")]), declare(&[("format", "json")]));
    assert!(is_feed(&declare(&journal)) && !is_feed(&rest(&journal)));
}

#[test]
fn a_bad_option_is_named_and_a_secret_is_not() {
    let cases: [(&[(&str, &str)], &str); 18] = [
        (&[], "exactly one"),
        (&[JOURNAL, UDP], "exactly one"),
        (&[("journal", "false")], "option journal"),
        (&[JOURNAL, ("unit", "a,,b")], "option unit"),
        (&[JOURNAL, ("unit", "web*")], "option unit"),
        (&[JOURNAL, ("format", "csv")], "option format"),
        (&[JOURNAL, ("spool", "4KiB")], "option spool"),
        (&[JOURNAL, ("spool", "1MiB"), ("max_line", "1MiB")], "option max_line"),
        (&[("listen", "127.0.0.1:514")], "option listen"),
        (&[("listen", "udp://127.0.0.1")], "option listen"),
        (&[UDP, ("unit", "a")], "option unit"),
        (&[UDP, ("idle_timeout", "1s")], "option idle_timeout"),
        (&[URL, ("idle_timeout", "0s")], "option idle_timeout"),
        (&[URL, ("ca_file", "ca.pem")], "option ca_file"),
        (&[URL, ("proxy", "socks5://me:secret@127.0.0.1")], "option proxy"),
        (&[("url", "ftp://me:secret@127.0.0.1/")], "option url"),
        (&[("url", "http://me:secret/x@127.0.0.1/")], "option url"),
        (&[("url", "http://127.0.0.1/?key=secret and more")], "option url"),
    ];
    for (options, words) in cases {
        let Err(Failure::Mistake(message)) = check(&declare(options)) else { panic!("{options:?} passed") };
        assert!(message.contains(words) && !message.contains("secret"), "{options:?}: {message}");
    }
    assert!(check(&StreamDeclaration { origin: Origin::Path("a.log".into()), ..declare(&[UDP]) }).is_err());
}

#[test]
fn what_is_pushed_must_be_followed() {
    let folder = tempfile::tempdir().unwrap();
    for option in [UDP, URL] {
        let result = read_once(&declare(&[option]), folder.path(), TimeRange::default());
        assert!(matches!(result, Err(Failure::Mistake(message)) if message.contains("add --follow")));
    }
}
