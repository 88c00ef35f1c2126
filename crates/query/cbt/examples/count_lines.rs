//! Counts the distinct lines of files, a thread for each file, and spills past a given number of MiB.
//!
//! `cargo run --release -p headwater-cbt --example count_lines -- 64 a.txt b.txt`

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use headwater_cbt::{Config, Error, LazyDisk, Memory, Store, Tree};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The bytes that are still free.
struct Budget(AtomicUsize);

impl Memory for Budget {
    fn take(&self, bytes: usize) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes)).is_ok()
    }

    fn give_back(&self, bytes: usize) {
        self.0.fetch_add(bytes, Relaxed);
    }
}

/// A count is a varint: seven bits to a byte, lowest first.
fn count(value: &[u8]) -> u64 {
    value.iter().rev().fold(0, |count, byte| count << 7 | u64::from(byte & 0x7f))
}

fn add(into: &mut Vec<u8>, other: &[u8]) -> Result<(), Error> {
    let mut sum = count(into) + count(other);
    into.clear();
    while sum >= 0x80 {
        into.push(sum as u8 | 0x80);
        sum >>= 7;
    }
    into.push(sum as u8);
    Ok(())
}

fn insert_lines(tree: &Tree, path: &str) -> Result<(), Failure> {
    let mut file = BufReader::with_capacity(64 << 10, File::open(path).map_err(|error| format!("{path}: {error}"))?);
    let mut inserter = tree.inserter();
    let mut unfinished = Vec::new();
    while let chunk @ [_, ..] = file.fill_buf()? {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            if unfinished.is_empty() {
                inserter.insert(&chunk[start..end], &[1])?;
            } else {
                unfinished.extend_from_slice(&chunk[start..end]);
                inserter.insert(&std::mem::take(&mut unfinished), &[1])?;
            }
            start = end + 1;
        }
        unfinished.extend_from_slice(&chunk[start..]);
        let len = chunk.len();
        file.consume(len);
    }
    if !unfinished.is_empty() {
        inserter.insert(&unfinished, &[1])?;
    }
    Ok(inserter.flush()?)
}

fn main() -> Result<(), Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (mebibytes, paths) =
        arguments.split_first().filter(|(_, paths)| !paths.is_empty()).ok_or("usage: MIB FILE...")?;
    let memory = mebibytes.parse::<usize>()?.saturating_mul(1 << 20);

    // A third of the memory is for the inserters, and the rest for compressed blocks.
    let config = Config::with_memory(memory / 3 / paths.len());
    let budget = Budget(memory.saturating_sub(paths.len() * config.working_memory()).into());
    let store = Store::new(Arc::new(budget), Some((Arc::new(LazyDisk::new(tempfile::tempfile)), 16 << 30)));
    let tree = Tree::new(config, store.clone(), Arc::new(add));

    let start = Instant::now();
    std::thread::scope(|scope| {
        let threads: Vec<_> = paths.iter().map(|path| scope.spawn(|| insert_lines(&tree, path))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| "a thread panicked")?)
    })?;
    println!("inserted in {:.2?}: {store:?}", start.elapsed());

    let (mut lines, mut distinct) = (0, 0u64);
    let mut cursor = tree.drain()?.into_cursor();
    while let Some((_, value)) = cursor.next()? {
        lines += count(value);
        distinct += 1;
    }
    println!("{lines} lines, {distinct} distinct, in {:.2?}", start.elapsed());
    Ok(())
}
