//! Lowers a join of two relations, and finds what lets it forget.

use datafusion_expr::utils::split_conjunction;
use datafusion_expr::{Expr, JoinType, LogicalPlan};
use headwater_engine::{Expression, Join, JoinKind, JoinSide, Length};
use headwater_model::ColumnType;

use super::flow::{Clock, Column, Flow, Promised, Pulse};
use super::{Need, Timing, Wiring};
use crate::lower::Result;
use crate::lower::conditions::{all_of, key_codec, kind_of};
use crate::lower::layout::Layout;
use crate::lower::lookup::mark_column;

fn side_by_side(sides: &[Flow; 2]) -> Layout {
    Layout::plain(sides.iter().flat_map(|side| side.layout().columns).collect())
}

impl Wiring<'_> {
    pub(super) fn join(&mut self, plan: &LogicalPlan, join: &datafusion_expr::Join, need: Need) -> Result<Flow> {
        if join.join_type == JoinType::Inner {
            return self.inner_joins(plan, need);
        }
        let (kind, below) = (kind_of(join.join_type)?, need.punctuated(join.filter.is_some()));
        let shows_absence =
            [matches!(kind, JoinKind::Right | JoinKind::Full), !matches!(kind, JoinKind::Right | JoinKind::Semi)];
        let [left, right] = shows_absence.map(|shows| below.compared(shows && self.settings.follows));
        let sides = [self.input(&join.left, left)?, self.input(&join.right, right)?];
        let (layout, schema) = (side_by_side(&sides), join.left.schema().join(join.right.schema())?);
        let conditions =
            join.filter.iter().flat_map(split_conjunction).map(|condition| layout.place(condition, &schema));
        self.joined(sides, kind, &conditions.collect::<Result<Vec<_>>>()?, need)
    }

    /// For each side, a column and how long after its time the other side can still have a match.
    pub(super) fn deadlines(&self, sides: [&Flow; 2], placed: &[Expr]) -> [Option<(usize, i64)>; 2] {
        let width = sides[0].columns.len();
        let find = |column: usize| if column < width { (0, column) } else { (1, column - width) };
        let mut deadlines = [None::<(usize, i64)>; 2];
        for (earlier, later, gap) in placed.iter().flat_map(|condition| self.compiler.time_bounds(condition)) {
            let ((other, earlier), (side, later)) = (find(earlier), find(later));
            let is_time = sides[side].columns[later].physical.data_type == ColumnType::Timestamp.data_type();
            if let Some(clock) =
                sides[other].columns[earlier].clock.filter(|_| side != other && is_time && sides[side].grows)
            {
                let offset = gap.saturating_add(clock.offset);
                deadlines[side] = deadlines[side].filter(|&(_, known)| known <= offset).or(Some((later, offset)));
            }
        }
        deadlines
    }

    /// `placed` are the conditions, over a left row's columns and then a right row's.
    pub(super) fn joined(&mut self, sides: [Flow; 2], kind: JoinKind, placed: &[Expr], need: Need) -> Result<Flow> {
        let matching = self.compiler.matching(placed, [&sides[0].layout(), &sides[1].layout()])?;
        let others = all_of(matching.others.clone()).filter(|_| kind != JoinKind::Inner);
        let condition =
            others.map(|condition| self.compiler.condition(condition, &side_by_side(&sides))).transpose()?;
        let deadlines = self.deadlines([&sides[0], &sides[1]], placed);
        let is_punctuated = [0, 1].map(|side| sides[side].promised.closes(&matching.keys[side]));
        let is_transient = [0, 1].map(|side| sides[side].is_bounded || deadlines[side].is_some());
        let mut children = (0..2).filter(|&side| !is_transient[side]);
        let references = children.find_map(|child| Some((child, slack(&sides, &matching.keys, child)?)));

        let pads = [matches!(kind, JoinKind::Right | JoinKind::Full), matches!(kind, JoinKind::Left | JoinKind::Full)];
        let waits = [pads[1] || matches!(kind, JoinKind::Anti | JoinKind::Mark), pads[0]];
        let inputs_grow = sides.iter().all(|side| side.grows);
        let can_wait = (0..2).all(|side| !waits[side] || deadlines[side].is_some()) || !self.settings.follows;
        let is_patient = waits.contains(&true) && inputs_grow && can_wait && !need.instants;
        let grows = inputs_grow && (is_patient || !waits.contains(&true));

        let mut detail = kind.describe(&matching.keys, condition.as_ref());
        for (name, side, deadline) in [("left", 0, deadlines[0]), ("right", 1, deadlines[1])] {
            if let Some((column, offset)) = deadline {
                let delay = if offset > 0 { format!("{} after ", Length(offset)) } else { String::new() };
                detail +=
                    &format!("; keeps a {name} row until {delay}its {}", sides[side].columns[column].physical.text);
            } else if is_punctuated[1 - side] {
                detail += &format!("; keeps a {name} row until its key is punctuated");
            }
        }
        self.needs(if deadlines.iter().any(Option::is_some) {
            Timing::Closing
        } else if references.is_some() {
            Timing::Ordered
        } else {
            Timing::Free
        });
        let promised = match is_punctuated == [true, true] && !is_patient {
            true => closed_keys(&matching.keys, [0, sides[0].columns.len()], 1 + usize::from(kind.gives_pairs()), pads),
            false => Promised::default(),
        };
        let (key_codec, [left_keys, right_keys]) = (key_codec(&matching.keys[0])?, matching.keys);
        let plan_side = |side: usize, keys| {
            let deadline = deadlines[side].map(|(column, offset)| sides[side].deadline(column, offset));
            let (is_punctuated, is_transient) = (is_punctuated[side], is_transient[side]);
            sides[side].codec().map(|rows| JoinSide { rows, keys, deadline, is_punctuated, is_transient })
        };
        let join = Join {
            kind,
            sides: [plan_side(0, left_keys)?, plan_side(1, right_keys)?],
            key_codec,
            condition,
            is_patient,
            references,
        };
        let edge = self.add(join, sides.iter().map(|side| side.edge), detail);
        let hoards = |side: usize| !is_transient[side] && !is_punctuated[1 - side];
        self.hoards(hoards(0) || hoards(1), if hoards(0) { "every left row" } else { "every right row" });

        let columns_of = |side: usize| delayed_columns(&sides[side], deadlines[side].filter(|_| grows && !pads[side]));
        let mut columns = columns_of(0);
        columns.extend(columns_of(1).into_iter().filter(|_| kind.gives_pairs()));
        columns.extend((kind == JoinKind::Mark).then(|| mark_column().into()));
        let [left, right] = deadlines.map(|deadline| deadline.map_or(0, |(_, offset)| offset.max(0)));
        // Whether a row has a match is known only after its own wait, and depends on rows that waited for it.
        let reach = if kind == JoinKind::Inner { left.max(right) } else { left.saturating_add(right) };
        let (is_bounded, pulse) = (sides.iter().all(|side| side.is_bounded), Pulse::of_all(&sides).reaching(reach));
        let flow = Flow { grows, is_bounded, promised, ..Flow::new(edge, columns, pulse) };
        if kind == JoinKind::Inner { self.filtered(flow, &matching.others) } else { Ok(flow) }
    }
}

