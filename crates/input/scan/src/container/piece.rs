//! One line of a container's log, as its runtime wraps it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use serde_json::value::RawValue;

use super::Wrapping;
use crate::json;
use crate::time::{Written, starts_as_iso};

/// What a container wrote to one of its streams: a line, or a part of one.
pub(super) struct Piece<'a> {
    pub time: Cow<'a, [u8]>,
    pub is_stderr: bool,
    /// It ends its line.
    pub is_last: bool,
    /// Without the line's end. It may start or end inside a character.
    text: Cow<'a, [u8]>,
    has_escapes: bool,
}

impl<'a> Piece<'a> {
    pub(super) fn parse(line: &'a [u8], wrapping: Wrapping) -> Option<Self> {
        match wrapping {
            Wrapping::Cri => Self::of_cri(line),
            Wrapping::Docker => Self::as_docker_writes(line).or_else(|| Self::of_any_json(line)),
        }
    }

    pub(super) fn has_valid_time(&self) -> bool {
        Written::parse(&self.time).is_some()
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        match self.has_escapes {
            true => _ = json::unescape(&self.text, out),
            false => out.extend_from_slice(&self.text),
        }
    }

    /// `2026-03-02T09:00:00.1Z stdout F text`, with `P` for a part.
    fn of_cri(line: &'a [u8]) -> Option<Self> {
        let (time, rest) = line.split_at(memchr(b' ', line)?);
        let (is_stderr, rest) = stream(&rest[1..])?;
        let (is_last, rest) = match rest {
            [b' ', tag @ (b'F' | b'P'), rest @ ..] if matches!(rest, [] | [b' ' | b':', ..]) => (*tag == b'F', rest),
            _ => return None,
        };
        let text = memchr(b' ', rest).map_or(&[][..], |space| &rest[space + 1..]);
        let has_time = starts_as_iso(time);
        has_time.then(|| Self { time: time.into(), is_stderr, is_last, text: text.into(), has_escapes: false })
    }

    /// `{"log":"text\n","stream":"stdout","time":"…"}`, perhaps with `attrs` before the time.
    fn as_docker_writes(line: &'a [u8]) -> Option<Self> {
        static STREAM: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br#"","stream":""#));
        let inside = line.strip_prefix(br#"{"log":""#)?.strip_suffix(br#""}"#)?;
        let (text, rest) = inside.split_at(STREAM.find(inside)?);
        let (is_stderr, rest) = stream(&rest[STREAM.needle().len()..])?;
        let (before, time) = rest.split_at(memrchr(b'"', rest)? + 1);
        let between = before.strip_suffix(br#","time":""#)?;
        // A quote with no escape is where a line that was cut short meets the next.
        if has_bare_quote(text)
            || json::is_escaped(inside, text.len())
            || between != b"\"" && !between.starts_with(br#"","attrs":{"#)
        {
            return None;
        }
        let is_last = text.ends_with(b"n") && json::is_escaped(text, text.len() - 1);
        let text = &text[..text.len() - 2 * usize::from(is_last)];
        Some(Self { time: time.into(), is_stderr, is_last, text: text.into(), has_escapes: true })
    }

    /// An object with other keys is some collector's own record, and no wrapper.
    #[cold]
    fn of_any_json(line: &[u8]) -> Option<Self> {
        const KEYS: [&str; 4] = ["log", "stream", "time", "attrs"];
        // Only the outer level is built, and only if it has few members, so that memory stays in proportion.
        let text = memchr::memchr_iter(b':', line).nth(1 << 16).is_none().then(|| String::from_utf8_lossy(line))?;
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(&text).ok()?;
        let string = |key| serde_json::from_str::<String>(members.get(key)?.get()).ok().map(String::into_bytes);
        let (mut text, time) = (string("log")?, string("time")?);
        let is_stderr = stream(&string("stream")?).filter(|(_, rest)| rest.is_empty())?.0;
        let is_last = text.pop_if(|byte| *byte == b'\n').is_some();
        let is_wrapper = members.keys().all(|key| KEYS.contains(&key.as_str()));
        is_wrapper.then(|| Self { time: time.into(), is_stderr, is_last, text: text.into(), has_escapes: false })
    }
}

fn has_bare_quote(text: &[u8]) -> bool {
    // A fold has no early exit, so it compiles to vector instructions. JSON inside has a quote every few bytes.
    let triples = text.iter().zip(text.iter().skip(1)).zip(text.iter().skip(2));
    let is_doubtful =
        |((first, second), third): ((&u8, &u8), &u8)| (*third == b'"') & ((*second != b'\\') | (*first == b'\\'));
    let may_have = text.iter().take(2).any(|&byte| byte == b'"') | triples.fold(false, |any, it| any | is_doubtful(it));
    may_have && memchr::memchr_iter(b'"', text).any(|quote| !json::is_escaped(text, quote))
}

/// Whether `text` starts with `stderr` rather than `stdout`, and what follows.
fn stream(text: &[u8]) -> Option<(bool, &[u8])> {
    text.strip_prefix(b"stdout").map(|rest| (false, rest)).or_else(|| Some((true, text.strip_prefix(b"stderr")?)))
}
