//! How a record's first line opens, and where its level stands.

use std::ops::Range;

use jiff::fmt::strtime::BrokenDownTime;

use crate::number::leading_digits;
use crate::table::{Cell, Syntax};
use crate::time::{MONTHS, Written};

/// A level is looked for behind at most this many words or bracketed groups, such as a thread and a logger.
const WORDS_BEFORE_A_LEVEL: usize = 3;

const ESCAPE: u8 = 0x1b;

/// What the first line of each record in one file starts with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Opening {
    /// A time in the declared `time_format`.
    Formatted(String),
    /// A date and a time in one of the usual forms.
    Dated,
    /// `I0302 09:00:00.123456`, as glog and Kubernetes write.
    Glog,
    /// A time of day alone, as logback and log4j write by default. It gives no `ts`.
    Clock,
    /// `WARNING:root:`, as Python writes by default.
    Level,
}

/// How one file writes its records.
#[derive(Clone, Debug)]
pub(crate) struct Style {
    pub opening: Opening,
    /// Most records have a level, so one that stands behind other words is not just a word of the message.
    pub has_levels: bool,
}

/// The opening of a record's first line.
pub(super) struct Header {
    /// A level that stands before the time, and the words between the two.
    early: Option<(Range<usize>, Range<usize>)>,
    time: Range<usize>,
    /// What follows, up to the line's end.
    rest: Range<usize>,
}

/// A first line, divided around its level.
pub(super) struct Parts {
    pub level: Cell,
    /// The words that stand between the time and the level.
    pub lead: Range<usize>,
    /// Where the text after both starts.
    pub text: usize,
}

impl Style {
    /// The first style that opens some of these lines, and how many of them it opens with text to follow.
    pub(crate) fn detect(lines: &[&[u8]], time_format: Option<&str>) -> (Self, usize) {
        let declared = time_format.map(|format| Opening::Formatted(format.into()));
        let openings = declared.into_iter().chain([Opening::Dated, Opening::Glog, Opening::Clock, Opening::Level]);
        let judge = |opening| {
            let style = Self { opening, has_levels: true };
            let headers = lines.iter().filter_map(|&line| Some((line, style.header(line, 0..line.len())?)));
            let levels = headers
                .filter(|(_, header)| !header.rest.is_empty())
                .map(|(line, header)| style.parts(line, &header, &mut Vec::new()).level.syntax() != Syntax::Null);
            let (opened, levels) = levels.fold((0, 0), |(all, some), has| (all + 1, some + usize::from(has)));
            let has_levels = levels * 2 >= opened;
            // Subtitles and timetables start with times of day too.
            let opened = if style.opening == Opening::Clock && !has_levels { 0 } else { opened };
            (Self { has_levels, ..style }, opened)
        };
        // Of equally good ones, the first wins.
        let best = openings.rev().map(judge).filter(|it| it.1 > 0).max_by_key(|it| it.1);
        best.unwrap_or((Self { opening: Opening::Dated, has_levels: true }, 0))
    }

    #[inline]
    pub(super) fn header(&self, bytes: &[u8], line: Range<usize>) -> Option<Header> {
        let bytes = &bytes[..line.end];
        if bytes.get(line.start)?.is_ascii_whitespace() && bytes[line.start] != b' ' {
            return None;
        }
        let line = skip_colours(bytes, line.start)..line.end;
        self.time_at(bytes, line.start).or_else(|| {
            // A level may be padded to five letters.
            let padding = bytes[line.start..].iter().take(2).take_while(|&&byte| byte == b' ').count();
            let (level, after) = level_at(bytes, line.start + padding, false)?;
            if self.opening == Opening::Level {
                let early = Some((level, after..after));
                let logger = bytes[after..].strip_prefix(b":")?.iter().find(|byte| b" :".contains(byte));
                return (logger == Some(&b':')).then_some(Header { early, time: 0..0, rest: after..line.end });
            }
            let next = skip_separators(bytes, after);
            let past_thread = || skip_separators(bytes, group_end(bytes, next).unwrap_or(next));
            let at = |start| Some(Header { early: Some((level.clone(), next..start)), ..self.time_at(bytes, start)? });
            at(next).or_else(|| at(past_thread()))
        })
    }

