use super::{Block, Lanes, Nibbles, Pass};

/// Marks JSON's line ends, its colons and brackets outside strings, and the backslash that begins each escape.
///
/// A line end closes any open string, so one broken line cannot spoil the next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Structure {
    /// The low nibbles of the last bytes of the keys that are not wanted. A colon that directly follows such a key
    /// goes unmarked, unless the key may have an escape.
    unwanted_endings: Nibbles,
    /// 1 if an escape has been met since the last block that had a colon and no escape.
    wary: u64,
    /// All ones if the last block ended inside a string.
    inside: u64,
    /// 1 if the last block ended with a backslash that escapes this one's first byte.
    escaped: u64,
    /// A line end has closed a string.
    pub torn: bool,
}

impl Structure {
    /// Passes over most colons but those of keys that end, in either letter case, with one of these bytes.
    pub(crate) fn for_keys_ending(last_bytes: impl IntoIterator<Item = u8>) -> Self {
        let mut unwanted_endings = [0xff; 16];
        last_bytes.into_iter().for_each(|byte| unwanted_endings[usize::from(byte & 15)] = 0);
        Self { unwanted_endings, ..Self::default() }
    }
}

impl Pass for Structure {
    #[inline(always)]
    fn mark(&mut self, lanes: impl Lanes, block: &Block) -> u64 {
        let mut quotes = lanes.any_of(block, [b'"']);
        let backslashes = lanes.any_of(block, [b'\\']);
        let line_ends = lanes.any_of(block, [b'\n']);
        let mut escapes = 0;
        let is_unusual = backslashes | self.wary != 0;
        if is_unusual {
            escapes = first_of_each_pair(backslashes & !self.escaped);
            quotes &= !(escapes << 1 | self.escaped);
            self.escaped = escapes >> 63;
        }
        let mut inside = lanes.prefix_parity(quotes) ^ self.inside;
        while inside & line_ends != 0 {
            std::hint::cold_path();
            inside ^= u64::MAX << (inside & line_ends).trailing_zeros();
            self.torn = true;
        }
        self.inside = (inside as i64 >> 63) as u64;

        // A key that straddles two blocks is not worth following, so its colon is marked.
        let unwanted = (lanes.with_low_nibble(block, &self.unwanted_endings) << 1 & quotes) << 1;
        let mut colons = lanes.any_of(block, [b':']) & !inside;
        if is_unusual {
            self.wary = u64::from(escapes != 0 || colons == 0);
        } else {
            colons &= !unwanted;
        }
        lanes.any_of(block, *b"{}[]") & !inside | colons | line_ends | escapes
    }
}

/// The first, third, fifth… bit of each run of ones.
#[inline(always)]
fn first_of_each_pair(bits: u64) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let starts = bits & !(bits << 1);
    // Adding a run's lowest bit clears the run.
    let starting_even = bits & !bits.wrapping_add(starts & EVEN);
    starting_even & EVEN | bits & !starting_even & !EVEN
}
