//! The `logfmt` format: `key=value` pairs, divided by spaces. A line is malformed only if it has no pair at all.

use std::collections::HashSet;
use std::ops::Range;

use crate::json;
use crate::kernel::{AnyOf, Marks, marked};
use crate::table::{Cell, Syntax, Table, content, litter};

const BUCKETS: usize = 512;

/// What follows a key.
#[derive(Clone)]
pub(crate) enum Value {
    Plain(Range<usize>),
    /// The inside of quotes, which may have escapes.
    Quoted(Range<usize>),
    /// The key stands alone, and means `true`.
    Flag,
}

impl Value {
    #[inline(always)]
    pub(crate) fn cell(self, bytes: &[u8], spill: &mut Vec<u8>) -> Cell {
        match self {
            Self::Quoted(inside) if memchr::memchr(b'\\', &bytes[inside.clone()]).is_some() => {
                Cell::spill(spill, Syntax::Plain, |spill| unescape(&bytes[inside], spill))
            }
            Self::Plain(text) | Self::Quoted(text) => Cell::at(text, Syntax::Plain),
            Self::Flag => Cell::spill(spill, Syntax::Plain, |spill| spill.extend_from_slice(b"true")),
        }
    }
}

/// The escapes are JSON's, but a quote that lacks one is kept.
fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let [quote, rest @ ..] = json::unescape(text, out) {
        out.push(*quote);
        text = rest;
    }
}

/// Goes through the lines of a chunk.
pub(crate) struct Lines<'a> {
    bytes: &'a [u8],
    marks: &'a [u32],
    start: usize,
}

/// A line, without its line feed.
pub(crate) struct Line {
    range: Range<usize>,
    pub has_pair: bool,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(bytes: &'a [u8], marks: &'a mut Marks) -> Self {
        Self { bytes, marks: marks.find(bytes, &mut AnyOf(*b" \t=\"\n")), start: 0 }
    }

    /// Gives `found` each key of the next line, with its value.
    #[inline(always)]
    pub(crate) fn next(&mut self, mut found: impl FnMut(Range<usize>, Value)) -> Option<Line> {
        let (bytes, mut marks) = (self.bytes, self.marks);
        let rest = bytes.get(self.start..)?;
        let mut word = self.start + if matches!(rest.first(), Some(0 | 0xef)) { litter(rest) } else { 0 };
        let mut has_pair = false;
        loop {
            let (mut end, mut byte) = take(bytes, &mut marks)?;
            while byte == b'"' {
                (end, byte) = take(bytes, &mut marks)?;
            }
            let (key, mut value) = (word..end, Value::Flag);
            if byte == b'=' {
                has_pair |= !key.is_empty();
                (end, byte) = take(bytes, &mut marks)?;
                let opens = byte == b'"' && end == key.end + 1;
                let close = if opens { closing_quote(bytes, &mut marks) } else { None };
                while matches!(byte, b'"' | b'=') {
                    (end, byte) = take(bytes, &mut marks)?;
                }
                value = match close {
                    Some(close) => Value::Quoted(key.end + 2..close),
                    None => Value::Plain(without_return(bytes, key.end + 1..end, byte)),
                };
            }
            let key = if key.end == end { without_return(bytes, key, byte) } else { key };
            if !key.is_empty() {
                found(key, value);
            }
            word = end + 1;
            if byte == b'\n' {
                self.marks = marks;
                return Some(Line { range: std::mem::replace(&mut self.start, word)..end, has_pair });
            }
        }
    }
}

#[inline(always)]
fn take(bytes: &[u8], marks: &mut &[u32]) -> Option<(usize, u8)> {
    marks.split_off_first().map(|&mark| (mark as usize, marked(bytes, mark)))
}

#[inline(always)]
fn without_return(bytes: &[u8], word: Range<usize>, next: u8) -> Range<usize> {
    word.start..word.end - usize::from(next == b'\n' && bytes[word.clone()].ends_with(b"\r"))
}

/// Uses up the marks as far as the quote that ends a value: one with no escape, at the end of a word. A quote that
/// is never closed before the line's end or the next quoted value is only a character, so it costs no other pair.
#[inline(always)]
fn closing_quote(bytes: &[u8], marks: &mut &[u32]) -> Option<usize> {
    let mut rest = *marks;
    loop {
        match take(bytes, &mut rest)? {
            (_, b'\n') => return None,
            (at, b'"') if !json::is_escaped(bytes, at) => match bytes[at + 1..] {
                [] | [b' ' | b'\t' | b'\n', ..] | [b'\r'] | [b'\r', b'\n', ..] => {
                    *marks = rest;
                    return Some(at);
                }
                _ if bytes[at - 1] == b'=' => return None,
                _ => {}
            },
            _ => {}
        }
    }
}

