//! Docker's and CRI's container logs: taking off the wrapping, and rejoining the lines that the runtime split.

mod names;
mod piece;

use std::ops::Range;

use memchr::memrchr;
pub(crate) use names::Names;
use piece::Piece;

use crate::app::{LONGEST_TRACE, Style};
use crate::repair::repair;
use crate::table::{Cell, Syntax, lines_of};

/// A split line is taken as it stands once this much of the file has passed without its next piece.
const LONGEST_WAIT: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wrapping {
    Docker,
    Cri,
}

impl Wrapping {
    /// The wrapping that at least half of these lines have.
    pub(crate) fn detect(lines: &[&[u8]]) -> Option<Self> {
        [Self::Cri, Self::Docker].into_iter().find(|&wrapping| {
            // That spares every other JSON log a second parser.
            let may_be = |line: &[u8]| wrapping == Self::Cri || memchr::memmem::find(line, b"\"stream\"").is_some();
            let pieces = lines.iter().filter(|line| may_be(line)).filter_map(|line| Piece::parse(line, wrapping));
            let count = pieces.filter(Piece::has_valid_time).count();
            count > 0 && count * 2 >= lines.len()
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Cri => "cri",
        }
    }

    /// The length of the longest run of lines at the start of `bytes` that leaves no record unfinished. `style` is
    /// given if the records inside can have several lines.
    pub(crate) fn whole(self, bytes: &[u8], style: Option<&Style>) -> usize {
        let lines = &bytes[..memrchr(b'\n', bytes).map_or(0, |end| end + 1)];
        let (mut seams, mut whole) = (Seams::new(style), 0);
        for (line, text) in lines_of(lines) {
            let piece = text.and_then(|text| Piece::parse(&lines[text], self));
            whole = if seams.pass(line.clone(), piece.as_ref()).starts_afresh { line.start } else { whole };
        }
        whole
    }

    /// The lines inside whole records, as valid UTF-8.
    pub(crate) fn unwrap(self, bytes: &[u8], style: Option<&Style>) -> (Vec<u8>, Origins) {
        let (mut seams, mut joiner) = (Seams::new(style), Joiner::new(bytes.len(), style.is_some()));
        for (line, text) in lines_of(bytes) {
            let piece = text.clone().and_then(|text| Piece::parse(&bytes[text], self));
            let seam = seams.pass(line.clone(), piece.as_ref());
            joiner.finish_lines(seam.overdue);
            if seam.starts_afresh {
                joiner.finish_records();
            }
            match (piece, text) {
                (Some(piece), _) => joiner.add(&piece, line.start),
                (None, Some(text)) => joiner.origins.reject(text),
                (None, None) => {}
            }
        }
        joiner.finish_lines([true; 2]);
        joiner.finish_records();
        (joiner.text, joiner.origins)
    }
}

/// Tells where a chunk may end. Nothing is joined across such a place, so rows do not depend on where chunks do end.
struct Seams<'a> {
    style: Option<&'a Style>,
    /// For stdout and stderr, the end of a piece that waits for another.
    waiting: [Option<usize>; 2],
    /// The start of a record that further lines may belong to.
    record: Option<usize>,
    scratch: Vec<u8>,
}

/// What happens just before a line.
struct Seam {
    /// For stdout and stderr, whether a split line has waited too long.
    overdue: [bool; 2],
    starts_afresh: bool,
}

impl<'a> Seams<'a> {
    fn new(style: Option<&'a Style>) -> Self {
        Self { style, waiting: [None; 2], record: None, scratch: Vec::new() }
    }

    fn pass(&mut self, line: Range<usize>, piece: Option<&Piece<'_>>) -> Seam {
        let overdue = self.waiting.each_mut().map(|it| it.take_if(|end| line.start - *end > LONGEST_WAIT).is_some());
        let mut starts_afresh = self.waiting == [None; 2];
        if let Some(style) = self.style.filter(|_| starts_afresh) {
            self.scratch.clear();
            piece.into_iter().for_each(|piece| piece.write(&mut self.scratch));
            let opens = style.opens(&self.scratch);
            starts_afresh = opens || self.record.is_none_or(|start| line.start - start >= LONGEST_TRACE);
            self.record = if starts_afresh { opens.then_some(line.start) } else { self.record };
        }
        if let Some(piece) = piece {
            self.waiting[usize::from(piece.is_stderr)] = (!piece.is_last).then_some(line.end);
        }
        Seam { overdue, starts_afresh }
    }
}

