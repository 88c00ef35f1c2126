//! A whole aggregate from its kernel.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::datatypes::DataType;

use super::kernel::{Kernel, Rows, Slots, State};
use super::sliding::{Subtracting, TwoStacks};
use super::{Aggregate, Finished, SlidingStates, States};
use crate::error::{Error, Result};
use crate::key::check_column;

pub(crate) fn derive<K: Kernel>(kernel: K, arguments: &[DataType]) -> Arc<dyn Aggregate> {
    Arc::new(Derived { kernel, arguments: arguments.into() })
}

#[derive(Clone, Debug)]
struct Derived<K> {
    kernel: K,
    arguments: Arc<[DataType]>,
}

impl<K: Kernel> Aggregate for Derived<K> {
    fn states(&self) -> Box<dyn States> {
        Box::new(Grouped { aggregate: self.clone(), slots: Slots::default() })
    }

    fn sliding(&self) -> Box<dyn SlidingStates> {
        match K::State::SUBTRACT {
            Some(_) => Box::new(Subtracting::new(self.kernel.clone())),
            None => Box::new(TwoStacks::new(self.kernel.clone())),
        }
    }

    fn merge_encoded(&self, a: &mut &[u8], b: &mut &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut state = K::State::read(a)?;
        state.merge(&K::State::read(b)?);
        state.write(out);
        Ok(())
    }
}

struct Grouped<K: Kernel> {
    aggregate: Derived<K>,
    slots: Slots<K::State>,
}

impl<K: Kernel> States for Grouped<K> {
    fn resize(&mut self, groups: usize) {
        self.slots.resize(groups);
    }

    fn clear(&mut self) {
        self.slots.resize(0);
    }

    fn size(&self) -> usize {
        self.slots.size()
    }

    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], filter: Option<&BooleanArray>) -> Result<()> {
        let rows = select(&self.aggregate.arguments, arguments, groups, filter, K::SKIPS_NULLS)?;
        self.aggregate.kernel.update(arguments, &rows, &mut self.slots)
    }

    fn write(&self, group: u32, out: &mut Vec<u8>) {
        self.slots.get(group).write(out);
    }

    fn push_encoded(&mut self, state: &mut &[u8]) -> Result<()> {
        self.slots.push(K::State::read(state)?);
        Ok(())
    }

    fn merge_encoded(&mut self, group: u32, state: &mut &[u8]) -> Result<()> {
        let other = K::State::read(state)?;
        self.slots.edit(group, |state| state.merge(&other));
        Ok(())
    }

    fn finish(&mut self) -> Result<Finished> {
        let finished = self.aggregate.kernel.finish(self.slots.iter());
        self.clear();
        finished
    }
}

/// Checks a batch against what was declared, and finds the rows that count.
fn select<'a>(
    declared: &[DataType],
    arguments: &[ArrayRef],
    groups: &'a [u32],
    filter: Option<&BooleanArray>,
    skips_nulls: bool,
) -> Result<Rows<'a>> {
    if arguments.len() != declared.len() {
        return Err(Error::Invalid(format!("expected {} arguments, found {}", declared.len(), arguments.len())));
    }
    if let Some(filter) = filter.filter(|filter| filter.len() != groups.len()) {
        return Err(Error::Invalid(format!("expected a filter of {} rows, found {}", groups.len(), filter.len())));
    }
    for (argument, declared) in arguments.iter().zip(declared) {
        check_column(argument, declared, groups.len())?;
    }
    let nulls = arguments.iter().filter(|_| skips_nulls).map(|argument| argument.logical_nulls());
    let nulls = nulls.chain(filter.map(Array::logical_nulls)).flatten().filter(|nulls| nulls.null_count() > 0);
    let masks = nulls.map(|nulls| nulls.into_inner()).chain(filter.map(|filter| filter.values().clone()));
    Ok(Rows { groups, selected: masks.reduce(|a, b| &a & &b) })
}
