use std::collections::BTreeSet;
use std::fmt;

use headwater_model::Failure;
use headwater_remote::bad_option;
use serde::{Deserialize, Serialize};

/// Above the number of partitions in any topic.
const MOST_PARTITIONS: i32 = 100_000;

/// Some of a topic's partitions, written like `0-3,8` or `all`. They need not exist yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partitions {
    /// The first and the last of each stretch, in order.
    stretches: Vec<(i32, i32)>,
}

impl Partitions {
    pub fn all() -> Self {
        Self { stretches: vec![(0, i32::MAX)] }
    }

    /// Reads the option `partitions`.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        if text.eq_ignore_ascii_case("all") {
            return Ok(Self::all());
        }
        let stretch = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last): (i32, i32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            (first <= last && last < MOST_PARTITIONS).then_some(first..=last)
        };
        let stretches: Option<Vec<_>> = text.split(',').map(stretch).collect();
        let wanted = || bad_option("partitions", text, "all, or numbers and ranges such as '0-3,8'");
        Ok(stretches.ok_or_else(wanted)?.into_iter().flatten().collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    /// Those that exist in a topic of `count` partitions.
    pub(crate) fn below(&self, count: i32) -> impl Iterator<Item = i32> {
        let last_of_topic = count.clamp(0, MOST_PARTITIONS) - 1;
        self.stretches.iter().flat_map(move |&(first, last)| first.max(0)..=last.min(last_of_topic))
    }
}

impl FromIterator<i32> for Partitions {
    fn from_iter<T: IntoIterator<Item = i32>>(partitions: T) -> Self {
        let mut stretches: Vec<(i32, i32)> = Vec::new();
        for partition in BTreeSet::from_iter(partitions) {
            match stretches.last_mut() {
                Some((_, last)) if *last + 1 == partition => *last = partition,
                _ => stretches.push((partition, partition)),
            }
        }
        Self { stretches }
    }
}

impl fmt::Display for Partitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = self.stretches.iter().map(|&stretch| match stretch {
            (0, i32::MAX) => "all".into(),
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
        f.write_str(&written.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_way_of_writing_a_set_gives_the_same_one() {
        let partitions = Partitions::parse("8, 2 - 3,0-2").unwrap();
        assert_eq!(partitions.to_string(), "0-3,8");
        assert!(partitions.below(3).eq(0..3) && Partitions::parse("ALL").unwrap().below(5).eq(0..5));
        for bad in ["", "1,", "-1", "3-1", "0--1", "a", "0-2000000000"] {
            assert!(Partitions::parse(bad).is_err(), "{bad}");
        }
    }
}
