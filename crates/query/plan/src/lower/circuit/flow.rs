//! What is known of the changes on one edge of a circuit.

use headwater_aggregate::KeyCodec;
use headwater_engine::{Deadline, Edge, Expression, SortKey, Window};

use crate::lower::Result;
use crate::lower::conditions::codec_of;
use crate::lower::layout::{Bound, Layout, Physical};

#[derive(Clone)]
pub(super) struct Flow {
    pub(super) edge: Edge,
    /// The logical plan's, and then any that only `order` needs.
    pub(super) columns: Vec<Column>,
    /// It has no deletes.
    pub(super) grows: bool,
    /// Its relation stays small however long the input goes on.
    pub(super) is_bounded: bool,
    pub(super) promised: Promised,
    pub(super) pulse: Pulse,
    pub(super) pending: Pending,
}

#[derive(Clone)]
pub(super) struct Column {
    pub(super) physical: Physical,
    pub(super) clock: Option<Clock>,
    /// It is the very instant of its row.
    pub(super) is_instant: bool,
    /// It is a bound of a sliding window, whose ticks are on this edge.
    pub(super) bound: Option<(Bound, Edge)>,
}

/// Says that a row comes at most `offset` nanoseconds after the time in a column. So a heartbeat punctuates that column.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub(super) offset: i64,
    /// No row comes any sooner.
    pub(super) is_exact: bool,
    /// The columns of one family come to the same instant, as a window's start and end do. It is the node that
    /// made them, and a number within that.
    pub(super) family: (usize, usize),
}

/// What punctuations are to be expected.
#[derive(Clone, Default)]
pub(super) struct Promised {
    /// The sets of columns that they name.
    pub(super) on: Vec<Vec<usize>>,
    /// The input writes its own, which can name any.
    pub(super) on_any: bool,
    /// The stream whose primary key these columns are, if each of its rows gives just one punctuation on them.
    pub(super) key: Option<(String, Vec<usize>)>,
    /// Foreign keys: the stream referred to, the columns, and the slack.
    pub(super) references: Vec<(String, Vec<usize>, u64)>,
}

/// When a relation changes.
#[derive(Clone, Default)]
pub(super) struct Pulse {
    /// These have a row at each instant at which a row arrives or a slide ends.
    pub(super) arrivals: Vec<Edge>,
    /// The bracket windows that slide below it, each with its ticks.
    pub(super) slides: Vec<(Window, Edge)>,
    /// The same for table functions that the hosts cut into panes.
    pub(super) closings: Vec<(Window, Edge)>,
    /// Some rows come at times of their own, between those.
    pub(super) is_continuous: bool,
    /// How far back its state depends on the input, in nanoseconds.
    pub(super) reach: i64,
    /// It may depend on older rows than that.
    pub(super) remembers: bool,
}

/// An order and a limit that cost less at the very end, if no operator comes between.
#[derive(Clone, Default)]
pub(super) struct Pending {
    pub(super) order: Vec<SortKey>,
    /// How many of the last columns only the order needs.
    pub(super) extra: usize,
    /// What to skip, and what to keep.
    pub(super) limit: Option<(usize, Option<usize>)>,
}

impl From<Physical> for Column {
    fn from(physical: Physical) -> Self {
        Self { physical, clock: None, is_instant: false, bound: None }
    }
}

impl Column {
    /// The same values, of which nothing is known in time.
    pub(super) fn untimed(self) -> Self {
        Self { clock: None, is_instant: false, ..self }
    }

    /// A window's start and end, for rows that come by its end.
    pub(super) fn bounds(window: Window, node: usize) -> [Self; 2] {
        let [start, end] = Physical::bounds();
        [(start, window.range()), (end, 0)].map(|(physical, offset)| Self {
            clock: Some(Clock { offset, is_exact: true, family: (node, 0) }),
            ..physical.into()
        })
    }
}

