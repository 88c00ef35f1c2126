//! The names that rotation gives to a log's earlier files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// A date has at least this many digits, and a generation's number fewer.
const DATE_DIGITS: usize = 8;

/// A name such as `x.log.2.gz`, `x.log-20260302` or `x-2026-03-02.log`, taken apart.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Rotation {
    /// The name that the log is written under.
    pub stem: String,
    /// Greater for an older file. It is 1 where the name has no number.
    pub generation: u32,
}

impl Rotation {
    /// The path that a rotated file's log is written under.
    pub(crate) fn live(path: &Path) -> Option<PathBuf> {
        Some(path.with_file_name(Self::of(path.file_name()?)?.stem))
    }

    /// The path that a file had before it was compressed, if its name says that it is.
    pub(crate) fn unpacked(path: &Path) -> Option<PathBuf> {
        path.extension().is_some_and(|ending| ending == "gz" || ending == "zst").then(|| path.with_extension(""))
    }

    pub(crate) fn of(name: &OsStr) -> Option<Self> {
        let name = name.to_str()?;
        let unpacked = [".gz", ".zst"].iter().find_map(|ending| name.strip_suffix(ending));
        let bare = unpacked.unwrap_or(name);
        let unnumbered = |stem: String| Self { stem, generation: 1 };
        let dated_inside = || Some(format!("{}.log", before_date(bare.strip_suffix(".log")?)?));
        let rotation = (before_date(bare).map(String::from).or_else(dated_inside).map(unnumbered))
            .or_else(|| numbered(bare))
            .or_else(|| bare.strip_suffix(".old").or(unpacked).map(|stem| unnumbered(stem.into())));
        rotation.filter(|rotation| !rotation.stem.is_empty())
    }
}

fn numbered(name: &str) -> Option<Rotation> {
    let (stem, number) = name.rsplit_once('.')?;
    let is_number = number.len() < DATE_DIGITS && number.bytes().all(|byte| byte.is_ascii_digit());
    Some(Rotation { stem: stem.into(), generation: number.parse::<u32>().ok().filter(|_| is_number)? + 1 })
}

/// What comes before a date, or seconds since the epoch, at the end of `name`.
fn before_date(name: &str) -> Option<&str> {
    let is_date = |text: &str| {
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        (text.starts_with("20") && matches!(digits, 4 | DATE_DIGITS..) || text.starts_with('1') && digits == 10)
            && text.bytes().all(|byte| byte.is_ascii_digit() || b"-_.:T".contains(&byte))
            && text.bytes().filter(u8::is_ascii_digit).count() >= DATE_DIGITS
    };
    name.match_indices(['.', '-', '_']).find(|(at, _)| is_date(&name[at + 1..])).map(|(at, _)| &name[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotated_names_lead_back_to_the_log() {
        let of = |name: &str| Rotation::of(name.as_ref());
        for (name, generation) in [
            ("x.log.0", 1),
            ("x.log.1", 2),
            ("x.log.12.gz", 13),
            ("x.log.zst", 1),
            ("x.log.old", 1),
            ("x.log-20260302", 1),
            ("x.log-20260302-1772409600.gz", 1),
            ("x.log.2026-03-02_10", 1),
            ("x.log.20260302-100000.gz", 1),
            ("x.log-1772409600", 1),
            ("x-2026-03-02T10-00-00.000.log.gz", 1),
            ("x-2026-03-02.1.log", 1),
        ] {
            assert_eq!(of(name), Some(Rotation { stem: "x.log".into(), generation }), "{name}");
        }
        for name in ["x.log", "x-1.log", "x.1.log", "x.log-other", "x.log-2", "sales-20260302.csv", ".1", "x.", "x.+1"]
        {
            assert_eq!(of(name), None, "{name}");
        }
    }
}
