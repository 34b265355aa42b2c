//! The discrete-event loop: it advances time, and dispatches each wakeup to its component.

use std::sync::atomic::Ordering;

use cohesim_protocols::ir::Trigger;

use super::components::Components;
use super::prefetch::{BUSY_CYCLE, Prefetcher};
use super::spins::SpinWatch;
use super::timers::Timers;
use crate::binding::Binding;
use crate::cache::Caches;
use crate::cpu::Cpu;
use crate::error::Error;
use crate::events::calendar::Calendar;
use crate::events::credits::Credits;
use crate::events::failure::{Failure, Fallible};
use crate::events::noise::Noise;
use crate::events::packet::{Consumer, PacketId, Phase};
use crate::events::watchdog::Watchdog;
use crate::events::{Context, Wakeup};
use crate::gpu::Gpus;
use crate::memory::{Memory, Reply};
use crate::network::Network;
use crate::observe::probe::Probe;
use crate::options::Options;
use crate::storage::pool::Pool;
use crate::values::Values;
use crate::vm::VirtualMemory;

pub(crate) struct Engine<'a> {
    pub binding: &'a Binding<'a>,
    pub caches: Caches<'a>,
    pub components: Components<'a>,
    prefetcher: Prefetcher,
    timers: Timers,
    spins: SpinWatch,
    options: &'a Options<'a>,
    /// The line requests that have been added to [`Options::requests`].
    requests_reported: u64,
}

impl<'a> Engine<'a> {
    pub fn new(
        binding: &'a Binding<'a>,
        target: cohesim_workloads::Target,
        options: &'a Options<'a>,
        records_steps: bool,
        probe: Option<Probe<'a>>,
    ) -> Self {
        Self {
            binding,
            caches: Caches::new(binding, options.seed, records_steps, probe.is_some()),
            components: Components {
                context: Context {
                    calendar: Calendar::new(),
                    packets: Pool::default(),
                    values: Values::new(binding, options.audit),
                    credits: Credits::new(binding.spec),
                    watchdog: Watchdog::new(options.patience),
                    noise: Noise::new(options.seed),
                    probe: probe.map(Box::new),
                },
                gpus: Gpus::new(binding),
                vm: VirtualMemory::new(binding, target),
                network: Network::new(binding),
                memory: Memory::new(binding),
                cpu: Cpu::new(binding),
            },
            prefetcher: Prefetcher::new(binding),
            timers: Timers::new(binding),
            spins: SpinWatch::default(),
            options,
            requests_reported: 0,
        }
    }

    pub fn now(&self) -> u64 {
        self.components.context.now()
    }

    /// Runs whole cycles, with the timers, until `done`.
    pub fn run_until(&mut self, done: impl Fn(&Self) -> bool) -> Fallible {
        let mut timer = self.timers.next_due();
        loop {
            self.run_cycle()?;
            if done(self) {
                return Ok(());
            }
            if self.components.context.calendar.is_empty() {
                self.resolve_idleness()?;
                if !self.components.context.calendar.is_empty() || done(self) {
                    continue;
                }
            }
            self.components.context.advance(timer);
            if self.now() == timer {
                self.run_timers()?;
                timer = self.timers.next_due();
            }
        }
    }

    /// Lets time pass without the timers, while whatever is in flight goes on.
    pub fn run_for(&mut self, cycles: u64) -> Fallible {
        let end = self.now() + cycles;
        while self.now() < end {
            self.components.context.advance(end);
            self.run_cycle()?;
        }
        self.timers.restart(end);
        Ok(())
    }

    /// Runs the events of the present cycle, including those that they schedule in it.
    pub fn run_cycle(&mut self) -> Fallible {
        let mut is_busy = false;
        while let Some(batch) = self.components.context.calendar.take() {
            is_busy |= batch.length >= BUSY_CYCLE;
            if is_busy {
                self.prefetcher
                    .prepare(&batch, &self.caches, &mut self.components);
            }
            for index in 0..batch.length {
                self.dispatch(self.components.context.calendar.events(&batch)[index])?;
            }
            self.components.context.calendar.release(batch);
        }
        if !is_busy {
            self.prefetcher
                .follow_latest(&self.caches, &mut self.components);
        }
        self.components.context.values.sweep();
        let probe = self.components.context.probe.as_mut();
        probe.map_or(Ok(()), |probe| Ok(probe.flush_if_full()?))
    }

