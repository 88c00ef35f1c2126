//! Queries whose rows need no merging, and are printed in the order of the input while it is still being read.

use std::collections::BTreeMap;

use headwater_engine::{Master, Plan, Progress};
use headwater_model::{ColumnType, FrameHeader, Hosts, ScanRequest};
use headwater_node::Ending;
use headwater_plan::Narrowness;

use super::lanes::{Delivered, Lanes};
use super::queue::{Queue, Taken};
use super::watch::Watch;
use crate::audience::Frames;
use crate::{Audience, Outcome, Stop};

/// What one pass has printed, and the next must not print again.
#[derive(Default)]
pub(super) struct Direct {
    printed: usize,
    /// Keys that `*` met after its columns were printed for good.
    left_out: BTreeMap<String, ColumnType>,
}

impl Direct {
    pub(super) fn request(&self, request: &ScanRequest) -> ScanRequest {
        ScanRequest { every_column: request.every_column && self.left_out.is_empty(), ..request.clone() }
    }

    /// Prints until the input ends, or until the chunk that the plan is too narrow for.
    pub(super) fn run(&mut self, plan: &Plan, lanes: &Lanes, audience: &mut dyn Audience) -> Result<(), Stop> {
        let queue = Queue::new(lanes.resources.threads);
        let deliver = |chunk: Delivered| {
            let reserve = || lanes.resources.budget.reserve("the rows waiting to be printed", chunk.rows.size());
            // Printing the chunks before this one makes room.
            let memory = reserve().or_else(|_| {
                queue.await_turn(chunk.sequence);
                reserve()
            })?;
            Ok(queue.put(chunk, memory))
        };
        lanes.run(&deliver, &|failed| queue.leave(failed), || {
            let printed = self.print(plan, lanes, &queue, audience);
            queue.close();
            lanes.scan.stop();
            printed
        })
    }

    fn print(&mut self, plan: &Plan, lanes: &Lanes, queue: &Queue, audience: &mut dyn Audience) -> Result<(), Stop> {
        let header = FrameHeader { revision: 1, hosts: Hosts::alone(), ..FrameHeader::default() };
        let (mut master, mut made) = (Master::awaiting_input(plan, lanes.resources), 0);
        let mut watch = Watch::new();
        loop {
            watch.check(audience, Some(&lanes.scan))?;
            match master.step()? {
                Progress::Rows { rows, .. } => {
                    let repeated = self.printed.saturating_sub(made).min(rows.num_rows());
                    made += rows.num_rows();
                    if repeated < rows.num_rows() {
                        self.printed = made;
                        audience.frame(&header, &rows.slice(repeated, rows.num_rows() - repeated))?;
                    }
                }
                Progress::NeedsRows => match queue.take() {
                    Taken::Chunk(chunk, _memory) if !chunk.too_narrow => master.push(Some(chunk.rows))?,
                    Taken::Chunk(..) => {
                        while lanes.narrowness == Narrowness::Survey
                            && matches!(queue.take(), Taken::Chunk(..) | Taken::NotYet)
                        {
                            watch.check(audience, Some(&lanes.scan))?;
                        }
                        return Ok(());
                    }
                    Taken::NotYet => {}
                    Taken::End => master.push(None)?,
                    Taken::Failed => return Ok(()),
                },
                Progress::Heartbeat(_) | Progress::Working => {}
                Progress::Done => return Ok(()),
            }
        }
    }

    /// Takes out of `wider` what comes too late for the rows already printed, and names the columns that must keep
    /// their types.
    pub(super) fn hold_back(
        &mut self,
        plan: &Plan,
        wider: &mut BTreeMap<String, ColumnType>,
        audience: &dyn Audience,
    ) -> Vec<String> {
        let Some(scan) = plan.worker().and_then(|half| half.scans.first()).filter(|_| self.printed > 0) else {
            return Vec::new();
        };
        let scanned = |name: &str| scan.request.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name));
        if scan.request.every_column && !audience.takes_new_columns() {
            self.left_out.extend(wider.extract_if(.., |name, _| scanned(name).is_none()));
        }
        // As text, a value may compare otherwise. Other rows could then pass a filter than those that were printed.
        let changes_comparisons = |name: &str, kind: ColumnType| {
            scanned(name)
                .is_some_and(|column| column.kind != ColumnType::Unknown && column.kind.widen(kind) == ColumnType::Text)
        };
        wider
            .iter()
            .filter(|&(name, &kind)| plan.drops_rows() && changes_comparisons(name, kind))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// Only now is it known whether the answer was complete, so one more frame says so.
    pub(super) fn finish(
        self,
        plan: &Plan,
        mut ending: Ending,
        strict: bool,
        audience: &mut dyn Audience,
    ) -> Result<Outcome, Stop> {
        ending.tally.wider.extend(self.left_out);
        Frames::new(audience, &ending, strict).finish(plan.schema.clone(), &ending)
    }
}
