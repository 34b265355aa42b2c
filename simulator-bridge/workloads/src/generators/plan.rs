//! What generators share: laying out buffers, and cutting a grid into warps.

use std::iter;
use std::sync::{Arc, atomic::AtomicBool, mpsc::Sender};

use crate::kernel::contiguous_share;
use crate::warp::{Cursor, Flow};
use crate::{Buffer, Distribution, Error, Kernel, Step, Steps, Target, Transfer, emitter::Emitter};
use crate::{Counts, Permutation};

/// Bytes in an element.
pub(crate) const WORD: u64 = 4;

/// A generated buffer, seen as 4-byte elements.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Array {
    pub address: u64,
    pub bytes: u64,
}

impl Array {
    #[inline]
    pub fn at(self, element: u64) -> u64 {
        self.address + WORD * element
    }

    pub fn part(self, first: u64, count: u64) -> Self {
        Self {
            address: self.at(first),
            bytes: WORD * count,
        }
    }

    pub fn transfer(self) -> Transfer {
        Transfer {
            address: self.address,
            bytes: self.bytes,
        }
    }

    pub fn copy_in(self) -> Step {
        Step::CopyIn(self.transfer())
    }

    pub fn copy_out(self) -> Step {
        Step::CopyOut(self.transfer())
    }
}

impl Emitter {
    /// Touches `count` consecutive elements.
    #[inline]
    pub fn elements(&mut self, array: Array, first: u64, count: u64) -> &mut Self {
        self.span(array.at(first), WORD * count)
    }

    /// Touches these elements, in any order.
    #[inline]
    pub fn each(&mut self, array: Array, elements: impl Iterator<Item = u64>) -> &mut Self {
        elements.for_each(|element| _ = self.scatter(array.at(element), WORD));
        self
    }
}

/// A host program being written: its buffers and its first and last copies.
pub(crate) struct Plan {
    pub target: Target,
    /// Once this is set, reading a file soon fails.
    pub stop: Arc<AtomicBool>,
    pub counts: Counts,
    /// Where a program that remaps its jobs says how, if anyone asks.
    pub permutations: Option<Sender<Permutation>>,
    free: u64,
    allocations: Vec<Step>,
    inputs: Vec<Step>,
    outputs: Vec<Step>,
}

impl Plan {
    pub fn new(target: &Target, stop: &Arc<AtomicBool>) -> Self {
        let (allocations, inputs, outputs) = Default::default();
        Self {
            target: *target,
            stop: Arc::clone(stop),
            counts: Counts::default(),
            permutations: None,
            free: 1 << 32,
            allocations,
            inputs,
            outputs,
        }
    }

    pub fn array(&mut self, name: &str, elements: u64, distribution: Distribution) -> Array {
        self.allocate(name, elements, distribution, false)
    }

    pub fn tracked(&mut self, name: &str, elements: u64, distribution: Distribution) -> Array {
        self.allocate(name, elements, distribution, true)
    }

    /// An array that is split over the GPUs and copied in first.
    pub fn input(&mut self, name: &str, elements: u64) -> Array {
        let array = self.array(name, elements, Distribution::Split);
        self.copy_in(array)
    }

    /// An array that is split over the GPUs and copied out last.
    pub fn output(&mut self, name: &str, elements: u64) -> Array {
        let array = self.array(name, elements, Distribution::Split);
        self.copy_out(array)
    }

    /// An input of which each GPU has its own copy.
    pub fn replicated(&mut self, name: &str, elements: u64) -> Vec<Array> {
        let copies = (0..self.target.gpus).map(|gpu| {
            let array = self.array(&format!("{name}{gpu}"), elements, Distribution::Gpu(gpu));
            self.copy_in(array)
        });
        copies.collect()
    }

    pub fn copy_in(&mut self, array: Array) -> Array {
        self.inputs.push(array.copy_in());
        array
    }

    pub fn copy_out(&mut self, array: Array) -> Array {
        self.outputs.push(array.copy_out());
        array
    }

    fn allocate(
        &mut self,
        name: &str,
        elements: u64,
        distribution: Distribution,
        tracked: bool,
    ) -> Array {
        let (address, bytes) = (self.free, WORD * elements.max(1));
        self.free += bytes.next_multiple_of(self.target.page_bytes);
        let buffer = Buffer {
            name: name.to_owned(),
            address,
            bytes,
            distribution,
            tracked,
        };
        self.allocations.push(Step::Allocate(buffer));
        Array { address, bytes }
    }

    /// A grid of `items` work-items in blocks of `block_items`.
    pub fn grid(&self, items: u64, block_items: u64) -> Grid {
        Self::grid_on(self.target, items, block_items)
    }

    /// The same, for a kernel that is made after the plan has begun to run.
    pub fn grid_on(target: Target, items: u64, block_items: u64) -> Grid {
        Grid {
            target,
            items,
            block_items,
        }
    }

    /// The whole program: buffers, inputs, these kernels, outputs.
    pub fn launch(
        self,
        kernels: impl IntoIterator<Item = Kernel, IntoIter: Send + 'static>,
    ) -> Result<Steps, Error> {
        self.run(kernels.into_iter().map(Step::Kernel))
    }

    /// The same, for a program that copies between its kernels.
    pub fn run(self, body: impl Iterator<Item = Step> + Send + 'static) -> Result<Steps, Error> {
        let steps = iter::empty().chain(self.allocations).chain(self.inputs);
        let steps = steps.chain(body).chain(self.outputs);
        Ok(Steps::new(steps.map(Ok)).counting(self.counts))
    }
}

/// Work-items, numbered block after block.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    target: Target,
    items: u64,
    block_items: u64,
}

/// The consecutive work-items of one warp.
#[derive(Clone, Copy)]
pub(crate) struct Items {
    pub first: u64,
    pub count: u64,
}

impl Items {
    /// The items as pieces of rows that are `width` long: row, first column and length.
    #[inline]
    pub fn rows(self, width: u64) -> impl Iterator<Item = (u64, u64, u64)> {
        let (mut row, mut column, mut left) = (self.first / width, self.first % width, self.count);
        iter::from_fn(move || {
            let piece = (row, column, left.min(width - column));
            (row, column, left) = (row + 1, 0, left - piece.2);
            (piece.2 > 0).then_some(piece)
        })
    }

    /// The same lanes, numbered within a block of `block_items`.
    #[inline]
    pub fn local(self, block_items: u64) -> Self {
        Self {
            first: self.first % block_items,
            ..self
        }
    }
}

impl Grid {
    pub fn blocks(&self) -> u64 {
        self.items.div_ceil(self.block_items)
    }

    /// The GPU whose launch holds `block`, and so whose copy of a replicated input it reads.
    pub fn gpu_of(&self, block: u64) -> usize {
        contiguous_share(block, self.blocks(), self.target.gpus) as usize
    }

    /// A kernel that runs `program` for each warp that has any items.
    pub fn kernel(
        self,
        name: &str,
        program: impl Fn(Items, &mut Cursor, &mut Emitter) -> Flow + Send + Sync + 'static,
    ) -> Kernel {
        let Self {
            target,
            items,
            block_items,
        } = self;
        let lanes = u64::from(target.lanes);
        let warps = block_items.div_ceil(lanes) as u32;
        Kernel::new(name, &target, self.blocks(), warps, move |cursor, out| {
            let start = cursor.block * block_items;
            let first = start + u64::from(cursor.warp) * lanes;
            match items
                .min(start + block_items)
                .saturating_sub(first)
                .min(lanes)
            {
                0 => Flow::Done,
                count => program(Items { first, count }, cursor, out),
            }
        })
    }
}
