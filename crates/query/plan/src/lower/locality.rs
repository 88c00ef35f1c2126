//! Finds the parts of a plan in which each row depends on one host's rows alone.

use datafusion_expr::utils::{grouping_set_to_exprlist, split_conjunction};
use datafusion_expr::{BinaryExpr, Expr, Join, JoinType, LogicalPlan, Operator};
use headwater_engine::Window;
use headwater_model::hidden;

use super::layout::Bound;
use super::place::{Place, repeated};
use crate::bind::{StreamSource, WindowNode, node_of};

/// What is known of such a part.
pub(super) struct Locality {
    /// The columns that name the host.
    hosts: Vec<usize>,
    pub(super) joins_streams: bool,
    pub(super) windows: Option<Windows>,
}

/// The windows that its rows are in.
pub(super) struct Windows {
    pub(super) window: Window,
    pub(super) bracketed: bool,
    /// The columns that hold their bounds in every row.
    pub(super) bounds: Vec<(usize, Bound)>,
}

impl Locality {
    pub(super) fn of(plan: &LogicalPlan) -> Option<Self> {
        let input = match (plan, &plan.inputs()[..]) {
            (LogicalPlan::TableScan(scan), _) if !StreamSource::of(scan)?.traits.is_table => {
                let hosts = plan.schema().fields().iter().position(|field| field.name() == hidden::HOST);
                return Some(Self { hosts: hosts.into_iter().collect(), joins_streams: false, windows: None });
            }
            (LogicalPlan::Join(join), _) => return Self::of_join(join),
            (_, [input]) => Self::of(input)?,
            _ => return None,
        };
        let schema = plan.inputs()[0].schema();
        let origins: Vec<Option<usize>> = match plan {
            LogicalPlan::Projection(projection) => projection.expr.iter().map(|expr| repeated(expr, schema)).collect(),
            LogicalPlan::Unnest(unnest) => unnest.dependency_indices.iter().copied().map(Some).collect(),
            LogicalPlan::Aggregate(aggregate) => {
                let keys = grouping_set_to_exprlist(&aggregate.group_expr).ok()?;
                keys.into_iter().map(|key| repeated(key, schema)).collect()
            }
            LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => return Some(input),
            _ => {
                let &WindowNode { window, bracketed, .. } = node_of(plan)?;
                let bounds = (schema.fields().len()..).zip([Bound::Start, Bound::End]).collect();
                return Some(Self { windows: Some(Windows { window, bracketed, bounds }), ..input });
            }
        };
        let locality = input.moved(|column| (0..origins.len()).filter(|&it| origins[it] == Some(column)).collect());
        (!locality.hosts.is_empty() || !matches!(plan, LogicalPlan::Aggregate(_))).then_some(locality)
    }

    /// The same for rows in which a column has these places.
    fn moved(mut self, places: impl Fn(usize) -> Vec<usize>) -> Self {
        self.hosts = self.hosts.into_iter().flat_map(&places).collect();
        if let Some(Windows { bounds, .. }) = &mut self.windows {
            let copies = |(column, bound)| places(column).into_iter().map(move |place| (place, bound));
            *bounds = bounds.iter().copied().flat_map(copies).collect();
        }
        self
    }

    /// The slide of its bracket windows, at which its relation changes.
    fn slide(&self) -> Option<i64> {
        self.windows.as_ref().filter(|windows| windows.bracketed).map(|windows| windows.window.slide())
    }

    fn of_join(join: &Join) -> Option<Self> {
        let (kind, width) = (join.join_type, join.left.schema().fields().len());
        let moved = |right: Self| right.moved(|column| vec![column + width]);
        let keeps =
            [!matches!(kind, JoinType::Right | JoinType::Full), matches!(kind, JoinType::Inner | JoinType::Right)];
        match [&join.left, &join.right].map(|side| Place::of(side) == Place::Table) {
            [false, true] => return Self::of(&join.left).filter(|_| keeps[0]),
            [true, false] => return Self::of(&join.right).filter(|_| keeps[1]).map(moved),
            _ => {}
        }
        let sides = [Self::of(&join.left)?, moved(Self::of(&join.right)?)];
        let pair = join.left.schema().join(join.right.schema()).ok()?;
        let names_host =
            |expr: &Expr, side: usize| repeated(expr, &pair).is_some_and(|column| sides[side].hosts.contains(&column));
        let ties_hosts = |condition: &Expr| {
            matches!(condition, Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right })
                if (0..2).any(|side| names_host(left, side) && names_host(right, 1 - side)))
        };
        // A host has only the windows around its own rows, so neither side may give rows without the other's ticks.
        let slides_alike =
            sides[0].slide() == sides[1].slide() && (kind != JoinType::Full || sides[0].slide().is_none());
        if !slides_alike || !join.filter.iter().flat_map(split_conjunction).any(ties_hosts) {
            return None;
        }
        let mut joined = Self { hosts: Vec::new(), joins_streams: true, windows: None };
        for (side, _) in sides.into_iter().zip(keeps).filter(|&(_, is_kept)| is_kept) {
            joined.hosts.extend(side.hosts);
            match (&mut joined.windows, side.windows) {
                (Some(first), Some(other)) if first.window == other.window && !first.bracketed => {
                    first.bounds.extend(other.bounds)
                }
                (Some(_), _) => {}
                (none, own) => *none = own,
            }
        }
        Some(joined)
    }
}
