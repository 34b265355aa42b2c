//! Accel-Sim's `.tracez` container, unpacked as the text of a grouped kernel file.
//!
//! The layout is that of Accel-Sim's `tracez_format.h`, with little-endian numbers:
//!
//! 1. The header's text and a NUL; the sizes of the zstd dictionary and of a chunk; the dictionary.
//! 2. For each warp, its counts of instructions and chunks. Each chunk is a length and a zstd frame.
//! 3. The index: the number of blocks, and for each its ids and the counts and offset of each warp.
//! 4. The offset of the index.
//!
//! The text has the lines that Accel-Sim's `traceDsm` writes, so an error's line can be looked up.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::ops::Range;

use crate::input::{Frames, Lines, peeked_lines};
use crate::stream::Error;
use crate::traces::recording::{Scratch, ScratchWriter};

/// Accel-Sim trains dictionaries of at most 64 KiB.
const DICTIONARY_LIMIT: u32 = 16 << 20;

/// The lines of a kernel file, whether it is text or a container.
pub(super) fn unpack(mut lines: Lines) -> Result<Lines, Error> {
    let Some(header) = header_of(lines.peek()?).map(<[u8]>::to_vec) else {
        return Ok(lines);
    };
    // The index comes last, and the file may be a pipe or compressed once more.
    let mut copy = ScratchWriter::default();
    lines.drain(&mut |bytes| copy.append(bytes).map_err(Error::Scratch))?;
    let length = copy.length;
    let file = copy.finish().map_err(Error::Scratch)?;
    let text = Unpacker::new(file, length, header).map_err(|cause| lines.unreadable(cause))?;
    Ok(lines.with_text(Box::new(text)))
}

/// The header's text, if `start` begins a container.
fn header_of(start: &[u8]) -> Option<&[u8]> {
    let header = &start[..memchr::memchr(0, start)?];
    let is_whole = header.ends_with(b"\n");
    (is_whole && peeked_lines(header).all(|line| matches!(line[0], b'-' | b'#'))).then_some(header)
}

/// A part of the file, which is read from its front.
struct Part<'a> {
    file: &'a mut Scratch,
    unread: &'a mut Range<u64>,
    name: &'static str,
}

impl<'a> Part<'a> {
    fn new(file: &'a mut Scratch, unread: &'a mut Range<u64>, name: &'static str) -> Self {
        Self { file, unread, name }
    }

    /// Splits off so many bytes without reading them.
    fn split_off(&mut self, bytes: u64) -> io::Result<Range<u64>> {
        let Range { start, end } = *self.unread;
        if bytes > end.saturating_sub(start) {
            return Err(invalid(format!("{} breaks off at byte {end}", self.name)));
        }
        self.unread.start += bytes;
        Ok(start..start + bytes)
    }

    fn numbers<const N: usize>(&mut self) -> io::Result<[u32; N]> {
        let mut numbers = [[0; 4]; N];
        let start = self.split_off(4 * N as u64)?.start;
        self.file.read(start, numbers.as_flattened_mut())?;
        Ok(numbers.map(u32::from_le_bytes))
    }

    fn offset(&mut self) -> io::Result<u64> {
        let [low, high] = self.numbers()?;
        Ok(u64::from(high) << 32 | u64::from(low))
    }
}

impl Read for Part<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = (self.unread.end - self.unread.start).min(out.len() as u64);
        let start = self.split_off(count)?.start;
        self.file.read(start, &mut out[..count as usize])?;
        Ok(count as usize)
    }
}

/// Walks the index, and gives the text of one chunk at a time.
struct Unpacker {
    file: Scratch,
    frames: Frames,
    /// The text that comes before any more instructions.
    text: VecDeque<u8>,
    /// The unread part of the index.
    index: Range<u64>,
    /// Where the chunks of all warps lie.
    payload: Range<u64>,
    blocks_left: u32,
    /// The warps of the present block that have not begun, or `None` between blocks.
    warps: Option<Range<u32>>,
    chunks_left: u32,
    /// The payload from the present warp's next chunk on.
    chunks: Range<u64>,
    /// The unread part of the present chunk, or `None` between chunks.
    frame: Option<Range<u64>>,
}

