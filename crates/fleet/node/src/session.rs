//! One client's query, at the agent that the client reached.
//!
//! Planning names a relation that it needs, a round asks every host what that is, and planning goes on. A last round
//! runs the plan. If some host's input did not fit the types, they are widened and that round is run again.
//!
//! A followed query has a round each time its client is ready for more, so a slow client only falls behind.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use headwater_cbt::Run;
use headwater_engine::{Manner, Window};
use headwater_jobs::{Definition as Job, Frame};
use headwater_model::{Failure, Hosts, TimeRange, Timestamp};
use headwater_plan::{
    Definition, Draft, HostJoins, PlanError, Purpose, Query, RelationName, Settings, SqlError, Table, Unseen,
};
use headwater_rollup::{Member, QueryId, TooManyQueries};

use crate::absences::Absences;
use crate::finish::Finishing;
use crate::jobs::{self, Creation, JobMove, References, Viewer};
use crate::listing::Listed;
use crate::protocol::Request;
use crate::selection::Selection;
use crate::work::{Interest, Next, Product};
use crate::{AnswerHead, Call, Ending, Head, Host, Parcel, Reply, Summary, system};

pub(crate) struct Session {
    draft: Draft,
    by_window: bool,
    follows: bool,
    from_start: bool,
    rounds: u64,
    absences: Absences,
    /// The only hosts whose rows can matter, once that has been worked out.
    selected: Option<BTreeSet<String>>,
    /// Whether the fleet's query was opened before that.
    is_too_wide: bool,
    awaited: Option<Awaited>,
    purpose: Purpose,
    jobs: References,
    /// The hosts that the system tables were gathered from, and any warnings about them.
    gathered: Ending,
    /// The fleet's query, from the first round on.
    pub(crate) query: Option<QueryId>,
    pub(crate) interest: Interest,
}

/// What the parcel that comes next is for.
enum Awaited {
    Survey { name: String, unknown: SqlError },
    Listing(Listed),
    JobTable(&'static str),
    Rows(Outline),
    Report,
}

/// What a session needs to know of a plan.
pub(crate) struct Outline {
    schema: SchemaRef,
    reads_logs: bool,
    unseen: Vec<Unseen>,
    /// Its window, if each is worked out from its own panes.
    paned: Option<Window>,
    selection: Option<Selection>,
}

/// The result of planning.
pub(crate) struct Planning {
    draft: Draft,
    outline: Result<Outline, PlanError>,
    selected: Option<BTreeSet<String>>,
}

impl Planning {
    /// The relation that must be defined before planning can go on.
    pub(crate) fn needs(&self) -> Option<&str> {
        if let Err(PlanError::Needs { name: RelationName::Declared(name), .. }) = &self.outline {
            Some(name)
        } else {
            None
        }
    }
}

/// What a session needs next.
pub(crate) enum Move {
    Work(Box<dyn FnOnce(Arc<Host>) -> Result<Next, Failure> + Send>),
    Ask(Request),
    List(Listed),
    Jobs(JobMove),
    Reply(Box<Reply>),
}

impl Session {
    pub(crate) fn new(call: Call, now: Timestamp) -> Self {
        let purpose = call.query.purpose;
        let mut draft = Draft::new(
            call.query,
            Settings {
                now,
                times: call.times,
                can_reread: !call.follows,
                follows: call.follows,
                emits_changes: call.emits_changes,
                spans_hosts: true,
                host_joins: HostJoins::Any,
            },
        );
        for (name, text) in call.views {
            draft.define(RelationName::Declared(name), Definition::View(text));
        }
        Self {
            draft,
            by_window: call.by_window,
            follows: call.follows,
            from_start: call.from_start,
            rounds: 0,
            absences: Absences::default(),
            selected: None,
            is_too_wide: false,
            awaited: None,
            purpose,
            jobs: References::default(),
            gathered: Ending { hosts: Hosts::alone(), ..Ending::default() },
            query: None,
            interest: Interest::default(),
        }
    }

    /// Plans a job's query as one that is followed.
    pub(crate) fn creating(creation: Creation, query: Query, views: Vec<(String, String)>, now: Timestamp) -> Self {
        let (times, follows, from_start) = (TimeRange::default(), true, false);
        let call = Call { query, views, times, by_window: true, emits_changes: false, follows, from_start };
        let session = Self::new(call, now);
        Self { jobs: References { creation: Some(creation), ..References::default() }, ..session }
    }

