//! Writes requests to agents' logs, at a set rate.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use headwater_model::lock;
use jiff::Timestamp;

use crate::Result;
use crate::client::Frame;
use crate::fleet::Agent;
use crate::lines::Lines;

const TICK: Duration = Duration::from_millis(10);
/// A log of this size is renamed, over the one before it.
const ROTATE_AT: u64 = 128 << 20;

/// How many lines there were in each second.
type Counts = Mutex<BTreeMap<i64, u64>>;

/// It writes until it is dropped.
pub(crate) struct Writer(Arc<Counts>);

impl Writer {
    /// `rate` is each agent's lines in a second.
    pub(crate) fn start(agents: &[Agent], rate: f64) -> Self {
        let (paths, counts) = (agents.iter().map(|agent| agent.log("requests")).collect(), Arc::default());
        let shared = Arc::downgrade(&counts);
        std::thread::spawn(move || write(paths, rate, &shared));
        Self(counts)
    }

    /// Fails unless a frame counts the lines that were written in its window, which is so many whole seconds long.
    pub(crate) fn check(&self, frame: &Frame, range: i64) -> Result {
        let (counts, end) = (lock(&self.0), frame.end as i64);
        match counts.range(end - range..end).map(|(_, count)| count).sum::<u64>() {
            written if written == frame.count() && written > 0 => Ok(()),
            written => Err(format!("a frame counts {} of {written} lines", frame.count()).into()),
        }
    }
}

fn write(paths: Vec<PathBuf>, rate: f64, counts: &Weak<Counts>) -> Result {
    let open = |path: &PathBuf| File::options().create(true).append(true).open(path);
    let mut files = paths.iter().map(open).collect::<std::io::Result<Vec<_>>>()?;
    let (began, mut lines, mut written) = (Instant::now(), Lines::new(0), 0);
    while let Some(counts) = counts.upgrade() {
        let due = (began.elapsed().as_secs_f64() * rate) as u64 - written;
        for (file, path) in files.iter_mut().zip(&paths).filter(|_| due > 0) {
            let time = Timestamp::now();
            (0..due).try_for_each(|_| lines.json(time))?;
            file.write_all(lines.text.as_bytes())?;
            lines.text.clear();
            *lock(&counts).entry(time.as_second()).or_default() += due;
            if file.metadata()?.len() >= ROTATE_AT {
                fs::rename(path, path.with_extension("1"))?;
                *file = open(path)?;
            }
        }
        written += due;
        std::thread::sleep(TICK);
    }
    Ok(())
}
