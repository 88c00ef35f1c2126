//! Several small files in one, which has each of their names as a hard link.
//!
//! So they cost one sync, each can be removed by itself, and the file system frees the space with the last. A bundle is
//! a tag, the format's version, and for each file its name and its bytes, each with its length in front.

use std::io;

const TAG: &[u8; 4] = b"HWJS";
const VERSION: u32 = 1;

pub(super) fn is_bundle(start: &[u8]) -> bool {
    start.starts_with(TAG)
}

pub(super) fn pack(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut bundle = [*TAG, VERSION.to_le_bytes()].concat();
    for field in files.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]) {
        bundle.extend((field.len() as u32).to_le_bytes());
        bundle.extend(field);
    }
    bundle
}

/// The bytes of one of its files.
pub(super) fn find<'b>(bundle: &'b [u8], name: &str) -> io::Result<&'b [u8]> {
    let damaged = |reason: String| io::Error::new(io::ErrorKind::InvalidData, reason);
    let mut rest = bundle.get(TAG.len()..).unwrap_or_default();
    if let Some(other) = number(&mut rest).filter(|&version| version != VERSION) {
        return Err(damaged(format!("its format is {other}, and this release reads {VERSION}")));
    }
    let mut field = || number(&mut rest).and_then(|length| rest.split_off(..length as usize));
    let found = std::iter::from_fn(|| Some((field()?, field()?))).find(|(own, _)| *own == name.as_bytes());
    found.map(|(_, bytes)| bytes).ok_or_else(|| damaged("it is cut short, or has been renamed".into()))
}

fn number(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &[u8] = b"HWJS\x01\0\0\0\x01\0\0\0a\x03\0\0\0one\x02\0\0\0bc\x03\0\0\0two";

    #[test]
    fn the_first_format_is_written_and_read() {
        assert_eq!(pack(&[("a".into(), b"one".into()), ("bc".into(), b"two".into())]), STORED);
        assert_eq!(["a", "bc"].map(|name| find(STORED, name).unwrap()), [b"one", b"two"]);
    }

    #[test]
    fn what_is_cut_short_absent_or_of_another_format_is_an_error() {
        assert!((0..STORED.len()).all(|length| find(&STORED[..length], "bc").is_err()));
        assert!(find(STORED, "one").is_err());
        assert!(find(b"HWJS\x02\0\0\0", "a").unwrap_err().to_string().contains("format is 2"));
    }
}
