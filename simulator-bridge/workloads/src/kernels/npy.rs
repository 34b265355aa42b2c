//! NumPy's `.npy` files of plain numbers, read flat and in the order of C.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use cohesim_ptx::Type;

const MAGIC: &[u8; 6] = b"\x93NUMPY";
const MOST_HEADER_BYTES: u64 = 1 << 16;

/// A file whose header has been read.
pub(super) struct Npy {
    pub ty: Type,
    pub count: u64,
    is_big_endian: bool,
    file: File,
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// The type, the byte order and the number of elements that a header gives.
fn parse_header(header: &str) -> Result<(Type, bool, u64), &'static str> {
    const DAMAGED: &str = "its header is damaged";
    let after = |key| {
        header
            .split_once(key)
            .map(|it| it.1.trim_start_matches(['\'', '"', ':', ' ']))
            .ok_or(DAMAGED)
    };
    let description = after("descr")?
        .split(['\'', '"'])
        .next()
        .unwrap_or_default();
    let ty = match description.as_bytes() {
        [_, b'b', b'1'] => Type::named("u8"),
        [_, kind @ (b'u' | b'i' | b'f'), size @ b'1'..=b'8'] => {
            let kind = if *kind == b'i' {
                's'
            } else {
                char::from(*kind)
            };
            Type::named(&format!("{kind}{}", 8 * (size - b'0')))
        }
        _ => None,
    };
    let ty = ty.ok_or("its elements are not plain integers or floating-point numbers")?;
    let shape = after("shape")?
        .strip_prefix('(')
        .and_then(|it| it.split_once(')'))
        .ok_or(DAMAGED)?
        .0;
    let lengths = shape
        .split(',')
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .map(str::parse);
    let lengths: Vec<u64> = lengths.collect::<Result<_, _>>().map_err(|_| DAMAGED)?;
    if after("fortran_order")?.starts_with("True")
        && lengths.iter().filter(|&&it| it > 1).count() > 1
    {
        return Err("it is in Fortran's order; save `numpy.ascontiguousarray` of it");
    }
    let count = lengths
        .iter()
        .try_fold(1u64, |count, &length| count.checked_mul(length));
    Ok((ty, description.starts_with('>'), count.ok_or(DAMAGED)?))
}

impl Npy {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut start, mut length) = (File::open(path)?, [0; 8], [0; 8]);
        if file.read_exact(&mut start).is_err() || !start.starts_with(MAGIC) {
            return Err(invalid("it is not an .npy file"));
        }
        let length_bytes = if start[6] == 1 { 2 } else { 4 };
        file.read_exact(&mut length[..length_bytes])?;
        let (length, mut header) = (u64::from_le_bytes(length), String::new());
        (&file)
            .take(length.min(MOST_HEADER_BYTES))
            .read_to_string(&mut header)?;
        let (ty, is_big_endian, count) = parse_header(&header).map_err(invalid)?;
        let expected = u128::from(count) * u128::from(ty.bytes())
            + u128::from(8 + length_bytes as u64 + length);
        if length > MOST_HEADER_BYTES || u128::from(file.metadata()?.len()) != expected {
            return Err(invalid(
                "its length is not the one that its header gives, so it may be cut",
            ));
        }
        Ok(Self {
            ty,
            count,
            is_big_endian,
            file,
        })
    }

    /// The elements, in little-endian order.
    pub fn read(mut self) -> io::Result<Vec<u8>> {
        let size = self.ty.bytes() as usize;
        let mut bytes = vec![0; self.count as usize * size];
        self.file.read_exact(&mut bytes)?;
        if self.is_big_endian {
            bytes.chunks_mut(size).for_each(<[u8]>::reverse);
        }
        Ok(bytes)
    }
}

/// Saves a flat array. The file gets its name only once it is complete.
pub(super) fn save(path: &Path, ty: Type, bytes: &[u8]) -> io::Result<()> {
    // NumPy has no `bf16`, so that is saved as its bits.
    let kind = match ty {
        _ if ty.is_float() && Some(ty) != Type::named("bf16") => 'f',
        _ if ty.is_signed() => 'i',
        _ => 'u',
    };
    let (size, count) = (ty.bytes(), bytes.len() / ty.bytes() as usize);
    let header =
        format!("{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': ({count},), }}");
    // The data begins at byte 128, as in NumPy's own files.
    let header = format!("{header:117}\n");
    let folder = path
        .parent()
        .filter(|it| !it.as_os_str().is_empty())
        .unwrap_or(".".as_ref());
    let mut file = tempfile::Builder::new().make_in(folder, |it| File::create_new(it))?;
    for part in [
        MAGIC,
        &[1, 0, header.len() as u8, 0][..],
        header.as_bytes(),
        bytes,
    ] {
        file.write_all(part)?;
    }
    file.persist(path).map(drop).map_err(|it| it.error)
}
