//! Where each page of a workload is.
//!
//! A line has one *owner* for the whole run: the module whose bank of the home keeps its state, and
//! where `local` is true. Its *site* is where that bank is reached and where its data is. Only the
//! site changes when a page moves, so to the protocol a move is just a change of latencies.

mod buffers;
mod driver;
mod replicas;
mod residency;
mod thrashing;

use cohesim_protocols::Line;
use cohesim_workloads::{Buffer, Distribution, Target};
use foldhash::HashMap;

use crate::Error;
use crate::address::{ADDRESS_BITS, Divisor, number, owned_by, owner};
use crate::system::{Placement, Residence, Spec};
use buffers::Buffers;
pub(crate) use driver::Driver;
pub(crate) use replicas::Replicas;
pub(crate) use residency::Admission;

/// A module, counted over all GPUs, or [`HOST`].
pub(crate) type Site = u32;
pub(crate) const HOST: Site = (1 << 12) - 2;

/// The system's rule for a page's owner.
pub(crate) struct Owners {
    placement: Placement,
    target: Target,
    all_modules: Divisor,
    /// In each GPU.
    modules: u32,
    /// Whether each GPU has its own copies, and so deals every page over its banks.
    copied: bool,
    pub buffers: Buffers,
    chosen: HashMap<u64, u32>,
}

impl Owners {
    /// The owner of a page that `module` is touching.
    #[inline]
    fn of(&mut self, page: u64, module: impl FnOnce() -> u32) -> u32 {
        match self.placement {
            Placement::Interleave if self.copied => {
                let in_its_gpu = (page % u64::from(self.modules)) as u32;
                one_of(self.target.gpus, page) * self.modules + in_its_gpu
            }
            Placement::Interleave => self.all_modules.divide(page).1 as u32,
            Placement::FirstTouch => *self.chosen.entry(page).or_insert_with(module),
            Placement::Split => match self.chosen.get(&page) {
                Some(&owner) => owner,
                None => {
                    let owner = self.named(page);
                    *self.chosen.entry(page).or_insert(owner)
                }
            },
        }
    }

    /// Where a page goes when no GPU has asked for it.
    fn at_launch(&self, page: u64) -> u32 {
        match self.placement {
            Placement::Interleave => self.all_modules.divide(page).1 as u32,
            _ => self.named(page),
        }
    }

    /// The module to which the workload would give a page.
    fn named(&self, page: u64) -> u32 {
        let address = page * self.target.page_bytes;
        let buffer = self.buffers.in_page(page);
        let gpu = buffer.and_then(|buffer| buffer.gpu_of(address, &self.target));
        match gpu {
            Some(gpu) => gpu * self.modules + one_of(self.modules, page),
            None => one_of(self.target.gpus * self.modules, page),
        }
    }
}

/// A choice by a hash. The low bits of a page pick its bank, so they must not pick its owner too.
fn one_of(count: u32, page: u64) -> u32 {
    let hash = page.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    ((hash * u64::from(count)) >> 32) as u32
}

pub(crate) struct Pages<'a> {
    spec: &'a Spec,
    pub owners: Owners,
    /// Whether any line's site may differ from its owner.
    pub relocates: bool,
    pub driver: Option<Box<Driver<'a>>>,
    pub replicas: Option<Replicas>,
    line_shift: u32,
    page_shift: u32,
    /// Bytes in the GPUs' DRAM and in the host's.
    allocated: [u64; 2],
}

impl<'a> Pages<'a> {
    pub fn new(spec: &'a Spec, target: Target, near_copies: bool) -> Self {
        let paging = spec
            .host
            .paging
            .filter(|_| spec.residence == Residence::Unified);
        Self {
            spec,
            owners: Owners {
                placement: spec.placement,
                target,
                all_modules: Divisor::new(spec.all_modules().into()),
                modules: spec.modules,
                copied: spec.residence == Residence::Copied,
                buffers: Buffers::new(spec.page),
                chosen: HashMap::default(),
            },
            relocates: spec.residence != Residence::Fixed || near_copies,
            driver: paging.map(|paging| Box::new(Driver::new(spec, paging))),
            replicas: (spec.residence == Residence::Copied).then(Replicas::default),
            line_shift: spec.line.ilog2(),
            page_shift: spec.page.ilog2(),
            allocated: [0; 2],
        }
    }

    pub fn allocate(&mut self, buffer: Buffer) -> Result<(), Error> {
        let spec = self.spec;
        let pinned = spec.host.memory.is_some()
            && (buffer.distribution == Distribution::Host || spec.residence == Residence::Host);
        let overflows = self.driver.as_ref().is_some_and(|driver| driver.evicts());
        let host = spec.host.memory.filter(|_| pinned || overflows);
        let (memory, capacity, key) = match host {
            Some(memory) => ("the host's memory", memory.size, "host.memory.size"),
            None => (
                "the system's DRAM",
                u64::from(spec.gpus) * spec.gpu_memory(),
                "dram.size",
            ),
        };
        let allocated = &mut self.allocated[usize::from(host.is_some())];
        *allocated = allocated.saturating_add(buffer.bytes);
        if *allocated > capacity {
            return Err(Error::Unfit(format!(
                "with buffer `{}` the workload needs {allocated} bytes, but {memory} has {capacity}; \
                 lower `size` or raise `{key}`",
                buffer.name
            )));
        }
        self.relocates |= pinned;
        self.owners.buffers.add(buffer, pinned);
        Ok(())
    }

    /// The line at `address`, which `cu` is touching.
    #[inline]
    pub fn line_at(&mut self, address: u64, cu: u32) -> Result<Line, Box<Error>> {
        if address >> ADDRESS_BITS != 0 {
            return Err(too_wide(address));
        }
        let owner = self
            .owners
            .of(address >> self.page_shift, || self.spec.module_of(cu));
        Ok(owned_by(address >> self.line_shift, owner))
    }

    #[inline]
    pub fn page_of(&self, line: Line) -> u64 {
        number(line) >> (self.page_shift - self.line_shift)
    }

    /// Whether a page is in pinned host memory.
    #[inline]
    pub fn is_pinned(&self, page: u64) -> bool {
        self.spec.residence == Residence::Host || self.owners.buffers.is_pinned(page)
    }

    /// Where `cu` finds a line's data.
    pub fn site(&self, line: Line, cu: u32) -> Site {
        let page = self.page_of(line);
        if self.is_pinned(page) {
            HOST
        } else if let Some(driver) = &self.driver {
            driver.residency.site(page)
        } else if self.replicas.is_some() && self.owners.buffers.may_be_copied(page) {
            let modules = self.spec.modules;
            cu / self.spec.cus * modules + owner(line) % modules
        } else {
            owner(line)
        }
    }

    /// A line as a user knows it, such as `0x1040 (input + 64)`.
    pub fn describe(&self, line: Line) -> String {
        let address = number(line) << self.line_shift;
        match self.owners.buffers.at(address) {
            Some(at) => format!("{address:#x} ({} + {})", at.name, address - at.address),
            None => format!("{address:#x}"),
        }
    }
}

#[cold]
fn too_wide(address: u64) -> Box<Error> {
    Box::new(Error::Unfit(format!(
        "the address {address:#x} has more than {ADDRESS_BITS} bits; clear its top bits"
    )))
}
