//! The `access` format: nginx's and Apache's common and combined logs.
//!
//! `client ident user [time] "request" status bytes "referrer" "user agent"`. A line is malformed only if it lacks
//! one of the parts up to `bytes`.

mod directives;
mod request;
mod template;

use std::ops::Range;

use headwater_model::Column;
use headwater_model::ColumnType::{self, Integer, Text, Timestamp};
use memchr::{memchr, memmem, memrchr};
use request::{Request, after, until};
pub(crate) use template::Template;

use crate::json::is_escaped;
use crate::kernel::{AnyOf, Marks, marked};
use crate::number::leading_digits;
use crate::table::{Cell, Syntax, Table, content};

#[derive(Clone, Copy, Debug)]
enum Part {
    Time,
    Client,
    Ident,
    User,
    Request,
    Method,
    Path,
    Query,
    Protocol,
    Status,
    Bytes,
    Referrer,
    UserAgent,
}

impl Part {
    #[inline(always)]
    fn of(self, request: Request<'_>) -> Option<Range<usize>> {
        match self {
            Self::Method => request.method(),
            Self::Path => request.path(),
            Self::Query => request.query(),
            Self::Protocol => request.protocol(),
            _ => Some(request.range),
        }
    }
}

const COLUMNS: [(&str, ColumnType, Part); 13] = [
    ("ts", Timestamp, Part::Time),
    ("client", Text, Part::Client),
    ("ident", Text, Part::Ident),
    ("user", Text, Part::User),
    ("request", Text, Part::Request),
    ("method", Text, Part::Method),
    ("path", Text, Part::Path),
    ("query", Text, Part::Query),
    ("protocol", Text, Part::Protocol),
    ("status", Integer, Part::Status),
    ("bytes", Integer, Part::Bytes),
    ("referrer", Text, Part::Referrer),
    ("user_agent", Text, Part::UserAgent),
];

/// The length of `02/Mar/2026:10:00:00 +0000`.
const USUAL_TIME: usize = 26;

/// How many lines are split before their parts are taken, a part at a time.
const GROUP: usize = 64;

pub(crate) fn columns() -> Vec<Column> {
    COLUMNS.iter().map(|&(name, kind, _)| Column::fixed(name, kind)).collect()
}

/// `wanted` gives each field's place in [`COLUMNS`].
pub(crate) fn read(bytes: &[u8], wanted: &[Option<usize>], marks: &mut Marks, table: &mut Table) {
    let mut marks = marks.find(bytes, &mut AnyOf([b'"', b'\n']));
    let (mut start, mut lines) = (0, Vec::with_capacity(GROUP));
    while !marks.is_empty() {
        lines.clear();
        start = split_lines(bytes, start, &mut marks, &mut lines, table);
        table.records.extend(lines.iter().map(|line| Cell::at(line.record.clone(), Syntax::Plain)));
        for (cells, column) in table.fields.iter_mut().zip(wanted) {
            let lines = lines.iter();
            match column.map(|column| COLUMNS[column].2) {
                None => cells.extend(lines.map(|_| Cell::NULL)),
                Some(Part::Time) => cells.extend(lines.map(|line| line.plain(line.time.clone()))),
                Some(Part::Status) => cells.extend(lines.map(|line| line.plain(line.status()))),
                Some(Part::Bytes) => cells.extend(lines.map(|line| line.plain(line.size.clone()))),
                Some(part) => cells.extend(lines.map(|line| line.text(part).map_or(Cell::NULL, |it| line.plain(it)))),
            }
        }
    }
    unescape_all(bytes, table);
}

fn unescape_all(bytes: &[u8], table: &mut Table) {
    if memchr(b'\\', bytes).is_some() {
        table.fields.iter_mut().flatten().for_each(|cell| *cell = unescaped(bytes, *cell, &mut table.spill));
    }
}

/// Splits a group of lines from `start` on, using up their marks, and says where the next line starts.
#[inline(never)]
fn split_lines<'a>(
    bytes: &'a [u8],
    mut start: usize,
    marks: &mut &'a [u32],
    lines: &mut Vec<Line<'a>>,
    table: &mut Table,
) -> usize {
    while lines.len() < GROUP
        && let Some(count) = marks.iter().position(|&mark| marked(bytes, mark) == b'\n')
    {
        let (quotes, end) = (&marks[..count], marks[count] as usize);
        if let Some(record) = content(bytes, start..end) {
            match Line::split(bytes, record.clone(), quotes) {
                Some(line) => lines.push(line),
                None => table.reject(record, "not a line of an access log"),
            }
        }
        (start, *marks) = (end + 1, &marks[count + 1..]);
        table.line_ends += usize::from(!marks.is_empty());
    }
    start
}

/// Whether a line has the format beyond doubt, and not just somewhere inside it.
pub(crate) fn is_typical(line: &[u8]) -> bool {
    let quotes: Vec<u32> = memchr::memchr_iter(b'"', line).map(|at| at as u32).collect();
    Line::split(line, 0..line.len(), &quotes).is_some_and(|split| {
        let words = line[..split.time.start - 2].split(|&byte| byte == b' ').filter(|word| !word.ends_with(b","));
        (3..=4).contains(&words.count()) && line[split.time].contains(&b':')
    })
}

