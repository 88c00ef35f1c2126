use arrow::array::*;
use insta::assert_snapshot;

use crate::*;

fn hits(paths: Vec<&str>, counts: Vec<Option<i64>>) -> RecordBatch {
    batch([("path", array(StringArray::from(paths))), ("n", array(Int64Array::from(counts)))])
}

fn printer(style: Style) -> Printer<Vec<u8>> {
    Printer::new(Format::Table, hits(vec![], vec![None; 0]).schema(), Vec::new(), style).unwrap()
}

#[test]
fn aligns_by_display_width_with_numbers_to_the_right() {
    let rows = hits(vec!["/日本語", "/cafe\u{301}", "\x1b[2J\n", ""], vec![Some(91_234), Some(7), None, Some(-1)]);
    let lines = [
        "path           n",
        "─────────  ─────",
        "/日本語    91234",
        "/cafe\u{301}          7",
        "\\x1b[2J\\n   NULL",
        "              -1",
    ];
    assert_eq!(print(Format::Table, PIPE, &rows).lines().collect::<Vec<_>>(), lines);
}

#[test]
fn no_rows_leave_the_header() {
    assert_eq!(print_frames(printer(PIPE), &[]), "path  n\n────  ─\n");
}

#[test]
fn colour_is_only_for_a_terminal() {
    let rows = hits(vec!["/"], vec![None]);
    assert!(!print(Format::Table, Style { colour: true, terminal: false }, &rows).contains('\x1b'));
    assert_snapshot!(print(Format::Table, Style { colour: true, terminal: true }, &rows).replace('\x1b', "^"), @"
    ^[1mpath^[0m     ^[1mn^[0m
    ^[2m────^[0m  ^[2m────^[0m
    /     ^[2mNULL^[0m
    ");
}

#[test]
fn a_frame_that_moves_a_column_gets_a_new_header_unless_frames_are_gathered() {
    let frames =
        [hits(vec!["/a"], vec![Some(1)]), hits(vec!["/b"], vec![Some(2)]), hits(vec!["/about"], vec![Some(30)])];
    assert_snapshot!(print_frames(printer(PIPE), &frames), @"
    path  n
    ────  ─
    /a    1
    /b    2

    path     n
    ──────  ──
    /about  30
    ");
    assert_snapshot!(print_frames(printer(PIPE).gathering(), &frames), @"
    path     n
    ──────  ──
    /a       1
    /b       2
    /about  30
    ");
}

#[test]
fn a_huge_value_is_whole_and_widens_only_its_own_row() {
    let huge = "x".repeat(2 << 20);
    let rows = hits(vec!["/a", &huge, "/b"], vec![Some(1), Some(2), Some(3)]);
    assert!(print(Format::Table, PIPE, &rows) == format!("path  n\n────  ─\n/a    1\n{huge}  2\n/b    3\n"));
}

#[test]
fn a_gathering_table_holds_back_no_more_than_a_block() {
    let mut printer = printer(PIPE).gathering();
    for _ in 0..50 {
        printer.frame(&FrameHeader::default(), &hits(vec!["/"; 100], vec![Some(1); 100])).unwrap();
    }
    assert_eq!(String::from_utf8(printer.into_inner()).unwrap().lines().count(), 2 + 4 * 1024);
}
