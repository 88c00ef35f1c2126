//! The files that a log has been rotated into, whether or not a path matches them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use crate::Input;
use crate::find::or_here;
use crate::rotation::Rotation;

/// One of a log's files.
pub enum Member {
    /// Its place among the inputs.
    Matched(usize),
    Sibling(Input),
}

#[derive(Default)]
struct Family {
    has_live_file: bool,
    members: Vec<((u32, Reverse<OsString>), Member)>,
}

/// Groups files by the log that they belong to, each group newest first. It lists each of their folders once.
pub fn families(inputs: &[Input]) -> Vec<Vec<Member>> {
    let mut folders = BTreeMap::<PathBuf, BTreeMap<OsString, Family>>::new();
    for (index, path) in inputs.iter().enumerate().filter_map(|(index, input)| Some((index, input.path()?))) {
        let target = path.is_symlink().then(|| fs::canonicalize(path).ok()).flatten();
        let path = target.as_deref().unwrap_or(path);
        let name = path.file_name().unwrap_or_default();
        let (stem, generation) = Rotation::of(name).map_or((name.into(), 0), |it| (it.stem.into(), it.generation));
        let family = folders.entry(path.parent().unwrap_or(path).into()).or_default().entry(stem).or_default();
        family.has_live_file |= generation == 0;
        family.members.push(((generation, Reverse(name.into())), Member::Matched(index)));
    }
    let mut seen: HashSet<_> = inputs.iter().filter_map(Input::identity).collect();
    for (folder, families) in &mut folders {
        for name in fs::read_dir(or_here(folder)).into_iter().flatten().flatten().map(|entry| entry.file_name()) {
            let Some(Rotation { stem, generation }) = Rotation::of(&name) else { continue };
            let Some(family) = families.get_mut(&OsString::from(stem)).filter(|it| it.has_live_file) else { continue };
            let path = folder.join(&name);
            let Some(metadata) = fs::metadata(&path).ok().filter(fs::Metadata::is_file) else { continue };
            let is_being_compressed = Rotation::unpacked(&path).is_some_and(|plain| plain.exists());
            let sibling = Input::at(path, &metadata);
            if !is_being_compressed && sibling.identity().is_some_and(|identity| seen.insert(identity)) {
                family.members.push(((generation, Reverse(name)), Member::Sibling(sibling)));
            }
        }
    }
    let newest_first = |mut family: Family| {
        family.members.sort_by(|a, b| a.0.cmp(&b.0));
        family.members.into_iter().map(|(_, member)| member).collect()
    };
    folders.into_values().flat_map(BTreeMap::into_values).map(newest_first).collect()
}
