//! `GROUP BY`, as records of a sorted run.
//!
//! A group is one record: its encoded keys, and its aggregates' states side by side. An aggregate that needs
//! every value (a fold) adds a record for each distinct one, whose key is the group's, the fold's number and the
//! value, and whose value is a count. Keys are prefix-free, so those follow their group, in order. Distinct counts
//! and exact percentiles thus compress, spill and merge as everything else does.

mod folds;
mod reader;
mod states;
mod writer;

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use headwater_aggregate::{Aggregate, Finished, Fold, KeyCodec, KeyField, read_varint, write_varint};
use headwater_cbt::Merge;
use headwater_model::Problem;

pub(crate) use self::folds::FoldResults;
pub(crate) use self::reader::Groups;
pub(crate) use self::states::RowStates;
pub(crate) use self::writer::GroupWriter;
use crate::{Error, Expression, Faults, Result, Train};

/// One aggregate of a `GROUP BY`.
pub struct Call {
    /// For `EXPLAIN` and for warnings.
    pub text: String,
    pub arguments: Vec<Expression>,
    pub filter: Option<Expression>,
    pub method: Method,
}

pub enum Method {
    /// A bounded state for each group.
    State(Arc<dyn Aggregate>),
    /// Every distinct value of the arguments, encoded by the codec.
    Fold { fold: Arc<dyn Fold>, codec: KeyCodec, keeps_nulls: bool },
}

pub struct Grouping {
    pub(crate) keys: Vec<Expression>,
    pub(crate) calls: Vec<Call>,
    /// The rows' first column is a pane, which goes in front of the keys.
    pub(crate) paned: bool,
    /// The keys without the pane, and with it.
    pub(crate) key_codec: KeyCodec,
    record_codec: KeyCodec,
    aggregates: Vec<Arc<dyn Aggregate>>,
    folds: Vec<Arc<dyn Fold>>,
    faults: Faults,
}

/// What a fold collects is copied when it is finished, and again when it is printed.
pub(crate) const FOLD_COPIES: usize = 3;

/// Where there are folds, the first byte of a record's value tells which kind it is.
const GROUP: u8 = 0;
const FOLDED_VALUE: u8 = 1;

/// A record's value, without that byte.
pub(crate) enum Record<'a> {
    /// The states, and then for each fold the number of its values.
    Group(&'a [u8]),
    FoldedValue {
        count: u64,
    },
}

impl Grouping {
    pub fn new(keys: Vec<Expression>, calls: Vec<Call>, paned: bool, faults: Faults) -> Result<Self> {
        let fields: Vec<KeyField> = keys.iter().map(|key| KeyField::ascending(key.data_type().clone())).collect();
        let pane = paned.then(|| KeyField::ascending(DataType::Int64));
        let record_codec = KeyCodec::new(pane.into_iter().chain(fields.iter().cloned()).collect())?;
        let (mut aggregates, mut folds) = (Vec::new(), Vec::new());
        for call in &calls {
            match &call.method {
                Method::State(aggregate) => aggregates.push(aggregate.clone()),
                Method::Fold { fold, .. } => folds.push(fold.clone()),
            }
        }
        if folds.len() > usize::from(u8::MAX) {
            return Err(Error::Function("a query can have at most 255 distinct counts and exact percentiles".into()));
        }
        Ok(Self { keys, calls, paned, key_codec: KeyCodec::new(fields)?, record_codec, aggregates, folds, faults })
    }

    pub(crate) fn aggregates(&self) -> &[Arc<dyn Aggregate>] {
        &self.aggregates
    }

    pub(crate) fn folds(&self) -> &[Arc<dyn Fold>] {
        &self.folds
    }

