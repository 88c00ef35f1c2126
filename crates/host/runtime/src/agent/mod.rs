//! A member of a fleet, as a process: one thread for the network and the node, a pool for the work, and a supervisor.

mod address;
mod bundle;
mod calls;
mod conversation;
mod data_folder;
mod disk;
mod driver;
mod handle;
mod keepsake;
mod outlets;
mod parcels;
mod pool;
mod shared_map;
mod signals;
mod streams;
mod streams_file;
mod supervisor;
mod traffic;
mod vitals;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use headwater_model::{Failure, Size};
use headwater_net::{Endpoint, Secret};
use headwater_node::{CpuOptions, Node};
use headwater_rollup::{Config, Instant};
use tokio::sync::mpsc;

pub(crate) use self::conversation::Conversation;
use self::data_folder::{DataFolder, Shares};
use self::driver::{Driver, Input};
pub use self::handle::AgentHandle;
use self::keepsake::Keepsake;
pub use self::outlets::Outlets;
use self::signals::Signals;
use self::streams::Streams;
pub use self::streams_file::read_streams;
use self::supervisor::Supervisor;
use self::vitals::Vitals;
use crate::Limits;
use crate::system::{event_loop, now, resolve_one, spawn_planning};

/// What the network holds apart from transfers and calls, which reserve their own.
const NETWORK_MEMORY: usize = 8 << 20;
const INBOX: usize = 256;

pub struct AgentOptions {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub listen: String,
    pub advertise: Option<String>,
    pub join: Vec<String>,
    pub forget_after: Duration,
    pub fan_in: usize,
    /// What `key_file` holds now. That and `streams_file` are read again on SIGHUP.
    pub secret: Secret,
    pub key_file: PathBuf,
    pub streams_file: Option<PathBuf>,
    pub data_folder: Option<PathBuf>,
    /// The most that the data folder holds, spill included.
    pub data_limit: Size,
    pub memory: Size,
    pub spill: Size,
    pub cpu: CpuOptions,
}

/// Runs until SIGTERM or SIGINT, and then leaves the fleet.
///
/// `start` is called once the node runs, to start services beside it. What it returns is dropped before the node stops.
pub fn run_agent<S>(
    options: AgentOptions,
    start: impl FnOnce(&AgentHandle) -> Result<S, Failure>,
) -> Result<(), Failure> {
    let signals = Signals::new()?;
    let catalog = options.streams_file.as_deref().map(read_streams).transpose()?.unwrap_or_default();
    let shares = Shares::new(options.data_limit, options.spill);
    let resources = limits(&options, shares).resources(NETWORK_MEMORY)?;
    let folder = options.data_folder.as_deref();
    let _claim = folder.map(|folder| DataFolder::claim(folder, &options.name)).transpose()?;
    let streams = Streams::none(shares).succeeded_by(catalog, folder, &resources.budget)?;
    let seeds = address::seeds(&options.join)?;

    let network = event_loop()?;
    let listen = resolve_one(&options.listen).map_err(|failure| failure.within("--listen"))?;
    let (endpoint, events) =
        network.block_on(async { Endpoint::bind(listen, &options.secret) }).map_err(Failure::trouble)?;
    let address = match &options.advertise {
        Some(address) => resolve_one(address).map_err(|failure| failure.within("--advertise"))?,
        None => address::reachable(endpoint.local_addr(), &seeds)?,
    };
    tracing::info!(name = options.name, %address, fleet = options.secret.fingerprint(), "listening");

    let (inputs, inbox) = mpsc::channel(INBOX);
    let agent = AgentHandle::new(&options, resources, streams, inputs, network.handle().clone());
    agent.0.has_joined.store(seeds.iter().all(|&seed| seed == address) && seeds.len() >= options.join.len(), Relaxed);
    let config = Config {
        name: options.name,
        address,
        labels: options.labels,
        version: env!("CARGO_PKG_VERSION").into(),
        incarnation: now().0 as u64,
        fan_in: options.fan_in,
        seeds,
        forget_after: options.forget_after,
    };
    let mut node = Node::new(config, agent.host(&agent.streams()), Instant::ZERO)?;
    let keepsakes = folder.map(Keepsake::all_in).unwrap_or_default();
    keepsakes.iter().try_for_each(|keepsake| keepsake.restore(node.member_mut()))?;
    let driver = Driver::new(node, agent.clone(), endpoint.clone(), inbox, options.cpu)?;
    address::keep_resolving(options.join, agent.clone())?;
    let driving = spawn_planning("network", move || network.block_on(driver.run(events)))?;

    let (streams_file, key_file, vitals) = (options.streams_file, options.key_file, Vitals::new(agent.metrics()));
    let mut supervisor = Supervisor { agent: agent.clone(), endpoint, streams_file, key_file, keepsakes, vitals };
    let supervised = start(&agent).and_then(|services| {
        let ran = supervisor.run(signals);
        tracing::info!("stopping");
        agent.0.is_stopping.store(true, Relaxed);
        drop(services);
        ran.and_then(|()| supervisor.save())
    });
    agent.0.is_stopping.store(true, Relaxed);
    drop(agent.0.inputs.blocking_send(Input::Stop));
    driving
        .join()
        .map_err(|_| Failure::trouble("internal error on the network thread, which is a bug in Headwater"))?;
    supervised
}

fn limits(options: &AgentOptions, shares: Shares) -> Limits {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    Limits {
        memory: options.memory,
        threads: (options.cpu.cores.ceil() as usize).min(cores),
        spill_folder: options.data_folder.clone().unwrap_or_else(std::env::temp_dir),
        spill: shares.spill,
    }
}
