//! Asks the fleet for what a scrape shows.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use headwater_model::{Failure, FrameHeader};
use headwater_plan::{Catalog, Query};
use headwater_runtime::{AgentHandle, Audience, Ending, QueryOptions, Stop, contained};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::result::JobResult;
use crate::errand::{Errand, Recall};

/// A job that is starting would keep a query waiting for its first result.
const JOBS: &str = "SELECT name, state NOT IN ('starting', 'failed') FROM system.jobs WHERE metrics";
/// So that jobs whose master has died do not use up the others' time.
const MOST_AT_ONCE: usize = 16;

/// Every job that asks for metrics, in order of name, with its result if that came in time.
pub(super) async fn results(
    agent: &AgentHandle,
    patience: Duration,
) -> Result<Vec<(String, Option<JobResult>)>, Failure> {
    let deadline = Instant::now() + patience;
    let jobs = ask(agent, Query::parse(JOBS)?, Vec::new(), add_jobs);
    let too_slow = |_| Failure::trouble("the agent was too slow to list its jobs");
    let jobs = timeout_at(deadline, jobs).await.map_err(too_slow)??;
    let (places, mut asking) = (Arc::new(Semaphore::new(MOST_AT_ONCE)), JoinSet::new());
    let (running, idle): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|(_, has_result)| *has_result);
    for (name, _) in running {
        let (agent, places) = (agent.clone(), places.clone());
        asking.spawn(async move {
            let result = timeout_at(deadline, async {
                let _place = places.acquire().await;
                let empty = JobResult::new(name.clone(), agent.budget().empty_reservation("a job's metrics"));
                ask(&agent, Query::of_job(&name), empty, JobResult::add).await
            });
            let result = result.await.ok().and_then(Result::ok);
            (name, result)
        });
    }
    let mut results = asking.join_all().await;
    results.extend(idle.into_iter().map(|(name, _)| (name, None)));
    results.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(results)
}

fn add_jobs(jobs: &mut Vec<(String, bool)>, _: &FrameHeader, rows: &RecordBatch) -> Result<(), Failure> {
    let names = cast(rows.column(0), &DataType::Utf8).map_err(Failure::trouble)?;
    let rows = names.as_string::<i32>().iter().zip(rows.column(1).as_boolean());
    jobs.extend(rows.filter_map(|(name, has_result)| Some((name?.to_owned(), has_result?))));
    Ok(())
}

type Add<T> = fn(&mut T, &FrameHeader, &RecordBatch) -> Result<(), Failure>;

/// Runs one query, and adds each of its frames to `gathered`.
async fn ask<T: Send + 'static>(agent: &AgentHandle, query: Query, gathered: T, add: Add<T>) -> Result<T, Failure> {
    let (agent, (sender, receiver)) = (agent.clone(), oneshot::channel());
    let _errand = Errand::start(move |recall| {
        let mut gatherer = Gatherer { gathered, add, recall };
        let asked = contained(|| {
            let options = QueryOptions { by_window: true, ..QueryOptions::default() };
            agent
                .client("metrics")?
                .run(&query, &Catalog::default(), options, &mut gatherer)
                .map(drop)
                .or_else(Stop::unless_closed)
        });
        drop(sender.send(asked.map(|()| gatherer.gathered)));
    })?;
    receiver.await.map_err(Failure::trouble)?
}

struct Gatherer<T> {
    gathered: T,
    add: Add<T>,
    recall: Recall,
}

impl<T> Audience for Gatherer<T> {
    fn frame(&mut self, header: &FrameHeader, rows: &RecordBatch) -> Result<(), Stop> {
        Ok((self.add)(&mut self.gathered, header, rows)?)
    }

    fn is_leaving(&self) -> bool {
        self.recall.has_come()
    }

    fn warn(&mut self, _: &Ending) {}

    fn takes_new_columns(&self) -> bool {
        false
    }
}