/// Whether a word is fit to be offered as a column.
pub(crate) fn is_name(key: &[u8]) -> bool {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'@' | 0x80..);
    key.first().is_some_and(is_letter)
        && key.iter().all(|byte| is_letter(byte) || byte.is_ascii_digit() || b".-/#[]".contains(byte))
}

/// How many pairs a line has, if it opens with one and they are not outnumbered by other words.
pub(crate) fn typical_pairs(line: &[u8], marks: &mut Marks) -> Option<usize> {
    let (mut pairs, mut others, mut opens) = (0, 0, false);
    Lines::new(line, marks).next(|key, value| {
        let is_pair = !matches!(value, Value::Flag) && is_name(&line[key.clone()]);
        opens |= is_pair && key.start == 0;
        *if is_pair { &mut pairs } else { &mut others } += 1;
    });
    (opens && pairs >= others).then_some(pairs)
}

/// A key's bucket, whatever its letter case.
#[inline(always)]
fn bucket(key: &[u8]) -> usize {
    let [first, last] = [key.first(), key.last()].map(|byte| byte.map_or(0, |byte| usize::from(byte & 0x1f)));
    (first * 17 + last * 131 + key.len()) % BUCKETS
}

/// Finds a fixed list of fields in logfmt. Turning down a key that is not among them usually costs one load.
pub(crate) struct Reader {
    /// Each name, and whether its letter case is free.
    fields: Vec<(String, bool)>,
    /// The fields in each bucket.
    buckets: Box<[Vec<usize>; BUCKETS]>,
    /// Names that are columns in their own right, and so no other's spelling.
    known: HashSet<String>,
    reports_other_keys: bool,
}

impl Reader {
    pub(crate) fn new(fields: &[(String, bool)], known: HashSet<String>, reports_other_keys: bool) -> Self {
        let mut buckets = Box::new([const { Vec::new() }; BUCKETS]);
        for (field, (name, _)) in fields.iter().enumerate() {
            buckets[bucket(name.as_bytes())].push(field);
        }
        Self { fields: fields.into(), buckets, known, reports_other_keys }
    }

    pub(crate) fn read(&self, bytes: &[u8], marks: &mut Marks, table: &mut Table) {
        let (mut lines, mut row) = (Lines::new(bytes, marks), vec![Cell::NULL; self.fields.len()]);
        loop {
            let strangers = table.strangers.len();
            let note = |key: Range<usize>, value| {
                let key = &bytes[key];
                let fields = &self.buckets[bucket(key)];
                if !fields.is_empty() || self.reports_other_keys {
                    self.note(key, value, fields, bytes, &mut row, table);
                }
            };
            let Some(line) = lines.next(note) else { return };
            table.line_ends += usize::from(line.range.end < bytes.len());
            match content(bytes, line.range) {
                Some(record) if line.has_pair => {
                    table.records.push(Cell::at(record, Syntax::Plain));
                    table.fields.iter_mut().zip(&row).for_each(|(cells, &cell)| cells.push(cell));
                }
                record => {
                    table.strangers.truncate(strangers);
                    record.into_iter().for_each(|record| table.reject(record, "no key=value pair"));
                }
            }
            row.fill(Cell::NULL);
        }
    }

    #[inline(always)]
    fn note(&self, key: &[u8], value: Value, fields: &[usize], bytes: &[u8], row: &mut [Cell], table: &mut Table) {
        let mut is_wanted = false;
        for &field in fields {
            let (name, any_case) = &self.fields[field];
            if name.as_bytes() == key {
                (row[field], is_wanted) = (value.clone().cell(bytes, &mut table.spill), true);
            } else if *any_case
                && name.as_bytes().eq_ignore_ascii_case(key)
                && let Some(cell) = self.report(key, value.clone(), bytes, table)
                && row[field].syntax() == Syntax::Null
            {
                row[field] = cell.with_syntax(Syntax::Respelled);
            }
        }
        if self.reports_other_keys && !is_wanted && is_name(key) {
            self.report(key, value, bytes, table);
        }
    }

    #[cold]
    fn report(&self, key: &[u8], value: Value, bytes: &[u8], table: &mut Table) -> Option<Cell> {
        let name = str::from_utf8(key).ok().filter(|&name| !self.known.contains(name))?;
        let cell = value.cell(bytes, &mut table.spill);
        table.strangers.push((name.into(), cell));
        Some(cell)
    }
}
