//! Chunks against the plain meaning of a file's lines.

use std::io::Write;
use std::sync::Arc;

use headwater_model::{Budget, Origin};
use headwater_source::{ChunkBuffer, Chunks, Framing, Limits, Loss, find};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Lines, read by position or in sequence.
struct Lines {
    positioned: bool,
}

impl Framing for Lines {
    fn is_lines(&self) -> bool {
        self.positioned
    }

    fn preamble(&self) -> usize {
        0
    }

    fn whole(&self, bytes: &[u8]) -> usize {
        memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1)
    }

    fn recovers_at_next_line(&self) -> bool {
        true
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_line_comes_once_at_its_offset_unless_it_is_too_long(
        text in "([a-z]{0,9}\n|[a-z]{38,43}\n|[a-z]{100}\n){0,20}[a-z]{0,43}",
        chunk in 1..=20usize,
        positioned: bool,
    ) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        let inputs = find(&Origin::Path(file.path().display().to_string())).unwrap();
        let (limits, budget) = (Limits { chunk, record: 40 }, Budget::new(1 << 20));
        let chunks = Chunks::new(inputs.into(), true, limits, &budget, move |_, _| Arc::new(Lines { positioned }));
        let (mut reader, mut buffer, mut lines) = (chunks.reader(), ChunkBuffer::new(&budget), Vec::new());
        while let Some(chunk) = reader.read(&mut buffer).unwrap() {
            let read = str::from_utf8(&buffer.bytes[chunk.range]).unwrap();
            prop_assert!(text[chunk.offset as usize..].starts_with(read));
            lines.extend(read.split_inclusive('\n').map(|line| Ok(line.to_string())));
            lines.extend(chunk.loss.map(Err));
        }
        let expected = |line: &str| if line.trim_end().len() > 40 { Err(Loss::LongRecord) } else { Ok(line.into()) };
        prop_assert_eq!(lines, text.split_inclusive('\n').map(expected).collect::<Vec<_>>());
    }
}
