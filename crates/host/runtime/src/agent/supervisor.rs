//! What an agent does beside its node: it hears signals, reloads its files and keeps what the next run needs.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use headwater_model::{Failure, lock};
use headwater_net::{Endpoint, Secret};

use super::keepsake::Keepsake;
use super::signals::{Signals, Wake};
use super::vitals::Vitals;
use super::{AgentHandle, read_streams};
use crate::allocator::return_free_pages;
use crate::system::now;

const ROUND: Duration = Duration::from_secs(1);
const TRIM_EVERY: Duration = Duration::from_secs(30);
/// How long an agent that finds none of its seeds waits before it calls itself ready. It may be its fleet's first.
const LONELY: Duration = Duration::from_secs(10);

pub(super) struct Supervisor {
    pub(super) agent: AgentHandle,
    pub(super) endpoint: Endpoint,
    pub(super) streams_file: Option<PathBuf>,
    pub(super) key_file: PathBuf,
    pub(super) keepsakes: Vec<Keepsake>,
    pub(super) vitals: Vitals,
}

impl Supervisor {
    /// Runs until the agent is told to stop, or must.
    pub(super) fn run(&mut self, mut signals: Signals) -> Result<(), Failure> {
        let began = Instant::now();
        let (mut next_measure, mut next_trim) = (began, began + TRIM_EVERY);
        loop {
            self.look_at_fleet(began.elapsed() >= LONELY)?;
            for keepsake in self.keepsakes.iter_mut().filter(|keepsake| keepsake.is_due()) {
                keepsake.save(&self.agent)?;
            }
            if Instant::now() >= next_measure {
                next_measure = Instant::now() + ROUND;
                self.vitals.measure(&self.agent)?;
                self.agent.with_node(|node| node.member_mut().expire(now().0 as u64))?;
            }
            if Instant::now() >= next_trim {
                next_trim = Instant::now() + TRIM_EVERY;
                return_free_pages();
            }
            match signals.wait(&self.agent.0.news, ROUND) {
                Wake::Stop => return Ok(()),
                Wake::Reload => self.reload(),
                Wake::Round => {}
            }
        }
    }

    pub(super) fn save(&mut self) -> Result<(), Failure> {
        self.keepsakes.iter_mut().try_for_each(|keepsake| keepsake.save(&self.agent))
    }

    fn look_at_fleet(&self, has_waited: bool) -> Result<(), Failure> {
        let (rival, has_met) =
            self.agent.with_node(|node| (node.member().rival(), node.member().map().is_reconciled()))?;
        self.agent.0.has_joined.fetch_or(has_met || has_waited, Relaxed);
        rival.map_or(Ok(()), |address| {
            let name = self.agent.name();
            Err(Failure::trouble(format!(
                "the agent at {address} already has the name {name}\nhelp: give each host its own, with --name"
            )))
        })
    }

    /// Each file is read on its own, and one that is bad leaves in force what it held before.
    fn reload(&self) {
        for (file, reloaded) in [("streams", self.reload_streams()), ("key", self.reload_key())] {
            match reloaded {
                Ok(()) => self.vitals.reloads.add(1),
                Err(failure) => {
                    self.vitals.failed_reloads.add(1);
                    tracing::error!("kept the old {file} file in force: {failure}");
                }
            }
        }
    }

    fn reload_streams(&self) -> Result<(), Failure> {
        let (agent, Some(path)) = (&self.agent, &self.streams_file) else { return Ok(()) };
        let streams =
            Arc::new(agent.streams().succeeded_by(read_streams(path)?, agent.data_folder(), agent.budget())?);
        let host = agent.host(&streams);
        agent.with_node(move |node| node.reload(host))?;
        *lock(&agent.0.streams) = streams;
        tracing::info!(path = %path.display(), "reloaded the streams file");
        Ok(())
    }

    fn reload_key(&self) -> Result<(), Failure> {
        let secret = Secret::load(&self.key_file).map_err(Failure::trouble)?;
        self.endpoint.rekey(&secret).map_err(Failure::trouble)?;
        tracing::info!(signing = secret.fingerprint(), trusted = ?secret.fingerprints(), "reloaded the key file");
        Ok(())
    }
}
