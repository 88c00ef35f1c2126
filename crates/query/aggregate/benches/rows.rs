//! Rows a second through keys, tables and states, in batches of 4,096: `cargo bench -p headwater-aggregate`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, StringViewArray};
use arrow::datatypes::DataType;
use divan::Bencher;
use headwater_aggregate::{Function, GroupTable, KeyCodec, KeyField, Keys, Moment, build};
use xxhash_rust::xxh3::xxh3_64;

const ROWS: usize = 4096;
const KEYS: [&str; 6] = ["status", "time", "method", "path", "pane status", "pane path"];

fn main() {
    divan::main();
}

fn column(name: &str, batch: usize) -> ArrayRef {
    let noise = (batch * ROWS..(batch + 1) * ROWS).map(|row| xxh3_64(&row.to_le_bytes()) as usize);
    match name {
        "pane" => Arc::new(Int64Array::from_iter_values((0..ROWS as i64).map(|row| 28_000_000 + row / 3000))),
        "status" => Arc::new(Int64Array::from_iter_values(noise.map(|n| [200, 200, 200, 301, 304, 404, 500][n % 7]))),
        "time" => Arc::new(Int64Array::from_iter_values(noise.map(|n| (1 << 60) + (n >> 24) as i64))),
        "method" => Arc::new(StringViewArray::from_iter_values(noise.map(|n| ["GET", "POST", "DELETE"][n % 3]))),
        "path" => Arc::new(StringViewArray::from_iter_values(noise.map(|n| format!("/api/v1/items/{}", n % 20_000)))),
        "latency" => Arc::new(Float64Array::from_iter_values(noise.map(|n| ((n % 9973) as f64 / 1000.0).exp()))),
        _ => panic!("no column is called {name}"),
    }
}

fn batch(names: &str, batch: usize) -> (KeyCodec, Vec<ArrayRef>) {
    let columns: Vec<_> = names.split(' ').map(|name| column(name, batch)).collect();
    let fields = columns.iter().map(|column| KeyField::ascending(column.data_type().clone()));
    (KeyCodec::new(fields.collect()).unwrap(), columns)
}

#[divan::bench(args = KEYS)]
fn encode(bencher: Bencher, names: &str) {
    let ((codec, columns), mut keys) = (batch(names, 0), Keys::new());
    bencher.counter(ROWS).bench_local(|| codec.encode(&columns, ROWS, &mut keys).unwrap());
}

#[divan::bench(args = KEYS)]
fn decode(bencher: Bencher, names: &str) {
    let ((codec, columns), mut keys) = (batch(names, 0), Keys::new());
    codec.encode(&columns, ROWS, &mut keys).unwrap();
    let mut decoder = codec.decoder();
    bencher.counter(ROWS).bench_local(|| {
        for key in keys.iter() {
            decoder.push(key).unwrap();
        }
        decoder.finish().unwrap().len()
    });
}

#[divan::bench(args = KEYS)]
fn assign(bencher: Bencher, names: &str) {
    let batches: Vec<_> = (0..8).map(|index| batch(names, index)).collect();
    let (mut table, mut ids) = (GroupTable::new(batches[0].0.clone()), Vec::new());
    bencher.counter(8 * ROWS).bench_local(|| {
        table.clear();
        batches.iter().for_each(|(_, columns)| table.assign(columns, ROWS, &mut ids).unwrap());
    });
}

#[divan::bench(args = [
    "count status", "sum status", "sum latency", "max status", "max latency", "max path", "stddev latency",
    "distinct status", "distinct path", "percentile latency",
])]
fn update(bencher: Bencher, call: &str) {
    let (name, argument) = call.split_once(' ').unwrap();
    let batches: Vec<_> = (0..8).map(|index| [column(argument, index)]).collect();
    let types = [batches[0][0].data_type().clone()];
    let (function, result) = match name {
        "count" => (Function::Count, &DataType::Int64),
        "sum" => (Function::Sum, &types[0]),
        "max" => (Function::Max, &types[0]),
        "stddev" => (Function::Moment(Moment::StddevSamp), &types[0]),
        "distinct" => (Function::ApproxDistinct, &DataType::Int64),
        _ => (Function::ApproxPercentile { fraction: 0.99, descending: false }, &types[0]),
    };
    let ((codec, keys), mut groups) = (batch("status", 8), Vec::new());
    let mut table = GroupTable::new(codec);
    table.assign(&keys, ROWS, &mut groups).unwrap();
    let mut states = build(&function, &types, result).unwrap().states();
    states.resize(table.len());
    bencher.counter(8 * ROWS).bench_local(|| {
        batches.iter().for_each(|arguments| states.update(arguments, &groups, None).unwrap());
    });
}
