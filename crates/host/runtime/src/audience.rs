//! Whoever an answer is for.

use std::io;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use headwater_model::{Failure, FrameHeader, Hosts, TimeRange, Timestamp};
use headwater_node::Ending;

#[derive(Clone, Copy, Debug, Default)]
pub struct QueryOptions {
    pub times: TimeRange,
    pub follows: bool,
    /// `--since start`.
    pub from_start: bool,
    /// Any line or value that is lost makes the answer incomplete.
    pub strict: bool,
    /// Give each window frames of its own.
    pub by_window: bool,
    /// Give each instant's net inserts and deletes.
    pub emits_changes: bool,
}

/// How an answer that was given to its end came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Complete,
    Incomplete,
}

impl Outcome {
    pub(crate) fn of(ending: &Ending, strict: bool) -> Self {
        if ending.is_complete(strict) { Self::Complete } else { Self::Incomplete }
    }
}

/// Why an answer was not given to its end.
#[derive(Debug)]
pub enum Stop {
    /// Nobody is reading it any more.
    Closed,
    Failed(Failure),
}

impl Stop {
    /// What a failure to write the answer means.
    pub fn of_writing(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::Closed,
            _ => Failure::trouble(format!("cannot write the answer: {error}")).into(),
        }
    }

    /// For a caller to whom a reader that has gone is no failure.
    pub fn unless_closed(self) -> Result<(), Failure> {
        match self {
            Self::Closed => Ok(()),
            Self::Failed(failure) => Err(failure),
        }
    }
}

impl<E: Into<Failure>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub trait Audience {
    /// Takes the next frame. An answer that ends has at least one, and the last says whether it was complete.
    fn frame(&mut self, header: &FrameHeader, rows: &RecordBatch) -> Result<(), Stop>;

    /// Tells of missing hosts, and of whatever else was met.
    fn warn(&mut self, ending: &Ending);

    /// Whether later frames may have columns that earlier ones lacked.
    fn takes_new_columns(&self) -> bool;

    /// How many rows it can show at once, if it can take them back as a terminal can.
    fn rows_to_redraw(&self) -> Option<usize> {
        None
    }

    /// Shows the first rows of a relation in place of whatever it showed before.
    fn redraw(&mut self, header: &FrameHeader, rows: &RecordBatch, _unshown: usize) -> Result<(), Stop> {
        self.frame(header, rows)
    }

    /// Whether it wants no more of the answer. A query asks about ten times a second, and then ends.
    fn is_leaving(&self) -> bool {
        false
    }

    /// Whether, as it leaves a followed query, it takes the windows that are still open, marked as incomplete.
    fn takes_open_windows(&self) -> bool {
        false
    }

    /// Tells how many bytes of a local scan have been read, of how many, if that is known.
    fn progress(&mut self, _read: u64, _total: Option<u64>) {}
}

/// Gives an audience the frames of an answer that ends. The last one says whether it was complete.
pub(crate) struct Frames<'a> {
    pub(crate) audience: &'a mut dyn Audience,
    header: FrameHeader,
    strict: bool,
    is_empty: bool,
}

impl<'a> Frames<'a> {
    pub(crate) fn new(audience: &'a mut dyn Audience, ending: &Ending, strict: bool) -> Self {
        Self { audience, header: ending.header(strict), strict, is_empty: true }
    }

    pub(crate) fn give(&mut self, window_end: Option<Timestamp>, rows: &RecordBatch) -> Result<(), Stop> {
        (self.header.time, self.is_empty) = (window_end, false);
        self.audience.frame(&self.header, rows)
    }

    pub(crate) fn finish(mut self, schema: SchemaRef, ending: &Ending) -> Result<Outcome, Stop> {
        // The master can find a broken promise after it has given its last rows.
        let header = ending.header(self.strict);
        if self.is_empty || header.complete != self.header.complete {
            self.header = header;
            self.give(None, &RecordBatch::new_empty(schema))?;
        }
        self.audience.warn(ending);
        Ok(Outcome::of(ending, self.strict))
    }
}

/// Warns of a host when it goes missing, and not again while it stays so.
#[derive(Default)]
pub(crate) struct MissingHosts(Vec<String>);

impl MissingHosts {
    pub(crate) fn note(&mut self, hosts: &Hosts, audience: &mut dyn Audience) {
        if hosts.missing.iter().any(|host| !self.0.contains(host)) {
            audience.warn(&Ending { hosts: hosts.clone(), ..Ending::default() });
        }
        self.0.clone_from(&hosts.missing);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Warned(Vec<String>);

    impl Audience for Warned {
        fn frame(&mut self, _: &FrameHeader, _: &RecordBatch) -> Result<(), Stop> {
            Ok(())
        }

        fn warn(&mut self, ending: &Ending) {
            self.0.push(ending.hosts.missing.join(" "));
        }

        fn takes_new_columns(&self) -> bool {
            false
        }
    }

    #[test]
    fn a_host_that_goes_missing_as_another_returns_is_named() {
        let (mut missing, mut warned) = (MissingHosts::default(), Warned(Vec::new()));
        for names in ["", "a", "a", "b", "b c", "c", "", "c"] {
            let hosts = Hosts { missing: names.split_whitespace().map(String::from).collect(), ..Hosts::default() };
            missing.note(&hosts, &mut warned);
        }
        assert_eq!(warned.0, ["a", "b", "b c", "c"]);
    }
}
