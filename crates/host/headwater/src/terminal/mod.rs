//! Standard output and standard error.

mod board;
mod live;
mod meter;
mod once;
mod printed;
mod screen;
mod status;

use std::io::{self, IsTerminal, Write};

use headwater_model::Failure;
use headwater_output::{Style, escape_controls};
use headwater_runtime::Stop;

pub(crate) use self::board::table;
pub(crate) use self::live::LiveView;
pub(crate) use self::printed::Printed;
pub(crate) use self::screen::Screen;
pub(crate) use self::status::{status, verdict};

/// Writes a warning or an error. It may quote a log, so control characters are escaped.
pub(crate) fn say(kind: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(escape_controls).collect();
    let kind = if kind == "error" { Ink::Red } else { Ink::Yellow }.on(&format!("{kind}:"), has_colour(io::stderr()));
    // There is nowhere left to report that standard error is closed.
    drop(writeln!(io::stderr(), "{kind} {}", lines.join("\n")));
}

/// Whether the cursor can be moved there.
fn is_screen(stream: impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn has_colour(stream: impl IsTerminal) -> bool {
    is_screen(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// The style that suits standard output.
pub(crate) fn style() -> Style {
    Style { terminal: io::stdout().is_terminal(), colour: has_colour(io::stdout()) }
}

#[derive(Clone, Copy)]
pub(crate) enum Ink {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Ink {
    pub(crate) fn on(self, text: &str, colour: bool) -> String {
        if colour { format!("\x1b[{}m{text}\x1b[0m", self as u8) } else { text.to_owned() }
    }
}

/// Writes text whose reader may go away without that being a failure.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    io::stdout().write_all(text.as_bytes()).map_err(Stop::of_writing).or_else(Stop::unless_closed)
}
