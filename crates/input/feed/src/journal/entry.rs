//! From journalctl's JSON to a line of the spool.

use std::fmt;
use std::io::{self, Write};

use headwater_model::{Size, Timestamp};
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// The journal itself allows 1,024.
const MAX_FIELDS: usize = 2048;

/// Real cursors have under 200 bytes.
const MAX_CURSOR: usize = 512;

/// The cursor comes last in its line, where a restart finds it without reading the rest.
const CURSOR_KEY: &str = ",\"cursor\":\"";

/// This much of the spool's end holds the last cursor.
pub(super) const TAIL: usize = MAX_CURSOR + 32;

/// An entry as the spool holds it.
pub(super) struct Entry<'a> {
    pub(super) line: &'a [u8],
    pub(super) time: Timestamp,
    pub(super) cursor: &'a str,
}

impl<'a> Entry<'a> {
    /// A bound on what converting takes beside its two arguments: the list of fields, and one value as text.
    pub(super) fn memory(max_line: usize) -> usize {
        2 * MAX_FIELDS * size_of::<(&str, &RawValue)>() + 3 * max_line
    }

    /// Rewrites one line of journalctl's into `room`, or says why not.
    pub(super) fn convert(json: &'a [u8], room: &'a mut [u8]) -> Result<Self, String> {
        let odd = || "journalctl printed something that is no entry".to_owned();
        let mut fields: Fields = serde_json::from_slice(json).map_err(|_| odd())?;
        let cursor = fields.take("__CURSOR").and_then(plain).filter(|cursor| is_cursor(cursor)).ok_or_else(odd)?;
        let micros = fields.take("__REALTIME_TIMESTAMP").and_then(plain).and_then(|text| text.parse::<i64>().ok());
        let time = Timestamp(micros.ok_or_else(odd)?.saturating_mul(1000));
        let (size, mut rest) = (room.len(), &mut *room);
        fields.write(time, cursor, &mut rest).map_err(|_| too_long(size))?;
        let length = size - rest.len();
        Ok(Self { line: &room[..length], time, cursor })
    }
}

pub(super) fn too_long(max_line: usize) -> String {
    format!("an entry is longer than max_line, which is {}", Size(max_line))
}

/// The cursor at the end of a spool.
pub(super) fn last_cursor(tail: &[u8]) -> Option<&str> {
    let line = tail.strip_suffix(b"\"}\n")?;
    let start = memchr::memmem::rfind(line, CURSOR_KEY.as_bytes())? + CURSOR_KEY.len();
    str::from_utf8(&line[start..]).ok().filter(|cursor| is_cursor(cursor))
}

/// An entry gets a new sequence number (`s=`, `i=`) when the journal moves it from memory to disk.
pub(super) fn is_same_entry(one: &str, other: &str) -> bool {
    let lasts = |part: &&str| !part.starts_with("s=") && !part.starts_with("i=");
    one.split(';').filter(lasts).eq(other.split(';').filter(lasts))
}

fn is_cursor(text: &str) -> bool {
    (1..=MAX_CURSOR).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"')
}

/// An entry's fields, borrowed from its line. Names are capitals, digits and `_`, so none is taken for a column of ours.
struct Fields<'a>(Vec<(&'a str, &'a RawValue)>);

