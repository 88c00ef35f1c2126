//! Lowers inner joins that are next to each other, as one multiway join or as a series of binary ones.

use std::ops::Range;

use datafusion_expr::utils::split_conjunction;
use datafusion_expr::{Expr, JoinType, LogicalPlan};
use headwater_engine::{Expression, JoinKind, MultiJoin, MultiJoinInput, listed};

use super::flow::{Flow, Pulse};
use super::{Need, Wiring};
use crate::lower::Result;
use crate::lower::conditions::{columns_of, equated, shifted};
use crate::lower::layout::{Layout, Slot};
use crate::lower::place::Place;
use crate::lower::push::renaming;

/// The inputs of some inner joins, and their conditions over all of those inputs' columns in a row.
#[derive(Default)]
struct Gathered {
    inputs: Vec<(Flow, Range<usize>)>,
    conditions: Vec<Expr>,
}

impl Gathered {
    fn input_of(&self, column: usize) -> usize {
        self.inputs.partition_point(|(_, columns)| columns.end <= column)
    }

    fn width(&self) -> usize {
        self.inputs.last().map_or(0, |(_, columns)| columns.end)
    }

    fn equalities(&self) -> impl Iterator<Item = [(usize, &Expr); 2]> {
        self.conditions.iter().filter_map(|condition| equated(condition, |column| self.input_of(column)))
    }

    /// The inputs as written, but for taking first one that an equality ties to those before. Says whether all are tied.
    fn order(&self) -> (Vec<usize>, bool) {
        let (mut order, mut is_connected) = (vec![0], true);
        while order.len() < self.inputs.len() {
            let ties = |input: usize| {
                self.equalities()
                    .any(|[(a, _), (b, _)]| a == input && order.contains(&b) || b == input && order.contains(&a))
            };
            let mut rest = (0..self.inputs.len()).filter(|input| !order.contains(input));
            let tied = rest.clone().find(|&input| ties(input));
            is_connected &= tied.is_some();
            let next = tied.or_else(|| rest.next());
            order.extend(next);
        }
        (order, is_connected)
    }
}

fn is_inner_join(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Join(join) => join.join_type == JoinType::Inner && Place::of(plan) == Place::Circuit,
        _ => renaming(plan).is_some_and(|(input, _)| is_inner_join(input)),
    }
}

