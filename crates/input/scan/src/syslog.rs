//! The `syslog` format: RFC 3164, RFC 5424 and rsyslog's files, with or without `<PRI>`.
//!
//! A line is malformed only if it starts with neither a priority nor a time. What else it lacks is NULL.

use std::ops::Range;

use headwater_model::Column;
use headwater_model::ColumnType::{Integer, Text, Timestamp};

use crate::app;
use crate::kernel::Marks;
use crate::number::leading_digits;
use crate::table::{BYTE_ORDER_MARK, Cell, Syntax, Table};
use crate::time::{Written, starts_as_iso};

const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "ntp",
    "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
];
const SEVERITIES: [&str; 8] = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];

const TIME: usize = 0;
const HOST: usize = 1;
const PROGRAM: usize = 2;
const PID: usize = 3;
const MESSAGE: usize = 4;
const FACILITY: usize = 5;
const SEVERITY: usize = 6;
const MESSAGE_ID: usize = 7;
const STRUCTURED_DATA: usize = 8;
const REPEATS: usize = 9;

/// In the order of the places above.
pub(crate) fn columns() -> Vec<Column> {
    let text = |name| Column::fixed(name, Text);
    let where_given = |name| Column { hidden: true, ..text(name) };
    // RFC 5424 allows any word for a process, so that column can widen.
    let always = [Column::fixed("ts", Timestamp), text("host"), text("program"), Column::found("pid", Integer)];
    let others = ["facility", "severity", "msgid", "structured_data"].map(where_given);
    always.into_iter().chain([text("message")]).chain(others).chain([Column::fixed("repeats", Integer)]).collect()
}

/// `wanted` gives each field's place among the [`columns`].
pub(crate) fn read(bytes: &[u8], wanted: &[Option<usize>], marks: &mut Marks, table: &mut Table) {
    let mut word = |word: &str| Cell::spill(&mut table.spill, Syntax::Plain, |spill| spill.extend(word.as_bytes()));
    let (facilities, severities, once) = (FACILITIES.map(&mut word), SEVERITIES.map(&mut word), word("1"));
    let needs_rest = wanted.iter().flatten().any(|place| ![TIME, FACILITY, SEVERITY].contains(place));
    table.for_each_line(bytes, marks, |table, record| {
        let mut line = Line::new(bytes, record.clone());
        let Some(opening) = line.opening() else { return table.reject(record, "not a line of syslog") };
        if let Some(priority) = opening.priority {
            (line.cells[FACILITY], line.cells[SEVERITY]) = (facilities[priority / 8], severities[priority % 8]);
        }
        line.cells[REPEATS] = once;
        if needs_rest {
            line.rest(opening);
        }
        table.push(record, wanted, &line.cells);
    });
}

/// Whether a line is syslog beyond doubt, and not just a time with words after it.
pub(crate) fn is_typical(text: &[u8]) -> bool {
    let mut line = Line::new(text, 0..text.len());
    let Some(opening) = line.opening() else { return false };
    line.rest(opening);
    let part = |place: usize| &text[line.cells[place].range()];
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_:()".contains(byte);
    let has_host = !part(HOST).is_empty() && part(HOST).iter().all(is_in_name) && !app::is_level(part(HOST));
    let has_program = !part(PROGRAM).is_empty() && !app::is_level(part(PROGRAM));
    match part(TIME) {
        [] => opening.priority.is_some(),
        time if Written::parse(time).is_none() => false,
        _ if opening.priority.is_some() || opening.has_version => true,
        [b'0'..=b'9', ..] => has_host && has_program,
        _ => has_host && (has_program || !part(REPEATS).is_empty()) || !part(PID).is_empty() && part(HOST).is_empty(),
    }
}

#[derive(Clone, Copy)]
struct Opening {
    /// Under 192.
    priority: Option<usize>,
    /// The line follows RFC 5424.
    has_version: bool,
}

/// One line, read from left to right.
struct Line<'a> {
    /// The chunk, up to the line's end.
    bytes: &'a [u8],
    at: usize,
    cells: [Cell; REPEATS + 1],
}

impl<'a> Line<'a> {
    #[inline(always)]
    fn new(bytes: &'a [u8], record: Range<usize>) -> Self {
        Self { bytes: &bytes[..record.end], at: record.start, cells: [Cell::NULL; REPEATS + 1] }
    }

