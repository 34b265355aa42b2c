//! Virtual memory: where each page is, what moving it costs, and address translation.
//!
//! A line has one *owner* for the whole run: the module whose bank of the home keeps its state, and
//! where `local` is true. Its *site* is where that bank is reached and where its data is. Only the
//! site changes when a page moves, so to the protocol a move is just a change of latencies.

mod buffers;
mod driver;
pub(crate) mod mmu;
mod placement;
mod replicas;
mod tlb;

use cohesim_protocols::Line;
use cohesim_workloads::{Buffer, Distribution, Target, Transfer};

use crate::binding::Binding;
use crate::binding::address::{ADDRESS_BITS, HOST, NO_LINE, Site, number, owned_by, owner};
use crate::config::host::Residence;
use crate::config::spec::Spec;
use crate::error::Error;
use crate::events::failure::{Failure, Fallible};
use crate::events::packet::{Packet, PacketId, Phase};
use crate::events::{Context, TlbStage, Wakeup};
use crate::stats::run::Paging;
use driver::Driver;
use driver::page_table::PageStatus;
use mmu::Mmu;
use placement::PagePlacement;
use replicas::Replicas;

pub(crate) struct VirtualMemory<'a> {
    binding: &'a Binding<'a>,
    spec: &'a Spec,
    placement: PagePlacement,
    relocates: bool,
    mmu: Option<Mmu<'a>>,
    driver: Option<Box<Driver<'a>>>,
    replicas: Option<Replicas>,
    line_shift: u32,
    page_shift: u32,
    /// The bytes allocated in the GPUs' DRAM, and in the host's memory.
    allocated: [u64; 2],
    copied_bytes: u64,
}

impl<'a> VirtualMemory<'a> {
    pub fn new(binding: &'a Binding<'a>, target: Target) -> Self {
        let (spec, residence) = (binding.spec, binding.spec.residence);
        let paging = spec.host.paging.filter(|_| residence == Residence::Unified);
        Self {
            binding,
            spec,
            placement: PagePlacement::new(spec, target),
            relocates: residence != Residence::Fixed || binding.copies_far_lines,
            mmu: spec.translation.map(|config| Mmu::new(binding, config)),
            driver: paging.map(|paging| Box::new(Driver::new(spec, paging))),
            replicas: (residence == Residence::Copied).then(Replicas::default),
            line_shift: spec.line.ilog2(),
            page_shift: spec.page.ilog2(),
            allocated: [0; 2],
            copied_bytes: 0,
        }
    }

    /// Whether any line's site may differ from its owner.
    pub fn relocates(&self) -> bool {
        self.relocates
    }

