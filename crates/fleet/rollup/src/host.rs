use std::collections::BTreeMap;
use std::net::SocketAddr;

use headwater_overlay::Id;
use serde::{Deserialize, Serialize};

/// A member of the fleet, as another sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub name: String,
    pub id: Id,
    pub address: SocketAddr,
    pub version: String,
    pub labels: BTreeMap<String, String>,
    pub state: State,
}

/// Of two that are said of a host in one epoch, the later here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum State {
    /// Queries opened here include it.
    Up,
    /// Queries opened here name it as missing, without waiting for it.
    Silent,
    /// A majority of the fleet found it silent for `forget_after`.
    TimedOut,
    /// Somebody ran `DROP NODE`.
    Dropped,
    /// It stopped, and said so.
    Left,
}

impl State {
    /// Whether an answer without the host is incomplete.
    pub(crate) fn is_expected(self) -> bool {
        matches!(self, Self::Up | Self::Silent)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Silent => "silent",
            Self::TimedOut => "timed out",
            Self::Dropped => "dropped",
            Self::Left => "left",
        }
    }
}

/// Why a host cannot be dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DropError {
    #[error("the fleet has no such host; SHOW NODES lists them")]
    Unknown,
    #[error("it is up, and would only join again; stop its agent instead")]
    IsUp,
}
