//! Cutting CSV into records and cells.

use memchr::{memchr, memrchr};

use crate::kernel::{AnyOf, Marks, marked};
use crate::table::{Cell, Syntax, litter};

/// The rules that decide where cells end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Quoting {
    pub delimiter: u8,
    /// A quote at the start of a cell makes it run to the next lone quote.
    pub quotes: bool,
    /// Spaces after a separator are no part of the cell.
    pub padded: bool,
}

/// What follows an opening quote.
enum Quoted {
    /// The cell ends with the quote at `close`.
    Closed {
        close: usize,
        doubled_quotes: bool,
    },
    /// Text follows the closing quote on the same line, so the quotes are the cell's own.
    Literal {
        close: usize,
    },
    /// A later line has a quote, which cannot be this cell's end.
    Broken,
    Open,
}

impl Quoting {
    pub(super) fn whole(self, bytes: &[u8]) -> usize {
        let (mut whole, mut from) = (0, 0);
        loop {
            let quote = memchr(b'"', &bytes[from..]).filter(|_| self.quotes).map(|at| from + at);
            if let Some(end) = memrchr(b'\n', &bytes[from..quote.unwrap_or(bytes.len())]) {
                whole = from + end + 1;
            }
            let Some(quote) = quote else { return whole };
            from = match self.opens_cell(bytes, quote).then(|| self.quoted(bytes, quote)) {
                Some(Quoted::Closed { close, .. } | Quoted::Literal { close }) => close + 1,
                Some(Quoted::Broken) => line_end(bytes, quote),
                Some(Quoted::Open) => return whole,
                None => quote + 1,
            };
        }
    }

    #[inline]
    fn opens_cell(self, bytes: &[u8], quote: usize) -> bool {
        let padding = bytes[..quote].iter().rev().take_while(|&&byte| self.padded && byte == b' ').count();
        match bytes[..quote - padding] {
            [] | [.., b'\n' | 0] | [.., 0xef, 0xbb, 0xbf] => true,
            [.., last] => last == self.delimiter,
        }
    }

    #[inline]
    fn quoted(self, bytes: &[u8], open: usize) -> Quoted {
        let (mut from, mut doubled_quotes) = (open + 1, false);
        while let Some(at) = memchr(b'"', &bytes[from..]) {
            let close = from + at;
            if bytes.get(close + 1) == Some(&b'"') {
                (from, doubled_quotes) = (close + 2, true);
                continue;
            }
            let next = bytes[close + 1..].iter().find(|&&byte| byte == self.delimiter || !b" \r".contains(&byte));
            return match next {
                None | Some(b'\n') => Quoted::Closed { close, doubled_quotes },
                Some(&byte) if byte == self.delimiter => Quoted::Closed { close, doubled_quotes },
                _ if bytes[open..close].contains(&b'\n') => Quoted::Broken,
                _ => Quoted::Literal { close },
            };
        }
        Quoted::Open
    }
}

fn line_end(bytes: &[u8], from: usize) -> usize {
    memchr(b'\n', &bytes[from..]).map_or(bytes.len(), |at| from + at)
}

pub(super) struct Record {
    pub cell: Cell,
    /// A quote never closes. The record then ends with that quote's line.
    pub broken: bool,
}

/// Goes through the records of a chunk, blank ones too.
pub(super) struct Splitter<'a> {
    bytes: &'a [u8],
    marks: &'a [u32],
    quoting: Quoting,
    start: usize,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(bytes: &'a [u8], quoting: Quoting, marks: &'a mut Marks) -> Self {
        let quote = if quoting.quotes { b'"' } else { b'\n' };
        Self { bytes, marks: marks.find(bytes, &mut AnyOf([quoting.delimiter, quote, b'\n'])), quoting, start: 0 }
    }

    /// Replaces `cells` with those of the next record.
    #[inline]
    pub(super) fn next(&mut self, cells: &mut Vec<Cell>, spill: &mut Vec<u8>) -> Option<Record> {
        let bytes = self.bytes;
        let rest = bytes.get(self.start..).filter(|rest| !rest.is_empty())?;
        let first = self.start + if matches!(rest[0], 0 | 0xef) { litter(rest) } else { 0 };
        let (mut start, mut quoted, mut broken) = (first, None, false);
        cells.clear();
        loop {
            let mark = *self.marks.split_off_first()?;
            let (at, byte) = (mark as usize, marked(bytes, mark));
            if byte == b'"' {
                if self.quoting.opens_cell(bytes, at) {
                    let resume;
                    (quoted, resume, broken) = self.pass_quotes(start, at, spill);
                    while self.marks.first().is_some_and(|&mark| (mark as usize) < resume) {
                        self.marks = &self.marks[1..];
                    }
                }
                continue;
            }
            let end = at - usize::from(byte == b'\n' && at > start && bytes[at - 1] == b'\r');
            while self.quoting.padded && start < end && bytes[start] == b' ' {
                start += 1;
            }
            cells.push(quoted.take().unwrap_or_else(|| Cell::at(start..end, Syntax::Plain)));
            start = at + 1;
            if byte == b'\n' {
                self.start = start;
                return Some(Record { cell: Cell::at(first..end, Syntax::Plain), broken });
            }
        }
    }

    /// The cell that quotes enclose, if they do; where to go on; and whether the record is broken.
    #[inline]
    fn pass_quotes(&self, start: usize, open: usize, spill: &mut Vec<u8>) -> (Option<Cell>, usize, bool) {
        match self.quoting.quoted(self.bytes, open) {
            Quoted::Closed { close, doubled_quotes } if self.bytes[start..open].iter().all(|&byte| byte == b' ') => {
                let inside = open + 1..close;
                let cell = match doubled_quotes {
                    true => Cell::spill(spill, Syntax::Plain, |spill| undouble(&self.bytes[inside], spill)),
                    false => Cell::at(inside, Syntax::Plain),
                };
                (Some(cell), close + 1, false)
            }
            Quoted::Closed { close, .. } | Quoted::Literal { close } => (None, close + 1, false),
            Quoted::Broken | Quoted::Open => (None, line_end(self.bytes, open), true),
        }
    }
}

fn undouble(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(quote) = memchr(b'"', text) {
        out.extend_from_slice(&text[..=quote]);
        text = &text[quote + 2..];
    }
    out.extend_from_slice(text);
}
