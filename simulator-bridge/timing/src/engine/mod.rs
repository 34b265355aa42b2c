//! The event loop.
//!
//! The host's `program` launches kernels. An operation goes from `warps` through `issue` and the
//! `pipeline` to an L1's `door`, where `step` runs its handler
//! against `host`. Messages cross the network in `transport`, after waiting for `memory` if they
//! tell of it.

mod access;
mod bank;
mod controller;
mod cpu;
mod dispatch;
mod door;
mod effects;
mod host;
mod issue;
mod lookahead;
mod memory;
mod packet;
mod pipeline;
mod program;
mod rollover;
mod send;
mod step;
mod translation;
mod transport;
mod warps;
mod watch;
mod watchdog;
mod window;

use std::collections::{BTreeMap, VecDeque};

use cohesim_checker::Observed;
use cohesim_protocols::ir::Promise;
use cohesim_protocols::{Interpreter, Line};
use cohesim_workloads::Target;
use foldhash::{HashMap, HashSet};

use crate::binding::Binding;
use crate::calendar::Calendar;
use crate::pages::Pages;
use crate::pool::Pool;
use crate::run::{LinkUse, Paging, TlbMisses};
use crate::tally::Tally;
use crate::tlb::{Tlb, Tlbs};
use crate::values::{Audit, Values};
use crate::{Error, Observer, Options};
pub(crate) use access::Grain;
use controller::Controller;
use cpu::Cpu;
use dispatch::Grid;
use effects::Effects;
use memory::Memory;
use packet::{Packet, PacketId};
use rollover::Rollover;
use translation::Stage;
use transport::{LaneKey, Wire};
use warps::{Core, Slot};
use watch::Watch;
use watchdog::Watchdog;

/// The error is boxed to keep the hot path's results small.
type Fallible<T = ()> = Result<T, Box<Error>>;

/// How many events are prefetched together.
const BATCH: usize = 48;

/// Whose time has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wake {
    Packet(PacketId),
    Translation(PacketId, Stage),
    Warp(u32),
    Dispatcher(u32),
    Alarm(u32),
    /// The paging driver, for a GPU.
    Driver(u32),
    Cpu,
}

pub(crate) struct Engine<'a> {
    binding: &'a Binding<'a>,
    options: &'a Options<'a>,
    calendar: Calendar<Wake>,
    watchdog: Watchdog,
    pub rollover: Rollover,
    /// The blocks of the kernel, or the events of the boundary's stage, that have yet to end.
    outstanding: u64,

    grid: Grid,
    cores: Vec<Core>,
    slots: Vec<Slot>,
    pages: Pages<'a>,
    tlbs: Option<Tlbs>,
    cpu: Cpu,

    interpreter: Interpreter,
    controllers: Vec<Controller>,
    pub values: Values,
    effects: Effects,
    /// Events of one controller that are to be tried again in this cycle.
    ready: VecDeque<PacketId>,
    /// The controller and the line of each stall that waits for the physical clock.
    alarms: Pool<(u32, Line)>,
    /// The same with their times, so that none is set twice.
    alarms_set: HashSet<(u32, Line, u64)>,

    packets: Pool<Packet>,
    /// The last message of each lane that has any.
    lanes: HashMap<LaneKey, PacketId>,
    wires: Vec<Wire>,
    memory: Memory,

    pub tally: Tally,
    pub moves: Vec<Observed>,
    watch: Option<Box<Watch<'a>>>,
}

impl<'a> Engine<'a> {
    pub fn new(
        binding: &'a Binding<'a>,
        target: Target,
        options: &'a Options<'a>,
        records_moves: bool,
        observer: Option<&'a mut dyn Observer>,
    ) -> Self {
        let (spec, topology) = (binding.spec, &binding.topology);
        let cus = spec.gpus * spec.cus;
        let warps = cus * spec.cu.warps;
        let witness = binding.protocol.promise == Promise::Sc;
        let audit = options.audit.then(|| Audit::new(witness, warps as usize));
        let controllers = 0..topology.controller_count();
        let effects = Effects {
            handlers: records_moves.then(Vec::new),
            transitions: observer.is_some().then(Vec::new),
            ..Effects::default()
        };
        Self {
            binding,
            options,
            calendar: Calendar::new(),
            watchdog: Watchdog::new(binding, records_moves),
            rollover: Rollover::new(binding),
            outstanding: 0,
            grid: Grid::default(),
            cores: (0..cus).map(|cu| Core::new(spec, cu)).collect(),
            slots: (0..warps).map(|warp| Slot::new(spec, warp)).collect(),
            pages: Pages::new(spec, target, binding.near_copies),
            tlbs: Tlbs::new(binding),
            cpu: Cpu::default(),

            interpreter: Interpreter::default(),
            controllers: controllers.map(|id| Controller::new(binding, id)).collect(),
            values: Values::new(topology.units().len(), binding.every_word, audit),
            effects,
            ready: VecDeque::new(),
            alarms: Pool::default(),
            alarms_set: HashSet::default(),
            packets: Pool::default(),
            lanes: HashMap::default(),
            wires: binding.fabric.links.iter().map(Wire::new).collect(),
            memory: Memory::new(binding),
            tally: Tally::new(binding.protocol),
            moves: Vec::new(),
            watch: observer.map(|observer| Box::new(Watch::new(binding, observer))),
        }
    }

