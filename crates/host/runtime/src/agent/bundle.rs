//! Several small files in one, which has each of their names as a hard link.
//!
//! So they cost one sync, each can be removed by itself, and the file system frees the space with the last. A bundle is
//! a tag, the format's version, and for each file its name and its bytes, each with its length in front. The version is
//! there twice, so that a later one can be told from damage.

use std::io;

const TAG: &[u8; 4] = b"HWJS";
const VERSION: u32 = 1;

pub(super) fn is_bundle(start: &[u8]) -> bool {
    start.starts_with(TAG)
}

pub(super) fn pack(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut bundle = [*TAG, VERSION.to_le_bytes(), VERSION.to_le_bytes()].concat();
    for field in files.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]) {
        bundle.extend((field.len() as u32).to_le_bytes());
        bundle.extend(field);
    }
    bundle
}

/// The bytes of one of its files.
pub(super) fn find<'b>(bundle: &'b [u8], name: &str) -> io::Result<&'b [u8]> {
    let damaged = |reason: &str| io::Error::new(io::ErrorKind::InvalidData, reason);
    let mut rest = bundle.get(TAG.len()..).unwrap_or_default();
    match [number(&mut rest), number(&mut rest)] {
        [Some(VERSION), Some(VERSION)] => {}
        [Some(later), again] if later > VERSION && again == Some(later) => {
            let reason = format!("its format is {later}, and this release reads {VERSION}");
            return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
        }
        _ => return Err(damaged("its version is damaged")),
    }
    let mut field = || number(&mut rest).and_then(|length| rest.split_off(..length as usize));
    let found = std::iter::from_fn(|| Some((field()?, field()?))).find(|(own, _)| *own == name.as_bytes());
    found.map(|(_, bytes)| bytes).ok_or_else(|| damaged("it is cut short, or has been renamed"))
}

fn number(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &[u8] = b"HWJS\x01\0\0\0\x01\0\0\0\x01\0\0\0a\x03\0\0\0one\x02\0\0\0bc\x03\0\0\0two";

    #[test]
    fn the_first_format_is_written_and_read() {
        assert_eq!(pack(&[("a".into(), b"one".into()), ("bc".into(), b"two".into())]), STORED);
        assert_eq!(["a", "bc"].map(|name| find(STORED, name).unwrap()), [b"one", b"two"]);
    }

    #[test]
    fn what_is_cut_short_absent_or_of_another_format_is_an_error() {
        assert!((0..STORED.len()).all(|length| find(&STORED[..length], "bc").is_err()));
        assert!(find(STORED, "one").is_err());
        let kinds =
            [b"HWJS\x02\0\0\0\x02\0\0\0", b"HWJS\x02\0\0\0\x01\0\0\0"].map(|it| find(it, "a").unwrap_err().kind());
        assert_eq!(kinds, [io::ErrorKind::Unsupported, io::ErrorKind::InvalidData]);
    }
}
