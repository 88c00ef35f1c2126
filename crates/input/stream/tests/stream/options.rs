use headwater_stream::Stream;

use crate::harness::Input;

#[test]
fn a_bad_option_is_named_without_looking_at_the_input() {
    let cases = [
        ("fromat", "json", "there is no option fromat; did you mean format?"),
        ("format", "jsno", "did you mean json?"),
        ("format", "regex", "the format regex needs the option pattern"),
        ("pattern", "(x)", "with named groups"),
        ("pattern", "(?<n>x", "a regular expression (unclosed group)"),
        ("pattern", r"(?<n>\w{999}){99}", "exceeds size limit"),
        ("log_format", "combined", "an nginx or Apache format"),
        ("log_format", "$status$pid", "something between status and pid"),
        ("log_format", "${status", "braces close"),
        ("log_format", "%h %J", "%J is none"),
        ("timezone", "Europe/Athen", "did you mean Europe/Athens?"),
        ("time_format", "%H:%M", "time_format cannot be '%H:%M'"),
        ("time_format", "%Y-%m-%d %!", "time_format cannot be"),
        ("delimiter", "::", "delimiter cannot be '::'"),
        ("delimiter", "§", "delimiter cannot be '§'"),
        ("header", "maybe", "true or false"),
        ("decimal", ";", "decimal cannot be ';'"),
        ("lateness", "5", "a duration"),
        ("clock", "sun", "wall or data"),
    ];
    for (option, value, message) in cases {
        let refusal = Stream::check(&Input::none().with(option, value).declaration).unwrap_err();
        assert!(refusal.is_mistake() && refusal.to_string().contains(message), "{refusal}");
    }
    let refusal = Stream::check(&Input::none().with("format", "json").with("header", "true").declaration).unwrap_err();
    assert_eq!(refusal.to_string(), "the option header is for the format csv, not json");
}

#[test]
fn good_options_pass() {
    let options = [("lateness", "5s"), ("clock", "data"), ("delimiter", "\\t"), ("header", "TRUE"), ("format", "CSV")];
    let formats = ["%s", "%Y%m%d", "%d/%m/%y %I:%M %p", "%F %T%.f %z"].map(|format| ("time_format", format));
    for (option, value) in options.into_iter().chain(formats) {
        Stream::check(&Input::none().with(option, value).declaration).unwrap();
    }
}

#[test]
fn a_misspelled_time_column_is_refused() {
    let refusal = Input::of(r#"{"started":1}"#).with("time", "strated").refusal();
    assert_eq!(refusal.to_string(), "the input has no column strated; did you mean started?");
}
