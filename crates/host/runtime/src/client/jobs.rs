//! Shows a job's frames, through whichever agent is alive.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use headwater_engine::Changes;
use headwater_model::{Failure, FrameHeader, Hosts, Timestamp};
use headwater_node::{Call, Ending, Errand, FrameDecoder, FrameHead, Head};

use super::line::{Break, Line};
use super::{Client, out_of_turn, unless};
use crate::audience::MissingHosts;
use crate::{Audience, Outcome, QueryOptions, Stop};

/// How often the problems of a job that is followed are told.
const WARN_EVERY: Duration = Duration::from_secs(10);
const MOST_REMEMBERED: usize = 4096;

struct Showing<'a> {
    audience: &'a mut dyn Audience,
    options: QueryOptions,
    /// The best frame so far for the latest time, and for each earlier one that is incomplete.
    shown: BTreeMap<Timestamp, (bool, u64, u64)>,
    /// With the version whose columns they have.
    changes: Option<(u64, Changes)>,
    /// The hosts that the last changes lacked.
    missing: MissingHosts,
    warned: Option<Instant>,
    is_incomplete: bool,
}

impl Client {
    pub(super) async fn show_job(
        &self,
        (mut head, mut line): (Head, Line),
        mut call: Call,
        options: QueryOptions,
        audience: &mut dyn Audience,
    ) -> Result<Outcome, Stop> {
        let (shown, changes, missing, warned, is_incomplete) = Default::default();
        let mut showing = Showing { audience, options, shown, changes, missing, warned, is_incomplete };
        loop {
            let next = async {
                let frame = match &head {
                    Head::Frame(frame) => frame,
                    Head::Done(_) => return Ok(None),
                    _ => return Err(out_of_turn().into()),
                };
                let rows = self.rows(frame, &mut line, &*showing.audience).await?;
                showing.show(frame, &rows, self)?;
                match frame.is_last {
                    true => Ok(None),
                    false => unless(|| showing.audience.is_leaving(), line.head()).await.map(Some),
                }
            };
            head = match next.await {
                Ok(Some(head)) => head,
                Err(Break::Agent(_)) if options.follows && self.door.pass_over() => {
                    call.times.since = showing.shown.keys().next().copied().or(call.times.since);
                    let errand = Errand::Query(call.clone());
                    let first;
                    (first, line) = unless(|| showing.audience.is_leaving(), self.begin(&errand)).await?;
                    first
                }
                Err(Break::Other(Stop::Closed)) if showing.audience.is_leaving() => return Ok(showing.outcome()),
                Ok(None) => return Ok(showing.outcome()),
                Err(reason) => return Err(reason.into()),
            };
        }
    }

    async fn rows(&self, frame: &FrameHead, line: &mut Line, audience: &dyn Audience) -> Result<RecordBatch, Break> {
        let (decoder, mut batches) = (FrameDecoder::new(&frame.answer)?, Vec::new());
        let mut memory = self.resources.budget.empty_reservation("the rows of one of a job's frames");
        while let Some(block) = unless(|| audience.is_leaving(), line.block()).await? {
            for (_, rows) in decoder.decode(&block).map_err(Failure::from)? {
                memory.resize(memory.bytes() + 2 * rows.get_array_memory_size()).map_err(Failure::from)?;
                batches.push(rows);
            }
        }
        Ok(concat_batches(&decoder.schema(), &batches).map_err(Failure::trouble)?)
    }
}

impl Showing<'_> {
    fn show(&mut self, frame: &FrameHead, rows: &RecordBatch, client: &Client) -> Result<(), Stop> {
        let lost_input = self.options.strict && frame.answer.ending.tally.lost_input();
        let header = FrameHeader { complete: frame.header.complete && !lost_input, ..frame.header.clone() };
        let (time, version) = (header.time.unwrap_or(Timestamp(0)), header.job.as_ref().map_or(0, |job| job.1));
        let rank = (frame.header.complete, version, header.revision);
        let is_newest = self.shown.last_key_value().is_none_or(|(&latest, _)| time >= latest);
        if !self.shown.get(&time).map_or(is_newest, |&shown| shown < rank) {
            return Ok(());
        }
        self.shown.insert(time, rank);
        let latest = self.shown.last_key_value().map_or(time, |(&latest, _)| latest);
        self.shown.retain(|&time, &mut (is_complete, ..)| time == latest || !is_complete && !frame.is_total);
        self.is_incomplete |= lost_input || self.shown.len() > MOST_REMEMBERED && self.shown.pop_first().is_some();
        self.warn(&frame.answer.ending);
        let is_followed = self.options.follows;
        let room =
            self.audience.rows_to_redraw().filter(|_| is_followed && frame.is_relation && !self.options.emits_changes);
        let wants_changes = self.options.emits_changes || is_followed && frame.is_total && !self.options.by_window;
        match room {
            _ if !is_newest && room.is_none() && wants_changes && frame.is_relation => Ok(()),
            Some(room) => {
                let shown = room.min(rows.num_rows());
                self.audience.redraw(&header, &rows.slice(0, shown), rows.num_rows() - shown)
            }
            None if wants_changes && header.shed => {
                let note = format!("the result for {time} was shed, so its changes come with the next");
                self.audience.warn(&Ending { notes: vec![note], ..Ending::default() });
                Ok(())
            }
            None if wants_changes && frame.is_relation => {
                let changes = match &mut self.changes {
                    Some((made_for, changes)) if *made_for == version => changes,
                    other => &mut other.insert((version, Changes::new(&rows.schema(), &client.resources.budget)?)).1,
                };
                changes.add(rows)?;
                // Changes are not revisions of one another, so they do not go by the job's name.
                let header = FrameHeader { job: None, ..header };
                self.missing.note(&header.hosts, self.audience);
                changes.settle(time, |rows| self.audience.frame(&header, &rows))
            }
            None => self.audience.frame(&header, rows),
        }
    }

    /// While following, a frame's own header tells of missing hosts.
    fn warn(&mut self, ending: &Ending) {
        if !self.options.follows {
            return self.audience.warn(ending);
        }
        let is_due = !ending.tally.problems.is_empty() && self.warned.is_none_or(|at| at.elapsed() >= WARN_EVERY);
        if is_due || !ending.notes.is_empty() {
            self.warned = Some(Instant::now());
            self.audience.warn(&Ending { hosts: Hosts::default(), ..ending.clone() });
        }
    }

    fn outcome(&self) -> Outcome {
        let is_incomplete = self.is_incomplete || self.shown.values().any(|&(is_complete, ..)| !is_complete);
        if is_incomplete { Outcome::Incomplete } else { Outcome::Complete }
    }
}