    #[inline(always)]
    fn ahead(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    /// Makes the next bytes a cell, and passes over them and a space.
    #[inline(always)]
    fn take(&mut self, place: usize, length: usize) {
        if length > 0 && self.ahead()[..length] != *b"-" {
            self.cells[place] = Cell::at(self.at..self.at + length, Syntax::Plain);
        }
        self.at += length;
        self.at += usize::from(self.ahead().first() == Some(&b' '));
    }

    #[inline(always)]
    fn word(&self) -> usize {
        memchr::memchr(b' ', self.ahead()).unwrap_or(self.ahead().len())
    }

    /// Reads as far as the time, which is all that makes a line well formed.
    #[inline(always)]
    fn opening(&mut self) -> Option<Opening> {
        let priority = self.priority();
        let has_version = self
            .ahead()
            .strip_prefix(b"1 ")
            .is_some_and(|rest| priority.is_some() && rest.starts_with(b"- ") || starts_as_iso(rest));
        self.at += if has_version { 2 } else { 0 };
        let length = match self.ahead() {
            text if has_version || starts_as_iso(text) => self.word(),
            [b'A'..=b'S', _, _, b' ', _, _, b' ', _, _, b':', _, _, b':', _, _, b' ', b'A'..=b'z', ..] => 15,
            text @ [b'A'..=b'Z', ..] => unusual_time(text).or(priority.map(|_| 0))?,
            _ => priority.map(|_| 0)?,
        };
        self.take(TIME, length);
        Some(Opening { priority, has_version })
    }

    #[inline(always)]
    fn priority(&mut self) -> Option<usize> {
        let text = self.ahead().strip_prefix(b"<")?;
        let digits = Some(leading_digits(text)).filter(|&count| (1..=3).contains(&count))?;
        let priority = text[..digits].iter().fold(0, |number, digit| number * 10 + usize::from(digit - b'0'));
        let is_valid = text.get(digits) == Some(&b'>') && priority < FACILITIES.len() * SEVERITIES.len();
        is_valid.then(|| self.at += digits + 2).map(|()| priority)
    }

    #[inline(always)]
    fn rest(&mut self, opening: Opening) {
        if opening.has_version {
            for place in [HOST, PROGRAM, PID, MESSAGE_ID] {
                self.take(place, self.word());
            }
            self.take(STRUCTURED_DATA, structured_data(self.ahead()));
            self.at += if self.ahead().starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
            // rsyslog keeps the space that followed an older message's tag.
            self.at += usize::from(self.ahead().starts_with(b" "));
        } else {
            // What is sent to a local socket has no host before its tag.
            let word = &self.ahead()[..self.word()];
            let is_tag = matches!(word, [.., b']'] | [.., b'\0'..=b'9' | b';'.., b':']);
            if self.cells[TIME].syntax() != Syntax::Null && !is_tag {
                self.take(HOST, word.len());
            }
            self.tag();
        }
        self.message();
    }

    /// `program:` or `program[pid]:`, if that is next.
    #[inline(always)]
    fn tag(&mut self) {
        let text = self.ahead();
        let Some(name) = memchr::memchr3(b':', b'[', b' ', text).filter(|&length| length > 0) else { return };
        let mut length = name;
        if text[name] == b'[' {
            let digits = leading_digits(&text[name + 1..]);
            if digits == 0 || text.get(name + 1 + digits) != Some(&b']') {
                return;
            }
            self.cells[PID] = Cell::at(self.at + name + 1..self.at + name + 1 + digits, Syntax::Plain);
            length += digits + 2;
        } else if text[name] == b' ' || text[name..].starts_with(b"://") {
            return;
        }
        self.cells[PROGRAM] = Cell::at(self.at..self.at + name, Syntax::Plain);
        length += usize::from(text.get(length) == Some(&b':'));
        self.at += length + usize::from(text.get(length) == Some(&b' '));
    }

    #[inline(always)]
    fn message(&mut self) {
        let (mut end, text) = (self.bytes.len(), self.ahead());
        let counted = text.strip_prefix(b"message repeated ").or_else(|| text.strip_prefix(b"last message repeated "));
        if let Some(count) = counted
            && let digits @ 1..19 = leading_digits(count)
            && let Some(rest) = count[digits..].strip_prefix(b" time")
        {
            self.cells[REPEATS] = Cell::at(end - count.len()..end - count.len() + digits, Syntax::Plain);
            if let Some(original) = rest.strip_prefix(b"s: [").and_then(|rest| rest.strip_suffix(b"]")) {
                end -= 1;
                self.at = end - original.strip_prefix(b" ").unwrap_or(original).len();
            }
        }
        self.cells[MESSAGE] = Cell::at(self.at..end, Syntax::Plain);
    }
}

/// The length of a time that has a fraction, a year or a day with no padding, or that a number follows.
fn unusual_time(text: &[u8]) -> Option<usize> {
    Written::leading(text).filter(|&length| matches!(text.get(length), None | Some(b' ')))
}

/// The length of the bracketed elements, or of the dash, that `text` starts with.
fn structured_data(text: &[u8]) -> usize {
    if matches!(text, [b'-'] | [b'-', b' ', ..]) {
        return 1;
    }
    let (mut length, mut is_quoted) = (0, false);
    for at in memchr::memchr2_iter(b'"', b']', text) {
        if text.get(length) != Some(&b'[') {
            break;
        }
        match text[at] {
            b'"' => is_quoted ^= !crate::json::is_escaped(text, at),
            _ if !is_quoted => length = at + 1,
            _ => {}
        }
    }
    length
}
