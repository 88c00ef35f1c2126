//! A real agent on loopback, with one stream, and its clients.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use headwater_model::lock;
use serde_json::Value;
use tempfile::TempDir;

use crate::Result;
use crate::traffic::now;

const TOKEN: &str = "only-for-this-benchmark";

/// A process that is killed when dropped.
pub(crate) struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

pub(crate) struct Agent {
    process: Process,
    address: String,
    http: String,
    folder: TempDir,
}

/// A frame, as a client saw it first. Times are in seconds.
#[derive(Clone, Copy)]
pub(crate) struct Seen {
    pub(crate) latency: f64,
    pub(crate) is_shed: bool,
    /// The sum of its rows' `n`.
    pub(crate) count: u64,
}

/// A followed query, and its frames by the second at which their windows end.
pub(crate) struct Follower {
    frames: Arc<Mutex<BTreeMap<i64, Seen>>>,
    _process: Process,
}

impl Follower {
    pub(crate) fn frames(&self) -> BTreeMap<i64, Seen> {
        lock(&self.frames).clone()
    }
}

fn headwater(folder: &TempDir, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_headwater"));
    command.args(arguments).current_dir(folder.path()).env("HEADWATER_KEY_FILE", "key");
    command
}

/// What `look` finds within half a minute.
pub(crate) fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> Result<T> {
    let found = (0..600).find_map(|_| look().or_else(|| (std::thread::sleep(Duration::from_millis(50)), None).1));
    Ok(found.ok_or(format!("never came: {what}"))?)
}

impl Agent {
    /// Its stream `events` is the JSON in [`Agent::log`].
    pub(crate) fn start(flags: &[&str]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let stream = "CREATE STREAM events (ts TIMESTAMP, status BIGINT, user BIGINT, text TEXT)
            WITH (path = 'events.jsonl', format = 'json', lateness = '250ms')";
        for (name, text) in [("streams.sql", stream), ("events.jsonl", ""), ("token", TOKEN)] {
            fs::write(folder.path().join(name), text)?;
        }
        headwater(&folder, &["keygen", "key"]).output()?;
        let mut command = headwater(&folder, &["agent", "--streams", "streams.sql", "--data-dir", "data"]);
        command.args(["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--token-file", "token"]).args(flags);
        let process = Process(command.stderr(File::create(folder.path().join("said"))?).spawn()?);
        let [address, http] = eventually("an agent's addresses", || {
            let said = fs::read_to_string(folder.path().join("said")).ok()?;
            let ports =
                said.split("127.0.0.1:").skip(1).filter_map(|rest| rest.split(|it: char| !it.is_numeric()).next());
            ports.take(2).map(|port| format!("127.0.0.1:{port}")).collect::<Vec<_>>().try_into().ok()
        })?;
        Ok(Self { process, address, http, folder })
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.folder.path().join("events.jsonl")
    }

    pub(crate) fn query(&self, sql: &str) -> Result {
        let output = headwater(&self.folder, &["query", "--agent", &self.address, sql]).output()?;
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }

    pub(crate) fn follow(&self, sql: &str) -> Result<Follower> {
        let arguments = ["query", "--agent", &self.address, "--follow", "--output", "frames", sql];
        let mut process =
            Process(headwater(&self.folder, &arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let (lines, frames) = (BufReader::new(process.0.stdout.take().ok_or("no output")?).lines(), Arc::default());
        let shared: Arc<Mutex<BTreeMap<i64, Seen>>> = Arc::clone(&frames);
        std::thread::spawn(move || {
            for (end, seen) in lines.map_while(|line| frame(&line.ok()?)) {
                lock(&shared).entry(end).or_insert(seen);
            }
        });
        Ok(Follower { frames, _process: process })
    }

    /// Creates a job, and follows it from its first frame.
    pub(crate) fn job(&self, name: &str, options: &str, sql: &str) -> Result<Follower> {
        // With a long deadline, a window's first frame is also its last.
        self.query(&format!("CREATE JOB {name} WITH (deadline = '5m', {options}) AS {sql}"))?;
        let follower = self.follow(&format!("SELECT * FROM {name}"))?;
        eventually("a job's first frame", || follower.frames().pop_first())?;
        Ok(follower)
    }

    /// The seconds of CPU that the whole process has used.
    pub(crate) fn cpu(&self) -> Result<f64> {
        let mut nanos = 0.0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.process.0.id()))? {
            let figures = fs::read_to_string(thread?.path().join("schedstat")).unwrap_or_default();
            nanos += figures.split(' ').next().and_then(|figure| figure.parse().ok()).unwrap_or(0.0);
        }
        Ok(nanos / 1e9)
    }

    /// The seconds of CPU that the worker threads have used for one purpose.
    pub(crate) fn work(&self, purpose: &str) -> Result<f64> {
        self.metric(&format!("work_seconds_total{{for=\"{purpose}\"}}"))
    }

    pub(crate) fn metric(&self, series: &str) -> Result<f64> {
        let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let request = client.get(format!("http://{}/metrics", self.http));
        let metrics = request.header("Authorization", format!("Bearer {TOKEN}")).call()?.body_mut().read_to_string()?;
        let name = format!("headwater_{series} ");
        let figure = metrics.lines().find_map(|line| line.strip_prefix(&name)).ok_or("no such metric")?;
        Ok(figure.parse()?)
    }
}

fn frame(line: &str) -> Option<(i64, Seen)> {
    let frame: Value = serde_json::from_str(line).ok()?;
    let end = frame["time"].as_str()?.parse::<jiff::Timestamp>().ok()?.as_second();
    let count = frame["rows"].as_array()?.iter().filter_map(|row| row["n"].as_u64()).sum();
    Some((end, Seen { latency: now() - end as f64, is_shed: frame["shed"] == true, count }))
}
