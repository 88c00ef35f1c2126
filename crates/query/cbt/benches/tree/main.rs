//! Prints Markdown tables of what the tree costs, on one thread. Name parts to run only those:
//!
//! `cargo bench -p headwater-cbt -- thesis maps codecs order blocks`

mod data;
mod trial;

use std::process::ExitCode;
use std::time::Duration;

use headwater_cbt::{Codec, Config};

use crate::data::Keys;
use crate::trial::{Trial, counting_tree, timed};

const PARTS: [(&str, fn()); 5] =
    [("thesis", thesis), ("maps", maps), ("codecs", codecs), ("order", order), ("blocks", blocks)];

const INSERTS: u64 = 2_000_000;

fn main() -> ExitCode {
    let named: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(unknown) = named.iter().find(|name| PARTS.iter().all(|(part, _)| part != name)) {
        eprintln!("there is no part {unknown:?}; the parts are {}", PARTS.map(|(part, _)| part).join(", "));
        return ExitCode::FAILURE;
    }
    for (part, run) in PARTS {
        if named.is_empty() || named.iter().any(|name| name == part) {
            run();
        }
    }
    ExitCode::SUCCESS
}

fn table(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}

fn ms(time: Duration) -> String {
    format!("{:.1}", time.as_secs_f64() * 1e3)
}

/// Section 6.1 of the thesis. Its flush is a finalize that does not empty the tree.
fn thesis() {
    let keys = Keys::uniform(1_000_000);
    let keys: Vec<&[u8]> = keys.iter().collect();
    let buffers = [
        ("30 KB", Config { root_buffer: 30_000, node_buffer: 30_000, ..Config::with_memory(Config::MIN_MEMORY) }),
        ("30 MB", Config { root_buffer: 30_000_000, node_buffer: 30_000_000, ..Config::default() }),
    ];
    // The time that each stretch of inserts took, and the flush after it.
    let run = |config: Config, keys: &[&[u8]], stretch: usize| -> Vec<(Duration, Duration)> {
        let tree = counting_tree(config);
        let mut inserter = tree.inserter();
        let times = keys.chunks(stretch).map(|keys| {
            let inserting = timed(|| keys.iter().for_each(|key| inserter.insert(key, &[1]).unwrap())).1;
            (inserting, timed(|| inserter.flush().and_then(|()| tree.finalize()).unwrap()).1)
        });
        times.collect()
    };
    let columns = [
        "buffers",
        "records",
        "inserts",
        "one flush at the end",
        "inserts between flushes",
        "last flush",
        "all flushes",
    ];
    table("A million inserts, without and with a flush every 50,000 (ms)", &columns);
    for (name, config) in buffers {
        let periodic = run(config, &keys, 50_000);
        for records in [50_000, 250_000, 500_000, 750_000, 1_000_000] {
            let (inserting, flushing) = run(config, &keys[..records], records)[0];
            let so_far = &periodic[..records / 50_000];
            let between = so_far.iter().map(|times| times.0).sum();
            let all = so_far.iter().map(|times| times.1).sum();
            let times = [inserting, flushing, between, so_far[so_far.len() - 1].1, all].map(ms).join(" | ");
            println!("| {name} | {records} | {times} |");
        }
    }
}

fn trials(title: &str, varied: &str) {
    let columns =
        ["keys", "distinct", varied, "million inserts a second", "read (ms)", "peak bytes a key", "result bytes a key"];
    table(title, &columns);
}

fn row(keys: &Keys, variant: &str, trial: Trial) {
    let rate = keys.len() as f64 / trial.inserting.as_secs_f64() / 1e6;
    let [peak, result] = [trial.peak, trial.result].map(|bytes| bytes as f64 / trial.distinct as f64);
    let (name, distinct, reading) = (keys.name, trial.distinct, ms(trial.reading));
    println!("| {name} | {distinct} | {variant} | {rate:.1} | {reading} | {peak:.1} | {result:.2} |");
}

fn maps() {
    trials("Two million inserts, beside maps from `Box<[u8]>` to `u64`", "structure");
    for keys in [Keys::uniform, Keys::zipf, Keys::words, Keys::digests, Keys::prefixed, Keys::sorted] {
        let keys = keys(INSERTS);
        row(&keys, "tree, 12 MiB", Trial::tree(&keys, Config::default()));
        row(&keys, "tree, 1 MiB", Trial::tree(&keys, Config::with_memory(1 << 20)));
        row(&keys, "hashbrown", Trial::hash_map(&keys));
        row(&keys, "BTreeMap", Trial::btree_map(&keys));
    }
}

fn codecs() {
    trials("Two million inserts, by codec", "codec");
    for keys in [Keys::uniform, Keys::zipf, Keys::words, Keys::digests].map(|keys| keys(INSERTS)) {
        for (name, codec) in
            [("none", Codec::None), ("Snappy", Codec::Snappy), ("zstd 1", Codec::Zstd(1)), ("zstd 3", Codec::Zstd(3))]
        {
            row(&keys, name, Trial::tree(&keys, Config { codec, ..Config::default() }));
        }
    }
}

fn order() {
    trials("Two million inserts, by order (the time to hash is left out)", "order");
    for keys in [Keys::uniform, Keys::zipf, Keys::words].map(|keys| keys(INSERTS)) {
        let hashed = keys.in_hash_order();
        row(&keys, "key, zstd 1", Trial::tree(&keys, Config::default()));
        row(&keys, "32-bit hash, zstd 1", Trial::tree(&hashed, Config::default()));
        row(&keys, "32-bit hash, Snappy", Trial::tree(&hashed, Config { codec: Codec::Snappy, ..Config::default() }));
    }
}

fn blocks() {
    trials("Two million inserts, by block size", "KiB");
    for keys in [Keys::uniform, Keys::digests].map(|keys| keys(INSERTS)) {
        for kibibytes in [2, 8, 16, 32, 64] {
            let config = Config { block_size: kibibytes << 10, ..Config::default() };
            row(&keys, &kibibytes.to_string(), Trial::tree(&keys, config));
        }
    }
}