    /// The TLBs and their walkers, unless translation is free.
    pub fn mmu(&mut self) -> Option<&mut Mmu<'a>> {
        self.mmu.as_mut()
    }

    pub fn continue_tlb_miss(&mut self, id: PacketId, stage: TlbStage, context: &mut Context<'_>) {
        self.mmu()
            .expect("only a TLB begins a miss")
            .wake(id, stage, context);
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
        self.placement.buffers.add(buffer, pinned);
        Ok(())
    }

    /// The line at `address`, with its owner. Under first touch, `cu` may be deciding that owner.
    #[inline(always)]
    pub fn line_at(&mut self, address: u64, cu: u32) -> Fallible<Line> {
        if address >> ADDRESS_BITS != 0 {
            return Err(too_wide(address));
        }
        let owner = self
            .placement
            .owner_of(address >> self.page_shift, || self.spec.module_of(cu));
        Ok(owned_by(address >> self.line_shift, owner))
    }

    /// Under `split` placement, takes a page that is in no buffer for an allocation of the GPU that
    /// first uses it. That suits a program which drives each GPU by itself.
    pub fn give_unnamed_pages_to_first_users(&mut self) {
        self.placement.first_user_owns_unnamed = true;
    }

    /// Whether a page is in pinned host memory.
    fn is_pinned(&self, page: u64) -> bool {
        self.spec.residence == Residence::Host || self.placement.buffers.is_pinned(page)
    }

    /// Where `cu` finds a line's data.
    #[inline(always)]
    pub fn site(&self, line: Line, cu: u32) -> Site {
        match self.relocates {
            true => self.relocated_site(line, cu),
            false => owner(line),
        }
    }

    fn relocated_site(&self, line: Line, cu: u32) -> Site {
        let page = self.binding.page_of(line);
        if self.is_pinned(page) {
            HOST
        } else if let Some(driver) = &self.driver {
            driver.site(page)
        } else if self.replicas.is_some() && self.placement.buffers.may_be_copied(page) {
            let modules = self.spec.modules;
            self.spec.module_of(cu) / modules * modules + owner(line) % modules
        } else {
            owner(line)
        }
    }

    /// Moves whichever end of a message is at the home to the site of the message's line.
    #[cold]
    pub fn relocate_home(&self, message: &mut Packet) {
        let (binding, line, requester) = (self.binding, message.line, message.breakdown.cu.into());
        let unit = |id| &binding.topology.units()[binding.controllers[id as usize].unit as usize];
        let (from, to) = (unit(message.from), unit(message.to));
        for (end, other, node) in [
            (from, to, &mut message.at),
            (to, from, &mut message.destination),
        ] {
            if end.parent.is_none() && line != NO_LINE {
                let is_below = other.cus.contains(&requester);
                let cu = if is_below { requester } else { other.cus.start } as u32;
                let site = binding.nearest_copy(self.site(line, cu), cu);
                *node = binding.home_node(*node, line, site);
            }
        }
    }

    /// Notes a GPU's access to a page, and gives whether it may go on now. If not, the access has
    /// faulted, and will be woken to try again.
    #[cold]
    pub fn check_access(&mut self, id: PacketId, context: &mut Context<'_>) -> bool {
        let (spec, now, packet) = (self.spec, context.now(), &mut context.packets[id]);
        let (cu, gpu, page) = (
            packet.to,
            packet.to / spec.cus,
            self.binding.page_of(packet.line),
        );
        if self.is_pinned(page) {
            return true;
        }
        let op = &mut context.values.ops[packet.breakdown.op];
        if let Some(replicas) = &mut self.replicas
            && self.placement.buffers.may_be_copied(page)
        {
            replicas.note_access(page, gpu, op.class.kind.reads(), op.class.kind.writes());
        }
        let Some(driver) = &mut self.driver else {
            return true;
        };
        if packet.phase == Phase::Faulted {
            op.faulting = op
                .faulting
                .wrapping_add((now - packet.breakdown.time) as u32);
        }
        (packet.phase, packet.breakdown.time) = (Phase::Faulted, now);
        match driver.access(page, gpu, now, &self.placement) {
            PageStatus::Present => return true,
            PageStatus::Arriving(time) => context.calendar.schedule(time, Wakeup::Packet(id)),
            PageStatus::Absent => {
                if let Some(time) = driver.fault(page, spec.module_of(cu), id, now) {
                    context.calendar.schedule(time, Wakeup::FaultBatch(gpu));
                }
            }
        }
        false
    }

    /// Serves a batch of a GPU's faults, and gives the pages that have left a module.
    #[inline(never)]
    pub fn serve_faults(&mut self, gpu: u32, context: &mut Context<'_>) -> Vec<(u64, Site)> {
        if let Some(driver) = &mut self.driver {
            driver.serve_batch(gpu, &mut self.placement, context);
        }
        self.take_departed_pages()
    }

    /// The pages that have left a module since the last call, each with that module.
    pub fn take_departed_pages(&mut self) -> Vec<(u64, Site)> {
        self.driver
            .as_mut()
            .map_or_else(Vec::new, |driver| driver.take_departed())
    }

    /// The cycles that the host needs to get at some bytes: by `copy`, or under unified memory by
    /// faults on the bytes that are `touched`.
    pub fn access_from_host(&mut self, copy: Transfer, touched: &[Transfer], now: u64) -> u64 {
        let (host, buffers) = (&self.spec.host, &self.placement.buffers);
        if let Some(driver) = &mut self.driver {
            let ranges = touched.iter().map(|it| buffers.pages(it.address, it.bytes));
            ranges.fold(now, |time, pages| {
                driver.touch_on_host(pages, time, buffers)
            }) - now
        } else if host.charged && !self.is_pinned(copy.address / self.spec.page) {
            self.copied_bytes += copy.bytes;
            host.copy_latency + host.copy_cycles(copy.bytes)
        } else {
            0
        }
    }

    pub fn note_host_write(&mut self, bytes: Transfer) {
        self.placement.buffers.supply(bytes);
        if let Some(replicas) = &mut self.replicas {
            replicas.invalidate(self.placement.buffers.pages(bytes.address, bytes.bytes));
        }
    }

    /// Under unified memory, the cycles for which a launch waits for pages.
    pub fn before_launch(&mut self, now: u64) -> Option<u64> {
        Some(self.driver.as_mut()?.before_launch(now, &self.placement) - now)
    }

    /// With explicit copies, the cycles of those between GPUs that the last kernel needed.
    pub fn after_kernel(&mut self) -> Option<u64> {
        let (cycles, bytes) = self
            .replicas
            .as_mut()?
            .reconcile(self.spec, &self.placement.buffers);
        self.copied_bytes += bytes;
        Some(cycles)
    }

    pub fn copied_bytes(&self) -> u64 {
        self.copied_bytes
    }

    /// Ends paging, and gives its statistics.
    pub fn finish_paging(&mut self) -> Option<Paging> {
        Some(self.driver.take()?.finish(&self.placement.buffers))
    }

    /// A line as a user knows it, such as `0x1040 (input + 64)`.
    pub fn describe(&self, line: Line) -> String {
        let address = number(line) << self.line_shift;
        match self.placement.buffers.at(address) {
            Some(at) => format!("{address:#x} ({} + {})", at.name, address - at.address),
            None => format!("{address:#x}"),
        }
    }
}

#[cold]
fn too_wide(address: u64) -> Box<Failure> {
    Box::from(Error::Unfit(format!(
        "the address {address:#x} has more than {ADDRESS_BITS} bits; clear its top bits"
    )))
}
