//! The member nearest to a job's id: it enters panes, has frames made, and keeps them for whoever watches.

mod asking;
mod checkpoints;
mod track;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use headwater_model::{Failure, Timestamp};
use headwater_overlay::{Instant, Peer};

use self::asking::Asking;
pub(crate) use self::checkpoints::Archive;
use self::checkpoints::{Checkpoints, heirs};
use self::track::Track;
use crate::context::{Context, earlier};
use crate::coverage::HostKey;
use crate::job::Edition;
use crate::keeper::Keeper;
use crate::letter::{Body, Report};
use crate::results::Results;
use crate::roster::Roster;
use crate::seats::Seats;
use crate::storage::{Done, Product};
use crate::{Definition, Key, Outcome, Pane, Status, USUAL_LATENESS, Version};

/// How long a host's trouble is believed without being repeated.
const TROUBLE_LASTS: Duration = Duration::from_secs(8);
/// The least time between two checkpoints.
const SOON: Duration = Duration::from_secs(3);

struct Trouble {
    reason: String,
    is_stuck: bool,
    until: Instant,
}

/// What a master is told of its member and its job at each turn.
pub(crate) struct Duty<'a> {
    pub definition: &'a Definition,
    /// Oldest first.
    pub editions: &'a [Edition],
    pub roster: &'a Roster,
    pub fan_in: usize,
    /// The results of the jobs that it reads will not change before this time.
    pub inputs_final_before: &'a dyn Fn(&Version, Timestamp) -> Timestamp,
}

pub(crate) struct Master {
    tracks: BTreeMap<Key, (Track, Asking)>,
    results: Results,
    checkpoints: Checkpoints,
    troubles: BTreeMap<HostKey, Trouble>,
    since: Instant,
    pub are_seats_stale: bool,
    /// Something has happened that should not wait for the next regular checkpoint.
    wants_checkpoint: bool,
    is_resigning: bool,
    has_begun: bool,
    has_evaluated: bool,
}

impl Master {
    pub(crate) fn new(definition: &Definition, keeper: &Keeper, cx: &mut Context) -> Self {
        let author = cx.unique();
        tracing::debug!(job = definition.name, "became a job's master");
        let is_new = definition.created > earlier(cx.wall, Duration::from_secs(1));
        Self {
            tracks: BTreeMap::new(),
            results: Results::new(author),
            checkpoints: Checkpoints::new(author, keeper, is_new, cx),
            troubles: BTreeMap::new(),
            since: cx.now,
            are_seats_stale: true,
            wants_checkpoint: false,
            is_resigning: false,
            has_begun: false,
            has_evaluated: false,
        }
    }

    fn track(&mut self, edition: &Edition) -> &mut Track {
        self.are_seats_stale |= !self.tracks.contains_key(&edition.key);
        &mut self.tracks.entry(edition.key).or_insert_with(|| (Track::new(edition), Asking::default())).0
    }

    pub(crate) fn handle(&mut self, from: Peer, body: Body, editions: &[Edition], keeper: &Keeper, cx: &mut Context) {
        match body {
            Body::Report(Report { version, pieces, .. }) => {
                if let Some(edition) = editions.iter().find(|edition| edition.key == version) {
                    self.track(edition).enter(edition, pieces, cx);
                }
            }
            Body::Trouble { reason, is_stuck } => {
                let reason = reason.chars().take(500).collect();
                self.troubles.insert(HostKey::of(from.id), Trouble { reason, is_stuck, until: cx.now + TROUBLE_LASTS });
            }
            Body::Poll { poll, .. } => self.results.wait(from.address, poll, cx.now),
            other => self.checkpoints.handle(from, other, keeper, cx),
        }
    }

