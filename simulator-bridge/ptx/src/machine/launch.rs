//! A launch: a program with its grid, its arguments and the machine that it runs on.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::block::Block;
use crate::cost::Pipeline;
use crate::program::{Program, Scope};

/// A named range of global memory that kernels may access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Its name in messages.
    pub name: String,
    /// Its first byte.
    pub address: u64,
    /// Its length.
    pub bytes: u64,
}

/// All that one launch of a kernel depends on.
#[derive(Clone)]
pub struct Launch {
    /// The kernel.
    pub program: Arc<Program>,
    /// The name of its PTX file, for messages.
    pub file: String,
    /// The GPU, for messages, if the grid is on one of several.
    pub gpu: Option<u32>,
    /// The blocks along each axis. None may be 0.
    pub grid: [u32; 3],
    /// The threads of a block along each axis: from 1 to 1,024 in all.
    pub block: [u32; 3],
    /// The shared memory beyond what the kernel declares.
    pub dynamic_shared_bytes: u32,
    /// The arguments, laid out as [`Program::parameters`] says.
    pub arguments: Vec<u8>,
    /// The contents of the constant bank.
    pub constants: Arc<[u8]>,
    /// The address of the module's global variables.
    pub variables: u64,
    /// The address of eight bytes on which cooperative groups synchronise the grid.
    pub workspace: u64,
    /// The global memory that exists, in order of address.
    pub extents: Arc<[Extent]>,
    /// The size of a line: a power of two from 16 to 256.
    pub line_bytes: u32,
    /// The narrowest scope that has every thread of the system.
    pub widest_scope: Scope,
    /// The CUs that the grid may run on.
    pub cus: u32,
    /// The times of each of those.
    pub pipeline: Pipeline,
    /// The length of a cycle.
    pub cycle_nanoseconds: f64,
}

impl Launch {
    /// The blocks of the grid.
    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|&it| u64::from(it)).product()
    }

    pub(super) fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    /// The warps of a block.
    pub fn warps(&self) -> u32 {
        self.threads().div_ceil(32)
    }

    pub(super) fn dynamic_shared_start(&self) -> u32 {
        match self.dynamic_shared_bytes {
            0 => self.program.shared_bytes,
            _ => self.program.shared_bytes.next_multiple_of(128),
        }
    }

    /// The shared memory of a block.
    pub fn shared_bytes(&self) -> u32 {
        self.dynamic_shared_start() + self.dynamic_shared_bytes
    }

    /// The last extent that begins at or below an address.
    pub(super) fn extent_below(&self, address: u64) -> Option<&Extent> {
        self.extents[..self.extents.partition_point(|it| it.address <= address)].last()
    }

    /// The source line of a site, if that is known, and its line in the PTX.
    pub(super) fn place(&self, site: u32) -> String {
        let site = &self.program.sites[site as usize];
        match &site.source {
            Some(source) => format!("{source} ({}:{})", self.file, site.line),
            None => format!("{}:{}", self.file, site.line),
        }
    }
}

pub(super) type SharedBlock = Arc<Mutex<Block>>;

/// A launch whose warps are running.
pub struct Running {
    pub(super) launch: Launch,
    /// The blocks of which only some warps have started, each with the number of those.
    starting: Mutex<HashMap<u64, (SharedBlock, u32)>>,
    pub(super) instructions: AtomicU64,
}

impl Running {
    /// Begins a launch. Each of its warps may then be started once.
    pub fn new(launch: Launch) -> Arc<Self> {
        let (starting, instructions) = Default::default();
        Arc::new(Self {
            launch,
            starting,
            instructions,
        })
    }

    /// The PTX instructions that its finished warps have executed.
    pub fn instructions(&self) -> u64 {
        self.instructions.load(Ordering::Relaxed)
    }

    /// The state of a block, for one of its warps.
    pub(super) fn join(&self, number: u64) -> SharedBlock {
        let mut starting = self.starting.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || (Arc::new(Mutex::new(Block::new(&self.launch))), 0);
        let (block, started) = starting.entry(number).or_insert_with(new);
        let block = Arc::clone(block);
        *started += 1;
        if *started == self.launch.warps() {
            starting.remove(&number);
        }
        block
    }
}
