//! The five promises, held against what one process computes from the same logs.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::fleet::Fleet;
use crate::logs::{Row, SECOND};
use crate::viewer::{Frame, Viewer};

/// A job named `j`. Its result says, for each host, how many rows it has and the sum of their bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// In seconds.
    Window {
        range: i64,
        slide: i64,
    },
    Total,
    Filter,
    /// The last four seconds at every instant, which the master works out row by row.
    Recent,
    /// The rows that enter such a window.
    Entering,
    /// Two windows that are joined at the master.
    Joined,
    /// Two seconds of the rows whose item was the commonest in the two before, according to the job `top`.
    Reader,
    /// As `Joined`, but on the hosts, as are the next three.
    JoinedOnHosts,
    /// The rows that have waited two seconds for a match in vain, which is all of them.
    Unmatched,
    /// Those, by windows of their own times.
    UnmatchedWindows,
    /// Each row paired with itself, so far.
    Pairs,
}

pub(crate) const SLIDING: Kind = Kind::Window { range: 3, slide: 1 };
pub(crate) const TOP: &str = "CREATE JOB top WITH (deadline = '1s', since = '6s') AS
    SELECT item, count(*) AS n FROM s [RANGE 2 SECONDS SLIDE 2 SECONDS] GROUP BY item ORDER BY n DESC, item LIMIT 1";

impl Kind {
    /// Later versions leave out the rows of item 0.
    pub(crate) fn sql(self, version: u64) -> String {
        let kept = if version == 1 { "true" } else { "item > 0" };
        let grouped = |from: &str| format!("SELECT host, count(*), sum(bit) FROM {from} AND {kept} GROUP BY host");
        let joined = |how: &str, condition: &str| {
            let within = "y.ts BETWEEN x.ts - INTERVAL '1' SECOND AND x.ts + INTERVAL '2' SECOND";
            format!("(SELECT x.* FROM s x {how} JOIN s y ON x._host = y._host AND {within} AND {condition})")
        };
        let unmatched = joined("ANTI", "y.item = x.item + 3");
        let query = match self {
            Self::JoinedOnHosts => grouped(
                "s [RANGE 4 SECONDS SLIDE 2 SECONDS] SEMI JOIN s [RANGE 4 SECONDS SLIDE 2 SECONDS] y USING (_host, bit) WHERE true",
            ),
            Self::Unmatched => format!("SELECT host, 1, bit FROM {unmatched} WHERE {kept}"),
            Self::UnmatchedWindows => {
                grouped(&format!("HOP({unmatched}, DESCRIPTOR(ts), '2s', '4s') WHERE true")) + ", window_end"
            }
            Self::Pairs => grouped(&format!("{} WHERE true", joined("INNER", "y.bit = x.bit"))),
            Self::Window { range, slide } => {
                grouped(&format!("s [RANGE {range} SECONDS SLIDE {slide} SECONDS] WHERE true"))
            }
            Self::Total => grouped("s WHERE true"),
            Self::Filter => format!("SELECT host, 1, bit FROM s WHERE {kept}"),
            Self::Recent => grouped("s [RANGE 4 SECONDS] WHERE true"),
            Self::Entering => "ISTREAM(SELECT host, 1, bit FROM s [RANGE 2 SECONDS])".into(),
            Self::Joined => grouped(
                "s [RANGE 4 SECONDS SLIDE 2 SECONDS] WHERE host IN (SELECT host FROM s [RANGE 4 SECONDS SLIDE 2 SECONDS])",
            ),
            Self::Reader => grouped("s [RANGE 2 SECONDS SLIDE 2 SECONDS] WHERE item IN (SELECT item FROM top)"),
        };
        format!("CREATE OR REPLACE JOB j WITH (deadline = '1s', retain = '80s') AS {query}")
    }

    pub(crate) fn step(self) -> i64 {
        match self {
            Self::Window { slide, .. } => slide * SECOND,
            Self::Reader | Self::Joined | Self::JoinedOnHosts | Self::UnmatchedWindows => 2 * SECOND,
            Self::Total | Self::Filter | Self::Recent | Self::Entering | Self::Unmatched | Self::Pairs => SECOND,
        }
    }

    /// Whether each frame makes those before it obsolete.
    pub(crate) fn is_total(self) -> bool {
        matches!(self, Self::Total | Self::Recent | Self::Pairs)
    }
}

