//! A query over this host's own files: a fleet of one, whose two halves share a process.

mod direct;
mod follow;
mod lanes;

use std::collections::BTreeMap;

use headwater_engine::{Delivery, Master, Plan, Progress, Resources, Worker};
use headwater_model::{Failure, Hosts, Origin, StreamDeclaration, Tally};
use headwater_node::{Ending, start_of};
use headwater_plan::{
    Catalog, Declared, Definition, Draft, Narrowness, PlanError, Planned, Query, RelationName, Settings,
};
use headwater_stream::Stream;

use self::direct::Direct;
use self::lanes::Lanes;
use crate::audience::Frames;
use crate::files::OnDisk;
use crate::{Audience, Limits, Outcome, QueryOptions, Stop, files, system};

const STDIN: &str = "stdin";

pub struct Local {
    resources: Resources,
    host: String,
}

type Streams = BTreeMap<RelationName, Stream>;

impl Local {
    pub fn new(limits: &Limits) -> Result<Self, Failure> {
        Ok(Self { resources: limits.resources(0)?, host: system::host_name() })
    }

    /// Checks a declaration's options, without looking at its input.
    pub fn check(declaration: &StreamDeclaration) -> Result<(), Failure> {
        Stream::check(declaration).map_err(files::failure)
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
        let (mut streams, mut direct) = (Streams::new(), Direct::default());
        // Each pass but the last ends with a revision, and a draft accepts a bounded number of those.
        loop {
            let planned = self.plan(&mut draft, catalog, &mut streams)?;
            if let Some(follow) = options.follow
                && let Some(stream) = planned.stream.as_ref().and_then(|name| streams.remove(name))
            {
                let start = start_of(&planned.plan, draft.settings(), follow.from_start);
                return follow::follow(
                    &self.host,
                    (planned, &OnDisk(stream), start),
                    &self.resources,
                    options,
                    audience,
                );
            }
            let Planned { plan, stream, unseen } = planned;
            let ending = |tally| Ending::new(tally, Hosts::alone(), &unseen);
            let (Some(half), Some((name, stream))) =
                (plan.worker(), stream.and_then(|name| streams.get_key_value(&name)))
            else {
                let master = Master::new(&plan, &self.resources, Vec::new(), options.by_window)?;
                return answer(&plan, master, ending(Tally::default()), options, audience);
            };
            let narrowness = draft.narrowness();
            let lanes = Lanes {
                scan: stream.scan(&direct.request(&half.scan), &self.resources.budget).map_err(files::failure)?,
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

    /// Plans, opening each stream as the planner comes to it.
    fn plan(&self, draft: &mut Draft, catalog: &Catalog, streams: &mut Streams) -> Result<Planned, Failure> {
        loop {
            let (name, unknown) = match draft.plan() {
                Err(PlanError::Needs { name, unknown }) => (name, unknown),
                planned => return Ok(planned?),
            };
            let implied = |origin| StreamDeclaration {
                name: name.to_string(),
                origin,
                columns: Vec::new(),
                options: BTreeMap::new(),
            };
            let declaration = match &name {
                RelationName::Path(path) => implied(Origin::Path(path.clone())),
                RelationName::Declared(declared) => match catalog.get(declared) {
                    Some(Declared::Stream(declaration)) => declaration.clone(),
                    Some(Declared::View(text)) => {
                        draft.define(name, Definition::View(text.clone()));
                        continue;
                    }
                    None if declared == STDIN => implied(Origin::Stdin),
                    None if declared.starts_with("system.") => {
                        return Err(unknown
                            .reworded(format!("{declared} describes a fleet"))
                            .help("ask one with --agent")
                            .into());
                    }
                    None if declared.contains('.') => return Err(unknown.into()),
                    None => {
                        return Err(unknown.suggest(declared, "declared names", catalog.names().chain([STDIN])).into());
                    }
                },
            };
            let stream = Stream::open(&declaration, &self.host).map_err(files::failure)?;
            if !stream.can_reread() {
                draft.read_once();
            }
            draft.define(name.clone(), Definition::Stream(stream.shape().clone()));
            streams.insert(name, stream);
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
