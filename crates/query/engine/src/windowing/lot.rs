use headwater_aggregate::{Keys, read_i64};

use crate::Result;
use crate::records::Records;

/// Some consecutive records of one pane, copied out so that each step of entering them is a loop of its own.
#[derive(Default)]
pub(super) struct Lot {
    pub(super) pane: i64,
    /// Without the pane.
    pub(super) keys: Keys,
    pub(super) values: Keys,
}

impl Lot {
    const MOST_RECORDS: usize = 1024;
    const MOST_BYTES: usize = 64 << 10;

    /// Takes the next records, if they lie in an earlier pane than `end`. Says whether there were any.
    pub(super) fn fill(&mut self, records: &mut Records, end: i64) -> Result<bool> {
        let Some(pane) = records.pane()?.filter(|&pane| pane < end) else { return Ok(false) };
        let mut bytes = 0;
        self.pane = pane;
        self.keys.clear();
        self.values.clear();
        while let Some((mut key, value)) = records.current()
            && read_i64(&mut key)? == pane
            && self.keys.len() < Self::MOST_RECORDS
            && bytes < Self::MOST_BYTES
        {
            bytes += key.len() + value.len();
            self.keys.push(key);
            self.values.push(value);
            records.advance()?;
        }
        Ok(true)
    }

    pub(super) fn size(&self) -> usize {
        self.keys.size() + self.values.size()
    }
}
