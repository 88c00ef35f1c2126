//! Operators that take one change at a time. What can be computed for a whole train still is, before and after.

use super::operator::Stepped;
use super::queue::{Batch, Delta};
use super::{Mark, Operator, Outlook};
use crate::saved::{Loader, Saver};
use crate::train::{BEGINNING, TRAIN_ROWS};
use crate::{Result, Train};

/// When a row's count changes, and by how much.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Change {
    pub(crate) time: i64,
    pub(crate) weight: i64,
}

impl Change {
    pub(crate) fn of(self, weight: i64) -> Self {
        Self { weight, ..self }
    }
}

pub(crate) trait Reactor: Send {
    fn foresee(&mut self, _outlook: &Outlook) {}

    /// Shows the train whose rows `row` will name.
    fn prepare(&mut self, port: usize, rows: &Train) -> Result<()>;

    /// Rows of all ports come in order of time.
    fn row(&mut self, port: usize, row: usize, change: Change) -> Result<()>;

    fn mark(&mut self, _port: usize, _mark: &Mark) -> Result<()> {
        Ok(())
    }

    /// The port has no more rows before this instant, which is `ENDED` once it has given everything.
    fn silent_until(&mut self, _port: usize, _instant: i64) {}

    /// The first instant at whose end it has something to do. One that has passed stands for the current one.
    fn due(&self) -> Option<i64> {
        None
    }

    /// Does some of what is due, at the end of this instant. It is called until nothing is.
    fn close(&mut self, _instant: i64) -> Result<()> {
        Ok(())
    }

    /// Whether it has a train to give.
    fn is_full(&self) -> bool;

    /// What it has made, by port.
    fn flush(&mut self) -> Result<Vec<Delta>>;

    fn size(&self) -> usize;

    fn shared_size(&self) -> usize {
        0
    }

    fn save(&self, saver: &mut Saver) -> Result<()>;

    fn restore(&mut self, loader: &mut Loader) -> Result<()>;
}

pub(crate) fn drive(reactor: impl Reactor + 'static) -> Box<dyn Operator> {
    Box::new(Driven { reactor, batch: Batch::default(), places: Vec::new(), now: BEGINNING })
}

struct Driven<R> {
    reactor: R,
    batch: Batch,
    /// For each port, its next row and its next punctuation.
    places: Vec<(usize, usize)>,
    now: i64,
}

impl<R> Driven<R> {
    /// The time and port of what comes next, and whether that is a punctuation.
    fn next(&self) -> Option<(i64, usize, bool)> {
        let mut next = None;
        for (port, (input, &(row, mark))) in self.batch.inputs.iter().zip(&self.places).enumerate() {
            let row = input.rows.as_ref().filter(|rows| row < rows.len).map(|rows| (rows.time(row), port, false));
            let mark = input.marks.get(mark).map(|mark| (mark.time, port, true));
            for event in [row, mark] {
                if event.is_some() && (next.is_none() || event < next) {
                    next = event;
                }
            }
        }
        next
    }
}

impl<R: Reactor> Operator for Driven<R> {
    fn foresee(&mut self, outlook: &Outlook) {
        self.reactor.foresee(outlook);
    }

    fn feed(&mut self, batch: Batch) -> Result<()> {
        for (port, input) in batch.inputs.iter().enumerate() {
            input.rows.iter().try_for_each(|rows| self.reactor.prepare(port, rows))?;
            self.reactor.silent_until(port, batch.next_instant(port, 0));
        }
        self.places = vec![(0, 0); batch.inputs.len()];
        self.batch = batch;
        Ok(())
    }

    fn step(&mut self) -> Result<Stepped> {
        for _ in 0..4 * TRAIN_ROWS {
            let next = self.next();
            let before = next.map_or(self.batch.frontier, |(time, ..)| time);
            match (self.reactor.due().map(|due| due.max(self.now)).filter(|&due| due < before), next) {
                (Some(due), _) => {
                    self.now = due;
                    self.reactor.close(due)?;
                }
                (None, Some((time, port, is_mark))) => {
                    let (input, (row, mark)) = (&self.batch.inputs[port], &mut self.places[port]);
                    self.now = time;
                    match &input.rows {
                        Some(rows) if !is_mark => {
                            self.reactor.row(port, *row, Change { time, weight: rows.weight(*row) })?;
                            self.reactor.silent_until(port, self.batch.next_instant(port, *row + 1));
                        }
                        _ => self.reactor.mark(port, &input.marks[*mark])?,
                    }
                    *if is_mark { mark } else { row } += 1;
                }
                (None, None) => {
                    self.now = std::mem::take(&mut self.batch).frontier;
                    return Ok(Stepped { outputs: self.reactor.flush()?, paused_at: None });
                }
            }
            if self.reactor.is_full() {
                break;
            }
        }
        Ok(Stepped { outputs: self.reactor.flush()?, paused_at: Some(self.now) })
    }

    fn size(&self) -> usize {
        self.reactor.size()
    }

    fn shared_size(&self) -> usize {
        self.reactor.shared_size()
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        saver.put(&self.now)?;
        self.reactor.save(saver)
    }

    fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        self.now = loader.take()?;
        self.reactor.restore(loader)
    }
}
