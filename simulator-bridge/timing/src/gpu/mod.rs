//! The GPUs' cores at the level of warps: from a kernel's launch to the requests that reach the L1s.

mod barriers;
mod block_scheduler;
mod cores;
mod load_store_unit;
mod scoreboard;
mod waits;
pub(crate) mod warp;

use cohesim_protocols::OpKind;
use cohesim_workloads::Kernel;

use crate::binding::Binding;
use crate::binding::address::NO_LINE;
use crate::error::Error;
use crate::events::failure::Fallible;
use crate::events::packet::PacketId;
use crate::events::{Context, Wakeup};
use crate::observe::observer::Delay;
use crate::operation::{Op, OpId};
use crate::stats::breakdown::{Breakdown, Served};
use crate::stats::histogram::LatencyHistogram;
use crate::storage::huge_pages::{self, HugeVec};
use crate::storage::prefetch::{prefetch, prefetch_at, prefetch_item, prefetch_start};
use crate::vm::VirtualMemory;
use block_scheduler::BlockScheduler;
use cores::Cores;
use warp::{ComputeUnit, InstructionCounts, WarpSlot};

pub(crate) struct Gpus<'a> {
    binding: &'a Binding<'a>,
    scheduler: BlockScheduler<'a>,
    cores: Cores<'a>,
    units: Vec<ComputeUnit<'a>>,
    slots: HugeVec<WarpSlot>,
    /// While the warps are suspended, those that have been woken.
    suspended: Option<Vec<u32>>,
    counts: InstructionCounts,
    has_delivered_values: bool,
    /// The latencies of each kind of operation.
    latencies: [LatencyHistogram; OpKind::ALL.len()],
}

