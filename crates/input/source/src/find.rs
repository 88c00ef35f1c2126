//! From a path or a glob to the inputs that it names.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{env, fs};

use headwater_model::Origin;

use crate::Input;

/// Up to this many files are held open from the start, which lets a query outlive their rotation.
const HELD_OPEN: usize = 32;
pub(crate) const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Why a path gives no input.
#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("no file matches '{0}'")]
    Absent(String),
    #[error("'{0}' is a folder; to read the files in it, write '{folder}/*'", folder = .0.trim_end_matches('/'))]
    Folder(String),
    #[error("'{path}' is not a valid glob: {reason}")]
    BadGlob { path: String, reason: &'static str },
    #[error("cannot read '{path}': {error}")]
    Unreachable { path: String, error: io::Error },
}

/// The inputs that `origin` names now, in the order of their names. A file with several names comes once.
pub fn find(origin: &Origin) -> Result<Vec<Input>, FindError> {
    let written = match origin {
        Origin::Stdin => return Ok(vec![Input::stdin()]),
        Origin::Path(path) => path,
    };
    let path = expand_home(written);
    // A file that exists is meant as it is written, even if its name has brackets in it.
    let mut inputs = match fs::metadata(&path) {
        Ok(metadata) if metadata.is_dir() => return Err(FindError::Folder(written.clone())),
        Ok(metadata) => vec![Input::at(path.into(), &metadata)],
        Err(_) if path.contains(WILDCARDS) => matches(&path)?,
        Err(error) if is_absence(&error) => Vec::new(),
        Err(error) => return Err(FindError::Unreachable { path: written.clone(), error }),
    };
    if inputs.is_empty() {
        return Err(FindError::Absent(written.clone()));
    }
    inputs.iter_mut().take(HELD_OPEN).for_each(Input::hold_open);
    Ok(inputs)
}

fn matches(pattern: &str) -> Result<Vec<Input>, FindError> {
    // As in a shell, `*` passes over hidden files, such as an editor's copy of a log.
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let entries =
        glob::glob(pattern).map_err(|error| FindError::BadGlob { path: pattern.into(), reason: error.msg })?;
    let mut seen = HashSet::new();
    let mut inputs = Vec::new();
    for entry in entries {
        match entry {
            Ok(path) if is_hidden(&path) && !is_hidden(Path::new(pattern)) => {}
            Ok(path) => match fs::metadata(&path) {
                // A pipe or socket that a glob happens to match might never end.
                Ok(metadata) if !metadata.is_file() => {}
                Ok(metadata) if !seen.insert((metadata.dev(), metadata.ino())) => {}
                Ok(metadata) => inputs.push(Input::at(path, &metadata)),
                Err(error) if is_absence(&error) => {}
                Err(error) => inputs.push(Input::unreachable(&path, &error)),
            },
            Err(error) => inputs.push(Input::unreachable(error.path(), error.error())),
        }
    }
    Ok(inputs)
}

pub(crate) fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// A path of one part has an empty folder, which cannot be listed under that name.
pub(crate) fn or_here(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

/// A path inside SQL's quotes never passes through a shell.
pub(crate) fn expand_home(path: &str) -> String {
    match (path.strip_prefix("~/"), env::var("HOME")) {
        (Some(rest), Ok(home)) => format!("{home}/{rest}"),
        _ => path.into(),
    }
}
