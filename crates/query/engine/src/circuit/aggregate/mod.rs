//! `GROUP BY` and duplicate elimination, under inserts and deletes.

mod group;
mod results;
mod tree;

use std::collections::BTreeMap;
use std::sync::Arc;

use headwater_aggregate::{KeyCodec, Keys};

use self::group::Group;
use self::results::Results;
use super::mark::{KeyPatterns, Splitter};
use super::{
    Blueprint, Bytes, Change, Deadline, Delta, Keyed, Mark, Operator, Outlook, Output, Reactor, Setting, drive,
};
use crate::expression::evaluate_all;
use crate::grouping::RowStates;
use crate::saved::{Loader, Saver};
use crate::train::BEGINNING;
use crate::{Grouping, Result, Train};

/// Its rows are the keys and then the calls. A group that is punctuated is forgotten once its row has been given.
pub struct Aggregation {
    pub grouping: Arc<Grouping>,
    /// Of the calls' results.
    pub results: KeyCodec,
    pub input_grows: bool,
    pub emission: Emission,
}

pub enum Emission {
    /// At each instant that changes a group, its old row is deleted and its new one inserted.
    Instants,
    /// The same, but only when the result is looked at.
    Looks,
    /// A group's one row comes when it is finished: at its deadline, or else by a punctuation, or by the end of the input.
    Finished(Option<Deadline>),
}

impl Blueprint for Aggregation {
    fn names(&self) -> (&'static str, &'static str) {
        (if self.grouping.calls.is_empty() { "distinct" } else { "aggregate" }, "the table of groups")
    }

    fn start(self: Arc<Self>, setting: &Setting) -> Result<Box<dyn Operator>> {
        let fields = self.grouping.key_codec.fields().iter().chain(self.results.fields());
        Ok(drive(Aggregating {
            groups: Keyed::new(setting.resources.seed),
            bytes: 0,
            stale: Vec::new(),
            deadlines: BTreeMap::new(),
            marks: Vec::new(),
            has_begun: false,
            outlook: Outlook::default(),
            splitter: Splitter::new(&self.grouping.key_codec)?,
            keys: Keys::default(),
            states: RowStates::default(),
            row_deadlines: Vec::new(),
            results: Results::new(&self),
            output: Output::new(&KeyCodec::new(fields.cloned().collect())?, setting),
            seed: setting.resources.seed,
            plan: self,
        }))
    }
}

struct Aggregating {
    plan: Arc<Aggregation>,
    groups: Keyed<Group>,
    bytes: usize,
    /// The groups that have changed since their rows were given.
    stale: Vec<u32>,
    deadlines: BTreeMap<i64, Vec<u32>>,
    /// Punctuations that wait for the end of their instant, each with the groups that it has yet to finish.
    marks: Vec<(KeyPatterns, Option<Vec<u32>>)>,
    /// Without keys there is a row even for no input, from the query's first instant.
    has_begun: bool,
    outlook: Outlook,
    splitter: Splitter,
    keys: Keys,
    states: RowStates,
    row_deadlines: Vec<Option<i64>>,
    results: Results,
    output: Output,
    seed: u64,
}

impl Aggregating {
    /// The instant of the groups that only the end of the input finishes. It sorts after every deadline.
    const OPEN: i64 = i64::MAX;
    const MARK_BYTES: usize = 160;

    fn is_finishing(&self) -> bool {
        matches!(self.plan.emission, Emission::Finished(_))
    }

    fn admit(&mut self, id: u32) {
        let group = &self.groups[id];
        self.bytes += group.size();
        if group.is_stale && !self.is_finishing() {
            self.stale.push(id);
        }
        if let Some(deadline) = group.deadline {
            self.deadlines.entry(deadline).or_default().push(id);
        }
    }

    /// Queues a group's row. A finished group is then forgotten.
    fn give(&mut self, id: u32, time: i64, is_finished: bool) -> Result<()> {
        let has_row = self.groups[id].has_rows() || self.plan.grouping.keys.is_empty();
        self.bytes -= self.groups[id].size();
        if std::mem::take(&mut self.groups[id].is_stale) {
            self.results.add(id, has_row.then(|| &mut self.groups[id]), time)?;
        }
        self.bytes += self.groups[id].size();
        if is_finished {
            self.bytes -= self.groups[id].size();
            self.groups.remove(id).into_iter().for_each(|(key, group)| self.results.retire(id, key, group));
        }
        Ok(())
    }

    /// When stale groups are given.
    fn refresh(&self) -> i64 {
        if matches!(self.plan.emission, Emission::Looks) { self.outlook.until } else { BEGINNING }
    }

    fn beginning(&self) -> Option<i64> {
        self.outlook.start.filter(|_| !self.has_begun && self.plan.grouping.keys.is_empty())
    }

    fn next_deadline(&self) -> Option<i64> {
        match *self.deadlines.first_key_value()?.0 {
            Self::OPEN => self.outlook.end.map(|end| end.last_input.max(end.last_row)),
            deadline => Some(deadline),
        }
    }
}