/// What a test has done that bears on the answers.
pub(crate) struct Model {
    pub kind: Kind,
    /// When the job was created, by the clock of the agent that was asked.
    pub created: i64,
    /// The times, by host, whose rows a complete frame need not have because the host was no member.
    pub excused: Vec<(usize, Range<i64>)>,
    /// Some host has lost input, and frames are right to say so.
    pub has_lost_input: bool,
}

fn bits<'a>(rows: impl Iterator<Item = &'a Row>) -> i64 {
    rows.map(|row| row.bit).sum()
}

/// The rows that each host has in a frame. The first promise: none is there twice.
pub(crate) fn counted(frame: &Frame) -> BTreeMap<usize, i64> {
    let mut hosts = BTreeMap::new();
    for row in &frame.rows {
        let [host, count, sum] = [0, 1, 2].map(|column| row[column].parse::<i64>().unwrap());
        let held: &mut i64 = hosts.entry(host as usize).or_default();
        assert!(
            i64::from(sum.count_ones()) == count && *held & sum == 0,
            "a row is counted twice in {}",
            frame.brief()
        );
        *held |= sum;
    }
    hosts
}

impl Model {
    pub(crate) fn new(kind: Kind, fleet: &Fleet) -> Self {
        let created =
            fleet.network.nodes().find_map(|(_, it)| it.node.jobs().find(|job| job.name == "j")).unwrap().created;
        Self { kind, created: created.0, excused: Vec::new(), has_lost_input: false }
    }

    /// The rows of a host that a frame must have, and those that it may have.
    fn bounds(&self, fleet: &Fleet, frame: &Frame, host: usize) -> (i64, i64) {
        let machine = &fleet.machines[host];
        let (end, rows) =
            (frame.time(), &machine.log.rows[..if machine.declares_stream { machine.log.rows.len() } else { 0 }]);
        let is_kept = |row: &&Row| frame.version() == 1 || row.item > 0;
        let within = |times: Range<i64>| rows.iter().filter(is_kept).filter(move |row| times.contains(&row.time));
        let is_excused = |time| self.excused.iter().any(|(excused, times)| *excused == host && times.contains(&time));
        let is_owed = |row: &&Row| !row.is_tardy() && !is_excused(row.time);
        let all = bits(within(self.created..i64::MAX));
        let between = |times: Range<i64>| (bits(within(times.clone()).filter(is_owed)), bits(within(times)));
        let since = |start| between(start..end);
        match self.kind {
            Kind::Window { range, .. } => since(end - range * SECOND),
            Kind::Recent | Kind::Joined | Kind::JoinedOnHosts | Kind::UnmatchedWindows => since(end - 4 * SECOND),
            Kind::Unmatched => between(self.created.max(end - SECOND) - 2 * SECOND..end - 2 * SECOND),
            Kind::Pairs => since(self.created),
            Kind::Entering => since(self.created.max(end - SECOND)),
            Kind::Total if is_excused(end) => (0, all),
            Kind::Total => {
                (bits(within(self.created..end).filter(|row| row.written < end && !is_excused(row.time))), all)
            }
            Kind::Filter => (0, all),
            Kind::Reader if !frame.header.complete => (0, bits(within(end - 2 * SECOND..end))),
            Kind::Reader => {
                let logs = fleet.machines.iter().filter(|machine| machine.declares_stream).flat_map(|it| &it.log.rows);
                let earlier: Vec<_> =
                    logs.filter(|row| (end - 4 * SECOND..end - 2 * SECOND).contains(&row.time)).collect();
                let count = |item: &i64| earlier.iter().filter(|row| row.item == *item).count();
                let top = (0..3).rev().filter(|item| count(item) > 0).max_by_key(count);
                let exact = bits(within(end - 2 * SECOND..end).filter(|row| Some(row.item) == top));
                (exact, exact)
            }
        }
    }

    /// The second promise, and the third as far as it is about names: a frame has all but the hosts that it names.
    fn check_frame(&self, fleet: &Fleet, frame: &Frame) {
        let (hosts, counted) = (&frame.header.hosts, counted(frame));
        assert_eq!(hosts.expected - hosts.reported, hosts.missing.len() as u64, "{}", frame.brief());
        assert!(!frame.header.complete || hosts.missing.is_empty(), "{}", frame.brief());
        for (host, machine) in fleet.machines.iter().enumerate() {
            let ((least, most), has) = (self.bounds(fleet, frame, host), counted.get(&host).copied().unwrap_or(0));
            assert_eq!(has & !most, 0, "host {host} has rows that do not belong in {}", frame.brief());
            // A master that has yet to learn the roster cannot name anyone.
            let vouches = frame.header.complete || !hosts.missing.is_empty() && !self.has_lost_input;
            let is_named = hosts.missing.contains(&machine.name);
            assert!(least & !has == 0 || is_named || !vouches, "host {host} lacks {least} in {}", frame.brief());
        }
    }

