//! One input of a merge: the records of a run within a span.

use crate::code::{self, SPENT};
use crate::format::{Decoder, MAX_UNPACKED, Unpacker};
use crate::key::{Key, Padded};
use crate::{Error, Run};

/// What the inputs of a merge share for fetching a block.
#[derive(Default)]
pub(crate) struct Fetcher {
    packed: Vec<u8>,
    unpacker: Unpacker,
}

pub(crate) struct Input {
    decoder: Decoder,
    /// Whether the current block may hold keys from `until` on.
    straddles: bool,
    until: Option<Key>,
    run: Run,
    next_block: usize,
}

impl Input {
    /// Opens `run` at its first key from `from` on, unless it has none before `until`.
    pub(crate) fn open(
        run: Run,
        from: &[u8],
        until: Option<Key>,
        fetcher: &mut Fetcher,
    ) -> Result<Option<Self>, Error> {
        let mut input = Self { decoder: Decoder::default(), straddles: false, until, next_block: run.seek(from), run };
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
        let mut across_blocks = 0;
        if self.decoder.is_spent() {
            let entries = self.run.entries();
            let Some(entry) = entries.get(self.next_block) else { return Ok(SPENT) };
            entry.block.read(&mut fetcher.packed)?;
            self.decoder.load(&fetcher.packed, MAX_UNPACKED, &mut fetcher.unpacker)?;
            self.next_block += 1;
            let next = entries.get(self.next_block);
            self.straddles = self.until.as_ref().is_some_and(|until| next.is_none_or(|next| next.from > *until));
            across_blocks = self.decoder.key().shared_with(self.decoder.first_key());
        }
        let shared = self.decoder.step(|_, shared, _| shared).max(across_blocks);
        let ended = self.straddles && self.until.as_deref().is_some_and(|until| self.key().get() >= until);
        Ok(if ended { SPENT } else { code::of(self.key(), shared) })
    }
}
