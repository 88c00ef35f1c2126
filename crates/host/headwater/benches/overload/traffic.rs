//! Lines written at a set rate.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::time::Duration;

use jiff::Timestamp;

use crate::agent::Agent;
use crate::{Result, SIDE_BY_SIDE, side_by_side};

/// A filter that passes every row, at a cost that dwarfs the scan's.
pub(crate) const COSTLY_COUNT: &str = "SELECT count(*) AS n FROM events [RANGE 1 SECOND SLIDE 1 SECOND]
    WHERE levenshtein(repeat(text, 4), repeat(reverse(text), 4)) >= 0";

/// In seconds since the epoch.
pub(crate) fn now() -> f64 {
    Timestamp::now().as_duration().as_secs_f64()
}

fn line(time: &str, number: u64) -> String {
    let mixed = number.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let (status, user) = ([200, 200, 200, 301, 404, 503][(mixed >> 20) as usize % 6], (mixed >> 40) % 1000);
    format!(
        "{{\"ts\":\"{time}\",\"status\":{status},\"user\":{user},\"text\":\"{mixed:016x}{:016x}\",\"path\":\"/item/{}\",\
         \"agent\":\"Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0\"}}\n",
        mixed.rotate_left(17),
        number % 9973
    )
}

/// What has been written to an agent's log.
pub(crate) struct Traffic {
    log: File,
    lines: u64,
    /// By the end of their window of one second.
    pub(crate) counts: BTreeMap<i64, u64>,
}

impl Traffic {
    const TICK: Duration = Duration::from_millis(20);

    pub(crate) fn new(agent: &Agent) -> Result<Self> {
        Ok(Self { log: File::options().append(true).open(agent.log())?, lines: 0, counts: BTreeMap::new() })
    }

    fn append(&mut self, lines: u64) -> Result {
        let time = Timestamp::now();
        let written = format!("{time:.3}");
        let text: String = (self.lines..self.lines + lines).map(|number| line(&written, number)).collect();
        self.lines += lines;
        *self.counts.entry(time.as_second() + 1).or_default() += lines;
        Ok(self.log.write_all(text.as_bytes())?)
    }

    /// Writes so many lines a second, until a second of the clock.
    pub(crate) fn write(&mut self, rate: f64, until: i64) -> Result {
        let (began, before) = (now(), self.lines);
        while now() < until as f64 {
            self.append(before + ((now() - began) * rate) as u64 - self.lines)?;
            std::thread::sleep(Self::TICK);
        }
        Ok(())
    }
}

/// The seconds of CPU that a whole agent takes for a row of [`COSTLY_COUNT`].
///
/// That is measured as the trials run: agents that share the machine and keep resting have cold caches. A virtual
/// machine's speed changes from one second to the next, so this takes about as long as a trial, and prints the spread.
pub(crate) fn cost_of_a_row(cores: f64) -> Result<f64> {
    const ROWS: u64 = 15_000;
    const ROUNDS: usize = 8;
    let costs = side_by_side(&[(); SIDE_BY_SIDE], |()| {
        let agent = Agent::start(&["--cpu", &cores.to_string()])?;
        agent.query(COSTLY_COUNT)?;
        Traffic::new(&agent)?.append(ROWS)?;
        let round = |_| {
            let before = agent.cpu()?;
            agent.query(COSTLY_COUNT)?;
            Ok((agent.cpu()? - before) / ROWS as f64)
        };
        (0..ROUNDS).map(round).collect::<Result<Vec<f64>>>()
    })?;
    let mut costs = costs.concat();
    costs.sort_by(f64::total_cmp);
    let mean = costs.iter().sum::<f64>() / costs.len() as f64;
    let [usual, least, most] = [mean, costs[0], costs[costs.len() - 1]].map(|cost| cost * 1e6);
    println!("A row costs a job {usual:.1} µs ({least:.1} to {most:.1}), and each agent has {cores} cores.\n");
    Ok(mean)
}
