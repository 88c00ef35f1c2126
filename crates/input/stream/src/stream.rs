use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use headwater_model::{Budget, Origin, ScanRequest, Shape, StreamDeclaration, TimeRange, Timestamp};
use headwater_scan::{Description, Profile, Settings, Survey};
use headwater_source::{Input, Limits, Outset, Position, find};

use crate::file::sample;
use crate::heartbeat::Pace;
use crate::reach::reach;
use crate::rewrites::Rewrites;
use crate::{OpenError, Scan, Start, Tail};

/// At most this many files are sampled, evenly spread, and this many records in all.
const SAMPLED_FILES: usize = 32;
const SAMPLED_RECORDS: usize = 800;
/// A pipe's types cannot be widened by reading it again, so it is worth a longer look.
const SAMPLED_RECORDS_OF_A_PIPE: usize = 5000;
/// A chunk shrinks by its size for each of this many columns, so that a batch's size stays much the same.
const COLUMNS_TO_A_CHUNK: usize = 16;
const SMALLEST_CHUNK: usize = 16 << 10;
/// How long a pipe that is to be followed is given for its first line.
const SILENCE: Duration = Duration::from_secs(1);

/// A stream's input: files found, lengths pinned, samples taken. It keeps a few dozen files open at most.
pub struct Stream {
    pub(crate) origin: Origin,
    pub(crate) inputs: Arc<[Input]>,
    pub(crate) profile: Arc<Profile>,
    pub(crate) host: String,
    pub(crate) pace: Pace,
    pub(crate) limits: Limits,
    is_pipe_claimed: AtomicBool,
    /// Only a table has these.
    reopening: Option<(StreamDeclaration, Rewrites)>,
}

impl Stream {
    /// Checks the options, without looking at the input.
    pub fn check(declaration: &StreamDeclaration) -> Result<(), OpenError> {
        Settings::new(declaration)?;
        Ok(())
    }

    /// `host` is the value of `_host`. On a pipe, this waits for the first line.
    pub fn open(declaration: &StreamDeclaration, host: &str) -> Result<Self, OpenError> {
        Self::open_for(declaration, host, &BTreeMap::new(), false)
    }

    /// As [`Stream::open`], but a silent pipe is waited for only briefly, and a column with no sampled value is text.
    pub fn open_to_follow(declaration: &StreamDeclaration, host: &str) -> Result<Self, OpenError> {
        Self::open_for(declaration, host, &BTreeMap::new(), true)
    }

    /// As [`Stream::open_to_follow`], on a host that has labels.
    pub fn open_labelled(
        declaration: &StreamDeclaration,
        host: &str,
        labels: &BTreeMap<String, String>,
    ) -> Result<Self, OpenError> {
        Self::open_for(declaration, host, labels, true)
    }

    fn open_for(
        declaration: &StreamDeclaration,
        host: &str,
        labels: &BTreeMap<String, String>,
        is_followed: bool,
    ) -> Result<Self, OpenError> {
        let silence = if is_followed { SILENCE } else { Duration::MAX };
        let settings = Settings::new(declaration)?;
        let reopening = declaration.traits.is_table.then(|| (declaration.clone(), Rewrites::new(&declaration.origin)));
        let inputs = find(&declaration.origin)?;
        let can_reread = !inputs.iter().any(Input::is_pipe);
        let filled: Vec<_> = inputs.iter().filter(|input| !input.is_empty()).collect();
        let files = filled.len().min(SAMPLED_FILES);
        let mut survey = Survey::new(&settings);
        for input in (0..files).map(|nth| filled[nth * (filled.len() - 1) / (files - 1).max(1)]) {
            // A file that cannot be read is reported by the scan.
            if let Ok(glimpse) = input.glimpse(silence) {
                let records = if can_reread { SAMPLED_RECORDS / files } else { SAMPLED_RECORDS_OF_A_PIPE };
                survey.add(sample(input.name(), &glimpse), records);
            }
        }
        let mut profile = Profile::new(survey, can_reread && !is_followed)?;
        profile.labels.clone_from(labels);
        Ok(Self {
            origin: declaration.origin.clone(),
            inputs: inputs.into(),
            profile: Arc::new(profile),
            host: host.into(),
            pace: Pace::of(declaration),
            limits: Limits::default(),
            is_pipe_claimed: false.into(),
            reopening,
        })
    }

    /// A table opened anew, if its files have changed and then stood still. It looks at most once a second.
    pub fn reopened(&self, now: Timestamp) -> Result<Option<Self>, OpenError> {
        let changed = self.reopening.as_ref().filter(|(_, rewrites)| rewrites.have_settled(&self.origin, now));
        match changed.map(|(declaration, _)| Self::open_labelled(declaration, &self.host, &self.profile.labels)) {
            Some(Err(error)) if error.is_absent() => Ok(None),
            opened => opened.transpose(),
        }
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

    /// What was found by looking, and the declaration that would pin it.
    pub fn description(&self) -> Description {
        self.profile.description()
    }

    /// Standard input and other pipes can be scanned only once.
    pub fn can_reread(&self) -> bool {
        !self.inputs.iter().any(Input::is_pipe)
    }

    /// Starts a pass over the input. Its readers draw on `budget`.
    ///
    /// With bounded times it reads only where they can lie, even in rotated files that the path does not match.
    pub fn scan(&self, request: &ScanRequest, budget: &Budget) -> Result<Scan, OpenError> {
        let selection = self.profile.select(request, &self.host)?;
        self.claim_pipe()?;
        let inputs = match request.times.is_everything() {
            true => self.inputs.clone(),
            false => reach(self, request.times, false)?.into(),
        };
        Ok(Scan::new(inputs, self.profile.clone(), selection, request.ordered, self.limits_for(request), budget))
    }

    /// Starts to follow the input. A pipe is read from where it stands, whatever the start.
    pub fn follow(&self, request: &ScanRequest, start: Start, budget: &Budget) -> Result<Tail, OpenError> {
        let at = if let Start::At(time) = start { Some(time) } else { None };
        let since = request.times.since.max(at);
        let inputs = match (start, since) {
            (Start::End, _) => self.inputs.iter().map(|it| it.with_part(it.part().end..it.part().end)).collect(),
            (_, None) => self.inputs.to_vec(),
            _ => reach(self, TimeRange { since, until: None }, true)?,
        };
        let request = ScanRequest { times: TimeRange { since, ..request.times }, ..request.clone() };
        Tail::new(self, &request, Outset::Inputs(&inputs), budget)
    }

    /// Goes on from a [position](Tail::position) of a tail on the same path, through whatever rotation came since.
    pub fn resume(&self, request: &ScanRequest, position: &Position, budget: &Budget) -> Result<Tail, OpenError> {
        let outset = if self.can_reread() { Outset::Saved(position) } else { Outset::Inputs(&self.inputs) };
        Tail::new(self, request, outset, budget)
    }

    pub(crate) fn claim_pipe(&self) -> Result<(), OpenError> {
        match self.inputs.iter().find(|input| input.is_pipe()) {
            Some(pipe) if self.is_pipe_claimed.swap(true, Relaxed) => Err(OpenError::AlreadyRead(pipe.name().into())),
            _ => Ok(()),
        }
    }

    pub(crate) fn limits_for(&self, request: &ScanRequest) -> Limits {
        let narrowed = self.limits.chunk / request.columns.len().div_ceil(COLUMNS_TO_A_CHUNK).max(1);
        Limits { chunk: narrowed.max(SMALLEST_CHUNK).min(self.limits.chunk), ..self.limits }
    }
}
