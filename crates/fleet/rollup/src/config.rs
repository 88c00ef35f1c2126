use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

pub(crate) const MAX_NAME_BYTES: usize = 255;
const MAX_LABEL_BYTES: usize = 4096;

/// Who a member is, and how it finds its fleet.
#[derive(Clone, Debug)]
pub struct Config {
    /// The host's stable identity. Its id is the hash of this.
    pub name: String,
    /// Where peers reach it.
    pub address: SocketAddr,
    pub labels: BTreeMap<String, String>,
    /// The program's release.
    pub version: String,
    /// Must differ for each run under one name, and should grow: the wall clock at the start serves. A run with a lower
    /// one than the last gets its place only when that has been found silent.
    pub incarnation: u64,
    /// The most children that it takes in one tree.
    pub fan_in: usize,
    /// Addresses of any members, its own too.
    pub seeds: Vec<SocketAddr>,
    /// How long a silent host is named as missing.
    pub forget_after: Duration,
}

/// Why a member cannot start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadConfig {
    #[error("a host's name must be 1 to {MAX_NAME_BYTES} bytes long")]
    Name,
    #[error("a host's labels and version must fit in {MAX_LABEL_BYTES} bytes")]
    Labels,
    #[error("the fan-in must be at least 1")]
    FanIn,
}

pub(crate) fn check_name(name: &str) -> Result<(), BadConfig> {
    (1..=MAX_NAME_BYTES).contains(&name.len()).then_some(()).ok_or(BadConfig::Name)
}

pub(crate) fn check_labels(labels: &BTreeMap<String, String>, version: &str) -> Result<(), BadConfig> {
    let bytes: usize = labels.iter().map(|(key, value)| key.len() + value.len()).sum();
    (bytes + version.len() <= MAX_LABEL_BYTES).then_some(()).ok_or(BadConfig::Labels)
}
