//! Telling a file's format from a sample of it.

use memchr::memrchr;

use crate::app::Style;
use crate::csv::{self, Dialect};
use crate::format::{Format, FormatName};
use crate::kernel::Marks;
use crate::repair::repair;
use crate::table::{Table, lines_of};
use crate::{Sample, Settings, access, json, logfmt, syslog};

/// How many lines of the head, and of each probe, have a say in the format.
const VOTERS: usize = 40;

/// `legacy` is what the head's bytes say of its encoding. What `is_wrapped` is a table only if it is declared one.
pub(crate) fn format(sample: Sample<'_>, settings: &Settings, legacy: Option<bool>, is_wrapped: bool) -> Format {
    let voters = voters(sample, |line| !line.is_empty());
    let as_json = || Format::Json { documents: !is_wrapped && has_documents(sample.head, &voters) };
    let as_csv = |expected| csv::detect(&repair(sample.head, legacy != Some(false)), sample.is_all, expected, settings);
    // The lines of a stack trace have no say.
    let outer = || {
        self::voters(sample, |line| !matches!(line, [b'\t', ..] | [b' ', b' ', ..]) && !line.starts_with(b"Caused by"))
    };
    let as_app = |lines: &[&[u8]]| Style::detect(lines, settings.calendar.format.as_deref());
    match settings.format {
        Some(FormatName::Json) => as_json(),
        Some(FormatName::Logfmt) => Format::Logfmt,
        Some(FormatName::Access) => settings.template.clone().map_or(Format::Access, Format::Template),
        Some(FormatName::Syslog) => Format::Syslog,
        Some(FormatName::App) => Format::App(as_app(&outer()).0),
        Some(FormatName::Regex) => settings.pattern.clone().map_or(Format::Text, Format::Regex),
        Some(FormatName::Csv) => as_csv(true).map_or(Format::Text, Format::Csv),
        Some(FormatName::Text) => Format::Text,
        None if is_json(sample.head, &voters) => as_json(),
        None if has_share(&voters, 4, access::is_typical) && !has_share(&voters, 2, syslog::is_typical) => {
            Format::Access
        }
        None if !is_wrapped && is_named_as_table(sample.name) => as_csv(true).map_or(Format::Text, Format::Csv),
        None => {
            let lines = outer();
            let (style, opened) = as_app(&lines);
            let typical = lines.iter().filter(|line| syslog::is_typical(line)).count();
            if typical * 2 > opened && typical * 4 >= lines.len() {
                return Format::Syslog;
            }
            if is_logfmt(&lines) {
                return Format::Logfmt;
            }
            let is_app = opened > 0 && opened * if style.has_levels { 10 } else { 3 } >= lines.len();
            let table = if is_wrapped { None } else { as_csv(!is_app && settings.columns.len() > 1) };
            match table.filter(|table| !is_app || outweighs(table, &style, &lines)) {
                Some(table) => Format::Csv(table),
                None if is_app => Format::App(style),
                None => Format::Text,
            }
        }
    }
}

/// The head up to its last line end, if it has one.
pub(crate) fn whole_lines(sample: Sample<'_>) -> &[u8] {
    memrchr(b'\n', sample.head).filter(|_| !sample.is_all).map_or(sample.head, |end| &sample.head[..=end])
}

/// The first `eligible` lines of the head and of each probe, trimmed.
pub(crate) fn voters<'a>(sample: Sample<'a>, eligible: impl Fn(&[u8]) -> bool + Copy) -> Vec<&'a [u8]> {
    let lines = |bytes: &'a [u8]| {
        let lines = lines_of(bytes).filter_map(move |(_, content)| Some(&bytes[content?]));
        lines.filter(move |line| eligible(line)).take(VOTERS).map(<[u8]>::trim_ascii)
    };
    lines(whole_lines(sample)).chain(sample.probes.iter().flat_map(|probe| lines(probe))).collect()
}

