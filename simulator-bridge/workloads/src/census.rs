//! Functional simulation: counting a workload's instructions and requests without timing them.

use std::collections::{HashMap, VecDeque};

use cohesim_protocols::OpKind;

use crate::stream::{Error, Instruction, Kernel, Step, Steps, Warp, fewest_lines};

/// What a workload does on ideal memory, where every access takes effect at once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Census {
    /// The bytes of all its buffers.
    pub footprint: u64,
    /// Bytes that the host copies in.
    pub copied_in: u64,
    /// Bytes that the host copies out.
    pub copied_out: u64,
    /// Kernels, of which one launch may have several.
    pub kernels: u64,
    /// Thread blocks.
    pub blocks: u64,
    /// Warps, idle ones included.
    pub warps: u64,
    /// Instructions that are not global accesses, fences or barriers.
    pub compute: u64,
    /// Global load instructions.
    pub loads: u64,
    /// Global store instructions.
    pub stores: u64,
    /// Global atomic instructions.
    pub atomics: u64,
    /// Fences and barriers.
    pub synchronisations: u64,
    /// Line requests.
    pub requests: u64,
    /// The line requests that perfectly coalesced accesses would make.
    pub fewest_requests: u64,
}

impl Census {
    /// Runs `steps` to their end.
    pub fn of(steps: Steps) -> Result<Self, Error> {
        Self::until(steps, &|_| false)
    }

    /// Runs `steps` until they end, or until `enough` accepts the counts so far.
    pub fn until(steps: Steps, enough: &dyn Fn(&Self) -> bool) -> Result<Self, Error> {
        let mut census = Self::default();
        let mut memory = HashMap::new();
        for step in steps {
            match step? {
                Step::Allocate(buffer) => census.footprint += buffer.bytes,
                Step::CopyIn(copy) => census.copied_in += copy.bytes,
                Step::Think(_) => {}
                Step::CopyOut(copy) | Step::CopyOutFor { copy, .. } => {
                    census.copied_out += copy.bytes
                }
                Step::Kernel(kernel) => census.launch(&kernel, &mut memory, enough)?,
            }
            if enough(&census) {
                break;
            }
        }
        Ok(census)
    }

    /// Global loads, stores and atomics.
    pub fn memory_instructions(&self) -> u64 {
        self.loads + self.stores + self.atomics
    }

    fn launch(
        &mut self,
        kernel: &Kernel,
        memory: &mut HashMap<u64, u32>,
        enough: &dyn Fn(&Self) -> bool,
    ) -> Result<(), Error> {
        self.kernels += kernel.kernels();
        self.blocks += kernel.blocks();
        let mut warp = Warp::default();
        let mut paused = VecDeque::new();
        for block in 0..kernel.blocks() {
            if enough(self) {
                return Ok(());
            }
            let own = kernel.on(kernel.gpu_of(block));
            for index in 0..own.map_or(0, Kernel::warps_per_block) {
                self.warps += 1;
                kernel.start(block, index, &mut warp);
                if self.run(kernel, &mut warp, memory)? {
                    paused.push_back(std::mem::take(&mut warp));
                }
            }
        }
        while let Some(mut warp) = paused.pop_front().filter(|_| !enough(self)) {
            if self.run(kernel, &mut warp, memory)? {
                paused.push_back(warp);
            }
        }
        Ok(())
    }

    /// Runs a warp until it ends or makes a tracked access, and returns true for the latter. Such a
    /// warp may be spinning on another's store, so the warps must take turns.
    fn run(
        &mut self,
        kernel: &Kernel,
        warp: &mut Warp,
        memory: &mut HashMap<u64, u32>,
    ) -> Result<bool, Error> {
        while let Some(instruction) = warp.advance()? {
            match instruction {
                Instruction::Compute(count) => self.compute += u64::from(count),
                Instruction::Fence { .. } | Instruction::Barrier(_) => self.synchronisations += 1,
                Instruction::Idle(_) | Instruction::Sleep(_) | Instruction::Wait { .. } => {}
                Instruction::Memory(access) => {
                    self.requests += warp.requests().len() as u64;
                    self.fewest_requests += fewest_lines(warp.requests(), kernel.line_bytes());
                    match access.kind {
                        OpKind::Load => self.loads += 1,
                        OpKind::Store => self.stores += 1,
                        OpKind::Atomic | OpKind::Fence => self.atomics += 1,
                    }
                    if access.tracked {
                        perform(warp, memory);
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }
}

/// Applies the warp's tracked access to ideal memory, and gives the warp its results.
fn perform(warp: &mut Warp, memory: &mut HashMap<u64, u32>) {
    for index in 0..warp.requests().len() {
        let request = warp.requests()[index];
        let address = request.address + 4 * u64::from(request.words.trailing_zeros());
        let word = memory.entry(address).or_default();
        warp.deliver(index, *word);
        *word = warp.update(index).apply(*word);
    }
}
