use std::collections::BTreeMap;

use headwater_model::ColumnType;
use serde::{Deserialize, Serialize};

use crate::{
    Catalog, Definition, Definitions, Fact, HostJoins, PlanError, Planned, Purpose, Query, RelationName, Settings, plan,
};

type Wider = BTreeMap<String, ColumnType>;
/// For some streams, the types that their columns need for what a scan met.
pub type Widening = BTreeMap<RelationName, Wider>;

/// What a scan should do on meeting a value, or a key, that its plan has no room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Narrowness {
    /// Stop at once, so that the query is planned again.
    Stop,
    /// Read to the end and find every such value, so that one more plan is enough.
    Survey,
    /// Count it. This plan is the last.
    Accept,
}

/// A query and what is known of its input, which grows until a plan fits all of the input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draft {
    query: Query,
    definitions: Definitions,
    settings: Settings,
    revisions: u32,
    /// The definitions before the last widening, and that widening.
    #[serde(skip)]
    narrower: Option<(Definitions, Widening)>,
}

impl Draft {
    const EARLY_STOPS: u32 = 4;
    const MOST_REVISIONS: u32 = 8;

    pub fn new(query: Query, settings: Settings) -> Self {
        Self { query, definitions: Definitions::default(), settings, revisions: 0, narrower: None }
    }

    /// Whether it is a `DESCRIBE`, which shows what [`Draft::describe`] is given.
    pub fn wants_facts(&self) -> bool {
        self.query.purpose == Purpose::Describe && self.definitions.has_no_view()
    }

    pub fn describe(&mut self, facts: Vec<Fact>) {
        self.definitions.facts = facts;
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn define(&mut self, name: RelationName, definition: Definition) {
        self.definitions.insert(name, definition);
    }

    /// Makes a host's own views and private streams count, whatever the draft says of them.
    pub fn enforce(&mut self, catalog: &Catalog) {
        self.definitions.enforce(catalog);
    }

    /// Notes that the input can be read only once, as a pipe can.
    pub fn read_once(&mut self) {
        self.settings.can_reread = false;
    }

    pub fn allow(&mut self, host_joins: HostJoins) {
        self.settings.host_joins = host_joins;
    }

    pub fn narrowness(&self) -> Narrowness {
        match self.revisions {
            _ if !self.settings.can_reread => Narrowness::Accept,
            ..Self::EARLY_STOPS => Narrowness::Stop,
            Self::EARLY_STOPS..Self::MOST_REVISIONS => Narrowness::Survey,
            _ => Narrowness::Accept,
        }
    }

    /// Plans with what is known. A widening that the query cannot bear, as of a summed column to text, is taken back.
    pub fn plan(&mut self) -> Result<Planned, PlanError> {
        match (plan(&self.query, &self.definitions, &self.settings), self.narrower.take()) {
            (Err(PlanError::Wrong(_)), Some((narrower, widening))) => {
                self.definitions = narrower;
                let columns =
                    widening.iter().flat_map(|(stream, wider)| wider.iter().map(move |column| (stream, column)));
                for (stream, (name, &kind)) in columns {
                    let mut widened = self.definitions.clone();
                    widened.widen(stream, &Wider::from([(name.clone(), kind)]));
                    match plan(&self.query, &widened, &self.settings) {
                        Ok(_) => self.definitions = widened,
                        Err(_) => drop(self.definitions.fix(stream, [name])),
                    }
                }
                plan(&self.query, &self.definitions, &self.settings)
            }
            (planned, _) => planned,
        }
    }

    /// Takes in what scans had no room for. The columns in `held` keep their types all the same.
    pub fn revise(&mut self, mut widening: Widening, held: &[String]) {
        let mut changed = false;
        for (stream, wider) in &mut widening {
            let held: Vec<String> = wider.extract_if(.., |name, _| held.contains(name)).map(|(name, _)| name).collect();
            changed |= self.definitions.fix(stream, &held);
        }
        let narrower = self.definitions.clone();
        widening.iter().for_each(|(stream, wider)| changed |= self.definitions.widen(stream, wider));
        self.narrower = Some((narrower, widening));
        self.revisions = if changed { self.revisions + 1 } else { Self::MOST_REVISIONS };
    }
}
