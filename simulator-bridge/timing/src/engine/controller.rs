//! One controller: its lines and variables, and the events that wait at it.

use std::collections::VecDeque;

use cohesim_protocols::ir::{MachineId, QueueId, StateId, StateSet};
use cohesim_protocols::{ControllerId, HeldEvent, Line, Node, UnitId, Word};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::packet::PacketId;
use crate::binding::{Binding, Housing};
use crate::fabric::NodeId;
use crate::journey::Journey;
use crate::lines::{Found, Lines, SetId};
use crate::needs::{ANY_LINE, POPULATION, Parts};
use crate::server::Server;
use crate::values::Values;

const STATES: usize = StateSet::BITS as usize;

pub(super) struct Controller {
    pub machine: MachineId,
    pub unit: UnitId,
    pub parent: Word,
    /// The set of units below, once it has been asked for.
    pub children: Option<Word>,
    pub node: NodeId,
    pub port: Server,
    pub lines: Lines,
    pub variables: Vec<Word>,
    /// By state.
    population: [u32; STATES],
    /// The states that have any line.
    pub populated: StateSet,
    /// Below zero after an overflow.
    pub free_mshrs: i64,
    pub waits: Waits,
    pub parked: HashMap<(QueueId, Line), Vec<(HeldEvent, Journey)>>,
    /// Lines whose data is still on its way from memory.
    pub filling: HashMap<Line, u32>,
}

impl Controller {
    pub fn new(binding: &Binding<'_>, id: ControllerId) -> Self {
        let (unit, machine) = (binding.topology.unit_of(id), binding.machine_of(id));
        let (housing, declared) = (
            &binding.machines[machine],
            &binding.protocol.machines[machine],
        );
        Self {
            machine,
            unit,
            parent: binding.topology.units()[unit].parent.map_or(0, Node::whole),
            children: None,
            node: binding.node_of(id),
            port: Server::default(),
            lines: Lines::new(housing.geometry, declared.line_width()),
            variables: vec![0; housing.variables[declared.variables.len()]],
            population: [0; STATES],
            populated: 0,
            free_mshrs: housing.cache.mshrs.into(),
            waits: Waits::default(),
            parked: HashMap::default(),
            filling: HashMap::default(),
        }
    }

    /// Gives a line a state and wakes what waits for that. Gives its old state, and the other parts
    /// that have changed.
    #[inline(always)]
    pub fn move_line(
        &mut self,
        housing: &Housing,
        values: &mut Values,
        found: Found,
        (state, fields): (StateId, &[Word]),
        ready: &mut VecDeque<PacketId>,
    ) -> (StateId, Parts) {
        if !fields.is_empty() {
            values.retain_all(&housing.handles[state], fields);
        }
        let mut old = 0;
        if let Some(slot) = found.slot {
            old = self.lines.state(slot);
            values.release_all(&housing.handles[old], self.lines.fields(slot));
        }
        let transient = state != 0 && housing.is_transient(state);
        self.lines.put(found, state, fields, !transient);
        self.free_mshrs += i64::from(housing.is_transient(old)) - i64::from(transient);
        let populated = self.populated;
        if old != 0 {
            self.population[old % STATES] -= 1;
            self.populated &= !(StateSet::from(self.population[old % STATES] == 0) << old);
        }
        if state != 0 {
            self.population[state % STATES] += 1;
            self.populated |= 1 << state;
        }
        let parts = ANY_LINE
            | if populated == self.populated {
                0
            } else {
                POPULATION
            };
        self.waits.line_changed(found, ready);
        self.waits.parts_changed(parts, ready);
        (old, parts)
    }
}

/// Events that wait for an MSHR, or for a way of one set, oldest first.
#[derive(Default)]
pub(super) struct Queue {
    pub packets: VecDeque<PacketId>,
    /// Whether it has stood still since the watchdog last looked.
    pub still: bool,
}

/// Lines counted by a small hash.
struct Counts([u32; 64]);

impl Default for Counts {
    fn default() -> Self {
        Self([0; 64])
    }
}

impl Counts {
    #[inline]
    fn of(&mut self, line: Line) -> &mut u32 {
        &mut self.0[(line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize]
    }
}

/// The wait lists. An event is tried again only when something that it reads has changed.
#[derive(Default)]
pub(super) struct Waits {
    /// Stalled events by line; those with no line are under `NO_LINE`.
    stalled: HashMap<Line, SmallVec<[PacketId; 6]>>,
    /// How many of those lines have each hash, so that most changes need not ask the map.
    stalled_hashes: Counts,
    /// The lines whose stalled events also read these other parts of the controller.
    watchers: Vec<Line>,
    watched: Parts,
    pub for_mshr: Queue,
    pub for_way: HashMap<SetId, Queue>,
    /// Sets with a queue, in which a line has changed.
    pub stirred: VecDeque<SetId>,
}

impl Waits {
    #[inline]
    pub fn stall(&mut self, packet: PacketId, line: Line, reads: Parts) {
        let packets = self.stalled.entry(line).or_default();
        *self.stalled_hashes.of(line) += u32::from(packets.is_empty());
        packets.push(packet);
        if reads != 0 {
            self.watched |= reads;
            if self.watchers.last() != Some(&line) {
                self.watchers.push(line);
            }
            // A line that its own change has woken stays on the list.
            if self.watchers.len() > 2 * self.stalled.len() + 64 {
                self.watchers.retain(|line| self.stalled.contains_key(line));
                self.watchers.sort_unstable();
                self.watchers.dedup();
            }
        }
    }

    pub fn any_stalled(&self) -> bool {
        !self.stalled.is_empty()
    }

    #[inline(always)]
    pub fn line_changed(&mut self, found: Found, ready: &mut VecDeque<PacketId>) {
        if !self.stalled.is_empty() || !self.for_way.is_empty() {
            self.stir(found, ready);
        }
    }

    #[inline(never)]
    fn stir(&mut self, found: Found, ready: &mut VecDeque<PacketId>) {
        if !self.stalled.is_empty() && *self.stalled_hashes.of(found.line) != 0 {
            self.wake(found.line, ready);
        }
        if !self.for_way.is_empty()
            && self.for_way.contains_key(&found.set)
            && !self.stirred.contains(&found.set)
        {
            self.stirred.push_back(found.set);
        }
    }

    #[inline]
    pub fn parts_changed(&mut self, parts: Parts, ready: &mut VecDeque<PacketId>) {
        if self.watched & parts != 0 {
            self.watched = 0;
            for index in 0..self.watchers.len() {
                self.wake(self.watchers[index], ready);
            }
            self.watchers.clear();
        }
    }

    fn wake(&mut self, line: Line, ready: &mut VecDeque<PacketId>) {
        if let Some(packets) = self.stalled.remove(&line) {
            *self.stalled_hashes.of(line) -= 1;
            ready.extend(packets.as_slice());
        }
    }
}
