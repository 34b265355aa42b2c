//! Reading zstd frames as streams, with bounded memory.

use std::io::{self, BufRead, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, Dictionary, FrameDecoder};

/// The most memory that a compressed stream may ask for. `xz -9` needs 65 MiB, and `zstd --long` 128.
pub(super) const WINDOW_LIMIT_MIB: u32 = 256;

const DICTIONARY_MAGIC: [u8; 4] = [0x37, 0xa4, 0x30, 0xec];
/// What makes a dictionary of bare content into a full one, which is all that the decoder takes:
/// the magic number, an id, the smallest valid entropy tables, and the format's default offsets.
const BARE_DICTIONARY_HEADER: &[u8] =
    b"\x37\xa4\x30\xec\x01\0\0\0\x80\x10\xf0\x03\xf0\x03\xf0\x03\x01\0\0\0\x04\0\0\0\x08\0\0\0";

/// A decoder of one frame after another, which the caller feeds.
pub(crate) struct Frames {
    decoder: FrameDecoder,
    dictionary: Option<u32>,
    /// How many bytes the present frame has given.
    given: u64,
}

impl Frames {
    /// A decoder of frames that were compressed with this dictionary, unless it is empty.
    pub fn new(dictionary: &[u8]) -> io::Result<Self> {
        let mut frames = Self::default();
        let decoded = match dictionary {
            [] => return Ok(frames),
            full if full.starts_with(&DICTIONARY_MAGIC) => Dictionary::decode_dict(full),
            bare => Dictionary::decode_dict(&[BARE_DICTIONARY_HEADER, bare].concat()),
        };
        let decoded = decoded.map_err(|_| invalid("the zstd dictionary is invalid"))?;
        frames.dictionary = Some(decoded.id);
        frames.decoder.add_dict(decoded).map_err(io_error)?;
        Ok(frames)
    }

    /// Reads a frame's header, and tells whether content follows. A skippable frame is read whole.
    pub fn begin(&mut self, source: &mut dyn Read) -> io::Result<bool> {
        match self.decoder.reset(&mut *source) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                let skipped = io::copy(&mut source.take(length.into()), &mut io::sink())?;
                return match skipped == u64::from(length) {
                    true => Ok(false),
                    false => Err(invalid("a skippable zstd frame breaks off")),
                };
            }
            header => header.map_err(io_error)?,
        }
        // A frame need not name its dictionary.
        if let Some(id) = self.dictionary {
            self.decoder.force_dict(id).map_err(io_error)?;
        }
        self.given = 0;
        Ok(true)
    }

    /// Gives more of the frame that has begun, or 0 bytes once it has ended and passed its checks.
    pub fn read(&mut self, source: &mut dyn Read, out: &mut [u8]) -> io::Result<usize> {
        let decoder = &mut self.decoder;
        while decoder.can_collect() == 0 && !decoder.is_finished() {
            let one_block = BlockDecodingStrategy::UptoBlocks(1);
            decoder
                .decode_blocks(&mut *source, one_block)
                .map_err(io_error)?;
        }
        if decoder.can_collect() > 0 {
            let count = decoder.read(out)?;
            self.given += count as u64;
            return Ok(count);
        }
        // A frame may leave out its checksum and its length, which then reads as 0.
        let checksum = decoder.get_checksum_from_data();
        if checksum.is_some() && checksum != decoder.get_calculated_checksum() {
            Err(invalid("a zstd frame fails its checksum"))
        } else if ![0, self.given].contains(&decoder.content_size()) {
            Err(invalid("a zstd frame is not of the length that it states"))
        } else {
            Ok(0)
        }
    }
}

impl Default for Frames {
    fn default() -> Self {
        let mut decoder = FrameDecoder::new();
        decoder.set_max_window_size(u64::from(WINDOW_LIMIT_MIB) << 20);
        Self {
            decoder,
            dictionary: None,
            given: 0,
        }
    }
}

/// The content of a zstd file, which may have any number of frames.
pub(super) struct ZstdReader<R> {
    source: R,
    frames: Frames,
    is_in_frame: bool,
}

impl<R> ZstdReader<R> {
    pub fn new(source: R) -> Self {
        Self {
            source,
            frames: Frames::default(),
            is_in_frame: false,
        }
    }
}

impl<R: BufRead> Read for ZstdReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !out.is_empty() {
            if self.is_in_frame {
                match self.frames.read(&mut self.source, out)? {
                    0 => self.is_in_frame = false,
                    count => return Ok(count),
                }
            } else if self.source.fill_buf()?.is_empty() {
                break;
            } else {
                self.is_in_frame = self.frames.begin(&mut self.source)?;
            }
        }
        Ok(0)
    }
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

fn io_error(error: FrameDecoderError) -> io::Error {
    match error {
        FrameDecoderError::WindowSizeTooBig { .. } => io::ErrorKind::OutOfMemory.into(),
        FrameDecoderError::DictNotProvided { .. } => io::Error::new(
            io::ErrorKind::Unsupported,
            "a zstd frame needs a dictionary that the file does not have",
        ),
        _ => invalid("a zstd frame is invalid or breaks off"),
    }
}
