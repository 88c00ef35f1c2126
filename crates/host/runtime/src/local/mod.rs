//! A query over this host's own files: a fleet of one, whose two halves share a process.

mod direct;
mod follow;
mod input;
mod lanes;
mod queue;
mod watch;

use std::collections::BTreeMap;

use headwater_engine::{Delivery, Master, Plan, Progress, Resources, Worker};
use headwater_model::{Failure, Hosts, Tally};
use headwater_node::{Ending, Met, load_table, start_of};
use headwater_plan::{Catalog, Draft, HostJoins, Narrowness, Planned, Query, Settings};

use self::direct::Direct;
use self::input::Inputs;
use self::lanes::{Lanes, master_of};
use self::watch::Watch;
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
        let follows = options.follows;
        let mut draft = Draft::new(
            query.clone(),
            Settings {
                now: system::now(),
                times: options.times,
                can_reread: !follows,
                follows,
                emits_changes: options.emits_changes,
                spans_hosts: false,
                host_joins: HostJoins::None,
            },
        );
        let (host, budget) = (&self.host, &self.resources.budget);
        let mut inputs = Inputs { catalog, host, budget, options, open: BTreeMap::new() };
        let mut direct = Direct::default();
        // Each pass but the last ends with a revision, and a draft accepts a bounded number of those.
        loop {
            let planned = inputs.plan(&mut draft, audience)?;
            if follows && planned.plan.worker().is_some() {
                let mut opened = headwater_node::Inputs::open(&planned, host, &mut Tally::default(), |name| {
                    Ok(inputs.open.get(name).map(|input| input.files.clone() as _))
                })?;
                opened.are_new = planned.streams.iter().map(|name| inputs.open[name].is_new).collect();
                let start = start_of(Some(&planned.plan), draft.settings(), options.from_start);
                return follow::follow(host, (planned, &opened, start), &self.resources, options, audience);
            }
            let Planned { plan, streams, tables, unseen, .. } = planned;
            let ending = |tally| Ending::new(tally, Hosts::alone(), &unseen);
            let Some(half) = plan.worker() else {
                let master = Master::new(&plan, &self.resources, Vec::new(), options.by_window)?;
                return answer(&plan, master, ending(Tally::default()), options, audience);
            };
            let worker = Worker::new(half.clone(), plan.faults.clone(), &self.resources, Delivery::Direct);
            let (narrowness, mut met) = (draft.narrowness(), Met::default());
            for (place, name) in tables.iter().enumerate() {
                met.add(name, load_table(&worker, place, &half.tables[place], &*inputs.open[name].files, budget)?);
            }
            let streams_rows = half.scans.iter().any(|scan| scan.request.ordered);
            let threads = if half.is_sequential() { 1 } else { self.resources.threads };
            let resources = &Resources { threads, ..self.resources.clone() };
            for (place, name) in streams.iter().enumerate() {
                if narrowness != Narrowness::Accept && !met.widening.is_empty() {
                    break;
                }
                let request = direct.request(&half.scans[place].request);
                let scan = inputs.open[name].files.stream.scan(&request, budget).map_err(files::failure)?;
                let lanes = Lanes { scan, place, worker: &worker, resources, narrowness };
                if streams_rows {
                    direct.run(&plan, &lanes, audience)?
                } else {
                    lanes.run_to_end(audience)?
                }
                met.add(name, lanes.scan.finish());
            }
            let Met { mut tally, mut widening } = met;
            if narrowness != Narrowness::Accept && !widening.is_empty() {
                let held = widening.values_mut().flat_map(|wider| direct.hold_back(&plan, wider, audience));
                let held: Vec<String> = held.collect();
                draft.revise(widening, &held);
                continue;
            }
            tally.merge(plan.faults.take());
            if streams_rows {
                return direct.finish(&plan, ending(tally), options.strict, audience);
            }
            let master = master_of(&plan, worker, &self.resources, options.by_window)?;
            return answer(&plan, master, ending(tally), options, audience);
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
    let mut watch = Watch::new();
    loop {
        watch.check(frames.audience, None)?;
        match master.step()? {
            Progress::Rows { window_end, rows } => frames.give(window_end, &rows)?,
            Progress::Heartbeat(_) | Progress::Working => {}
            Progress::NeedsRows | Progress::Done => break,
        }
    }
    ending.tally.merge(plan.faults.take());
    frames.finish(plan.schema.clone(), &ending)
}
