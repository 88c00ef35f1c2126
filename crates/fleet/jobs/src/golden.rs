//! The bytes of every letter, file and record. A line is added to the golden file for anything new, and none changes
//! unless its format's version does.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use bytes::Bytes;
use headwater_cbt::{Config, Run, RunWriter, Store};
use headwater_model::{Example, Hosts, Problem, Tally, Timestamp};
use headwater_overlay::{Id, Instant, Peer};

use crate::coverage::{Coverage, HostKey};
use crate::keeper::{Checkpoint, Lineage, Stamp};
use crate::ledger::Ledger;
use crate::letter::{Ask, Body, Letter, Packed, Report};
use crate::master::Archive;
use crate::piece::Piece;
use crate::results::{Batch, Cursor, Poll};
use crate::roster::{Offering, Tenure};
use crate::seats::Seats;
use crate::storage::{Beginning, format};
use crate::{
    Cutting, Definition, Edge, Frame, From, Grid, Key, Marks, Reach, Sealed, Status, Version, restored, stored,
};

const TIME: Timestamp = Timestamp(1_772_449_200_000_000_000);
const STAMP: Stamp = Stamp { author: 5, serial: 6 };

fn run() -> Run {
    let mut writer = RunWriter::new(Config::default(), Store::unbounded());
    writer.push(b"key", b"value").unwrap();
    writer.finish().unwrap()
}

fn hosts() -> Coverage {
    Vec::from(["web-1", "web-2"].map(|name| HostKey::of(Id::of(name)))).into()
}

fn piece() -> Piece {
    let mut tally = Tally { records: 9, ..Tally::default() };
    tally.note(Problem::Late, 2, Example { host: "web-1".into(), line: 3, ..Example::default() });
    Piece {
        coverage: hosts(),
        marks: Marks { tally, lacks_input: true, ..Marks::default() },
        parts: vec![run().into()],
    }
}

fn version() -> Version {
    Version {
        number: 2,
        created: TIME,
        edge: TIME,
        start: TIME,
        grid: Grid::SECONDS,
        first_pane: 7,
        first_frame: 8,
        reach: Reach::Panes(3),
        lookback: 1,
        cutting: Cutting::ByTime,
        deadline: Duration::from_secs(5),
        retain: Duration::from_secs(60),
        streams: vec!["web".into()],
        inputs: vec!["top".into()],
        options: BTreeMap::from([("retain".into(), "1m".into())]),
        sql: "SELECT 1".into(),
        creator: "ann".into(),
        is_relation: true,
        draft: Bytes::from_static(b"draft"),
        schema: Bytes::from_static(b"schema"),
    }
}

fn ledger() -> Ledger {
    let mut ledger = Ledger::new(7);
    (7..9).for_each(|pane| _ = ledger.enter(pane, piece(), &Seats::default()));
    ledger.settle(8, run(), &version(), &Seats::default());
    ledger
}

fn frame() -> Frame {
    let hosts = Hosts { expected: 3, reported: 2, missing: vec!["web-3".into()] };
    Frame { hosts, rows: run().into(), ..ledger().frame(8, &version(), &Seats::default()) }
}

fn checkpoint() -> Checkpoint {
    let mut lineage = Lineage::default();
    lineage.add(STAMP);
    Checkpoint { stamp: STAMP, lineage, archive: run().into() }
}

fn sealed() -> Sealed {
    let filled = vec![(8, piece().marks, run().into())];
    Sealed { panes: 7..9, filled, bookmark: Bytes::from_static(b"bookmark"), open: run().into() }
}

