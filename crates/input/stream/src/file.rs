//! Where the source's view of a file meets the scanner's.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use headwater_scan::{FileProfile, Profile, Sample};
use headwater_source::{Framing, Glimpse};

/// A file's profile, as the source sees it.
pub(crate) struct File {
    pub profile: Arc<FileProfile>,
    /// Some row that was followed has had a time of its own.
    pub has_shown_times: AtomicBool,
}

impl File {
    pub(crate) fn new(profile: &Profile, name: &str, glimpse: &Glimpse) -> Self {
        Self { profile: Arc::new(profile.file(sample(name, glimpse))), has_shown_times: false.into() }
    }
}

impl Framing for File {
    fn is_lines(&self) -> bool {
        self.profile.layout().is_lines()
    }

    fn preamble(&self) -> usize {
        self.profile.layout().preamble()
    }

    fn whole(&self, bytes: &[u8]) -> usize {
        self.profile.layout().whole(bytes)
    }

    fn recovers_at_next_line(&self) -> bool {
        self.profile.layout().recovers_at_next_line()
    }
}

pub(crate) fn sample<'a>(name: &'a str, glimpse: &'a Glimpse) -> Sample<'a> {
    let Glimpse { head, is_all, probes, modified } = glimpse;
    Sample { name, head, is_all: *is_all, probes, modified: *modified }
}
