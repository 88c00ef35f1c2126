//! A host's folder, which can fill up, and whose host can crash in the middle of a write.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Write};
use std::sync::{Mutex, MutexGuard};

#[derive(Default)]
pub(crate) struct Disk(Mutex<State>);

#[derive(Default)]
pub(crate) struct State {
    pub files: BTreeMap<String, Vec<u8>>,
    pub is_full: bool,
    /// The host is to crash in the next write to a file whose name ends so, after the file is in place or before.
    pub trap: Option<(&'static str, bool)>,
    pub has_crashed: bool,
    /// The most files that one write has had.
    pub most_together: usize,
}

impl Disk {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl headwater_node::Disk for Disk {
    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.state().files.keys().cloned().collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(Cursor::new(self.state().files.get(name).ok_or(io::ErrorKind::NotFound)?.clone())))
    }

    fn write(&self, name: &str, fill: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let (mut state, mut bytes) = (self.state(), Vec::new());
        if state.is_full {
            return Err(io::ErrorKind::StorageFull.into());
        }
        fill(&mut bytes)?;
        let sprung = state.trap.take_if(|(ending, _)| name.ends_with(*ending));
        state.has_crashed |= sprung.is_some();
        if sprung.is_none_or(|(_, is_written)| is_written) {
            state.files.insert(name.to_owned(), bytes);
        }
        Ok(())
    }

    fn write_together(&self, files: &[(String, Vec<u8>)]) -> Vec<io::Result<()>> {
        let most = self.state().most_together.max(files.len());
        self.state().most_together = most;
        files.iter().map(|(name, bytes)| self.write(name, &mut |file| file.write_all(bytes))).collect()
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.state().files.remove(name);
        Ok(())
    }
}
