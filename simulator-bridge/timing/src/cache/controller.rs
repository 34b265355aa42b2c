//! The state of one coherence controller: its lines, variables, MSHRs and parked events.

use std::collections::VecDeque;

use cohesim_protocols::ir::{MachineId, QueueId, StateId, StateSet, Type, VariableId};
use cohesim_protocols::{ControllerId, HeldEvent, Line, Node, UnitId, Word};
use foldhash::HashMap;

use super::backlog::Backlog;
use super::front_end::FrontEnd;
use super::wait_queues::WaitQueues;
use crate::binding::arrays::has_data;
use crate::binding::needs::{ANY_LINE, POPULATION, ReadSet, variable_bit};
use crate::binding::{Binding, CacheBinding, ControllerBinding};
use crate::config::arrays::Atomics;
use crate::config::interconnect::NodeId;
use crate::error::Error;
use crate::events::packet::PacketId;
use crate::events::server::Server;
use crate::hash::GOLDEN_RATIO;
use crate::stats::breakdown::Breakdown;
use crate::storage::cache_array::{CacheArray, EntryId, Location};
use crate::values::Values;

const STATES: usize = StateSet::BITS as usize;

pub(crate) struct Controller<'a> {
    id: u32,
    place: ControllerBinding,
    parent: Word,
    cache: &'a CacheBinding,
    port: Server,
    atomic_unit: Server,
    lines: CacheArray,
    variables: Vec<Word>,
    /// The number of lines in each state.
    population: [u32; STATES],
    /// The states that have any line.
    populated: StateSet,
    /// The MSHRs that no transient line holds. It is negative while lines wait in the backlog.
    free_mshrs: i64,
    /// The ways into which a fill is being written, each with the cycle in which that ends.
    reserved: VecDeque<(u64, EntryId)>,
    /// The events in the protocol's own queues, under `NO_LINE` if a queue is not `per line`.
    parked: HashMap<(QueueId, Line), Vec<(HeldEvent, Breakdown)>>,
    /// The set of units below, once a handler has asked for it.
    children: Option<Word>,
    pub(super) waiting: WaitQueues,
    /// The source of its free choices. Each controller has its own, so that one's choices shift no other's.
    pub(super) rng: fastrand::Rng,
    pub(super) front_end: FrontEnd,
    pub(super) backlog: Backlog,
}

impl<'a> Controller<'a> {
    pub(super) fn new(binding: &'a Binding<'a>, id: ControllerId, seed: u64) -> Self {
        let (place, machine) = (
            binding.controllers[id],
            binding.controllers[id].machine as usize,
        );
        let (cache, declared) = (
            &binding.machines[machine],
            &binding.protocol.machines[machine],
        );
        let unit = &binding.topology.units()[place.unit as usize];
        Self {
            id: id as u32,
            place,
            parent: unit.parent.map_or(0, Node::whole),
            cache,
            port: Server::default(),
            atomic_unit: Server::default(),
            reserved: VecDeque::new(),
            lines: CacheArray::new(cache.geometry, declared.line_width()),
            variables: (declared.variables.iter().zip(cache.variables.windows(2)))
                .flat_map(|(variable, words)| {
                    (words[0]..words[1]).map(|_| variable.ty.first_value())
                })
                .collect(),
            population: [0; STATES],
            populated: 0,
            free_mshrs: cache.config.mshrs.into(),
            parked: HashMap::default(),
            children: None,
            waiting: WaitQueues::default(),
            rng: fastrand::Rng::with_seed(
                (binding.protocol.seed << 32 | id as u64).wrapping_mul(GOLDEN_RATIO)
                    ^ seed.wrapping_mul(GOLDEN_RATIO).swap_bytes(),
            ),
            backlog: Backlog::default(),
            front_end: FrontEnd::new(cache.config.front_end),
        }
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn machine(&self) -> MachineId {
        self.place.machine as MachineId
    }

    pub fn unit(&self) -> UnitId {
        self.place.unit as UnitId
    }

    pub(super) fn parent(&self) -> Word {
        self.parent
    }

    pub fn node(&self) -> NodeId {
        self.place.node
    }

    pub fn cache(&self) -> &'a CacheBinding {
        self.cache
    }

