use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// What a frame says about its rows: which result they are, and how far they can be trusted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrameHeader {
    /// The job's name and version. A query that is no job has neither.
    pub job: Option<(String, u64)>,
    /// The window's end, if the rows belong to one window.
    pub time: Option<Timestamp>,
    /// Grows with what the frame covers.
    pub revision: u64,
    pub complete: bool,
    pub hosts: Hosts,
    pub late: u64,
    pub malformed: u64,
    pub shed: bool,
}

/// Whose rows are in a frame.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hosts {
    pub expected: u64,
    pub reported: u64,
    pub missing: Vec<String>,
}

impl Hosts {
    /// A local query: a fleet of one.
    pub fn alone() -> Self {
        Self { expected: 1, reported: 1, missing: Vec::new() }
    }
}
