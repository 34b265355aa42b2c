//! A builder of host programs, with a bump allocator for their buffers.

use std::sync::{Arc, atomic::AtomicBool, mpsc::Sender};

use super::array::{Array, WORD};
use super::grid::Grid;
use crate::stream::{
    Buffer, Counts, Distribution, Error, Kernel, Permutation, Step, Steps, Target,
};

/// A host program being written: its buffers and its first and last copies.
pub(crate) struct HostProgram {
    pub target: Target,
    /// Once this is set, reading a file soon fails.
    pub stop: Arc<AtomicBool>,
    pub counts: Counts,
    /// The channel on which a remapped program reports its permutations, if a caller wants them.
    pub permutations: Option<Sender<Permutation>>,
    /// The address of the next buffer.
    free: u64,
    allocations: Vec<Step>,
    inputs: Vec<Step>,
    outputs: Vec<Step>,
}

impl HostProgram {
    pub fn new(target: &Target, stop: &Arc<AtomicBool>) -> Self {
        Self {
            target: *target,
            stop: Arc::clone(stop),
            counts: Counts::default(),
            permutations: None,
            free: 1 << 32,
            allocations: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
        }
    }

    pub fn array(&mut self, name: &str, elements: u64, distribution: Distribution) -> Array {
        self.allocate(name, elements, distribution, false)
    }

    pub fn tracked(&mut self, name: &str, elements: u64, distribution: Distribution) -> Array {
        self.allocate(name, elements, distribution, true)
    }

    /// An array that is split over the GPUs.
    pub fn split(&mut self, name: &str, elements: u64) -> Array {
        self.array(name, elements, Distribution::Split)
    }

    /// A split array that is copied in before the first kernel.
    pub fn input(&mut self, name: &str, elements: u64) -> Array {
        let array = self.split(name, elements);
        self.copy_in(array)
    }

    /// A split array that is copied out after the last kernel.
    pub fn output(&mut self, name: &str, elements: u64) -> Array {
        let array = self.split(name, elements);
        self.copy_out(array)
    }

    /// A split array that is both an input and an output.
    pub fn in_out(&mut self, name: &str, elements: u64) -> Array {
        let array = self.input(name, elements);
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
        Grid::new(self.target, items, block_items)
    }

    /// Ends the program: its steps are the allocations, the inputs, these kernels and the outputs.
    pub fn launch(
        self,
        kernels: impl IntoIterator<Item = Kernel, IntoIter: Send + 'static>,
    ) -> Result<Steps, Error> {
        self.run(Box::new(kernels.into_iter().map(Step::Kernel)))
    }

    /// Like [`HostProgram::launch`], for a program that copies or computes between its kernels. The
    /// body is boxed so that the chain of iterators is compiled once, and not for every generator.
    pub fn run(self, body: Box<dyn Iterator<Item = Step> + Send>) -> Result<Steps, Error> {
        let steps = self.allocations.into_iter().chain(self.inputs);
        let steps = steps.chain(body).chain(self.outputs);
        Ok(Steps::new(steps.map(Ok)).counting(self.counts))
    }
}