/// A side's columns in the output. A row comes out by its deadline, so that is what is left of its clocks.
fn delayed_columns(side: &Flow, deadline: Option<(usize, i64)>) -> Vec<Column> {
    let delay = deadline.and_then(|(column, offset)| {
        side.columns[column].clock.map(|clock| (clock.family, offset.saturating_sub(clock.offset).max(0)))
    });
    let delayed = |clock: Clock| {
        delay.filter(|&(family, _)| family == clock.family).map(|(_, delay)| Clock {
            offset: clock.offset.saturating_add(delay),
            is_exact: clock.is_exact && delay == 0,
            ..clock
        })
    };
    side.columns
        .iter()
        .map(|column| Column { clock: column.clock.and_then(delayed), is_instant: false, ..column.clone() })
        .collect()
}

/// The punctuations that a join gives once both sides have closed a key.
fn closed_keys(keys: &[Vec<Expression>; 2], offsets: [usize; 2], sides: usize, pads: [bool; 2]) -> Promised {
    let columns = |side: usize| keys[side].iter().map(|key| Some(key.as_column()? + offsets[side])).collect();
    Promised { on: (0..sides).filter(|&side| !pads[side]).filter_map(columns).collect(), ..Promised::default() }
}

/// The slack of the foreign key that a join's keys are, if they are one of `child`'s.
fn slack(sides: &[Flow; 2], keys: &[Vec<Expression>; 2], child: usize) -> Option<u64> {
    let (parent_key, parent_columns) = sides[1 - child].promised.key.as_ref()?;
    let pairs: Vec<_> =
        keys[child].iter().zip(&keys[1 - child]).map(|(own, other)| (own.as_column(), other.as_column())).collect();
    sides[child].promised.references.iter().find_map(|(target, columns, slack)| {
        let is_joined = |(&own, &other): (&usize, &usize)| pairs.contains(&(Some(own), Some(other)));
        (target == parent_key && pairs.len() == columns.len() && columns.iter().zip(parent_columns).all(is_joined))
            .then_some(*slack)
    })
}
