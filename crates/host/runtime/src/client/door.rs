//! Which agent a client calls.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Mutex;

use headwater_model::{Failure, lock};
use headwater_net::Credential;
use headwater_node::Errand;

use super::line::{Break, Line};
use crate::AgentHandle;
use crate::agent::Conversation;
use crate::system::resolve;

/// Agents that are kept in mind. Each that is dead costs five seconds to try.
const MOST_AGENTS: usize = 16;

pub(super) enum Door {
    /// The agent that answered last comes first, and then those that were given or that agents have told of.
    Network {
        agents: Mutex<VecDeque<SocketAddr>>,
        credential: Credential,
    },
    Direct {
        agent: AgentHandle,
        client: String,
    },
}

impl Door {
    /// A name that cannot be found is passed over, if any other can.
    pub(super) fn across_network(names: &str, credential: Credential) -> Result<Self, Failure> {
        let (mut agents, mut trouble) = (VecDeque::new(), None);
        for name in names.split(',').map(str::trim) {
            match resolve(name) {
                Ok(found) => agents.extend(found),
                Err(mistake @ Failure::Mistake(_)) => return Err(mistake),
                Err(failure) => trouble = trouble.or(Some(failure)),
            }
        }
        agents.truncate(MOST_AGENTS);
        match agents.is_empty() {
            true => Err(trouble.unwrap_or_else(|| Failure::trouble(format!("{names} has no address")))),
            false => Ok(Self::Network { agents: agents.into(), credential }),
        }
    }

    /// Tries each agent once. If none will do, the failure is the first one's.
    pub(super) async fn open(&self, errand: &Errand) -> Result<Line, Break> {
        let (agents, credential) = match self {
            Self::Network { agents, credential } => (agents, credential),
            Self::Direct { agent, client } => {
                return Ok(Line::direct(Conversation::new(agent.clone(), errand.clone(), client, None)));
            }
        };
        let (candidates, mut first) = (lock(agents).clone(), None);
        for (passed, address) in candidates.into_iter().enumerate() {
            match Line::dial(address, credential).await {
                Ok((line, stand_ins)) => {
                    remember(&mut lock(agents), passed, stand_ins);
                    return Ok(line.ask(errand).await);
                }
                Err(Break::Agent(failure)) => first = first.or(Some(failure)),
                Err(other) => return Err(other),
            }
        }
        Err(Break::Agent(first.unwrap_or_else(|| Failure::trouble("there is no agent to ask"))))
    }

    /// Puts the agent that answered last behind the others, and says whether there are any.
    pub(super) fn pass_over(&self) -> bool {
        let Self::Network { agents, .. } = self else { return false };
        let mut agents = lock(agents);
        agents.rotate_left(1);
        agents.len() > 1
    }
}

/// The agents that one has just called up go ahead of those that are known from before.
fn remember(agents: &mut VecDeque<SocketAddr>, passed: usize, stand_ins: Vec<SocketAddr>) {
    agents.rotate_left(passed.min(agents.len()));
    let mut before = std::mem::take(agents).into_iter();
    for address in before.next().into_iter().chain(stand_ins).chain(before) {
        if agents.len() < MOST_AGENTS && !agents.contains(&address) {
            agents.push_back(address);
        }
    }
}
