//! The memory that this process is using, as Linux counts it.

use std::fs::File;
use std::io::{Read, Seek};

use itertools::Itertools;

/// A process's use of memory, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct MemoryUsage {
    /// The pages that it has touched, less those of files, which the system can drop.
    pub resident: u64,
    /// Its whole address space.
    pub mapped: u64,
    /// The part of its address space that is private and writable.
    pub data: u64,
}

/// Reads the process's usage. A reading takes no file descriptor and allocates nothing, so it works
/// when either is short.
pub struct MemoryGauge(File);

impl MemoryGauge {
    /// The gauge, on a system that has one.
    pub fn open() -> Option<Self> {
        File::open("/proc/self/statm").ok().map(Self)
    }

    /// The usage now.
    pub fn read(&mut self) -> Option<MemoryUsage> {
        #[cfg(unix)]
        let page = rustix::param::page_size() as u64;
        #[cfg(not(unix))]
        let page = 4096;
        let mut line = [0; 256];
        self.0.rewind().ok()?;
        let length = self.0.read(&mut line).ok()?;
        let pages = str::from_utf8(&line[..length]).ok()?.split_whitespace();
        let mut bytes = pages.map_while(|count| Some(page * count.parse::<u64>().ok()?));
        let (mapped, resident, of_files, _code, _unused, data) = bytes.next_tuple()?;
        Some(MemoryUsage {
            resident: resident.saturating_sub(of_files),
            mapped,
            data,
        })
    }
}
