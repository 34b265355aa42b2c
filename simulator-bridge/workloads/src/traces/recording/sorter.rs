//! An external merge sort that gathers each warp's records, in bounded memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::ops::Range;

use super::index::{Recording, RecordingWriter};
use super::record::{Action, Record, WarpId};
use super::scratch::{Scratch, ScratchWriter};
use crate::stream::{Emitter, Error, Target};

/// How many bytes are sorted in memory at a time.
const RUN_BYTES: usize = 1 << 20;

/// The lanes of a warp that were seen to run, and to exit.
#[derive(Clone, Copy, Default)]
pub(crate) struct LaneMasks {
    pub ran: u32,
    pub exited: u32,
}

impl LaneMasks {
    fn include(&mut self, other: Self) {
        self.ran |= other.ran;
        self.exited |= other.exited;
    }
}

/// Consecutive records of one warp.
#[derive(Clone, Copy)]
struct Segment {
    id: WarpId,
    lanes: LaneMasks,
    start: u32,
    length: u32,
}

const SEGMENT_HEADER: usize = 28;

impl Segment {
    fn encode(self) -> [[u8; 4]; SEGMENT_HEADER / 4] {
        let Self {
            id, lanes, length, ..
        } = self;
        let (low, high) = (id.block as u32, (id.block >> 32) as u32);
        [
            id.kernel,
            low,
            high,
            id.warp,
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
        let id = WarpId::new(kernel, u64::from(high) << 32 | u64::from(low), warp);
        Ok(Self {
            id,
            lanes: LaneMasks { ran, exited },
            start: 0,
            length,
        })
    }
}

/// Takes records with the warps in any order, and each warp's in program order.
#[derive(Default)]
pub(crate) struct RecordSorter {
    /// The coalescer for the addresses of the next record.
    pub touched: Emitter,
    bytes: Vec<u8>,
    segments: Vec<Segment>,
    runs: ScratchWriter,
    run_bounds: Vec<Range<u64>>,
}

impl RecordSorter {
    pub fn new(target: &Target) -> Self {
        Self {
            touched: Emitter::new(target.line_bytes),
            ..Self::default()
        }
    }

    /// Adds a record that has no registers and no active mask.
    #[inline]
    pub fn push_action(&mut self, id: WarpId, action: Action) -> Result<(), Error> {
        self.push(id, LaneMasks::default(), Record::of(action))
    }

    /// Adds a record to a warp, with the requests that `touched` has gathered since the last one.
    #[inline]
    pub fn push(&mut self, id: WarpId, lanes: LaneMasks, record: Record) -> Result<(), Error> {
        if self.bytes.len() + self.segments.len() * size_of::<Segment>() >= RUN_BYTES {
            self.end_run().map_err(Error::Scratch)?;
        }
        let start = self.bytes.len() as u32;
        record.encode(&self.touched, &mut self.bytes);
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

    /// Merges the sorted runs, and shows each warp to `visit` in order.
    pub fn finish(self, visit: &mut dyn FnMut(WarpId, LaneMasks)) -> Result<Recording, Error> {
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

    fn merge(mut self, visit: &mut dyn FnMut(WarpId, LaneMasks)) -> io::Result<Recording> {
        self.end_run()?;
        let mut runs = self.runs.finish()?;
        // Ties go to the lower offset, which is the earlier run: that keeps program order.
        let mut heads = BinaryHeap::new();
        for run in self.run_bounds.into_iter().filter(|run| !run.is_empty()) {
            let first = Segment::read(&mut runs, run.start)?;
            heads.push(Reverse((first.id, run.start, run.end)));
        }
        let mut index = RecordingWriter::default();
        let mut lanes = LaneMasks::default();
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
            if heads.peek().is_none_or(|Reverse(next)| next.0 != id) {
                visit(id, std::mem::take(&mut lanes));
            }
        }
        index.finish()
    }
}
