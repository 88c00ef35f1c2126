//! What a logical plan has here that DataFusion's has not: the leaf that reads a stream, and CQL's operators.

mod sequence;
mod session;
mod set;
mod source;
mod stream;
mod window;

use std::sync::Arc;

use datafusion_common::{DFSchema, DFSchemaRef, Result, internal_datafusion_err};
use datafusion_expr::{Extension, LogicalPlan, UserDefinedLogicalNodeCore};
use headwater_model::{Column, ColumnType};

pub(crate) use self::sequence::{Extent, SequenceNode};
pub(crate) use self::session::SessionNode;
pub(crate) use self::set::{SetKind, SetNode};
pub(crate) use self::source::StreamSource;
pub(crate) use self::stream::StreamNode;
pub(crate) use self::window::WindowNode;

pub(crate) const WINDOW_START: &str = "window_start";
pub(crate) const WINDOW_END: &str = "window_end";

pub(crate) fn extension(node: impl UserDefinedLogicalNodeCore) -> LogicalPlan {
    LogicalPlan::Extension(Extension { node: Arc::new(node) })
}

/// The node of this type that a plan begins with, if it does.
pub(crate) fn node_of<Node: 'static>(plan: &LogicalPlan) -> Option<&Node> {
    let LogicalPlan::Extension(extension) = plan else { return None };
    extension.node.as_any().downcast_ref()
}

/// A plan's columns and then these timestamps. What DataFusion knew of its keys is left behind, since a window or a
/// stream repeats them.
fn schema_of(input: &LogicalPlan, added: &[&str]) -> Result<DFSchemaRef> {
    let added = added.iter().map(|&name| (None, Arc::new(Column::fixed(name, ColumnType::Timestamp).field())));
    let fields = input.schema().iter().map(|(table, field)| (table.cloned(), field.clone())).chain(added);
    Ok(Arc::new(DFSchema::new_with_metadata(fields.collect(), input.schema().metadata().clone())?))
}

/// Those of the needed columns that come from the input. Without this, every field below a window would be scanned.
fn needed_of(input: &LogicalPlan, needed: &[usize]) -> Option<Vec<Vec<usize>>> {
    let width = input.schema().fields().len();
    Some(vec![needed.iter().copied().filter(|&column| column < width).collect()])
}

fn last_of<T>(parts: &mut Vec<T>) -> Result<T> {
    parts.pop().ok_or_else(|| internal_datafusion_err!("a node of the plan lost one of its parts"))
}

/// DataFusion asks that nodes be comparable, and never sorts them.
macro_rules! unordered {
    ($($node:ty),*) => {$(
        impl PartialOrd for $node {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                (self == other).then_some(std::cmp::Ordering::Equal)
            }
        }
    )*};
}

unordered!(SequenceNode, SessionNode, SetNode, StreamNode, WindowNode);