fn letters() -> Vec<(&'static str, Body)> {
    let (version, cursor, sent) = (Key(2), Cursor { holder: 3, serial: 4 }, Instant::ZERO + Duration::from_secs(1));
    let heir = Some(([192, 0, 2, 2], 7946).into());
    let poll = Poll { watch: 1, turn: 2, next: From::Time(TIME), unsure: TIME, cursor };
    let (master, latest, problem) = ("web-1".into(), Some(frame().header("j")), Some("why".into()));
    let status = Status { master, latest, has_failed: true, problem, shed: Some(0.5), utility: None };
    vec![
        ("report", Body::Report(Report { version, wave: 1, usual: Some(Key(3)), pieces: vec![(8, piece())] })),
        ("misunderstood", Body::Misunderstood(version)),
        ("ask", Body::Ask(Ask { version, panes: 7..9, is_firm: true, wave: Some((1, hosts())) })),
        ("commit", Body::Commit { version, before: 9, except: hosts() }),
        ("trouble", Body::Trouble { reason: "why".into(), is_stuck: true }),
        ("fetch", Body::Fetch { has: Some(STAMP) }),
        ("fetched", Body::Fetched(Some(checkpoint()))),
        ("replicate", Body::Replicate(checkpoint())),
        ("kept", Body::Kept(STAMP)),
        ("offer", Body::Offer(STAMP)),
        ("release", Body::Release(STAMP)),
        ("poll", Body::Poll { reader: Some(Key(4)), poll }),
        (
            "frames",
            Body::Frames(Batch { watch: 1, turn: 2, cursor, discarded: Some(TIME), heir, frames: vec![frame()] }),
        ),
        ("ask-status", Body::AskStatus { survey: 1 }),
        ("status", Body::Status { survey: 1, status }),
        ("ask-edges", Body::AskEdges { survey: 1 }),
        ("edges", Body::Edges { survey: 1, edges: vec![Edge { job: "j".into(), parent: Some(Id(9)) }] }),
        ("ask-time", Body::AskTime { sent }),
        ("time", Body::Time { sent, wall: TIME }),
    ]
}

fn sent(body: Body) -> Vec<u8> {
    let from = Peer { id: Id::of("web-1"), address: ([192, 0, 2, 1], 7946).into(), incarnation: 1 };
    match (Letter { from, job: Key(1), body }).pack().unwrap() {
        Packed::Message(bytes) => bytes.into(),
        Packed::Parcel { .. } => panic!("a small letter is a message"),
    }
}

fn written(value: &mut (impl crate::piece::Laden + serde::Serialize)) -> Vec<u8> {
    let mut bytes = Vec::new();
    format::write(value, &mut bytes).unwrap();
    bytes
}

#[test]
fn every_format_is_as_it_was() {
    let offering = Offering { streams: ["web".into()].into(), labels: [("zone".into(), "a".into())].into() };
    let tenures = vec![Tenure { from: TIME, until: Some(TIME), was_dismissed: true, offering }];
    let job = Definition::new("j".into(), version()).replaced_by(version());
    let mut archive = Archive { ledgers: vec![(Key(2), ledger(), 9)], frames: vec![frame()], discarded: Some(TIME) };
    let kept = [
        ("job", stored(&Some(&job)).into()),
        ("job-key", job.key().0.to_be_bytes().into()),
        ("tenures", stored(&tenures).into()),
        ("beginning", written(&mut Beginning(TIME))),
        ("seal", written(&mut sealed())),
        ("checkpoint", written(&mut checkpoint())),
        ("archive", written(&mut archive)),
        ("joined", stored(&Reach::Joined { panes: 3, trailing: 2 }).into()),
    ];
    let mut text = String::new();
    for (name, bytes) in letters().into_iter().map(|(name, body)| (name, sent(body))).chain(kept) {
        writeln!(text, "{name} {}", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()).unwrap();
    }
    assert!(text == include_str!("golden.txt"), "the formats are now:\n{text}");
    assert_eq!(restored(&stored(&job)), Ok(job));
}

#[test]
fn a_letter_is_read_back_whole_or_not_at_all() {
    for (name, body) in letters() {
        let bytes = sent(body);
        let read = |bytes: &[u8]| Letter::from_message(bytes, &Store::unbounded());
        assert_eq!(sent(read(&bytes).unwrap().body), bytes, "{name}");
        assert!((0..bytes.len()).all(|length| read(&bytes[..length]).is_err()), "{name}");
    }
}

#[test]
fn a_file_with_any_bit_flipped_or_any_end_cut_off_is_refused() {
    let bytes = written(&mut sealed());
    let read = |mut bytes: &[u8]| format::read::<Sealed>(&mut bytes, &Store::unbounded());
    assert_eq!(written(&mut read(&bytes).unwrap()), bytes);
    for bit in 0..8 * bytes.len() {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let kinds = [&damaged, &bytes[..bit / 8]].map(|bytes| read(bytes).unwrap_err().kind());
        assert_eq!(kinds, [std::io::ErrorKind::InvalidData; 2], "bit {bit}");
    }
}
