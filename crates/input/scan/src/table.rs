//! Where the wanted values of one chunk lie, before they are converted.

use std::ops::Range;

use crate::kernel::{AnyOf, Marks};

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// How a value was written, which decides what it can mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Null = 0,
    /// A JSON number, `true` or `false`.
    Bare = 1,
    /// The inside of a JSON string.
    Quoted = 2,
    /// A JSON object or array.
    Nested = 3,
    /// A value in a format that has no types.
    Plain = 4,
    /// A value under another spelling of a name whose type is unknown.
    Respelled = 5,
}

/// One value's place in the chunk or, if it had to be unescaped, in the spill. It fits in two registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    start: u32,
    /// The length, above a bit for being in the spill and three for the syntax. No chunk comes near 256 MiB.
    packed: u32,
}

impl Cell {
    pub(crate) const NULL: Self = Self { start: 0, packed: Syntax::Null as u32 };
    const SYNTAX: u32 = 0b0111;
    const SPILLED: u32 = 0b1000;
    const LENGTH_SHIFT: u32 = 4;

    #[inline(always)]
    pub(crate) fn at(range: Range<usize>, syntax: Syntax) -> Self {
        let length = (range.end - range.start) as u32;
        Self { start: range.start as u32, packed: length << Self::LENGTH_SHIFT | syntax as u32 }
    }

    /// A cell for whatever `write` adds to the spill.
    #[inline(never)]
    pub(crate) fn spill(spill: &mut Vec<u8>, syntax: Syntax, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        let start = spill.len();
        write(spill);
        let cell = Self::at(start..spill.len(), syntax);
        Self { packed: cell.packed | Self::SPILLED, ..cell }
    }

    pub(crate) fn with_syntax(self, syntax: Syntax) -> Self {
        Self { packed: self.packed & !Self::SYNTAX | syntax as u32, ..self }
    }

    #[inline(always)]
    pub(crate) fn syntax(self) -> Syntax {
        match self.packed & Self::SYNTAX {
            0 => Syntax::Null,
            1 => Syntax::Bare,
            2 => Syntax::Quoted,
            3 => Syntax::Nested,
            4 => Syntax::Plain,
            _ => Syntax::Respelled,
        }
    }

    #[inline(always)]
    pub(crate) fn spilled(self) -> bool {
        self.packed & Self::SPILLED != 0
    }

    #[inline(always)]
    pub(crate) fn start(self) -> usize {
        self.start as usize
    }

    #[inline(always)]
    pub(crate) fn length(self) -> usize {
        (self.packed >> Self::LENGTH_SHIFT) as usize
    }

    #[inline(always)]
    pub(crate) fn range(self) -> Range<usize> {
        self.start()..self.start() + self.length()
    }
}

/// The bytes that cells point into. Both are valid UTF-8.
#[derive(Clone, Copy)]
pub(crate) struct Texts<'a> {
    pub chunk: &'a [u8],
    pub spill: &'a [u8],
}

impl<'a> Texts<'a> {
    #[inline(always)]
    pub(crate) fn of(self, cell: Cell) -> &'a [u8] {
        &(if cell.spilled() { self.spill } else { self.chunk })[cell.range()]
    }

    /// The `N` bytes of the chunk from a cell's start on, for reading it by whole words.
    #[inline(always)]
    pub(crate) fn window<const N: usize>(self, cell: Cell) -> Option<&'a [u8; N]> {
        self.chunk.get(cell.start()..cell.start() + N).filter(|_| !cell.spilled())?.first_chunk()
    }
}

/// What a format's reader found in one chunk: eight bytes for each row and field. Reused from chunk to chunk.
#[derive(Default)]
pub(crate) struct Table {
    /// Each row's record, without its line end.
    pub records: Vec<Cell>,
    /// For each wanted field, a cell for each row.
    pub fields: Vec<Vec<Cell>>,
    pub spill: Vec<u8>,
    pub line_ends: usize,
    pub malformed: u64,
    /// The first malformed record, and what it is not.
    pub first_malformed: Option<(Cell, &'static str)>,
    /// Values under names that the query should know of, and does not.
    pub strangers: Vec<(String, Cell)>,
}

impl Table {
    pub(crate) fn reset(&mut self, fields: usize) {
        self.fields.resize_with(fields, Vec::new);
        self.fields.iter_mut().for_each(Vec::clear);
        self.records.clear();
        self.spill.clear();
        self.strangers.clear();
        (self.line_ends, self.malformed, self.first_malformed) = (0, 0, None);
    }

    /// Gives `read` the [`content`] of each line that is not blank.
    #[inline(always)]
    pub(crate) fn for_each_line(
        &mut self,
        bytes: &[u8],
        marks: &mut Marks,
        mut read: impl FnMut(&mut Self, Range<usize>),
    ) {
        let ends = marks.find(bytes, &mut AnyOf([b'\n']));
        self.line_ends = ends.len() - 1;
        let mut start = 0;
        for &end in ends {
            if let Some(line) = content(bytes, start..end as usize) {
                read(self, line);
            }
            start = end as usize + 1;
        }
    }

    /// Adds a row, whose fields are the `cells` at the `wanted` places.
    #[inline(always)]
    pub(crate) fn push(&mut self, record: Range<usize>, wanted: &[Option<usize>], cells: &[Cell]) {
        self.records.push(Cell::at(record, Syntax::Plain));
        for (field, place) in self.fields.iter_mut().zip(wanted) {
            field.push(place.map_or(Cell::NULL, |place| cells[place]));
        }
    }

    #[cold]
    pub(crate) fn reject(&mut self, record: Range<usize>, fault: &'static str) {
        self.malformed += 1;
        self.first_malformed.get_or_insert((Cell::at(record, Syntax::Plain), fault));
    }

    /// Keeps the rows for which `keep` is true.
    pub(crate) fn retain(&mut self, keep: &[bool]) {
        for cells in self.fields.iter_mut().chain([&mut self.records]) {
            let mut keep = keep.iter();
            cells.retain(|_| keep.next() == Some(&true));
        }
    }

    pub(crate) fn memory(&self) -> usize {
        self.fields.iter().chain([&self.records]).map(Vec::capacity).sum::<usize>() * size_of::<Cell>()
    }
}

/// Each line without its line feed, and its content. The last is what follows the last line feed.
pub(crate) fn lines_of(bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, Option<Range<usize>>)> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]);
    ends.map(move |end| std::mem::replace(&mut start, end + 1)..end).map(|line| (line.clone(), content(bytes, line)))
}

/// A line without what is no part of its record: NULs and a byte-order mark before it, a carriage return after.
/// `None` if it is blank.
#[inline(always)]
pub(crate) fn content(bytes: &[u8], line: Range<usize>) -> Option<Range<usize>> {
    match bytes[line.clone()] {
        [b'!'..=b'~', .., last] => Some(line.start..line.end - usize::from(last == b'\r')),
        _ => unusual_content(bytes, line),
    }
}

fn unusual_content(bytes: &[u8], line: Range<usize>) -> Option<Range<usize>> {
    let start = line.start + litter(&bytes[line.clone()]);
    let text = &bytes[start..line.end];
    let is_blank = text.iter().all(|byte| byte.is_ascii_whitespace() || *byte == 0);
    (!is_blank).then(|| start..line.end - usize::from(text.ends_with(b"\r")))
}

/// The length of the NULs and byte-order mark that truncation and concatenation leave before a record.
pub(crate) fn litter(text: &[u8]) -> usize {
    let nuls = text.iter().take_while(|&&byte| byte == 0).count();
    nuls + if text[nuls..].starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }
}
