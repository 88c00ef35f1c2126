//! The little that each aggregate has to say for itself.

use std::borrow::Borrow;
use std::fmt::Debug;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;

use super::Finished;
use crate::error::Result;

/// A commutative monoid with a self-delimiting encoding. The default is the state of no rows.
///
/// A state that was read may hold any numbers, so arithmetic on counts wraps or saturates and never panics.
pub(crate) trait State: Clone + Default + Send + 'static {
    /// Undoes a merge, if that can be done exactly.
    const SUBTRACT: Option<fn(&mut Self, &Self)> = None;

    fn merge(&mut self, other: &Self);

    fn write(&self, out: &mut Vec<u8>);

    fn read(input: &mut &[u8]) -> Result<Self>;

    /// Bytes on the heap, in constant time.
    fn heap(&self) -> usize {
        0
    }
}

/// The way from rows to states, and from states to results.
pub(crate) trait Kernel: Clone + Debug + Send + Sync + 'static {
    type State: State;

    /// Whether a row with a NULL argument is left out.
    const SKIPS_NULLS: bool = true;

    /// The arguments have the declared types, and a value for each row.
    fn update(&self, arguments: &[ArrayRef], rows: &Rows, slots: &mut Slots<Self::State>) -> Result<()>;

    fn finish(&self, states: impl Iterator<Item = impl Borrow<Self::State>>) -> Result<Finished>;
}

/// The rows of a batch that count, and their groups.
pub(crate) struct Rows<'a> {
    pub(super) groups: &'a [u32],
    pub(super) selected: Option<BooleanBuffer>,
}

impl Rows<'_> {
    /// The length of the batch.
    pub(crate) fn len(&self) -> usize {
        self.groups.len()
    }
}

/// States, and a running total of their memory.
#[derive(Default)]
pub(crate) struct Slots<S> {
    states: Vec<S>,
    heap: usize,
}

impl<S: State> Slots<S> {
    /// Calls `add` with each row that counts and the state of its group.
    #[inline]
    pub(crate) fn update(&mut self, rows: &Rows, mut add: impl FnMut(&mut S, usize)) {
        let (states, mut heap) = (self.states.as_mut_slice(), self.heap);
        let mut visit = |row: usize, group: u32| {
            let state = &mut states[group as usize];
            heap -= state.heap();
            add(state, row);
            heap += state.heap();
        };
        match &rows.selected {
            None => rows.groups.iter().enumerate().for_each(|(row, &group)| visit(row, group)),
            Some(selected) => selected.set_indices().for_each(|row| visit(row, rows.groups[row])),
        }
        self.heap = heap;
    }

    #[inline]
    pub(super) fn edit(&mut self, index: u32, edit: impl FnOnce(&mut S)) {
        let state = &mut self.states[index as usize];
        self.heap -= state.heap();
        edit(state);
        self.heap += state.heap();
    }

    /// Merges the state at `from` into that at `into`, which is another.
    pub(super) fn merge_within(&mut self, into: u32, from: u32) {
        let other = std::mem::take(&mut self.states[from as usize]);
        self.edit(into, |state| state.merge(&other));
        self.states[from as usize] = other;
    }

    #[inline]
    pub(super) fn get(&self, index: u32) -> &S {
        &self.states[index as usize]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &S> {
        self.states.iter()
    }

    #[inline]
    pub(super) fn push(&mut self, state: S) {
        self.heap += state.heap();
        self.states.push(state);
    }

    pub(super) fn resize(&mut self, length: usize) {
        self.heap -= self.states.iter().skip(length).map(S::heap).sum::<usize>();
        self.states.resize_with(length, S::default);
    }

    pub(super) fn size(&self) -> usize {
        self.heap + size_of::<S>() * self.states.capacity()
    }
}