    pub(crate) fn plan(&self) -> Move {
        let mut draft = self.draft.clone();
        Move::Work(Box::new(move |_| {
            let outline = draft.plan();
            let outline = outline.map(|planned| Outline {
                reads_logs: planned.plan.worker().is_some(),
                paned: match planned.plan.manner() {
                    Manner::Windows(window) if planned.plan.is_paned() && planned.plan.local().is_none() => {
                        Some(window)
                    }
                    _ => None,
                },
                selection: Selection::of(&planned),
                schema: planned.plan.schema,
                unseen: planned.unseen,
            });
            Ok(Next::Done(Product::Planning(Box::new(Planning { draft, outline, selected: None }))))
        }))
    }

    /// `job` is the one with the name that planning needs, if there is any.
    pub(crate) fn planned(
        &mut self,
        planning: Planning,
        job: Option<Arc<Job>>,
        member: &Member<Parcel>,
    ) -> Result<Move, Failure> {
        self.draft = planning.draft;
        if planning.selected.is_some() {
            (self.selected, self.is_too_wide) = (planning.selected, true);
        }
        match planning.outline {
            Ok(_) if let Some(creation) = self.jobs.creation.take() => {
                Ok(Move::Jobs(JobMove::Define(Box::new(creation), Box::new(self.draft.clone()))))
            }
            Ok(outline) if let Some(job) = self.jobs.unfetched.last().filter(|_| self.purpose == Purpose::Run) => {
                let is_alone = !outline.reads_logs && self.jobs.unfetched.len() == 1 && !self.jobs.has_fetched;
                if is_alone { self.view(job.clone()) } else { Ok(Move::Jobs(JobMove::Fetch(job.clone()))) }
            }
            Ok(outline) if self.follows && self.jobs.has_fetched => Err(Failure::mistake(format!(
                "a followed query cannot read a job together with {}\nhelp: make it a job, which can, and follow that",
                if outline.reads_logs { "a stream" } else { "another job" }
            ))),
            Err(PlanError::Needs { .. }) if let Some(job) = job => {
                self.jobs.meet(job, &mut self.draft)?;
                Ok(self.plan())
            }
            Err(PlanError::Needs { name: RelationName::Declared(name), .. })
                if let Some(table) = [jobs::JOBS, jobs::TREES].into_iter().find(|table| *table == name) =>
            {
                self.awaited = Some(Awaited::JobTable(table));
                Ok(Move::Jobs(JobMove::Survey(table)))
            }
            Ok(outline) if outline.selection.is_some() && self.selected.is_none() => {
                let (draft, roster) = (self.draft.clone(), member.roster().cloned().collect());
                Ok(Move::Work(Box::new(move |_| {
                    let selected = outline.selection.as_ref().map(|selection| selection.among(roster));
                    Ok(Next::Done(Product::Planning(Box::new(Planning { draft, outline: Ok(outline), selected }))))
                })))
            }
            Ok(outline) if outline.reads_logs && self.follows => {
                self.absences = Absences::new(outline.paned);
                Ok(reply(Head::Following(Box::new(self.draft.clone())), Run::default()))
            }
            Ok(outline) => {
                let (mut draft, by_window, reads_logs) = (self.draft.clone(), self.by_window, outline.reads_logs);
                self.awaited = Some(Awaited::Rows(outline));
                Ok(match reads_logs {
                    true => Move::Ask(Request::Run { draft: Box::new(draft), by_window }),
                    false => Move::Work(Box::new(move |host| {
                        Ok(Next::then(Box::new(Finishing::new(&draft.plan()?.plan, &host.resources, Vec::new(), Summary::default(), by_window)?)))
                    })),
                })
            }
            Err(PlanError::Needs { name: RelationName::Declared(name), .. }) if name == system::NODES => {
                self.draft.define(RelationName::Declared(name), Definition::Table(system::nodes(member.roster())));
                Ok(self.plan())
            }
            Err(PlanError::Needs { name: RelationName::Declared(name), unknown }) => {
                if let Some(listed) = Listed::named(&name) {
                    self.awaited = Some(Awaited::Listing(listed));
                    return Ok(Move::List(listed));
                }
                self.awaited = Some(Awaited::Survey { name: name.clone(), unknown });
                Ok(Move::Ask(Request::Survey { name, wants_facts: self.draft.wants_facts() }))
            }
            Err(PlanError::Needs { name: RelationName::Path(_), unknown }) => Err(unknown
                .reworded("a fleet query cannot name a path")
                .help("it reads only the streams that agents declare with --streams; leave out --agent to read files here")
                .into()),
            Err(wrong) => Err(wrong.into()),
        }
    }

    /// The fleet's query for the next round. The first fixes its roster, which the query's conditions may narrow once.
    pub(crate) fn open(&mut self, member: &mut Member<Parcel>) -> Result<QueryId, TooManyQueries> {
        if let Some(wide) = self.query.take_if(|_| std::mem::take(&mut self.is_too_wide)) {
            member.close(wide);
        }
        let open = || member.open(|host| self.selected.as_ref().is_none_or(|selected| selected.contains(&host.name)));
        let query = self.query.map_or_else(open, Ok)?;
        Ok(*self.query.insert(query))
    }