    fn tell(&mut self, news: impl FnOnce(&mut dyn Observer) -> std::io::Result<()>) -> Fallible {
        self.watch.as_mut().map_or(Ok(()), |watch| watch.tell(news))
    }

    /// Runs whole cycles until `done`.
    fn work_until(&mut self, done: impl Fn(&Self) -> bool) -> Fallible {
        let mut timer = self.watchdog.next_timer();
        loop {
            self.run_cycle()?;
            if done(self) {
                return Ok(());
            }
            if self.calendar.is_empty() {
                self.when_quiet()?;
                if !self.calendar.is_empty() || done(self) {
                    continue;
                }
            }
            self.calendar.advance(timer);
            if self.calendar.now() == timer {
                self.run_timers()?;
                timer = self.watchdog.next_timer();
            }
        }
    }

    /// Lets time pass on the host, while what is still in the network goes on.
    fn pause(&mut self, cycles: u64) -> Fallible {
        let end = self.calendar.now() + cycles;
        while self.calendar.now() < end {
            self.calendar.advance(end);
            self.run_cycle()?;
        }
        self.watchdog.restart(end);
        Ok(())
    }

    fn run_cycle(&mut self) -> Fallible {
        self.look_to_tomorrow();
        loop {
            let batch = self.calendar.upcoming(BATCH);
            if batch.is_empty() {
                return self
                    .watch
                    .as_mut()
                    .map_or(Ok(()), |it| it.pass_on_full_batch());
            }
            self.look_ahead(batch);
            for _ in 0..batch.len() {
                match self.calendar.pop() {
                    Some(Wake::Packet(id)) => self.wake_packet(id)?,
                    Some(Wake::Warp(warp)) => match &mut self.rollover.held {
                        Some(held) => held.push(warp),
                        None => self.run_warp(warp)?,
                    },
                    Some(Wake::Translation(id, stage)) => self.translate(id, stage),
                    Some(Wake::Dispatcher(index)) => self.dispatch(index),
                    Some(Wake::Alarm(alarm)) => self.ring(alarm)?,
                    Some(Wake::Driver(gpu)) => self.serve_faults(gpu),
                    Some(Wake::Cpu) => self.begin_cpu_load(),
                    None => {}
                }
            }
        }
    }

    pub fn link_use(&self) -> BTreeMap<String, LinkUse> {
        let fabric = self.binding.fabric;
        let mut classes = BTreeMap::<&str, LinkUse>::new();
        for (link, wire) in fabric.links.iter().zip(&self.wires) {
            let class = classes
                .entry(&fabric.classes[link.class as usize])
                .or_default();
            class.bytes += wire.bytes;
            if let Some(byte) = link.byte {
                let share = byte.cycles(wire.bytes) / self.tally.kernel_cycles.max(1) as f64;
                class.utilisation = Some(share.max(class.utilisation.unwrap_or(0.0)));
            }
        }
        classes
            .into_iter()
            .map(|(name, it)| (name.to_owned(), it))
            .collect()
    }

    pub fn tlb_misses(&self) -> Option<TlbMisses> {
        let misses = |level: &[Tlb]| level.iter().map(|tlb| tlb.misses).sum();
        self.tlbs.as_ref().map(|tlbs| TlbMisses {
            l1: misses(&tlbs.l1),
            l2: misses(&tlbs.l2),
        })
    }

    /// Closes the account of paging.
    pub fn paging(&mut self) -> Option<Paging> {
        Some(self.pages.driver.take()?.finish(&self.pages.owners))
    }

    pub fn overflows(&self) -> u64 {
        let spills = self.controllers.iter().map(|it| it.lines.spills);
        self.tally.overdrafts + spills.sum::<u64>()
    }

    pub fn peak_objects(&self) -> u64 {
        (self.packets.peak() + self.values.peak()) as u64
    }
}
