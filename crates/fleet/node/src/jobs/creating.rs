//! Turns `CREATE JOB` and its plan into a definition.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use headwater_engine::{Closing, Input, Manner, Plan, Root};
use headwater_jobs::{Cutting, Definition, Grid, Reach, Version, stored};
use headwater_model::{Failure, Timestamp};
use headwater_plan::{Draft, Planned};

use super::{Options, plan_job, schema_bytes};

/// A `CREATE JOB` whose query is being planned.
#[derive(Clone)]
pub(crate) struct Creation {
    pub name: String,
    pub written: BTreeMap<String, String>,
    pub sql: String,
    pub client: String,
    pub replaces: Option<Arc<Definition>>,
    /// The jobs that it reads.
    pub inputs: Vec<String>,
    /// One of its streams has no time column.
    pub is_untimed: bool,
}

impl Creation {
    pub(crate) fn define(self, mut draft: Draft, now: Timestamp) -> Result<Definition, Failure> {
        let options = Options::parse(&self.written)?;
        let (planned, consent) = plan_job(&mut draft, options.qos)?;
        self.check_inputs(&planned)?;
        let plan = &planned.plan;
        let (grid, cutting) = self.cut(plan)?;
        let is_windowed = matches!(plan.manner(), Manner::Windows(_));
        let edge = match &self.replaces {
            // A window is sealed a while after its end, so every host hears of the edge in time.
            Some(old) if is_windowed => now.max(old.latest.edge),
            Some(old) => grid.end(grid.pane_at(now) + 1).max(old.latest.edge),
            None => now,
        };
        let since = options.since.map(|since| Timestamp(now.0.saturating_sub(since.as_nanos() as i64)));
        let (first_frame, start) = match (&self.replaces, is_windowed) {
            (Some(_), true) => (grid.pane_at(edge), plan.first_needed(grid.end(grid.pane_at(edge)))),
            (None, true) => (grid.pane_at(since.unwrap_or(now)) - 1, plan.first_needed(since.unwrap_or(now))),
            (replaces, false) => {
                let from = since.unwrap_or(edge);
                let is_read_back = replaces.is_none() && cutting != Cutting::BySlice;
                (grid.pane_at(if is_read_back { from } else { edge }), plan.first_needed(from).or(Some(from)))
            }
        };
        let start = start.unwrap_or(edge);
        let is_local = matches!(&plan.input, Input::Circuit(circuit) if circuit.is_local);
        let trailing = panes(plan.local_reach(), grid, "the join's interval")?;
        let paned =
            |panes| if plan.local().is_some() { Reach::Joined { panes, trailing } } else { Reach::Panes(panes) };
        let reach = match plan.manner() {
            Manner::Windows(window) if plan.is_paned() || is_local && cutting == Cutting::ByTime => {
                paned(panes(window.span(), grid, "the window")?)
            }
            Manner::Rows if plan.is_paned() => paned(1),
            Manner::Relation => Reach::Total,
            Manner::Windows(_) | Manner::Rows => Reach::History,
        };
        let first_pane = if cutting == Cutting::BySlice { first_frame } else { grid.pane_at(start).min(first_frame) };
        panes(now.0.saturating_sub(grid.end(first_pane).0), grid, "since, with the window")?;
        panes(options.retain.as_nanos() as i64, grid, "retain")?;
        let version = Version {
            number: self.replaces.as_ref().map_or(1, |old| old.latest.number + 1),
            created: now,
            edge,
            start,
            grid,
            first_pane,
            first_frame,
            reach,
            lookback: consent.stencil.map_or(0, |stencil| stencil.overlap() as u32),
            cutting,
            deadline: options.deadline,
            retain: options.retain,
            streams: planned.streams.iter().map(ToString::to_string).collect(),
            inputs: self.inputs,
            options: self.written,
            sql: self.sql,
            creator: self.client,
            is_relation: plan.manner() != Manner::Rows,
            draft: stored(&draft),
            schema: schema_bytes(&plan.schema)?.into(),
        };
        Ok(match self.replaces {
            Some(old) => old.replaced_by(version),
            None => Definition::new(self.name, version),
        })
    }

    fn check_inputs(&self, planned: &Planned) -> Result<(), Failure> {
        let Some(half) = planned.plan.worker().filter(|half| !half.scans.is_empty()) else {
            return Err(Failure::mistake(
                "a job must read a stream\nhelp: to filter another job, follow a query on it",
            ));
        };
        if planned.streams.iter().chain(&planned.tables).any(|name| name.to_string() == self.name) {
            return Err(Failure::mistake(format!(
                "the job {} would hide what it reads; give it another name",
                self.name
            )));
        }
        let joined_late = half.branches.iter().filter_map(|branch| match branch.root {
            Root::Table(table) => planned.tables.get(table).map(ToString::to_string),
            Root::Scan(_) => None,
        });
        match joined_late.into_iter().find(|table| self.inputs.contains(table)) {
            Some(job) => Err(Failure::mistake(format!(
                "a job can join the result of {job} only with a stream's rows, before they are grouped"
            ))),
            None => Ok(()),
        }
    }

    fn cut(&self, plan: &Plan) -> Result<(Grid, Cutting), Failure> {
        let has_tables = plan.worker().is_some_and(|half| {
            half.scans.iter().any(|scan| scan.is_table)
                || half.branches.iter().any(|it| matches!(it.root, Root::Table(_)))
        });
        let by_time = if self.is_untimed || has_tables { Cutting::ByTimeOnce } else { Cutting::ByTime };
        let window = match (plan.manner(), plan.closing()) {
            // Its panes go by the instants at which the hosts' joins give their rows.
            (_, Closing::Never) if plan.local().is_some() => return Ok((Grid::SECONDS, by_time)),
            (_, Closing::Never) => return Ok((Grid::SECONDS, Cutting::BySlice)),
            (Manner::Windows(window), _) => window,
            (_, Closing::Windows(windows)) if let [window] = windows[..] => window,
            // Its panes end where any of the windows does, which the grid does not tell.
            (_, Closing::Windows(_)) => return Ok((Grid::SECONDS, Cutting::ByTimeOnce)),
            (_, Closing::Instants) => return Ok((Grid::SECONDS, by_time)),
        };
        if window.slide() < Grid::FINEST {
            return Err(Failure::mistake("a job's window must slide by at least 100ms"));
        }
        Ok((Grid::new(window.slide(), window.end(0)), by_time))
    }
}

/// How many panes some nanoseconds take up, if that is within the limit.
fn panes(length: i64, grid: Grid, what: &str) -> Result<u32, Failure> {
    match (length.max(0) as u64).div_ceil(grid.step() as u64) {
        count if count <= Version::MOST_PANES as u64 => Ok(count as u32),
        count => Err(Failure::mistake(format!(
            "{what} spans {count} panes of {:?}, and a job can hold {}\nhelp: shorten it, or slide by more",
            Duration::from_nanos(grid.step() as u64),
            Version::MOST_PANES
        ))),
    }
}
