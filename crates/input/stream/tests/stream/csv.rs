use headwater_model::ColumnType::*;
use headwater_model::Problem;
use serde_json::json;

use crate::harness::Input;

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let clean = "zip,item,price\n01234,thé,1.5\n20095,\"a;b\nc\",1200.25\n";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let variants = [
        clean.into(),
        format!("\u{feff}{clean}").into_bytes(),
        utf16(&format!("\u{feff}{}", clean.replace(',', "\t"))),
        utf16(clean),
        clean.chars().map(|character| character as u8).collect(),
        clean.replace('\n', "\r").into(),
        clean.replace(',', ", ").into(),
        "zip,item,price\r\n01234,thé,1.5\r\n20095,\"a;b\nc\",\"1,200.25\"".into(),
        "\"zip\",\"item\",\"price\"\n\"01234\",\"thé\",\"1.5\"\n\"20095\",\"a;b\nc\",\"1200.25\"\n".into(),
        "Sales, March;;\n\nzip;item;price\n01234;thé;1,5\n;;\n20095;\"a;b\nc\";1.200,25\n\n".into(),
        "sep=|\n zip |item|price|\n01234|thé| 1.5|\n20095|\"a;b\nc\"|1200.25|\n".into(),
        format!("Exported:,2026-03-02,\nBy:,ann,\n,,\n{clean}").into(),
        format!("Where,,How much\n{clean}").into(),
        "zip,item,price\n01234,thé,1.5\n\u{feff}zip,item,price\n20095,\"a;b\nc\",1200.25\n".into(),
        "# a comment\nzip,item,price\n01234,thé,1.5\n20095,\"a;b\nc\",1200.25\n".into(),
    ];
    for variant in variants {
        let (input, text) = (Input::of(&variant), String::from_utf8_lossy(&variant));
        assert_eq!(input.columns(), "zip TEXT, item TEXT, price DOUBLE", "{text}");
        assert_eq!(input.select("*").clean(), json!([["01234", "thé", 1.5], ["20095", "a;b\nc", 1200.25]]), "{text}");
    }
}

#[test]
fn a_number_that_could_mean_two_things_stays_text_until_declared() {
    let input = Input::of("item;price\ntea;1,500\n");
    assert_eq!(input.select("price").clean(), json!([["1,500"]]));
    let input = input.with("decimal", ",");
    assert_eq!(input.select("price").clean(), json!([[1.5]]));
    assert_eq!(input.with("decimal", ".").select("price").clean(), json!([[1500]]));
}

#[test]
fn malformed_rows_are_counted_on_their_true_lines() {
    let good = "1,x\n".repeat(10);
    for bad in ["3", "3,x,y", "3,\"never closed"] {
        let answer = Input::of(format!("Title\n\na,b\n2,\"two\nlines\"\n{bad}\n{good}4,\"x\"\n")).select("a");
        assert_eq!((answer.len(), answer.sighting(&Problem::Malformed)), (12, (1, 6)), "{bad}");
    }
}

#[test]
fn a_quote_that_encloses_no_cell_is_text() {
    let rows = Input::of("n,s\n1,12\" disc\n2,\"Go\" he said\n3,\"a\"\"b\"\n").select("s").clean();
    assert_eq!(rows, json!([["12\" disc"], ["\"Go\" he said"], ["a\"b"]]));
}

#[test]
fn files_may_order_and_case_their_columns_differently() {
    let input = Input::of("n,s\n1,x\n").and("b", "S;extra;N\ny;0;2\n");
    assert_eq!(input.select("*").clean(), json!([[1, "x", null], [2, "y", 0]]));
}

#[test]
fn a_star_reports_the_columns_of_a_file_that_was_not_sampled() {
    let input = (0..100).fold(Input::none(), |input, n| input.and(&format!("{n:03}"), "n,s\n1,x\n"));
    let input = input.and("001", "n,s,extra\n1,x,0.5\n");
    assert_eq!(input.select("*").wider(), [("extra", Float)]);
}

#[test]
fn a_fields_line_names_the_columns() {
    let zeek =
        "#separator \\x09\n#fields\tts\tid.orig_h\tn\n#types\ttime\taddr\tcount\n1772442000.5\t\"a\t-\n#close\tx\n";
    assert_eq!(Input::of(zeek).select("*").clean(), json!([["2026-03-02T09:00:00.5Z", "\"a", null]]));
    let w3c = "#Version: 1.0\r\n#Fields: cs-uri sc-status\r\n/a 200\r\n";
    assert_eq!(Input::of(w3c).select("cs-uri sc-status").clean(), json!([["/a", 200]]));
}