    pub fn lines(&self) -> &CacheArray {
        &self.lines
    }

    pub fn has_free_mshr(&self) -> bool {
        self.free_mshrs > 0
    }

    /// Whether a step on this line that needs so many MSHRs must wait. One is enough, as in the checker.
    pub(super) fn lacks_mshr(&self, line: Option<Line>, needed: i64) -> bool {
        let holds_one = |line| self.cache.is_transient(self.lines.state_of(line));
        needed > 0 && !self.has_free_mshr() && !line.is_some_and(holds_one)
    }

    pub(super) fn free_mshrs(&self) -> i64 {
        self.free_mshrs
    }

    pub fn any_line_in(&self, states: StateSet) -> bool {
        self.populated & states != 0
    }

    pub fn oldest_for_mshr(&self) -> Option<PacketId> {
        self.waiting.oldest_for_mshr()
    }

    pub fn any_stalled(&self) -> bool {
        self.waiting.any_stalled()
    }

    /// The lines that are in one of `states`, which may include the first.
    pub fn lines_in(&self, states: StateSet) -> Vec<Line> {
        let lines = &self.lines;
        // A free way is in the first state too, and still names its last line.
        let is_held = |&entry: &_| lines.find(lines.line(entry)).entry == Some(entry);
        let held = lines.in_states(states).filter(is_held);
        held.map(|entry| lines.line(entry)).collect()
    }

    /// Queues for the port, and gives the cycle in which it is granted.
    pub(super) fn request_port(&mut self, now: u64) -> u64 {
        self.port.serve(now, self.cache.config.rate).0
    }

    /// Queues `passes` for the atomic unit, and gives the cycles from `now` to the result.
    pub(super) fn perform_atomics(&mut self, unit: Atomics, passes: u32, now: u64) -> u64 {
        self.atomic_unit.serve(now, unit.pass.times(passes - 1));
        self.atomic_unit.serve(now, unit.pass).0 - now + unit.latency
    }

    /// Keeps a way from being evicted while the fill that has just come is written into it.
    pub(super) fn reserve_for_fill(&mut self, way: EntryId, now: u64) {
        while self.reserved.front().is_some_and(|it| it.0 <= now) {
            self.reserved.pop_front();
        }
        let end = now + self.cache.config.fill_latency;
        self.reserved.push_back((end, way));
    }

    /// The cycle in which a way's reservation ends, if that is after `now`.
    pub(super) fn reserved_until(&self, way: EntryId, now: u64) -> Option<u64> {
        let mut running = self.reserved.iter().rev().take_while(|it| it.0 > now);
        running.find(|it| it.1 == way).map(|it| it.0)
    }

    /// Makes a line the most recently used of its set, if it is present.
    #[inline(always)]
    pub(super) fn touch(&mut self, location: Location) {
        if let Some(entry) = location.entry {
            self.lines.touch(location.set, entry);
        }
    }

    /// Frees the way of a victim that is leaving, since it can wait in its MSHR. Gives whether the
    /// line has no way now.
    pub(super) fn release_way(&mut self, line: Line) -> bool {
        let state = self.lines.state_of(line);
        let is_leaving = self.cache.leaving >> state & 1 == 1;
        if is_leaving {
            self.lines.put_outside(self.lines.find(line));
        }
        is_leaving || state == 0
    }

