//! A query over this host's own files: a fleet of one, whose two halves share a process.

mod direct;
mod follow;
mod input;
mod lanes;

use std::collections::BTreeMap;

use headwater_engine::{Delivery, Master, Plan, Progress, Resources, Worker};
use headwater_model::{Failure, Hosts, Tally};
use headwater_node::{Ending, Start, start_of};
use headwater_plan::{Catalog, Draft, Narrowness, Planned, Query, Settings};

use self::direct::Direct;
use self::input::Inputs;
use self::lanes::Lanes;
use crate::audience::Frames;
use crate::{Audience, Limits, Outcome, QueryOptions, Stop, files, system};

pub struct Local {
    resources: Resources,
    host: String,
}

impl Local {
    pub fn new(limits: &Limits) -> Result<Self, Failure> {
        Ok(Self { resources: limits.resources(0)?, host: system::host_name() })
    }

    pub fn run(
        &self,
        query: &Query,
        catalog: &Catalog,
        options: QueryOptions,
        audience: &mut dyn Audience,
    ) -> Result<Outcome, Stop> {
        let follows = options.follow.is_some();
        let mut draft = Draft::new(
            query.clone(),
            Settings { now: system::now(), times: options.times, can_reread: !follows, follows },
        );
        let (host, budget) = (&self.host, &self.resources.budget);
        let mut inputs = Inputs { catalog, host, budget, follow: options.follow, open: BTreeMap::new() };
        let mut direct = Direct::default();
        // Each pass but the last ends with a revision, and a draft accepts a bounded number of those.
        loop {
            let planned = inputs.plan(&mut draft)?;
            if let Some(follow) = options.follow
                && let Some(input) = planned.stream.as_ref().and_then(|name| inputs.open.get(name))
            {
                let start = match start_of(Some(&planned.plan), draft.settings(), follow.from_start) {
                    Start::End if input.is_new => Start::Beginning,
                    start => start,
                };
                return follow::follow(&self.host, (planned, &input.files, start), &self.resources, options, audience);
            }
            let Planned { plan, stream, unseen } = planned;
            let ending = |tally| Ending::new(tally, Hosts::alone(), &unseen);
            let (Some(half), Some((name, input))) =
                (plan.worker(), stream.and_then(|name| inputs.open.get_key_value(&name)))
            else {
                let master = Master::new(&plan, &self.resources, Vec::new(), options.by_window)?;
                return answer(&plan, master, ending(Tally::default()), options, audience);
            };
            let narrowness = draft.narrowness();
            let lanes = Lanes {
                scan: input.files.stream.scan(&direct.request(&half.scan), budget).map_err(files::failure)?,
                worker: Worker::new(half.clone(), plan.faults.clone(), &self.resources, Delivery::Direct),
                resources: &self.resources,
                narrowness,
            };
            let streams_rows = half.scan.ordered;
            if streams_rows {
                direct.run(&plan, &lanes, audience)?
            } else {
                lanes.run_to_end()?
            }
            let mut tally = lanes.scan.finish();
            if narrowness != Narrowness::Accept && !tally.wider.is_empty() {
                let held = direct.hold_back(&plan, &mut tally.wider, audience);
                draft.revise(name, tally.wider, &held);
                continue;
            }
            tally.merge(plan.faults.take());
            return match streams_rows {
                true => direct.finish(&plan, ending(tally), options.strict, audience),
                false => answer(&plan, lanes.into_master(&plan, options.by_window)?, ending(tally), options, audience),
            };
        }
    }
}

fn answer(
    plan: &Plan,
    mut master: Master,
    mut ending: Ending,
    options: QueryOptions,
    audience: &mut dyn Audience,
) -> Result<Outcome, Stop> {
    let mut frames = Frames::new(audience, &ending, options.strict);
    loop {
        match master.step()? {
            Progress::Rows { window_end, rows } => frames.give(window_end, &rows)?,
            Progress::Heartbeat(_) | Progress::Working => {}
            Progress::NeedsRows | Progress::Done => break,
        }
    }
    ending.tally.merge(plan.faults.take());
    frames.finish(plan.schema.clone(), &ending)
}
