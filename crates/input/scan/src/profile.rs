//! A stream as its declaration and its samples show it, and the part of it that one query reads.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use headwater_model::{Column, ColumnType, ScanRequest, Shape, hidden};
use jiff::fmt::strtime;

use crate::binding::CONTAINER_COLUMNS;
use crate::evidence::is_usual_time_name;
use crate::format::FormatName;
use crate::mistake::nearest;
use crate::time::{DateOrder, Horizon};
use crate::{Layout, Mistake, Sample, Settings, Survey};

/// How many records show which column is the time in one file.
const RECORDS_OF_A_FILE: usize = 20;

/// All that is settled about a stream before any query runs.
pub struct Profile {
    shape: Shape,
    pub(crate) settings: Settings,
    /// How the input spells those declared names that it has in another letter case.
    spellings: BTreeMap<String, String>,
    /// Why the time column cannot be read. Only a query that needs it is refused.
    unreadable_time: Option<Mistake>,
    has_zoneless_times: bool,
    /// Those of the sampled files.
    pub(crate) layouts: Vec<Layout>,
    /// Some sampled file lacks the time column, and may have its own.
    pub(crate) has_other_times: bool,
    /// A `time_format` that reads all the sampled times, if their form leaves the order of day and month open.
    pub(crate) proven_format: Option<String>,
    /// The values of `label('K')`.
    pub labels: BTreeMap<String, String>,
}

/// All that is settled about one file of a stream.
pub struct FileProfile {
    pub(crate) name: String,
    pub(crate) layout: Layout,
    /// The stream's time column or, if this file lacks it, the file's own.
    pub(crate) time: Option<String>,
    pub(crate) columns: Vec<Column>,
    /// `None` if the file is still being written, so that it moves with the clock.
    pub(crate) horizon: Option<Horizon>,
}

impl FileProfile {
    pub fn layout(&self) -> &Layout {
        &self.layout
    }
}

/// One query's request of a stream, checked.
pub struct Selection {
    pub(crate) profile: Arc<Profile>,
    pub(crate) request: ScanRequest,
    pub(crate) schema: SchemaRef,
    pub(crate) host: String,
}

impl Profile {
    /// If the input cannot be read again to widen a type, a column with no sampled value is text.
    pub fn new(survey: Survey<'_>, can_reread: bool) -> Result<Self, Mistake> {
        let mut settings = survey.settings.clone();
        settings.calendar.order = survey.order();
        let formats = survey.formats();
        let is_open = formats.is_empty() || formats.iter().any(|format| format.has_keys());
        let mut spellings = BTreeMap::new();
        for name in settings.columns.iter().map(|column| &column.name).chain(&settings.time) {
            match survey.named(name) {
                Some(found) => drop(spellings.insert(name.clone(), found.name.clone())),
                None if is_open => {}
                None => return Err(no_such_column(name, &survey)),
            }
        }
        let time = choose_time(&survey)?;
        let evidence = time.as_ref().and_then(|time| survey.named(time));
        let is_unordered = settings.calendar.order.is_none() && settings.calendar.format.is_none();
        let unordered = evidence.and_then(|evidence| evidence.unordered.as_ref()).filter(|_| is_unordered);
        let unreadable_time = time.as_ref().zip(unordered).map(|(column, example)| ambiguity(column, example));
        let may_be_days = formats == [FormatName::Csv] && evidence.is_some_and(|it| it.may_be_spreadsheet_days());
        let unreadable_time = unreadable_time.or(time.clone().filter(|_| may_be_days).map(Mistake::AmbiguousNumbers));

        let has_zoneless_times = evidence.is_some_and(|evidence| evidence.zoneless);
        let has_other_times = evidence.is_some_and(|evidence| evidence.files.0 < survey.layouts.len());
        let example = evidence.filter(|evidence| evidence.has_one_form()).and_then(|it| it.unordered.as_deref());
        let proven_format = example.zip(settings.calendar.order).map(|(example, order)| format_of(example, order));
        let reads_example = |format: &String| example.is_some_and(|example| strtime::parse(format, example).is_ok());
        let proven_format = proven_format.filter(reads_example);

        let is_declared = !settings.columns.is_empty();
        let mut columns = if is_declared { settings.columns.clone() } else { survey.found() };
        for column in columns.iter_mut().filter(|_| !is_declared) {
            if Some(&column.name) == time.as_ref() {
                (column.kind, column.fixed) = (ColumnType::Timestamp, true);
            } else if column.kind == ColumnType::Unknown && !can_reread {
                column.kind = ColumnType::Text;
            }
        }
        if let Some(time) = time.as_ref().filter(|&time| columns.iter().all(|column| column.name != *time)) {
            columns.push(Column { hidden: is_declared, ..Column::fixed(time, ColumnType::Timestamp) });
        }
        add_hidden(&mut columns, time.as_deref());
        let is_wrapped = survey.layouts.iter().any(|layout| layout.wrapping.is_some());
        for name in CONTAINER_COLUMNS.into_iter().filter(|_| is_wrapped) {
            columns.retain(|column| column.name != name);
            columns.push(Column { hidden: true, ..Column::fixed(name, ColumnType::Text) });
        }
        let time = time.or_else(|| is_wrapped.then(|| hidden::TIME.into()));
        let formats = if formats.is_empty() { settings.format.as_slice() } else { &formats };
        let formats = formats.iter().map(|format| format.name().into()).collect();
        let shape = Shape { formats, columns, time, open: is_open && !is_declared, traits: Default::default() };
        let layouts = survey.layouts;
        Ok(Self {
            shape,
            labels: BTreeMap::new(),
            settings,
            spellings,
            unreadable_time,
            has_zoneless_times,
            layouts,
            has_other_times,
            proven_format,
        })
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The zone that the time column is read in, if its sampled values name none.
    pub fn assumed_zone(&self) -> Option<String> {
        let zone = self.has_zoneless_times.then(|| self.settings.calendar.zone())?;
        let written = |offset| {
            let mut parts = strtime::BrokenDownTime::default();
            parts.set_offset(Some(offset));
            parts.to_string("%:z").ok()
        };
        let offset = || zone.to_fixed_offset().ok().and_then(written).unwrap_or("the host's".into());
        Some(zone.iana_name().map_or_else(offset, String::from))
    }

    pub fn select(self: &Arc<Self>, request: &ScanRequest, host: &str) -> Result<Selection, Mistake> {
        let is_time = |column: &Column| {
            column.kind == ColumnType::Timestamp
                && (column.name == hidden::TIME || Some(&column.name) == self.shape.time.as_ref())
        };
        if let Some(mistake) = &self.unreadable_time
            && (!request.times.is_everything() || request.columns.iter().any(is_time))
        {
            return Err(mistake.clone());
        }
        let schema = Arc::new(Schema::new(request.columns.iter().map(Column::field).collect::<Vec<_>>()));
        let every_column = request.every_column && self.settings.columns.is_empty();
        let request = ScanRequest { every_column, ..request.clone() };
        Ok(Selection { profile: self.clone(), request, schema, host: host.into() })
    }

    /// Looks at one of the stream's files, which need not have been in the survey.
    pub fn file(&self, sample: Sample<'_>) -> FileProfile {
        let mut survey = Survey::new(&self.settings);
        let layout = survey.add(sample, RECORDS_OF_A_FILE);
        let shared = self.shape.time.as_deref().map(|time| self.spelling(time));
        let is_stated = self.settings.time.is_some() || !self.settings.columns.is_empty();
        let has_shared = shared.is_some_and(|time| survey.columns.iter().any(|column| column.name == time));
        let own = survey.time(|_| !is_stated && !has_shared).map(|column| column.name.as_str());
        let time = own.or(shared);
        let span = time.and_then(|time| survey.named(time)?.yearless_span);
        let spanning = |horizon: Horizon| span.map_or(horizon, |[first, last]| horizon.spanning(first, last));
        FileProfile {
            name: sample.name.into(),
            layout,
            time: time.map(String::from),
            columns: survey.found(),
            horizon: sample.modified.map(Horizon::at).map(spanning),
        }
    }

    /// The input's name for a column.
    pub(crate) fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        self.spellings.get(name).map_or(name, String::as_str)
    }
}

