//! Starting and stopping a feed.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use headwater_model::{Failure, Origin, StreamDeclaration, Tally, TimeRange, Timestamp};

use crate::intake::Intake;
use crate::losses::Loss;
use crate::settings::{Settings, Source};
use crate::spool::{Found, Spool};
use crate::stop::lock;
use crate::{http, journal, syslog};

const STACK_SIZE: usize = 512 << 10;

/// Looking up a name and opening a connection cannot be interrupted. A thread that is at either is left to end alone.
const STOP_WAIT: Duration = Duration::from_millis(500);

/// Where a journal starts when the folder holds no cursor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Since {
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
        if !matches!(source, Source::Journal(_)) {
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

    /// Whether the journal's entries from before the start are still being copied.
    pub fn is_catching_up(&self) -> bool {
        self.intake.is_catching_up.load(SeqCst)
    }

    /// Once the spool has deleted anything, the time from which it is whole: an entry's time for the journal, and a
    /// time of arrival for the others.
    pub fn holds_since(&self) -> Option<Timestamp> {
        self.intake.holds_since()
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

/// Copies the journal's entries within `times` into `folder`, in place of what it held, and gives them as files.
///
/// What could not be copied leaves a line there that says why and is no JSON, so the query reports it as malformed.
pub fn read_once(
    declaration: &StreamDeclaration,
    folder: &Path,
    times: TimeRange,
) -> Result<StreamDeclaration, Failure> {
    let Settings { source, spool: bound, rest } = Settings::new(declaration)?;
    let Source::Journal(settings) = source else {
        let name = &declaration.name;
        return Err(Failure::mistake(format!("the stream {name} has only what arrives from now on: add --follow")));
    };
    let (mut spool, _) = Spool::open(folder, "a copy of the journal", bound).map_err(unusable(folder))?;
    spool.clear().map_err(unusable(folder))?;
    journal::copy(&settings, times, &mut spool)?;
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
