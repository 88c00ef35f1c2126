//! Finding the names that a path or glob stands for, again and again.
//!
//! Paths that leave this module have every link resolved, so one file in one folder has one path.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::fs::DirEntryExt;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;

use super::watch::Watcher;
use crate::FindError;
use crate::find::{WILDCARDS, expand_home, is_absence, or_here};
use crate::rotation::Rotation;

/// How many levels `**` descends.
const DEEPEST: usize = 32;

/// One component of a glob.
enum Part {
    Exact(OsString),
    Wild(Pattern),
    /// `**`
    Folders,
}

/// How a name relates to the path that is followed.
pub(super) struct Naming {
    /// As the user would write it.
    pub shown: String,
    /// If not, it is a rotated sibling of a name that is.
    pub is_matched: bool,
}

#[derive(Default)]
struct Folder {
    /// As the glob spells it, if the glob's last part applies in it.
    spelled: Option<PathBuf>,
    /// Its files that matching links point to, with the links' paths.
    linked: HashMap<OsString, String>,
}

/// What a walk through all the folders met.
#[derive(Default)]
pub(super) struct Listing {
    pub paths: Vec<PathBuf>,
    /// The names that were passed over.
    pub others: usize,
    pub failures: Vec<(PathBuf, io::Error)>,
}

/// The folders that a path reaches, each watched if that is possible.
pub(super) struct Finder {
    parts: Vec<Part>,
    last: Part,
    folders: BTreeMap<PathBuf, Folder>,
    pub watcher: Option<Watcher>,
    watches: HashMap<i32, PathBuf>,
    /// Some folder has no watch.
    pub is_polling: bool,
}

