use headwater_model::Problem;
use serde_json::{Value, json};

use crate::harness::Input;

const WHEN: &str = "[02/Mar/2026:10:00:00 +0100]";

fn read(line: &str, names: &str) -> Value {
    Input::of(line.replace("WHEN", WHEN)).with("format", "access").select(names).clean()[0].clone()
}

#[test]
fn the_combined_format_gives_every_column() {
    let line = r#"10.0.0.1 id ann WHEN "GET /a?b=1 HTTP/1.1" 200 5 "https://r.example/" "curl/8 (x)""#;
    let (time, request) = ("2026-03-02T09:00:00Z", "GET /a?b=1 HTTP/1.1");
    let tail = r#""GET", "/a", "b=1", "HTTP/1.1", 200, 5, "https://r.example/", "curl/8 (x)""#;
    let expected = format!(r#"["{time}", "10.0.0.1", "id", "ann", "{request}", {tail}]"#);
    assert_eq!(read(line, "*"), expected.parse::<Value>().unwrap());
}

#[test]
fn an_odd_request_keeps_its_row_and_what_parts_it_has() {
    let cases = [
        ("", json!([null, null, null, null, 400])),
        ("-", json!([null, null, null, null, 400])),
        (r"\x16\x03 \x01", json!([r"\x16\x03 \x01", null, null, null, 400])),
        ("GET", json!(["GET", "GET", null, null, 400])),
        ("GET /a", json!(["GET /a", "GET", "/a", null, 400])),
        ("GET /a b  HTTP/1.0", json!(["GET /a b  HTTP/1.0", "GET", "/a", "HTTP/1.0", 400])),
        (r#"GET /a">x HTTP/1.0"#, json!([r#"GET /a">x HTTP/1.0"#, "GET", r#"/a">x"#, "HTTP/1.0", 400])),
        (r#"GET /\" 200 1 x"#, json!([r#"GET /" 200 1 x"#, "GET", r#"/""#, null, 400])),
    ];
    for (request, row) in cases {
        assert_eq!(read(&format!("c - - WHEN \"{request}\" 400 0"), "request method path protocol status"), row);
    }
}

#[test]
fn both_kinds_of_escape_are_understood() {
    let line = r#"c - - WHEN "GET /\xD0\x9F HTTP/1.1" 200 5 "a\\" "a \"b\" \x22c\x22" "extra" 0.25"#;
    assert_eq!(read(line, "path referrer user_agent"), json!(["/П", "a\\", "a \"b\" \"c\""]));
}

#[test]
fn a_dash_or_a_missing_field_is_null() {
    let names = "ident user status bytes referrer user_agent";
    assert_eq!(read(r#"c - - WHEN "GET /" - - "-" "-""#, names), json!([null, null, null, null, null, null]));
    assert_eq!(read(r#"c - "" WHEN "GET /" 304 -"#, names), json!([null, null, 304, null, null, null]));
}

#[test]
fn a_client_is_text_of_any_form() {
    let cases = [
        ("fe80::1%eth0 - -", json!(["fe80::1%eth0", null])),
        ("[::1]:8080 - ann lee", json!(["[::1]:8080", "ann lee"])),
        ("shop.example:443 10.0.0.1 - ann", json!(["10.0.0.1", "ann"])),
        ("10.0.0.1, 10.0.0.2 - -", json!(["10.0.0.1, 10.0.0.2", null])),
    ];
    for (start, row) in cases {
        assert_eq!(read(&format!("{start} WHEN \"GET /\" 200 1"), "client user"), row);
    }
}

#[test]
fn a_line_is_malformed_if_it_ends_before_its_size() {
    let line = format!("c - - {WHEN} \"GET / HTTP/1.1\" 200 5 \"-\" \"curl\"");
    let size = line.find(" 5 ").unwrap() + 2;
    let cuts: String = (1..=line.len()).rev().map(|length| format!("{}\n", &line[..length])).collect();
    let input = Input::of(cuts).with("format", "access");
    for names in ["", "*"] {
        let kept = (line.len() - size + 1) as u64;
        assert_eq!(input.select(names).sighting(&Problem::Malformed), (size as u64 - 1, kept + 1));
    }
}