    /// What must hold at any time: of every frame, and of the order in which each call gave them.
    pub(crate) fn check_safety(&self, fleet: &Fleet, viewer: &Viewer) {
        let mut ranks = BTreeMap::new();
        for (call, frame) in &viewer.seen {
            self.check_frame(fleet, frame);
            assert!(
                ranks.insert((call, frame.time()), frame.rank()) < Some(frame.rank()),
                "{} is no better",
                frame.brief()
            );
        }
        if matches!(self.kind, Kind::Filter | Kind::Entering | Kind::Unmatched) {
            counted(&Frame {
                rows: viewer.best.values().flat_map(|it| it.rows.clone()).collect(),
                ..viewer.latest().clone()
            });
        }
    }

    /// Whether a viewer has all that the fourth promise gives it by a time.
    pub(crate) fn has_converged(&self, viewer: &Viewer, until: i64) -> bool {
        match self.kind.is_total() {
            true => viewer.best.range(until..).any(|(_, frame)| frame.header.complete),
            false => {
                let times: Vec<_> = viewer.best.keys().copied().filter(|&time| time <= until).collect();
                let has_no_gap = times.windows(2).all(|pair| pair[1] - pair[0] == self.kind.step());
                has_no_gap && times.first() <= Some(&(self.created + SECOND)) && viewer.is_complete(i64::MIN, until)
            }
        }
    }

    /// Once faults have healed: every window is complete, with none left out, and all viewers have the same.
    pub(crate) fn check_convergence(&self, fleet: &mut Fleet, viewers: Range<usize>) {
        let until = fleet.now() + 4 * SECOND;
        let agree = |fleet: &Fleet| {
            // A host that comes back adds to frames that were complete, which a client that calls again does not ask for.
            let excused_from = self.excused.iter().map(|(_, times)| times.start).min().unwrap_or(i64::MAX);
            let rank =
                |(&time, it): (&i64, &Frame)| (it.version(), (time < excused_from).then_some(it.header.revision));
            let ranks = |viewer: &Viewer| viewer.best.range(..=until).map(rank).collect::<Vec<_>>();
            self.kind.is_total()
                || fleet.viewers[viewers.clone()].windows(2).all(|pair| ranks(&pair[0]) == ranks(&pair[1]))
        };
        let has_converged = fleet.run_until(crate::seconds(40.0), |fleet| {
            fleet.viewers[viewers.clone()].iter().all(|viewer| self.has_converged(viewer, until)) && agree(fleet)
        });
        if self.kind == Kind::Filter {
            // A filter's row comes in the frame of the time when it is read, which a pause puts off.
            let read = fleet.now() + SECOND;
            let has_all = |viewer: &Viewer| self.has_converged(viewer, read);
            fleet.run_until(crate::seconds(10.0), |fleet| fleet.viewers[viewers.clone()].iter().all(has_all));
        }
        for viewer in &fleet.viewers[viewers.clone()] {
            self.check_safety(fleet, viewer);
        }
        let status = (!has_converged).then(|| fleet.ask(0, "SELECT master, state, problem FROM system.jobs"));
        let story = |viewer: &Viewer| {
            let short = |frame: &Frame| Frame { rows: Vec::new(), ..frame.clone() }.brief() + "\n";
            viewer.best.values().map(short).collect::<String>()
        };
        let stories = || fleet.viewers[viewers.clone()].iter().map(story).collect::<Vec<_>>().join("\n");
        assert!(
            has_converged,
            "the viewers do not converge: {:?}\n{}",
            status.map(|status| status.map(|it| it.rows)),
            stories()
        );
        for viewer in &fleet.viewers[viewers] {
            assert!(viewer.best.values().map(Frame::version).is_sorted(), "versions overlap:\n{}", story(viewer));
            if self.kind == Kind::Filter {
                let rows = viewer.best.values().flat_map(|frame| frame.rows.clone()).collect();
                let all = Frame { rows, ..viewer.best.range(..=until).next_back().unwrap().1.clone() };
                Self { kind: Kind::Total, excused: self.excused.clone(), ..*self }.check_frame(fleet, &all);
            }
        }
    }
}
