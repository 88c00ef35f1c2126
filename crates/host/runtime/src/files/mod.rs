//! The host's real files, as a node's logs.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use headwater_feed::Feed;
use headwater_model::{Budget, Failure, ScanRequest, Shape, StreamDeclaration, Tally, TimeRange, Timestamp};
use headwater_node::{Chunk, Logs, OpenFailure, OpenStream, Pass, PassReader, Start, Tail, Unwanted, restored, stored};
use headwater_plan::Fact;
use headwater_stream::{OpenError, Piece, Reader, Scan, State, Stream};

use crate::feeds::{FeedWatch, losses_within};
use crate::system::now;

pub(crate) fn failure(error: OpenError) -> Failure {
    if error.is_mistake() { Failure::mistake(error) } else { Failure::trouble(error) }
}

/// Checks a declaration's options, without looking at its input.
pub fn check_stream(declaration: &StreamDeclaration) -> Result<(), Failure> {
    match headwater_feed::is_feed(declaration) {
        true => Stream::check(&headwater_feed::check(declaration)?).map_err(failure),
        false => Stream::check(declaration).map_err(failure),
    }
}

/// An agent's logs.
pub(crate) struct Files {
    pub(crate) host: String,
    pub(crate) labels: BTreeMap<String, String>,
    /// By the name of their stream.
    pub(crate) feeds: BTreeMap<String, Arc<Feed>>,
}

impl Logs for Files {
    fn open(&self, declaration: &StreamDeclaration) -> Result<Arc<dyn OpenStream>, OpenFailure> {
        let feed = self.feeds.get(&declaration.name).cloned();
        match Stream::open_labelled(
            feed.as_ref().map_or(declaration, |feed| feed.declaration()),
            &self.host,
            &self.labels,
        ) {
            Ok(stream) if stream.can_reread() => Ok(Arc::new(OnDisk { stream, feed })),
            Ok(_) => Err(OpenFailure::Other(Failure::trouble(format!(
                "{} is a pipe, and an agent reads only files",
                declaration.name
            )))),
            Err(error) if error.is_absent() => Err(OpenFailure::Absent(error.to_string())),
            Err(error) => Err(OpenFailure::Other(failure(error))),
        }
    }
}

/// A stream's files, and the feed that writes them if there is one.
pub(crate) struct OnDisk {
    pub(crate) stream: Stream,
    pub(crate) feed: Option<Arc<Feed>>,
}

impl OnDisk {
    fn watch(&self, times: TimeRange) -> Option<FeedWatch> {
        self.feed.clone().map(|feed| FeedWatch::new(feed, times))
    }
}

impl OpenStream for OnDisk {
    fn shape(&self) -> &Shape {
        self.stream.shape()
    }

    fn facts(&self) -> Vec<Fact> {
        let description = self.stream.description();
        // A feed's statement would name its spool.
        let statement = self.feed.is_none().then_some(("declaration", description.statement));
        description.facts.into_iter().chain(statement).map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn reopened(&self) -> Result<Option<Arc<dyn OpenStream>>, Failure> {
        let stream = self.stream.reopened(now()).map_err(failure)?;
        Ok(stream.map(|stream| Arc::new(Self { stream, feed: self.feed.clone() }) as _))
    }

    fn scan(&self, request: &ScanRequest, budget: &Budget) -> Result<Arc<dyn Pass>, Failure> {
        let lost = self.feed.as_ref().map(|feed| losses_within(feed, request.times)).unwrap_or_default();
        Ok(Arc::new(FilePass { scan: self.stream.scan(request, budget).map_err(failure)?, lost }))
    }

    fn follow(&self, request: &ScanRequest, start: Start, budget: &Budget) -> Result<Box<dyn Tail>, Failure> {
        let (start, since) = match start {
            Start::Beginning => (headwater_stream::Start::Beginning, None),
            Start::At(time) => (headwater_stream::Start::At(time), Some(time)),
            Start::End => (headwater_stream::Start::End, Some(now())),
        };
        let watch = self.watch(TimeRange { since, ..request.times });
        Ok(Box::new(FileTail { tail: self.stream.follow(request, start, budget).map_err(failure)?, watch }))
    }

    fn resume(&self, request: &ScanRequest, position: &[u8], budget: &Budget) -> Result<Box<dyn Tail>, Failure> {
        let (position, saved_at) = restored(position)?;
        let watch = self.watch(TimeRange { since: Some(saved_at), ..request.times });
        Ok(Box::new(FileTail { tail: self.stream.resume(request, &position, budget).map_err(failure)?, watch }))
    }
}

fn chunk(piece: Piece) -> Chunk {
    let Piece { sequence, rows, too_narrow, bytes, skimmed, future_rows, strays } = piece;
    Chunk { sequence, rows, too_narrow, bytes, skimmed: Vec::from_iter(skimmed), future_rows, strays }
}

struct FilePass {
    scan: Scan,
    lost: Tally,
}

impl Pass for FilePass {
    fn reader(&self) -> Box<dyn PassReader> {
        Box::new(FileReader(self.scan.reader()))
    }

    fn finish(&self) -> Tally {
        let mut tally = self.scan.finish();
        tally.merge(self.lost.clone());
        tally
    }
}

struct FileReader(Reader);

impl PassReader for FileReader {
    fn read(&mut self) -> Result<Option<Chunk>, Failure> {
        Ok(self.0.read()?.map(chunk))
    }
}

struct FileTail {
    tail: headwater_stream::Tail,
    watch: Option<FeedWatch>,
}

impl Tail for FileTail {
    fn read(&mut self) -> Result<Option<Chunk>, Failure> {
        let piece = match &mut self.watch {
            Some(watch) => watch.read(&mut self.tail),
            None => self.tail.read(now()),
        };
        Ok(piece?.map(chunk))
    }

    fn heartbeat(&self) -> Option<Timestamp> {
        let progress = self.tail.progress();
        let heartbeat = self.watch.as_ref().map_or(progress.heartbeat, |watch| watch.heartbeat(progress.heartbeat));
        (progress.state != State::Ended).then(|| heartbeat.unwrap_or(Timestamp(i64::MIN)))
    }

    fn suspects_gap(&self) -> bool {
        self.tail.suspects_gap()
    }

    fn close_before(&mut self, time: Timestamp) {
        self.tail.close_before(time);
    }

    fn take_tally(&mut self) -> Tally {
        let mut tally = self.tail.take_tally();
        tally.merge(self.watch.as_mut().map(FeedWatch::take_tally).unwrap_or_default());
        tally
    }

    fn position(&self) -> Option<Vec<u8>> {
        self.watch.iter().for_each(FeedWatch::await_sync);
        Some(stored(&(self.tail.position()?, now())).into())
    }

    fn place(&self) -> Option<u128> {
        Some(self.tail.position()?.place())
    }

    fn share(&mut self, request: &ScanRequest) -> Result<(), Failure> {
        self.tail.share(request).map_err(failure)
    }

    fn skim(&mut self, unwanted: Option<Unwanted>) {
        self.tail.skim(unwanted);
    }

    fn wait(&mut self, at_most: Duration) {
        self.tail.wait(at_most);
    }
}
