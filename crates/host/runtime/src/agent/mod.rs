//! A member of a fleet, as a process: one thread for the network and the node, and a pool for the work.

mod calls;
mod data_folder;
mod driver;
mod parcels;
mod pool;
mod streams_file;

use std::collections::BTreeMap;
use std::net::{SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use headwater_feed::{Feed, Since, is_feed};
use headwater_model::{Budget, Failure, Reservation, Size};
use headwater_net::{Endpoint, Secret};
use headwater_node::Host;
use headwater_plan::{Catalog, Declared};
use headwater_rollup::Config;

use self::data_folder::{DataFolder, spool_folder};
use self::driver::Driver;
pub use self::streams_file::read_streams;
use crate::Limits;
use crate::files::Files;
use crate::system::{event_loop, now, resolve, resolve_one};

/// What the network holds apart from transfers and calls, which reserve their own.
const NETWORK_MEMORY: usize = 8 << 20;

pub struct AgentOptions {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub listen: String,
    pub advertise: Option<String>,
    pub join: Vec<String>,
    pub forget_after: Duration,
    pub fan_in: usize,
    pub secret: Secret,
    pub catalog: Catalog,
    pub data_folder: Option<PathBuf>,
    pub memory: Size,
    pub spill: Size,
    /// In cores.
    pub cpu: f64,
}

/// Runs until SIGTERM or SIGINT.
pub fn run_agent(options: AgentOptions) -> Result<(), Failure> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let limits = Limits {
        memory: options.memory,
        threads: (options.cpu.ceil() as usize).min(cores),
        spill_folder: options.data_folder.clone().unwrap_or_else(std::env::temp_dir),
        spill: options.spill,
    };
    let resources = limits.resources(NETWORK_MEMORY)?;
    let _folder = options.data_folder.as_deref().map(DataFolder::claim).transpose()?;
    let feeds = start_feeds(&options.catalog, options.data_folder.as_deref(), &resources.budget)?;
    let mut seeds = Vec::new();
    for address in &options.join {
        match resolve(address) {
            Err(mistake @ Failure::Mistake(_)) => return Err(mistake.within("--join")),
            found => seeds.extend(found.unwrap_or_default()),
        }
    }
    event_loop()?.block_on(async {
        let listen = resolve_one(&options.listen).map_err(|failure| failure.within("--listen"))?;
        let (endpoint, events) = Endpoint::bind(listen, &options.secret).map_err(Failure::trouble)?;
        let address = match &options.advertise {
            Some(address) => resolve_one(address).map_err(|failure| failure.within("--advertise"))?,
            None => reachable(endpoint.local_addr(), &seeds)?,
        };
        tracing::info!(name = options.name, %address, fleet = options.secret.fingerprint(), "listening");
        let config = Config {
            name: options.name.clone(),
            address,
            labels: options.labels,
            version: env!("CARGO_PKG_VERSION").into(),
            incarnation: now().0 as u64,
            fan_in: options.fan_in,
            seeds,
            forget_after: options.forget_after,
        };
        let logs = Box::new(Files { host: options.name.clone(), feeds });
        let host = Host { name: options.name, catalog: options.catalog, logs, resources };
        Driver::new(config, host, endpoint, options.cpu, options.join)?.run(events).await
    })
}

/// Feeds fill their spools from the agent's start, whether or not anything reads them.
fn start_feeds(
    catalog: &Catalog,
    data_folder: Option<&Path>,
    budget: &Budget,
) -> Result<BTreeMap<String, (Arc<Feed>, Reservation)>, Failure> {
    let mut feeds = BTreeMap::new();
    for (name, declared) in catalog.iter() {
        let Declared::Stream(stream) = declared else { continue };
        if is_feed(stream) {
            let folder = data_folder
                .ok_or_else(|| Failure::mistake(format!("the stream {name} needs --data-dir, for its spool")))?;
            let feed =
                Feed::start(stream, &spool_folder(folder, name), Since::Now).map_err(|failure| failure.within(name))?;
            let memory = budget.reserve("a feed's buffers", feed.memory())?;
            feeds.insert(name.to_owned(), (Arc::new(feed), memory));
        }
    }
    Ok(feeds)
}

/// The address that peers should use. Bound to every interface, that is the one which leads to a seed.
fn reachable(bound: SocketAddr, seeds: &[SocketAddr]) -> Result<SocketAddr, Failure> {
    if !bound.ip().is_unspecified() {
        return Ok(bound);
    }
    // Connecting a UDP socket only consults the routing table. Nothing is sent.
    let towards = |seed: &SocketAddr| {
        let socket = UdpSocket::bind((bound.ip(), 0)).ok()?;
        socket.connect(seed).ok()?;
        Some(SocketAddr::new(socket.local_addr().ok()?.ip(), bound.port()))
    };
    seeds.iter().filter_map(towards).min_by_key(|address| address.ip().is_loopback()).ok_or_else(|| {
        Failure::mistake(format!(
            "peers cannot reach {bound}: give this host's own address with --advertise or --listen"
        ))
    })
}
