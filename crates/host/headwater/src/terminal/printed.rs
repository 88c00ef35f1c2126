use std::io::{self, Stdout};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use headwater_model::{Failure, FrameHeader};
use headwater_output::{Format, Printer, escape_controls, warnings};
use headwater_runtime::{Audience, Ending, Stop};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};

use super::meter::Meter;
use super::once::EachWindowOnce;
use super::{say, style};
use crate::interrupt::Interrupt;

/// One answer, printed from top to bottom.
pub(crate) struct Printed {
    format: Format,
    /// The answer is live, so nothing may be held back.
    follows: bool,
    interrupt: Interrupt,
    meter: Option<Meter>,
    once: EachWindowOnce,
    /// A table may be holding rows back, and these belong after them.
    warnings: Vec<String>,
    last_warning: Option<String>,
    printer: Option<(SchemaRef, Printer<Stdout>)>,
}

impl Printed {
    pub(crate) fn new(format: Format, follows: bool, interrupt: Interrupt) -> Self {
        let meter = if follows { None } else { Meter::start() };
        let once = EachWindowOnce::default();
        Self { format, follows, interrupt, meter, once, warnings: Vec::new(), last_warning: None, printer: None }
    }

    pub(crate) fn finish(mut self) -> Result<(), Stop> {
        self.meter = None;
        self.finish_printer()?;
        self.say_warnings();
        Ok(())
    }

    pub(super) fn last_warning(&self) -> Option<&str> {
        self.last_warning.as_deref()
    }

    fn finish_printer(&mut self) -> Result<(), Stop> {
        self.printer.take().map_or(Ok(()), |(_, mut printer)| printer.finish().map_err(Stop::of_writing))
    }

    fn tell(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings);
        if self.follows {
            self.say_warnings();
        }
    }

    fn say_warnings(&mut self) {
        for warning in self.warnings.drain(..) {
            say("warning", &warning);
            self.last_warning = Some(escape_controls(&warning).into_owned());
        }
    }

    fn print(&mut self, header: &FrameHeader, rows: &RecordBatch) -> Result<(), Stop> {
        // A column's type may widen between frames. Only CSV must go on under the header that it has.
        if self.printer.as_ref().is_none_or(|(known, _)| known != rows.schema_ref() && self.format != Format::Csv) {
            self.finish_printer()?;
            let printer = Printer::new(self.format, rows.schema(), io::stdout(), style()).map_err(Failure::mistake)?;
            self.printer = Some((rows.schema(), if self.follows { printer } else { printer.gathering() }));
        }
        self.printer.as_mut().map_or(Ok(()), |(_, printer)| printer.frame(header, rows).map_err(Stop::of_writing))
    }
}

impl Audience for Printed {
    fn frame(&mut self, header: &FrameHeader, rows: &RecordBatch) -> Result<(), Stop> {
        // Rows that go anywhere but to a file may end up on the bar's terminal.
        self.meter.take_if(|_| !writes_a_file());
        let (is_new, warning) =
            if self.format == Format::Frames { (true, None) } else { self.once.admit(header, self.follows) };
        if is_new {
            self.print(header, rows)?;
        }
        self.tell(warning);
        Ok(())
    }

    fn warn(&mut self, ending: &Ending) {
        self.tell(warnings(&ending.tally, &ending.hosts).into_iter().chain(ending.notes.iter().cloned()));
    }

    fn takes_new_columns(&self) -> bool {
        !matches!(self.format, Format::Csv | Format::Raw)
    }

    fn is_leaving(&self) -> bool {
        self.interrupt.has_come() || has_no_reader()
    }

    /// A person asked. Whatever reads the rows of a service that is being stopped would take them for whole.
    fn takes_open_windows(&self) -> bool {
        self.interrupt.is_ctrl_c() && !has_no_reader()
    }

    fn progress(&mut self, read: u64, total: Option<u64>) {
        if let Some(meter) = &self.meter {
            meter.show(read, total);
        }
    }
}

fn writes_a_file() -> bool {
    fstat(io::stdout()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile)
}

/// A quiet query would otherwise not learn of a closed pipe until its next row.
fn has_no_reader() -> bool {
    let out = io::stdout();
    let mut watched = [PollFd::new(&out, PollFlags::empty())];
    poll(&mut watched, Some(&Timespec::default())).is_ok() && watched[0].revents().contains(PollFlags::ERR)
}
