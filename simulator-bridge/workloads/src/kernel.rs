//! A launch: its blocks, and where the workload would run them.

use std::{fmt, sync::Arc};

use crate::warp::{Cursor, Flow, Program};
use crate::{Target, Warp, emitter::Emitter};

/// A grid of thread blocks. Nothing is held for a block until one of its warps is started, and
/// blocks may be started in any order.
#[derive(Clone)]
pub struct Kernel {
    name: Arc<str>,
    blocks: u64,
    warps_per_block: u32,
    shared_bytes: u32,
    registers: u32,
    target: Target,
    split: Split,
    program: Arc<Program>,
}

/// The workload's own way to share blocks among GPUs.
#[derive(Clone, Debug)]
pub(crate) enum Split {
    /// An even, contiguous run for each GPU.
    Contiguous,
    /// Block `b` on GPU `b` modulo their number.
    RoundRobin,
    /// Every block must run on this GPU.
    Single(u32),
    /// GPU `g` must run the blocks from `ends[g - 1]` up to `ends[g]`.
    Pinned { ends: Vec<u64> },
    /// Block `b` must run on CU `b`, counting through each GPU in turn.
    BlockPerCu,
}

impl Kernel {
    pub(crate) fn new(
        name: &str,
        target: &Target,
        blocks: u64,
        warps_per_block: u32,
        program: impl Fn(&mut Cursor, &mut Emitter) -> Flow + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            blocks,
            warps_per_block,
            shared_bytes: 0,
            registers: 0,
            target: *target,
            split: Split::Contiguous,
            program: Arc::new(program),
        }
    }

    pub(crate) fn split(self, split: Split) -> Self {
        Self { split, ..self }
    }

    pub(crate) fn on_gpu(self, gpu: u32) -> Self {
        self.split(Split::Single(gpu))
    }

    pub(crate) fn named(self, name: &str) -> Self {
        Self {
            name: name.into(),
            ..self
        }
    }

    /// Pads each block to at least `warps` warps.
    pub(crate) fn with_warps(self, warps: u32) -> Self {
        Self {
            warps_per_block: self.warps_per_block.max(warps),
            ..self
        }
    }

    /// Passes each batch of instructions through `edit`.
    pub(crate) fn edited(
        self,
        edit: impl Fn(&mut Emitter, &Target) + Send + Sync + 'static,
    ) -> Self {
        let (program, target) = (Arc::clone(&self.program), self.target);
        let edited = move |cursor: &mut Cursor, out: &mut Emitter| {
            let flow = program(cursor, out);
            edit(out, &target);
            flow
        };
        Self {
            program: Arc::new(edited),
            ..self
        }
    }

    pub(crate) fn line_bytes(&self) -> u32 {
        self.target.line_bytes
    }

    pub(crate) fn using(self, shared_bytes: u32, registers: u32) -> Self {
        Self {
            shared_bytes,
            registers,
            ..self
        }
    }

    /// Its name in reports. For a trace this is the user's text.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many blocks it has, numbered from 0.
    pub fn blocks(&self) -> u64 {
        self.blocks
    }

    /// Warps in each block, at least one. A warp may have no instructions.
    pub fn warps_per_block(&self) -> u32 {
        self.warps_per_block
    }

    /// Shared memory that a block holds while it runs.
    pub fn shared_bytes(&self) -> u32 {
        self.shared_bytes
    }

    /// Registers that each thread holds, or 0 if that is not known.
    pub fn registers(&self) -> u32 {
        self.registers
    }

    /// Whether the place of each block is the point of the workload. If so, a scheduler must follow
    /// [`Kernel::block_of`] and [`Kernel::cu_of`]; if not, it may use any rule.
    pub fn is_pinned(&self) -> bool {
        !matches!(self.split, Split::Contiguous | Split::RoundRobin)
    }

    /// The `nth` block that the workload's own split gives to `gpu`, if it has that many.
    pub fn block_of(&self, gpu: u32, nth: u64) -> Option<u64> {
        let (block, end) = match self.split {
            Split::RoundRobin => (
                nth * u64::from(self.target.gpus) + u64::from(gpu),
                self.blocks,
            ),
            _ => (self.first_block(gpu) + nth, self.first_block(gpu + 1)),
        };
        (block < end).then_some(block)
    }

    /// The GPU to which the workload's own split gives `block`.
    pub fn gpu_of(&self, block: u64) -> u32 {
        let gpus = u64::from(self.target.gpus);
        (match &self.split {
            Split::Contiguous => contiguous_share(block, self.blocks, self.target.gpus),
            Split::RoundRobin => block % gpus,
            Split::Single(gpu) => u64::from(*gpu),
            Split::Pinned { ends } => ends.partition_point(|&end| end <= block) as u64,
            Split::BlockPerCu => block / u64::from(self.target.cus),
        }) as u32
    }

    /// The CU, within its GPU, on which `block` must run, if the workload names one.
    pub fn cu_of(&self, block: u64) -> Option<u32> {
        matches!(self.split, Split::BlockPerCu).then(|| (block % u64::from(self.target.cus)) as u32)
    }

    /// Puts `warp` at the start of warp `index` of `block`, reusing its storage.
    pub fn start(&self, block: u64, index: u32, warp: &mut Warp) {
        warp.restart(&self.program, &self.target, block, index);
    }

    fn first_block(&self, gpu: u32) -> u64 {
        match &self.split {
            Split::Pinned { ends } => gpu.checked_sub(1).map_or(0, |before| ends[before as usize]),
            Split::Single(only) => {
                if gpu > *only {
                    self.blocks
                } else {
                    0
                }
            }
            Split::BlockPerCu => (u64::from(gpu) * u64::from(self.target.cus)).min(self.blocks),
            _ => {
                (u128::from(gpu) * u128::from(self.blocks)).div_ceil(self.target.gpus.into()) as u64
            }
        }
    }
}

/// The GPU whose contiguous share of `blocks` holds `block`.
pub(crate) fn contiguous_share(block: u64, blocks: u64, gpus: u32) -> u64 {
    (u128::from(block) * u128::from(gpus) / u128::from(blocks)) as u64
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name)
            .field("blocks", &self.blocks)
            .field("warps_per_block", &self.warps_per_block)
            .finish_non_exhaustive()
    }
}