    pub(crate) fn complete(
        &mut self,
        (ticket, result): (u64, Result<Outcome, Failure>),
        editions: &[Edition],
        keeper: &mut Keeper,
        cx: &mut Context,
    ) {
        if let Some((track, _)) = self.tracks.values_mut().find(|(track, _)| track.awaits(ticket)) {
            self.has_evaluated = true;
            return track.evaluated(result, &mut self.results, cx);
        }
        let product = match result {
            Ok(Outcome::Chore(Done(product))) => product,
            Ok(_) => Product::Nothing,
            Err(failure) => {
                tracing::warn!(%failure, "could not look after a job's checkpoint");
                Product::Nothing
            }
        };
        if self.checkpoints.is_packing(ticket) {
            let archive = if let Product::Packed(archive) = product { Some(archive) } else { None };
            self.checkpoints.packed(archive, keeper, cx);
        } else if self.checkpoints.unpacked(ticket) {
            self.wants_checkpoint = true;
            let Product::Unpacked(Archive { ledgers, frames, discarded }) = product else { return };
            for (key, ledger, made) in ledgers {
                if let Some(edition) = editions.iter().find(|edition| edition.key == key) {
                    self.track(edition).absorb(edition, ledger, made, cx);
                }
            }
            frames.into_iter().for_each(|frame| self.results.offer(frame));
            self.results.discarded = self.results.discarded.max(discarded);
        }
    }

    pub(crate) fn advance(&mut self, duty: &Duty, keeper: &Keeper, cx: &mut Context) {
        self.tracks.retain(|key, _| duty.editions.iter().any(|edition| edition.key == *key));
        self.troubles.retain(|_, trouble| trouble.until > cx.now);
        duty.editions.iter().for_each(|edition| _ = self.track(edition));
        if self.checkpoints.is_gathering(cx) {
            return;
        }
        let (are_seats_stale, is_first_turn) = (std::mem::take(&mut self.are_seats_stale), !self.has_begun);
        self.has_begun = true;
        // A version waits for the one before it, so that frames come in the order of their times.
        let mut is_next = true;
        for edition in duty.editions {
            let Some((track, asking)) = self.tracks.get_mut(&edition.key) else { continue };
            let version = &*edition.version;
            if is_first_turn && version.span().is_some() {
                track.ledger.forget_before(version.oldest_needed(cx.wall));
                // After a long absence some windows are never made, and whoever asks for those must be told.
                let first = track.first_frame(edition).min(edition.end.unwrap_or(Pane::MAX));
                if first > track.made.max(version.first_frame) {
                    self.results.discarded = self.results.discarded.max(Some(version.grid.start(first)));
                }
            }
            let Some(plan) = edition.plan() else {
                is_next &= edition.failure().is_some();
                continue;
            };
            if are_seats_stale || track.seats.is_kept_too_long(version, cx.wall) {
                let seats = Seats::of(duty.roster, cx.ring, version, duty.definition.created, &plan.admits);
                self.wants_checkpoint |= track.reseat(seats.kept_for_the_absent(version, cx.wall)) && !is_first_turn;
            }
            let ended = version.grid.pane_at(earlier(cx.wall, USUAL_LATENESS));
            let can_report = |host| {
                let seat = track.seats.by_host.get(&host).filter(|seat| cx.ring.address_if_up(&seat.name).is_some());
                seat.is_some() && self.troubles.get(&host).is_none_or(|trouble| !trouble.is_stuck)
            };
            let is_deserted = track.heard < ended && !track.seats.owing(track.heard).any(can_report);
            track.keep_time(edition, if is_deserted { ended } else { Pane::MIN }, cx);
            let firm_before = (duty.inputs_final_before)(version, version.grid.start(track.ledger.base));
            asking.advance(track, edition, duty.fan_in, version.grid.pane_at(firm_before), cx);
            self.wants_checkpoint |= track.settle(edition, cx);
            if is_next {
                track.evaluate(edition, plan, &self.results, cx);
            }
            is_next &= track.is_through(edition);
        }
        let latest = &duty.definition.latest;
        if earlier(cx.wall, latest.retain) > duty.definition.created {
            self.results.discard_before(earlier(cx.wall, latest.retain));
        }
        let is_busy = self.tracks.values().any(|(track, _)| track.is_catching_up());
        let is_current = self.has_evaluated && !is_busy || cx.now.since(self.since) > latest.deadline + SOON;
        self.results.serve(is_current, |cx| heirs(1, cx).first().map(|heir| heir.address), cx);
        let waited = cx.now.since(self.checkpoints.last.0);
        let period = period(latest, self.checkpoints.last.1);
        if self.checkpoints.is_free() && (waited >= period || self.wants_checkpoint && waited >= SOON.max(period / 30))
        {
            self.checkpoint(duty.editions, cx);
        }
        for edition in duty.editions.iter().filter(|edition| edition.version.span().is_none()) {
            self.track(edition).want_snapshot_every(period, cx.now);
        }
        self.checkpoints.advance(keeper, cx);
    }

