//! Runs the two halves of a plan, a step at a time, for whoever owns the threads.
//!
//! A [`Worker`] turns scanned rows into a [`Partial`]: a sorted, compressed run of keys and mergeable states.
//! A [`Merger`] joins partials in any order, and a [`Master`] turns them into the answer. Nothing here reads a clock,
//! starts a thread or opens a file.
//!
//! Internal to Headwater: this API may change in any release.

mod circuit;
mod error;
mod explain;
mod expression;
mod grouping;
mod live;
mod lookup;
mod master;
mod meter;
mod operator;
mod over;
mod partial;
mod plan;
mod records;
mod resources;
mod saved;
mod sections;
mod shortlist;
mod sorting;
mod step;
mod strips;
mod subset;
mod top;
mod train;
mod windowing;
mod worker;

pub use circuit::{
    Aggregation, Assign, AtTheEnd, Circuit, Deadline, Edge, Emission, Instants, Join, JoinSide, Moments, MultiJoin,
    MultiJoinInput, Net, NetKind, Node, Op, OverChanges, OverMethod, Partitioned, Promises, Sessions, SetKind,
    SetOperation, Snapshots, SourcePlan, Stateless, Store, Stub, Table, TopRows, Watch,
};
pub use error::{Error, Result};
pub use explain::{Line, grouping_detail, listed, ordering_detail, step_detail};
pub use expression::{Compute, Expression, Faults};
pub use grouping::{Call, Grouping, Method};
pub use live::{Changes, Closing, LiveMaster, Manner};
pub use lookup::{JoinKind, Lookup};
pub use master::{Master, Progress};
pub use over::{Frame, Over, OverCall, Pick, Rank, Reach};
pub use partial::{Merger, Partial, WindowSpan};
pub use plan::{Branch, Cut, Input, Plan, Root, Scan, Scope, Score, Stage, Windowing, WorkerPlan};
pub use resources::Resources;
pub use shortlist::{Places, Shortlist};
pub use sorting::{Ordering, SortKey};
pub use step::Step;
pub use strips::Strips;
pub use top::{Piece, Top};
pub use train::Train;
pub use windowing::{Length, Window};
pub use worker::{Delivery, Lane, Local, Worker};
