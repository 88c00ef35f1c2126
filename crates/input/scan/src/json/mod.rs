//! The `json` format: an object on each line, or objects laid out freely, perhaps in an array.
//!
//! A record is malformed by its structure alone, whatever fields are asked for: it must be one object whose
//! quotes and brackets balance, with a quoted key before every colon.

mod documents;
mod keys;
mod object;
mod string;
mod walk;

use std::collections::HashSet;
use std::ops::Range;

pub(crate) use documents::whole_documents;
use keys::Keys;
pub(crate) use object::Chunk;
pub(crate) use string::{compact, is_escaped, unescape};
use walk::Walk;

use crate::kernel::{Marks, Structure};
use crate::table::{Cell, Syntax, Table, content};

/// How to find one field in a record.
enum Finder {
    /// The name has no dots: it is the key with this number.
    Key(usize),
    /// The keys that the name may start with, each with the rest of the name, the one to prefer first.
    Routes(Vec<(usize, Option<String>)>),
    /// The name may be written in any letter case.
    AnyCase(String),
}

/// Finds a fixed list of fields in JSON records. It first checks the records, and then goes a field at a time.
pub(crate) struct Reader {
    keys: Keys,
    /// The pass to start each chunk with.
    structure: Structure,
    finders: Vec<Finder>,
    /// Names that are columns in their own right, and so no other's spelling.
    known: HashSet<String>,
    /// For each row, the slots that a [`Walk`] fills.
    slots: Vec<u32>,
    /// The colons of unwanted keys, if those are to be reported.
    others: Option<Vec<usize>>,
    /// The keys that are no field themselves, if those are to be reported.
    prefixes: Vec<usize>,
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
        // Any part of a name may be a key. One with an empty part ends with its opening quote, or with a dot.
        let parts = fields.iter().flat_map(|(name, _)| name.split('.'));
        let last_bytes = parts.flat_map(|part| part.bytes().last().map_or(*b"\".", |last| [last; 2]));
        let structure = if report_other_keys { Structure::default() } else { Structure::for_keys_ending(last_bytes) };
        let whole: HashSet<_> = fields.iter().filter_map(|(name, _)| keys.named(name.as_bytes())).collect();
        let prefixes = (0..keys.len()).filter(|key| report_other_keys && !whole.contains(key)).collect();
        Self { keys, structure, finders, known, slots: Vec::new(), others: report_other_keys.then(Vec::new), prefixes }
    }

    pub(crate) fn read(&mut self, bytes: &[u8], documents: bool, marks: &mut Marks, table: &mut Table) {
        let chunk = self.find_rows(bytes, documents, marks, table);
        let filled = &self.slots[..table.records.len() * (self.keys.len() + 2)];
        let rows = || filled.chunks_exact(self.keys.len() + 2);
        let (open, suspect) = (self.keys.len() + 1, self.keys.len());
        // A slot may hold what a malformed record left there, which lies before the row's own start.
        let colon = |row: &[u32], slot: usize| (row[slot] > row[open]).then_some(row[slot] as usize);
        let Table { fields, spill, strangers, .. } = table;
        for (cells, finder) in fields.iter_mut().zip(&self.finders) {
            match finder {
                Finder::Key(key) => {
                    cells.extend(rows().map(|row| colon(row, *key).map_or(Cell::NULL, |it| chunk.value(it, spill))));
                }
                Finder::Routes(routes) => cells.extend(rows().map(|row| {
                    let found = routes.iter().find_map(|(key, rest)| match rest {
                        Some(rest) => chunk.find(chunk.object_after(colon(row, *key)?)?, rest),
                        None => colon(row, *key),
                    });
                    found.map_or(Cell::NULL, |colon| chunk.value(colon, spill))
                })),
                Finder::AnyCase(name) => cells.extend(rows().map(|row| match colon(row, suspect) {
                    Some(_) => self.in_any_case(chunk, row[open] as usize, name, spill, strangers),
                    None => Cell::NULL,
                })),
            }
        }
        // A key that is wanted only as the start of a longer name is not among the columns either.
        let prefixes = self.prefixes.iter().flat_map(|&key| rows().filter_map(move |row| colon(row, key)));
        // One that is known and not asked for has been left out on purpose.
        let is_known = |key: &[u8]| str::from_utf8(key).is_ok_and(|key| self.known.contains(key));
        let is_new = |colon: &usize| !chunk.key(*colon).is_some_and(|key| is_known(&key));
        let others = self.others.iter().flatten().copied().chain(prefixes).filter(is_new);
        strangers.extend(others.map(|colon| (chunk.name(colon), chunk.value(colon, spill))));
    }

    /// Checks every record, and gives the good ones by the marks of their opening braces.
    pub(crate) fn objects<'a>(
        bytes: &'a [u8],
        documents: bool,
        marks: &'a mut Marks,
        table: &mut Table,
    ) -> (Chunk<'a>, Vec<usize>) {
        let mut reader = Self { structure: Structure::default(), ..Self::new(&[], HashSet::new(), false) };
        let chunk = reader.find_rows(bytes, documents, marks, table);
        (chunk, reader.slots.chunks_exact(2).take(table.records.len()).map(|row| row[1] as usize).collect())
    }

    pub(crate) fn memory(&self) -> usize {
        self.slots.capacity() * size_of::<u32>()
    }

    fn find_rows<'a>(
        &mut self,
        bytes: &'a [u8],
        documents: bool,
        marks: &'a mut Marks,
        table: &mut Table,
    ) -> Chunk<'a> {
        let mut structure = self.structure;
        let chunk = Chunk { bytes, marks: marks.find(bytes, &mut structure) };
        self.slots.fill(0);
        self.others.iter_mut().for_each(Vec::clear);
        if documents {
            self.find_documents(chunk, structure.torn, table)
        } else {
            self.find_lines(chunk, table)
        }
        chunk
    }

    #[inline(never)]
    fn find_lines(&mut self, chunk: Chunk<'_>, table: &mut Table) {
        let (bytes, mut start, mut first) = (chunk.bytes, 0, 0);
        while first < chunk.marks.len() {
            let others = self.others.as_ref().map_or(0, Vec::len);
            let close = self.walk(table.records.len()).object(chunk, first, false);
            let mut last = close.map_or(first, |close| close + 1);
            while chunk.byte(last) != b'\n' {
                last += 1;
            }
            let (open, end) = (chunk.position(first), chunk.position(last));
            let after = close.map(|close| chunk.position(close) + 1);
            if open == start && after == Some(end) {
                table.records.push(Cell::at(start..end, Syntax::Plain));
            } else if let Some(record) = content(bytes, start..end) {
                if after.is_some_and(|after| is_blank(&bytes[record.start..open]) && is_blank(&bytes[after..end])) {
                    table.records.push(Cell::at(record, Syntax::Plain));
                } else {
                    self.reject(record, others, table);
                }
            }
            (start, first) = (end + 1, last + 1);
            table.line_ends += usize::from(start <= bytes.len());
        }
    }

    fn find_documents(&mut self, chunk: Chunk<'_>, any_torn: bool, table: &mut Table) {
        table.line_ends = memchr::memchr_iter(b'\n', chunk.bytes).count();
        for document in documents::split(chunk) {
            let others = self.others.as_ref().map_or(0, Vec::len);
            let is_whole = |(open, close)| self.walk(table.records.len()).object(chunk, open, true) == Some(close);
            if document.marks.is_some_and(is_whole) && !(any_torn && is_torn(&chunk.bytes[document.range.clone()])) {
                table.records.push(Cell::at(document.range, Syntax::Plain));
            } else {
                self.reject(document.range, others, table);
            }
        }
    }

    #[inline(always)]
    fn walk(&mut self, row: usize) -> Walk<'_> {
        let width = self.keys.len() + 2;
        if self.slots.len() < (row + 1) * width {
            self.slots.resize((row + 1) * width, 0);
        }
        Walk { keys: &self.keys, slots: &mut self.slots[row * width..][..width], others: self.others.as_mut() }
    }

    /// `others` is how many unwanted keys had been met before this record.
    fn reject(&mut self, record: Range<usize>, others: usize, table: &mut Table) {
        self.others.iter_mut().for_each(|colons| colons.truncate(others));
        table.reject(record, "not a JSON object");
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
        if cell.syntax() == Syntax::Null { cell } else { cell.with_syntax(Syntax::Respelled) }
    }
}

fn is_blank(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_whitespace)
}

/// Whether a line ends inside one of a document's strings.
fn is_torn(document: &[u8]) -> bool {
    let mut structure = Structure::for_keys_ending([]);
    Marks::default().find(document, &mut structure);
    structure.torn
}
