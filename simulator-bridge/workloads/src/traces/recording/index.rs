//! The sorted records of a trace, with a two-level index from blocks and warps to their records.

use std::io;
use std::ops::Range;

use super::record::WarpId;
use super::scratch::{Scratch, ScratchWriter};

/// The blocks of one kernel in a [`Recording`].
#[derive(Clone, Debug)]
pub(crate) struct KernelExtent {
    pub kernel: u32,
    pub blocks: Range<u64>,
    /// The most warps in any of those blocks.
    pub warps: u32,
}

/// Records in warp order. Blocks, and the warps in a block, are numbered without gaps.
pub(crate) struct Recording {
    pub kernels: Vec<KernelExtent>,
    pub store: RecordStore,
}

/// The records, with the two tables of offsets that lead to a warp's.
pub(crate) struct RecordStore {
    pub(super) records: Scratch,
    /// Where each warp's records begin.
    warps: Scratch,
    /// Where each block's warps begin.
    blocks: Scratch,
}

impl RecordStore {
    /// The range of `records` that belongs to a warp.
    pub fn locate(&mut self, block: u64, warp: u32) -> io::Result<Range<u64>> {
        match self.blocks.bounds(block)?.nth(warp as usize) {
            Some(warp) => self.warps.bounds(warp),
            None => Ok(0..0),
        }
    }
}

/// A [`Recording`] that is being written, in warp order.
#[derive(Default)]
pub(crate) struct RecordingWriter {
    kernels: Vec<KernelExtent>,
    records: ScratchWriter,
    warps: ScratchWriter,
    blocks: ScratchWriter,
    last: Option<WarpId>,
    warps_in_block: u32,
}

impl RecordingWriter {
    pub fn append(&mut self, id: WarpId, records: &[u8]) -> io::Result<()> {
        let last = self.last.replace(id);
        if last.is_none_or(|last| last.kernel != id.kernel) {
            let first = self.blocks.length / 8;
            self.kernels.push(KernelExtent {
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

    pub fn finish(mut self) -> io::Result<Recording> {
        self.blocks.append(&(self.warps.length / 8).to_le_bytes())?;
        self.warps.append(&self.records.length.to_le_bytes())?;
        let store = RecordStore {
            records: self.records.finish()?,
            warps: self.warps.finish()?,
            blocks: self.blocks.finish()?,
        };
        Ok(Recording {
            kernels: self.kernels,
            store,
        })
    }
}
