//! The steps of a host program: allocations, copies and kernel launches.

use std::sync::Arc;

use super::counts::Counts;
use super::error::Error;
use super::execution::Contents;
use super::kernel::Kernel;
use super::target::Target;

/// One action of the host. Each ends before the next begins.
#[derive(Clone, Debug)]
pub enum Step {
    /// Names a range of addresses; buffers never overlap. A trace may also touch addresses outside
    /// every buffer, and those start in GPU memory.
    Allocate(Buffer),
    /// The host supplies these bytes.
    CopyIn(Transfer),
    /// The host reads these bytes.
    CopyOut(Transfer),
    /// The host uses only some of these bytes, but a program that copies would fetch them all.
    CopyOutFor {
        /// What a program that copies fetches.
        copy: Transfer,
        /// What the host then touches.
        touched: Vec<Transfer>,
    },
    /// The host computes for this many nanoseconds, while the GPUs wait.
    Think(u64),
    /// One launch over all the GPUs that have a share of its blocks.
    Kernel(Kernel),
}

/// The steps of one run. Nothing follows an error, and the run's figures are then void.
pub struct Steps {
    steps: Box<dyn Iterator<Item = Result<Step, Error>> + Send>,
    counts: Counts,
    contents: Option<Arc<Contents>>,
    sources: Vec<String>,
    inspection: Option<Box<Steps>>,
}

impl Steps {
    pub(crate) fn new(steps: impl Iterator<Item = Result<Step, Error>> + Send + 'static) -> Self {
        Self {
            steps: Box::new(steps),
            counts: Counts::default(),
            contents: None,
            sources: Vec::new(),
            inspection: None,
        }
    }

    /// The steps of a workload that only launches kernels.
    pub(crate) fn of_kernels(kernels: impl Iterator<Item = Kernel> + Send + 'static) -> Self {
        Self::new(kernels.map(|kernel| Ok(Step::Kernel(kernel))))
    }

    /// Attaches `counts`, to which the workload adds as it runs.
    pub(crate) fn counting(self, counts: Counts) -> Self {
        Self { counts, ..self }
    }

    /// Makes these the steps of a workload whose warps execute code.
    pub(crate) fn executing(
        self,
        contents: Contents,
        sources: Vec<String>,
        inspection: Self,
    ) -> Self {
        Self {
            contents: Some(Arc::new(contents)),
            sources,
            inspection: Some(Box::new(inspection)),
            ..self
        }
    }

    /// What memory holds at the start, if the workload's warps execute code.
    pub fn contents(&self) -> Option<Arc<Contents>> {
        self.contents.clone()
    }

    /// The source lines that make the workload's accesses, as in `ring.cu:12`.
    pub fn sources(&self) -> &[String] {
        &self.sources
    }

    /// The steps that read and check the results. They must run after all the others, and they count
    /// in no figure.
    pub fn take_inspection(&mut self) -> Option<Self> {
        self.inspection.take().map(|steps| *steps)
    }

    /// The workload's own counters. Most workloads have none.
    pub fn counts(&self) -> Counts {
        self.counts.clone()
    }
}

impl Iterator for Steps {
    type Item = Result<Step, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let step = self.steps.next();
        if let Some(Err(_)) = step {
            self.steps = Box::new(std::iter::empty());
        }
        step
    }
}

/// A named range of virtual addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Buffer {
    /// The buffer's name in reports.
    pub name: String,
    /// The address of its first byte. Generated buffers share no page; a trace's buffers may.
    pub address: u64,
    /// Its length in bytes, at least one.
    pub bytes: u64,
    /// Where the workload's host program puts it.
    pub distribution: Distribution,
    /// Whether its values flow through the protocol. Every access to it is then
    /// [tracked](crate::Access::tracked), or has an [`Exchange`](crate::Exchange).
    pub tracked: bool,
}

/// Where a workload puts a buffer, on a system that leaves placement to the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// One contiguous run of pages for each GPU, with the remainder on the last.
    Split,
    /// Wholly on this GPU.
    Gpu(u32),
    /// In pinned host memory, under every placement.
    Host,
}

impl Buffer {
    /// The GPU that the distribution gives to `address`, or `None` for the host.
    pub fn gpu_of(&self, address: u64, target: &Target) -> Option<u32> {
        let offset = address.saturating_sub(self.address);
        self.distribution.gpu_of(offset, self.bytes, target)
    }
}

impl Distribution {
    /// The GPU of the byte at `offset` in a buffer of `bytes`.
    pub(crate) fn gpu_of(self, offset: u64, bytes: u64, target: &Target) -> Option<u32> {
        match self {
            Distribution::Host => None,
            Distribution::Gpu(gpu) => Some(gpu),
            Distribution::Split => {
                let last = u64::from(target.gpus - 1);
                let run = bytes.div_ceil(target.page_bytes) / (last + 1);
                let page = offset / target.page_bytes;
                Some(page.checked_div(run).map_or(last, |gpu| gpu.min(last)) as u32)
            }
        }
    }
}

/// The bytes of one copy between the host and the GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfer {
    /// The first byte, on the GPUs' side.
    pub address: u64,
    /// The length, at least one.
    pub bytes: u64,
}