    fn checkpoint(&mut self, editions: &[Edition], cx: &mut Context) {
        let (mut ledgers, mut commits) = (Vec::new(), Vec::new());
        for edition in editions {
            let track = self.track(edition);
            track.tidy(edition, cx);
            let open = track.closed(edition, cx);
            // A slice that cannot be rebuilt stays on its host until the pane is whole: pieces that overlap are of no use.
            let before = if edition.version.can_rebuild() { track.made.max(open) } else { open };
            let lacking = (open..before).flat_map(|pane| track.ledger.missing(pane, &track.seats).into_owned());
            let debtors = track.arrears_due(edition, cx).into_iter().map(|(host, _)| host);
            let except = Vec::from_iter(lacking.chain(debtors).collect::<BTreeSet<_>>()).into();
            if track.seats.are_known && !edition.version.can_rebuild() {
                track.ledger.committed = track.ledger.committed.max(before);
            }
            commits.extend(track.seats.are_known.then_some(Body::Commit { version: edition.key, before, except }));
            ledgers.push((edition.key, track.ledger.clone(), track.made));
        }
        let archive =
            Archive { ledgers, frames: self.results.frames().cloned().collect(), discarded: self.results.discarded };
        self.checkpoints.begin(archive, commits, cx);
        self.wants_checkpoint = false;
    }

    /// Leaves a last checkpoint with its keeper, and with its heirs if it `replicates`. Says whether that is done.
    pub(crate) fn resign(&mut self, editions: &[Edition], keeper: &Keeper, replicates: bool, cx: &mut Context) -> bool {
        if !self.is_resigning && self.has_begun && self.checkpoints.is_free() {
            self.is_resigning = true;
            self.checkpoint(editions, cx);
        }
        if replicates {
            self.checkpoints.advance(keeper, cx);
        }
        let is_done = if replicates { self.checkpoints.is_committed() } else { self.checkpoints.is_free() };
        !self.has_begun || self.is_resigning && is_done
    }

    pub(crate) fn is_resigning(&self) -> bool {
        self.is_resigning
    }

    pub(crate) fn status(&self, master: &str, editions: &[Edition], keeper: &Keeper) -> Status {
        let latest = editions.last();
        let track = latest.and_then(|latest| self.tracks.get(&latest.key)).map(|(track, _)| track);
        let failure = latest.and_then(Edition::failure).or(track.and_then(|track| track.failure.as_ref()));
        let of_host = |(host, trouble): (&HostKey, &Trouble)| {
            Some(format!("on {}: {}", track?.seats.by_host.get(host)?.name, trouble.reason))
        };
        let own = failure.or(keeper.failure.as_ref()).map(|failure| format!("on {master}: {failure}"));
        Status {
            master: master.to_owned(),
            latest: self.results.latest().map(|frame| frame.header("")),
            has_failed: failure.is_some(),
            shed: track.and_then(|track| track.achieved.shed()),
            utility: track.and_then(|track| track.achieved.utility()),
            problem: own.or_else(|| self.troubles.iter().find_map(of_host)),
        }
    }
}

/// How often a checkpoint is made: every 30 panes, and so that it costs under 128 KiB a second.
fn period(version: &Version, bytes: u64) -> Duration {
    let by_panes = Duration::from_nanos(version.grid.step() as u64).saturating_mul(30).min(Duration::from_secs(600));
    by_panes.min(version.retain / 4).max(SOON).max(Duration::from_secs(bytes >> 17))
}
