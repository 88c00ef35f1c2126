//! What clients and nodes tell each other. Hosts exchange SQL text and column types, never plans.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use headwater_cbt::Run;
use headwater_engine::WindowSpan;
use headwater_model::{Failure, Tally, TimeRange, Timestamp};
use headwater_plan::{Command, Definition, Draft, Fact, Query, Widening};
use headwater_rollup::Versioned;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::listing::{Listed, Listing, shortened};
use crate::{AnswerHead, Ending, FrameHead, Pace};

/// What a client asks of the agent that it reaches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Errand {
    Query(Call),
    /// With the names and texts of the views that the client's script has declared.
    Command {
        command: Command,
        views: Vec<(String, String)>,
    },
}

impl Errand {
    /// For a log.
    pub fn summary(&self) -> String {
        shortened(&match self {
            Self::Query(call) => call.query.sql.text().to_owned(),
            Self::Command { command, .. } => match command {
                Command::CreateJob { name, query, .. } => format!("CREATE JOB {name} AS {}", query.sql.text()),
                Command::DropJob { name, .. } => format!("DROP JOB {name}"),
                Command::KillQuery { id } => format!("KILL QUERY '{id}'"),
                Command::DropNode { name } => format!("DROP NODE '{name}'"),
            },
        })
    }
}

/// A client's query.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub query: Query,
    /// The names and texts of the views that the client's script has declared.
    pub views: Vec<(String, String)>,
    pub times: TimeRange,
    /// Give each window frames of its own.
    pub by_window: bool,
    /// Give each instant's net inserts and deletes.
    pub emits_changes: bool,
    pub follows: bool,
    /// `--since start`: a followed query reads all that is there first, and a job gives every result that is kept.
    pub from_start: bool,
}

/// One message to a client, and the run whose blocks follow it.
pub struct Reply {
    pub head: Head,
    pub run: Run,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Head {
    /// The whole answer of a query that ends. The run holds its frames.
    Answer(AnswerHead),
    /// What the client must plan, to run the master half of a query that follows. Reports come next.
    Following(Box<Draft>),
    /// What is new on all of the hosts. The run holds a partial's records.
    Report { ending: Ending, windows: Option<WindowSpan>, pace: Pace },
    /// A command has been carried out. This says what it did, in words.
    Done(String),
    /// One of a job's frames. The run holds its rows.
    Frame(Box<FrameHead>),
}

impl Head {
    /// Whether the call ends with it.
    pub fn is_last(&self) -> bool {
        match self {
            Self::Answer(_) | Self::Done(_) => true,
            Self::Report { pace, .. } => pace.heartbeat.is_none(),
            Self::Following(_) => false,
            Self::Frame(frame) => frame.is_last,
        }
    }
}

/// What one round asks of every host, and for whom.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Round {
    pub asker: Asker,
    pub duty: Duty,
}

/// Who asked what through which agent, for every host to log.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Asker {
    pub client: String,
    pub agent: String,
    pub sql: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Duty {
    /// A [`Request`], which only a worker decodes.
    Request(Bytes),
    List(Listed),
    /// End the query with this id, and list it.
    Kill(String),
    /// Put this in the fleet's map, without waiting for gossip to bring it.
    Store {
        key: String,
        value: Versioned,
    },
}

/// What a round asks of a host's logs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// What is this name here?
    Survey {
        name: String,
        wants_facts: bool,
    },
    Run {
        draft: Box<Draft>,
        by_window: bool,
    },
    /// What is new in a followed stream? The hosts in `given_up` have missed a round, and are to say nothing.
    /// Those `returning` are to start again, each at its time.
    Report {
        draft: Box<Draft>,
        from_start: bool,
        round: u64,
        given_up: BTreeSet<String>,
        returning: BTreeMap<String, Timestamp>,
    },
}

/// What travels up a query's tree, and from its master to the agent that asked.
#[derive(Clone, Default)]
pub struct Parcel {
    pub summary: Summary,
    /// A partial's records, or an answer's frames.
    pub run: Run,
}

/// The small part of a parcel. Summaries merge as their hosts' rows do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub(crate) failure: Option<Failure>,
    /// What the surveyed name is, on the hosts that have something under it.
    pub(crate) found: Option<Definition>,
    /// Where hosts differ, a name has several values.
    pub(crate) facts: Vec<Fact>,
    /// Why a host that declares the surveyed stream has nothing under it.
    pub(crate) absent: Option<String>,
    /// Some of the names that hosts do declare, for a suggestion.
    pub(crate) names: BTreeSet<String>,
    pub(crate) tally: Tally,
    pub(crate) windows: Option<WindowSpan>,
    pub(crate) pace: Pace,
    /// The parcel is a job's, and its header says all the rest.
    pub(crate) is_for_job: bool,
    /// What the plan was too narrow for in some host's input. If there is any, there are no records.
    pub(crate) widening: Widening,
    pub(crate) listing: Listing,
    /// The hosts that have lost their place in a followed query, as after a restart or a long pause.
    pub(crate) adrift: BTreeSet<String>,
}

impl Summary {
    const MOST_NAMES: usize = 256;
    const MOST_FACTS: usize = 32;

    pub(crate) fn merged(summaries: impl IntoIterator<Item = Self>) -> Self {
        summaries.into_iter().fold(Self::default(), Self::merge)
    }

    fn merge(mut self, other: Self) -> Self {
        self.failure = least(self.failure, other.failure);
        self.absent = least(self.absent, other.absent);
        self.found = match (self.found, other.found) {
            (Some(Definition::Stream(mut shape)), Some(Definition::Stream(other))) => {
                shape.merge(other);
                Some(Definition::Stream(shape))
            }
            (Some(mine), Some(theirs)) if mine != theirs => {
                self.failure =
                    Some(Failure::trouble("hosts declare that view differently, so its rows would not add up"));
                Some(mine)
            }
            (mine, theirs) => mine.or(theirs),
        };
        self.names = self
            .names
            .into_iter()
            .chain(other.names)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .take(Self::MOST_NAMES)
            .collect();
        for fact in other.facts {
            if self.facts.len() < Self::MOST_FACTS && !self.facts.contains(&fact) {
                self.facts.push(fact);
            }
        }
        self.tally.merge(other.tally);
        self.windows = WindowSpan::union([self.windows, other.windows]);
        self.pace = self.pace.merge(other.pace);
        self.adrift.extend(other.adrift);
        self.listing = self.listing.merge(other.listing);
        for (stream, columns) in other.widening {
            let known = self.widening.entry(stream).or_default();
            for (name, kind) in columns {
                known.entry(name).and_modify(|known| *known = known.widen(kind)).or_insert(kind);
            }
        }
        self
    }

    /// Whether the records that go with it are of any use.
    pub(crate) fn has_records(&self) -> bool {
        self.failure.is_none() && self.widening.is_empty()
    }
}

/// The same one is kept in whatever order the two meet.
fn least<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).min()
}

impl From<Summary> for Parcel {
    fn from(summary: Summary) -> Self {
        Self { summary, run: Run::default() }
    }
}

impl From<Failure> for Parcel {
    fn from(failure: Failure) -> Self {
        Summary { failure: Some(failure), ..Summary::default() }.into()
    }
}

/// Encodes a message, with the protocol's version in front.
pub fn encode(message: &impl Serialize) -> Bytes {
    headwater_overlay::encode(message)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Failure> {
    headwater_overlay::decode(bytes).map_err(Failure::trouble)
}
