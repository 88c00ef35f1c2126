//! What an aggregate is to the engine, and how each is derived from a [`Kernel`].

mod derived;
mod kernel;
mod sliding;

use std::fmt::Debug;

use arrow::array::{ArrayRef, BooleanArray};

use crate::error::Result;

pub(crate) use derived::derive;
pub(crate) use kernel::{Kernel, Rows, Slots, State};

/// A function of many rows that can be computed in parts, through a state of bounded size. Its laws:
///
/// - **Splitting.** Merging the states of two bags of rows gives the state of their union.
/// - **Any tree.** So merging is associative and commutative, and the state of no rows is its identity.
/// - **Encoding.** Writing a state and reading it back changes nothing, and reads just the bytes that were written.
///
/// They hold to the byte, except that sums and moments of floats hold to within rounding.
pub trait Aggregate: Send + Sync + Debug {
    fn states(&self) -> Box<dyn States>;

    fn sliding(&self) -> Box<dyn SlidingStates>;

    /// Takes a state from the front of each of `a` and `b`, and appends their merge to `out`.
    fn merge_encoded(&self, a: &mut &[u8], b: &mut &[u8], out: &mut Vec<u8>) -> Result<()>;
}

/// One state for each group. Groups are numbered from zero, and naming one that does not exist panics.
pub trait States: Send {
    /// Sets the number of groups. New ones have seen no rows.
    fn resize(&mut self, groups: usize);

    /// Leaves no groups.
    fn clear(&mut self);

    /// Bytes on the heap, in constant time.
    fn size(&self) -> usize;

    /// Adds row `i` of `arguments` to group `groups[i]`, unless `filter` is false or NULL there.
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], filter: Option<&BooleanArray>) -> Result<()>;

    /// Appends the group's state to `out`.
    fn write(&self, group: u32, out: &mut Vec<u8>);

    /// Takes a state from the front of `state`, and appends a group that has it.
    fn push_encoded(&mut self, state: &mut &[u8]) -> Result<()>;

    /// Takes a state from the front of `state`, and merges it into the group's.
    fn merge_encoded(&mut self, group: u32, state: &mut &[u8]) -> Result<()>;

    /// Every group's result. No groups are left.
    fn finish(&mut self) -> Result<Finished>;
}

/// The results of some groups.
#[derive(Clone, Debug)]
pub struct Finished {
    /// Of exactly the result type.
    pub values: ArrayRef,
    /// How many are NULL because they do not fit that type.
    pub overflows: u64,
}

impl From<ArrayRef> for Finished {
    fn from(values: ArrayRef) -> Self {
        Self { values, overflows: 0 }
    }
}

/// For each group, a window of panes' states. States leave in the order in which they entered, whatever their groups.
/// A pane costs a constant number of merges, amortised.
pub trait SlidingStates: Send {
    /// Adds groups that hold no panes, until there are so many.
    fn grow(&mut self, groups: usize);

    /// Bytes on the heap, in constant time.
    fn size(&self) -> usize;

    /// Takes a state from the front of each of `states`, as the newest of the group at the same place.
    fn enter(&mut self, groups: &[u32], states: &mut [&[u8]]) -> Result<()>;

    /// Removes the oldest states, which are those of these groups. A group that every pane has left is as new.
    fn leave(&mut self, groups: &[u32]) -> Result<()>;

    /// The result of each of these groups' windows.
    fn finish(&self, groups: &[u32]) -> Result<Finished>;
}