impl Wiring<'_> {
    pub(super) fn inner_joins(&mut self, plan: &LogicalPlan, need: Need) -> Result<Flow> {
        let mut gathered = Gathered::default();
        let columns = self.gather(plan, true, need.punctuated(true).compared(false), &mut gathered)?;
        let (order, is_connected) = gathered.order();
        // Only a binary join forgets by time or by punctuation.
        let has_clock = |column: usize| {
            let (flow, columns) = &gathered.inputs[gathered.input_of(column)];
            flow.columns[column - columns.start].clock.is_some()
        };
        let mut bounds = gathered.conditions.iter().flat_map(|condition| self.compiler.time_bounds(condition));
        let is_punctuated =
            gathered.inputs.iter().any(|(flow, _)| flow.promised.on_any || !flow.promised.on.is_empty());
        let could_forget = is_punctuated || bounds.any(|(earlier, ..)| has_clock(earlier));
        let multiway =
            (order.len() > 2 && is_connected && !could_forget).then(|| self.multiway(&gathered)).transpose()?;
        let (flow, places) = match multiway.flatten() {
            Some(flow) => (flow, (0..gathered.width()).collect()),
            None => self.in_turn(gathered, &order, need)?,
        };
        self.picked(flow, columns.iter().filter_map(|column| places.iter().position(|place| place == column)))
    }

    /// Gives the place of each of the plan's columns among all of the inputs'.
    fn gather(&mut self, plan: &LogicalPlan, is_top: bool, need: Need, gathered: &mut Gathered) -> Result<Vec<usize>> {
        match (plan, renaming(plan)) {
            _ if !is_top && !is_inner_join(plan) => {
                let (flow, start) = (self.input(plan, need)?, gathered.width());
                let columns = start..start + flow.columns.len();
                gathered.inputs.push((flow, columns.clone()));
                Ok(columns.collect())
            }
            (LogicalPlan::Join(join), _) => {
                let columns =
                    [self.gather(&join.left, false, need, gathered)?, self.gather(&join.right, false, need, gathered)?]
                        .concat();
                let layout = Layout { columns: Vec::new(), slots: columns.iter().copied().map(Slot::at).collect() };
                for condition in join.filter.iter().flat_map(split_conjunction) {
                    gathered.conditions.push(layout.place(condition, &join.schema)?);
                }
                Ok(columns)
            }
            (_, Some((input, picked))) => {
                self.gather(input, false, need, gathered).map(|below| picked.iter().map(|&it| below[it]).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Gives the last join, and which of all the inputs' columns each of its own is.
    fn in_turn(&mut self, mut gathered: Gathered, order: &[usize], need: Need) -> Result<(Flow, Vec<usize>)> {
        let (mut flow, columns) = gathered.inputs[order[0]].clone();
        let mut places: Vec<usize> = columns.collect();
        for (right, columns) in order[1..].iter().map(|&input| gathered.inputs[input].clone()) {
            places.extend(columns);
            let ready = gathered
                .conditions
                .extract_if(.., |condition| columns_of(condition).all(|column| places.contains(&column)));
            let placed: Vec<Expr> = ready
                .map(|it| shifted(&it, |column| places.iter().position(|&place| place == column).unwrap_or(0)))
                .collect();
            flow = self.joined([flow, right], JoinKind::Inner, &placed, need)?;
        }
        Ok((flow, places))
    }

    /// There is none if things that must be equal have different types.
    fn multiway(&mut self, gathered: &Gathered) -> Result<Option<Flow>> {
        let mut classes: Vec<Vec<(usize, &Expr)>> = Vec::new();
        for pair in gathered.equalities() {
            let mut merged: Vec<_> =
                classes.extract_if(.., |class| pair.iter().any(|member| class.contains(member))).flatten().collect();
            merged.extend(pair.into_iter().filter(|member| !merged.contains(member)).collect::<Vec<_>>());
            classes.push(merged);
        }
        let mut inputs = Vec::new();
        for (flow, _) in &gathered.inputs {
            inputs.push(MultiJoinInput { rows: flow.codec()?, keys: Vec::new() });
        }
        let (mut others, mut texts): (Vec<Expr>, _) = (Vec::new(), Vec::new());
        for (number, class) in classes.iter().enumerate() {
            let mut keys: Vec<Expression> = Vec::new();
            for (place, &(input, member)) in class.iter().enumerate() {
                if let Some((_, first)) = class[..place].iter().find(|(known, _)| *known == input) {
                    others.push((*first).clone().eq(member.clone()));
                    continue;
                }
                let (flow, columns) = &gathered.inputs[input];
                keys.push(
                    self.compiler.compile_placed(shifted(member, |column| column - columns.start), &flow.layout())?,
                );
                inputs[input].keys.extend(keys.last().map(|key| (number, key.clone())));
            }
            if keys.iter().any(|key| key.data_type() != keys[0].data_type()) {
                return Ok(None);
            }
            texts.push(keys.iter().map(ToString::to_string).collect::<Vec<_>>().join(" = "));
        }
        others.extend(
            gathered.conditions.iter().filter(|it| equated(it, |column| gathered.input_of(column)).is_none()).cloned(),
        );
        let flows = || gathered.inputs.iter().map(|(flow, _)| flow);
        let edge = self.add(MultiJoin { inputs }, flows().map(|flow| flow.edge), format!("on {}", listed(texts)));
        let (grows, is_bounded) = (flows().all(|flow| flow.grows), flows().all(|flow| flow.is_bounded));
        self.hoards(!is_bounded, "every row");
        let flow = Flow {
            grows,
            is_bounded,
            ..Flow::new(edge, flows().flat_map(Flow::untimed_columns), Pulse::of_all(flows()))
        };
        self.filtered(flow, &others).map(Some)
    }
}
