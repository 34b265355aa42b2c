//! Bounded reading of a text file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The characters of a line break, which is either of them or both in this order.
pub const LINE_BREAK: [char; 2] = ['\r', '\n'];

/// The text of a file of at most `limit_mib` MiB, in UTF-8 or the encoding that its byte-order mark
/// names. A larger file, or an endless one, gives [`io::ErrorKind::FileTooLarge`].
pub fn read_text(path: &Path, limit_mib: u64) -> io::Result<String> {
    let limit = limit_mib << 20;
    // Most files fit this buffer, and so take a single read.
    let mut bytes = Vec::with_capacity(4096);
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        let cause = format!("it is larger than {limit_mib} MiB, the limit for such a file");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_back(bytes: &[u8]) -> io::Result<String> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        read_text(file.path(), 1)
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding_and_is_dropped() {
        for bytes in [&b"ab"[..], b"\xef\xbb\xbfab", b"\xff\xfea\0b\0"] {
            assert_eq!(read_back(bytes).unwrap(), "ab");
        }
    }

    #[test]
    fn a_file_may_reach_the_limit_but_not_pass_it() {
        let bytes = vec![b' '; (1 << 20) + 1];
        assert_eq!(read_back(&bytes[1..]).unwrap().len(), 1 << 20);
        let error = read_back(&bytes).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::FileTooLarge);
    }
}
