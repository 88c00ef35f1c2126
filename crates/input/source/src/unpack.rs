//! Compression and encodings, recognised by content and undone.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE};
use flate2::bufread::GzDecoder;

const SNIFF_SIZE: usize = 4 << 10;
const PACKED_BUFFER: usize = 64 << 10;
/// A decoder's input buffer, tables and, for gzip, its window.
const DECODER_MEMORY: usize = 256 << 10;
/// Every zstd level short of `--ultra` and `--long` stays within a window of 2²³ bytes.
const USUAL_WINDOW_LOG: u32 = 23;
const LARGEST_WINDOW_LOG: u32 = 27;
/// A log that was rotated twice can be packed twice. More layers than that are no accident.
const MOST_LAYERS: usize = 2;

const REFUSED: [(&[u8], &str); 6] = [
    (b"\xfd7zXZ\0", "compressed with xz"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4"),
    (b"PK\x03\x04", "a zip archive or a workbook"),
    (b"\xd0\xcf\x11\xe0", "a workbook"),
    (b"PAR1\x15", "a Parquet file"),
    (b"\xff\xfe\0\0", "in UTF-32"),
];

type Bytes = Box<dyn Read + Send>;

/// An input's text, with lines that end in a line feed.
pub(crate) struct Unpacked {
    pub text: Bytes,
    /// The text is the input's own bytes.
    pub verbatim: bool,
    pub is_compressed: bool,
    /// What the decoders hold.
    pub memory: usize,
}

pub(crate) fn unpack(input: impl Read + Send + 'static) -> io::Result<Unpacked> {
    let (mut start, mut text) = sniff(Box::new(input))?;
    let mut memory = 0;
    for layer in 0.. {
        let is_gzip = start.starts_with(b"\x1f\x8b");
        if !is_gzip && !matches!(start[..], [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) {
            break;
        }
        if layer == MOST_LAYERS {
            return Err(io::Error::other("it is compressed more than twice over"));
        }
        let packed = BufReader::with_capacity(PACKED_BUFFER, text);
        memory += DECODER_MEMORY;
        (start, text) = if is_gzip {
            sniff(Box::new(Members(Some(GzDecoder::new(packed)))))?
        } else {
            let window_log = zstd_window_log(&start);
            let mut decoder = zstd::Decoder::with_buffer(packed)?;
            decoder.window_log_max(window_log)?;
            memory += 1 << window_log;
            sniff(Box::new(decoder))?
        };
    }
    let is_compressed = memory > 0;
    if let Some(what) = refused(&start) {
        return Err(io::Error::other(format!("it is {what}; only text is read, plain or in gzip or zstd")));
    }
    if let Some(encoding) = utf16(&start) {
        memory += DECODER_MEMORY;
        let input = BufReader::with_capacity(PACKED_BUFFER, text);
        let decoder = Some(encoding.new_decoder_with_bom_removal());
        (start, text) = sniff(Box::new(Utf16 { input, decoder, decoded: Cursor::default() }))?;
    }
    let ends_lines_with_returns = !start.contains(&b'\n') && memchr::memchr_iter(b'\r', &start).count() > 1;
    if ends_lines_with_returns {
        text = Box::new(Returns(text));
    }
    Ok(Unpacked { text, verbatim: memory == 0 && !ends_lines_with_returns, is_compressed, memory })
}

/// The first bytes, and a reader that still gives them. It waits for no more than a magic number or a line.
fn sniff(mut input: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut start = vec![0; SNIFF_SIZE];
    let mut filled = 0;
    while filled < 6 && !start[..filled].contains(&b'\n') {
        match input.read(&mut start[filled..]) {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    start.truncate(filled);
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

fn refused(start: &[u8]) -> Option<&'static str> {
    if start.starts_with(b"BZh") && start.get(4..10) == Some(b"1AY&SY") {
        return Some("compressed with bzip2");
    }
    // An archive opens with a name that is padded to 100 bytes.
    let has_name = || start[99] == 0 && !start[..99].contains(&b'\n');
    if start.get(257..263).is_some_and(|magic| magic == b"ustar\0" || magic == b"ustar ") && has_name() {
        return Some("a tar archive");
    }
    REFUSED.iter().find(|(magic, _)| start.starts_with(magic)).map(|&(_, what)| what)
}

/// The window that the first frame asks for, or the usual one if that is larger.
fn zstd_window_log(start: &[u8]) -> u32 {
    const SINGLE_SEGMENT: u8 = 0x20;
    let asked = match *start {
        [0x28, _, _, _, flags, window, ..] if flags & SINGLE_SEGMENT == 0 => {
            10 + u32::from(window >> 3) + u32::from(window & 7 != 0)
        }
        _ => zstd::zstd_safe::get_frame_content_size(start).ok().flatten().map_or(0, |size| 64 - size.leading_zeros()),
    };
    asked.clamp(USUAL_WINDOW_LOG, LARGEST_WINDOW_LOG)
}

fn utf16(start: &[u8]) -> Option<&'static Encoding> {
    match *start {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0, 1..=0x7f, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f, 0, 1..=0x7f, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Every member of a gzip file. Unlike flate2's own reader it allows NULs after a member, as `gzip` does.
struct Members(Option<GzDecoder<BufReader<Bytes>>>);

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let read = member.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            let rest = member.get_mut().fill_buf()?;
            match (rest.len(), crate::chunk::leading_nuls(rest)) {
                (0, _) => self.0 = None,
                (_, 0) => self.0 = self.0.take().map(|ended| GzDecoder::new(ended.into_inner())),
                (_, padding) => member.get_mut().consume(padding),
            }
        }
        Ok(0)
    }
}

struct Utf16 {
    input: BufReader<Bytes>,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
    decoded: Cursor<Vec<u8>>,
}

impl Read for Utf16 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() {
            let Some(decoder) = &mut self.decoder else { break };
            let encoded = self.input.fill_buf()?;
            let is_last = encoded.is_empty();
            let decoded = self.decoded.get_mut();
            decoded.resize(PACKED_BUFFER, 0);
            let (_, used, written, _) = decoder.decode_to_utf8(encoded, decoded, is_last);
            decoded.truncate(written);
            self.decoded.set_position(0);
            self.input.consume(used);
            if is_last {
                self.decoder = None;
            }
        }
        self.decoded.read(buffer)
    }
}

/// Text whose lines end in a carriage return alone, as Excel writes it on a Mac.
struct Returns(Bytes);

impl Read for Returns {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        buffer[..read].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_not_taken_for_an_archive() {
        let header = |name: &str| format!("{name:\0<257}ustar\0");
        assert_eq!(refused(header("a.log").as_bytes()), Some("a tar archive"));
        assert_eq!(refused(header("\na.log").as_bytes()), None);
    }
}
