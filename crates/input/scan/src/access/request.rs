//! The parts of a request line, or of whatever a client sent in its place.

use std::ops::Range;

use memchr::{memchr, memchr2, memrchr};

/// Where a request lies in a chunk.
pub(super) struct Request<'a> {
    pub bytes: &'a [u8],
    pub range: Range<usize>,
}

impl Request<'_> {
    #[inline]
    pub(super) fn method(&self) -> Option<Range<usize>> {
        let request = &self.bytes[self.range.clone()];
        let length =
            request.iter().take_while(|&&byte| byte.is_ascii_alphabetic() || matches!(byte, b'-' | b'_')).count();
        let is_word = length > 0 && request.get(length).is_none_or(|&byte| byte == b' ');
        is_word.then(|| self.range.start..self.range.start + length)
    }

    #[inline]
    pub(super) fn path(&self) -> Option<Range<usize>> {
        let rest = self.after_method()?;
        Some(rest.start..memchr2(b' ', b'?', &self.bytes[rest.clone()]).map_or(rest.end, |at| rest.start + at))
    }

    pub(super) fn query(&self) -> Option<Range<usize>> {
        self.target().map(|target| query_of(self.bytes, target))
    }

    pub(super) fn protocol(&self) -> Option<Range<usize>> {
        let rest = self.target()?.end..self.range.end;
        let start = rest.start + memrchr(b' ', &self.bytes[rest.clone()])? + 1;
        self.bytes[start..rest.end].starts_with(b"HTTP/").then_some(start..rest.end)
    }

    /// The second word.
    fn target(&self) -> Option<Range<usize>> {
        Some(until(self.bytes, b' ', self.after_method()?))
    }

    #[inline]
    fn after_method(&self) -> Option<Range<usize>> {
        let rest = self.bytes[self.method()?.end..self.range.end].trim_ascii_start();
        Some(self.range.end - rest.len()..self.range.end)
    }
}

pub(super) fn query_of(bytes: &[u8], target: Range<usize>) -> Range<usize> {
    after(until(bytes, b'?', target.clone()), target)
}

/// The start of `range`, up to the first `byte`.
#[inline]
pub(super) fn until(bytes: &[u8], byte: u8, range: Range<usize>) -> Range<usize> {
    range.start..memchr(byte, &bytes[range.clone()]).map_or(range.end, |at| range.start + at)
}

/// What is left of `whole` after `first` and one separator.
pub(super) fn after(first: Range<usize>, whole: Range<usize>) -> Range<usize> {
    (first.end + 1).min(whole.end)..whole.end
}
