//! One store of a stream's recent rows, for all of the windows on it.

use std::sync::Arc;

use headwater_aggregate::{KeyCodec, Keys};

use super::log::{Finger, Log, STATE};
use super::stub::{Stub, View};
use crate::circuit::{Blueprint, Bytes, Change, Delta, Mark, Operator, Outlook, Reactor, Setting, drive};
use crate::saved::{Loader, Saver};
use crate::{Result, Train};

/// It keeps the rows that any stub still holds, once. Stub `n` has ports `2n` and `2n + 1`.
#[derive(Clone)]
pub struct Store {
    pub rows: KeyCodec,
    pub stubs: Vec<Stub>,
    /// A slide gives the bounds of every window, even where it has no rows in store.
    pub ticks_always: bool,
}

impl Blueprint for Store {
    fn names(&self) -> (&'static str, &'static str) {
        ("window", STATE)
    }

    fn start(self: Arc<Self>, setting: &Setting) -> Result<Box<dyn Operator>> {
        let views = self.stubs.iter().map(|&stub| View::new(stub, &self, setting)).collect::<Result<_>>()?;
        let log = Log::new(&self.rows, &setting.resources)?;
        Ok(drive(Storing { plan: self, log, views, encoded: Keys::default() }))
    }

    fn horizon(&self, last: i64) -> i64 {
        self.stubs.iter().map(|stub| stub.horizon(last)).fold(last, i64::max)
    }
}

struct Storing {
    plan: Arc<Store>,
    log: Log,
    views: Vec<View>,
    encoded: Keys,
}

impl Reactor for Storing {
    fn foresee(&mut self, outlook: &Outlook) {
        self.views.iter_mut().for_each(|view| view.foresee(outlook));
    }

    fn prepare(&mut self, _: usize, rows: &Train) -> Result<()> {
        Ok(self.plan.rows.encode(&rows.columns, rows.len, &mut self.encoded)?)
    }

    fn row(&mut self, _: usize, row: usize, change: Change) -> Result<()> {
        let row = self.encoded.get(row);
        self.log.push(row, change)?;
        self.views.iter_mut().try_for_each(|view| view.arrive(row, change, &self.log))
    }

    fn mark(&mut self, _: usize, mark: &Mark) -> Result<()> {
        self.views.iter_mut().for_each(|view| view.mark(mark));
        Ok(())
    }

    fn due(&self) -> Option<i64> {
        self.views.iter().filter_map(|view| view.due(&self.log)).min()
    }

    fn close(&mut self, instant: i64) -> Result<()> {
        let mut due = self.views.iter_mut().filter(|view| view.due(&self.log).is_some_and(|due| due <= instant));
        due.try_for_each(|view| view.close(instant, &self.log))
    }

    fn is_full(&self) -> bool {
        self.views.iter().any(|view| view.outputs.iter().any(|output| output.is_full()))
    }

    fn flush(&mut self) -> Result<Vec<Delta>> {
        self.log.forget_before(self.views.iter().map(|view| view.place.first).min().unwrap_or(self.log.end));
        self.views.iter_mut().flat_map(|view| &mut view.outputs).map(|output| output.take()).collect()
    }

    fn size(&self) -> usize {
        self.log.size() + self.views.iter().map(View::size).sum::<usize>()
    }

    fn shared_size(&self) -> usize {
        self.log.shared_size()
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        let (mut number, mut finger) = (self.log.start(), Finger::default());
        saver.put(&number)?;
        while let Some(Change { time, weight }) = self.log.change(number, &finger) {
            saver.put(&Some((self.log.row(number, &mut finger)?, time, weight)))?;
            number += 1;
        }
        saver.put(&None::<()>)?;
        self.views.iter().try_for_each(|view| view.save(saver))
    }

    fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        self.log.start_at(loader.take()?);
        loader.take_all(|(row, time, weight): (Bytes, i64, i64)| self.log.push(&row, Change { time, weight }))?;
        self.views.iter_mut().try_for_each(|view| view.restore(loader))
    }
}
