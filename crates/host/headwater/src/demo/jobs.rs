//! The demo as a client of its own fleet.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use headwater_model::{Failure, FrameHeader, Size};
use headwater_net::Credential;
use headwater_plan::{Catalog, Command, Query, Statement, parse_script};
use headwater_runtime::{Audience, Client, Ending, Limits, QueryOptions, Stop, spawn_planning};

use super::shop::Shop;
use crate::keygen::key_failure;

const JOBS: &str = include_str!("../../../../../examples/shop/jobs.sql");
/// How long the fleet may take to form.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(200);

pub(super) enum News {
    /// A window of the job at this place, or a revision of one.
    Frame(usize, FrameHeader, RecordBatch),
    Failed(Failure),
}

/// Creates the jobs once the fleet is whole, and follows them. Gives their names. The threads end with the process.
pub(super) fn start(shop: &Shop) -> Result<(Vec<String>, Receiver<News>), Failure> {
    let (addresses, key_file) = (shop.addresses.clone(), shop.key_file.clone());
    let (sender, news) = sync_channel(64);
    let jobs: Vec<_> = parse_script(JOBS)?.into_iter().filter_map(job_of).collect();
    let names = jobs.iter().map(|(name, _)| name.clone()).collect();
    in_background(sender, move |sender| {
        let limits = Limits { memory: Size(128 << 20), threads: 1, spill_folder: Default::default(), spill: Size(0) };
        let connect = || Client::new(&addresses.join(","), Credential::load(&key_file).map_err(key_failure)?, &limits);
        let client = connect()?;
        wait_for_hosts(&client, addresses.len())?;
        for (place, (name, command)) in jobs.into_iter().enumerate() {
            client.command(command, &Catalog::default())?;
            let follower = connect()?;
            in_background(sender.clone(), move |sender| follow(&follower, &name, place, sender))?;
        }
        Ok(())
    })?;
    Ok((names, news))
}

fn job_of(statement: Statement) -> Option<(String, Command)> {
    let Statement::Command(command) = statement else { return None };
    let Command::CreateJob { name, .. } = &command else { return None };
    Some((name.clone(), command))
}

fn in_background(
    sender: SyncSender<News>,
    work: impl FnOnce(&SyncSender<News>) -> Result<(), Failure> + Send + 'static,
) -> Result<(), Failure> {
    let run = move || work(&sender).unwrap_or_else(|failure| drop(sender.send(News::Failed(failure))));
    spawn_planning("demo", run).map(drop)
}

fn wait_for_hosts(client: &Client, hosts: usize) -> Result<(), Failure> {
    let (deadline, query) =
        (Instant::now() + PATIENCE, Query::parse("SELECT name FROM system.nodes WHERE state = 'up'")?);
    loop {
        let mut up = 0;
        let asked = ask(client, &query, QueryOptions::default(), |_, rows| {
            up += rows.num_rows();
            Ok(())
        });
        if up == hosts {
            return Ok(());
        }
        if Instant::now() > deadline {
            return asked.and(Err(Failure::trouble(format!("only {up} of the demo's {hosts} agents came up"))));
        }
        std::thread::sleep(RETRY);
    }
}

fn follow(client: &Client, job: &str, place: usize, sender: &SyncSender<News>) -> Result<(), Failure> {
    let options = QueryOptions { follows: true, by_window: true, ..Default::default() };
    ask(client, &Query::of_job(job), options, |header, rows| {
        sender.send(News::Frame(place, header.clone(), rows.clone())).map_err(|_| Stop::Closed)
    })
}

fn ask(
    client: &Client,
    query: &Query,
    options: QueryOptions,
    take: impl FnMut(&FrameHeader, &RecordBatch) -> Result<(), Stop>,
) -> Result<(), Failure> {
    client.run(query, &Catalog::default(), options, &mut Frames(take)).map(drop).or_else(Stop::unless_closed)
}

/// An audience for which the frames' headers are warning enough.
struct Frames<F>(F);

impl<F: FnMut(&FrameHeader, &RecordBatch) -> Result<(), Stop>> Audience for Frames<F> {
    fn frame(&mut self, header: &FrameHeader, rows: &RecordBatch) -> Result<(), Stop> {
        self.0(header, rows)
    }

    fn warn(&mut self, _: &Ending) {}

    fn takes_new_columns(&self) -> bool {
        true
    }
}
