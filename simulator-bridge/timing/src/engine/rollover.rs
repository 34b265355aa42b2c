//! Timestamps that outgrow their width: drain, empty the caches, and start again from zero.

use cohesim_protocols::Line;
use cohesim_protocols::ir::{MachineId, StateSet, Trigger, Type};

use super::{Engine, Fallible, Wake};
use crate::Error;
use crate::arrays::has_data;
use crate::binding::Binding;
use crate::needs::CLOCK;

pub(crate) struct Rollover {
    /// The largest time that a timestamp holds.
    limit: u64,
    /// The physical clock's reading at the last rollover. That clock runs on here, and times count
    /// from this reading, which no handler can tell from a clock that is reset.
    origin: u64,
    /// While there is one under way, the warps whose turn has come.
    pub(super) held: Option<Vec<u32>>,
    pub count: u64,
    pub cycles: u64,
}

impl Rollover {
    pub(super) fn new(binding: &Binding<'_>) -> Self {
        let limit = match binding.spec.messages.timestamp {
            bytes @ 1..8 => (1 << (8 * bytes)) - 1,
            _ => u64::MAX,
        };
        Self {
            limit,
            origin: 0,
            held: None,
            count: 0,
            cycles: 0,
        }
    }
}

impl Engine<'_> {
    /// The largest time that a handler may have seen.
    #[inline]
    fn latest_time(&self) -> u64 {
        let physical = u64::from(self.binding.protocol.uses.now) * self.calendar.now();
        self.values.latest_time.max(physical)
    }

    #[inline]
    pub(super) fn must_roll_over(&self) -> bool {
        self.latest_time() - self.rollover.origin > self.rollover.limit
    }

    #[cold]
    pub(super) fn roll_over(&mut self) -> Fallible {
        let start = self.calendar.now();
        tracing::debug!(cycle = start, "rollover");
        self.rollover.held = Some(Vec::new());
        self.work_until(Self::is_drained)?;
        let machines = 0..self.binding.machines.len();
        for machine in machines.clone() {
            self.empty(machine)?;
        }
        for machine in machines {
            self.zero_times(machine)?;
        }
        let (now, latest) = (self.calendar.now(), self.latest_time());
        if let Some(audit) = &mut self.values.audit {
            audit.epoch += latest + 1;
        }
        self.values.latest_time = 0;
        self.rollover.origin = self.latest_time();
        self.rollover.count += 1;
        self.rollover.cycles += now - start;
        for warp in self.rollover.held.take().into_iter().flatten() {
            self.calendar.schedule(now, Wake::Warp(warp));
        }
        Ok(())
    }

    fn is_drained(&self) -> bool {
        self.packets.is_empty() && self.cores.iter().all(|core| core.ops == 0)
    }

    fn lines_in(&self, controller: usize, states: StateSet) -> Vec<Line> {
        let lines = &self.controllers[controller].lines;
        // A free way is in the first state too, and still names its last line.
        let held = |&slot: &_| lines.find(lines.line(slot)).slot == Some(slot);
        lines
            .in_states(states)
            .filter(held)
            .map(|slot| lines.line(slot))
            .collect()
    }

    /// Evicts every line that a machine will give up.
    fn empty(&mut self, machine: MachineId) -> Fallible {
        let housing = &self.binding.machines[machine];
        let controllers = self.binding.controllers_of(machine);
        // An eviction may lead to another stable state, and need another.
        for _ in 0..=housing.handles.len() {
            let holds = |id: usize| self.controllers[id].populated & housing.evictable != 0;
            if !controllers.clone().any(holds) {
                break;
            }
            // Such a machine may keep a line until its lease has ended.
            let evict = Trigger::Evict.index();
            let mut needs = (0..housing.handles.len()).map(|state| housing.needs(evict, state));
            let timed = needs.any(|it| it.stalls_until || it.reads & CLOCK != 0);
            let leased = if timed {
                self.latest_time().saturating_sub(self.calendar.now())
            } else {
                0
            };
            self.pause(leased + housing.cache.latency)?;
            let lines = |id| (id, self.lines_in(id, housing.evictable));
            let mut victims: Vec<_> = controllers.clone().map(lines).collect();
            while !victims.is_empty() {
                for (id, lines) in &mut victims {
                    self.evict_while_able(*id, lines)?;
                }
                victims.retain(|(_, lines)| !lines.is_empty());
                let has_mshr = |engine: &Self, id: usize| engine.controllers[id].free_mshrs > 0;
                self.work_until(|it| {
                    victims.is_empty() || victims.iter().any(|(id, _)| has_mshr(it, *id))
                })?;
            }
            self.work_until(Self::is_drained)?;
        }
        Ok(())
    }

    fn evict_while_able(&mut self, id: usize, lines: &mut Vec<Line>) -> Fallible {
        let evictable = self.binding.machines[self.controllers[id].machine].evictable;
        while self.controllers[id].free_mshrs > 0
            && let Some(line) = lines.pop()
        {
            if evictable >> self.controllers[id].lines.state_of(line) & 1 == 1 {
                self.prompt(id as u32, Trigger::Evict, Some(line))?;
                self.settle(id as u32)?;
            }
        }
        Ok(())
    }

    fn zero_times(&mut self, machine: MachineId) -> Fallible {
        let Binding {
            protocol, machines, ..
        } = self.binding;
        let (declared, housing) = (&protocol.machines[machine], &machines[machine]);
        for id in self.binding.controllers_of(machine) {
            for line in self.lines_in(id, StateSet::MAX) {
                let lines = &mut self.controllers[id].lines;
                let found = lines.find(line);
                let number = lines.state_of(line);
                let state = &declared.states[number];
                if has_data(&state.fields) && machine + 1 < machines.len() {
                    return Err(Box::new(Error::Unfit(format!(
                        "the timestamps of `{}` have outgrown `messages.timestamp`, and cannot roll over \
                         since `{}` will not evict a line in state {}; widen them, or handle `evict` there",
                        protocol.name, declared.name, state.name
                    ))));
                }
                let held = found.slot.map_or(&[][..], |slot| lines.fields(slot));
                let fields = state.fields.iter().zip(held);
                let zeroed =
                    fields.map(|(field, &word)| if field.ty == Type::Time { 0 } else { word });
                lines.put(found, number, &zeroed.collect::<Vec<_>>(), !state.transient);
            }
            for (variable, words) in declared.variables.iter().zip(housing.variables.windows(2)) {
                if variable.ty == Type::Time {
                    self.controllers[id].variables[words[0]..words[1]].fill(0);
                }
            }
        }
        Ok(())
    }
}
