//! However the rows are split, merged or slid over, the answer is that of one pass.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::DataType;
use headwater_aggregate::Aggregate;

use crate::finished;
use crate::model::cases;
use crate::random::Random;

const GROUPS: usize = 4;

/// Each group's state, end to end, over some of the rows.
fn partial(
    aggregate: &dyn Aggregate,
    columns: &[ArrayRef],
    groups: &[u32],
    filter: Option<&BooleanArray>,
    rows: Range<usize>,
) -> Vec<u8> {
    let (mut states, mut bytes) = (aggregate.states(), Vec::new());
    states.resize(GROUPS);
    let middle = rows.start.midpoint(rows.end);
    for batch in [rows.start..middle, middle..rows.end] {
        let columns: Vec<_> = columns.iter().map(|column| column.slice(batch.start, batch.len())).collect();
        let filter = filter.map(|filter| filter.slice(batch.start, batch.len()));
        states.update(&columns, &groups[batch], filter.as_ref()).unwrap();
    }
    (0..GROUPS).for_each(|group| states.write(group as u32, &mut bytes));
    bytes
}

fn merge(aggregate: &dyn Aggregate, mut a: &[u8], mut b: &[u8], in_place: bool) -> Vec<u8> {
    let (mut states, mut bytes) = (aggregate.states(), Vec::new());
    for group in 0..GROUPS as u32 {
        if in_place {
            states.push_encoded(&mut a).unwrap();
            states.merge_encoded(group, &mut b).unwrap();
            states.write(group, &mut bytes);
        } else {
            aggregate.merge_encoded(&mut a, &mut b, &mut bytes).unwrap();
        }
    }
    assert!(a.is_empty() && b.is_empty());
    bytes
}

#[test]
fn any_split_merged_along_any_tree_agrees_with_one_pass() {
    let mut random = Random(5);
    for case in cases() {
        let aggregate = &*case.build();
        for rows in [0, 2, 5, 9, 20, 20, 70, 150] {
            let columns = case.columns(rows, &mut random);
            // The last group gets no rows.
            let groups: Vec<_> = (0..rows).map(|_| random.below(GROUPS - 1) as u32).collect();
            let filter = random.column(&DataType::Boolean, rows);
            let filter = (random.below(2) == 0).then(|| filter.as_boolean());

            let mut cuts: Vec<_> = (0..random.below(7)).map(|_| random.below(rows + 1)).chain([0, rows]).collect();
            cuts.sort_unstable();
            let parts = cuts.windows(2).map(|cut| partial(aggregate, &columns, &groups, filter, cut[0]..cut[1]));
            let mut parts: Vec<_> = parts.collect();
            while parts.len() > 1 {
                let [a, b] = [(); 2].map(|()| parts.swap_remove(random.below(parts.len())));
                parts.push(merge(aggregate, &a, &b, random.below(2) == 0));
            }
            if case.is_exact() {
                assert_eq!(parts[0], partial(aggregate, &columns, &groups, filter, 0..rows), "{case:?}");
            }

            let results = finished(aggregate, &parts[0]).values;
            let passes: Vec<_> = filter.map_or(vec![Some(true); rows], |filter| filter.iter().collect());
            for group in 0..GROUPS {
                let counts = |&row: &usize| groups[row] as usize == group && passes[row] == Some(true);
                case.check(&results, group, &columns, &(0..rows).filter(counts).collect::<Vec<_>>());
            }
        }
    }
}

#[test]
fn a_sliding_window_agrees_with_recomputation() {
    const STEPS: usize = 60;
    let mut random = Random(6);
    for case in cases() {
        let (aggregate, columns) = (case.build(), case.columns(3 * STEPS, &mut random));
        let (mut sliding, mut window) = (aggregate.sliding(), VecDeque::new());
        sliding.grow(2);
        for step in 0..STEPS {
            // The window grows and shrinks by turns, so that it becomes both long and empty.
            let grows = random.below(5) < if step / 20 == 1 { 1 } else { 4 };
            if grows || window.is_empty() {
                let (group, rows) = (random.below(2) as u32, 3 * step..3 * step + random.below(4));
                let states = partial(&*aggregate, &columns, &[0; 3 * STEPS], None, rows.clone());
                let (mut entered, mut skipped) = ([states.as_slice()], states.as_slice());
                sliding.enter(&[group], &mut entered).unwrap();
                aggregate.states().push_encoded(&mut skipped).unwrap();
                assert_eq!(entered, [skipped]);
                window.push_back((group, rows));
            } else {
                let leaving = window.drain(..window.len().min(1 + random.below(2)));
                sliding.leave(&leaving.map(|(group, _)| group).collect::<Vec<_>>()).unwrap();
            }
            let results = sliding.finish(&[1, 0]).unwrap().values;
            for group in 0..2 {
                let own = window.iter().filter(|(held, _)| *held == group);
                let rows: Vec<_> = own.flat_map(|(_, rows)| rows.clone()).collect();
                case.check(&results, 1 - group as usize, &columns, &rows);
            }
        }
    }
}

#[test]
fn memory_is_given_back() {
    let mut random = Random(7);
    for case in cases() {
        let (aggregate, columns) = (case.build(), case.columns(20, &mut random));
        let mut states = aggregate.states();
        states.resize(1);
        let (empty, mut state) = (states.size(), Vec::new());
        states.update(&columns, &[0; 20], None).unwrap();
        states.write(0, &mut state);
        assert!(states.size() >= state.len(), "{case:?}");
        assert_eq!((states.finish().unwrap().values.len(), states.size()), (1, empty), "{case:?}");

        let mut sliding = aggregate.sliding();
        sliding.grow(1);
        let sizes = [(); 3].map(|()| {
            sliding.enter(&[0; 5], &mut [state.as_slice(); 5]).unwrap();
            sliding.leave(&[0; 5]).unwrap();
            sliding.size()
        });
        assert_eq!(sizes, [sizes[0]; 3], "{case:?}");
    }
}
