//! One input of a merge: the records of a run within a span.

use crate::code::{self, SPENT};
use crate::format::{Decoder, MAX_UNPACKED, Unpacker};
use crate::key::{Key, Padded};
use crate::run::Entry;
use crate::{Error, Run};

/// What the inputs of a merge share for fetching a section.
#[derive(Default)]
pub(crate) struct Fetcher {
    packed: Vec<u8>,
    unpacker: Unpacker,
}

impl Fetcher {
    fn load(&mut self, entry: &Entry, section: usize, decoder: &mut Decoder) -> Result<(), Error> {
        entry.read_section(section, &mut self.packed)?;
        decoder.load(&mut self.packed.as_slice(), MAX_UNPACKED, &mut self.unpacker)
    }
}

pub(crate) struct Input {
    decoder: Decoder,
    /// Whether the current block may hold keys from `until` on.
    straddles: bool,
    until: Option<Key>,
    run: Run,
    /// The block and the section of it to load next.
    next: (usize, usize),
}

impl Input {
    /// Opens `run` at its first key from `from` on, unless it has none before `until`.
    pub(crate) fn open(
        run: Run,
        from: &[u8],
        until: Option<Key>,
        fetcher: &mut Fetcher,
    ) -> Result<Option<Self>, Error> {
        let mut decoder = Decoder::default();
        let block = run.seek(from);
        // The section to start in is the last whose first key is not past `from`.
        let mut sections = 0..1;
        if let Some(entry) = run.entries().get(block).filter(|entry| *entry.from < *from) {
            sections.end = entry.sections();
            while sections.len() > 1 {
                let middle = sections.start.midpoint(sections.end);
                fetcher.load(entry, middle, &mut decoder)?;
                *(if decoder.first_key().get() <= from { &mut sections.start } else { &mut sections.end }) = middle;
            }
            decoder.skip_section();
        }
        let mut input = Self { decoder, straddles: false, until, next: (block, sections.start), run };
        while input.advance(fetcher)? != SPENT {
            if input.key().get() >= from {
                return Ok(Some(input));
            }
        }
        Ok(None)
    }

    #[inline]
    pub(crate) fn key(&self) -> Padded<'_> {
        self.decoder.key()
    }

    #[inline]
    pub(crate) fn value(&self) -> Padded<'_> {
        self.decoder.value()
    }

    /// Moves to the next record, and returns its code with the key before as its base.
    #[inline(always)]
    pub(crate) fn advance(&mut self, fetcher: &mut Fetcher) -> Result<u64, Error> {
        if self.decoder.is_spent() || self.straddles {
            return self.advance_with_care(fetcher);
        }
        Ok(self.decoder.step(code::of_next))
    }

    #[cold]
    fn advance_with_care(&mut self, fetcher: &mut Fetcher) -> Result<u64, Error> {
        let mut across_sections = 0;
        if self.decoder.is_spent() {
            let entries = self.run.entries();
            let (block, section) = self.next;
            let Some(entry) = entries.get(block) else { return Ok(SPENT) };
            fetcher.load(entry, section, &mut self.decoder)?;
            self.next = if section + 1 < entry.sections() { (block, section + 1) } else { (block + 1, 0) };
            let next = entries.get(block + 1);
            self.straddles = self.until.as_ref().is_some_and(|until| next.is_none_or(|next| next.from > *until));
            across_sections = self.decoder.key().shared_with(self.decoder.first_key());
        }
        let shared = self.decoder.step(|_, shared, _| shared).max(across_sections);
        let ended = self.straddles && self.until.as_deref().is_some_and(|until| self.key().get() >= until);
        Ok(if ended { SPENT } else { code::of(self.key(), shared) })
    }
}
