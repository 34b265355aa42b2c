//! The outer layer of a trace: compressed frames, each with a checksum that covers all before it.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use lz4_flex::block;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Error;

const MAGIC: &[u8; 16] = b"\x89cohesim trace\r\n";
const VERSION: u32 = 1;
/// The most bytes in a frame, packed or not.
const LARGEST: usize = 16 << 20;
/// A tag, the packed length and the plain length.
const HEAD: usize = 9;

pub(super) const HEADER: u8 = b'H';
pub(super) const BUFFER: u8 = b'B';
pub(super) const BEGAN: u8 = b'K';
pub(super) const REQUESTS: u8 = b'R';
pub(super) const ENDED: u8 = b'E';
pub(super) const RUN: u8 = b'Z';

pub(super) struct Framer<W> {
    output: W,
    checksum: u64,
    frame: Vec<u8>,
}

impl<W: Write> Framer<W> {
    pub fn new(mut output: W) -> io::Result<Self> {
        output.write_all(MAGIC)?;
        output.write_all(&VERSION.to_le_bytes())?;
        Ok(Self {
            output,
            checksum: 0,
            frame: Vec::new(),
        })
    }

    pub fn put(&mut self, tag: u8, plain: &[u8]) -> io::Result<()> {
        let room = block::get_maximum_output_size(plain.len());
        if room > LARGEST {
            return Err(io::Error::other("a frame is past the limit of 16 MiB"));
        }
        let frame = &mut self.frame;
        frame.resize(frame.len().max(HEAD + room + 8), 0);
        let packed = block::compress_into(plain, &mut frame[HEAD..]).map_err(io::Error::other)?;
        frame[0] = tag;
        frame[1..5].copy_from_slice(&(packed as u32).to_le_bytes());
        frame[5..HEAD].copy_from_slice(&(plain.len() as u32).to_le_bytes());
        let end = HEAD + packed;
        self.checksum = xxh3_64_with_seed(&frame[..end], self.checksum);
        frame[end..end + 8].copy_from_slice(&self.checksum.to_le_bytes());
        self.output.write_all(&frame[..end + 8])
    }

    pub fn put_json(&mut self, tag: u8, value: &impl Serialize) -> io::Result<()> {
        self.put(tag, &serde_json::to_vec(value)?)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

pub(super) struct Frames<'a> {
    path: &'a Path,
    file: BufReader<File>,
    /// Where the present frame begins, and where the next does.
    start: u64,
    end: u64,
    pub checksum: u64,
    frame: Vec<u8>,
    plain: Vec<u8>,
}

impl<'a> Frames<'a> {
    pub fn open(path: &'a Path) -> Result<Self, Error> {
        let file = match path.metadata() {
            Ok(it) if !it.is_file() => Err(io::Error::other("a latency trace must be a file")),
            _ => File::open(path),
        };
        let mut frames = Self {
            path,
            file: BufReader::new(file.map_err(|cause| unreadable(path, cause))?),
            start: 0,
            end: 0,
            checksum: 0,
            frame: Vec::new(),
            plain: Vec::new(),
        };
        let count = frames.read_some(MAGIC.len())?;
        if count == 0 {
            return Err(frames.fault("the file is empty; `sim --trace FILE` writes a trace"));
        } else if frames.frame != MAGIC[..count] {
            return Err(frames.fault(
                "this is not a latency trace, which `sim --trace FILE` writes; \
                 give a GPU trace to `sim`, or to `compare --workloads`",
            ));
        }
        frames.start = frames.end;
        frames.read(4)?;
        match frames.number(MAGIC.len()) as u32 {
            VERSION => Ok(frames),
            version => Err(frames.fault(format!(
                "the trace has format version {version}, and this cohesim reads version {VERSION}"
            ))),
        }
    }

    /// Checks the next frame and gives its tag. A trace ends only after a [`RUN`].
    pub fn next(&mut self) -> Result<u8, Error> {
        self.frame.clear();
        self.start = self.end;
        self.read(HEAD)?;
        let longest = self.number(1).max(self.number(5));
        if longest > LARGEST {
            let cause = format!("a frame claims {longest} bytes, past the limit of 16 MiB");
            return Err(self.damage(cause));
        }
        let end = HEAD + self.number(1);
        self.read(self.number(1) + 8)?;
        self.checksum = xxh3_64_with_seed(&self.frame[..end], self.checksum);
        if self.frame[end..] != self.checksum.to_le_bytes() {
            return Err(self.damage("the frame that begins here fails its checksum"));
        }
        self.frame.truncate(end);
        Ok(self.frame[0])
    }

    /// The content of the present frame.
    pub fn plain(&mut self) -> Result<&[u8], Error> {
        self.plain.resize(self.number(5), 0);
        match block::decompress_into(&self.frame[HEAD..], &mut self.plain) {
            Ok(count) if count == self.plain.len() => Ok(&self.plain),
            _ => Err(self.damage("the frame that begins here cannot be unpacked")),
        }
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        serde_json::from_slice(self.plain()?).map_err(|cause| {
            self.fault(format!(
                "{cause}; the trace may come from a later version of cohesim"
            ))
        })
    }

    pub fn require_end(&mut self) -> Result<(), Error> {
        self.start = self.end;
        match self.read_some(1)? {
            0 => Ok(()),
            _ => Err(self.damage("more bytes follow the end of the trace")),
        }
    }

    pub fn damage(&self, cause: impl std::fmt::Display) -> Error {
        self.fault(format!(
            "{cause}; the file is corrupt, so copy or record it again"
        ))
    }

    fn fault(&self, cause: impl Into<String>) -> Error {
        Error::BadTrace {
            path: self.path.to_owned(),
            offset: self.start,
            cause: cause.into(),
        }
    }

    fn number(&self, at: usize) -> usize {
        u32::from_le_bytes(std::array::from_fn(|byte| self.frame[at + byte])) as usize
    }

    /// The frame grows only by what the file really holds.
    fn read_some(&mut self, count: usize) -> Result<usize, Error> {
        let read = (&mut self.file)
            .take(count as u64)
            .read_to_end(&mut self.frame);
        let read = read.map_err(|cause| unreadable(self.path, cause))?;
        self.end += read as u64;
        Ok(read)
    }

    fn read(&mut self, count: usize) -> Result<(), Error> {
        if self.read_some(count)? == count {
            return Ok(());
        }
        self.start = self.end;
        Err(self.fault("the file ends before its run does; it was cut, so copy or record it again"))
    }
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::Unreadable {
        path: path.to_owned(),
        cause,
    }
}
