//! Punctuations. Their values are encoded as keys are, so that comparing bytes compares values.

use std::ops::{Bound, RangeBounds};

use arrow::datatypes::DataType;
use headwater_aggregate::{KeyCodec, KeyField};
use serde::{Deserialize, Serialize};

use super::Bytes;
use crate::{Expression, Result};

/// Says that no change is still to come whose row matches all of these patterns. Other columns match anything.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) time: i64,
    pub(crate) patterns: Vec<(usize, Pattern)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Pattern {
    Constant(Bytes),
    /// In order, and without repeats. An empty one matches nothing.
    List(Vec<Bytes>),
    Range(Bound<Bytes>, Bound<Bytes>),
}

fn value(bound: &Bound<Bytes>) -> Option<&[u8]> {
    if let Bound::Included(value) | Bound::Excluded(value) = bound { Some(value) } else { None }
}

impl Pattern {
    pub(crate) fn matches(&self, value: &[u8]) -> bool {
        match self {
            Self::Constant(constant) => **constant == *value,
            Self::List(values) => values.binary_search_by(|listed| (**listed).cmp(value)).is_ok(),
            Self::Range(low, high) => RangeBounds::<[u8]>::contains(
                &(low.as_ref().map(|low| &**low), high.as_ref().map(|high| &**high)),
                value,
            ),
        }
    }

    /// Closed spans that hold all that it matches.
    pub(super) fn spans(&self) -> Vec<[Option<&[u8]>; 2]> {
        match self {
            Self::Constant(constant) => vec![[Some(constant); 2]],
            Self::List(values) => values.iter().map(|value| [Some(&**value); 2]).collect(),
            Self::Range(low, high) => vec![[value(low), value(high)]],
        }
    }

    /// It may say no where the answer is yes.
    fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Range(low, high), Self::Range(other_low, other_high)) if low == other_low && high != other_high => {
                value(high).is_none_or(|high| value(other_high).is_some_and(|other| other < high))
            }
            _ => self == other,
        }
    }
}

impl Mark {
    /// The same promise about rows that these expressions make, if they keep every column that it names.
    pub(crate) fn projected(self, expressions: &[Expression]) -> Vec<Self> {
        let places =
            |column| (0..expressions.len()).filter(move |&place| expressions[place].as_column() == Some(column));
        // A column that is repeated can be a key under either name.
        let copies = self.patterns.iter().map(|&(column, _)| places(column).count()).max().unwrap_or(1);
        let copy = |copy: usize| {
            let placed = self
                .patterns
                .iter()
                .map(|(column, pattern)| Some((places(*column).take(copy + 1).last()?, pattern.clone())));
            Some(Self { time: self.time, patterns: placed.collect::<Option<_>>()? })
        };
        (0..copies).filter_map(copy).collect()
    }

    /// What it says of a key, if it names no other columns.
    pub(crate) fn on(&self, keys: &[Expression]) -> Option<KeyPatterns> {
        let is_key = |column| keys.iter().any(|key| key.as_column() == Some(column));
        let pattern = |key: &Expression| self.patterns.iter().find(|(column, _)| key.as_column() == Some(*column));
        let patterns = || keys.iter().map(|key| pattern(key).map(|(_, pattern)| pattern.clone())).collect();
        // A join's key can have a column twice. With two patterns for it, neither holds alone.
        let is_sole =
            |(column, own): &(usize, Pattern)| self.patterns.iter().all(|(it, other)| it != column || other == own);
        self.patterns.iter().all(|pattern| is_key(pattern.0) && is_sole(pattern)).then(|| KeyPatterns(patterns()))
    }
}

/// A punctuation's pattern for each column of a key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeyPatterns(pub(crate) Vec<Option<Pattern>>);

impl KeyPatterns {
    /// The one key that it covers, if it is that narrow.
    pub(crate) fn whole_key(&self) -> Option<Vec<u8>> {
        self.0.iter().try_fold(Vec::new(), |mut key, pattern| {
            let Some(Pattern::Constant(value)) = pattern else { return None };
            key.extend_from_slice(value);
            Some(key)
        })
    }

    pub(crate) fn covers(&self, key: &[u8], splitter: &Splitter) -> bool {
        self.0
            .iter()
            .zip(splitter.columns(key))
            .all(|(pattern, value)| pattern.as_ref().is_none_or(|it| it.matches(value)))
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        let includes = |(mine, theirs): (&Option<Pattern>, &Option<Pattern>)| {
            mine.as_ref().is_none_or(|mine| theirs.as_ref().is_some_and(|theirs| mine.includes(theirs)))
        };
        self.0.iter().zip(&other.0).all(includes)
    }

    /// As a punctuation of rows that begin with the key.
    pub(crate) fn into_mark(self, time: i64) -> Mark {
        Mark {
            time,
            patterns: self.0.into_iter().enumerate().filter_map(|(column, pattern)| Some((column, pattern?))).collect(),
        }
    }
}

/// Takes an encoded key apart.
#[derive(Clone)]
pub(crate) struct Splitter(Vec<KeyCodec>);

pub(crate) fn column_codec(data_type: &DataType) -> Result<KeyCodec> {
    Ok(KeyCodec::new(vec![KeyField::ascending(data_type.clone())])?)
}

impl Splitter {
    pub(crate) fn new(codec: &KeyCodec) -> Result<Self> {
        codec.fields().iter().map(|field| column_codec(&field.data_type)).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn columns<'k>(&self, mut key: &'k [u8]) -> impl Iterator<Item = &'k [u8]> {
        self.0.iter().map_while(move |codec| key.split_off(..codec.width(key).ok()?))
    }

    /// The punctuation of one key, whose parts are these columns.
    pub(crate) fn mark(&self, key: &[u8], columns: impl IntoIterator<Item = usize>, time: i64) -> Mark {
        let constants = self.columns(key).map(|value| Pattern::Constant(value.into()));
        Mark { time, patterns: columns.into_iter().zip(constants).collect() }
    }
}
