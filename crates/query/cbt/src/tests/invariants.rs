//! What must hold of a tree at rest, worked out from its nodes and blocks alone.

use super::fixtures::{Model, Records, read};
use crate::key::Span;
use crate::node::Node;
use crate::{Config, Run, Tree};

fn holds(span: &Span, key: &[u8]) -> bool {
    *span.from <= *key && span.until.as_deref().is_none_or(|until| key < until)
}

/// Checks the tree, and returns what its nodes hold between them.
pub(super) fn check(tree: &Tree) -> Model {
    let config = tree.config();
    tree.inspect(|shape| {
        assert!(!shape.is_merging());
        let mut model = Model::default();
        for (height, level) in shape.levels.iter().enumerate() {
            check_spans(level);
            match shape.levels.get(height + 1) {
                Some(parents) => check_children(parents, level, config),
                None => assert!(level.len() <= config.max_children && (height == 0 || level.len() >= 2)),
            }
            level.iter().for_each(|node| model.extend(&contents(node)));
        }
        model
    })
}

/// Checks that no node is full, as after any flush. A leaf that is one block cannot be split.
pub(super) fn check_room(tree: &Tree) {
    let config = tree.config();
    tree.inspect(|shape| {
        for node in shape.levels.iter().flatten() {
            let blocks: usize = node.fragments.iter().map(|fragment| fragment.run.blocks().len()).sum();
            assert!(node.fragments.len() < config.fan_in);
            assert!(node.unpacked_bytes() < config.node_buffer as u64 || blocks == 1);
        }
    });
}

/// A level covers every key once.
fn check_spans(level: &[Node]) {
    assert!(level[0].span.from.is_empty() && level[level.len() - 1].span.until.is_none());
    for pair in level.windows(2) {
        assert!(pair[0].span.from < pair[1].span.from);
        assert_eq!(pair[0].span.until.as_ref(), Some(&pair[1].span.from));
    }
}

/// Each parent has from a to b whole children, all one level down, so every leaf is at the same depth.
fn check_children(parents: &[Node], level: &[Node], config: &Config) {
    for parent in parents {
        let children: Vec<_> = level.iter().filter(|child| holds(&parent.span, &child.span.from)).collect();
        assert!((config.min_children..=config.max_children).contains(&children.len()));
        assert_eq!(children[0].span.from, parent.span.from);
    }
}

fn contents(node: &Node) -> Records {
    assert!(!node.busy && node.claimed == 0);
    let mut all = Records::new();
    for fragment in &node.fragments {
        let records = check_run(&fragment.run);
        assert!(!fragment.exact || records.iter().all(|(key, _)| holds(&node.span, key)));
        all.extend(records.into_iter().filter(|(key, _)| holds(&node.span, key)));
    }
    all
}

/// Checks that keys ascend and that the index is true, and returns the records.
pub(super) fn check_run(run: &Run) -> Records {
    let records = read(run.cursor());
    assert!(records.is_sorted_by(|one, next| one.0 < next.0));
    assert_eq!(records.len() as u64, run.len());
    let ends = [records.first(), records.last()].map(|record| Ok(record.map(|(key, _)| key.clone())));
    assert_eq!([run.first_key(), run.last_key()], ends);
    let mut first = 0;
    for entry in run.entries() {
        assert!(*entry.from <= *records[first].0 && (first == 0 || *records[first - 1].0 < *entry.from));
        first += entry.summary.records as usize;
    }
    records
}
