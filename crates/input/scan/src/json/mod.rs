//! The `json` format: an object on each line, or objects laid out freely, perhaps in an array.
//!
//! A record is malformed by its structure alone, whatever fields are asked for: it must be one object whose
//! quotes and brackets balance, with a quoted key before every colon.

mod documents;
mod keys;
mod object;
mod string;

use std::collections::HashSet;
use std::ops::Range;

pub(crate) use documents::whole_documents;
use keys::Keys;
pub(crate) use object::Chunk;
pub(crate) use string::compact;

use crate::kernel::{Marks, Structure, marked};
use crate::table::{Cell, Syntax, Table, content};

/// Brackets nested deeper than this make a record malformed.
const DEEPEST: u32 = u128::BITS;
const FAULT: &str = "not a JSON object";

/// How to find one field in a record.
enum Finder {
    /// The name has no dots: it is the key with this number.
    Key(usize),
    /// The keys that the name may start with, each with the rest of the name, the one to prefer first.
    Routes(Vec<(usize, Option<String>)>),
    /// The name may be written in any letter case.
    AnyCase(String),
}

/// Finds a fixed list of fields in JSON records.
pub(crate) struct Reader {
    keys: Keys,
    finders: Vec<Finder>,
    /// Names that are columns in their own right, and so no other's spelling.
    known: HashSet<String>,
    /// For each key, the mark of its last colon in the current record, or 0.
    colons: Vec<usize>,
    /// The current record has a key that may match a name in another letter case.
    suspect: bool,
    /// The colons of the current record's unwanted keys, if those are to be reported.
    others: Option<Vec<usize>>,
}

impl Reader {
    /// Each field is a name, and whether its letter case is free.
    pub(crate) fn new(fields: &[(String, bool)], known: HashSet<String>, report_other_keys: bool) -> Self {
        let mut keys = Keys::default();
        let finder = |(name, any_case): &(String, bool)| {
            let routes = object::routes(name).map(|(key, rest)| (keys.add(key, *any_case), rest.map(String::from)));
            match routes.collect::<Vec<_>>() {
                _ if *any_case => Finder::AnyCase(name.clone()),
                routes if routes.len() == 1 => Finder::Key(routes[0].0),
                routes => Finder::Routes(routes),
            }
        };
        let finders = fields.iter().map(finder).collect();
        let colons = vec![0; keys.len()];
        Self { keys, finders, known, colons, suspect: false, others: report_other_keys.then(Vec::new) }
    }

