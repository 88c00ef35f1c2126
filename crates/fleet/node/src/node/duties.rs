//! Takes up a task of a round: logs who asked, and does it at once or gives it out as work.

use headwater_model::Failure;
use headwater_rollup::Task;

use super::Node;
use crate::listing::{Listed, Listing};
use crate::protocol::{Asker, Duty, Round};
use crate::{Parcel, Summary, decode};

impl Node {
    pub(super) fn compute(&mut self, task: Task, round: &[u8]) {
        let Round { asker, duty } = match decode(round) {
            Ok(round) => round,
            Err(failure) => return self.refuse(task, failure),
        };
        // Listings read no log, and a console asks for them all the time. An announcement has no asker.
        if !matches!(duty, Duty::List(_) | Duty::Store { .. })
            && !std::mem::replace(&mut self.shares.entry(task.query).or_default().is_logged, true)
        {
            let Asker { client, agent, sql } = &asker;
            tracing::info!(?client, through = ?agent, ?sql, "asked");
        }
        let listing = match duty {
            Duty::Request(request) => return self.start(task, move |host, kept| host.compute(&request, kept)),
            Duty::List(Listed::Queries) => Listing::of_queries(self.operations.queries().cloned()),
            Duty::List(Listed::Streams) => Listing::of_streams(&self.host.catalog),
            Duty::List(Listed::Sinks) => Listing::of_sinks(&self.host.catalog),
            Duty::Kill(victim) => Listing::of_queries(self.kill(&victim, &asker)),
            Duty::Store { key, value } => {
                // Gossip brings it again, and tells if the map is full.
                _ = self.member.put(&key, value);
                Listing::default()
            }
        };
        self.member.complete(task, Summary { listing, ..Summary::default() }.into());
    }

    /// The master `finishes`. Listings need no worker, so an agent that is busy can still be told what to kill.
    pub(super) fn combine(&mut self, task: Task, round: &[u8], parcels: Vec<Parcel>, finishes: bool) {
        match decode(round).map(|round: Round| round.duty) {
            Ok(Duty::Request(request)) => {
                self.start(task, move |host, kept| host.combine(&request, parcels, finishes, kept));
            }
            Ok(Duty::List(_) | Duty::Kill(_) | Duty::Store { .. }) => {
                self.member.complete(task, Summary::merged(parcels.into_iter().map(|parcel| parcel.summary)).into());
            }
            Err(failure) => self.refuse(task, failure),
        }
    }

    fn refuse(&mut self, task: Task, failure: Failure) {
        self.member.complete(task, failure.within(&format!("on {}", self.host.name)).into());
    }
}