    /// Sets a line's state and fields, and wakes the events that wait for that. Gives the old state,
    /// and what else has changed.
    #[inline(always)]
    pub(super) fn set_line(
        &mut self,
        location: Location,
        (state, fields): (StateId, &[Word]),
        values: &mut Values,
    ) -> (StateId, ReadSet) {
        let cache = self.cache;
        if !fields.is_empty() {
            values.retain_all(&cache.handles[state], fields);
        }
        let mut old = 0;
        if let Some(entry) = location.entry {
            old = self.lines.state(entry);
            values.release_all(&cache.handles[old], self.lines.fields(entry));
        }
        let transient = state != 0 && cache.is_transient(state);
        self.lines.put(location, state, fields);
        self.free_mshrs += i64::from(cache.is_transient(old)) - i64::from(transient);
        let populated = self.populated;
        if old != 0 {
            self.population[old % STATES] -= 1;
            self.populated &= !(StateSet::from(self.population[old % STATES] == 0) << old);
        }
        if state != 0 {
            self.population[state % STATES] += 1;
            self.populated |= 1 << state;
        }
        let changed = ANY_LINE | (ReadSet::from(populated != self.populated) * POPULATION);
        self.waiting.line_changed(location);
        self.waiting.state_changed(changed);
        (old, changed)
    }

    /// A variable's value. `warp` is 0 unless the variable is `per warp`.
    pub(super) fn variable(&self, id: VariableId, warp: usize) -> Word {
        self.variables[self.cache.variables[id] + warp]
    }

    /// Sets a variable, and wakes the events that read it.
    pub(super) fn set_variable(&mut self, id: VariableId, warp: usize, value: Word) {
        self.variables[self.cache.variables[id] + warp] = value;
        self.waiting.state_changed(variable_bit(id));
    }

    pub(super) fn children_or(&mut self, make: impl FnOnce() -> Word) -> Word {
        *self.children.get_or_insert_with(make)
    }

    pub(super) fn park(&mut self, queue: (QueueId, Line), event: HeldEvent, breakdown: Breakdown) {
        self.parked
            .entry(queue)
            .or_default()
            .push((event, breakdown));
    }

    pub(super) fn unpark(&mut self, queue: (QueueId, Line)) -> Vec<(HeldEvent, Breakdown)> {
        self.parked.remove(&queue).unwrap_or_default()
    }

    pub(super) fn parked_in(&self, queue: (QueueId, Line)) -> impl Iterator<Item = &HeldEvent> {
        self.parked
            .get(&queue)
            .into_iter()
            .flatten()
            .map(|it| &it.0)
    }

    pub fn parked(&self) -> impl Iterator<Item = (QueueId, &HeldEvent)> {
        let queues = self.parked.iter();
        queues.flat_map(|(&(queue, _), events)| events.iter().map(move |it| (queue, &it.0)))
    }

    /// Zeroes every timestamp for a rollover, which is safe only if no cached copy remains.
    pub(super) fn zero_times(&mut self, binding: &Binding<'_>) -> Result<(), Error> {
        let (protocol, machine) = (binding.protocol, self.machine());
        let declared = &protocol.machines[machine];
        for line in self.lines_in(StateSet::MAX) {
            let (location, number) = (self.lines.find(line), self.lines.state_of(line));
            let state = &declared.states[number];
            if has_data(&state.fields) && machine + 1 < protocol.machines.len() {
                return Err(Error::Unfit(format!(
                    "the timestamps of `{}` have outgrown `messages.timestamp`, and cannot roll over \
                     since `{}` will not evict a line in state {}; widen them, or handle `evict` there",
                    protocol.name, declared.name, state.name
                )));
            }
            let held = location.entry.map_or(&[][..], |it| self.lines.fields(it));
            let fields = state.fields.iter().zip(held);
            let zeroed = fields.map(|(field, &word)| if field.ty == Type::Time { 0 } else { word });
            let zeroed: Vec<_> = zeroed.collect();
            self.lines.put(location, number, &zeroed);
        }
        for (variable, words) in declared
            .variables
            .iter()
            .zip(self.cache.variables.windows(2))
        {
            if variable.ty == Type::Time {
                self.variables[words[0]..words[1]].fill(0);
            }
        }
        Ok(())
    }
}
