//! Standard output and standard error.

use std::io::{self, IsTerminal, Stdout, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use headwater_model::{Failure, FrameHeader};
use headwater_output::{Format, Printer, Style, escape_controls, warnings};
use headwater_runtime::{Audience, Ending, Stop};

/// Writes a warning or an error. It may quote a log, so control characters are escaped.
pub(crate) fn say(kind: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(escape_controls).collect();
    // There is nowhere left to report that standard error is closed.
    drop(writeln!(io::stderr(), "{kind}: {}", lines.join("\n")));
}

/// Prints one answer.
pub(crate) struct StandardOutput {
    format: Format,
    /// The answer is live, so nothing may be held back.
    follows: bool,
    /// A table may be holding rows back, and these belong after them.
    warnings: Vec<String>,
    last_warning: String,
    printer: Option<(SchemaRef, Printer<Stdout>)>,
}

impl StandardOutput {
    pub(crate) fn new(format: Format, follows: bool) -> Self {
        Self { format, follows, warnings: Vec::new(), last_warning: String::new(), printer: None }
    }

    pub(crate) fn finish(&mut self) -> Result<(), Stop> {
        self.printer.take().map_or(Ok(()), |(_, mut printer)| printer.finish().map_err(stop))?;
        self.say_warnings();
        Ok(())
    }

    fn say_warnings(&mut self) {
        for warning in self.warnings.drain(..) {
            say("warning", &warning);
            self.last_warning = escape_controls(&warning).into_owned();
        }
    }

    /// A column's type may widen between frames. Only CSV must go on under the header that it has.
    fn can_print(&self, schema: &SchemaRef) -> bool {
        self.printer.as_ref().is_some_and(|(known, _)| known == schema || self.format == Format::Csv)
    }
}

impl Audience for StandardOutput {
    fn frame(&mut self, header: &FrameHeader, rows: &RecordBatch) -> Result<(), Stop> {
        if !self.can_print(rows.schema_ref()) {
            self.finish()?;
            let terminal = io::stdout().is_terminal();
            let style = Style {
                terminal,
                colour: terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            };
            let printer = Printer::new(self.format, rows.schema(), io::stdout(), style).map_err(Failure::mistake)?;
            self.printer = Some((rows.schema(), if self.follows { printer } else { printer.gathering() }));
        }
        self.printer.as_mut().map_or(Ok(()), |(_, printer)| printer.frame(header, rows).map_err(stop))
    }

    fn warn(&mut self, ending: &Ending) {
        self.warnings.extend(warnings(&ending.tally, &ending.hosts).into_iter().chain(ending.notes.iter().cloned()));
        if self.follows {
            self.say_warnings();
        }
    }

    fn rows_to_redraw(&self) -> Option<usize> {
        const OTHER_LINES: u16 = 5;
        let screen = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|_| self.format == Format::Table)?;
        Some(usize::from(if screen.ws_row > OTHER_LINES { screen.ws_row - OTHER_LINES } else { 20 }))
    }

    fn redraw(&mut self, header: &FrameHeader, rows: &RecordBatch, unshown: usize) -> Result<(), Stop> {
        const HOME_AND_CLEAR: &[u8] = b"\x1b[H\x1b[2J";
        self.printer = None;
        io::stdout().write_all(HOME_AND_CLEAR).map_err(stop)?;
        self.frame(header, rows)?;
        self.finish()?;
        let more = (unshown > 0).then(|| format!("… and {unshown} more rows"));
        // The screen is cleared each time, so what makes the result incomplete is said each time.
        let lacks = (!header.complete).then(|| format!("incomplete: {}", self.last_warning));
        more.into_iter().chain(lacks).try_for_each(|line| writeln!(io::stdout(), "{line}").map_err(stop))
    }

    fn takes_new_columns(&self) -> bool {
        !matches!(self.format, Format::Csv | Format::Raw)
    }
}

fn stop(error: io::Error) -> Stop {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Stop::Closed,
        _ => Failure::trouble(format!("cannot write the answer: {error}")).into(),
    }
}
