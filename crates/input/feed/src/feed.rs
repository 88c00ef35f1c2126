//! Starting and stopping a feed.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use headwater_model::{Failure, Origin, StreamDeclaration, Tally, TimeRange, Timestamp, lock};

use crate::intake::Intake;
use crate::losses::Loss;
use crate::settings::{Settings, Source};
use crate::spool::{Found, Spool};
use crate::{Upstream, http, journal, kafka, syslog};

const STACK_SIZE: usize = 512 << 10;

/// Looking up a name and opening a connection cannot be interrupted. A thread that is at either is left to end alone.
const STOP_WAIT: Duration = Duration::from_millis(500);

/// Where a journal or a topic starts when the folder holds no place in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Since {
    /// For a topic, what its option `since` says. For the journal, now.
    Declared,
    Now,
    Time(Timestamp),
    Beginning,
}

/// A running feed: one thread that fills a spool. Dropping it closes its sockets, ends its child process and frees
/// its folder for another feed.
pub struct Feed {
    files: StreamDeclaration,
    address: Option<SocketAddr>,
    memory: usize,
    intake: Arc<Intake>,
    /// Disconnects when the thread has let go of all that it held.
    ended: Mutex<mpsc::Receiver<()>>,
}

/// A source that has been opened, and is ready for its thread.
pub(crate) struct Opened {
    pub(crate) run: Box<dyn FnOnce(&Intake) + Send>,
    /// A bound on its buffers, and on its line in the spool's.
    pub(crate) memory: usize,
    pub(crate) address: Option<SocketAddr>,
    /// Tells how its first attempt went, if that happens on the thread.
    pub(crate) verdict: Option<mpsc::Receiver<Result<(), Failure>>>,
}

impl Feed {
    /// Binds, spawns or connects, and goes on spooling into `folder`, which is this stream's own and serves one feed
    /// at a time. For a URL it waits up to 2 s for a first answer, and fails only if the server's answer is a refusal.
    pub fn start(declaration: &StreamDeclaration, folder: &Path, since: Since) -> Result<Feed, Failure> {
        let Settings { source, spool: bound, rest } = Settings::new(declaration)?;
        let contents = source.contents();
        let (spool, found) = Spool::open(folder, &contents, bound).map_err(unusable(folder))?;
        let files = as_files(rest, &spool).map_err(unusable(folder))?;
        let intake = Arc::new(Intake::new(spool));
        if !matches!(source, Source::Journal(_) | Source::Kafka(_)) {
            intake.lose(Loss::Absent, (found != Found::Nothing).into(), "");
            intake.lose(Loss::Torn, (found == Found::TornLine).into(), "");
        }
        let Opened { run, memory, address, verdict } = match source {
            Source::Journal(settings) => journal::follow(settings, since, &intake)?,
            Source::Udp(address) => syslog::listen_udp(address, &intake).map_err(unbound("udp", address))?,
            Source::Tcp { address, idle_timeout } => {
                syslog::listen_tcp(address, idle_timeout, &intake).map_err(unbound("tcp", address))?
            }
            Source::Http(settings) => http::subscribe(settings)?,
            Source::Kafka(settings) => kafka::follow(settings, since, found, &intake)?,
        };
        if found == Found::Nothing {
            intake.with_spool(|spool| spool.label(&contents)).map_err(unusable(folder))?;
        }
        let (alive, ended) = mpsc::channel();
        let shared = intake.clone();
        let spawned = thread::Builder::new().name("feed".into()).stack_size(STACK_SIZE).spawn(move || {
            run(&shared);
            drop(alive);
        });
        spawned.map_err(|error| Failure::trouble(format!("cannot start a thread: {error}")))?;
        let memory = memory + Spool::MEMORY + STACK_SIZE;
        let feed = Feed { files, address, memory, intake, ended: Mutex::new(ended) };
        match verdict.and_then(|verdict| verdict.recv_timeout(http::FIRST_ANSWER).ok()) {
            Some(Err(failure)) => Err(failure),
            Some(Ok(())) | None => Ok(feed),
        }
    }

    /// The same stream as files: a glob that always matches at least one, which may be empty.
    pub fn declaration(&self) -> &StreamDeclaration {
        &self.files
    }

    /// All that has been lost since the start, as gaps: one for each message where their number is known, and else
    /// one for each occasion.
    pub fn losses(&self) -> Tally {
        self.intake.tally(&self.files.name)
    }

    /// When something was last lost.
    pub fn last_loss(&self) -> Option<Timestamp> {
        self.intake.last_loss()
    }

    /// Whether what a journal or a topic held before the start is still being copied.
    pub fn is_catching_up(&self) -> bool {
        self.intake.is_catching_up.load(SeqCst)
    }

    /// How the reading of a topic stands. Other feeds have nothing to say.
    pub fn upstream(&self) -> Option<Upstream> {
        lock(&self.intake.upstream).clone()
    }

    /// Says what is wrong with the way in which the fleet shares this feed's topic, if anything is.
    pub fn set_sharing_fault(&self, fault: Option<String>) {
        if let Some(upstream) = &mut *lock(&self.intake.upstream) {
            upstream.sharing_fault = fault;
        }
    }

    /// Waits until what can be read of a topic's spool would outlast a power cut, which takes one sync at most.
    pub fn await_sync(&self) {
        let _ = self.intake.with_spool(|_| Ok(()));
    }

    /// The time from which the spool is whole, once it has deleted anything or if it began within a topic. It is an
    /// entry's or a message's own time, and a time of arrival for what is pushed.
    pub fn holds_since(&self) -> Option<Timestamp> {
        self.intake.holds_since().max(lock(&self.intake.upstream).as_ref().and_then(|upstream| upstream.since))
    }

    /// The most bytes that it takes in this process.
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// Where it listens, which tells the port if the declaration's is 0.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.intake.stop.raise();
        let _ = lock(&self.ended).recv_timeout(STOP_WAIT);
        self.intake.close();
    }
}

/// Copies what a journal or a topic has within `times` into `folder`, in place of what it held, and gives it as files.
/// A topic is copied to its end.
///
/// What could not be copied of a journal leaves a line there that says why and is no JSON, so the query reports it as
/// malformed.
pub fn read_once(
    declaration: &StreamDeclaration,
    folder: &Path,
    times: TimeRange,
) -> Result<StreamDeclaration, Failure> {
    let Settings { source, spool: bound, rest } = Settings::new(declaration)?;
    let (mut spool, _) = Spool::open(folder, "a copy", bound).map_err(unusable(folder))?;
    spool.clear().map_err(unusable(folder))?;
    match source {
        Source::Journal(settings) => journal::copy(&settings, times, &mut spool)?,
        Source::Kafka(settings) => kafka::copy(settings.reading, times.since, &mut spool)?,
        Source::Udp(_) | Source::Tcp { .. } | Source::Http(_) => {
            let name = &declaration.name;
            return Err(Failure::mistake(format!("the stream {name} has only what arrives from now on: add --follow")));
        }
    }
    as_files(rest, &spool).map_err(unusable(folder))
}

fn as_files(rest: StreamDeclaration, spool: &Spool) -> io::Result<StreamDeclaration> {
    Ok(StreamDeclaration { origin: Origin::Path(spool.glob()?), ..rest })
}

fn unusable(folder: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| Failure::trouble(format!("cannot keep a spool in '{}': {error}", folder.display()))
}

fn unbound(scheme: &str, address: SocketAddr) -> impl FnOnce(io::Error) -> Failure {
    move |error| Failure::trouble(format!("cannot listen on {scheme}://{address}: {error}"))
}