#[test]
fn markers_of_absence_are_null_among_numbers_and_text_among_text() {
    let input = Input::of("n,country\n1,NA\nNA,\n-,DE\n");
    assert_eq!(input.select("*").clean(), json!([[1, "NA"], [null, null], [null, "DE"]]));
    assert_eq!(input.with("null", "NA").select("*").clean(), json!([["1", null], [null, null], ["-", "DE"]]));
}

#[test]
fn every_column_gets_a_name_of_its_own() {
    assert_eq!(Input::of(",a,a\n0,1,2\n").columns(), "column1 BIGINT, a BIGINT, a_3 BIGINT");
    assert_eq!(Input::of("x,y\n").with("header", "false").select("column2").clean(), json!([["y"]]));
    assert_eq!(Input::none().and("a.csv", "1,x\n2,y\n").select("column1").clean(), json!([[1], [2]]));
}

#[test]
fn declared_columns_go_by_name_or_else_by_position() {
    let columns = [("s", Text), ("n", Integer)];
    for text in ["N,other,S\n007,0,x\n", "x,7\n", "label,count\nx,7\n"] {
        assert_eq!(Input::of(text).declaring(&columns).select("*").clean(), json!([["x", 7]]), "{text}");
    }
    let refusal = Input::of("s,total\nx,1\n").declaring(&[("s", Text), ("totl", Integer)]).refusal();
    assert_eq!(refusal.to_string(), "the input has no column totl; did you mean total?");
}

#[test]
fn a_last_row_of_totals_is_skipped_if_it_adds_up_and_reported_if_it_may_be_one() {
    let table = |last: &str| Input::of(format!("item,note,n\ntea,,1.5\nrum,,2\n{last}\n"));
    assert_eq!(table("Total:,,3.50").select("n").clean(), json!([[1.5], [2.0]]));
    let answer = table("Total,,9").select("n");
    assert_eq!((answer.len(), answer.sighting(&Problem::Malformed)), (2, (1, 4)));
    assert_eq!(table("Total,,9").with("totals", "skip").select("n").clean(), json!([[1.5], [2.0]]));
    for data in [table("Total,,3.5").with("totals", "keep"), table("Total,oil,3.5"), table("Total,,3.5\ngin,,")] {
        assert_eq!(data.select("n").clean()[2], json!([3.5]));
    }
}

#[test]
fn totals_past_the_sample_are_reported() {
    let answer = Input::of(format!("item,n\n{}Total,20000\n", "tea,1\n".repeat(20_000))).select("n");
    assert_eq!((answer.len(), answer.sighting(&Problem::Malformed)), (20_000, (1, 20_002)));
}

#[test]
fn a_row_of_units_belongs_to_the_header() {
    for units in [",ms,[MB/s]", "-,(per day),%", ",-,-"] {
        let answer = Input::of(format!("host,a,b\n{units}\nweb,1,2\ndb,3,4\n")).select("*");
        assert_eq!(answer.clean(), json!([["web", 1, 2], ["db", 3, 4]]), "{units}");
    }
    assert_eq!(Input::of("size,n\nm,\ns,1\nxl,2\n").select("size").clean(), json!([["m"], ["s"], ["xl"]]));
}

#[test]
fn amounts_are_numbers_as_a_spreadsheet_shows_them() {
    let column = |values: &[&str]| Input::of(format!("k;n\nx;{}\n", values.join("\nx;"))).select("n").clean();
    let ways =
        [["1.5", "(3)"], ["1.5", "3-"], ["$1.50", "-$3.00"], ["$1.5", "($3)"], ["1,5 €", "-3 €"], ["１．５", "－３"]];
    for values in ways {
        assert_eq!(column(&values), json!([[1.5], [-3.0]]), "{values:?}");
    }
    for values in [["$1", "€3"], ["(1)", "(2)"], ["$a", "$1"]] {
        assert_eq!(column(&values), json!(values.map(|value| [value])));
    }
    assert_eq!(column(&["2", "#DIV/0!"]), json!([[2], [null]]));
}
