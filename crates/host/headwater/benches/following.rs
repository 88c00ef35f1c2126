//! Measures the real program on input that grows or is large: `cargo bench -p headwater [-- latency idle since]`.
//!
//! `since` writes 10 GB under `TMPDIR`.

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
type Part = fn(&Path) -> Result;

fn main() -> Result {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, Part); 3] = [("latency", latency), ("idle", idle), ("since", since)];
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            part(tempfile::tempdir()?.path())?;
        }
    }
    Ok(())
}

/// A query that is killed when dropped.
struct Query(Child);

impl Query {
    fn start(sql: &str, flags: &[&str]) -> Result<(Self, impl Iterator<Item = std::io::Result<String>> + use<>)> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_headwater"));
        let mut child = command.args(["query", sql]).args(flags).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().ok_or("no output")?).lines();
        Ok((Self(child), lines))
    }

    fn cpu_time(&self) -> Result<Duration> {
        let mut nanos = 0;
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.0.id()))? {
            let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            nanos += figures.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
        Ok(Duration::from_nanos(nanos))
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

fn line(time: Timestamp, number: u64) -> String {
    let (status, agent) =
        (if number.is_multiple_of(50) { 503 } else { 200 }, "Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0");
    format!(
        "{{\"ts\":\"{time:.3}\",\"n\":{number},\"status\":{status},\"path\":\"/item/{}\",\"agent\":\"{agent}\"}}\n",
        number % 9973
    )
}

/// From just before a line is written to when it has been read from a followed filter's output.
fn latency(folder: &Path) -> Result {
    const LINES: u64 = 2_000;
    let path = folder.join("app.log");
    let mut log = File::create(&path)?;
    log.write_all(line(Timestamp::now(), 0).as_bytes())?;
    let sql = format!("SELECT n, path FROM '{}' WHERE status >= 200", path.display());
    let (_query, mut output) = Query::start(&sql, &["--follow", "--since", "start"])?;
    output.next().ok_or("the query ended")??;
    let mut delays = Vec::new();
    for number in 1..=LINES {
        // Uneven pauses, a few of them long, so that lines meet a reader in every state of rest.
        sleep(Duration::from_micros(if number.is_multiple_of(50) { 300_000 } else { number * 7919 % 10_000 }));
        let written = Instant::now();
        log.write_all(line(Timestamp::now(), number).as_bytes())?;
        output.next().ok_or("the query ended")??;
        delays.push(written.elapsed());
    }
    delays.sort();
    let at = |percent: usize| delays[(delays.len() - 1) * percent / 100];
    println!("latency: {LINES} lines, median {:.2?}, 99th percentile {:.2?}, greatest {:.2?}", at(50), at(99), at(100));
    Ok(())
}

/// The share of a core that following 10,000 files takes while none of them changes.
fn idle(folder: &Path) -> Result {
    const FILES: u64 = 10_000;
    const WATCHED: Duration = Duration::from_secs(30);
    for number in 0..FILES {
        std::fs::write(folder.join(format!("{number}.log")), line(Timestamp::now(), number))?;
    }
    let (query, mut output) = Query::start(&format!("SELECT n FROM '{}/*.log'", folder.display()), &["--follow"])?;
    sleep(Duration::from_secs(10));
    let before = query.cpu_time()?;
    sleep(WATCHED);
    let share = (query.cpu_time()? - before).div_duration_f64(WATCHED);
    let written = Instant::now();
    File::options().append(true).open(folder.join("4711.log"))?.write_all(line(Timestamp::now(), 1).as_bytes())?;
    output.next().ok_or("the query ended")??;
    println!(
        "idle: {FILES} files take {:.2}% of a core; a line in one came after {:.2?}",
        100.0 * share,
        written.elapsed()
    );
    Ok(())
}

/// The last five minutes of a day's log.
fn since(folder: &Path) -> Result {
    const LINES: u64 = 76_000_000;
    const DAY: SignedDuration = SignedDuration::from_hours(24);
    let path = folder.join("day.log");
    let mut log = BufWriter::with_capacity(1 << 20, File::create(&path)?);
    // Writing takes a while, so the log ends a little ahead: there are always five minutes to read, or more.
    let start = Timestamp::now() - DAY + SignedDuration::from_mins(3);
    for number in 0..LINES {
        log.write_all(line(start + DAY.mul_f64(number as f64 / LINES as f64), number).as_bytes())?;
    }
    let log = log.into_inner()?;
    log.sync_all()?;
    let gigabytes = log.metadata()?.len() as f64 / 1e9;
    for cache in ["not in the page cache", "again"] {
        if cache != "again" {
            rustix::fs::fadvise(&log, 0, None, rustix::fs::Advice::DontNeed)?;
        }
        let started = Instant::now();
        let (_query, mut output) =
            Query::start(&format!("SELECT count(*) AS rows FROM '{}'", path.display()), &["--since", "5m"])?;
        let answer = output.next().ok_or("no answer")??;
        println!("since: 5m of {gigabytes:.1} GB, {cache}: {answer} in {:.0?}", started.elapsed());
    }
    Ok(())
}
