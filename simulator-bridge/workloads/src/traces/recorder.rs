//! An external merge sort that gathers each warp's records, in bounded memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::ops::Range;

use super::record::Record;
use super::scratch::{Scratch, ScratchWriter};
use crate::{Error, Target, emitter::Emitter};

/// How many bytes are sorted in memory at a time.
const RUN_BYTES: usize = 1 << 20;

/// Which warp a record belongs to. The numbers need not be dense.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WarpId {
    pub kernel: u32,
    pub block: u64,
    pub warp: u32,
}

/// The lanes of a warp that were seen to run, and to exit.
#[derive(Clone, Copy, Default)]
pub(super) struct Lanes {
    pub ran: u32,
    pub exited: u32,
}

impl Lanes {
    fn include(&mut self, other: Self) {
        self.ran |= other.ran;
        self.exited |= other.exited;
    }
}

/// Consecutive records of one warp.
#[derive(Clone, Copy)]
struct Segment {
    id: WarpId,
    lanes: Lanes,
    start: u32,
    length: u32,
}

const SEGMENT_HEADER: usize = 28;

impl Segment {
    fn encode(self) -> [[u8; 4]; SEGMENT_HEADER / 4] {
        let Self {
            id:
                WarpId {
                    kernel,
                    block,
                    warp,
                },
            lanes,
            length,
            ..
        } = self;
        [
            kernel,
            block as u32,
            (block >> 32) as u32,
            warp,
            lanes.ran,
            lanes.exited,
            length,
        ]
        .map(u32::to_le_bytes)
    }

    fn read(runs: &mut Scratch, offset: u64) -> io::Result<Self> {
        let mut fields = [[0; 4]; SEGMENT_HEADER / 4];
        runs.read(offset, fields.as_flattened_mut())?;
        let [kernel, low, high, warp, ran, exited, length] = fields.map(u32::from_le_bytes);
        let id = WarpId {
            kernel,
            block: u64::from(high) << 32 | u64::from(low),
            warp,
        };
        Ok(Self {
            id,
            lanes: Lanes { ran, exited },
            start: 0,
            length,
        })
    }
}

/// Takes records with the warps in any order, and each warp's in program order.
pub(super) struct Recorder {
    /// Coalesces the bytes of the next record.
    pub touched: Emitter,
    bytes: Vec<u8>,
    segments: Vec<Segment>,
    runs: ScratchWriter,
    run_bounds: Vec<Range<u64>>,
}

impl Recorder {
    pub fn new(target: &Target) -> Self {
        let mut touched = Emitter::default();
        touched.set_line_bytes(target.line_bytes);
        let (bytes, segments, runs, run_bounds) = Default::default();
        Self {
            touched,
            bytes,
            segments,
            runs,
            run_bounds,
        }
    }

    /// Adds a record to a warp, with what has been touched since the last one.
    #[inline]
    pub fn push(&mut self, id: WarpId, lanes: Lanes, record: Record) -> Result<(), Error> {
        if self.bytes.len() + self.segments.len() * size_of::<Segment>() >= RUN_BYTES {
            self.end_run().map_err(Error::Scratch)?;
        }
        let start = self.bytes.len() as u32;
        record.encode(&self.touched.requests, &mut self.bytes);
        self.touched.clear();
        let length = self.bytes.len() as u32 - start;
        match self.segments.last_mut() {
            Some(last) if last.id == id => {
                last.length += length;
                last.lanes.include(lanes);
            }
            _ => self.segments.push(Segment {
                id,
                lanes,
                start,
                length,
            }),
        }
        Ok(())
    }

    /// Sorts everything, and shows each warp to `visit` in order.
    pub fn finish(self, visit: impl FnMut(WarpId, Lanes)) -> Result<Recording, Error> {
        self.merge(visit).map_err(Error::Scratch)
    }

    fn end_run(&mut self) -> io::Result<()> {
        let start = self.runs.length;
        self.segments.sort_by_key(|segment| segment.id);
        for parts in self.segments.chunk_by(|a, b| a.id == b.id) {
            let mut whole = Segment {
                length: 0,
                ..parts[0]
            };
            for part in parts {
                whole.length += part.length;
                whole.lanes.include(part.lanes);
            }
            self.runs.append(whole.encode().as_flattened())?;
            for part in parts {
                self.runs
                    .append(&self.bytes[part.start as usize..][..part.length as usize])?;
            }
        }
        self.run_bounds.push(start..self.runs.length);
        self.segments.clear();
        self.bytes.clear();
        Ok(())
    }

