//! Functional simulation: counting a workload's instructions and requests without timing them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use cohesim_protocols::OpKind;

use crate::stream::{Contents, Error, Instruction, Kernel, Step, Steps, Warp, fewest_lines};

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
    pub fn until(mut steps: Steps, enough: &dyn Fn(&Self) -> bool) -> Result<Self, Error> {
        let inspection = steps.take_inspection();
        let mut memory = IdealMemory {
            contents: steps.contents().unwrap_or_default(),
            ..IdealMemory::default()
        };
        let census = Self::count(steps, &mut memory, enough)?;
        if let Some(inspection) = inspection.filter(|_| !enough(&census)) {
            Self::count(inspection, &mut memory, &|_| false)?;
        }
        Ok(census)
    }

    fn count(
        steps: Steps,
        memory: &mut IdealMemory,
        enough: &dyn Fn(&Self) -> bool,
    ) -> Result<Self, Error> {
        let mut census = Self::default();
        for step in steps {
            match step? {
                Step::Allocate(buffer) => census.footprint += buffer.bytes,
                Step::CopyIn(copy) => census.copied_in += copy.bytes,
                Step::Think(_) => {}
                Step::CopyOut(copy) | Step::CopyOutFor { copy, .. } => {
                    census.copied_out += copy.bytes
                }
                Step::Kernel(kernel) => census.launch(&kernel, memory, enough)?,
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
        memory: &mut IdealMemory,
        enough: &dyn Fn(&Self) -> bool,
    ) -> Result<(), Error> {
        self.kernels += kernel.kernels();
        self.blocks += kernel.blocks();
        let mut warp = Warp::default();
        let mut paused = VecDeque::new();
        let warps = |block| {
            kernel
                .on(kernel.gpu_of(block))
                .map_or(0, Kernel::warps_per_block)
        };
        let grid = (0..kernel.blocks()).map(|block| (block, warps(block)));
        for (block, warps) in grid.chain(kernel.core_threads().map(|(_, block)| (block, 1))) {
            if enough(self) {
                return Ok(());
            }
            for index in 0..warps {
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

    /// Runs a warp until it ends or may be waiting for another, and returns true for the latter.
    /// Warps that make tracked accesses or execute code must take turns, since they may spin.
    fn run(
        &mut self,
        kernel: &Kernel,
        warp: &mut Warp,
        memory: &mut IdealMemory,
    ) -> Result<bool, Error> {
        while let Some(instruction) = warp.advance()? {
            match instruction {
                Instruction::Compute(count) => self.compute += u64::from(count),
                Instruction::Execute => self.compute += u64::from(warp.work().issues),
                Instruction::Drain => {}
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
                        perform(warp, &mut memory.words);
                        return Ok(true);
                    }
                    memory.exchange(warp, kernel.line_bytes());
                }
            }
            if warp.executes() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[derive(Default)]
struct IdealMemory {
    /// The words of tracked accesses.
    words: HashMap<u64, u32>,
    /// The lines that executed code has touched, and what all held at the start.
    lines: HashMap<u64, Vec<u32>>,
    contents: Arc<Contents>,
}

impl IdealMemory {
    /// Performs the current access of a warp, if that executes code.
    fn exchange(&mut self, warp: &mut Warp, line_bytes: u32) {
        for index in 0..warp.requests().len() {
            let Some(exchange) = warp.exchange(index) else {
                return;
            };
            let line = self
                .lines
                .entry(warp.requests()[index].address)
                .or_insert_with_key(|&address| {
                    let mut line = vec![0; line_bytes as usize / 4];
                    self.contents.read(address, &mut line);
                    line
                });
            if let Some(ticket) = exchange.ticket {
                warp.deliver_line(ticket, index, line);
            }
            if let Some(change) = exchange.change {
                change.apply(line);
            }
        }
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
