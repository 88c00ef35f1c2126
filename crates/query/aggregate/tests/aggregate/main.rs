//! Keys, states and folds, each against a model that shares no code with it.

mod damage;
mod folds;
mod golden;
mod keys;
mod laws;
mod model;
mod random;
mod results;
mod sketches;
mod tables;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use headwater_aggregate::{Aggregate, Finished, KeyCodec, KeyField, Keys};

fn array(values: impl Array + 'static) -> ArrayRef {
    Arc::new(values)
}

fn ascending(columns: &[ArrayRef]) -> KeyCodec {
    KeyCodec::new(columns.iter().map(|column| KeyField::ascending(column.data_type().clone())).collect()).unwrap()
}

fn keys_of(codec: &KeyCodec, columns: &[ArrayRef]) -> Keys {
    let mut keys = Keys::new();
    codec.encode(columns, columns[0].len(), &mut keys).unwrap();
    keys
}

/// The encoded state of all the rows as one group.
fn state_of(aggregate: &dyn Aggregate, columns: &[ArrayRef]) -> Vec<u8> {
    let (mut states, mut bytes) = (aggregate.states(), Vec::new());
    states.resize(1);
    states.update(columns, &vec![0; columns[0].len()], None).unwrap();
    states.write(0, &mut bytes);
    bytes
}

fn merged(aggregate: &dyn Aggregate, mut a: &[u8], mut b: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    aggregate.merge_encoded(&mut a, &mut b, &mut bytes).unwrap();
    assert!(a.is_empty() && b.is_empty());
    bytes
}

/// The results of states that lie end to end.
fn finished(aggregate: &dyn Aggregate, mut bytes: &[u8]) -> Finished {
    let mut states = aggregate.states();
    while !bytes.is_empty() {
        states.push_encoded(&mut bytes).unwrap();
    }
    states.finish().unwrap()
}