/// A well-formed line, split as far as checking it requires.
struct Line<'a> {
    bytes: &'a [u8],
    record: Range<usize>,
    time: Range<usize>,
    request: Range<usize>,
    size: Range<usize>,
    /// The quotes after the request.
    quotes: &'a [u32],
}

impl<'a> Line<'a> {
    #[inline(always)]
    fn split(bytes: &'a [u8], record: Range<usize>, mut quotes: &'a [u32]) -> Option<Self> {
        let open = loop {
            let quote = *quotes.split_off_first()? as usize;
            if bytes[record.start..quote].ends_with(b"] ") {
                break quote;
            }
        };
        let before = &bytes[record.start..open - 2];
        let bracket = match before.len().checked_sub(USUAL_TIME + 1) {
            Some(at) if before[at] == b'[' => at,
            _ => memrchr(b'[', before)?,
        };
        if !before[..bracket].ends_with(b" ") {
            return None;
        }
        // Old servers do not escape quotes, so the request ends at the first one that a status follows.
        loop {
            let close = *quotes.split_off_first()? as usize;
            let status_end = match bytes[close + 1..record.end] {
                [b' ', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b' ', _, ..] => close + 5,
                [b' ', b'-', b' ', _, ..] => close + 3,
                _ => continue,
            };
            let size_start = status_end + 1;
            let size_end =
                size_start + if bytes[size_start] == b'-' { 1 } else { leading_digits(&bytes[size_start..]) };
            let has_size = size_end > size_start && (size_end == record.end || bytes[size_end] == b' ');
            if has_size && !is_escaped(bytes, close) {
                let time = record.start + bracket + 1..open - 2;
                let (request, size) = (open + 1..close, size_start..size_end);
                return Some(Self { bytes, record, time, request, size, quotes });
            }
        }
    }

    #[inline(always)]
    fn status(&self) -> Range<usize> {
        self.request.end + 2..self.size.start - 1
    }

    #[inline(always)]
    fn plain(&self, range: Range<usize>) -> Cell {
        if range.end - range.start == 1 && self.bytes[range.start] == b'-' {
            Cell::NULL
        } else {
            Cell::at(range, Syntax::Plain)
        }
    }

    fn text(&self, part: Part) -> Option<Range<usize>> {
        let range = match part {
            Part::Client | Part::Ident | Part::User => {
                let [client, ident, user] = self.identities();
                match part {
                    Part::Client => client,
                    Part::Ident => ident,
                    _ => Some(user).filter(|user| &self.bytes[user.clone()] != b"\"\"")?,
                }
            }
            Part::Referrer => self.quoted_after(self.size.end)?,
            Part::UserAgent => self.quoted_after(self.quoted_after(self.size.end)?.end + 1)?,
            _ => part.of(Request { bytes: self.bytes, range: self.request.clone() })?,
        };
        (!range.is_empty()).then_some(range)
    }

    fn identities(&self) -> [Range<usize>; 3] {
        let all = self.record.start..self.time.start - 2;
        let mut client = until(self.bytes, b' ', all.clone());
        // Before an ident of `-` there may also be a virtual host, or a list of proxies.
        if !self.bytes[client.end..all.end].starts_with(b" - ")
            && let Some(length) = memmem::find(&self.bytes[all.clone()], b" - ")
        {
            let is_list = self.bytes[client.clone()].ends_with(b",");
            client = if is_list { all.start } else { client.end + 1 }..all.start + length;
        }
        let ident = until(self.bytes, b' ', after(client.clone(), all.clone()));
        [client, ident.clone(), after(ident, all)]
    }

    /// The inside of the quoted field that follows a space at `at`. One that is cut off runs to the line's end.
    fn quoted_after(&self, at: usize) -> Option<Range<usize>> {
        let start = self.bytes.get(at..self.record.end)?.starts_with(b" \"").then_some(at + 2)?;
        let closes = |&quote: &usize| {
            let ends_word = quote + 1 == self.record.end || self.bytes.get(quote + 1) == Some(&b' ');
            quote >= start && ends_word && !is_escaped(self.bytes, quote)
        };
        Some(start..self.quotes.iter().map(|&quote| quote as usize).find(closes).unwrap_or(self.record.end))
    }
}

fn unescaped(bytes: &[u8], cell: Cell, spill: &mut Vec<u8>) -> Cell {
    let text = &bytes[cell.range()];
    if !text.contains(&b'\\') {
        return cell;
    }
    let unescaped = Cell::spill(spill, Syntax::Plain, |spill| unescape(text, spill));
    if str::from_utf8(&spill[unescaped.range()]).is_ok_and(|text| !text.contains(char::is_control)) {
        return unescaped;
    }
    // Binary junk says more as the server wrote it.
    spill.truncate(unescaped.start());
    cell
}

fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    let hex = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    while let Some(&first) = text.first() {
        let (byte, length) = match *text {
            [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
            [b'\\', b'x', high, low, ..] => hex(high).zip(hex(low)).map_or((first, 1), |(a, b)| (a << 4 | b, 4)),
            _ => (first, 1),
        };
        out.push(byte);
        text = &text[length..];
    }
}
