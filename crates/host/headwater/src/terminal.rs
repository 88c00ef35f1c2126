//! Standard output and standard error.

use std::io::{self, IsTerminal, Stdout, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use headwater_model::{Failure, FrameHeader};
use headwater_output::{Format, Printer, Style, escape_controls};
use headwater_runtime::{Audience, Stop};

/// Writes a warning or an error. It may quote a log, so control characters are escaped.
pub(crate) fn say(kind: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(escape_controls).collect();
    // There is nowhere left to report that standard error is closed.
    drop(writeln!(io::stderr(), "{kind}: {}", lines.join("\n")));
}

/// Prints one answer.
pub(crate) struct StandardOutput {
    format: Format,
    printer: Option<(SchemaRef, Printer<Stdout>)>,
}

impl StandardOutput {
    pub(crate) fn new(format: Format) -> Self {
        Self { format, printer: None }
    }

    pub(crate) fn finish(&mut self) -> Result<(), Stop> {
        self.printer.take().map_or(Ok(()), |(_, mut printer)| printer.finish().map_err(stop))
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
            self.printer = Some((rows.schema(), printer.gathering()));
        }
        self.printer.as_mut().map_or(Ok(()), |(_, printer)| printer.frame(header, rows).map_err(stop))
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
