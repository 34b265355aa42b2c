//! Ticks, and seeing that a run has stopped making progress.

use std::sync::atomic::Ordering;

use cohesim_protocols::Line;
use cohesim_protocols::ir::{MachineId, Trigger};

use super::packet::{Phase, Stop};
use super::{Engine, Fallible};
use crate::Error;
use crate::address::NO_LINE;
use crate::binding::Binding;
use crate::needs::{Advance, variable_part};
use crate::values::Op;

/// The cycles for which a queue must stand still before its head is let in.
const PERIOD: u64 = 1 << 15;
/// How many rounds of ticks may pass, with nothing else to do, before they are taken to be no help.
const FRUITLESS_TICKS: u32 = 100_000;
/// How many waits a report lists.
const WAITS_SHOWN: usize = 12;

/// A machine with `on tick`.
#[derive(Clone, Copy)]
struct Ticker {
    machine: MachineId,
    period: u64,
    due: u64,
    /// Ticks may far outnumber requests, and most are known beforehand.
    advance: Option<Advance>,
}

pub(super) struct Watchdog {
    ticks: Vec<Ticker>,
    next_look: u64,
    /// Handlers that have run since anything was seen to advance.
    idle_steps: u64,
    idle_ticks: u32,
    changes_seen: u64,
    requests_reported: u64,
}

impl Watchdog {
    pub fn new(binding: &Binding<'_>, records_moves: bool) -> Self {
        let machines = binding.protocol.machines.iter().enumerate();
        let ticks = machines.filter_map(|(machine, it)| {
            Some(Ticker {
                machine,
                period: it.tick_period?.max(1),
                due: 0,
                advance: Advance::of(it).filter(|_| !records_moves),
            })
        });
        Self {
            ticks: ticks.collect(),
            next_look: 0,
            idle_steps: 0,
            idle_ticks: 0,
            changes_seen: 0,
            requests_reported: 0,
        }
    }

    #[inline]
    pub fn progress(&mut self) {
        self.idle_steps = 0;
    }

    /// Starts the timers again after a pause.
    pub fn restart(&mut self, now: u64) {
        self.next_look = now + PERIOD;
        for ticker in &mut self.ticks {
            ticker.due = now.saturating_add(ticker.period);
        }
    }

    pub fn next_timer(&self) -> u64 {
        let ticks = self.ticks.iter().map(|ticker| ticker.due);
        ticks.fold(self.next_look, u64::min)
    }
}

