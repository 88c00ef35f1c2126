//! What the operating system knows.

use std::net::{SocketAddr, ToSocketAddrs};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, SystemTime};

use headwater_model::{Failure, Timestamp};

/// The stack of a thread that plans. Only the pages that a deep query touches become resident.
pub(crate) const PLANNING_STACK: usize = 64 << 20;
/// The most syncs that are under way at once. Their threads are started when needed, and outlast a usual slide.
const DISK_THREADS: usize = 8;
const DISK_THREAD_LINGER: Duration = Duration::from_secs(70);

pub fn now() -> Timestamp {
    let elapsed = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    Timestamp(elapsed.as_nanos().try_into().unwrap_or(i64::MAX))
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The CPU time of the whole process so far.
pub fn cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// Starts a thread whose stack has room to plan a query.
pub fn spawn_planning<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Failure> {
    let spawned = Builder::new().name(name.into()).stack_size(PLANNING_STACK).spawn(work);
    spawned.map_err(|error| Failure::trouble(format!("cannot start a thread: {error}")))
}

/// The addresses of `host:port`, IPv4 first.
pub(crate) fn resolve(address: &str) -> Result<Vec<SocketAddr>, Failure> {
    if address.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_err()) {
        return Err(Failure::mistake(format!("{address:?} is not an address with a port, such as web-1:7946")));
    }
    let found =
        address.to_socket_addrs().map_err(|error| Failure::trouble(format!("cannot find {address}: {error}")))?;
    let mut found: Vec<SocketAddr> = found.collect();
    found.sort_by_key(SocketAddr::is_ipv6);
    Ok(found)
}

pub(crate) fn resolve_one(address: &str) -> Result<SocketAddr, Failure> {
    resolve(address)?.first().copied().ok_or_else(|| Failure::trouble(format!("{address} has no address")))
}

pub(crate) fn event_loop() -> Result<tokio::runtime::Runtime, Failure> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().thread_name("disk").max_blocking_threads(DISK_THREADS).thread_keep_alive(DISK_THREAD_LINGER);
    let built = builder.build();
    built.map_err(|error| Failure::trouble(format!("cannot start the event loop: {error}")))
}