    #[inline]
    pub(crate) fn record<'a>(&self, value: &'a [u8]) -> Result<Record<'a>> {
        match value {
            _ if self.folds.is_empty() => Ok(Record::Group(value)),
            [GROUP, states @ ..] => Ok(Record::Group(states)),
            [FOLDED_VALUE, count @ ..] => Ok(Record::FoldedValue { count: read_varint(&mut &*count)? }),
            _ => Err(Error::ForeignPartial),
        }
    }

    /// Splits the key of a folded value, whose group's key is that long, into the fold's number and the value.
    pub(crate) fn folded_value<'a>(&self, key: &'a [u8], group_key: usize) -> Result<(usize, &'a [u8])> {
        match key.get(group_key..) {
            Some([fold, value @ ..]) if usize::from(*fold) < self.folds.len() => Ok((usize::from(*fold), value)),
            _ => Err(Error::ForeignPartial),
        }
    }

    /// Puts finished aggregates and folds back in the order of the calls, and counts their overflows.
    pub(crate) fn results(&self, aggregates: Vec<Finished>, folds: Vec<Finished>) -> Vec<ArrayRef> {
        let (mut aggregates, mut folds) = (aggregates.into_iter(), folds.into_iter());
        let results = self.calls.iter().filter_map(|call| {
            let finished = if matches!(call.method, Method::State(_)) { aggregates.next() } else { folds.next() }?;
            self.faults
                .note(Problem::Overflow, finished.overflows, || format!("{}; cast its argument to HUGEINT", call.text));
            Some(finished.values)
        });
        results.collect()
    }

    /// The aggregates of no rows at all, where there are no keys: a count of 0, a sum of NULL.
    pub(crate) fn of_nothing(&self) -> Result<Option<Train>> {
        if !self.keys.is_empty() {
            return Ok(None);
        }
        let aggregates = self.aggregates.iter().map(|aggregate| {
            let mut states = aggregate.states();
            states.resize(1);
            states.finish()
        });
        let folds = self.folds.iter().map(|fold| {
            let mut folder = fold.folder();
            folder.begin(0)?;
            folder.finish()
        });
        let (aggregates, folds) = (aggregates.collect::<Result<_, _>>()?, folds.collect::<Result<_, _>>()?);
        Ok(Some(Train::new(self.results(aggregates, folds), 1)))
    }

    /// Merges so many copies of some states, side by side, into others.
    pub(crate) fn add_copies(&self, into: &mut Option<Vec<u8>>, states: &[u8], copies: u64) -> Result<()> {
        add_copies(into, states, copies, &|mut mine, mut theirs, out| {
            Ok(self.aggregates.iter().try_for_each(|aggregate| aggregate.merge_encoded(&mut mine, &mut theirs, out))?)
        })
    }

    fn merge_values(&self, mine: &[u8], theirs: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match (self.record(mine)?, self.record(theirs)?) {
            (Record::Group(mut mine), Record::Group(mut theirs)) => {
                out.extend((!self.folds.is_empty()).then_some(GROUP));
                for aggregate in &self.aggregates {
                    aggregate.merge_encoded(&mut mine, &mut theirs, out)?;
                }
                for _ in &self.folds {
                    write_varint(read_varint(&mut mine)?.saturating_add(read_varint(&mut theirs)?), out);
                }
            }
            (Record::FoldedValue { count }, Record::FoldedValue { count: more }) => {
                out.push(FOLDED_VALUE);
                write_varint(count.saturating_add(more), out);
            }
            _ => return Err(Error::ForeignPartial),
        }
        Ok(())
    }
}

/// Merges so many copies of a value into another, by doubling.
fn add_copies(
    into: &mut Option<Vec<u8>>,
    value: &[u8],
    copies: u64,
    merge: &impl Fn(&[u8], &[u8], &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    match into {
        _ if copies.is_multiple_of(2) => {}
        None => *into = Some(value.to_vec()),
        Some(mine) => merge_in_place(mine, value, merge)?,
    }
    if copies < 2 {
        return Ok(());
    }
    let mut doubled = Vec::new();
    merge(value, value, &mut doubled)?;
    add_copies(into, &doubled, copies / 2, merge)
}

#[inline]
fn merge_in_place(
    into: &mut Vec<u8>,
    other: &[u8],
    merge: impl Fn(&[u8], &[u8], &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    // Most states are a few bytes, and this runs for every pair of equal keys: stay off the heap.
    let mut small = [0; 64];
    match small.get_mut(..into.len()) {
        Some(mine) => {
            mine.copy_from_slice(into);
            into.clear();
            merge(mine, other, into)
        }
        None => merge(&std::mem::take(into), other, into),
    }
}

impl Merge for Grouping {
    fn merge(&self, into: &mut Vec<u8>, other: &[u8]) -> Result<(), headwater_cbt::Error> {
        let merged = merge_in_place(into, other, |mine, theirs, out| self.merge_values(mine, theirs, out));
        merged.map_err(|error| headwater_cbt::Error::Merge(error.to_string()))
    }
}