impl Selection {
    /// The names that are columns in their own right.
    pub(crate) fn known_names(&self) -> HashSet<String> {
        self.profile.shape.columns.iter().chain(&self.request.columns).map(|column| column.name.clone()).collect()
    }
}

fn choose_time(survey: &Survey<'_>) -> Result<Option<String>, Mistake> {
    let declared = &survey.settings.columns;
    let declared_as = |name: &str| {
        let exact = declared.iter().find(|column| column.name == name);
        exact.or_else(|| declared.iter().find(|column| column.name.eq_ignore_ascii_case(name)))
    };
    if let Some(name) = &survey.settings.time {
        let known = declared_as(name).map(|column| &column.name).or(survey.named(name).map(|found| &found.name));
        return match (known, no_such_column(name, survey)) {
            (None, slip @ Mistake::NoSuchColumn { nearest: Some(_), .. }) => Err(slip),
            _ => Ok(Some(known.unwrap_or(name).clone())),
        };
    }
    let timestamps = || declared.iter().filter(|column| column.kind == ColumnType::Timestamp);
    let stated = timestamps().find(|column| is_usual_time_name(&column.name)).or(timestamps().next());
    let found = || survey.time(|column| declared_as(&column.name).is_none()).map(|column| &column.name);
    Ok(stated.map(|column| &column.name).or_else(found).cloned())
}

/// The hidden columns take their names from any of the input's, but a time column named `_time` stays in sight.
fn add_hidden(columns: &mut Vec<Column>, time: Option<&str>) {
    use ColumnType::{Text, Timestamp};
    for (name, kind) in [(hidden::TIME, Timestamp), (hidden::HOST, Text), (hidden::FILE, Text), (hidden::RAW, Text)] {
        if name != hidden::TIME || time != Some(name) {
            columns.retain(|column| column.name != name);
            columns.push(Column { hidden: true, ..Column::fixed(name, kind) });
        }
    }
}

fn no_such_column(name: &str, survey: &Survey<'_>) -> Mistake {
    let nearest = nearest(name, survey.columns.iter().map(|column| column.name.as_str()));
    Mistake::NoSuchColumn { name: name.into(), nearest }
}

fn ambiguity(column: &str, example: &str) -> Mistake {
    let [day_first, month_first] = [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| format_of(example, order));
    Mistake::AmbiguousDates { column: column.into(), example: example.into(), day_first, month_first }
}

/// The `time_format` for a date such as `01/02/2026 09:00`.
fn format_of(example: &str, order: DateOrder) -> String {
    let separator = if example.contains('/') { '/' } else { '-' };
    let (hour, half) = if example.ends_with(['M', 'm']) { ("%I", " %p") } else { ("%H", "") };
    let clock = match example.matches(':').count() {
        0 => String::new(),
        1 => format!(" {hour}:%M{half}"),
        _ if example.contains(',') => format!(" {hour}:%M:%S,%f{half}"),
        _ if example.contains('.') => format!(" {hour}:%M:%S%.f{half}"),
        _ => format!(" {hour}:%M:%S{half}"),
    };
    match order {
        DateOrder::DayFirst => format!("%d{separator}%m{separator}%Y{clock}"),
        DateOrder::MonthFirst => format!("%m{separator}%d{separator}%Y{clock}"),
    }
}