    fn merge(mut self, mut visit: impl FnMut(WarpId, Lanes)) -> io::Result<Recording> {
        self.end_run()?;
        let mut runs = self.runs.finish()?;
        // Ties go to the lower offset, which is the earlier run: that keeps program order.
        let mut heads = BinaryHeap::new();
        for run in self.run_bounds.into_iter().filter(|run| !run.is_empty()) {
            heads.push(Reverse((
                Segment::read(&mut runs, run.start)?.id,
                run.start,
                run.end,
            )));
        }
        let mut index = Index::default();
        let mut lanes = Lanes::default();
        while let Some(Reverse((id, offset, end))) = heads.pop() {
            let segment = Segment::read(&mut runs, offset)?;
            let body = offset + SEGMENT_HEADER as u64;
            self.bytes.resize(segment.length as usize, 0);
            runs.read(body, &mut self.bytes)?;
            index.append(id, &self.bytes)?;
            let next = body + u64::from(segment.length);
            if next < end {
                heads.push(Reverse((Segment::read(&mut runs, next)?.id, next, end)));
            }
            lanes.include(segment.lanes);
            if heads
                .peek()
                .is_none_or(|Reverse((following, ..))| *following != id)
            {
                visit(id, std::mem::take(&mut lanes));
            }
        }
        index.finish()
    }
}

/// The blocks of one kernel in a [`Recording`].
#[derive(Clone, Debug)]
pub(super) struct Extent {
    pub kernel: u32,
    pub blocks: Range<u64>,
    /// The most warps in any of them.
    pub warps: u32,
}

/// Records in warp order. Blocks, and the warps in a block, are numbered without gaps.
pub(super) struct Recording {
    pub kernels: Vec<Extent>,
    pub tape: Tape,
}

pub(super) struct Tape {
    pub records: Scratch,
    /// Where each warp's records begin.
    warps: Scratch,
    /// Where each block's warps begin.
    blocks: Scratch,
}

impl Tape {
    /// Where a warp's records are.
    pub fn locate(&mut self, block: u64, warp: u32) -> io::Result<Range<u64>> {
        match self.blocks.bounds(block)?.nth(warp as usize) {
            Some(warp) => self.warps.bounds(warp),
            None => Ok(0..0),
        }
    }
}

/// A [`Recording`] being written.
#[derive(Default)]
struct Index {
    kernels: Vec<Extent>,
    records: ScratchWriter,
    warps: ScratchWriter,
    blocks: ScratchWriter,
    last: Option<WarpId>,
    warps_in_block: u32,
}

impl Index {
    fn append(&mut self, id: WarpId, records: &[u8]) -> io::Result<()> {
        let last = self.last.replace(id);
        if last.is_none_or(|last| last.kernel != id.kernel) {
            let first = self.blocks.length / 8;
            self.kernels.push(Extent {
                kernel: id.kernel,
                blocks: first..first,
                warps: 0,
            });
        }
        if last.is_none_or(|last| (last.kernel, last.block) != (id.kernel, id.block)) {
            self.blocks.append(&(self.warps.length / 8).to_le_bytes())?;
            self.warps_in_block = 0;
        }
        if let Some(extent) = self.kernels.last_mut().filter(|_| last != Some(id)) {
            self.warps.append(&self.records.length.to_le_bytes())?;
            self.warps_in_block += 1;
            extent.blocks.end = self.blocks.length / 8;
            extent.warps = extent.warps.max(self.warps_in_block);
        }
        self.records.append(records)
    }

    fn finish(mut self) -> io::Result<Recording> {
        self.blocks.append(&(self.warps.length / 8).to_le_bytes())?;
        self.warps.append(&self.records.length.to_le_bytes())?;
        let tape = Tape {
            records: self.records.finish()?,
            warps: self.warps.finish()?,
            blocks: self.blocks.finish()?,
        };
        Ok(Recording {
            kernels: self.kernels,
            tape,
        })
    }
}
