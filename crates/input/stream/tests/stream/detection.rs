use serde_json::json;

use crate::harness::{Input, numbered};

fn format_of(text: &str) -> String {
    Input::of(text).open().shape().formats.join(" ")
}

#[test]
fn prose_and_keys_are_text() {
    let texts = [
        "It was late, and cold.\nThe door, once red, stood open.\nNobody came, so we left.\n",
        "Hello, world\nGoodbye, moon\n",
        "CHAPTER I\n\nWell; so be it, he said\nand went; nobody, alas\nfollowed\n",
        "/catalog/1/product/1\n/catalog/2/product/7\n",
        "/a;v=1\n/b;v=2\n/c;v=3\n",
        "user1,item5\nuser2,item9\nuser3,item1\n",
        "red|large\nblue|small\nred|small\n",
        "17\n4\n99\n",
        "May 5 was a Monday: it rained.\nMarch 2, 1812 came and went\n",
        "Let x=1 and y=2 be given.\nThen z=3 follows from them\n",
        "E=mc2 is what he wrote on the board\n",
        "HOME=/root\nSHELL=/bin/sh\n",
        "YWJjZA==\nZWZnaGk=\n",
        "00:00:01,000 --> 00:00:04,000\nWho is there?\n",
        "2026-03-02 09:00:00\n2026-03-02 09:00:01\n",
        "WARNING: do not open\nthe door\n",
        "<p>Hello</p>\n<3 you\n",
        "As the old man said to us [twice] \"take\" 100 200 of them\n",
        "[info] started\n[warn] slow\n",
        "{a template}\n{another}\n",
    ];
    for text in texts {
        assert_eq!(format_of(text), "text", "{text}");
    }
}

#[test]
fn logs_are_told_apart_from_each_other_and_from_tables() {
    let cases = [
        ("app", "2026-03-02 09:00:00,120 ERROR it broke\n2026-03-02 09:00:01,000 INFO fine\n"),
        ("app", "Starting, please wait\n2026-03-02 09:00:00,120 INFO a\n2026-03-02 09:00:01,000 INFO b\n"),
        ("app", "2026-03-02T09:00:00Z INFO main: up\n2026-03-02T09:00:01Z WARN main: slow\n"),
        ("app", "2026-03-02T09:00:00Z\tinfo\t1\tup\n2026-03-02T09:00:01Z\twarn\t2\tslow\n"),
        (
            "syslog",
            "Mar  2 09:00:00 web sshd[7]: Accepted key, port 22\nMar  2 09:00:01 web sshd[7]: Closed, port 22\n",
        ),
        ("syslog", "2026-03-02T09:00:00.1+01:00 web sshd[7]: a=1 b=2\n"),
        ("syslog", "Mar  2 09:00:00 web nginx: c - - [02/Mar/2026:09:00:00 +0000] \"GET /\" 200 1\n"),
        ("logfmt", "level=info msg=\"a, b\" n=1\nlevel=warn msg=\"c, d\" n=2\n"),
        ("csv", "ts\tlevel\tn\n2026-03-02 09:00:00\tINFO\t1\n2026-03-02 09:00:01\tWARN\t2\n"),
        ("csv", "2026-03-02 09:00:00\t5\t7\n2026-03-02 09:00:01\t6\t8\n"),
        ("csv", "ts,n,what\n2026-03-02 09:00:00,120,a b\n2026-03-02 09:00:01,7,c d\n"),
    ];
    for (format, text) in cases {
        assert_eq!(format_of(text), format, "{text}");
    }
}

#[test]
fn tables_need_no_telling_name() {
    for text in ["name,city\nann,Oslo\n", "a\tb\n1\tx, y\n", "name,2025,2026\nann,1,2\n", "1,2,x\n3,4,y\n", "a,b\n"] {
        assert_eq!(format_of(text), "csv", "{text}");
    }
}

#[test]
fn a_banner_does_not_hide_the_format() {
    assert_eq!(format_of(&format!("starting up\nready\n{}", numbered(0..3))), "json");
    assert_eq!(format_of(&format!("{}{}", "starting up\n".repeat(8000), numbered(0..20_000))), "json");
}

#[test]
fn types_are_sampled_past_the_head() {
    let input = Input::of(format!("{}{}", numbered(0..50_000), "{\"n\":0.5,\"late\":true}\n".repeat(100)));
    assert_eq!(input.columns(), "n DOUBLE, late BOOLEAN");
}

#[test]
fn each_file_has_its_own_format_and_time() {
    let input = Input::of("c - - [02/Mar/2026:09:00:00 +0000] \"GET /\" 200 1\n")
        .and("b", "{\"time\":1772442001,\"status\":\"404\"}\n")
        .and("c", "status,when\n500,2026-03-02 09:00:02\n")
        .and("d", "words\n");
    assert_eq!(input.open().shape().formats, ["access", "json", "csv", "text"]);
    let at = |second| format!("2026-03-02T09:00:0{second}Z");
    let rows = json!([[at(0), 200, null], [at(1), 404, null], [at(2), 500, null], [null, null, "words"]]);
    assert_eq!(input.select("_time status line").clean(), rows);
}

#[test]
fn text_is_each_line_that_is_not_blank() {
    let answer = Input::of("\u{feff}one\r\n\r\n  two \n \nthree").select("line");
    assert_eq!(answer.tally.records, 3);
    assert_eq!(answer.clean(), json!([["one"], ["  two "], ["three"]]));
}

#[test]
fn bad_bytes_are_replaced_unless_the_file_is_in_windows_1252() {
    assert_eq!(Input::of(b"{\"s\":\"a\xff\xfe\"}").select("s").clean(), json!([["a\u{fffd}\u{fffd}"]]));
    assert_eq!(Input::of(b"\xc3\xa9\ncaf\xe9").select("line").clean(), json!([["é"], ["caf\u{fffd}"]]));
    assert_eq!(Input::of(b"\x93caf\xe9\x94").select("line").clean(), json!([["“café”"]]));
}
