//! What the windows of ten jobs on one stream take of their agent's memory, beside the longest alone.

use crate::Result;
use crate::agent::Agent;
use crate::traffic::{Traffic, now};

const RATE: f64 = 5_000.0;
/// In seconds.
const LONGEST: i64 = 20;
const SAMPLES: i64 = 5;
const MIB: f64 = (1 << 20) as f64;

pub(crate) fn run() -> Result {
    let agent = Agent::start(&["--cpu", "1"])?;
    let mut traffic = Traffic::new(&agent)?;
    let create = |tenths: i64| {
        let (range, columns) = (LONGEST * tenths / 10, ["sum(user), max(status)", "sum(user)", "max(status)"]);
        let columns = columns[(10 - tenths) as usize % columns.len()];
        let sql = format!("SELECT count(*) AS n, {columns} FROM events [RANGE {range} SECONDS]");
        agent.job(&format!("last_{range}"), "retain = '10m'", &sql)
    };
    let mut measure = |name: &str, filling: i64| -> Result<f64> {
        traffic.write(RATE, now() as i64 + filling)?;
        let mut most = 0f64;
        for _ in 0..SAMPLES {
            traffic.write(RATE, now() as i64 + 1)?;
            most = most.max(agent.metric("window_rows_bytes")?);
        }
        println!("| {name} | {:.2} |", most / MIB);
        Ok(most)
    };
    println!("| jobs | rows of windows (MiB) |\n| --- | --- |");
    let _longest = create(10)?;
    let one = measure("The longest", LONGEST + 2)?;
    let _others = (1..10).map(create).collect::<Result<Vec<_>>>()?;
    let ten = measure("All ten", LONGEST + 2)?;
    println!("\nTen jobs store {:.3} times what the longest does.", ten / one);
    Ok(())
}
