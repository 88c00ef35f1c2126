use headwater_model::{Origin, Promise, PromiseKind, Traits};
use headwater_stream::Stream;

use crate::harness::{Input, request, scan};

fn facts(input: &Input) -> String {
    let facts = input.open().description().facts;
    facts.iter().map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>().join(", ")
}

#[test]
fn it_tells_what_was_found_and_quotes_its_statement() {
    let mut input = Input::none().and("it's", "Day;\"the \"\"price\"\"\";end\n13/03/2026 09:00;1,5;\n").at("it's");
    input.declaration.options.insert("timezone".into(), "Europe/Athens".into());
    let Origin::Path(path) = input.declaration.origin.clone() else { unreachable!() };
    input.declaration.name = format!("'{path}'");
    let input = input.with("format", "csv");
    let found = "format: csv, delimiter: ;, header: true, decimal: ,, time: Day, time_format: %d/%m/%Y %H:%M";
    assert_eq!(facts(&input), format!("{found}, timezone: Europe/Athens"));
    let statement = format!(
        "CREATE STREAM logs (\"Day\" TIMESTAMP, \"the \"\"price\"\"\" DOUBLE, end TEXT) WITH (path = '{}', \
         format = 'csv', decimal = ',', delimiter = ';', header = 'true', time = 'Day', \
         time_format = '%d/%m/%Y %H:%M', timezone = 'Europe/Athens');",
        path.replace('\'', "''")
    );
    assert_eq!(input.open().description().statement, statement);
}

#[test]
fn its_statement_keeps_what_the_rows_mean() {
    let statement = |traits| {
        let mut input = Input::of(r#"{"op":"+","Id":1}"#).at("a");
        input.declaration.traits = traits;
        input.open().description().statement.replace(input.path("a").to_str().unwrap(), "a")
    };
    let table = Traits { is_table: true, change: Some("op".into()), private: true, ..Traits::default() };
    assert_eq!(
        statement(table),
        "CREATE TABLE s (op TEXT, \"Id\" BIGINT) WITH (path = 'a', format = 'json', timezone = 'UTC', change = 'op', \
         private = 'true');"
    );
    let kinds = [
        PromiseKind::Unique,
        PromiseKind::Ordered { slack: 5 },
        PromiseKind::Clustered { slack: 0 },
        PromiseKind::References { stream: "t".into(), columns: vec!["n".into()], slack: 7 },
        PromiseKind::Punctuate { when: "op = '-'".into() },
    ];
    let promises = kinds.map(|kind| Promise { columns: vec!["Id".into()], kind }).into();
    assert_eq!(
        statement(Traits { promises, punctuations: true, ..Traits::default() }),
        "CREATE STREAM s (op TEXT, \"Id\" BIGINT, UNIQUE (\"Id\"), ORDERED (\"Id\") WITHIN 5, \
         CLUSTERED (\"Id\") WITHIN 0, FOREIGN KEY (\"Id\") REFERENCES t (n) WITHIN 7, \
         PUNCTUATE (\"Id\") WHEN op = '-') WITH (path = 'a', format = 'json', timezone = 'UTC', punctuations = 'true');"
    );
}

#[test]
fn it_lists_what_differs_from_file_to_file() {
    let input = Input::of("2026-03-02T09:00:00Z stdout F a=1 b=2\n").and("b", "x\ty\n1\t2\n");
    assert_eq!(facts(&input), "format: logfmt csv, wrapping: cri, delimiter: \\t, header: true, time: _time");
}

#[test]
fn its_declaration_reads_the_same_rows() {
    let inputs = [
        Input::of(r#"{"t": {"$date": "2026-03-02 09:00:00"}, "id": 18446744073709551615, "Id": "007", "no": null}"#),
        Input::of("ts=1772442000 ok took=1.5 n=-\nts=1772442001 took=2 n=3\n"),
        Input::of("c - - [02/Mar/2026:09:00:00 +0000] \"GET /\" 200 1\n"),
        Input::of("a 200 0.5\n").with("log_format", "$host $status $request_time"),
        Input::of("<13>Mar  2 09:00:00 web a[1]: x\n"),
        Input::of("2026-03-02 09:00:00,120 ERROR no\n\tat a\n"),
        Input::of("09:00:00.120 ERROR no\n\tat a\n"),
        Input::of("it's 5\n").with("pattern", r"it's (?<n>\d)"),
        Input::of("Sales\n\nday;a;a;\n3/13/2026 1:00:00 PM;1.200,5;NA;x\n3/2/2026 9:00:00 AM;2;3;y\n"),
        Input::of("day,n\n13/03/2026 09:00,1\n14/03/2026,2\n"),
        Input::of("1\t2.5\tx\n3\t4\ty\n"),
        Input::of("#fields\tts\tn\n1772442000.5\t-\n1772442001.5\t2\n"),
        Input::of("a,b\n1,2\n").and("b", "B;a\n3;4\n"),
        Input::of("2026-03-02T09:00:00Z stdout F words\n"),
        Input::of("{\"ts\":1772442000}\n").and("b", "n,when\n1,2026-03-02 09:00:02\n"),
    ];
    for input in inputs {
        let read = |stream: &Stream| ["*", "_time"].map(|names| scan(stream, &request(stream, names), 1).clean());
        let (found, description) = (input.open(), input.open().description());
        let pinned = Stream::open(&description.declaration, "web-1").unwrap();
        assert_eq!(read(&pinned), read(&found), "{}", description.statement);
    }
}
