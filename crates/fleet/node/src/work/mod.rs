//! Whatever a node wants done that takes time.

mod account;
mod agenda;
mod overload;
mod trains;
mod turn;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use headwater_model::Failure;
use headwater_rollup::{Id, QueryId, Task};

pub use self::agenda::{Agenda, CpuOptions, Ready, Taken, Usage};
pub(crate) use self::trains::Trains;
pub use self::turn::Effort;
pub(crate) use self::turn::{Operator, Terms, Turn};
use crate::session::Planning;
use crate::{CallId, Parcel, Reply};

/// A piece of work, cut into steps so that whoever runs it can be fair to other queries and keep to a CPU budget.
pub struct Work {
    purpose: Purpose,
    interest: Interest,
    stage: Box<dyn Stage>,
    waits_for_disk: bool,
}

/// The result of [`Work`], for [`Node::complete`](crate::Node::complete).
pub struct Completion {
    pub(crate) purpose: Purpose,
    pub(crate) result: Result<Product, Failure>,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Task(Task),
    Call(CallId),
    Job(headwater_jobs::Task),
    /// One write for several jobs, of which this is the first.
    Seals(headwater_jobs::Task),
}

/// Whose work it is. Costs are measured for each of these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flow {
    Query(QueryId),
    Job(Id),
    Call(CallId),
}

impl Purpose {
    fn flow(&self) -> Flow {
        match self {
            Self::Task(task) => Flow::Query(task.query),
            Self::Job(task) | Self::Seals(task) => Flow::Job(task.job),
            Self::Call(call) => Flow::Call(*call),
        }
    }
}

pub(crate) enum Product {
    Parcel(Box<Parcel>),
    Planning(Box<Planning>),
    Reply(Box<Reply>),
    Definition(Box<headwater_jobs::Definition>),
    Job(Box<headwater_jobs::Outcome>),
    Jobs(Vec<Result<headwater_jobs::Outcome, Failure>>),
}

/// What is left of a piece of work.
pub(crate) trait Stage: Send {
    fn step(self: Box<Self>, turn: &mut Turn) -> Result<Next, Failure>;
}

impl<F: FnOnce() -> Result<Next, Failure> + Send> Stage for F {
    fn step(self: Box<Self>, _: &mut Turn) -> Result<Next, Failure> {
        self()
    }
}

pub(crate) enum Next {
    /// These can run side by side. One of them, or of those that follow them, will be done.
    Stages(Vec<Box<dyn Stage>>),
    Done(Product),
}

impl Next {
    pub(crate) fn then(stage: Box<dyn Stage>) -> Self {
        Self::Stages(vec![stage])
    }
}

impl From<Parcel> for Next {
    fn from(parcel: Parcel) -> Self {
        Self::Done(Product::Parcel(Box::new(parcel)))
    }
}

/// Whether anyone still wants some work. Clones share the answer.
#[derive(Clone, Default)]
pub(crate) struct Interest {
    lost: Arc<AtomicBool>,
}

impl Interest {
    pub(crate) fn lose(&self) {
        self.lost.store(true, Relaxed);
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.lost.load(Relaxed)
    }
}

impl Work {
    pub(crate) fn new(purpose: Purpose, interest: Interest, stage: impl Stage + 'static) -> Self {
        Self { purpose, interest, stage: Box::new(stage), waits_for_disk: false }
    }

    pub(crate) fn on_disk(self, waits_for_disk: bool) -> Self {
        Self { waits_for_disk, ..self }
    }

    /// Whether it is a single step, which blocks on the disk and takes next to no CPU.
    pub fn waits_for_disk(&self) -> bool {
        self.waits_for_disk
    }

    /// Takes one step outside any [`Agenda`], so with whole chunks and no shedding. What is left goes to `requeue`.
    pub fn step(self, requeue: impl FnMut(Work)) -> Option<Completion> {
        self.step_in(&mut Turn::default(), requeue)
    }

    /// Work that nobody wants any more just ends.
    fn step_in(self, turn: &mut Turn, requeue: impl FnMut(Work)) -> Option<Completion> {
        let Self { purpose, interest, stage, waits_for_disk } = self;
        if interest.is_lost() {
            return None;
        }
        match contained(|| stage.step(turn)) {
            Ok(Next::Stages(stages)) => {
                let rest = |stage| Self { purpose, interest: interest.clone(), stage, waits_for_disk };
                stages.into_iter().map(rest).for_each(requeue);
                None
            }
            Ok(Next::Done(product)) => Some(Completion { purpose, result: Ok(product) }),
            Err(failure) => Some(Completion { purpose, result: Err(failure) }),
        }
    }
}

/// Turns a panic, which is a bug of ours or of a library's, into the failure of one query.
pub fn contained<T>(run: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Failure::trouble(format!("internal error, which is a bug in Headwater: {}", text.unwrap_or("no message"))))
    })
}
