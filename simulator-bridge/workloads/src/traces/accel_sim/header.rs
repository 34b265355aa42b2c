//! The `-key = value` lines that begin a kernel file.

use crate::input::tokens::{decimal, hexadecimal, key_and_value, triple};
use crate::input::{AtLine, LineError, Lines};
use crate::stream::Error;

const BLOCK_LIMIT: u64 = 1 << 32;
const THREAD_LIMIT: u64 = 2048;
/// The length of the shared and of the local window in the generic address space.
const WINDOW_BYTES: u64 = 16 << 20;
/// The first compute capability with clusters, and the most blocks that one has.
const FIRST_WITH_CLUSTERS: u32 = 90;
const CLUSTER_LIMIT: u64 = 16;

#[derive(Default)]
pub(super) struct Header {
    pub name: String,
    pub grid: [u64; 3],
    pub blocks: u64,
    pub warps: u64,
    pub shared_bytes: u32,
    pub registers: u32,
    pub version: u64,
    /// The compute capability that the kernel was compiled for, times ten.
    capability: u32,
    pub line_numbers: bool,
    /// Where the shared and the local window begin, or 0.
    windows: [u64; 2],
}

pub(crate) fn is_header_line(line: &[u8]) -> bool {
    matches!(line, [b'-', first, ..] if first.is_ascii_alphabetic()) && line.contains(&b'=')
}

impl Header {
    /// Reads up to the first line of the body.
    pub fn read(lines: &mut Lines) -> Result<Self, Error> {
        let mut header = Self {
            name: "kernel".to_owned(),
            ..Self::default()
        };
        let mut has_body = false;
        while !has_body && lines.advance()? {
            match lines.line() {
                [b'-', entry @ ..] => header.set(entry).at_line(lines)?,
                line => has_body = line == b"#BEGIN_TB" || !line.starts_with(b"#"),
            }
        }
        for (key, count) in [("grid dim", header.blocks), ("block dim", header.warps)] {
            if count == 0 {
                return Err(lines.error(
                    format!("the header ends without `-{key} = (x,y,z)`"),
                    "check that this is a whole Accel-Sim kernel file",
                ));
            }
        }
        match has_body {
            true => Ok(header),
            false => Err(lines.damaged("the file ends after its header")),
        }
    }

    fn set(&mut self, entry: &[u8]) -> Result<(), LineError> {
        let (key, value) =
            key_and_value(entry).ok_or_else(|| LineError::expected("`key = value`", entry))?;
        let number = |text| {
            let number = decimal(text).and_then(|number| u32::try_from(number).ok());
            number.ok_or_else(|| LineError::expected("a whole number", value))
        };
        let address = || hexadecimal(value).ok_or_else(|| LineError::expected("an address", value));
        match key {
            b"kernel name" => self.name = String::from_utf8_lossy(value).into_owned(),
            b"grid dim" => (self.grid, self.blocks) = dimensions(value, "blocks", BLOCK_LIMIT)?,
            b"block dim" => self.warps = dimensions(value, "threads", THREAD_LIMIT)?.1.div_ceil(32),
            b"shmem" => self.shared_bytes = number(value)?,
            b"nregs" => self.registers = number(value)?,
            b"shmem base_addr" => self.windows[0] = address()?,
            b"local mem base_addr" => self.windows[1] = address()?,
            b"binary version" => self.capability = number(value).unwrap_or(0),
            b"enable lineinfo" => self.line_numbers = number(value)? != 0,
            b"accelsim tracer version" => {
                let whole = value.split(|&byte| byte == b'.').next().unwrap_or_default();
                self.version = number(whole)?.into();
            }
            _ => {}
        }
        Ok(())
    }

    /// The number of a block, with x running fastest.
    #[inline]
    pub fn block(&self, [x, y, z]: [u64; 3]) -> Result<u64, LineError> {
        let [width, height, depth] = self.grid;
        if x < width && y < height && z < depth {
            return Ok(x + width * (y + height * z));
        }
        Err(LineError::damaged(format!(
            "block {x},{y},{z} is outside the header's grid of ({width},{height},{depth})"
        )))
    }

    #[inline]
    pub fn warp(&self, warp: u64) -> Result<u32, LineError> {
        if warp < self.warps {
            return Ok(warp as u32);
        }
        let cause = format!(
            "there is no warp {warp} in the header's blocks of {} warps",
            self.warps
        );
        Err(LineError::damaged(cause))
    }

    /// Whether a generic address is outside the shared and the local window. In a cluster, the
    /// shared window has a part for each block, within the 4 GiB that its high word selects.
    #[inline]
    pub fn is_global(&self, address: u64, has_clusters: bool) -> bool {
        let [shared, local] = self.windows;
        let inside = |base: u64, bytes| base != 0 && address.wrapping_sub(base) < bytes;
        let is_distributed =
            has_clusters && self.capability >= FIRST_WITH_CLUSTERS && shared as u32 == 0;
        let blocks = if is_distributed { CLUSTER_LIMIT } else { 1 };
        !inside(shared, blocks * WINDOW_BYTES) && !inside(local, WINDOW_BYTES)
    }
}

fn dimensions(text: &[u8], unit: &str, limit: u64) -> Result<([u64; 3], u64), LineError> {
    let sides = triple(text).filter(|sides| !sides.contains(&0));
    let sides = sides.ok_or_else(|| LineError::expected("`(x,y,z)`, each at least 1", text))?;
    let [x, y, z] = sides;
    match sides.into_iter().try_fold(1, u64::checked_mul) {
        Some(product) if product <= limit => Ok((sides, product)),
        _ => Err(LineError::new(
            format!("({x},{y},{z}) is past the limit of {limit} {unit}"),
            "correct the header, or trace a smaller launch",
        )),
    }
}
