//! Thread blocks: giving them to CUs, their barriers, and their end.

use cohesim_workloads::Kernel;

use super::warps::Doing;
use super::{Engine, Fallible, Wake};
use crate::Error;
use crate::pool::Pool;
use crate::server::Server;
use crate::system::{Scheduling, Spec};

#[derive(Default)]
struct Block {
    warps: Vec<u32>,
    /// Warps that have neither ended nor reached the barrier.
    running: u32,
    at_barrier: Vec<u32>,
}

/// The dispatcher of one GPU, or of one module. It goes round its CUs, one block at a time.
#[derive(Clone, Default)]
struct Dispatcher {
    given: u64,
    next_cu: u32,
    /// Whether it waits for a block to end.
    blocked: bool,
    busy: Server,
}

#[derive(Default)]
pub(super) struct Grid {
    kernel: Option<Kernel>,
    dispatchers: Vec<Dispatcher>,
    /// Of each dispatcher.
    cus: u32,
    /// How many of its blocks fit.
    blocks_in_a_cu: u32,
    blocks: Pool<Block>,
}

impl Engine<'_> {
    pub(super) fn start_grid(&mut self, kernel: Kernel) -> Fallible {
        let spec = self.binding.spec;
        let warps = u64::from(kernel.warps_per_block());
        let registers = warps * u64::from(spec.cu.lanes) * u64::from(kernel.registers());
        self.grid.blocks_in_a_cu = spec.cu.blocks;
        for (needs, has, what, key) in [
            (warps, spec.cu.warps.into(), "warps", "cu.warps"),
            (
                kernel.shared_bytes().into(),
                spec.cu.shared_memory,
                "bytes of shared memory",
                "cu.shared_memory",
            ),
            (registers, spec.cu.registers, "registers", "cu.registers"),
        ] {
            if needs > has {
                return Err(Box::new(Error::Unfit(format!(
                    "a block of kernel `{}` needs {needs} {what}, but a CU has {has}; raise `{key}`",
                    kernel.name()
                ))));
            }
            let fit = has
                .checked_div(needs)
                .and_then(|fit| u32::try_from(fit).ok());
            self.grid.blocks_in_a_cu = self.grid.blocks_in_a_cu.min(fit.unwrap_or(u32::MAX));
        }
        self.outstanding = kernel.blocks();
        let dispatchers = match spec.scheduling {
            Scheduling::Contiguous if !kernel.is_pinned() => spec.all_modules(),
            _ => spec.gpus,
        };
        self.grid.kernel = Some(kernel);
        self.grid.dispatchers = vec![Dispatcher::default(); dispatchers as usize];
        self.grid.cus = spec.gpus * spec.cus / dispatchers;
        for index in 0..dispatchers {
            self.calendar
                .schedule(self.calendar.now(), Wake::Dispatcher(index));
        }
        Ok(())
    }

    pub(super) fn dispatch(&mut self, index: u32) {
        let (spec, now) = (self.binding.spec, self.calendar.now());
        let Some(kernel) = &self.grid.kernel else {
            return;
        };
        let (cus, share) = (self.grid.cus, [index, self.grid.dispatchers.len() as u32]);
        let dispatcher = &mut self.grid.dispatchers[index as usize];
        let Some(number) = nth_block(kernel, spec, share, dispatcher.given) else {
            return;
        };
        let warps = kernel.warps_per_block();
        let candidates = match kernel.cu_of(number) {
            Some(cu) => cu..cu + 1,
            None => dispatcher.next_cu..dispatcher.next_cu + cus,
        };
        let wrapped = candidates.map(|cu| if cu < cus { cu } else { cu - cus });
        let Some(cu) = wrapped
            .into_iter()
            .find(|cu| self.cores[(index * cus + cu) as usize].blocks < self.grid.blocks_in_a_cu)
        else {
            dispatcher.blocked = true;
            return;
        };
        (dispatcher.given, dispatcher.next_cu) = (dispatcher.given + 1, cu + 1);
        let core = &mut self.cores[(index * cus + cu) as usize];
        core.blocks += 1;
        let id = self.grid.blocks.take();
        let block = &mut self.grid.blocks[id];
        block.running = warps;
        let first = core.free_slots.len() - warps as usize;
        block.warps.extend(core.free_slots.drain(first..).rev());
        for (index, &warp) in (0..).zip(&block.warps) {
            let slot = &mut self.slots[warp as usize];
            kernel.start(number, index, &mut slot.stream);
            (slot.block, slot.begun, slot.window.may_spin) = (id, 0, false);
            if let Some(audit) = &mut self.values.audit {
                audit.start_warp(warp);
            }
            self.calendar.schedule(now, Wake::Warp(warp));
        }
        if nth_block(kernel, spec, share, dispatcher.given).is_some() {
            dispatcher.busy.serve(now, spec.host.dispatch);
            self.calendar
                .schedule(dispatcher.busy.next_free(), Wake::Dispatcher(index));
        }
    }

    /// A warp with nothing outstanding has ended, or else reached a barrier.
    pub(super) fn leave_running(&mut self, warp: u32, ended: bool) {
        let now = self.calendar.now();
        let (id, cu) = (
            self.slots[warp as usize].block,
            self.slots[warp as usize].cu,
        );
        let block = &mut self.grid.blocks[id];
        block.running -= 1;
        if ended {
            self.watchdog.progress();
        } else {
            block.at_barrier.push(warp);
        }
        if block.running > 0 {
            return;
        }
        block.running = block.at_barrier.len() as u32;
        for warp in block.at_barrier.drain(..) {
            self.slots[warp as usize].fence_then(Doing::Fetch);
            self.calendar.schedule(now, Wake::Warp(warp));
        }
        if block.running > 0 {
            return;
        }
        let core = &mut self.cores[cu as usize];
        core.free_slots.extend(block.warps.drain(..).rev());
        core.blocks -= 1;
        self.grid.blocks.give_back(id);
        self.outstanding -= 1;
        let index = cu / self.grid.cus;
        if std::mem::take(&mut self.grid.dispatchers[index as usize].blocked) {
            self.calendar.schedule(now, Wake::Dispatcher(index));
        }
    }
}

fn nth_block(kernel: &Kernel, spec: &Spec, [which, of]: [u32; 2], nth: u64) -> Option<u64> {
    let (blocks, index, count) = (kernel.blocks(), u64::from(which), u64::from(of));
    match spec.scheduling {
        _ if kernel.is_pinned() => kernel.block_of(which, nth),
        Scheduling::Workload => kernel.block_of(which, nth),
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
