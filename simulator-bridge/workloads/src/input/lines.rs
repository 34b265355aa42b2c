//! A streaming line reader for plain, xz, zstd and gzip files, with bounded memory.
//!
//! `encoding_rs_io` decodes the text, and a line ends at LF, CRLF or CR.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::line_error::LineError;
use super::zstd::{WINDOW_LIMIT_MIB, ZstdReader};
use crate::stream::Error;

/// The longest line that is read.
pub(crate) const LINE_LIMIT: usize = 1 << 20;
/// What the compressors that are known here add to a file's name.
pub(crate) const COMPRESSED: [&str; 4] = [".xz", ".zst", ".zstd", ".gz"];
const CHUNK: usize = 128 << 10;

pub(crate) struct Lines {
    path: PathBuf,
    stop: Arc<AtomicBool>,
    source: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    current: Range<usize>,
    number: u64,
    exhausted: bool,
    after_carriage_return: bool,
}

impl Lines {
    pub fn open(path: &Path, stop: &Arc<AtomicBool>) -> Result<Self, Error> {
        let unreadable = |cause| Error::Unreadable {
            path: path.to_owned(),
            cause,
        };
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        let bytes: Box<dyn Read + Send> =
            match file.fill_buf().map_err(unreadable)? {
                [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(
                    lzma_rust2::XzReader::new_mem_limit(file, true, WINDOW_LIMIT_MIB << 10),
                ),
                // A frame of zstd, or a skippable one, such as `pzstd` begins with.
                [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                    Box::new(ZstdReader::new(file))
                }
                [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
                _ => Box::new(file),
            };
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        Ok(Self::new(path.to_owned(), Arc::clone(stop), Box::new(text)))
    }

    /// A reader of other text that stands for the same file.
    pub fn with_text(self, text: Box<dyn Read + Send>) -> Self {
        Self::new(self.path, self.stop, text)
    }

    fn new(path: PathBuf, stop: Arc<AtomicBool>, source: Box<dyn Read + Send>) -> Self {
        Self {
            path,
            stop,
            source,
            buffer: vec![0; CHUNK],
            unread: 0..0,
            current: 0..0,
            number: 0,
            exhausted: false,
            after_carriage_return: false,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The start of the text, before any line is read.
    pub fn peek(&mut self) -> Result<&[u8], Error> {
        while !self.exhausted && self.unread.len() < CHUNK {
            self.fill()?;
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    /// Gives `take` all the bytes that have not been read, in pieces and without regard to lines.
    pub fn drain(&mut self, take: &mut dyn FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
        loop {
            take(&self.buffer[self.unread.clone()])?;
            self.unread.start = self.unread.end;
            if self.exhausted {
                return Ok(());
            }
            self.fill()?;
        }
    }

    /// Moves to the next line that is not blank, if there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Error> {
        let mut searched = 0;
        loop {
            let Range { start, end } = self.unread;
            let stop = match memchr::memchr2(b'\n', b'\r', &self.buffer[start + searched..end]) {
                Some(offset) => start + searched + offset,
                None if !self.exhausted => {
                    searched = end - start;
                    self.fill()?;
                    continue;
                }
                None if start == end => return Ok(false),
                None => end,
            };
            searched = 0;
            let terminator = self.buffer[stop..end].first().copied();
            let ends_pair =
                self.after_carriage_return && stop == start && terminator == Some(b'\n');
            self.after_carriage_return = terminator == Some(b'\r');
            self.number += u64::from(!ends_pair);
            self.current = start..stop;
            self.unread.start = end.min(stop + 1);
            if !self.line().is_empty() {
                return Ok(true);
            }
        }
    }

    /// The current line, without the blanks around it.
    #[inline]
    pub fn line(&self) -> &[u8] {
        self.untrimmed().trim_ascii()
    }

    #[inline]
    pub fn untrimmed(&self) -> &[u8] {
        &self.buffer[self.current.clone()]
    }

    /// Whether the file ends in the current line, with no line end.
    pub fn is_unterminated(&self) -> bool {
        self.exhausted && self.current.end == self.unread.end
    }

    /// An error at the current line, with a likely fix.
    #[cold]
    pub fn error(&self, cause: impl Into<String>, fix: impl Into<String>) -> Error {
        self.located(LineError::new(cause, fix))
    }

    /// An error at the current line of a file that a tool wrote.
    #[cold]
    pub fn damaged(&self, cause: impl Into<String>) -> Error {
        self.located(LineError::damaged(cause))
    }

    #[cold]
    pub fn expected(&self, what: &str, found: &[u8]) -> Error {
        self.located(LineError::expected(what, found))
    }

    /// Attaches the file and the current line to an error.
    #[cold]
    pub fn located(&self, error: LineError) -> Error {
        let line = self.line();
        let is_text = line.iter().all(|it| matches!(it, b' '..=b'~' | b'\t'));
        let is_cut = self.is_unterminated() && !line.is_empty();
        let (cause, fix) = error.into_text(is_text && !is_cut);
        Error::BadTrace {
            path: self.path.clone(),
            line: self.number.max(1),
            cause,
            fix,
        }
    }

    fn fill(&mut self) -> Result<(), Error> {
        if self.stop.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
        }
        self.unread = 0..self.unread.len();
        self.current = 0..0;
        if self.unread.end > LINE_LIMIT {
            let cause = format!(
                "the line is longer than the limit of {} MiB",
                LINE_LIMIT >> 20
            );
            return Err(self.error_ahead(LineError::new(cause, "check that this is a text trace")));
        } else if self.unread.end == self.buffer.len() {
            self.buffer
                .resize((2 * self.buffer.len()).min(LINE_LIMIT + 1), 0);
        }
        match self.source.read(&mut self.buffer[self.unread.end..]) {
            Ok(0) => self.exhausted = true,
            Ok(count) => self.unread.end += count,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(self.unreadable(cause)),
        }
        Ok(())
    }

    /// The error for bytes that cannot be read or decompressed.
    #[cold]
    pub fn unreadable(&mut self, cause: io::Error) -> Error {
        self.error_ahead(match cause.kind() {
            io::ErrorKind::OutOfMemory => LineError::new(
                format!("decompression needs more than the limit of {WINDOW_LIMIT_MIB} MiB"),
                "decompress the file, or compress it again with a smaller dictionary or window",
            ),
            io::ErrorKind::Unsupported => LineError::unknown(format!("cannot decompress: {cause}")),
            _ => LineError::damaged(format!("cannot read or decompress any further: {cause}")),
        })
    }

    /// Attaches to an error the line at which reading has stopped.
    fn error_ahead(&mut self, error: LineError) -> Error {
        let unread = &self.buffer[self.unread.clone()];
        self.number += 1 + memchr::memchr_iter(b'\n', unread).count() as u64;
        self.located(error)
    }
}

/// Attaches the file and the current line to the error of a result.
pub(crate) trait AtLine<T> {
    fn at_line(self, lines: &Lines) -> Result<T, Error>;
}

impl<T> AtLine<T> for Result<T, LineError> {
    #[inline]
    fn at_line(self, lines: &Lines) -> Result<T, Error> {
        self.map_err(|error| lines.located(error))
    }
}

/// The lines in what [`Lines::peek`] gave that are not blank, without the blanks around them.
pub(crate) fn peeked_lines(start: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let lines = start.split(|byte| matches!(byte, b'\n' | b'\r'));
    lines.map(<[u8]>::trim_ascii).filter(|it| !it.is_empty())
}

/// Whether the file's name ends in one of these extensions, before that of any compressor.
pub(crate) fn has_extension(path: &Path, among: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_lowercase();
    let last = without_compression(&name).rsplit_once('.');
    last.is_some_and(|(_, extension)| among.contains(&extension))
}

/// A file's name without the extensions of compressors.
pub(crate) fn without_compression(mut name: &str) -> &str {
    while let Some(stem) = COMPRESSED.iter().find_map(|it| name.strip_suffix(it)) {
        name = stem;
    }
    name
}