impl Unpacker {
    fn new(mut file: Scratch, length: u64, header: Vec<u8>) -> io::Result<Self> {
        let mut payload = header.len() as u64 + 1..length.saturating_sub(8);
        let mut front = Part::new(&mut file, &mut payload, "the .tracez file");
        let [dictionary_bytes, _instructions_in_a_chunk] = front.numbers()?;
        let start = front.split_off(dictionary_bytes.into())?.start;
        if dictionary_bytes > DICTIONARY_LIMIT {
            let cause = "the zstd dictionary is past the limit of 16 MiB";
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        }
        let mut dictionary = vec![0; dictionary_bytes as usize];
        file.read(start, &mut dictionary)?;

        let mut last = payload.end..length;
        let mut index = Part::new(&mut file, &mut last, "the .tracez file").offset()?..payload.end;
        if !payload.contains(&index.start) {
            return Err(invalid(
                "the .tracez file does not end with the offset of its index".to_owned(),
            ));
        }
        payload.end = index.start;
        let [blocks_left] = Part::new(&mut file, &mut index, "the index").numbers()?;
        Ok(Self {
            file,
            frames: Frames::new(&dictionary)?,
            text: header.into(),
            index,
            payload,
            blocks_left,
            warps: None,
            chunks_left: 0,
            chunks: 0..0,
            frame: None,
        })
    }

    fn begin_block(&mut self) -> io::Result<()> {
        let mut index = Part::new(&mut self.file, &mut self.index, "the index");
        self.text.extend(b"\n#BEGIN_TB\n\n");
        for key in ["thread block", "cluster id", "cluster cta"] {
            let [x, y, z] = index.numbers()?;
            writeln!(self.text, "{key} = {x},{y},{z}")?;
        }
        let [rank, warps] = index.numbers()?;
        (self.warps, self.blocks_left) = (Some(0..warps), self.blocks_left - 1);
        writeln!(self.text, "cluster rank = {rank}")
    }

    fn begin_warp(&mut self, warp: u32) -> io::Result<()> {
        let mut index = Part::new(&mut self.file, &mut self.index, "the index");
        let counts @ [instructions, chunks] = index.numbers()?;
        let offset = index.offset()?;
        // Each chunk's count of instructions is only for readers that seek within a warp.
        index.split_off(4 * u64::from(chunks))?;
        (self.chunks, self.chunks_left) = (offset..self.payload.end, chunks);
        let mut data = Part::new(&mut self.file, &mut self.chunks, "a warp's data");
        if !self.payload.contains(&offset) || data.numbers()? != counts {
            return Err(invalid(format!(
                "the index has a warp at byte {offset}, but that warp is not there"
            )));
        }
        writeln!(self.text, "\nwarp = {warp}\ninsts = {instructions}")
    }

    fn begin_chunk(&mut self) -> io::Result<()> {
        let mut data = Part::new(&mut self.file, &mut self.chunks, "a warp's data");
        let [length] = data.numbers()?;
        let mut frame = data.split_off(length.into())?;
        let mut source = Part::new(&mut self.file, &mut frame, "a chunk");
        self.frame = self.frames.begin(&mut source)?.then_some(frame);
        self.chunks_left -= 1;
        Ok(())
    }
}

impl Read for Unpacker {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.text.is_empty() && !out.is_empty() {
            if let Some(frame) = &mut self.frame {
                let mut source = Part::new(&mut self.file, frame, "a chunk");
                match self.frames.read(&mut source, out)? {
                    0 => expect_end(frame, "a chunk's zstd frame")?,
                    count => return Ok(count),
                }
                // A chunk's last line has no line end.
                self.text.push_back(b'\n');
                self.frame = None;
            } else if self.chunks_left > 0 {
                self.begin_chunk()?;
            } else if let Some(warp) = self.warps.as_mut().and_then(Iterator::next) {
                self.begin_warp(warp)?;
            } else if self.warps.take().is_some() {
                self.text.extend(b"\n#END_TB\n");
            } else if self.blocks_left > 0 {
                self.begin_block()?;
            } else {
                return expect_end(&self.index, "the index").map(|()| 0);
            }
        }
        self.text.read(out)
    }
}

fn expect_end(unread: &Range<u64>, name: &str) -> io::Result<()> {
    if unread.is_empty() {
        return Ok(());
    }
    let Range { start, end } = unread;
    Err(invalid(format!("{name} ends at byte {start}, not {end}")))
}

fn invalid(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
