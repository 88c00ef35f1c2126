//! Rows as alerts, which fire and resolve.

mod bodies;
mod row;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use headwater_model::{FrameHeader, Timestamp};
use serde::{Deserialize, Serialize};

pub(crate) use bodies::{alertmanager, json, slack};
use row::{Labels, Values};
pub(crate) use row::{Row, rows_of};

/// A job's alerts must fit into an entry of the shared map. This is room for about 300 with two short labels.
const ROOM: usize = 48 << 10;

/// A row that has been in a job's result since some time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Alert {
    labels: Labels,
    since: Timestamp,
    last_seen: Timestamp,
    fired: Option<Timestamp>,
    /// Not shared, since the next frame has them again.
    #[serde(skip)]
    values: Values,
}

/// An alert that has fired or, if it has ended, resolved.
#[derive(Debug)]
pub(crate) struct Change {
    alert: Alert,
    ended: Option<Timestamp>,
}

/// One job's alerts, both firing and waiting to. They are a function of the frames alone, so any host that is given
/// the same frames sends the same messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Alerts {
    /// In the order of their labels.
    held: Vec<Alert>,
    /// The latest frame that was complete.
    settled: Option<Timestamp>,
}

impl Alerts {
    /// Any frame shows that a row is there. Only a complete one shows that a row is not.
    pub(crate) fn observe(
        &mut self,
        header: &FrameHeader,
        time: Timestamp,
        rows: impl Iterator<Item = Row>,
        hold: Duration,
    ) -> Vec<Change> {
        if header.shed || Some(time) <= self.settled {
            return Vec::new();
        }
        let (mut present, mut newcomers) = (BTreeSet::new(), Vec::new());
        let (mut waiting_room, mut turned_away) = (ROOM, 0u64);
        for row in rows {
            if present.contains(&row.labels) {
                continue;
            }
            if self.find(&row.labels).is_ok() {
                present.insert(row.labels.clone());
                self.see(row, time);
            } else if let Some(left) = waiting_room.checked_sub(size(&row.labels)) {
                waiting_room = left;
                present.insert(row.labels.clone());
                newcomers.push(row);
            } else {
                turned_away += 1;
            }
        }
        let overflow = Row::overflow(0).labels;
        let is_overflow = |alert: &Alert| alert.labels == overflow;
        let mut changes = Vec::new();
        if header.complete {
            self.settled = Some(time);
            changes = self.clear(time, |alert| !present.contains(&alert.labels) && !is_overflow(alert));
        }
        turned_away += self.take_in(newcomers, time);
        if turned_away > 0 {
            self.see(Row::overflow(turned_away), time);
        } else if header.complete {
            changes.extend(self.clear(time, is_overflow));
        }
        for alert in self.held.iter_mut().filter(|alert| alert.fired.is_none()) {
            if i128::from(alert.last_seen.0) - i128::from(alert.since.0) >= hold.as_nanos() as i128 {
                alert.fired = Some(alert.last_seen);
                changes.push(Change { alert: alert.clone(), ended: None });
            }
        }
        changes
    }

    /// Those that are firing, as if they had just begun to.
    pub(crate) fn firing(&self) -> Vec<Change> {
        let firing = self.held.iter().filter(|alert| alert.fired.is_some());
        firing.map(|alert| Change { alert: alert.clone(), ended: None }).collect()
    }

    /// Whether the same ones are firing.
    pub(crate) fn fires_as(&self, other: &Self) -> bool {
        fn fired(alerts: &Alerts) -> impl Iterator<Item = (&Labels, Timestamp)> {
            alerts.held.iter().filter_map(|alert| Some((&alert.labels, alert.fired?)))
        }
        fired(self).eq(fired(other))
    }

    /// About how many bytes they take here.
    pub(crate) fn memory(&self) -> usize {
        self.held.iter().map(|alert| size(&alert.labels) + row::memory(&alert.values)).sum()
    }

    fn find(&self, labels: &Labels) -> Result<usize, usize> {
        self.held.binary_search_by(|alert| alert.labels.cmp(labels))
    }

    fn see(&mut self, Row { labels, values }: Row, time: Timestamp) {
        match self.find(&labels) {
            Ok(place) if time >= self.held[place].last_seen => {
                (self.held[place].last_seen, self.held[place].values) = (time, values);
            }
            Ok(_) => {}
            Err(place) => self.held.insert(place, Alert { labels, since: time, last_seen: time, fired: None, values }),
        }
    }

    /// Deals with the alerts whose rows are known to have been absent at `time`.
    fn clear(&mut self, time: Timestamp, was_absent: impl Fn(&Alert) -> bool) -> Vec<Change> {
        let gone = self.held.extract_if(.., |alert| was_absent(alert) && alert.last_seen <= time);
        let resolved = gone.filter(|alert| alert.fired.is_some()).map(|alert| Change { alert, ended: Some(time) });
        let resolved = resolved.collect();
        // The rest have been seen since, in frames that came before this revision.
        for alert in self.held.iter_mut().filter(|alert| alert.fired.is_none() && was_absent(alert)) {
            alert.since = alert.since.max(Timestamp(time.0.saturating_add(1)));
        }
        resolved
    }

    /// Gives how many there was no room for.
    fn take_in(&mut self, rows: Vec<Row>, time: Timestamp) -> u64 {
        let taken = |held: &[Alert]| held.iter().map(|alert| size(&alert.labels)).sum::<usize>();
        if taken(&self.held) + rows.iter().map(|row| size(&row.labels)).sum::<usize>() > ROOM {
            self.held.retain(|alert| alert.fired.is_some() || alert.last_seen >= time);
        }
        let (mut room, mut turned_away) = (ROOM.saturating_sub(taken(&self.held)), 0);
        for row in rows {
            match room.checked_sub(size(&row.labels)) {
                Some(left) => {
                    room = left;
                    self.see(row, time);
                }
                None => turned_away += 1,
            }
        }
        turned_away
    }
}

/// The most that an alert with these labels takes as JSON.
fn size(labels: &Labels) -> usize {
    const TIMES: usize = 104;
    TIMES + serde_json::to_string(labels).map_or(0, |json| json.len())
}