impl Reactor for Aggregating {
    fn foresee(&mut self, outlook: &Outlook) {
        self.outlook = *outlook;
    }

    fn prepare(&mut self, _: usize, rows: &Train) -> Result<()> {
        let grouping = &self.plan.grouping;
        grouping.key_codec.encode(&evaluate_all(&grouping.keys, rows)?, rows.len, &mut self.keys)?;
        self.states = RowStates::of(grouping, rows)?;
        if let Emission::Finished(Some(deadline)) = &self.plan.emission {
            self.row_deadlines = deadline.of(rows)?;
        }
        Ok(())
    }

    fn row(&mut self, _: usize, row: usize, change: Change) -> Result<()> {
        let deadline =
            self.is_finishing().then(|| self.row_deadlines.get(row).copied().flatten().unwrap_or(Self::OPEN));
        let mut is_new = false;
        let id =
            self.groups.entry(self.keys.get(row), || (is_new = true, Group::new(&self.plan, deadline, self.seed)).1);
        if is_new {
            self.admit(id);
        }
        let group = &mut self.groups[id];
        if !std::mem::replace(&mut group.is_stale, true) && deadline.is_none() {
            self.stale.push(id);
        }
        self.bytes -= group.size();
        group.add(&self.plan.grouping, &self.states, row, change.weight)?;
        self.bytes += group.size();
        Ok(())
    }

    fn mark(&mut self, _: usize, mark: &Mark) -> Result<()> {
        // A window's group comes as the window closes, whatever is promised before.
        if !matches!(self.plan.emission, Emission::Finished(Some(_))) {
            self.marks.extend(mark.on(&self.plan.grouping.keys).map(|patterns| (patterns, None)));
        }
        Ok(())
    }

    fn due(&self) -> Option<i64> {
        let stale = (!self.stale.is_empty()).then(|| self.refresh());
        [stale, (!self.marks.is_empty()).then_some(BEGINNING), self.beginning(), self.next_deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    fn close(&mut self, time: i64) -> Result<()> {
        if self.beginning().is_some_and(|start| start <= time) {
            self.has_begun = true;
            if self.groups.find(&[]).is_none() {
                let id = self.groups.entry(&[], || Group { is_stale: true, ..Group::new(&self.plan, None, self.seed) });
                self.admit(id);
            }
        } else if let Some((patterns, covered)) = self.marks.last_mut() {
            match covered.get_or_insert_with(|| self.groups.matching(patterns, &self.splitter)).pop() {
                Some(id) => self.give(id, time, true)?,
                None => self.results.marks.extend(self.marks.pop().map(|(patterns, _)| patterns.into_mark(time))),
            }
        } else if let Some(id) =
            self.stale.pop_if(|_| self.outlook.until <= time || matches!(self.plan.emission, Emission::Instants))
        {
            self.groups.get(id).is_some().then(|| self.give(id, time, false)).transpose()?;
        } else if let Some(mut first) = self.deadlines.first_entry() {
            let (deadline, id) = (*first.key(), first.get_mut().pop());
            if first.get().is_empty() {
                first.remove();
            }
            // A punctuation may have finished it, and its number gone to another.
            if let Some(id) = id.filter(|&id| self.groups.get(id).is_some_and(|group| group.deadline == Some(deadline)))
            {
                self.give(id, time, true)?;
            }
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.results.is_full()
    }

    fn flush(&mut self) -> Result<Vec<Delta>> {
        self.results.write(&mut self.groups, &mut self.bytes, &mut self.output)?;
        // Finished groups leave their numbers behind, in lists that would otherwise grow with the input.
        let (groups, most) = (&self.groups, 2 * self.groups.end() as usize);
        for (&deadline, ids) in self.deadlines.iter_mut().rev().take(1).filter(|(_, ids)| ids.len() > most) {
            *ids = groups.iter().filter(|(.., group)| group.deadline == Some(deadline)).map(|(id, ..)| id).collect();
        }
        if self.stale.len() > most {
            self.stale = groups.iter().filter(|(.., group)| group.is_stale).map(|(id, ..)| id).collect();
        }
        Ok(vec![self.output.take()?])
    }

    fn size(&self) -> usize {
        self.groups.size() + self.bytes + self.marks.len() * Self::MARK_BYTES
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        saver.put(&self.has_begun)?;
        saver.put_all(self.marks.iter().map(|(patterns, _)| patterns))?;
        for (_, key, group) in self.groups.iter() {
            saver.put(&Some(key))?;
            group.save(saver)?;
        }
        saver.put(&None::<()>)
    }

    fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        self.has_begun = loader.take()?;
        loader.take_each(|patterns| self.marks.push((patterns, None)))?;
        while let Some(key) = loader.take::<Option<Bytes>>()? {
            let group = Group::new(&self.plan, None, self.seed).restored(loader)?;
            let id = self.groups.entry(&key, || group);
            self.admit(id);
        }
        Ok(())
    }
}