    #[inline(always)]
    fn dispatch(&mut self, wakeup: Wakeup) -> Fallible {
        let Components {
            context,
            gpus,
            vm,
            memory,
            network,
            cpu,
        } = &mut self.components;
        match wakeup {
            Wakeup::Arrival(id) => return self.caches.arrive(id, &mut self.components),
            Wakeup::Hop(id) => network.deliver(id, context),
            Wakeup::Packet(id) => return self.wake_packet(id),
            Wakeup::Bank(id) => memory.enter_bank(id, network, context),
            Wakeup::Warp(warp) => return gpus.run_warp(warp, vm, context),
            Wakeup::StallTimer(id) => return self.caches.expire_timer(id, &mut self.components),
            Wakeup::TlbMiss(id, stage) => vm.continue_tlb_miss(id, stage, context),
            Wakeup::Dispatcher(index) => gpus.dispatch(index, context),
            Wakeup::FaultBatch(gpu) => memory.invalidate_pages(vm.serve_faults(gpu, context)),
            Wakeup::CpuCore(_) => cpu.begin_load(network, context),
        }
        Ok(())
    }

    #[inline(never)]
    fn wake_packet(&mut self, id: PacketId) -> Fallible {
        let Components {
            context,
            gpus,
            vm,
            memory,
            network,
            cpu,
        } = &mut self.components;
        match (context.packets[id].consumer, context.packets[id].phase) {
            (Consumer::Memory(stage), _) => {
                if let Some(Reply { controller, filled }) = memory.wake(id, stage, network, context)
                {
                    return self.caches.retry(controller, filled, &mut self.components);
                }
            }
            (Consumer::Controller, Phase::Faulted) => gpus.replay_access(id, vm, context),
            (Consumer::Controller, Phase::Travelling) => network.deliver(id, context),
            (Consumer::Controller, _) => unreachable!("an event at its port wakes as an arrival"),
            (Consumer::Warp, _) => gpus.complete_forwarded(id, vm, context),
            (Consumer::CpuMemory | Consumer::Cpu, _) => {
                cpu.wake(id, memory.dram(), network, context)
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn run_timers(&mut self) -> Fallible {
        let (now, caches, components) = (self.now(), &mut self.caches, &mut self.components);
        while let Some(ticker) = self.timers.take_tick(now) {
            let controllers = ticker.controllers[0]..ticker.controllers[1];
            if ticker.event != Trigger::Tick {
                for id in controllers {
                    caches.sweep(id, ticker.event, components)?;
                }
                continue;
            }
            for id in controllers {
                // The L1 of a CU with no work is clock-gated.
                let is_idle = self.binding.protocol.machines[ticker.machine]
                    .level
                    .is_first()
                    && components.gpus.is_idle(id);
                if !is_idle || caches.controllers()[id].any_stalled() {
                    caches.tick(id, ticker.increment, components)?;
                }
            }
        }
        if self.timers.take_scan(now) {
            caches.retry_stagnant(false, components)?;
            components.cpu.stop_if_alone(&components.context);
            self.spins.scan(components)?;
        }
        self.report_progress()
    }

    /// Work remains but no event is scheduled, so only a blocked event or a tick can avert a
    /// deadlock.
    #[cold]
    fn resolve_idleness(&mut self) -> Fallible {
        let context = &mut self.components.context;
        let may_wait = context
            .watchdog
            .count_idle_round(context.values.changes())?;
        let has_moved = self.caches.retry_stagnant(true, &mut self.components)?;
        match has_moved || (may_wait && self.timers.has_ticks()) {
            true => Ok(()),
            false => Err(Box::new(Failure::Deadlock)),
        }
    }

    /// Adds the latest requests to the caller's counter, and fails if the caller asks for a stop.
    pub fn report_progress(&mut self) -> Fallible {
        if let Some(counter) = self.options.requests {
            let requests = self.components.gpus.counts().requests;
            let before = std::mem::replace(&mut self.requests_reported, requests);
            counter.fetch_add(requests - before, Ordering::Relaxed);
        }
        match self.options.interrupted {
            Some(flag) if flag.load(Ordering::Relaxed) => Err(Error::Interrupted.into()),
            _ => Ok(()),
        }
    }
}
