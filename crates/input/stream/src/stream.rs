use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use headwater_model::{Budget, ScanRequest, Shape, StreamDeclaration};
use headwater_scan::{Profile, Sample, Settings, Survey};
use headwater_source::{Glimpse, Input, Limits, find};

use crate::{OpenError, Scan};

/// At most this many files are sampled, evenly spread, and this many records in all.
const SAMPLED_FILES: usize = 32;
const SAMPLED_RECORDS: usize = 800;
/// A pipe's types cannot be widened by reading it again, so it is worth a longer look.
const SAMPLED_RECORDS_OF_A_PIPE: usize = 5000;
/// A chunk shrinks by its size for each of this many columns, so that a batch's size stays much the same.
const COLUMNS_TO_A_CHUNK: usize = 16;
const SMALLEST_CHUNK: usize = 16 << 10;

/// A stream's finished input: files found, lengths pinned, samples taken. It keeps a few dozen files open at most.
pub struct Stream {
    inputs: Arc<[Input]>,
    profile: Arc<Profile>,
    host: String,
    limits: Limits,
    scanned: AtomicBool,
}

impl Stream {
    /// Checks the options, without looking at the input.
    pub fn check(declaration: &StreamDeclaration) -> Result<(), OpenError> {
        Settings::new(declaration)?;
        Ok(())
    }

    /// `host` is the value of `_host`. On a pipe, this waits for the first line.
    pub fn open(declaration: &StreamDeclaration, host: &str) -> Result<Self, OpenError> {
        let settings = Settings::new(declaration)?;
        let inputs = find(&declaration.origin)?;
        let can_reread = !inputs.iter().any(Input::is_pipe);
        let filled: Vec<_> = inputs.iter().filter(|input| !input.is_empty()).collect();
        let files = filled.len().min(SAMPLED_FILES);
        let mut survey = Survey::new(&settings);
        for input in (0..files).map(|nth| filled[nth * (filled.len() - 1) / (files - 1).max(1)]) {
            // A file that cannot be read is reported by the scan.
            if let Ok(glimpse) = input.glimpse() {
                let records = if can_reread { SAMPLED_RECORDS / files } else { SAMPLED_RECORDS_OF_A_PIPE };
                survey.add(sample(input, &glimpse), records);
            }
        }
        let profile = Arc::new(Profile::new(survey, can_reread)?);
        Ok(Self { inputs: inputs.into(), profile, host: host.into(), limits: Limits::default(), scanned: false.into() })
    }

    /// Sets the sizes of a chunk and of the longest record.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The columns, with the hidden ones.
    pub fn shape(&self) -> &Shape {
        self.profile.shape()
    }

    /// The zone that the time column is read in, if its sampled values name none.
    pub fn assumed_zone(&self) -> Option<String> {
        self.profile.assumed_zone()
    }

    /// Standard input and other pipes can be scanned only once.
    pub fn can_reread(&self) -> bool {
        !self.inputs.iter().any(Input::is_pipe)
    }

    /// Starts a pass over the input. Its readers draw on `budget`.
    pub fn scan(&self, request: &ScanRequest, budget: &Budget) -> Result<Scan, OpenError> {
        let selection = self.profile.select(request, &self.host)?;
        if let Some(pipe) = self.inputs.iter().find(|input| input.is_pipe())
            && self.scanned.swap(true, Relaxed)
        {
            return Err(OpenError::AlreadyRead(pipe.name().into()));
        }
        let narrowed = self.limits.chunk / request.columns.len().div_ceil(COLUMNS_TO_A_CHUNK).max(1);
        let limits = Limits { chunk: narrowed.max(SMALLEST_CHUNK).min(self.limits.chunk), ..self.limits };
        Ok(Scan::new(self.inputs.clone(), self.profile.clone(), selection, request.ordered, limits, budget))
    }
}

pub(crate) fn sample<'a>(input: &'a Input, glimpse: &'a Glimpse) -> Sample<'a> {
    let Glimpse { head, is_all, probes, modified } = glimpse;
    Sample { name: input.name(), head, is_all: *is_all, probes, modified: *modified }
}