impl Finder {
    pub(super) fn new(written: &str) -> Result<Self, FindError> {
        let path = expand_home(written);
        let is_literal = fs::metadata(&path).is_ok();
        let part = |component: Component<'_>| match component.as_os_str().to_str() {
            Some("**") if !is_literal => Ok(Part::Folders),
            Some(text) if !is_literal && text.contains(WILDCARDS) => Pattern::new(text)
                .map(Part::Wild)
                .map_err(|error| FindError::BadGlob { path: written.into(), reason: error.msg }),
            _ => Ok(Part::Exact(component.as_os_str().into())),
        };
        let mut parts = Path::new(&path).components().map(part).collect::<Result<Vec<_>, _>>()?;
        let last = parts.pop().ok_or_else(|| FindError::Absent(written.into()))?;
        let (folders, watches) = Default::default();
        Ok(Self { parts, last, folders, watcher: Watcher::new(), watches, is_polling: false })
    }

    pub(super) fn stop_watching(&mut self) {
        (self.watcher, self.is_polling) = (None, true);
    }

    pub(super) fn has_wild_folders(&self) -> bool {
        self.parts.iter().any(|part| !matches!(part, Part::Exact(_)))
    }

    pub(super) fn path_of(&self, watch: i32, name: &OsStr) -> Option<PathBuf> {
        Some(self.watches.get(&watch)?.join(name))
    }

    /// `None` if the name is of no interest.
    pub(super) fn naming(&self, path: &Path) -> Option<Naming> {
        self.naming_in(self.folders.get(path.parent()?)?, path.file_name()?)
    }

    fn naming_in(&self, folder: &Folder, name: &OsStr) -> Option<Naming> {
        let shown = |matched: &OsStr| match &folder.spelled {
            Some(spelled) if self.matches(matched) => Some(spelled.join(name).to_string_lossy().into_owned()),
            _ => folder.linked.get(matched).cloned(),
        };
        let as_sibling = || Some(Naming { shown: shown(Rotation::of(name)?.stem.as_ref())?, is_matched: false });
        shown(name).map(|shown| Naming { shown, is_matched: true }).or_else(as_sibling)
    }

    fn matches(&self, name: &OsStr) -> bool {
        match &self.last {
            Part::Exact(exact) => name == exact,
            Part::Wild(pattern) => {
                let name = name.to_string_lossy();
                (!name.starts_with('.') || pattern.as_str().starts_with('.')) && pattern.matches(&name)
            }
            Part::Folders => false,
        }
    }

    /// Finds the folders and links anew, and lists the names of interest and those whose inodes are known.
    pub(super) fn walk(&mut self, is_known: impl Fn(u64) -> bool) -> Listing {
        let earlier = std::mem::take(&mut self.watches);
        self.folders.clear();
        self.is_polling = self.watcher.is_none();
        let mut listing = Listing::default();
        for spelled in self.reach(&mut listing) {
            if let Ok(real) = fs::canonicalize(or_here(&spelled)) {
                self.folders.entry(real).or_default().spelled.get_or_insert(spelled);
            }
        }
        let mut links = Vec::new();
        for folder in self.folders.keys().cloned().collect::<Vec<_>>() {
            self.list(&folder, &is_known, &mut listing, &mut links);
        }
        let mut targets = Vec::new();
        links.sort();
        for link in links {
            let Some(naming) = self.naming(&link).filter(|naming| naming.is_matched) else { continue };
            // A link whose file is being rotated points to nothing for a moment.
            let target = fs::canonicalize(&link).ok().or_else(|| dangling(&link));
            if let Some((folder, name)) = target.as_ref().and_then(|target| target.parent().zip(target.file_name())) {
                self.folders.entry(folder.into()).or_default().linked.entry(name.into()).or_insert(naming.shown);
                targets.push(folder.to_path_buf());
            }
        }
        targets.sort();
        targets.dedup();
        targets.iter().for_each(|folder| self.list(folder, &is_known, &mut listing, &mut Vec::new()));
        if let Some(watcher) = &self.watcher {
            earlier.into_keys().filter(|watch| !self.watches.contains_key(watch)).for_each(|it| watcher.remove(it));
        }
        listing
    }

    /// The folders that all but the last part match.
    fn reach(&mut self, listing: &mut Listing) -> Vec<PathBuf> {
        let parts = std::mem::take(&mut self.parts);
        let mut reached = vec![PathBuf::new()];
        for part in &parts {
            match part {
                Part::Exact(name) => reached.iter_mut().for_each(|folder| folder.push(name)),
                Part::Wild(pattern) => {
                    reached = reached.iter().flat_map(|folder| self.inside(folder, true, listing)).collect();
                    reached.retain(|it| it.file_name().is_some_and(|name| pattern.matches(&name.to_string_lossy())));
                }
                Part::Folders => {
                    let mut level = reached.clone();
                    for _ in 0..DEEPEST {
                        level = level.iter().flat_map(|folder| self.inside(folder, false, listing)).collect();
                        reached.extend_from_slice(&level);
                    }
                }
            }
        }
        self.parts = parts;
        reached
    }

    fn inside(&mut self, folder: &Path, through_links: bool, listing: &mut Listing) -> Vec<PathBuf> {
        let Ok(real) = fs::canonicalize(or_here(folder)) else { return Vec::new() };
        self.watch(&real, false);
        let is_folder = |entry: &fs::DirEntry| {
            entry
                .file_type()
                .is_ok_and(|kind| kind.is_dir() || through_links && kind.is_symlink() && entry.path().is_dir())
        };
        let entries = fs::read_dir(real).into_iter().flatten().flatten().inspect(|_| listing.others += 1);
        entries.filter(is_folder).map(|entry| folder.join(entry.file_name())).collect()
    }

    /// The watch comes before the listing, so that no name can slip between the two.
    fn list(&mut self, path: &Path, is_known: impl Fn(u64) -> bool, listing: &mut Listing, links: &mut Vec<PathBuf>) {
        self.watch(path, true);
        let Some(folder) = self.folders.get(path) else { return };
        let entries = match (fs::read_dir(path), &self.last) {
            (Ok(entries), _) => entries,
            (Err(error), _) if is_absence(&error) => return,
            (Err(error), Part::Wild(_)) if folder.spelled.is_some() => {
                return listing.failures.push((path.into(), error));
            }
            // A folder that cannot be listed may still be passed through.
            (Err(_), last) => {
                let exact = if let Part::Exact(name) = last { Some(name) } else { None };
                return listing.paths.extend(folder.linked.keys().chain(exact).map(|name| path.join(name)));
            }
        };
        for entry in entries.flatten() {
            if self.naming_in(folder, &entry.file_name()).is_none() && !is_known(entry.ino()) {
                listing.others += 1;
            } else if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                links.push(entry.path());
            } else {
                listing.paths.push(entry.path());
            }
        }
    }

    fn watch(&mut self, folder: &Path, has_files: bool) {
        match self.watcher.as_ref().and_then(|watcher| watcher.add(folder, has_files)) {
            Some(watch) => drop(self.watches.insert(watch, folder.into())),
            None => self.is_polling = true,
        }
    }
}

fn dangling(link: &Path) -> Option<PathBuf> {
    let target = link.parent()?.join(fs::read_link(link).ok()?);
    Some(fs::canonicalize(target.parent()?).ok()?.join(target.file_name()?))
}
