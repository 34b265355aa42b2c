//! Thread-block scheduling: occupancy limits, round-robin dispatch to CUs, and the ends of blocks.

use cohesim_workloads::{BarrierRole, Kernel};

use super::barriers::Barriers;
use super::warp::{SyncPoint, WarpSlot};
use crate::config::spec::{Scheduling, Spec};
use crate::error::Error;
use crate::events::server::Server;
use crate::events::{Context, Wakeup};
use crate::storage::pool::Pool;

#[derive(Default)]
struct Block {
    warps: Vec<u32>,
    barriers: Barriers,
}

/// What one CU has given to its resident blocks.
struct Occupancy {
    blocks: u32,
    free_slots: Vec<u32>,
}

/// The dispatcher of one GPU, or of one module. It goes round its CUs, one block at a time.
#[derive(Clone, Default)]
struct Dispatcher {
    warps_per_block: u32,
    blocks_per_cu: u32,
    dispatched: u64,
    /// Where the search for a CU with room begins, in the order in which they take turns.
    turn: u32,
    /// Whether every CU is full, so that the dispatcher waits for a block to end.
    is_waiting: bool,
    server: Server,
}

pub(super) struct BlockScheduler<'a> {
    spec: &'a Spec,
    kernel: Option<Kernel>,
    dispatchers: Vec<Dispatcher>,
    cus_per_dispatcher: u32,
    occupancy: Vec<Occupancy>,
    blocks: Pool<Block>,
    /// The block of the warp in each slot.
    block_of: Vec<u32>,
    unfinished_blocks: u64,
}

impl<'a> BlockScheduler<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        let (cus, warps) = (spec.gpus * spec.cus, spec.cu.warps);
        let empty = |cu| Occupancy {
            blocks: 0,
            free_slots: (cu * warps..(cu + 1) * warps).rev().collect(),
        };
        Self {
            spec,
            kernel: None,
            dispatchers: Vec::new(),
            cus_per_dispatcher: 0,
            occupancy: (0..cus).map(empty).collect(),
            blocks: Pool::default(),
            block_of: vec![0; (cus * warps) as usize],
            unfinished_blocks: 0,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished_blocks == 0
    }

    pub fn blocks_not_started(&self) -> u64 {
        self.unfinished_blocks
            - self
                .occupancy
                .iter()
                .map(|it| u64::from(it.blocks))
                .sum::<u64>()
    }

    pub fn is_idle(&self, cu: usize) -> bool {
        self.occupancy[cu].blocks == 0
    }

    pub fn launch(&mut self, kernel: Kernel, context: &mut Context<'_>) -> Result<(), Error> {
        let spec = self.spec;
        let dispatchers = match spec.scheduling {
            Scheduling::Contiguous if !kernel.is_pinned() => spec.all_modules(),
            _ => spec.gpus,
        };
        self.dispatchers = vec![Dispatcher::default(); dispatchers as usize];
        // Kernels that run side by side are pinned, so their dispatchers are those of the GPUs.
        for (index, dispatcher) in (0..).zip(&mut self.dispatchers) {
            if let Some(own) = kernel.on(index) {
                dispatcher.warps_per_block = own.warps_per_block();
                dispatcher.blocks_per_cu = blocks_per_cu(own, spec)?;
            }
        }
        self.unfinished_blocks = kernel.blocks();
        self.kernel = Some(kernel);
        self.cus_per_dispatcher = spec.gpus * spec.cus / dispatchers;
        if let Some(probe) = &mut context.probe {
            probe.launched(dispatchers, context.calendar.now());
        }
        (0..dispatchers).for_each(|index| context.wake_now(Wakeup::Dispatcher(index)));
        Ok(())
    }

    /// Lets a dispatcher start its next block, on the next of its CUs that has room.
    pub fn dispatch(&mut self, index: u32, slots: &mut [WarpSlot], context: &mut Context<'_>) {
        let Some(kernel) = &self.kernel else { return };
        let (spec, cus, count) = (self.spec, self.cus_per_dispatcher, self.dispatchers.len());
        let dispatcher = &mut self.dispatchers[index as usize];
        let nth = |nth| nth_block(kernel, spec, [index, count as u32], nth);
        let Some(number) = nth(dispatcher.dispatched) else {
            return;
        };
        let (candidates, modules) = match (kernel.cu_of(number), spec.scheduling) {
            (Some(cu), _) => (cu..cu + 1, 1),
            (None, Scheduling::AcrossModules) => {
                (dispatcher.turn..dispatcher.turn + cus, spec.modules)
            }
            (None, _) => (dispatcher.turn..dispatcher.turn + cus, 1),
        };
        let cu_at = |turn: u32| match modules {
            1 => turn,
            _ => turn % modules * (cus / modules) + turn / modules,
        };
        let own = &mut self.occupancy[(index * cus) as usize..];
        let mut wrapped = candidates.map(|turn| if turn < cus { turn } else { turn - cus });
        let has_room = |&turn: &u32| own[cu_at(turn) as usize].blocks < dispatcher.blocks_per_cu;
        let Some(turn) = wrapped.find(has_room) else {
            dispatcher.is_waiting = true;
            return;
        };
        let cu = cu_at(turn);
        (dispatcher.dispatched, dispatcher.turn) = (dispatcher.dispatched + 1, turn + 1);
        let (occupancy, id) = (&mut own[cu as usize], self.blocks.allocate());
        occupancy.blocks += 1;
        let block = &mut self.blocks[id];
        block.barriers.reset(dispatcher.warps_per_block);
        let first = occupancy.free_slots.len() - dispatcher.warps_per_block as usize;
        block
            .warps
            .extend(occupancy.free_slots.drain(first..).rev());
        for (place, &warp) in (0..).zip(&block.warps) {
            self.block_of[warp as usize] = id;
            slots[warp as usize].start(kernel, number, place, context);
            if let Some(probe) = &mut context.probe {
                probe.warp_started(warp, index, context.calendar.now());
            }
        }
        if nth(dispatcher.dispatched).is_some() {
            dispatcher.server.serve(context.now(), spec.host.dispatch);
            let time = dispatcher.server.next_free();
            context.calendar.schedule(time, Wakeup::Dispatcher(index));
        }
    }

    /// Notes that a warp has reached a barrier or its end, either of which may release other warps.
    /// The last warp to end frees the block's place.
    pub fn arrive(
        &mut self,
        warp: u32,
        point: SyncPoint,
        slots: &mut [WarpSlot],
        context: &mut Context,
    ) {
        let (id, cu) = (self.block_of[warp as usize], slots[warp as usize].cu());
        let block = &mut self.blocks[id];
        let (_, index) = slots[warp as usize].stream.id();
        let release = &mut |index: u32| {
            let released = block.warps[index as usize];
            slots[released as usize].leave_barrier(context);
            if let Some(probe) = &mut context.probe {
                probe.last_arrivals.release(released, warp);
            }
        };
        match point {
            SyncPoint::Barrier(barrier) => {
                block.barriers.reach(index, barrier, release);
                if barrier.role == BarrierRole::Arrive {
                    context.wake_now(Wakeup::Warp(warp));
                }
            }
            SyncPoint::End => {
                block.barriers.end(index, release);
                context.watchdog.note_progress();
            }
        }
        if !block.barriers.all_have_ended() {
            return;
        }
        let occupancy = &mut self.occupancy[cu];
        occupancy.free_slots.extend(block.warps.drain(..).rev());
        occupancy.blocks -= 1;
        self.blocks.free(id);
        self.unfinished_blocks -= 1;
        let index = cu as u32 / self.cus_per_dispatcher;
        let was_waiting = std::mem::take(&mut self.dispatchers[index as usize].is_waiting);
        if was_waiting {
            context.wake_now(Wakeup::Dispatcher(index));
        }
        if let Some(probe) = &mut context.probe {
            let now = context.calendar.now();
            if was_waiting {
                probe.last_arrivals.make_room(index, warp, now);
            } else if self.unfinished_blocks == 0 {
                probe.last_arrivals.end_kernel(warp, now);
            }
        }
    }
}