impl Engine<'_> {
    #[inline]
    pub(super) fn count_step(&mut self) -> Fallible {
        self.watchdog.idle_steps += 1;
        if self.watchdog.idle_steps <= self.options.patience {
            return Ok(());
        }
        let changes = self.values.changes;
        if std::mem::replace(&mut self.watchdog.changes_seen, changes) != changes {
            self.watchdog.progress();
            return Ok(());
        }
        let steps = self.options.patience;
        Err(self.stuck(format!(
            "{steps} handlers have run, but no warp has got further and no value has changed"
        )))
    }

    /// Runs the timers that are due.
    pub(super) fn run_timers(&mut self) -> Fallible {
        let now = self.calendar.now();
        for index in 0..self.watchdog.ticks.len() {
            let ticker = self.watchdog.ticks[index];
            if ticker.due == now {
                self.watchdog.ticks[index].due = now.saturating_add(ticker.period);
                self.tick(ticker.machine, ticker.advance)?;
            }
        }
        if self.watchdog.next_look == now {
            self.watchdog.next_look = now + PERIOD;
            self.force_queues(false)?;
            // The CPU would keep the calendar busy for ever, and so hide a deadlock.
            if self.only_cpu_runs() {
                self.cpu.running = false;
            }
        }
        self.report_progress()
    }

    pub(super) fn report_progress(&mut self) -> Fallible {
        if let Some(requests) = self.options.requests {
            let before =
                std::mem::replace(&mut self.watchdog.requests_reported, self.tally.requests);
            requests.fetch_add(self.tally.requests - before, Ordering::Relaxed);
        }
        match self.options.interrupted {
            Some(flag) if flag.load(Ordering::Relaxed) => Err(Box::new(Error::Interrupted)),
            _ => Ok(()),
        }
    }

    fn tick(&mut self, machine: MachineId, advance: Option<Advance>) -> Fallible {
        let slots = self.binding.spec.cu.warps as usize;
        for id in self.binding.controllers_of(machine) {
            // The clock of a CU with no work is gated.
            let idle = machine == 0 && self.cores[id].free_slots.len() == slots;
            if !idle || self.controllers[id].waits.any_stalled() {
                match advance {
                    Some(advance) => self.advance_clock(id, advance),
                    None => _ = self.prompt(id as u32, Trigger::Tick, None)?,
                }
                self.settle(id as u32)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn advance_clock(
        &mut self,
        id: usize,
        Advance {
            handler,
            variable,
            by,
        }: Advance,
    ) {
        let controller = &mut self.controllers[id];
        let index = self.binding.machines[controller.machine].variables[variable];
        let time = &mut controller.variables[index];
        *time = time.saturating_add(by);
        self.values.latest_time = self.values.latest_time.max(*time);
        self.tally.fired[handler] = true;
        (controller.waits).parts_changed(variable_part(variable), &mut self.ready);
    }

    /// Nothing is scheduled but work remains, so only an overflow or a tick can help.
    #[cold]
    pub(super) fn when_quiet(&mut self) -> Fallible {
        if self.watchdog.idle_steps == 0 {
            self.watchdog.idle_ticks = 0;
        }
        self.count_step()?;
        self.watchdog.idle_ticks += 1;
        if self.force_queues(true)?
            || (!self.watchdog.ticks.is_empty() && self.watchdog.idle_ticks < FRUITLESS_TICKS)
        {
            return Ok(());
        }
        Err(self.stuck("deadlock, as work remains and no event is on its way".to_owned()))
    }

    pub(super) fn describe_event(&self, trigger: Trigger, line: Option<Line>) -> String {
        let name = self.binding.protocol.trigger_name(trigger);
        match line {
            Some(line) => format!("{name} for {}", self.pages.describe(line)),
            None => name.to_owned(),
        }
    }

    pub(super) fn describe_op(&self, op: &Op) -> String {
        let spec = self.binding.spec;
        let (gpu, cu, warp) = (op.cu / spec.cus, op.cu % spec.cus, op.warp % spec.cu.warps);
        let line = match op.line {
            NO_LINE => String::new(),
            line => format!(" of {}", self.pages.describe(line)),
        };
        format!("the {}{line} by warp {warp} of gpu{gpu}.cu{cu}", op.class)
    }

    #[cold]
    fn stuck(&self, cause: String) -> Box<Error> {
        let Binding {
            protocol, topology, ..
        } = self.binding;
        let state_at = |id: usize, line: Line| {
            let controller = &self.controllers[id];
            &protocol.machines[controller.machine].states[controller.lines.state_of(line)]
        };
        let open = self.values.ops.live().filter(|op| !op.completed);
        let oldest = open.min_by_key(|op| (op.issued, op.warp, op.request));
        let line = oldest.map_or(NO_LINE, |op| op.line);
        let mut waits = Vec::new();
        if let Some(op) = oldest {
            let (what, since) = (self.describe_op(op), op.issued);
            waits.push(format!("{what} has waited since cycle {since}"));
        }
        let holders = (0..self.controllers.len()).filter(|_| line != NO_LINE);
        let busy = holders.filter(|&id| state_at(id, line).transient);
        waits.extend(busy.take(WAITS_SHOWN / 2).map(|id| {
            let (name, state) = (topology.controller_name(id), &state_at(id, line).name);
            format!("{name} holds that line in state {state}")
        }));
        let mut others = Vec::new();
        for packet in self.packets.live().filter(|it| it.stop == Stop::Controller) {
            let (from, to) = (packet.from as usize, packet.to as usize);
            let why = match (packet.phase, packet.line()) {
                (Phase::Behind, _) if from == to => "behind an access of its own warp".to_owned(),
                (Phase::Behind, _) => "behind an earlier message of its lane".to_owned(),
                (Phase::Faulted, _) => "for its page".to_owned(),
                (Phase::Held, _) => "for an MSHR or a way".to_owned(),
                (Phase::Stalled, None) => "stalled".to_owned(),
                (Phase::Stalled, Some(line)) => {
                    format!("stalled in state {}", state_at(to, line).name)
                }
                _ => "on its way".to_owned(),
            };
            let trigger = self.binding.events[usize::from(packet.event)].trigger;
            let mut event = self.describe_event(trigger, packet.line());
            if from != to {
                event += &format!(" from {}", topology.controller_name(from));
            }
            let text = format!("{event} waits at {}, {why}", topology.controller_name(to));
            others.push((packet.line != line, from == to, text));
        }
        for (id, controller) in self.controllers.iter().enumerate() {
            for (&(queue, _), events) in &controller.parked {
                let queue = &protocol.machines[controller.machine].queues[queue].name;
                others.extend(events.iter().map(|(held, _)| {
                    let event = self.describe_event(held.trigger, held.line);
                    let name = topology.controller_name(id);
                    let text = format!("{event} waits at {name}, parked in `{queue}`");
                    (held.line != Some(line), false, text)
                }));
            }
        }
        others.sort_unstable();
        waits.extend(others.into_iter().map(|other| other.2));
        if waits.len() > WAITS_SHOWN {
            let more = waits.len() - WAITS_SHOWN;
            waits.truncate(WAITS_SHOWN);
            waits.push(format!("and {more} more"));
        }
        Box::new(Error::Stuck {
            cycle: self.calendar.now(),
            cause,
            waits,
        })
    }
}
