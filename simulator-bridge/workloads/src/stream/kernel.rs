//! A kernel launch: its grid of thread blocks, and their mapping to GPUs.

use std::{fmt, sync::Arc};

use super::emitter::Emitter;
use super::target::Target;
use super::warp::{Flow, KernelCode, Warp, WarpState};

/// A grid of thread blocks. Nothing is held for a block until one of its warps is started, and
/// blocks may be started in any order.
///
/// A launch may also join kernels that run side by side, each on a GPU of its own. Its blocks are
/// then theirs, one kernel after another, and [`Kernel::on`] tells what a GPU's blocks need.
#[derive(Clone)]
pub struct Kernel {
    name: Arc<str>,
    blocks: u64,
    warps_per_block: u32,
    shared_bytes: u32,
    registers: u32,
    target: Target,
    mapping: BlockMapping,
    /// The cores that run a thread beside the grid.
    cores: Vec<u32>,
    code: Arc<KernelCode>,
    /// The kernels that this launch joins, each with its GPU, in the order of those.
    joined: Option<Arc<[(u32, Kernel)]>>,
}

/// How the workload maps thread blocks to GPUs.
#[derive(Clone, Debug)]
pub(crate) enum BlockMapping {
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
        code: impl Fn(&mut WarpState, &mut Emitter) -> Flow + Send + Sync + 'static,
    ) -> Self {
        Self::of_shared_code(name, target, (blocks, warps_per_block), Arc::new(code))
    }

    /// This part of [`Kernel::new`] is compiled once, and not for every kernel's closure.
    #[inline(never)]
    fn of_shared_code(
        name: &str,
        target: &Target,
        (blocks, warps_per_block): (u64, u32),
        code: Arc<KernelCode>,
    ) -> Self {
        Self {
            name: name.into(),
            blocks,
            warps_per_block,
            shared_bytes: 0,
            registers: 0,
            target: *target,
            mapping: BlockMapping::Contiguous,
            code,
            cores: Vec::new(),
            joined: None,
        }
    }

    /// One launch of kernels that each have a GPU to themselves.
    pub(crate) fn side_by_side(mut kernels: Vec<(u32, Self)>, target: &Target) -> Self {
        kernels.sort_by_key(|&(gpu, _)| gpu);
        let mut ends = vec![0; target.gpus as usize];
        let (mut names, mut pieces, mut blocks) = (Vec::new(), Vec::new(), 0);
        for (gpu, kernel) in &kernels {
            if !names.contains(&kernel.name()) {
                names.push(kernel.name());
            }
            pieces.push((blocks, Arc::clone(&kernel.code)));
            blocks += kernel.blocks;
            ends[*gpu as usize..].fill(blocks);
        }
        let code = move |state: &mut WarpState, out: &mut Emitter| {
            let (first, code) = &pieces[pieces.partition_point(|it| it.0 <= state.block) - 1];
            state.block -= first;
            let flow = code(state, out);
            state.block += first;
            flow
        };
        let most = |of: fn(&Self) -> u32| kernels.iter().map(|it| of(&it.1)).max().unwrap_or(0);
        let warps = most(Self::warps_per_block);
        let mut launch = Self::new(&names.join(" + "), target, blocks, warps, code)
            .with_resources(most(Self::shared_bytes), most(Self::registers))
            .mapped(BlockMapping::Pinned { ends });
        launch.joined = Some(kernels.into());
        launch
    }

    pub(crate) fn mapped(self, mapping: BlockMapping) -> Self {
        Self { mapping, ..self }
    }

    pub(crate) fn on_gpu(self, gpu: u32) -> Self {
        self.mapped(BlockMapping::Single(gpu))
    }

    /// Takes the last blocks out of the grid, and runs the first warp of each on one of these cores. Each of
    /// their accesses must lie in one line, and they must have no barrier.
    pub(crate) fn with_cores(self, cores: Vec<u32>) -> Self {
        Self {
            blocks: self.blocks - cores.len() as u64,
            cores,
            ..self
        }
    }

    pub(crate) fn named(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    /// Pads each block to at least `warps` warps.
    pub(crate) fn with_warps(mut self, warps: u32) -> Self {
        self.warps_per_block = self.warps_per_block.max(warps);
        self
    }

    /// Passes each batch of instructions through `edit`.
    pub(crate) fn edited(mut self, edit: fn(&mut Emitter, &Target)) -> Self {
        let (code, target) = (self.code, self.target);
        self.code = Arc::new(move |state, out| {
            let flow = code(state, out);
            edit(out, &target);
            flow
        });
        self
    }

    pub(crate) fn line_bytes(&self) -> u32 {
        self.target.line_bytes
    }

    /// Sets a block's shared memory and a thread's registers, which limit occupancy.
    pub(crate) fn with_resources(mut self, shared_bytes: u32, registers: u32) -> Self {
        (self.shared_bytes, self.registers) = (shared_bytes, registers);
        self
    }

    /// The kernel's name in reports. For a trace this is the user's text.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many kernels the launch has.
    pub fn kernels(&self) -> u64 {
        self.joined.as_ref().map_or(1, |it| it.len() as u64)
    }

    /// Whether the program gave each GPU kernels of its own, rather than a share of one grid.
    pub fn is_side_by_side(&self) -> bool {
        self.joined.is_some()
    }

    /// The kernel whose warps, shared memory and registers a GPU's blocks have: this one, unless
    /// it joins several. It is `None` if none of those runs on the GPU.
    pub fn on(&self, gpu: u32) -> Option<&Self> {
        let Some(joined) = &self.joined else {
            return Some(self);
        };
        let found = joined.binary_search_by_key(&gpu, |it| it.0);
        found.ok().map(|index| &joined[index].1)
    }

    /// The number of thread blocks, which are numbered from 0.
    pub fn blocks(&self) -> u64 {
        self.blocks
    }

    /// Each core of the CPU that runs a thread beside the grid, with the block whose warp 0 that thread is.
    /// Those blocks follow the grid's own.
    pub fn core_threads(&self) -> impl Iterator<Item = (u32, u64)> {
        self.cores.iter().copied().zip(self.blocks..)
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

    /// Whether the workload depends on where each block runs. If so, a scheduler must follow
    /// [`Kernel::block_of`] and [`Kernel::cu_of`]; if not, it may use any rule.
    pub fn is_pinned(&self) -> bool {
        !matches!(
            self.mapping,
            BlockMapping::Contiguous | BlockMapping::RoundRobin
        )
    }

    /// The `nth` block that the workload maps to `gpu`, if there are that many.
    pub fn block_of(&self, gpu: u32, nth: u64) -> Option<u64> {
        let (block, end) = match self.mapping {
            BlockMapping::RoundRobin => (
                nth * u64::from(self.target.gpus) + u64::from(gpu),
                self.blocks,
            ),
            _ => (self.first_block(gpu) + nth, self.first_block(gpu + 1)),
        };
        (block < end).then_some(block)
    }

    /// The GPU to which the workload maps `block`.
    pub fn gpu_of(&self, block: u64) -> u32 {
        let gpus = u64::from(self.target.gpus);
        (match &self.mapping {
            BlockMapping::Contiguous => contiguous_share(block, self.blocks, self.target.gpus),
            BlockMapping::RoundRobin => block % gpus,
            BlockMapping::Single(gpu) => u64::from(*gpu),
            BlockMapping::Pinned { ends } => ends.partition_point(|&end| end <= block) as u64,
            BlockMapping::BlockPerCu => block / u64::from(self.target.cus),
        }) as u32
    }

    /// The CU, within its GPU, on which `block` must run, if the workload names one.
    pub fn cu_of(&self, block: u64) -> Option<u32> {
        matches!(self.mapping, BlockMapping::BlockPerCu)
            .then(|| (block % u64::from(self.target.cus)) as u32)
    }

    /// Puts `warp` at the start of warp `index` of `block`, reusing its storage.
    pub fn start(&self, block: u64, index: u32, warp: &mut Warp) {
        warp.restart(&self.code, &self.target, block, index);
    }

    fn first_block(&self, gpu: u32) -> u64 {
        match &self.mapping {
            BlockMapping::Pinned { ends } => {
                gpu.checked_sub(1).map_or(0, |before| ends[before as usize])
            }
            BlockMapping::Single(only) if gpu > *only => self.blocks,
            BlockMapping::Single(_) => 0,
            BlockMapping::BlockPerCu => {
                (u64::from(gpu) * u64::from(self.target.cus)).min(self.blocks)
            }
            BlockMapping::Contiguous | BlockMapping::RoundRobin => {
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
