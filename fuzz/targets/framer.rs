//! A TCP sender's bytes: the messages do not depend on how they are divided, and memory stays within the limit.
#![no_main]

use headwater_feed::{Framer, Framing};

const LIMIT: usize = 40;

fn messages(bytes: &[u8], framing: Framing, step: usize) -> Vec<String> {
    let (mut framer, mut found) = (Framer::new(framing, LIMIT), Vec::new());
    for part in bytes.chunks(step) {
        framer.push(part, |piece| found.push(format!("{piece:?}")));
        assert!(framer.memory() <= LIMIT);
    }
    framer.finish(|piece| found.push(format!("{piece:?}")));
    found
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for framing in [Framing::Lines, Framing::Syslog] {
        assert_eq!(messages(bytes, framing, 1 + bytes.len() % 7), messages(bytes, framing, usize::MAX));
    }
});