    fn view(&self, job: Arc<Job>) -> Result<Move, Failure> {
        let Settings { times, emits_changes, .. } = *self.draft.settings();
        if emits_changes {
            return Err(Failure::mistake(format!("--emit changes needs the whole result: SELECT * FROM {}", job.name)));
        }
        let since = times.since.or(self.from_start.then_some(Timestamp(i64::MIN)));
        let viewer = Viewer::new(job, Some(self.draft.clone()), TimeRange { since, ..times }, self.follows);
        Ok(Move::Jobs(JobMove::View(Box::new(viewer))))
    }

    /// Takes the latest result of a job that the query reads.
    pub(crate) fn fetched(&mut self, frame: Option<&Frame>) -> Result<Move, Failure> {
        self.jobs.fetched(frame, &mut self.draft, &mut self.gathered)?;
        Ok(self.plan())
    }

    pub(crate) fn surveyed(&mut self, table: impl FnOnce(&str) -> Table) -> Result<Move, Failure> {
        let Some(Awaited::JobTable(name)) = self.awaited.take() else { return Err(not_asked_for()) };
        self.draft.define(RelationName::Declared(name.into()), Definition::Table(table(name)));
        Ok(self.plan())
    }

    /// The next round of a followed query.
    pub(crate) fn resume(&mut self) -> Move {
        (self.rounds, self.awaited) = (self.rounds + 1, Some(Awaited::Report));
        Move::Ask(Request::Report {
            draft: Box::new(self.draft.clone()),
            from_start: self.from_start,
            round: self.rounds,
            given_up: self.absences.given_up.clone(),
            returning: self.absences.returning.clone(),
        })
    }

    pub(crate) fn answered(&mut self, parcel: Parcel, hosts: Hosts) -> Result<Move, Failure> {
        let Parcel { summary, run } = parcel;
        if let Some(failure) = summary.failure {
            return Err(failure);
        }
        match self.awaited.take().ok_or_else(not_asked_for)? {
            Awaited::JobTable(_) => return Err(not_asked_for()),
            Awaited::Survey { name, unknown } => match (summary.found, summary.absent) {
                (Some(definition), _) => {
                    if let (Some(creation), Definition::Stream(shape)) = (&mut self.jobs.creation, &definition) {
                        creation.is_untimed |= shape.time.is_none() && !shape.traits.is_table;
                    }
                    self.draft.define(RelationName::Declared(name), definition);
                    self.draft.describe(summary.facts);
                }
                (None, Some(reason)) => {
                    return Err(Failure::trouble(format!("no host has any input for {name}; {reason}")));
                }
                (None, None) if !hosts.missing.is_empty() => {
                    let missing = hosts.missing.iter().take(20).cloned().collect::<Vec<_>>().join(", ");
                    return Err(Failure::trouble(format!(
                        "no host that answered has {name}, and these did not answer: {missing}"
                    )));
                }
                (None, None) => {
                    let names = summary
                        .names
                        .iter()
                        .map(String::as_str)
                        .chain([system::NODES, jobs::JOBS, jobs::TREES])
                        .chain(Listed::ALL.map(Listed::name));
                    return Err(unknown.suggest(&name, "names that agents declare", names).into());
                }
            },
            Awaited::Listing(listed) => {
                self.gathered.hosts = hosts;
                self.gathered.notes.extend(summary.listing.note(listed));
                let table = Definition::Table(summary.listing.into_table(listed));
                self.draft.define(RelationName::Declared(listed.name().into()), table);
            }
            Awaited::Rows(_) if !summary.widening.is_empty() => self.draft.revise(summary.widening, &[]),
            Awaited::Rows(outline) => {
                let hosts = if outline.reads_logs { hosts } else { self.gathered.hosts.clone() };
                let mut ending = Ending::new(summary.tally, hosts, &outline.unseen);
                ending.tally.merge(std::mem::take(&mut self.gathered.tally));
                ending.notes.append(&mut self.gathered.notes);
                return Ok(reply(Head::Answer(AnswerHead::new(&outline.schema, ending)?), run));
            }
            Awaited::Report => {
                let hosts = self.absences.after_round(hosts, summary.adrift, summary.pace.heartbeat, summary.windows);
                let ending = Ending { tally: summary.tally, hosts, notes: Vec::new() };
                return Ok(reply(Head::Report { ending, windows: summary.windows, pace: summary.pace }, run));
            }
        }
        Ok(self.plan())
    }
}

fn not_asked_for() -> Failure {
    Failure::trouble("an answer came that was not asked for")
}

fn reply(head: Head, run: Run) -> Move {
    Move::Reply(Box::new(Reply { head, run }))
}