impl<'a> Gpus<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        let (spec, cus) = (binding.spec, binding.l1_count);
        let slots = (0..cus * spec.cu.warps).map(|id| WarpSlot::new(spec, id));
        Self {
            binding,
            scheduler: BlockScheduler::new(spec),
            cores: Cores::new(binding),
            units: (0..cus).map(|cu| ComputeUnit::new(binding, cu)).collect(),
            slots: huge_pages::collect(slots),
            suspended: None,
            counts: InstructionCounts::default(),
            has_delivered_values: false,
            latencies: OpKind::ALL.map(|_| LatencyHistogram::new()),
        }
    }

    pub fn launch(&mut self, kernel: Kernel, context: &mut Context<'_>) -> Result<(), Error> {
        self.cores.launch(&kernel, &mut self.slots, context)?;
        self.scheduler.launch(kernel, context)
    }

    pub fn dispatch(&mut self, dispatcher: u32, context: &mut Context<'_>) {
        self.scheduler
            .dispatch(dispatcher, &mut self.slots, context);
    }

    /// Whether every block of the kernel has ended.
    pub fn is_finished(&self) -> bool {
        self.scheduler.is_finished() && self.cores.are_finished()
    }

    /// Whether a CU has no block, or a core no thread.
    pub fn is_idle(&self, cu: usize) -> bool {
        match self.binding.spec.core_of(cu as u32) {
            Some(core) => self.cores.is_idle(core),
            None => self.scheduler.is_idle(cu),
        }
    }

    /// Keeps every warp from running until [`Self::resume`], while its operations go on.
    pub fn suspend(&mut self) {
        self.suspended = Some(Vec::new());
    }

    pub fn resume(&mut self, context: &mut Context<'_>) {
        for warp in self.suspended.take().into_iter().flatten() {
            if let Some(probe) = &mut context.probe {
                probe.last_arrivals.resume(warp, context.calendar.now());
            }
            context.wake_now(Wakeup::Warp(warp));
        }
    }

    #[inline(never)]
    pub fn run_warp(
        &mut self,
        warp: u32,
        vm: &mut VirtualMemory,
        context: &mut Context,
    ) -> Fallible {
        if let Some(suspended) = &mut self.suspended {
            suspended.push(warp);
            if let Some(probe) = &mut context.probe {
                (probe.last_arrivals).pause(warp, Delay::Rollover, context.calendar.now());
            }
            return Ok(());
        }
        let slot = &mut self.slots[warp as usize];
        let resources = (&mut self.units[slot.cu()], &mut self.counts);
        if let Some(point) = slot.run(self.binding, resources, vm, context)? {
            match self.binding.spec.core_of(slot.cu() as u32) {
                Some(core) => self.cores.end(core, context),
                None => self.scheduler.arrive(warp, point, &mut self.slots, context),
            }
        }
        Ok(())
    }

    /// Tries again an access that had a page fault.
    #[inline(never)]
    pub fn replay_access(&mut self, id: PacketId, vm: &mut VirtualMemory, context: &mut Context) {
        let unit = &mut self.units[context.packets[id].to as usize];
        unit.load_store.enter_pipeline(id, vm, context);
    }

    /// Makes an access at the L1 wait for the newest earlier access of its warp to any of its words,
    /// and gives whether there is one. Until that completes, the protocol does not see the access.
    pub fn wait_for_hazard(&mut self, id: PacketId, context: &mut Context<'_>) -> bool {
        let packet = &mut context.packets[id];
        let op = &context.values.ops[packet.breakdown.op];
        let scoreboard = &mut self.slots[op.warp as usize].scoreboard;
        let earlier = scoreboard.hazard_of(op);
        packet.follows = earlier.is_some();
        if let Some(earlier) = earlier {
            packet.next = std::mem::replace(&mut earlier.dependants, id);
            packet.breakdown.reach(Served::Merged);
        }
        packet.follows
    }

    /// Answers a warp's operation, whose critical path is `breakdown`, and wakes what waited for it.
    pub fn complete(
        &mut self,
        id: OpId,
        breakdown: &Breakdown,
        vm: &mut VirtualMemory<'_>,
        context: &mut Context<'_>,
    ) {
        let op = &context.values.ops[id];
        let (warp, cu, class) = (op.warp, op.cu, op.class);
        let before = [op.translating, op.faulting];
        self.latencies[class.kind as usize].record(context.now() - op.issued, before, breakdown);
        let slot = &mut self.slots[warp as usize];
        if let Some(probe) = &mut context.probe {
            let site = (op.line != NO_LINE).then(|| vm.site(op.line, cu));
            probe.completed((id, op), site, breakdown, context.calendar.now());
        }
        if op.has_payload {
            self.has_delivered_values |= slot.deliver_values(id, &context.values);
        }
        if !slot.scoreboard.may_spin() {
            context.watchdog.note_progress();
        }
        let (wakes_warp, mut dependant) = slot.scoreboard.complete(id, op);
        while dependant != 0 {
            context.wake_now(Wakeup::Arrival(dependant));
            dependant = context.packets[dependant].next;
        }
        if wakes_warp {
            if let Some(probe) = &mut context.probe {
                probe.woke(
                    warp,
                    slot.is_held_by_rule(self.units[cu as usize].load_store.rule, class),
                );
            }
            prefetch(slot);
            context.wake_now(Wakeup::Warp(warp));
        }
        if slot.scoreboard.can_drain() {
            let load_store = &mut self.units[cu as usize].load_store;
            load_store.drain_store_buffer(&mut slot.scoreboard, vm, context);
        }
        context.values.ops.release_between_steps(id);
        if let Some(waiting) = context.credits.return_for_op(cu) {
            context.wake_now(Wakeup::Warp(waiting));
        }
    }

    /// Completes a load that its warp's store buffer has answered.
    #[inline(never)]
    pub fn complete_forwarded(
        &mut self,
        id: PacketId,
        vm: &mut VirtualMemory,
        context: &mut Context,
    ) {
        let breakdown = context.packets[id].breakdown;
        self.complete(breakdown.op, &breakdown, vm, context);
        context.values.ops.release(breakdown.op);
        context.retire(id);
    }

    #[inline(always)]
    pub fn prefetch_slot(&self, warp: u32) {
        prefetch_item(&self.slots, warp as usize);
    }

    /// Prefetches what a warp's slot leads to, and gives its CU.
    #[inline(always)]
    pub fn prefetch_instruction(&self, warp: u32) -> u32 {
        let slot = &self.slots[warp as usize];
        let (instructions, requests) = slot.stream.upcoming();
        prefetch_at(instructions, 0);
        prefetch_at(requests, 0);
        prefetch(&self.units[slot.cu()]);
        slot.cu() as u32
    }

    #[inline(always)]
    pub fn prefetch_scoreboard(&self, op: &Op) {
        prefetch_start(&self.slots[op.warp as usize].scoreboard, 2);
    }

    pub fn counts(&self) -> InstructionCounts {
        self.counts
    }

    /// Whether any warp has been given a value that it read.
    pub fn has_delivered_values(&self) -> bool {
        self.has_delivered_values
    }

    pub fn latencies(&self) -> &[LatencyHistogram; OpKind::ALL.len()] {
        &self.latencies
    }
}