/// Whether at least one line in `parts` is typical.
fn has_share(lines: &[&[u8]], parts: usize, is_typical: impl Fn(&[u8]) -> bool) -> bool {
    let typical = lines.iter().filter(|line| is_typical(line)).count();
    typical > 0 && typical * parts >= lines.len()
}

/// One `=` to a line is as likely a list of settings, keys or addresses.
fn is_logfmt(lines: &[&[u8]]) -> bool {
    let mut marks = Marks::default();
    let pairs: Vec<_> = lines.iter().filter_map(|line| logfmt::typical_pairs(line, &mut marks)).collect();
    pairs.len() * 2 >= lines.len() && pairs.iter().any(|&pairs| pairs > 1)
}

/// Whether lines that start with times are a table's rows, and not a log whose commas or tabs happen to line up.
fn outweighs(table: &Dialect, style: &Style, lines: &[&[u8]]) -> bool {
    let has_comma_in_time = |line: &[u8]| {
        let line = &line[..line.len().min(40)];
        line.windows(5).any(|five| matches!(five, [b':', b'0'..=b'9', b'0'..=b'9', b',', b'0'..=b'9']))
    };
    let cuts_times = table.delimiter() == b',' && has_share(lines, 4, has_comma_in_time);
    let divides_records = has_share(lines, 2, |line| style.opens(line) && line.contains(&table.delimiter()));
    divides_records && !cuts_times && (table.has_header() || !style.has_levels)
}

/// The text after the opening of an object that starts with a key, or is empty.
fn after_brace(text: &[u8]) -> Option<&[u8]> {
    let rest = text.trim_ascii_start().strip_prefix(b"{")?;
    matches!(rest.trim_ascii_start().first(), Some(b'"' | b'}')).then_some(rest)
}

/// Whether an array of objects or a pretty-printed object opens the head, perhaps below a comment.
fn opens_document(head: &[u8]) -> bool {
    const COMMENT_LINES: usize = 3;
    let opens = |text: &[u8]| match text.trim_ascii_start() {
        [b'[', inside @ ..] => after_brace(inside).is_some() || inside.trim_ascii() == b"]",
        object @ [b'{', b'\r' | b'\n', ..] => after_brace(object).is_some(),
        _ => false,
    };
    let mut rest = head.trim_ascii_start();
    for _ in 0..COMMENT_LINES {
        match memchr::memchr(b'\n', rest) {
            Some(end) if matches!(rest[0], b'#' | b'/' | b'`') => rest = &rest[end + 1..],
            _ => break,
        }
    }
    opens(rest)
}

/// A quarter of the lines suffices, since programs mix plain text into their JSON logs.
fn is_json(head: &[u8], voters: &[&[u8]]) -> bool {
    let objects = voters.iter().filter(|line| after_brace(line).is_some()).count();
    opens_document(head) || after_brace(head).is_some() || objects > 0 && objects * 4 >= voters.len()
}

/// Whether reading objects wherever they lie loses less than reading one from each line.
fn has_documents(head: &[u8], voters: &[&[u8]]) -> bool {
    let is_alone = |line: &&[u8]| after_brace(line).is_some() && line.ends_with(b"}");
    if opens_document(head) || voters.len() > 1 && voters.iter().all(is_alone) {
        return opens_document(head);
    }
    let rows = |documents| {
        let mut table = Table::default();
        json::Reader::objects(head, documents, &mut Marks::default(), &mut table);
        (table.records.len(), table.malformed)
    };
    let (by_lines, by_documents) = (rows(false), rows(true));
    by_documents.0 > 0 && by_documents.0 * 2 > by_lines.0 * 3 && by_documents.1 <= by_lines.1
}

/// Whether `.csv` or `.tsv` is among the endings of a file's name, as in `sales.csv.gz`.
fn is_named_as_table(path: &str) -> bool {
    let mut endings = path.rsplit('/').next().unwrap_or(path).split('.').skip(1);
    endings.any(|ending| ending.eq_ignore_ascii_case("csv") || ending.eq_ignore_ascii_case("tsv"))
}
