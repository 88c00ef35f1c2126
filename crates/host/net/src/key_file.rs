//! The text in which keys are kept.
//!
//! ```text
//! headwater fleet-secret 1      the kind, and the format's version
//! secret 000102…                any number of values, each a label and hex
//! checksum 1f2e…                the first 8 bytes of the SHA-256 of the lines above, each ended by LF
//! ```
//!
//! Blank lines, lines that start with `#`, and spaces around a line are no part of it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use ring::digest::{SHA256, digest};

use crate::KeyError;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 10;

/// A key file's kind, and its labelled values in order.
pub(crate) struct KeyFile {
    pub(crate) kind: String,
    pub(crate) values: Vec<(String, Vec<u8>)>,
}

impl KeyFile {
    pub(crate) fn new<'a>(kind: &str, values: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Self {
        Self {
            kind: kind.into(),
            values: values.into_iter().map(|(label, value)| (label.into(), value.into())).collect(),
        }
    }

    pub(crate) fn all(&self, label: &str) -> impl Iterator<Item = &[u8]> {
        self.values.iter().filter(move |(known, _)| known == label).map(|(_, value)| value.as_slice())
    }

    pub(crate) fn read(path: &Path) -> Result<Self, KeyError> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
        read.map_err(|cause| KeyError::Read { path: path.into(), cause })?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();

        let (kind, version) =
            lines.first().and_then(|line| title(line)).ok_or_else(|| KeyError::Foreign(path.into()))?;
        if version != VERSION {
            return Err(KeyError::Version { path: path.into(), version });
        }
        let damaged = |reason| KeyError::Damaged { path: path.into(), reason };
        let (body, last) = lines.split_at(lines.len() - 1);
        let stated = last[0].strip_prefix("checksum ").ok_or_else(|| damaged("it does not end with a checksum"))?;
        if stated != checksum(&(body.join("\n") + "\n")) {
            return Err(damaged("its checksum does not match"));
        }
        let values = body.iter().skip(1).map(|line| {
            let (label, value) = line.split_once(' ')?;
            Some((label.to_owned(), from_hex(value)?))
        });
        let values = values.collect::<Option<_>>().ok_or_else(|| damaged("a line is not a label and a value"))?;
        Ok(Self { kind: kind.into(), values })
    }

    /// Creates the file, readable by its owner alone from the start. `remark` is one line for people.
    pub(crate) fn write(&self, path: &Path, remark: &str) -> Result<(), KeyError> {
        let mut body = format!("headwater {} {VERSION}\n", self.kind);
        body.extend(self.values.iter().map(|(label, value)| format!("{label} {}\n", to_hex(value))));
        let text = format!("# {remark}\n{body}checksum {}\n", checksum(&body));

        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::AlreadyExists => KeyError::Exists(path.into()),
            _ => KeyError::Write { path: path.into(), cause },
        };
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path).map_err(failed)?;
        file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).map_err(|cause| {
            // Half a key would stand in the way of the next try.
            let _ = fs::remove_file(path);
            failed(cause)
        })
    }
}

fn title(line: &str) -> Option<(&str, u32)> {
    let (kind, version) = line.strip_prefix("headwater ")?.split_once(' ')?;
    Some((kind, version.parse().ok()?))
}

fn checksum(body: &str) -> String {
    to_hex(&digest(&SHA256, body.as_bytes()).as_ref()[..8])
}

pub(crate) fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (pairs, []) = text.as_bytes().as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| u8::try_from(digit(high)? << 4 | digit(low)?).ok()).collect()
}