    /// Reads every record, and also shows `visit` each good one by the mark of its opening brace.
    pub(crate) fn read(
        &mut self,
        bytes: &[u8],
        documents: bool,
        marks: &mut Marks,
        table: &mut Table,
        mut visit: impl FnMut(Chunk<'_>, usize),
    ) {
        let mut structure = Structure::default();
        let chunk = Chunk { bytes, marks: marks.find(bytes, &mut structure) };
        if documents {
            return self.read_documents(chunk, &structure.torn, table, visit);
        }
        let (mut start, mut first) = (0, 0);
        while first < chunk.marks.len() {
            let close = self.walk(chunk, first, false);
            let mut last = close.unwrap_or(first);
            while chunk.byte(last) != b'\n' {
                last += 1;
            }
            let end = chunk.position(last);
            if let Some(record) = content(bytes, start..end) {
                let stands_alone = |close| {
                    is_blank(&bytes[record.start..chunk.position(first)])
                        && is_blank(&bytes[chunk.position(close) + 1..end])
                };
                if close.is_some_and(stands_alone) {
                    self.push_row(chunk, first, record, table);
                    visit(chunk, first);
                } else {
                    table.reject(record, FAULT);
                }
            }
            (start, first) = (end + 1, last + 1);
            table.line_ends += usize::from(start <= bytes.len());
        }
    }

    fn read_documents(
        &mut self,
        chunk: Chunk<'_>,
        torn: &[u32],
        table: &mut Table,
        mut visit: impl FnMut(Chunk<'_>, usize),
    ) {
        table.line_ends = memchr::memchr_iter(b'\n', chunk.bytes).count();
        for document in documents::split(chunk) {
            let next_tear = torn.get(torn.partition_point(|&tear| (tear as usize) < document.range.start));
            let is_torn = next_tear.is_some_and(|&tear| (tear as usize) < document.range.end);
            match document.marks {
                Some((open, close)) if !is_torn && self.walk(chunk, open, true) == Some(close) => {
                    self.push_row(chunk, open, document.range, table);
                    visit(chunk, open);
                }
                _ => table.reject(document.range, FAULT),
            }
        }
    }

    /// Checks the object that opens at a mark, notes where its wanted keys are, and gives the mark that closes it.
    #[inline(always)]
    fn walk(&mut self, chunk: Chunk<'_>, open: usize, multiline: bool) -> Option<usize> {
        let Chunk { bytes, marks } = chunk;
        if chunk.byte(open) != b'{' || !matches!(chunk.next_visible(chunk.position(open) + 1).1, b'"' | b'}') {
            return None;
        }
        self.colons.iter_mut().for_each(|colon| *colon = 0);
        self.suspect = false;
        if let Some(others) = &mut self.others {
            others.clear();
        }
        // A bit for each open bracket, set for an array.
        let (mut depth, mut arrays) = (1, 0u128);
        let mut escaped_colon = 0;
        for (index, &mark) in marks.iter().enumerate().skip(open + 1) {
            let byte = marked(bytes, mark);
            if byte == b':' {
                let tail = keys::tail(bytes, mark as usize);
                if tail >> 56 != u64::from(b'"') || index == escaped_colon {
                    self.note_unusual_key(chunk, index, depth)?;
                } else if depth == 1 && (self.keys.may_hold(tail) || self.others.is_some()) {
                    let key = self.keys.ending(tail, &bytes[..mark as usize]);
                    self.note_key(key, self.keys.is_suspect(tail), index);
                }
            } else if byte | 0x20 == b'}' {
                if (arrays & 1 == 1) != (byte == b']') {
                    return None;
                }
                (depth, arrays) = (depth - 1, arrays >> 1);
                if depth == 0 {
                    return Some(index);
                }
            } else if byte | 0x20 == b'{' {
                if depth == DEEPEST {
                    return None;
                }
                (depth, arrays) = (depth + 1, arrays << 1 | u128::from(byte == b'['));
            } else if byte == b'\\' {
                escaped_colon = index + 1;
            } else if !multiline {
                return None;
            }
        }
        None
    }

    #[inline(always)]
    fn note_key(&mut self, key: Option<usize>, suspect: bool, colon: usize) {
        self.suspect |= suspect;
        match (key, &mut self.others) {
            (Some(key), _) => self.colons[key] = colon,
            (None, Some(others)) => others.push(colon),
            (None, None) => {}
        }
    }

    /// For a key that has space before its colon or may have escapes. `None` if there is no key at all.
    #[inline(never)]
    fn note_unusual_key(&mut self, chunk: Chunk<'_>, colon: usize, depth: u32) -> Option<()> {
        let key = chunk.key(colon)?;
        if depth == 1 {
            self.note_key(self.keys.named(&key), true, colon);
        }
        Some(())
    }

    #[inline(always)]
    fn push_row(&self, chunk: Chunk<'_>, open: usize, record: Range<usize>, table: &mut Table) {
        table.records.push(Cell::at(record, Syntax::Plain));
        for (cells, finder) in table.fields.iter_mut().zip(&self.finders) {
            cells.push(match finder {
                Finder::Key(key) if self.colons[*key] != 0 => chunk.value(self.colons[*key], &mut table.spill),
                Finder::Routes(routes) => self.by_routes(chunk, routes, &mut table.spill),
                Finder::AnyCase(name) if self.suspect => {
                    self.in_any_case(chunk, open, name, &mut table.spill, &mut table.strangers)
                }
                _ => Cell::NULL,
            });
        }
        for &colon in self.others.iter().flatten() {
            table.strangers.push((chunk.name(colon), chunk.value(colon, &mut table.spill)));
        }
    }

    fn by_routes(&self, chunk: Chunk<'_>, routes: &[(usize, Option<String>)], spill: &mut Vec<u8>) -> Cell {
        let follow = |(key, rest): &(usize, Option<String>)| match (self.colons[*key], rest) {
            (0, _) => None,
            (colon, None) => Some(colon),
            (colon, Some(rest)) => chunk.find(chunk.object_after(colon)?, rest),
        };
        routes.iter().find_map(follow).map_or(Cell::NULL, |colon| chunk.value(colon, spill))
    }

    fn in_any_case(
        &self,
        chunk: Chunk<'_>,
        open: usize,
        name: &str,
        spill: &mut Vec<u8>,
        strangers: &mut Vec<(String, Cell)>,
    ) -> Cell {
        if let Some(colon) = chunk.find(open, name) {
            return chunk.value(colon, spill);
        }
        let found = chunk.find_in_any_case(open, name).filter(|(spelling, _)| !self.known.contains(spelling));
        let Some((spelling, colon)) = found else { return Cell::NULL };
        let cell = chunk.value(colon, spill);
        strangers.push((spelling, cell));
        if cell.syntax == Syntax::Null { cell } else { Cell { syntax: Syntax::Respelled, ..cell } }
    }
}

#[inline(always)]
fn is_blank(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_whitespace)
}
