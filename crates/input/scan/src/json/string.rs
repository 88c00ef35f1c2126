//! JSON's strings and their escapes.

use memchr::memchr2;

use crate::kernel::first_of;

/// The length of the string whose inside starts `text`, unless it has an escape.
#[inline(always)]
pub(super) fn plain_length(text: &[u8]) -> Option<usize> {
    let nearby = text.first_chunk().and_then(|start| first_of(start, *b"\"\\"));
    nearby.or_else(|| memchr2(b'"', b'\\', text)).filter(|&at| text[at] == b'"')
}

/// Whether an odd number of backslashes comes before `at`.
#[inline(always)]
pub(crate) fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].ends_with(b"\\") && bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// Adds the string whose inside starts `text`, and gives what is left from its closing quote on.
///
/// Half a surrogate pair becomes U+FFFD, and an escape that JSON lacks, such as nginx's `\x22`, stays as it is.
pub(crate) fn unescape<'a>(mut text: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    loop {
        let plain = memchr2(b'"', b'\\', text).unwrap_or(text.len());
        out.extend_from_slice(&text[..plain]);
        text = &text[plain..];
        let (character, length) = match *text {
            [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (char::from(byte), 2),
            [b'\\', b'n', ..] => ('\n', 2),
            [b'\\', b't', ..] => ('\t', 2),
            [b'\\', b'r', ..] => ('\r', 2),
            [b'\\', b'b', ..] => ('\u{8}', 2),
            [b'\\', b'f', ..] => ('\u{c}', 2),
            [b'\\', ..] => code_point(text).unwrap_or(('\\', 1)),
            _ => return text,
        };
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[length..];
    }
}

fn code_point(text: &[u8]) -> Option<(char, usize)> {
    let units = [code_unit(text)?, code_unit(&text[6..]).unwrap_or(0)];
    let character = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((character, 6 * character.len_utf16()))
}

fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// JSON text without the white space between its tokens.
pub(crate) fn compact(text: &[u8]) -> Vec<u8> {
    let (mut inside, mut escaped) = (false, false);
    let mut is_kept = |byte: u8| {
        inside ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        inside || !byte.is_ascii_whitespace()
    };
    text.iter().copied().filter(|&byte| is_kept(byte)).collect()
}
