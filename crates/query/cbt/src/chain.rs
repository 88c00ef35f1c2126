//! Joining fragments that do not overlap, so that input in key order is compressed once and never rewritten.

use crate::cursor::Fragment;
use crate::key::{Padded, Span};
use crate::run::Entry;
use crate::writer::lower_bound;
use crate::{Config, Error, Run};

/// The fragments end to end, if they follow one another within one of `spans`. Finding that they do not is cheap.
pub(crate) fn chain(fragments: &[Fragment], spans: &[Span], config: &Config) -> Result<Option<(Span, Run)>, Error> {
    let mut runs: Vec<&Run> = fragments.iter().map(|fragment| &fragment.run).collect();
    let sections: usize = runs.iter().flat_map(|run| run.entries()).map(Entry::sections).sum();
    let bytes: u64 = runs.iter().map(|run| run.unpacked_bytes()).sum();
    // Small sections are better rewritten into large ones.
    if fragments.iter().any(|fragment| !fragment.exact) || bytes < (sections * config.block_size / 2) as u64 {
        return Ok(None);
    }
    runs.sort_by_key(|run| &run.entries()[0].from);
    let mut entries: Vec<Entry> = Vec::new();
    let (mut span, mut last): (Option<&Span>, Option<Vec<u8>>) = (None, None);
    for run in runs {
        let first = run.first_key()?.unwrap_or_default();
        if last.as_ref().is_some_and(|last| *last >= first) {
            return Ok(None);
        }
        span = span.or_else(|| spans.iter().find(|span| span.ends_after(&first)));
        let start = entries.len();
        entries.extend_from_slice(run.entries());
        entries[start].from =
            lower_bound(&first, last.map(|last| Padded::exact(&last).shared_with(Padded::exact(&first))));
        last = run.last_key()?;
    }
    let span = span.filter(|span| last.is_some_and(|last| span.ends_after(&last)));
    Ok(span.map(|span| (span.clone(), Run::new(entries.into()))))
}