impl<'a> Fields<'a> {
    fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
    }

    fn take(&mut self, name: &str) -> Option<&'a RawValue> {
        self.0.iter().position(|(known, _)| *known == name).map(|at| self.0.remove(at).1)
    }

    /// A field that is no number keeps its own name.
    fn take_number(&mut self, name: &str) -> Option<u32> {
        let number = plain(self.get(name)?)?.parse().ok()?;
        self.take(name).map(|_| number)
    }

    fn write(mut self, time: Timestamp, cursor: &str, out: &mut impl Write) -> io::Result<()> {
        // What the service manager says about a unit belongs to that unit. Only process 1 is believed.
        let is_about_unit = self.get("_PID").and_then(plain) == Some("1") && self.get("UNIT").is_some();
        write!(out, "{{\"ts\":\"{time}\"")?;
        write_text(out, "host", self.take("_HOSTNAME"))?;
        write_text(out, "unit", self.take(if is_about_unit { "UNIT" } else { "_SYSTEMD_UNIT" }))?;
        write_text(out, "program", self.take("SYSLOG_IDENTIFIER").or_else(|| self.get("_COMM")))?;
        let pid = self.take_number("_PID").or_else(|| self.take_number("SYSLOG_PID"));
        for (column, number) in [("pid", pid), ("priority", self.take_number("PRIORITY"))] {
            write!(out, ",\"{column}\":")?;
            serde_json::to_writer(&mut *out, &number)?;
        }
        write_text(out, "message", self.take("MESSAGE"))?;
        // journalctl's order changes from run to run.
        self.0.sort_unstable_by_key(|(name, _)| *name);
        for (name, value) in self.0 {
            [",\"", name, "\":", value.get()].iter().try_for_each(|part| out.write_all(part.as_bytes()))?;
        }
        write!(out, "{CURSOR_KEY}{cursor}\"}}")
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::with_capacity(32)))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a journal entry")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            if self.0.len() == MAX_FIELDS {
                return Err(de::Error::custom("too many fields"));
            }
            self.0.push(field);
        }
        Ok(self)
    }
}

/// The text of a string that has no escapes.
fn plain(value: &RawValue) -> Option<&str> {
    serde_json::from_str(value.get()).ok()
}

/// journalctl gives a value that is not printable UTF-8 as an array of bytes, and a repeated field as an array of
/// values. The first becomes text, and the second the text of that array.
fn write_text(out: &mut impl Write, column: &str, value: Option<&RawValue>) -> io::Result<()> {
    write!(out, ",\"{column}\":")?;
    let json = value.map_or("null", RawValue::get);
    if !json.starts_with('[') {
        return out.write_all(json.as_bytes());
    }
    match serde_json::from_str::<Vec<u8>>(json) {
        Ok(bytes) => Ok(serde_json::to_writer(out, &String::from_utf8_lossy(&bytes))?),
        Err(_) => Ok(serde_json::to_writer(out, json)?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(fields: &str) -> Result<String, String> {
        let json = format!(r#"{{"__CURSOR":"s=1;i=2;t=3",{fields},"__REALTIME_TIMESTAMP":"1500000"}}"#);
        Entry::convert(json.as_bytes(), &mut [0; 1024]).map(|entry| String::from_utf8(entry.line.into()).unwrap())
    }

    #[test]
    fn friendly_columns_come_first_and_the_cursor_last() {
        let line =
            convert(r#""Z":["1","2"],"MESSAGE":[104,10,255],"_COMM":"sh","_PID":"7","PRIORITY":"high""#).unwrap();
        let expected = concat!(
            r#"{"ts":"1970-01-01T00:00:01.5Z","host":null,"unit":null,"program":"sh","pid":7,"priority":null,"#,
            r#""message":"h\n�","PRIORITY":"high","Z":["1","2"],"_COMM":"sh","cursor":"s=1;i=2;t=3"}"#
        );
        assert_eq!(line, expected);
        assert_eq!(last_cursor(format!("{line}\n").as_bytes()), Some("s=1;i=2;t=3"));
    }

    #[test]
    fn only_the_service_manager_speaks_for_another_unit() {
        let from = |pid| convert(&format!(r#""_PID":"{pid}","UNIT":"a.service","_SYSTEMD_UNIT":"own.scope""#)).unwrap();
        assert!(from(1).contains(r#""unit":"a.service""#));
        assert!(from(2).contains(r#""unit":"own.scope""#));
    }

    #[test]
    fn what_does_not_fit_or_is_no_entry_is_refused() {
        assert_eq!(convert(&format!(r#""MESSAGE":"{}""#, "x".repeat(1024))), Err(too_long(1024)));
        for json in ["", "[]", "{}", r#"{"__CURSOR":"s=1"}"#, "-- No entries --"] {
            assert!(Entry::convert(json.as_bytes(), &mut [0; 1024]).is_err(), "{json}");
        }
    }

    #[test]
    fn an_entry_is_the_same_under_a_new_sequence_number() {
        assert!(is_same_entry("s=a;i=1;b=c;m=5;t=9;x=f", "s=b;i=7;b=c;m=5;t=9;x=f"));
        assert!(!is_same_entry("s=a;i=1;b=c;m=5;t=9;x=f", "s=a;i=1;b=c;m=6;t=9;x=f"));
    }
}
