//! Starts and stops jobs as their definitions come and go in the fleet's map.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use headwater_model::Failure;
use headwater_overlay::Id;
use headwater_rollup::{Member, Versioned};

use super::{Jobs, NO_JOB, PREFIX, context};
use crate::context::Ring;
use crate::job::Job;
use crate::{Action, Chore, Definition, Key, Now, Order, restored, stored};

const MOST_JOBS: usize = 1024;
/// How long a drop is remembered, in nanoseconds. A host that is away for longer brings the job back.
const DROP_KEPT: u64 = 30 * 86_400 * 1_000_000_000;
/// Files are removed this long after their job, when no write to them is under way any more.
const CLEAR_AFTER: Duration = Duration::from_secs(5);
/// Sweeps with a reconciled map, after which files that no job has claimed are removed.
const ABANDON_AFTER: u64 = 12;

impl Jobs {
    pub fn definitions(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.definitions.values()
    }

    pub fn definition(&self, name: &str) -> Option<&Arc<Definition>> {
        self.definitions.get(name)
    }

    /// Creates or replaces a job for the whole fleet, or without a definition drops it. Returns its key in the map.
    pub fn define<P>(
        &mut self,
        name: &str,
        definition: Option<&Definition>,
        member: &mut Member<P>,
        now: Now,
    ) -> Result<String, Failure> {
        if self.definitions.len() >= MOST_JOBS && !self.definitions.contains_key(name) {
            return Err(Failure::trouble(format!("the fleet has its limit of {MOST_JOBS} jobs; drop some")));
        }
        if let Some(Definition { latest, .. }) = definition {
            // A member that is alone is all of the fleet that there is.
            self.roster.is_known |= member.roster().count() == 1;
            self.roster.enrol(member, Now { wall: latest.created, ..now });
        }
        let key = format!("{PREFIX}{name}");
        // The clock orders a job that is created again after every trace of its drop has gone.
        let wall = now.wall.0.max(0) as u64;
        let version = wall.max(member.map().get(&key).map_or(0, |held| held.version.saturating_add(1)));
        let expires = definition.is_none().then_some(wall + DROP_KEPT);
        member.put(&key, Versioned { version, value: stored(&definition), expires }).map_err(Failure::trouble)?;
        self.read(&key, member, now);
        Ok(key)
    }

    /// Takes in what the map has under a job's key.
    pub(super) fn read(&mut self, key: &str, ring: &mut dyn Ring, now: Now) {
        let name = key.strip_prefix(PREFIX).unwrap_or(key);
        let decoded = ring.map().get(key).map(|held| restored::<Option<Definition>>(&held.value));
        let new = decoded.transpose().inspect_err(|error| tracing::warn!(job = name, %error, "cannot read a job"));
        let is_sound = |new: &Definition| new.name == name && new.versions().all(|(version, _)| version.is_sound());
        let new = new.ok().flatten().flatten().filter(is_sound).map(Arc::new);
        if let Some(old) =
            self.definitions.remove(name).filter(|old| new.as_ref().is_none_or(|new| new.created != old.created))
        {
            self.stop(&old, ring, now);
        }
        let Some(new) = new else { return };
        self.definitions.insert(name.to_owned(), new.clone());
        self.jobs.entry(new.key()).or_insert_with(|| Job::new(new.clone(), &mut self.found)).definition = new.clone();
        self.update(new.key(), ring, now);
    }

    fn update(&mut self, key: Key, ring: &mut dyn Ring, now: Now) {
        let stopped = self.turn(key, ring, now, Job::update).unwrap_or_default();
        self.clearing.extend(stopped.into_iter().map(|key| (now.instant + CLEAR_AFTER, key)));
    }

    fn stop(&mut self, old: &Definition, ring: &mut dyn Ring, now: Now) {
        let keys = self.jobs.remove(&old.key()).map(|job| job.keys().collect::<Vec<_>>()).unwrap_or_default();
        self.clearing.extend(keys.into_iter().map(|key| (now.instant + CLEAR_AFTER, key)));
        self.turns.remove(&old.key());
        ring.set_subscribed(old.topic(), false);
        self.out.actions.push_back(Action::Cancel { job: old.topic() });
        for (watch, _) in self.watches.extract_if(.., |_, watching| watching.job.name == old.name) {
            let failure = Failure::trouble(format!("the job {} was dropped", old.name));
            self.out.actions.push_back(Action::Failed { watch, failure });
        }
    }

    pub(super) fn sweep(&mut self, ring: &mut dyn Ring, now: Now) {
        self.roster.dismiss(ring, now);
        let aging: Vec<Key> = self.jobs.iter().filter(|(_, job)| job.has_earlier_versions()).map(|it| *it.0).collect();
        aging.into_iter().for_each(|key| self.update(key, ring, now));
        self.reconciled_sweeps += u64::from(self.roster.is_known);
        let mut keys: Vec<Key> = self.clearing.extract_if(.., |(due, _)| *due <= now.instant).map(|it| it.1).collect();
        if self.reconciled_sweeps == ABANDON_AFTER {
            keys.extend(self.found.keys());
        }
        if !keys.is_empty() {
            let in_use: BTreeSet<Key> = self.jobs.values().flat_map(Job::keys).collect();
            keys.retain(|key| !in_use.contains(key));
            keys.iter().for_each(|key| self.found.forget(key));
            context(ring, &mut self.out, NO_JOB, Id(0), now).order(Order::Chore(Chore::clear(keys)));
        }
    }
}
