//! The calls that create, drop and list jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use headwater_jobs::{Definition, From, Survey};
use headwater_model::{Failure, Timestamp};
use headwater_plan::{Query, nearest_name};

use super::Node;
use super::announcing::Change;
use crate::jobs::{self, Creation, JobMove, Options};
use crate::session::Session;
use crate::work::{Next, Product, Purpose};
use crate::{CallId, Effect, Work};

/// About what a job takes on each of its hosts, before it has any rows.
const LEAST_MEMORY: usize = 1 << 20;

impl Node {
    pub(super) fn create_job(
        &mut self,
        id: CallId,
        (name, written, replace): (String, BTreeMap<String, String>, bool),
        (query, views): (Query, Vec<(String, String)>),
        client: &str,
        now: Timestamp,
    ) -> Result<(), Failure> {
        self.standing.as_ref().ok_or_else(|| Failure::mistake("this agent runs no jobs"))?;
        Options::parse(&written)?;
        let (replaces, memory) = (self.job(&name), self.host.resources.budget.limit());
        if replaces.is_some() && !replace {
            return Err(Failure::mistake(format!("the job {name} exists\nhelp: CREATE OR REPLACE JOB replaces it")));
        } else if self.host.catalog.names().any(|declared| declared == name) {
            return Err(Failure::mistake(format!("agents declare something named {name}; give the job another name")));
        } else if replaces.is_none() && self.jobs().count() >= memory / LEAST_MEMORY {
            let jobs = self.jobs().count();
            return Err(Failure::trouble(format!("an agent's --memory cannot hold more than these {jobs} jobs")));
        }
        let (sql, client, inputs) = (query.sql.text().to_owned(), client.to_owned(), Vec::new());
        let creation = Creation { name, written, sql, client, replaces, inputs, is_untimed: false };
        self.sessions.insert(id, Session::creating(creation, query, views, now));
        self.advance(id, |session, _| Ok(session.plan()));
        Ok(())
    }

    /// Gives the fleet a job that has been planned.
    pub(super) fn publish_job(&mut self, job: Definition) -> Result<Change, Failure> {
        let (name, version) = (&job.name, &job.latest);
        let held = self.job(name);
        if held.as_ref().map_or(0, |held| held.latest.number) + 1 != version.number {
            return Err(Failure::trouble(format!("the job {name} was changed meanwhile; try again")));
        }
        if let Some(reader) = held.filter(|held| held.latest.schema != version.schema).and(self.reader_of(name)) {
            return Err(Failure::mistake(format!("{reader} reads {name}, so its columns must stay as they are")));
        }
        for input in &version.inputs {
            let source = self.job(input).ok_or_else(|| Failure::trouble(format!("the job {input} was dropped")))?;
            if self.depends_on(&source, name) {
                return Err(Failure::mistake(format!("{name} cannot read {input}, whose results come from {name}")));
            } else if Options::parse(&source.latest.options)?.qos.may_shed() {
                return Err(Failure::mistake(format!("{name} cannot read {input}, which may shed its results")));
            }
        }
        if let Some(reader) =
            self.reader_of(name).filter(|_| Options::parse(&version.options).is_ok_and(|it| it.qos.may_shed()))
        {
            return Err(Failure::mistake(format!("{reader} reads {name}, so it cannot shed its results")));
        }
        let key = self.with_jobs(|jobs, member, now| jobs.define(name, Some(&job), member, now)).transpose()?;
        let outcome = match version.number {
            1 => format!("created the job {name}"),
            number => format!("replaced the job {name} by version {number}"),
        };
        Ok(Change { key, outcome })
    }

    fn reader_of(&self, name: &str) -> Option<String> {
        self.jobs().find(|job| job.latest.inputs.iter().any(|input| input == name)).map(|job| job.name.clone())
    }

    fn depends_on(&self, job: &Definition, name: &str) -> bool {
        let mut reached = vec![job.name.clone()];
        for place in 0.. {
            let Some(next) = reached.get(place) else { break };
            let inputs = self.job(next).map(|job| job.latest.inputs.clone()).unwrap_or_default();
            let unseen: Vec<String> = inputs.into_iter().filter(|input| !reached.contains(input)).collect();
            reached.extend(unseen);
        }
        reached.iter().any(|each| each == name)
    }

    pub(super) fn drop_job(&mut self, name: &str, if_exists: bool) -> Result<Change, Failure> {
        if self.job(name).is_none() {
            let nearest = nearest_name(name, self.jobs().map(|job| job.name.as_str()));
            let help = nearest.map_or("SHOW JOBS lists them".into(), |nearest| format!("did you mean {nearest}?"));
            let outcome = format!("there is no job {name}");
            return match if_exists {
                true => Ok(Change { key: None, outcome }),
                false => Err(Failure::mistake(format!("{outcome}\nhelp: {help}"))),
            };
        }
        if let Some(reader) = self.reader_of(name) {
            return Err(Failure::mistake(format!("the job {reader} reads {name}; drop that first")));
        }
        let key = self.with_jobs(|jobs, member, now| jobs.define(name, None, member, now)).transpose()?;
        Ok(Change { key, outcome: format!("dropped the job {name}") })
    }

    /// Does what a session needs of jobs.
    pub(super) fn move_for_jobs(&mut self, id: CallId, wanted: JobMove) {
        match wanted {
            JobMove::Survey(jobs::TREES) => {
                _ = self.with_jobs(|jobs, member, now| jobs.survey_trees(id.0, member, now))
            }
            JobMove::Survey(_) => _ = self.with_jobs(|jobs, member, now| jobs.survey_masters(id.0, member, now)),
            JobMove::Fetch(job) => _ = self.with_jobs(|jobs, _, now| jobs.watch(id.0, job, From::LATEST, true, now)),
            JobMove::View(viewer) => {
                self.sessions.remove(&id).and_then(|session| session.query).inspect(|&query| self.member.close(query));
                self.view(id, *viewer);
            }
            JobMove::Define(creation, draft) => {
                let Some((standing, session)) = self.standing.as_mut().zip(self.sessions.get(&id)) else { return };
                let clock = standing.clock.clone();
                let error = clock().wall.0 - standing.jobs.time(clock()).wall.0;
                let define = move || {
                    Ok(Next::Done(Product::Definition(Box::new(
                        creation.define(*draft, Timestamp(clock().wall.0 - error))?,
                    ))))
                };
                self.effects.push_back(Effect::Work(Work::new(Purpose::Call(id), session.interest.clone(), define)));
            }
        }
    }

    pub(super) fn surveyed(&mut self, id: CallId, survey: &Survey) {
        let Some(now) = self.with_jobs(|_, _, now| now.wall) else { return };
        let definitions: Vec<Arc<Definition>> = self.jobs().cloned().collect();
        self.advance(id, |session, member| {
            session.surveyed(|name| match name {
                jobs::TREES => jobs::trees_table(survey, member),
                _ => jobs::jobs_table(definitions.iter(), survey, member, now),
            })
        });
    }
}
