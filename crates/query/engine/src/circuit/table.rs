use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use headwater_aggregate::{KeyCodec, Keys};
use headwater_model::{Problem, Timestamp, excerpt};

use super::{Blueprint, Bytes, Change, DAWN, Delta, Keyed, Operator, Output, Reactor, Setting, drive, heap_size};
use crate::saved::{Loader, Saver};
use crate::worker::TABLE_VERSION;
use crate::{Faults, Result, Train};

/// Makes one relation of the hosts' copies of a table. A row is in it as often as in the copy that has it most often,
/// so equal copies count once.
///
/// Its input has two more columns than its output: each row's host, and its change.
pub struct Table {
    pub name: String,
    pub rows: KeyCodec,
    /// If rows can be removed: the columns that must be equal for that, the host among them, and their codec.
    pub identity: Option<(Vec<usize>, KeyCodec)>,
}

impl Blueprint for Table {
    fn names(&self) -> (&'static str, &'static str) {
        ("table", "the rows of a table")
    }

    fn start(self: Arc<Self>, setting: &Setting) -> Result<Box<dyn Operator>> {
        let (seed, output) = (setting.resources.seed, Output::new(&self.rows, setting));
        let (rows, identities, texts) = Default::default();
        let (copies, removable, hosts, faults) =
            (Keyed::new(seed), Keyed::new(seed), Keyed::new(seed), setting.faults.clone());
        Ok(drive(Reconciling {
            plan: self,
            copies,
            removable,
            hosts,
            bytes: 0,
            rows,
            identities,
            texts,
            output,
            faults,
        }))
    }
}

struct Reconciling {
    plan: Arc<Table>,
    /// For each row, the hosts that have it and how often.
    copies: Keyed<Vec<(u32, i64)>>,
    /// For each identity, its rows, oldest first.
    removable: Keyed<VecDeque<Bytes>>,
    hosts: Keyed<()>,
    /// What the values of those point to.
    bytes: usize,
    rows: Keys,
    identities: Keys,
    /// The hosts and the changes.
    texts: Vec<ArrayRef>,
    output: Output,
    faults: Faults,
}

impl Reconciling {
    const COPY_BYTES: usize = 64;

    /// Sets a host's count of a row, and gives the change of the row's count in the relation.
    fn count(&mut self, row: &[u8], host: u32, count: impl FnOnce(i64) -> i64) -> i64 {
        let id = self.copies.entry(row, Vec::new);
        let copies = &mut self.copies[id];
        let most = |copies: &[(u32, i64)]| copies.iter().map(|&(_, count)| count).max().unwrap_or(0);
        let (before, known) = (most(copies), copies.len());
        let place = copies.iter().position(|&(known, _)| known == host);
        let count = count(place.map_or(0, |place| copies.swap_remove(place).1));
        copies.extend((count > 0).then_some((host, count)));
        self.bytes = self.bytes + copies.len() * Self::COPY_BYTES - known * Self::COPY_BYTES;
        let after = most(copies);
        if after == 0 {
            self.copies.remove(id);
        }
        after - before
    }

    /// A change has left its file behind by now, so its time must serve to find the line.
    fn mistake(&self, sign: &str, time: i64) -> String {
        let when = if time >= DAWN { format!(" at {}", Timestamp(time)) } else { String::new() };
        let what = match sign {
            "-" => "removes a row that it does not hold".into(),
            _ => format!("has the change '{}', not + or -", excerpt(sign.as_bytes())),
        };
        format!("a line of {}{when} {what}", self.plan.name)
    }

    fn keep_removable(&mut self, identity: &[u8], row: Bytes) {
        self.bytes += heap_size(row.len()) + Self::COPY_BYTES;
        let id = self.removable.entry(identity, VecDeque::new);
        self.removable[id].push_back(row);
    }

    fn take_removable(&mut self, row: usize) -> Option<Bytes> {
        let id = self.plan.identity.as_ref().and_then(|_| self.removable.find(self.identities.get(row)))?;
        let removed = self.removable[id].pop_front()?;
        self.bytes -= heap_size(removed.len()) + Self::COPY_BYTES;
        if self.removable[id].is_empty() {
            self.removable.remove(id);
        }
        Some(removed)
    }
}

impl Reactor for Reconciling {
    fn prepare(&mut self, _: usize, rows: &Train) -> Result<()> {
        let (own, more) = rows.columns.split_at(self.plan.rows.fields().len());
        self.plan.rows.encode(own, rows.len, &mut self.rows)?;
        if let Some((columns, codec)) = &self.plan.identity {
            codec.encode(&rows.picked(columns).columns, rows.len, &mut self.identities)?;
        }
        self.texts = more.iter().map(|column| cast(column, &DataType::Utf8View)).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn row(&mut self, _: usize, row: usize, change: Change) -> Result<()> {
        let [host, sign] = [0, 1].map(|column| self.texts[column].as_string_view().clone());
        let (host, sign) = (self.hosts.entry(host.value(row).as_bytes(), || ()), sign.value(row).trim());
        let (changed, by): (Bytes, i64) = match sign {
            TABLE_VERSION if self.plan.identity.is_none() => {
                let held = self.copies.iter().filter(|(.., copies)| copies.iter().any(|&(known, _)| known == host));
                for row in held.map(|(_, row, _)| Bytes::from(row)).collect::<Vec<_>>() {
                    let weight = self.count(&row, host, |_| 0);
                    self.output.row(&row, change.of(weight))?;
                }
                return Ok(());
            }
            "+" => (self.rows.get(row).into(), 1),
            "-" if let Some(removed) = self.take_removable(row) => (removed, -1),
            _ => {
                self.faults.note(Problem::Malformed, 1, || self.mistake(sign, change.time));
                return Ok(());
            }
        };
        if by > 0 && self.plan.identity.is_some() {
            self.keep_removable(&Bytes::from(self.identities.get(row)), changed.clone());
        }
        let weight = self.count(&changed, host, |count| count + by);
        self.output.row(&changed, change.of(weight))
    }

    fn is_full(&self) -> bool {
        self.output.is_full()
    }

    fn flush(&mut self) -> Result<Vec<Delta>> {
        Ok(vec![self.output.take()?])
    }

    fn size(&self) -> usize {
        self.copies.size() + self.removable.size() + self.hosts.size() + self.bytes
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        let copies =
            self.copies.iter().flat_map(|(_, row, copies)| copies.iter().map(move |&(host, count)| (row, host, count)));
        saver.put_all(copies.map(|(row, host, count)| (row, self.hosts.key(host), count)))?;
        saver.put_all(self.removable.iter().flat_map(|(_, identity, rows)| rows.iter().map(move |row| (identity, row))))
    }

    fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        loader.take_each(|(row, host, count): (Bytes, Bytes, i64)| {
            let host = self.hosts.entry(&host, || ());
            self.count(&row, host, |_| count);
        })?;
        loader.take_each(|(identity, row): (Bytes, Bytes)| self.keep_removable(&identity, row))
    }
}
