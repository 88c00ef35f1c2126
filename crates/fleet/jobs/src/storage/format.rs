//! The stored form of something that has parts.
//!
//! It is a tag, the format's version, the value in postcard's format, the blocks of each part, and the XXH3 hash of all
//! that. The value and each block have their length in front, and each part its number of blocks. Any later version
//! must start and end in the same way, so that it can be told from damage.

use std::io::{self, Read, Write};

use headwater_cbt::{Config, Cursor, Run, RunBuilder, RunWriter, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use crate::piece::Laden;

const TAG: [u8; 4] = *b"HWJB";
const VERSION: u32 = 1;

/// Hashes what passes through it.
struct Hashed<T>(T, Box<Xxh3>);

impl Hashed<&mut dyn Write> {
    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.1.update(bytes);
        self.0.write_all(bytes)
    }

    fn put_number(&mut self, number: usize) -> io::Result<()> {
        self.put(&u32::try_from(number).map_err(io::Error::other)?.to_le_bytes())
    }

    fn put_sized(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.put_number(bytes.len())?;
        self.put(bytes)
    }
}

impl Hashed<&mut dyn Read> {
    fn get<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => damaged("it is cut short"),
            _ => error,
        })?;
        self.1.update(&bytes);
        Ok(bytes)
    }

    /// A length is not believed: the buffer grows only with what is really there.
    fn get_sized(&mut self) -> io::Result<Vec<u8>> {
        let (length, mut bytes) = (u32::from_le_bytes(self.get()?).into(), Vec::new());
        if (&mut self.0).take(length).read_to_end(&mut bytes)? as u64 != length {
            return Err(damaged("it is cut short"));
        }
        self.1.update(&bytes);
        Ok(bytes)
    }

    fn ends_in_its_hash(&mut self) -> io::Result<bool> {
        let mut rest = Vec::new();
        while (&mut self.0).take(64 << 10).read_to_end(&mut rest)? > 0 {
            self.1.update(rest.drain(..rest.len().saturating_sub(size_of::<u64>())).as_slice());
        }
        Ok(rest == self.1.digest().to_le_bytes())
    }
}

fn damaged(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}

pub(crate) fn write(value: &mut (impl Laden + Serialize), to: &mut dyn Write) -> io::Result<()> {
    let (mut out, mut bytes) = (Hashed(to, Box::default()), Vec::new());
    out.put(&TAG)?;
    out.put(&VERSION.to_le_bytes())?;
    out.put_sized(&postcard::to_stdvec(value).map_err(io::Error::other)?)?;
    for part in value.parts() {
        out.put_number(part.run().blocks().len())?;
        for block in part.run().blocks() {
            block.read(&mut bytes).map_err(io::Error::other)?;
            out.put_sized(&bytes)?;
        }
    }
    out.put(&out.1.digest().to_le_bytes())
}

pub(crate) fn read<T: Laden + DeserializeOwned>(from: &mut dyn Read, store: &Store) -> io::Result<T> {
    let mut input = Hashed(from, Box::default());
    match (input.get()?, u32::from_le_bytes(input.get()?)) {
        (TAG, VERSION) => {}
        (TAG, other) if input.ends_in_its_hash()? => {
            let reason = format!("its format is {other}, and this release reads {VERSION}");
            return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
        }
        (TAG, _) => return Err(damaged("its checksum is wrong")),
        _ => return Err(damaged("it is not a job's file")),
    }
    let mut value: T = postcard::from_bytes(&input.get_sized()?).map_err(|_| damaged("it cannot be decoded"))?;
    for part in value.parts() {
        let mut builder = RunBuilder::new(store.clone());
        for _ in 0..u32::from_le_bytes(input.get()?) {
            builder.push_block(&input.get_sized()?).map_err(damaged)?;
        }
        if !part.fill(builder.finish()) {
            return Err(damaged("it lacks some of its records"));
        }
    }
    let digest = input.1.digest();
    if input.get()? == digest.to_le_bytes() { Ok(value) } else { Err(damaged("its checksum is wrong")) }
}

/// The stored form, as a run: compressed, within the budget, and fit to travel.
pub(crate) fn pack(value: &mut (impl Laden + Serialize), store: &Store) -> io::Result<Run> {
    let writer = RunWriter::new(Config::with_memory(Config::MIN_MEMORY), store.clone());
    let mut buffered = io::BufWriter::with_capacity(16 << 10, Records { writer, count: 0 });
    write(value, &mut buffered)?;
    buffered.into_inner().map_err(|error| error.into_error())?.writer.finish().map_err(io::Error::other)
}

pub(crate) fn unpack<T: Laden + DeserializeOwned>(run: &Run, store: &Store) -> io::Result<T> {
    read(&mut Values { cursor: run.cursor(), rest: io::Cursor::default() }, store)
}

/// Makes a record of each write.
struct Records {
    writer: RunWriter,
    count: u64,
}

impl Write for Records {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(16 << 10)];
        self.count += 1;
        self.writer.push(&self.count.to_be_bytes(), bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads a run's values, one after another.
struct Values {
    cursor: Cursor,
    rest: io::Cursor<Vec<u8>>,
}

impl Read for Values {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.rest.position() == self.rest.get_ref().len() as u64 {
            let Some((_, value)) = self.cursor.next().map_err(io::Error::other)? else { return Ok(0) };
            self.rest = io::Cursor::new(value.to_vec());
        }
        self.rest.read(buffer)
    }
}
