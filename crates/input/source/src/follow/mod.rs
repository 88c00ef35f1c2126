//! Following input as it grows.
//!
//! A file on disk and its content are two things. An *entry* is a file, known by its inode. A *trail* is a run of
//! content, known by its fingerprint, with how far it has been read. Rotation moves a trail from entry to entry. A
//! trail whose entry is gone or holds something else is an *orphan*, until a new file turns out to continue it.
//!
//! A log's rotated siblings are always tracked, whether or not the path matches them, so there is one way through
//! every kind of rotation.

mod cut;
mod entry;
mod files;
mod finder;
mod fingerprint;
mod head;
mod identify;
mod look;
mod names;
mod orphans;
mod piped;
mod position;
mod read;
mod seam;
mod start;
mod text;
mod turns;
mod watch;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use headwater_model::{Budget, Origin, OverBudget, Timestamp};

use self::files::Files;
use self::piped::Piped;
pub use self::position::Position;
use crate::{ChunkBuffer, FindError, Framing, Glimpse, Input, Limits, Loss};

/// How long a file must be quiet before a last record that more lines could still belong to is handed on.
const RECORD_WAIT: Duration = Duration::from_millis(500);

/// Tells a file's framing from its name and a glimpse of it.
type Inspect<F> = Box<dyn Fn(&str, &Glimpse) -> Arc<F> + Send>;

/// Reads the files that a path names, or a pipe, as they grow. It never blocks, but in [`Follower::wait`].
pub struct Follower<F>(Kind<F>);

enum Kind<F> {
    Files(Box<Files<F>>),
    Pipe(Box<Piped<F>>),
}

/// Where a [`Follower`] begins.
#[derive(Clone, Copy)]
pub enum Outset<'a> {
    /// At the start of each input's [part](Input::part). Rotated files that are not among them are old.
    Inputs(&'a [Input]),
    Saved(&'a Position),
}

/// What came of one call of [`Follower::read`].
pub enum Step<F> {
    Records(Records<F>),
    /// Some work was done that gave no records, and there is more.
    Busy,
    CaughtUp,
    /// A pipe was closed.
    Ended,
}

/// A run of whole records in a [`ChunkBuffer`].
pub struct Records<F> {
    /// The same for all that was written to one file, wherever rotation takes it.
    pub trail: u64,
    pub name: Arc<str>,
    pub framing: Arc<F>,
    pub range: Range<usize>,
    /// Where it starts in the file, after unpacking.
    pub offset: u64,
    /// How many lines come before it, unless reading began in the middle of the file.
    pub lines_before: Option<u64>,
    /// A time at which it had not yet been written. `None` if it was there when following began.
    pub absent_at: Option<Timestamp>,
    /// When its file was last written, unless the file has been rotated.
    pub written_at: Option<Timestamp>,
}

/// A file that has input still to be handed on.
#[derive(Clone, Copy, Debug)]
pub struct Pending {
    pub trail: Option<u64>,
    /// As for [`Records::absent_at`].
    pub absent_at: Option<Timestamp>,
    /// It waits for its writer, and not for its reader.
    pub is_held: bool,
}

/// Input that was given up.
#[derive(Debug)]
pub struct Lost {
    pub name: Arc<str>,
    /// Counted from 1; 0 if it is unknown or no line is at fault.
    pub line: u64,
    pub loss: Loss,
}

impl<F: Framing> Follower<F> {
    pub fn new(
        origin: &Origin,
        outset: Outset<'_>,
        limits: Limits,
        budget: &Budget,
        inspect: impl Fn(&str, &Glimpse) -> Arc<F> + Send + 'static,
    ) -> Result<Self, FindError> {
        let inspect = Box::new(inspect);
        Ok(Self(match (origin, outset) {
            (_, Outset::Inputs([pipe])) if pipe.is_pipe() => {
                Kind::Pipe(Box::new(Piped::new(pipe, limits, budget, inspect)?))
            }
            (Origin::Path(path), _) => Kind::Files(Box::new(Files::start(path, outset, limits, budget, inspect)?)),
            (Origin::Stdin, _) => return Err(FindError::Absent("stdin".into())),
        }))
    }

    /// Stops relying on inotify, as if the system had none.
    pub fn stop_watching(&mut self) {
        if let Kind::Files(files) = &mut self.0 {
            files.finder.stop_watching();
            files.looking.is_urgent = true;
        }
    }

    /// Does at most about one chunk's work. After an error nothing is lost, and it can be called again.
    pub fn read(&mut self, now: Timestamp, buffer: &mut ChunkBuffer) -> Result<Step<F>, OverBudget> {
        match &mut self.0 {
            Kind::Files(files) => files.read(now, buffer),
            Kind::Pipe(pipe) => pipe.read(now, buffer),
        }
    }

    /// What was given up since the last call.
    pub fn take_lost(&mut self) -> Vec<Lost> {
        std::mem::take(match &mut self.0 {
            Kind::Files(files) => &mut files.lost,
            Kind::Pipe(pipe) => &mut pipe.lost,
        })
    }

    /// All that was written before this time has been handed on, or is [pending](Self::pending).
    pub fn seen_until(&self) -> Option<Timestamp> {
        match &self.0 {
            Kind::Files(files) => files.seen_until,
            Kind::Pipe(pipe) => pipe.seen_until,
        }
    }

    pub fn pending(&self) -> Vec<Pending> {
        match &self.0 {
            Kind::Files(files) => files.pending(),
            Kind::Pipe(pipe) => pipe.pending().into_iter().collect(),
        }
    }

    /// Whether a file has gone that will be told as a gap within a second, unless a copy turns up.
    pub fn suspects_gap(&self) -> bool {
        matches!(&self.0, Kind::Files(files) if files.orphans.may_report())
    }

    /// Blocks until something may have changed.
    pub fn wait(&mut self, at_most: Duration) {
        match &mut self.0 {
            Kind::Files(files) => files.wait(at_most),
            Kind::Pipe(pipe) => pipe.wait(at_most),
        }
    }

    /// How far reading has come. A pipe has no position.
    pub fn position(&self) -> Option<Position> {
        match &self.0 {
            Kind::Files(files) => Some(files.position()),
            Kind::Pipe(_) => None,
        }
    }
}

/// Time that only goes forwards, made from readings of a wall clock that can be set back.
#[derive(Default)]
struct Clock {
    now: Option<Timestamp>,
    elapsed: Duration,
}

impl Clock {
    fn advance(&mut self, now: Timestamp) {
        self.elapsed += self.now.replace(now).map_or(Duration::ZERO, |last| between(last, now));
    }
}

fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    Duration::from_nanos(later.0.saturating_sub(earlier.0).max(0) as u64)
}
