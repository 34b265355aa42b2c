//! The event loop, and the host's side of a run: copies, launches and kernel boundaries.
//!
//! An operation goes from `warps` through `issue` to an L1's `door`, where `step` runs its handler
//! against `host`. Messages cross the network in `transport`, after waiting for `memory` if they
//! tell of it.

mod controller;
mod dispatch;
mod door;
mod effects;
mod host;
mod issue;
mod lookahead;
mod memory;
mod packet;
mod rollover;
mod send;
mod step;
mod transport;
mod warps;
mod watch;
mod watchdog;

use std::collections::{BTreeMap, VecDeque};

use cohesim_checker::Observed;
use cohesim_protocols::ir::{Promise, Trigger};
use cohesim_protocols::{Interpreter, Line};
use cohesim_workloads::{Kernel, Step, Steps, Target};
use foldhash::{HashMap, HashSet};

use crate::address::{NO_LINE, Pages};
use crate::binding::Binding;
use crate::calendar::Calendar;
use crate::journey::Journey;
use crate::pool::Pool;
use crate::run::LinkUse;
use crate::tally::Tally;
use crate::values::{Audit, Values};
use crate::{Error, Observer, Options};
use controller::Controller;
use dispatch::Grid;
use effects::Effects;
use memory::Memory;
use packet::{Packet, PacketId};
use rollover::Rollover;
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
    Warp(u32),
    Dispatcher(u32),
    Alarm(u32),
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
    pages: Pages,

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
            watchdog: Watchdog::new(binding),
            rollover: Rollover::new(binding),
            outstanding: 0,
            grid: Grid::default(),
            cores: (0..cus).map(|cu| Core::new(spec, cu)).collect(),
            slots: (0..warps).map(|warp| Slot::new(spec, warp)).collect(),
            pages: Pages::new(spec, target),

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

    /// Runs a workload to its end, and gives the cycles that it took.
    pub fn run(&mut self, steps: Steps) -> Fallible<u64> {
        for step in steps {
            match step.map_err(Error::from)? {
                Step::Allocate(buffer) => {
                    self.tell(|observer| observer.buffer(&buffer))?;
                    self.pages.allocate(buffer)?;
                }
                Step::Think(nanoseconds) => self.pause(
                    (nanoseconds as f64 * self.binding.spec.clock.gigahertz).min(1e15) as u64,
                )?,
                Step::CopyIn(copy) | Step::CopyOut(copy) | Step::CopyOutFor { copy, .. } => {
                    if let Some((latency, byte)) = self.binding.spec.host.copy {
                        let transfer = byte.cycles(copy.bytes).ceil().min(1e15);
                        self.pause(latency + transfer as u64)?;
                    }
                }
                Step::Kernel(kernel) => self.launch(kernel)?,
            }
            self.report_progress()?;
        }
        Ok(self.calendar.now())
    }

    fn tell(&mut self, news: impl FnOnce(&mut dyn Observer) -> std::io::Result<()>) -> Fallible {
        self.watch.as_mut().map_or(Ok(()), |watch| watch.tell(news))
    }

    fn launch(&mut self, kernel: Kernel) -> Fallible {
        let start = self.calendar.now();
        tracing::debug!(kernel = kernel.name(), cycle = start, "launch");
        self.tell(|observer| observer.kernel_began(kernel.name(), start))?;
        self.pause(self.binding.spec.host.launch)?;
        // The first kernel finds the machines in their first state, as the checker's does.
        if self.values.kernel > 0 {
            self.boundary(Trigger::Launch)?;
        }
        self.values.kernel += 1;
        self.start_grid(kernel)?;
        self.run_cycle()?;
        while self.outstanding > 0 {
            if self.must_roll_over() {
                self.roll_over()?;
            }
            self.work_until(|it| it.outstanding == 0 || it.must_roll_over())?;
        }
        self.watchdog.progress();
        self.boundary(Trigger::Finish)?;
        let end = self.calendar.now();
        self.tally.kernel_cycles += end - start;
        self.tell(|observer| observer.kernel_ended(end))
    }

    /// Runs the stages of a kernel boundary that have this trigger.
    fn boundary(&mut self, trigger: Trigger) -> Fallible {
        let stages = self.binding.protocol.boundary_stages().into_iter();
        for (machine, _) in stages.filter(|stage| stage.1 == trigger) {
            let time = self.calendar.now() + self.binding.machines[machine].cache.latency;
            for controller in self.binding.controllers_of(machine) {
                let packet = Packet::local(trigger, NO_LINE, controller as u32, Journey::at(time));
                let id = self.packets.insert(packet);
                self.calendar.schedule(time, Wake::Packet(id));
                self.outstanding += 1;
            }
            self.work_until(|it| it.outstanding == 0)?;
            self.watchdog.progress();
        }
        Ok(())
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
                    Some(Wake::Dispatcher(index)) => self.dispatch(index),
                    Some(Wake::Alarm(alarm)) => self.ring(alarm)?,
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

    pub fn overflows(&self) -> u64 {
        let spills = self.controllers.iter().map(|it| it.lines.spills);
        self.tally.overdrafts + spills.sum::<u64>()
    }

    pub fn peak_objects(&self) -> u64 {
        (self.packets.peak() + self.values.peak()) as u64
    }
}
