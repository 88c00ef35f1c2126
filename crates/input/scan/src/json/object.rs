//! Moving about in a well-formed object, by its marks.

use std::borrow::Cow;
use std::iter;

use super::string;
use crate::kernel::marked;
use crate::number::{digits_in_word, leading_digits};
use crate::table::{Cell, Syntax};

/// A chunk with its marks. Objects and members are named by the index of their opening brace's or colon's mark.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) marks: &'a [u32],
}

/// The ways to read a name as a key and a name inside it. Descending comes before a key with dots.
pub(super) fn routes(name: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    name.match_indices('.').map(|(dot, _)| (&name[..dot], Some(&name[dot + 1..]))).chain([(name, None)])
}

impl<'a> Chunk<'a> {
    #[inline(always)]
    pub(super) fn position(self, mark: usize) -> usize {
        self.marks[mark] as usize
    }

    #[inline(always)]
    pub(super) fn byte(self, mark: usize) -> u8 {
        marked(self.bytes, self.marks[mark])
    }

    /// The first byte from `position` on that is not white space, and where it is.
    #[inline(always)]
    pub(super) fn next_visible(self, mut position: usize) -> (usize, u8) {
        loop {
            match self.bytes.get(position) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => position += 1,
                byte => return (position, byte.copied().unwrap_or(0)),
            }
        }
    }

    /// The colons of an object's own members.
    pub(crate) fn members(self, open: usize) -> impl Iterator<Item = usize> {
        let mut mark = open;
        iter::from_fn(move || {
            loop {
                mark += 1;
                match self.byte(mark) {
                    b':' => return Some(mark),
                    b'{' | b'[' => mark = self.closing(mark),
                    b'}' | b']' => return None,
                    _ => {}
                }
            }
        })
    }

    fn closing(self, open: usize) -> usize {
        let (mut mark, mut depth) = (open, 1);
        while depth > 0 {
            mark += 1;
            match self.byte(mark) {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
        mark
    }

    /// The mark of the bracket that a member's value starts with.
    fn opening(self, colon: usize) -> usize {
        let mut mark = colon + 1;
        while self.byte(mark) == b'\n' {
            mark += 1;
        }
        mark
    }

    /// A member's value, if that is an object.
    pub(crate) fn object_after(self, colon: usize) -> Option<usize> {
        (self.next_visible(self.position(colon) + 1).1 == b'{').then(|| self.opening(colon))
    }

    /// The key before a colon, unescaped.
    pub(super) fn key(self, colon: usize) -> Option<Cow<'a, [u8]>> {
        let before = self.bytes[..self.position(colon)].trim_ascii_end().strip_suffix(b"\"")?;
        // The search goes no further back than the last colon or bracket, so that a record takes linear time.
        let previous = (0..colon).rev().find(|&mark| !matches!(self.byte(mark), b'\\' | b'\n'))?;
        let before = before.get(self.position(previous)..).unwrap_or_default();
        let open = memchr::memrchr_iter(b'"', before).find(|&quote| !before[..quote].ends_with(b"\\"));
        let key = &before[open.map_or(0, |quote| quote + 1)..];
        if !key.contains(&b'\\') {
            return Some(Cow::Borrowed(key));
        }
        let mut unescaped = Vec::new();
        string::unescape(key, &mut unescaped);
        Some(Cow::Owned(unescaped))
    }

    pub(crate) fn name(self, colon: usize) -> String {
        String::from_utf8_lossy(&self.key(colon).unwrap_or_default()).into_owned()
    }

    fn has_key(self, colon: usize, key: &str) -> bool {
        match self.bytes[..self.position(colon)].strip_suffix(b"\"") {
            Some(before) if self.byte(colon - 1) != b'\\' => {
                let rest = before.strip_suffix(key.as_bytes());
                rest.is_some_and(|rest| rest.ends_with(b"\"") && key.bytes().all(|byte| byte != b'"'))
            }
            _ => self.key(colon).is_some_and(|found| *found == *key.as_bytes()),
        }
    }

    /// The member that a name leads to from an object. Of duplicate keys, the last counts.
    pub(super) fn find(self, open: usize, name: &str) -> Option<usize> {
        if !name.as_bytes().contains(&b'.') {
            return self.members(open).filter(|&colon| self.has_key(colon, name)).last();
        }
        routes(name).find_map(|(key, rest)| {
            let colon = self.members(open).filter(|&colon| self.has_key(colon, key)).last()?;
            rest.map_or(Some(colon), |rest| self.find(self.object_after(colon)?, rest))
        })
    }

    /// As [`Self::find`], with the name as the record spells it.
    pub(super) fn find_in_any_case(self, open: usize, name: &str) -> Option<(String, usize)> {
        routes(name).find_map(|(key, rest)| {
            let matches = |&colon: &usize| self.key(colon).is_some_and(|it| it.eq_ignore_ascii_case(key.as_bytes()));
            let colon = self.members(open).filter(matches).last()?;
            let Some(rest) = rest else { return Some((self.name(colon), colon)) };
            let (inner, found) = self.find_in_any_case(self.object_after(colon)?, rest)?;
            Some((format!("{}.{inner}", self.name(colon)), found))
        })
    }

    #[inline(always)]
    pub(crate) fn value(self, colon: usize, spill: &mut Vec<u8>) -> Cell {
        // A short integer, perhaps after one space, takes no loop and no branch on its length.
        let after = self.position(colon) + 1;
        if let Some(window) = self.bytes.get(after..after + 10).filter(|window| window[0] != b'"') {
            let space = usize::from(window[0] == b' ');
            let digits = window[space..].first_chunk().map_or(0, digits_in_word);
            if digits > 0 && matches!(window[space + digits], b',' | b'}') {
                return Cell::at(after + space..after + space + digits, Syntax::Bare);
            }
        }
        let (start, first) = self.next_visible(after);
        if first == b'"' {
            let rest = &self.bytes[start + 1..];
            return match string::plain_length(rest) {
                Some(length) => Cell::at(start + 1..start + 1 + length, Syntax::Quoted),
                None => Cell::spill(spill, Syntax::Quoted, |spill| _ = string::unescape(rest, spill)),
            };
        }
        let mut end = start + leading_digits(&self.bytes[start..]);
        if self.bytes.get(end) == Some(&b'.') {
            end += 1 + leading_digits(&self.bytes[end + 1..]);
        }
        if end > start && matches!(self.bytes.get(end), Some(b',' | b'}')) {
            return Cell::at(start..end, Syntax::Bare);
        }
        self.other_value(colon, start)
    }

    fn other_value(self, colon: usize, start: usize) -> Cell {
        let rest = &self.bytes[start..];
        if let [b'{' | b'[', ..] = rest {
            return Cell::at(start..self.position(self.closing(self.opening(colon))) + 1, Syntax::Nested);
        }
        let length = rest.iter().take_while(|byte| !matches!(byte, b',' | b'}' | b':')).count();
        match rest[..length].trim_ascii_end() {
            b"null" | b"" => Cell::NULL,
            token => Cell::at(start..start + token.len(), Syntax::Bare),
        }
    }
}