impl Promised {
    /// Whether punctuations will name nothing but these keys.
    pub(super) fn closes(&self, keys: &[Expression]) -> bool {
        let is_key = |column: &usize| keys.iter().any(|key| key.as_column() == Some(*column));
        self.on_any && keys.iter().any(|key| key.as_column().is_some())
            || self.on.iter().any(|columns| columns.iter().all(is_key))
    }

    /// The same for rows in which a column has these places.
    pub(super) fn moved(&self, places: impl Fn(usize) -> Vec<usize>) -> Self {
        let copy = |columns: &[usize], copy: usize| -> Option<Vec<usize>> {
            columns.iter().map(|&column| places(column).into_iter().take(copy + 1).next_back()).collect()
        };
        let copies = |columns: &[usize]| columns.iter().map(|&column| places(column).len()).max().unwrap_or(0);
        let references = self
            .references
            .iter()
            .filter_map(|(stream, columns, slack)| Some((stream.clone(), copy(columns, 0)?, *slack)));
        Self {
            on: self
                .on
                .iter()
                .flat_map(|columns| (0..copies(columns)).filter_map(|number| copy(columns, number)))
                .collect(),
            on_any: self.on_any,
            key: self.key.as_ref().and_then(|(stream, columns)| Some((stream.clone(), copy(columns, 0)?))),
            references: references.collect(),
        }
    }

    /// The same through some expressions.
    pub(super) fn projected(&self, expressions: &[Expression]) -> Self {
        self.moved(|column| {
            (0..expressions.len()).filter(|&place| expressions[place].as_column() == Some(column)).collect()
        })
    }

    /// After an operator that holds punctuations back, they no longer count a stream's rows.
    pub(super) fn delayed(self) -> Self {
        Self { key: None, references: Vec::new(), ..self }
    }
}

impl Pulse {
    /// That of a stream whose rows come on this edge.
    pub(super) fn of_stream(edge: Edge, reach: i64) -> Self {
        Self { arrivals: vec![edge], is_continuous: true, reach, remembers: true, ..Self::default() }
    }

    pub(super) fn of_all<'f>(flows: impl IntoIterator<Item = &'f Flow>) -> Self {
        fn include<T: PartialEq + Clone>(all: &mut Vec<T>, more: &[T]) {
            all.extend(more.iter().filter(|item| !all.contains(item)).cloned().collect::<Vec<_>>());
        }
        flows.into_iter().map(|flow| &flow.pulse).fold(Self::default(), |mut all, pulse| {
            include(&mut all.arrivals, &pulse.arrivals);
            include(&mut all.slides, &pulse.slides);
            include(&mut all.closings, &pulse.closings);
            Self {
                is_continuous: all.is_continuous || pulse.is_continuous,
                remembers: all.remembers || pulse.remembers,
                reach: all.reach.max(pulse.reach),
                ..all
            }
        })
    }

    pub(super) fn reaching(self, further: i64) -> Self {
        Self { reach: self.reach.saturating_add(further), ..self }
    }
}

impl Flow {
    /// One of which nothing is known but its columns.
    pub(super) fn new(edge: Edge, columns: impl IntoIterator<Item = impl Into<Column>>, pulse: Pulse) -> Self {
        let columns = columns.into_iter().map(Into::into).collect();
        Self {
            edge,
            columns,
            grows: false,
            is_bounded: false,
            promised: Promised::default(),
            pulse,
            pending: Pending::default(),
        }
    }

    pub(super) fn layout(&self) -> Layout {
        Layout::plain(self.columns.iter().map(|column| column.physical.clone()).collect())
    }

    pub(super) fn codec(&self) -> Result<KeyCodec> {
        codec_of(self.layout().types())
    }

    pub(super) fn untimed_columns(&self) -> impl Iterator<Item = Column> {
        self.columns.iter().cloned().map(Column::untimed)
    }

    /// What is known of an expression's values.
    pub(super) fn column_of(&self, expression: &Expression) -> Column {
        expression.as_column().map_or_else(|| Physical::of(expression).into(), |column| self.columns[column].clone())
    }

    pub(super) fn deadline(&self, column: usize, offset: i64) -> Deadline {
        Deadline { time: self.layout().column(column), offset }
    }
}
