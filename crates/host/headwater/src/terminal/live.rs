use arrow::array::RecordBatch;
use headwater_model::FrameHeader;
use headwater_output::Style;
use headwater_runtime::{Audience, Ending, Stop};

use super::board::Board;
use super::status::status;
use super::{Ink, Printed, Screen, style};

/// A followed query on a terminal. Final rows and warnings scroll, a result that changes is redrawn below them, and the
/// last line says whether to trust it.
pub(crate) struct LiveView {
    scrolling: Printed,
    screen: Screen,
    style: Style,
    board: Board,
    /// What the last line tells of.
    standing: Option<FrameHeader>,
}

impl LiveView {
    pub(crate) fn open(scrolling: Printed, screen: Screen) -> Result<Self, Stop> {
        let mut view = Self { scrolling, screen, style: style(), board: Board::default(), standing: None };
        view.draw()?;
        Ok(view)
    }

    /// Leaves the last result on the screen.
    pub(crate) fn finish(mut self) -> Result<(), Stop> {
        if self.standing.is_some() { self.draw() } else { self.screen.erase().map_err(Stop::of_writing) }
    }

    fn draw(&mut self) -> Result<(), Stop> {
        let colour = self.style.colour;
        let mut lines = self.board.lines(self.style)?;
        // It stays in sight, since a full screen pushes the warnings out of it.
        lines.extend(
            self.scrolling.last_warning().map(|warning| Ink::Dim.on(&format!("last warning: {warning}"), colour)),
        );
        lines.push(match &self.standing {
            Some(header) => status(header, colour),
            None => Ink::Dim.on("waiting for the first result · Ctrl-C ends the query", colour),
        });
        self.screen.draw(&lines).map_err(Stop::of_writing)
    }
}

impl Audience for LiveView {
    fn frame(&mut self, header: &FrameHeader, rows: &RecordBatch) -> Result<(), Stop> {
        self.screen.erase().map_err(Stop::of_writing)?;
        self.scrolling.frame(header, rows)?;
        self.standing = Some(header.clone());
        self.draw()
    }

    fn warn(&mut self, ending: &Ending) {
        // A terminal that is gone fails the next frame too.
        drop(self.screen.erase());
        self.scrolling.warn(ending);
        // The next result may be long in coming.
        if ending.hosts.reported < ending.hosts.expected {
            self.standing = Some(ending.header(false));
        }
        drop(self.draw());
    }

    fn takes_new_columns(&self) -> bool {
        true
    }

    fn rows_to_redraw(&self) -> Option<usize> {
        /// The table's header, the count of further rows, a warning and the status.
        const OTHER_LINES: usize = 5;
        const MOST_ROWS: usize = 1000;
        Some(self.screen.room().1.saturating_sub(OTHER_LINES).clamp(1, MOST_ROWS))
    }

    fn redraw(&mut self, header: &FrameHeader, rows: &RecordBatch, unshown: usize) -> Result<(), Stop> {
        self.board.put(header, rows, unshown, self.rows_to_redraw().unwrap_or(1));
        self.standing = self.board.latest().cloned();
        self.draw()
    }

    fn is_leaving(&self) -> bool {
        self.scrolling.is_leaving()
    }

    fn takes_open_windows(&self) -> bool {
        self.scrolling.takes_open_windows()
    }
}
