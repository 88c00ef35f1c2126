//! Tells when a query may pass over empty windows, of which one stray timestamp can make many millions.

use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::{JoinType, LogicalPlan};

use crate::bind::{SequenceNode, SessionNode, SetNode, StreamNode, WindowNode, node_of};
use crate::lower::Result;

/// Whether its slides are all alike, and it gives nothing at the end of a window that is empty in each.
///
/// That leaves aside an aggregate with no keys but its window's, which shows only in lowering.
pub(super) fn is_empty_with_its_slides(plan: &LogicalPlan) -> Result<bool> {
    let mut relation = plan;
    while let (None, None, [input]) = (node_of::<StreamNode>(relation), slide(relation), &relation.inputs()[..]) {
        relation = input;
    }
    // What reads a stream sees no windows.
    let relation = node_of::<StreamNode>(relation).map_or(plan, |stream| &stream.input);
    let (mut windows, mut has_stream) = (Vec::new(), false);
    relation.apply(|part| {
        windows.extend(slide(part).map(|node| node.window));
        has_stream |= node_of::<StreamNode>(part).is_some();
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(!has_stream && windows.windows(2).all(|pair| pair[0] == pair[1]) && lies_within_slides(relation))
}

fn slide(plan: &LogicalPlan) -> Option<&WindowNode> {
    node_of::<WindowNode>(plan).filter(|node| node.bracketed)
}

fn lies_within_slides(plan: &LogicalPlan) -> bool {
    match plan {
        _ if slide(plan).is_some() => true,
        _ if node_of::<SequenceNode>(plan).is_some() || node_of::<SessionNode>(plan).is_some() => false,
        _ if let Some(set) = node_of::<SetNode>(plan) => lies_within_slides(&set.left),
        LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => false,
        LogicalPlan::Join(join) => {
            let [left, right] = [&join.left, &join.right].map(|side| lies_within_slides(side));
            match join.join_type {
                JoinType::Inner | JoinType::LeftSemi => left || right,
                JoinType::Left | JoinType::LeftAnti | JoinType::LeftMark => left,
                JoinType::Right => right,
                _ => left && right,
            }
        }
        _ => !plan.inputs().is_empty() && plan.inputs().into_iter().all(lies_within_slides),
    }
}
