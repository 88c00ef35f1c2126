//! The host's real files, as a node's logs.

use std::sync::Arc;

use headwater_model::{Budget, Failure, ScanRequest, Shape, StreamDeclaration, Tally};
use headwater_node::{Chunk, Logs, OpenFailure, OpenStream, Pass, PassReader, Start, Tail};
use headwater_stream::{OpenError, Reader, Scan, Stream};

pub(crate) fn failure(error: OpenError) -> Failure {
    if error.is_mistake() { Failure::mistake(error) } else { Failure::trouble(error) }
}

pub(crate) struct Files {
    pub(crate) host: String,
}

/// Lets this crate implement the node's traits for the input crates' types.
pub(crate) struct OnDisk<T>(pub(crate) T);

impl Logs for Files {
    fn open(&self, declaration: &StreamDeclaration) -> Result<Arc<dyn OpenStream>, OpenFailure> {
        match Stream::open(declaration, &self.host) {
            Ok(stream) if stream.can_reread() => Ok(Arc::new(OnDisk(stream))),
            Ok(_) => Err(OpenFailure::Other(Failure::trouble(format!(
                "{} is a pipe, and an agent reads only files",
                declaration.name
            )))),
            Err(error) if error.is_absent() => Err(OpenFailure::Absent(error.to_string())),
            Err(error) => Err(OpenFailure::Other(failure(error))),
        }
    }
}

impl OpenStream for OnDisk<Stream> {
    fn shape(&self) -> &Shape {
        self.0.shape()
    }

    fn scan(&self, request: &ScanRequest, budget: &Budget) -> Result<Arc<dyn Pass>, Failure> {
        Ok(Arc::new(OnDisk(self.0.scan(request, budget).map_err(failure)?)))
    }

    fn follow(&self, _: &ScanRequest, _: Start, _: &Budget) -> Result<Box<dyn Tail>, Failure> {
        Err(Failure::mistake("following is not supported yet"))
    }
}

impl Pass for OnDisk<Scan> {
    fn reader(&self) -> Box<dyn PassReader> {
        Box::new(OnDisk(self.0.reader()))
    }

    fn finish(&self) -> Tally {
        self.0.finish()
    }
}

impl PassReader for OnDisk<Reader> {
    fn read(&mut self) -> Result<Option<Chunk>, Failure> {
        Ok(self.0.read()?.map(|piece| Chunk {
            sequence: piece.sequence,
            rows: piece.rows,
            too_narrow: piece.too_narrow,
        }))
    }
}