/// Where a line inside came from.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    /// Where it starts in the unwrapped text.
    start: u32,
    /// Where its first piece starts in the chunk.
    pub offset: u32,
    pub is_stderr: bool,
    /// Its first piece's time, among [`Origins::times`].
    pub time: Cell,
}

/// What the wrapping said of a chunk's lines: about 50 bytes for each.
#[derive(Default)]
pub(crate) struct Origins {
    lines: Vec<Origin>,
    pub times: Vec<u8>,
    /// Places in the unwrapped text that no record goes on across.
    pub breaks: Vec<usize>,
    pub malformed: u64,
    /// The chunk's first line that is not wrapped.
    pub first_malformed: Option<Range<usize>>,
}

impl Origins {
    fn reject(&mut self, line: Range<usize>) {
        self.malformed += 1;
        self.first_malformed.get_or_insert(line);
    }

    /// The origin of a record of the unwrapped text.
    pub(crate) fn of(&self, record: Cell) -> Origin {
        self.lines[self.lines.partition_point(|line| line.start as usize <= record.start()) - 1]
    }

    /// As [`Self::of`], for records that are in order.
    pub(crate) fn of_each(&self, records: &[Cell]) -> impl Iterator<Item = Origin> {
        let mut line = 0;
        records.iter().map(move |record| {
            while self.lines.get(line + 1).is_some_and(|next| next.start as usize <= record.start()) {
                line += 1;
            }
            self.lines[line]
        })
    }
}

/// Builds the unwrapped text.
struct Joiner {
    text: Vec<u8>,
    origins: Origins,
    /// For stdout and stderr, the pieces so far of a line, and its origin once it has one.
    unfinished: [(Vec<u8>, Option<Origin>); 2],
    has_traces: bool,
    /// Whether the record that is being written is on stderr.
    owner: Option<bool>,
    /// The other stream's lines, which are kept out of that record.
    aside: Vec<(Vec<u8>, Origin)>,
}

impl Joiner {
    fn new(size: usize, has_traces: bool) -> Self {
        let (origins, unfinished) = Default::default();
        Self { text: Vec::with_capacity(size), origins, unfinished, has_traces, owner: None, aside: Vec::new() }
    }

    fn add(&mut self, piece: &Piece<'_>, offset: usize) {
        let (stream, is_stderr) = (usize::from(piece.is_stderr), piece.is_stderr);
        let ((line, origin), times) = (&mut self.unfinished[stream], &mut self.origins.times);
        origin.get_or_insert_with(|| {
            let start = times.len();
            times.extend_from_slice(&piece.time);
            Origin { start: 0, offset: offset as u32, is_stderr, time: Cell::at(start..times.len(), Syntax::Plain) }
        });
        piece.write(line);
        self.owner.get_or_insert(is_stderr);
        if piece.is_last {
            self.finish_lines([!is_stderr, is_stderr]);
        }
    }

    fn finish_lines(&mut self, streams: [bool; 2]) {
        for stream in (0..2).filter(|&stream| streams[stream]) {
            let Some(origin) = self.unfinished[stream].1.take() else { continue };
            let mut line = std::mem::take(&mut self.unfinished[stream].0);
            if self.has_traces && self.owner != Some(origin.is_stderr) {
                self.aside.push((line, origin));
            } else {
                self.write(&line, origin);
                line.clear();
                self.unfinished[stream].0 = line;
            }
        }
    }

    fn finish_records(&mut self) {
        if self.has_traces && self.owner.take().is_some() {
            self.origins.breaks.push(self.text.len());
            if !self.aside.is_empty() {
                std::mem::take(&mut self.aside).into_iter().for_each(|(line, origin)| self.write(&line, origin));
                self.origins.breaks.push(self.text.len());
            }
        }
    }

    /// A character can be split between two pieces, so a line is repaired only once it is whole.
    fn write(&mut self, line: &[u8], origin: Origin) {
        self.origins.lines.push(Origin { start: self.text.len() as u32, ..origin });
        self.text.extend_from_slice(&repair(line, false));
        self.text.push(b'\n');
    }
}
