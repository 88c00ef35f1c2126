use super::{Block, Lanes, Pass};

/// Marks JSON's line ends, its colons and brackets outside strings, and the backslash that begins each escape.
///
/// A line end closes any open string, so one broken line cannot spoil the next.
#[derive(Default)]
pub(crate) struct Structure {
    /// All ones if the last block ended inside a string.
    inside: u64,
    /// 1 if the last block ended with a backslash that escapes this one's first byte.
    escaped: u64,
    base: u32,
    /// The line ends that closed a string.
    pub torn: Vec<u32>,
}

impl Pass for Structure {
    #[inline(always)]
    fn mark(&mut self, lanes: impl Lanes, block: &Block) -> u64 {
        let mut quotes = lanes.any_of(block, [b'"']);
        let backslashes = lanes.any_of(block, [b'\\']);
        let line_ends = lanes.any_of(block, [b'\n']);
        let punctuation = lanes.any_of(block, *b":{}[]");
        let mut escapes = 0;
        if backslashes | self.escaped != 0 {
            escapes = first_of_each_pair(backslashes & !self.escaped);
            quotes &= !(escapes << 1 | self.escaped);
            self.escaped = escapes >> 63;
        }
        let mut inside = lanes.prefix_parity(quotes) ^ self.inside;
        while inside & line_ends != 0 {
            let at = (inside & line_ends).trailing_zeros();
            self.torn.push(self.base + at);
            inside ^= u64::MAX << at;
        }
        self.inside = (inside as i64 >> 63) as u64;
        self.base += 64;
        punctuation & !inside | line_ends | escapes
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
