//! What ten jobs that slide every ten seconds cost an agent.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use crate::fleet::{Agent, Fleet};
use crate::jobs::{JOBS, RANGE};
use crate::writer::Writer;
use crate::{Result, now, percentile, print_head, sleep_until};

const SIZE: usize = 32;
const SLIDE: f64 = 10.0;
const BUSY: f64 = 10_000.0;
/// Until every job has given a frame or two.
const WARM_UP: Duration = Duration::from_secs(25);
const COLUMNS: [&str; 4] = ["agent", "CPU (% of a core)", "peak resident (MiB)", "of which its own, at the end (MiB)"];

/// The last three of [`COLUMNS`], for each agent.
fn measure(agents: &[Agent], seconds: usize) -> Result<Vec<[f64; 3]>> {
    sleep(WARM_UP);
    let before = agents.iter().map(|agent| agent.process.cpu()).collect::<Result<Vec<_>>>()?;
    sleep(Duration::from_secs(seconds as u64));
    let figures = |(Agent { process, .. }, before): (&Agent, f64)| {
        Ok([(process.cpu()? - before) * 100.0 / seconds as f64, process.memory("VmHWM")?, process.memory("RssAnon")?])
    };
    agents.iter().zip(before).map(figures).collect()
}

fn print_row(name: &str, [cpu, resident, own]: [f64; 3]) {
    println!("| {name} | {cpu:.2} | {resident:.1} | {own:.1} |");
}

pub(crate) fn idle(seconds: usize) -> Result {
    let fleet = Fleet::start(SIZE, &[])?;
    fleet.create_jobs(JOBS.len(), "", SLIDE)?;
    let figures = measure(&fleet.agents, seconds)?;
    print_head(&COLUMNS);
    for (name, percent) in [("the median", 50), ("the highest", 100)] {
        print_row(name, [0, 1, 2].map(|column| percentile(percent, figures.iter().map(|agent| agent[column]))));
    }
    fleet.check_jobs()
}

/// One of the fleet's logs is busy.
pub(crate) fn following(seconds: usize) -> Result {
    let fleet = Fleet::start(SIZE, &[])?;
    fleet.create_jobs(JOBS.len(), "", SLIDE)?;
    let writer = Writer::start(&fleet.agents[..1], BUSY);
    let figures = measure(&fleet.agents[..1], seconds)?;
    print_head(&COLUMNS);
    print_row("the busy one", figures[0]);
    check(&fleet, &writer)
}

fn check(fleet: &Fleet, writer: &Writer) -> Result {
    writer.check(&fleet.agents[0].follow(JOBS[0].0)?.find(|frame| frame.is_complete)?, RANGE)?;
    fleet.check_jobs()
}

/// In a fleet of three, the busy agent is the master or an heir of every job.
///
/// Frames pile up until they are `retain` old, so that is short. Seals pile up until each checkpoint, so the figures
/// are the highest in each sixth of the time.
pub(crate) fn soak(seconds: usize) -> Result {
    let fleet = Fleet::start(3, &[])?;
    fleet.create_jobs(JOBS.len(), "WITH (retain = '5m')", SLIDE)?;
    let (writer, Agent { process, folder, .. }) = (Writer::start(&fleet.agents[..1], BUSY), &fleet.agents[0]);
    let (began, sixth) = (now(), seconds.div_ceil(6));
    print_head(&[
        "until (minutes)",
        "CPU (% of a core)",
        "resident (MiB)",
        "its own (MiB)",
        "open files",
        "disk (KiB)",
    ]);
    for part in 0..6 {
        let (before, mut highest) = (process.cpu()?, [0.0; 4]);
        for second in part * sixth..(part + 1) * sixth {
            sleep_until(began + second as f64 + 1.0);
            let (files, disk) = (process.open_files()? as f64, disk_space(&folder.join("data")) as f64 / 1024.0);
            let figures = [process.memory("VmRSS")?, process.memory("RssAnon")?, files, disk];
            highest = std::array::from_fn(|place| figures[place].max(highest[place]));
        }
        let (minutes, cpu) = ((now() - began) / 60.0, (process.cpu()? - before) * 100.0 / sixth as f64);
        let [resident, own, files, disk] = highest;
        println!("| {minutes:.0} | {cpu:.2} | {resident:.1} | {own:.1} | {files} | {disk:.0} |");
    }
    check(&fleet, &writer)
}

/// In whole blocks, as `du` counts. A file that goes meanwhile takes none.
fn disk_space(path: &Path) -> u64 {
    let within: u64 = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| disk_space(&entry.path())).sum();
    // Each of a file's names has its share.
    within + path.metadata().map_or(0, |file| file.blocks() * 512 / if file.is_dir() { 1 } else { file.nlink().max(1) })
}
