//! Write-once storage with random reads, which moves from memory to a temporary file as it grows.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

const IN_MEMORY: usize = 128 << 10;
const PAGE: usize = 4096;
const CACHED_PAGES: usize = 64;

pub(crate) struct ScratchWriter {
    file: BufWriter<SpooledTempFile>,
    pub length: u64,
}

impl Default for ScratchWriter {
    fn default() -> Self {
        Self {
            file: BufWriter::with_capacity(32 << 10, SpooledTempFile::new(IN_MEMORY)),
            length: 0,
        }
    }
}

impl ScratchWriter {
    #[inline]
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len() as u64;
        self.file.write_all(bytes)
    }

    pub fn finish(self) -> io::Result<Scratch> {
        let pages = vec![(u64::MAX, Vec::new()); CACHED_PAGES];
        Ok(Scratch {
            file: self.file.into_inner()?,
            length: self.length,
            pages,
        })
    }
}

pub(crate) struct Scratch {
    file: SpooledTempFile,
    length: u64,
    /// A direct-mapped cache of the file, since most reads are of a few bytes near an earlier read.
    pages: Vec<(u64, Vec<u8>)>,
}

impl Scratch {
    /// Fills `out` from `offset`; all of it must have been written.
    pub fn read(&mut self, mut offset: u64, mut out: &mut [u8]) -> io::Result<()> {
        while !out.is_empty() {
            let page = self.page(offset / PAGE as u64)?;
            let rest = page.get(offset as usize % PAGE..).unwrap_or_default();
            match out.write(rest)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => offset += count as u64,
            }
        }
        Ok(())
    }

    /// The range between entries `index` and `index + 1` of a table of 64-bit offsets.
    pub fn bounds(&mut self, index: u64) -> io::Result<std::ops::Range<u64>> {
        let mut bytes = [0; 16];
        self.read(8 * index, &mut bytes)?;
        let both = u128::from_le_bytes(bytes);
        Ok(both as u64..(both >> 64) as u64)
    }

    fn page(&mut self, number: u64) -> io::Result<&[u8]> {
        let (held, bytes) = &mut self.pages[number as usize % CACHED_PAGES];
        if *held != number {
            let start = number * PAGE as u64;
            *held = u64::MAX;
            bytes.resize(
                self.length.saturating_sub(start).min(PAGE as u64) as usize,
                0,
            );
            self.file.seek(SeekFrom::Start(start))?;
            self.file.read_exact(bytes)?;
            *held = number;
        }
        Ok(bytes)
    }
}
