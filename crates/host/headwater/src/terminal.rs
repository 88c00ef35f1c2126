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
    printer: Option<(SchemaRef, Printer<Stdout>)>,
}

impl StandardOutput {
    pub(crate) fn new(format: Format, follows: bool) -> Self {
        Self { format, follows, warnings: Vec::new(), printer: None }
    }

    pub(crate) fn finish(&mut self) -> Result<(), Stop> {
        self.printer.take().map_or(Ok(()), |(_, mut printer)| printer.finish().map_err(stop))?;
        self.say_warnings();
        Ok(())
    }

    fn say_warnings(&mut self) {
        self.warnings.drain(..).for_each(|warning| say("warning", &warning));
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

    fn can_redraw(&self) -> bool {
        self.format == Format::Table && io::stdout().is_terminal()
    }

    fn redraw(&mut self, schema: SchemaRef) -> Result<(), Stop> {
        const HOME_AND_CLEAR: &[u8] = b"\x1b[H\x1b[2J";
        self.printer = None;
        io::stdout().write_all(HOME_AND_CLEAR).map_err(stop)?;
        self.frame(&FrameHeader::default(), &RecordBatch::new_empty(schema))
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
