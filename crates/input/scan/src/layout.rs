//! How one file is divided into records.

use std::borrow::Cow;
use std::time::SystemTime;

use memchr::{memchr_iter, memrchr};

use crate::container::Wrapping;
use crate::format::Format;
use crate::repair::{looks_legacy, repair};
use crate::{Settings, detect, json};

/// What is looked at of a file.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// Its name, whose ending can tip the balance towards CSV.
    pub name: &'a str,
    /// Its start, which may end inside a record.
    pub head: &'a [u8],
    /// The head is all there is.
    pub is_all: bool,
    /// Runs of whole lines from further on.
    pub probes: &'a [Vec<u8>],
    /// When it was last written, which dates times that have no year. `None` if it is still being written.
    pub modified: Option<SystemTime>,
}

/// How one file is divided into records and fields.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(crate) format: Format,
    /// What a container's runtime has put around each line.
    pub(crate) wrapping: Option<Wrapping>,
    /// Bytes that are not UTF-8 are Windows-1252.
    pub(crate) legacy: bool,
    preamble: usize,
}

impl Layout {
    pub(crate) fn detect(sample: Sample<'_>, settings: &Settings) -> Self {
        if let Some(wrapping) = Wrapping::detect(&detect::voters(sample, |_| true)) {
            let inside = |bytes| wrapping.unwrap(bytes, None).0;
            let head = inside(detect::whole_lines(sample));
            let probes: Vec<_> = sample.probes.iter().map(|probe| inside(probe)).collect();
            let format = detect::format(Sample { head: &head, probes: &probes, ..sample }, settings, None, true);
            return Self { format, wrapping: Some(wrapping), legacy: false, preamble: 0 };
        }
        let legacy = looks_legacy(detect::whole_lines(sample));
        let format = detect::format(sample, settings, legacy, false);
        let legacy = legacy.unwrap_or(matches!(format, Format::Csv(_)));
        let mut layout = Self { format, wrapping: None, legacy, preamble: 0 };
        if let Some(last) = layout.preamble_lines().checked_sub(1) {
            layout.preamble = memchr_iter(b'\n', sample.head).nth(last).map_or(sample.head.len(), |end| end + 1);
        }
        layout
    }

    /// Whether every line end ends a record, and nothing comes before the first.
    pub fn is_lines(&self) -> bool {
        self.wrapping.is_none()
            && !matches!(self.format, Format::Json { documents: true } | Format::Csv(_) | Format::App(_))
    }

    /// Whether the line after a record's first can be read without the rest of that record.
    pub fn recovers_at_next_line(&self) -> bool {
        !matches!(self.format, Format::Json { documents: true })
    }

    /// The bytes of the head that a title and a header take.
    pub fn preamble(&self) -> usize {
        self.preamble
    }

    pub fn preamble_lines(&self) -> usize {
        if let (Format::Csv(dialect), None) = (&self.format, self.wrapping) { dialect.preamble_lines } else { 0 }
    }

    /// The length of the longest run of whole records at the start of `bytes`.
    pub fn whole(&self, bytes: &[u8]) -> usize {
        match (&self.format, self.wrapping) {
            (format, Some(wrapping)) => wrapping.whole(bytes, format.style()),
            (Format::Json { documents: true }, _) => json::whole_documents(bytes),
            (Format::Csv(dialect), _) => dialect.whole(bytes),
            (Format::App(style), _) => style.whole(bytes),
            _ => memrchr(b'\n', bytes).map_or(0, |end| end + 1),
        }
    }

    /// A sample's head and its probes, as valid UTF-8 for the format's reader.
    pub(crate) fn parts<'a>(&self, sample: Sample<'a>) -> Vec<Cow<'a, [u8]>> {
        let head = &sample.head[self.preamble..];
        let length = match self.format {
            _ if sample.is_all => head.len(),
            // The first lines of a record are enough to look at.
            Format::App(_) => memrchr(b'\n', head).map_or(0, |end| end + 1),
            _ => self.whole(head),
        };
        let text = |bytes| match self.wrapping {
            Some(wrapping) => wrapping.unwrap(bytes, None).0.into(),
            None => repair(bytes, self.legacy),
        };
        [&head[..length]].into_iter().chain(sample.probes.iter().map(Vec::as_slice)).map(text).collect()
    }
}
