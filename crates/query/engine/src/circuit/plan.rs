//! A circuit, as the planner describes it.

use std::sync::Arc;

use super::Blueprint;
use crate::{Closing, Expression, Input, Manner, Stage};

pub struct Circuit {
    /// Each comes after its inputs. The last gives the result.
    pub nodes: Vec<Node>,
    pub instants: Instants,
    pub follows: bool,
    /// A window here has the slide of the result, and reaches back as far as all of the windows together.
    pub manner: Manner,
    pub closing: Closing,
    /// How far back a followed query must read for its first answer to be whole, in nanoseconds.
    pub reach: i64,
    /// Each window of the result depends only on the rows within the range of `manner`.
    pub is_local: bool,
}

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<Edge>,
    /// For `EXPLAIN`.
    pub detail: String,
    /// What it would keep for ever on followed input, in words, if anything.
    pub hoards: Option<String>,
}

/// One output of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub node: usize,
    pub port: usize,
}

/// What a node does.
#[derive(Clone)]
pub struct Op(pub(crate) Kind);

#[derive(Clone)]
pub(crate) enum Kind {
    Source(Arc<SourcePlan>),
    Operator(Arc<dyn Blueprint>),
}

impl<B: Blueprint + 'static> From<B> for Op {
    fn from(blueprint: B) -> Self {
        Self(Kind::Operator(Arc::new(blueprint)))
    }
}

impl From<SourcePlan> for Op {
    fn from(source: SourcePlan) -> Self {
        Self(Kind::Source(Arc::new(source)))
    }
}

/// What a branch sends, and the chain of operators after it.
///
/// Timed rows come at their instants, and a window's rows at its end. Anything else is there from the beginning.
/// Port 1 has a row with each window's bounds.
pub struct SourcePlan {
    pub input: Input,
    pub stages: Vec<Stage>,
    /// Even a window that holds no row has one at port 1.
    pub ticks_always: bool,
    /// Its stream has no times, so each row is an instant of its own.
    pub counts_rows: bool,
    /// It gives a stream's rows at their own times.
    pub has_times: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instants {
    /// They are event times, so rows wait for the heartbeat.
    Times,
    /// The result does not depend on them. All that arrives together is one, and nothing waits.
    Arrivals,
}

/// An instant that can be told from a row: a timestamp, and so many nanoseconds later.
#[derive(Clone)]
pub struct Deadline {
    pub time: Expression,
    pub offset: i64,
}
