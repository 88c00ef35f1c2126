use std::time::Duration;

use crate::Id;

const SIZE: usize = 16;

/// The nodes with the shortest round trips, quickest first. Their routing tables are where this node looks for
/// entries that are near in the network.
#[derive(Debug, Default)]
pub(crate) struct Neighbourhood(Vec<(Duration, Id)>);

impl Neighbourhood {
    pub(crate) fn offer(&mut self, id: Id, round_trip: Duration) {
        self.remove(id);
        let place = self.0.partition_point(|&held| held < (round_trip, id));
        self.0.insert(place, (round_trip, id));
        self.0.truncate(SIZE);
    }

    pub(crate) fn remove(&mut self, id: Id) {
        self.0.retain(|&(_, held)| held != id);
    }

    pub(crate) fn contains(&self, id: Id) -> bool {
        self.iter().any(|held| held == id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Id> {
        self.0.iter().map(|&(_, id)| id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_quickest_by_their_latest_round_trip() {
        let mut near = Neighbourhood::default();
        for n in (1..=30).rev() {
            near.offer(Id(n.into()), Duration::from_millis(n));
        }
        near.offer(Id(1), Duration::from_secs(1));
        assert!(near.iter().eq((2..=16).chain([1]).map(Id)));
    }
}
