//! How each format spells text.

use std::borrow::Cow;
use std::fmt::Write;

use crate::number::write_hex;

/// Shows the characters that could steer a terminal or reorder a line as `\n`, `\x1b` or `\u{202e}`.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    escape_where(text, is_hazard)
}

/// C0 and C1 controls, line and paragraph separators, and the marks that set the direction of text.
fn is_hazard(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape_where(text: &str, escaped: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !any_byte(text, is_unusual) || !text.contains(&escaped) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        // Writing to a string cannot fail.
        let _ = match c {
            _ if !escaped(c) => shown.write_char(c),
            '\n' | '\r' | '\t' => write!(shown, "{}", c.escape_default()),
            ..='\u{7f}' => write!(shown, "\\x{:02x}", u32::from(c)),
            _ => write!(shown, "{}", c.escape_unicode()),
        };
    }
    Cow::Owned(shown)
}

/// Has no early exit, so that it compiles to vector instructions.
#[inline]
fn any_byte(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(0, |found, byte| found | u8::from(test(byte))) != 0
}

/// Outside printable ASCII.
fn is_unusual(byte: u8) -> bool {
    !(b' '..=b'~').contains(&byte)
}

/// A format's way of writing text.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Dialect {
    Json { terminal: bool },
    Csv { terminal: bool },
    Raw { terminal: bool },
    Table,
}

impl Dialect {
    #[inline]
    pub(crate) fn write_text(self, text: &str, out: &mut Vec<u8>) {
        match self {
            Self::Json { terminal } => write_json_string(text, terminal, out),
            Self::Csv { terminal } => write_csv_cell(&defuse(text, terminal), out),
            Self::Raw { terminal } => out.extend_from_slice(defuse(text, terminal).as_bytes()),
            Self::Table => out.extend_from_slice(escape_controls(text).as_bytes()),
        }
    }

    /// Writes text that is not empty and that needs no escape in any format, such as a time.
    #[inline]
    pub(crate) fn write_word(self, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        let quoted = matches!(self, Self::Json { .. });
        if quoted {
            out.push(b'"');
        }
        write(out);
        if quoted {
            out.push(b'"');
        }
    }

    pub(crate) fn null(self) -> &'static [u8] {
        match self {
            Self::Json { .. } => b"null",
            Self::Csv { .. } | Self::Raw { .. } => b"",
            Self::Table => b"NULL",
        }
    }
}

/// Keeps line ends and tabs, so that a stack trace still reads as one.
fn defuse(text: &str, terminal: bool) -> Cow<'_, str> {
    if terminal { escape_where(text, |c| is_hazard(c) && c != '\n' && c != '\t') } else { Cow::Borrowed(text) }
}

fn write_csv_cell(text: &str, out: &mut Vec<u8>) {
    if !text.is_empty() && !any_byte(text, |byte| (byte == b'"') | (byte == b',') | (byte == b'\n') | (byte == b'\r')) {
        return out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
    for piece in text.split_inclusive('"') {
        out.extend_from_slice(piece.as_bytes());
        if piece.ends_with('"') {
            out.push(b'"');
        }
    }
    out.push(b'"');
}

fn write_json_string(text: &str, terminal: bool, out: &mut Vec<u8>) {
    let must_escape = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    out.push(b'"');
    if any_byte(text, must_escape) || (terminal && any_byte(text, is_unusual)) {
        write_json_escapes(text, |c| u8::try_from(c).is_ok_and(must_escape) || (terminal && is_hazard(c)), out);
    } else {
        out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
}

/// Copies one line of valid JSON. In that, any hazard but a tab lies inside a string, where an escape means the same.
pub(crate) fn write_valid_json(json: &str, terminal: bool, out: &mut Vec<u8>) {
    if terminal {
        write_json_escapes(json, |c| is_hazard(c) && c != '\t', out);
    } else {
        out.extend_from_slice(json.as_bytes());
    }
}

fn write_json_escapes(text: &str, escaped: impl Fn(char) -> bool, out: &mut Vec<u8>) {
    let mut copied = 0;
    for (at, c) in text.char_indices().filter(|&(_, c)| escaped(c)) {
        out.extend_from_slice(&text.as_bytes()[copied..at]);
        copied = at + c.len_utf8();
        match c {
            '"' => out.extend_from_slice(b"\\\""),
            '\\' => out.extend_from_slice(b"\\\\"),
            '\n' => out.extend_from_slice(b"\\n"),
            '\r' => out.extend_from_slice(b"\\r"),
            '\t' => out.extend_from_slice(b"\\t"),
            _ => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    out.extend_from_slice(b"\\u");
                    write_hex(&unit.to_be_bytes(), out);
                }
            }
        }
    }
    out.extend_from_slice(&text.as_bytes()[copied..]);
}