    /// The header whose time, perhaps in brackets, is at `start`.
    fn time_at(&self, bytes: &[u8], start: usize) -> Option<Header> {
        let has_bracket = bytes.get(start) == Some(&b'[');
        let start = start + usize::from(has_bracket);
        let text = &bytes[start..];
        let length = match &self.opening {
            Opening::Formatted(format) => {
                let (parts, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
                (parts.timestamp().is_some() || parts.to_datetime().is_ok()).then_some(length)?
            }
            Opening::Dated => Written::leading(text)?,
            Opening::Glog => match text {
                [b'I' | b'W' | b'E' | b'F', date @ ..] if leading_digits(date) == 4 => {
                    6 + clock(date[4..].strip_prefix(b" ")?)?
                }
                _ => return None,
            },
            Opening::Clock => clock(text)?,
            Opening::Level => return None,
        };
        let end = start + length;
        let is_closed = has_bracket && bytes.get(end) == Some(&b']');
        // A comma or a semicolon would make it a row of a table.
        let ends_word =
            matches!(bytes.get(end).copied(), None | Some(b' ' | b'\t' | b':' | b'|' | b'[' | b'-' | ESCAPE));
        (is_closed || ends_word).then(|| Header {
            early: None,
            time: start..end,
            rest: end + usize::from(is_closed)..bytes.len(),
        })
    }

    pub(super) fn time(&self, bytes: &[u8], header: &Header, spill: &mut Vec<u8>) -> Cell {
        match (&self.opening, &bytes[header.time.clone()]) {
            (Opening::Clock | Opening::Level, _) => Cell::NULL,
            (Opening::Glog, [_, tens, ones, rest @ ..]) => {
                let month = usize::from((tens - b'0') * 10 + (ones - b'0'));
                let name = MONTHS
                    .get(month.wrapping_sub(1))
                    .map_or(&[*tens, *ones][..], |name| &name.as_bytes()[..3])
                    .to_vec();
                Cell::spill(spill, Syntax::Plain, |spill| spill.extend(name.iter().chain(b" ").chain(rest)))
            }
            _ => Cell::at(header.time.clone(), Syntax::Plain),
        }
    }

    pub(super) fn parts(&self, bytes: &[u8], header: &Header, spill: &mut Vec<u8>) -> Parts {
        let bytes = &bytes[..header.rest.end];
        let start = skip_separators(bytes, header.rest.start);
        if let Some((level, lead)) = header.early.clone() {
            return Parts { level: Cell::at(level, Syntax::Plain), lead, text: start };
        }
        if self.opening == Opening::Glog {
            let names = ["INFO", "WARNING", "ERROR", "FATAL"].map(str::as_bytes);
            let name = names.into_iter().filter(|name| name[0] == bytes[header.time.start]).flatten();
            return Parts { level: Cell::spill(spill, Syntax::Plain, |it| it.extend(name)), lead: 0..0, text: start };
        }
        let mut at = start;
        for _ in 0..=if self.has_levels { WORDS_BEFORE_A_LEVEL } else { 0 } {
            if let Some((level, after)) = level_at(bytes, at, at == start) {
                let (level, text) = (Cell::at(level, Syntax::Plain), skip_separators(bytes, after));
                return Parts { level, lead: start..at, text };
            }
            let word = || at + bytes[at..].iter().take_while(|byte| !b" \t:|".contains(byte)).count();
            at = skip_separators(bytes, group_end(bytes, at).unwrap_or_else(word));
        }
        Parts { level: Cell::NULL, lead: 0..0, text: start }
    }
}

/// The length of the `09:00:00.123` that `text` starts with.
fn clock(text: &[u8]) -> Option<usize> {
    match text {
        [b'0'..=b'2', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', b':', b'0'..=b'6', b'0'..=b'9', rest @ ..] => {
            let fraction = if let [b'.' | b',', digits @ ..] = rest { leading_digits(digits) } else { 0 };
            Some(8 + fraction + usize::from(fraction > 0))
        }
        _ => None,
    }
}

/// Passes over the codes that colour text on a terminal.
fn skip_colours(bytes: &[u8], mut at: usize) -> usize {
    while let [ESCAPE, b'[', rest @ ..] = &bytes[at..]
        && let Some(length) = rest.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b';'))
        && rest[length] == b'm'
    {
        at += length + 3;
    }
    at
}

/// What follows any white space and colours.
fn visible(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii_start();
        match skip_colours(text, 0) {
            0 => return text,
            length => text = &text[length..],
        }
    }
}

/// Passes over white space, and one `:`, `|` or lone dash in it.
fn skip_separators(bytes: &[u8], at: usize) -> usize {
    let rest = match visible(&bytes[at..]) {
        [b':' | b'|', rest @ ..] | [b'-', b' ', rest @ ..] | [b'-', b'-', b' ', rest @ ..] => visible(rest),
        rest => rest,
    };
    bytes.len() - rest.len()
}

/// The end of the bracketed group at `at`, if there is one.
fn group_end(bytes: &[u8], at: usize) -> Option<usize> {
    Some(at + 2 + memchr::memchr(b']', bytes[at..].strip_prefix(b"[")?)?)
}

/// The level at `at`, and where what encloses it ends. One that is not in capitals could start a sentence, so it
/// needs brackets or, if it `may_be_labelled`, a colon, bar or tab after it.
fn level_at(bytes: &[u8], at: usize, may_be_labelled: bool) -> Option<(Range<usize>, usize)> {
    let letters = |start: usize| start..start + bytes[start..].iter().take_while(|it| it.is_ascii_alphabetic()).count();
    if let Some(end) = group_end(bytes, at) {
        // Apache puts its module first, as in `[core:error]`.
        let inside = &bytes[at + 1..end - 1];
        let word = inside.rsplit(|&byte| byte == b':').next()?.trim_ascii_start();
        let level = letters(end - 1 - word.len());
        return (is_level(&bytes[level.clone()]) && level.len() == word.trim_ascii().len()).then_some((level, end));
    }
    let level = letters(at);
    let is_loud = bytes[level.clone()].iter().all(u8::is_ascii_uppercase);
    let stands_alone = match bytes.get(level.end).copied() {
        Some(b':' | b'|' | b'\t') => is_loud || may_be_labelled,
        None | Some(b' ' | b'[' | ESCAPE) => is_loud,
        _ => false,
    };
    (stands_alone && is_level(&bytes[level.clone()])).then(|| (level.clone(), level.end))
}

pub(crate) fn is_level(word: &[u8]) -> bool {
    const LEVELS: [&str; 26] = [
        "info", "debug", "warn", "error", "warning", "trace", "fatal", "notice", "critical", "crit", "alert", "emerg",
        "panic", "severe", "config", "fine", "finer", "finest", "verbose", "log", "inf", "dbg", "wrn", "err", "ftl",
        "vrb",
    ];
    LEVELS.iter().any(|level| word.eq_ignore_ascii_case(level.as_bytes()))
}
