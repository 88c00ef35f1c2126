use std::io::{self, Write};

/// A pipe's usual capacity: few system calls, and the buffer stays in cache.
const CHUNK: usize = 64 << 10;

/// Text on its way to a writer. It holds at most one chunk and one row.
pub(crate) struct Spool<W> {
    pub(crate) text: Vec<u8>,
    out: W,
}

impl<W: Write> Spool<W> {
    pub(crate) fn new(out: W) -> Self {
        Self { text: Vec::new(), out }
    }

    #[inline]
    pub(crate) fn end_row(&mut self) -> io::Result<()> {
        if self.text.len() >= CHUNK { self.drain() } else { Ok(()) }
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.drain()?;
        self.out.flush()
    }

    pub(crate) fn into_inner(self) -> W {
        self.out
    }

    fn drain(&mut self) -> io::Result<()> {
        let written = self.out.write_all(&self.text);
        self.text.clear();
        self.text.shrink_to(4 * CHUNK);
        written
    }
}
