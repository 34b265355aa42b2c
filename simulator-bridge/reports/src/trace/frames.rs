//! The framing of a trace: LZ4-compressed frames with chained checksums, each of which covers its own
//! frame and all before it.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use lz4_flex::block;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::Error;

const MAGIC: &[u8; 16] = b"\x89cohesim trace\r\n";
/// The version that is written. Every earlier one is read too.
const VERSION: u32 = 2;
/// The most bytes in a frame, before or after compression.
const MAX_FRAME_BYTES: usize = 16 << 20;
/// A frame begins with its tag, its compressed length and the length of its payload.
const PREFIX_BYTES: usize = 9;

pub(super) const HEADER: u8 = b'H';
pub(super) const BUFFER: u8 = b'B';
pub(super) const SOURCES: u8 = b'S';
pub(super) const KERNEL_START: u8 = b'K';
pub(super) const REQUESTS: u8 = b'R';
pub(super) const WARP_SPAN: u8 = b'W';
pub(super) const KERNEL_END: u8 = b'E';
pub(super) const RUN: u8 = b'Z';

pub(super) struct FrameWriter<W> {
    output: W,
    checksum: u64,
    frame: Vec<u8>,
}

impl<W: Write> FrameWriter<W> {
    pub fn new(output: W) -> io::Result<Self> {
        Self::of_version(VERSION, output)
    }

    pub fn of_version(version: u32, mut output: W) -> io::Result<Self> {
        output.write_all(MAGIC)?;
        output.write_all(&version.to_le_bytes())?;
        Ok(Self {
            output,
            checksum: 0,
            frame: Vec::new(),
        })
    }

    pub fn write(&mut self, tag: u8, payload: &[u8]) -> io::Result<()> {
        let room = block::get_maximum_output_size(payload.len());
        if room > MAX_FRAME_BYTES {
            return Err(io::Error::other("a frame is past the limit of 16 MiB"));
        }
        let frame = &mut self.frame;
        frame.resize(frame.len().max(PREFIX_BYTES + room + 8), 0);
        let compressed =
            block::compress_into(payload, &mut frame[PREFIX_BYTES..]).map_err(io::Error::other)?;
        frame[0] = tag;
        frame[1..5].copy_from_slice(&(compressed as u32).to_le_bytes());
        frame[5..PREFIX_BYTES].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        let end = PREFIX_BYTES + compressed;
        self.checksum = xxh3_64_with_seed(&frame[..end], self.checksum);
        frame[end..end + 8].copy_from_slice(&self.checksum.to_le_bytes());
        self.output.write_all(&frame[..end + 8])
    }

    pub fn write_json(&mut self, tag: u8, value: &impl Serialize) -> io::Result<()> {
        self.write(tag, &serde_json::to_vec(value)?)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// Where a frame begins, and the checksum of the frame before it.
#[derive(Clone, Copy)]
pub(super) struct Bookmark {
    offset: u64,
    checksum: u64,
}

pub(super) struct FrameReader<'a> {
    path: &'a Path,
    file: BufReader<File>,
    /// The offsets at which the current frame and the next one begin.
    start: u64,
    end: u64,
    pub checksum: u64,
    pub version: u32,
    frame: Vec<u8>,
    payload: Vec<u8>,
}

impl<'a> FrameReader<'a> {
    pub fn open(path: &'a Path) -> Result<Self, Error> {
        let file = match path.metadata() {
            Ok(it) if !it.is_file() => Err(io::Error::other("a latency trace must be a file")),
            _ => File::open(path),
        };
        let mut frames = Self {
            path,
            file: BufReader::new(file.map_err(|cause| Error::unreadable(path, cause))?),
            start: 0,
            end: 0,
            checksum: 0,
            version: 0,
            frame: Vec::new(),
            payload: Vec::new(),
        };
        let count = frames.read_at_most(MAGIC.len())?;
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
        match frames.u32_at(MAGIC.len()) as u32 {
            version @ 1..=VERSION => Ok(Self { version, ..frames }),
            version => Err(frames.fault(format!(
                "the trace has format version {version}, and this cohesim reads up to version {VERSION}"
            ))),
        }
    }

    /// The place of the next frame.
    pub fn bookmark(&self) -> Bookmark {
        Bookmark {
            offset: self.end,
            checksum: self.checksum,
        }
    }

    /// Makes the frame at `bookmark` the next one.
    pub fn return_to(&mut self, bookmark: Bookmark) -> Result<(), Error> {
        (self.end, self.checksum) = (bookmark.offset, bookmark.checksum);
        let sought = self.file.seek(SeekFrom::Start(bookmark.offset));
        sought
            .map(drop)
            .map_err(|cause| Error::unreadable(self.path, cause))
    }

    /// Checks the next frame and gives its tag. A trace ends only after a [`RUN`].
    pub fn next(&mut self) -> Result<u8, Error> {
        self.frame.clear();
        self.start = self.end;
        self.read(PREFIX_BYTES)?;
        let longest = self.u32_at(1).max(self.u32_at(5));
        if longest > MAX_FRAME_BYTES {
            let cause = format!("a frame claims {longest} bytes, past the limit of 16 MiB");
            return Err(self.corrupt(cause));
        }
        let end = PREFIX_BYTES + self.u32_at(1);
        self.read(self.u32_at(1) + 8)?;
        self.checksum = xxh3_64_with_seed(&self.frame[..end], self.checksum);
        if self.frame[end..] != self.checksum.to_le_bytes() {
            return Err(self.corrupt("the frame that begins here fails its checksum"));
        }
        self.frame.truncate(end);
        Ok(self.frame[0])
    }

    /// Decompresses the current frame.
    pub fn payload(&mut self) -> Result<&[u8], Error> {
        self.payload.resize(self.u32_at(5), 0);
        match block::decompress_into(&self.frame[PREFIX_BYTES..], &mut self.payload) {
            Ok(count) if count == self.payload.len() => Ok(&self.payload),
            _ => Err(self.corrupt("the frame that begins here cannot be unpacked")),
        }
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        serde_json::from_slice(self.payload()?).map_err(|cause| {
            self.fault(format!(
                "{cause}; the trace may come from a later version of cohesim"
            ))
        })
    }

    pub fn require_end(&mut self) -> Result<(), Error> {
        self.start = self.end;
        match self.read_at_most(1)? {
            0 => Ok(()),
            _ => Err(self.corrupt("more bytes follow the end of the trace")),
        }
    }

    pub fn corrupt(&self, cause: impl std::fmt::Display) -> Error {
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

    fn u32_at(&self, at: usize) -> usize {
        u32::from_le_bytes(std::array::from_fn(|byte| self.frame[at + byte])) as usize
    }

    /// Appends to the frame only what the file holds, so a corrupt length cannot waste memory.
    fn read_at_most(&mut self, count: usize) -> Result<usize, Error> {
        let read = (&mut self.file)
            .take(count as u64)
            .read_to_end(&mut self.frame);
        let read = read.map_err(|cause| Error::unreadable(self.path, cause))?;
        self.end += read as u64;
        Ok(read)
    }

    fn read(&mut self, count: usize) -> Result<(), Error> {
        if self.read_at_most(count)? == count {
            return Ok(());
        }
        self.start = self.end;
        Err(self.fault("the file ends before its run does; it was cut, so copy or record it again"))
    }
}