/// How many of a kernel's blocks fit in one CU, which must be at least one.
fn blocks_per_cu(kernel: &Kernel, spec: &Spec) -> Result<u32, Error> {
    let (warps, shared) = (
        kernel.warps_per_block().into(),
        kernel.shared_bytes().into(),
    );
    let registers = warps * u64::from(spec.cu.lanes) * u64::from(kernel.registers());
    let mut blocks = u64::from(spec.cu.blocks);
    for (needs, has, what, key) in [
        (warps, u64::from(spec.cu.warps), "warps", "warps"),
        (
            shared,
            spec.cu.shared_memory,
            "bytes of shared memory",
            "shared_memory",
        ),
        (registers, spec.cu.registers, "registers", "registers"),
    ] {
        if needs > has {
            return Err(Error::Unfit(format!(
                "a block of kernel `{}` needs {needs} {what}, but a CU has {has}; raise `cu.{key}`",
                kernel.name()
            )));
        }
        blocks = blocks.min(has.checked_div(needs).unwrap_or(u64::MAX));
    }
    Ok(blocks as u32)
}

/// The `nth` block for dispatcher `which` out of `of`, or `None` once it has had them all.
fn nth_block(kernel: &Kernel, spec: &Spec, [which, of]: [u32; 2], nth: u64) -> Option<u64> {
    let (blocks, index, count) = (kernel.blocks(), u64::from(which), u64::from(of));
    match spec.scheduling {
        _ if kernel.is_pinned() => kernel.block_of(which, nth),
        Scheduling::Workload | Scheduling::AcrossModules => kernel.block_of(which, nth),
        Scheduling::RoundRobin => Some(nth * count + index).filter(|&block| block < blocks),
        Scheduling::Filled => {
            let run = blocks.div_ceil(count * u64::from(spec.cus)) * u64::from(spec.cus);
            Some(index * run + nth).filter(|&block| nth < run && block < blocks)
        }
        Scheduling::Contiguous => {
            let first = |index: u64| (index * blocks).div_ceil(count);
            Some(first(index) + nth).filter(|&block| block < first(index + 1))
        }
    }
}
