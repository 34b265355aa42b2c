//! The state of one coherence controller: its lines, variables, MSHRs and parked events.

use cohesim_protocols::ir::{MachineId, QueueId, StateId, StateSet, Type, VariableId};
use cohesim_protocols::{ControllerId, HeldEvent, Line, Node, UnitId, Word};
use foldhash::HashMap;

use super::backlog::{Backlog, Outgoing};
use super::front_end::FrontEnd;
use super::stall_timers::Release;
use super::wait_queues::WaitQueues;
use crate::binding::arrays::has_data;
use crate::binding::needs::{ANY_LINE, POPULATION, ReadSet, variable_bit};
use crate::binding::plan::{SHORT_VARIABLES, Transition};
use crate::binding::{Binding, CacheBinding, ControllerBinding, STATES};
use crate::config::arrays::Atomics;
use crate::config::interconnect::NodeId;
use crate::error::Error;
use crate::events::packet::{PacketId, Requester};
use crate::events::server::Server;
use crate::hash::GOLDEN_RATIO;
use crate::stats::breakdown::Breakdown;
use crate::storage::cache_array::{CacheArray, EntryId, Location, SetId};
use crate::values::Values;

/// What a step reads comes first, so that it fills few cache lines of the simulating computer.
#[repr(C, align(64))]
pub(crate) struct Controller<'a> {
    lines: CacheArray,
    cache: &'a CacheBinding,
    place: ControllerBinding,
    parent: Word,
    port: Server,
    /// The MSHRs that no transient line holds. It is negative while lines wait in the backlog.
    free_mshrs: i64,
    /// The words of the variables: the first few, which planned paths load at once, and the rest.
    first_variables: [Word; SHORT_VARIABLES],
    pub(super) front_end: FrontEnd,
    /// The backlog, unless it is empty.
    backlog: Option<Box<Backlog>>,
    pub(super) waiting: WaitQueues,
    /// The number of lines in each state. That of the first state only stays far from 0.
    population: [u32; STATES],
    other_variables: Vec<Word>,
    atomic_unit: Server,
    /// The events in the protocol's own queues, under `NO_LINE` if a queue is not `per line`.
    parked: HashMap<(QueueId, Line), Vec<(HeldEvent, Breakdown)>>,
    /// The set of units below, once a handler has asked for it.
    children: Option<Word>,
    /// The source of its free choices. Each controller has its own, so that one's choices shift no other's.
    pub(super) rng: fastrand::Rng,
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
        let per_warp = declared.variables.iter().filter(|it| it.per_warp);
        let copies =
            per_warp.flat_map(|it| std::iter::repeat_n(it, binding.spec.cu.warps as usize));
        let mut words = (declared.variables.iter().chain(copies))
            .map(|it| it.ty.first_value())
            .fuse();
        let unit = &binding.topology.units()[place.unit as usize];
        Self {
            place,
            parent: unit.parent.map_or(0, Node::whole),
            cache,
            port: Server::default(),
            atomic_unit: Server::default(),
            lines: CacheArray::new(
                cache.geometry,
                declared.line_width() + usize::from(cache.reserves_ways),
            ),
            first_variables: std::array::from_fn(|_| words.next().unwrap_or(0)),
            other_variables: words.collect(),
            population: std::array::from_fn(|state| if state == 0 { 1 << 31 } else { 0 }),
            free_mshrs: cache.config.mshrs.into(),
            parked: HashMap::default(),
            children: None,
            waiting: WaitQueues::default(),
            rng: fastrand::Rng::with_seed(
                (binding.protocol.seed << 32 | id as u64).wrapping_mul(GOLDEN_RATIO)
                    ^ seed.wrapping_mul(GOLDEN_RATIO).swap_bytes(),
            ),
            backlog: None,
            front_end: FrontEnd::new(cache.config.front_end),
        }
    }

    pub fn id(&self) -> u32 {
        self.place.id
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

    #[inline(always)]
    pub(super) fn requester(&self) -> Requester {
        Requester {
            controller: self.id(),
            node: self.node(),
            caches: self.cache.fills_from_memory,
        }
    }

    pub fn lines(&self) -> &CacheArray {
        &self.lines
    }

    pub fn has_free_mshr(&self) -> bool {
        self.free_mshrs > 0
    }

    /// Whether a step on this line that needs so many MSHRs must wait. One is enough, as in the checker.
    pub(super) fn lacks_mshr(&self, location: Location, needed: i64) -> bool {
        needed > 0 && !self.has_free_mshr() && !self.cache.is_transient(location.state())
    }

    /// Whether some lines wait their turn for an MSHR, so that every step's messages must be paced.
    #[inline(always)]
    pub(super) fn has_backlog(&self) -> bool {
        self.free_mshrs < 0 || self.backlog.is_some()
    }

    /// Gives a step's messages to the backlog, as [`Backlog::pass`] does.
    pub(super) fn pass_backlog(&mut self, sent: Vec<Outgoing>, surplus: usize) -> Vec<PacketId> {
        let leaving = self.backlog.get_or_insert_default().pass(sent, surplus);
        self.backlog.take_if(|it| it.is_empty());
        leaving
    }

    /// Whether any event that waits here may be able to run.
    #[inline(always)]
    pub(super) fn may_retry(&self) -> bool {
        self.waiting.has_ready()
            || self.waiting.has_retry() & self.has_free_mshr()
            || self.front_end.may_release()
    }

    pub(super) fn free_mshrs(&self) -> i64 {
        self.free_mshrs
    }

    pub fn any_line_in(&self, states: StateSet) -> bool {
        let mut rest = states & !1;
        while rest != 0 && self.population[rest.trailing_zeros() as usize % STATES] == 0 {
            rest &= rest - 1;
        }
        rest != 0
    }

    /// The event that is likely to run next once an access has ended here, or 0.
    #[inline(always)]
    pub fn next_in_line(&self) -> PacketId {
        match self.waiting.oldest_for_mshr() {
            0 => self.front_end.oldest(),
            id => id,
        }
    }

    pub fn any_stalled(&self) -> bool {
        self.waiting.any_stalled()
    }

    /// The lines that are in one of `states`, which may include the first.
    pub fn lines_in(&self, states: StateSet) -> Vec<Line> {
        let mut lines = Vec::new();
        self.lines.for_each_in(states, |line| lines.push(line));
        lines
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

    /// The cycle in which a way's reservation ends, if that is after `now`. A way is reserved while a
    /// fill is written into it. Its last field has twice that cycle, plus 1 once a timer is set for it.
    #[inline(always)]
    pub(super) fn reserved_until(&self, way: EntryId, now: u64) -> Option<u64> {
        let end = self
            .cache
            .reserves_ways
            .then(|| self.lines.last_field(way) / 2);
        end.filter(|&end| end > now)
    }

    /// Notes that a timer is set for the end of a way's reservation, and gives whether it is the first.
    pub(super) fn note_timer(&mut self, way: EntryId) -> bool {
        let reservation = self.lines.last_field(way);
        self.lines.set_last_field(way, reservation | 1);
        reservation & 1 == 0
    }

    /// The rank and the way of the least recently used line of a set that may be evicted now, among
    /// those with a rank below `below`. The lines that it passes over for their reservations go to `release`.
    #[inline(always)]
    pub(super) fn victim(
        &self,
        (set, below): (SetId, u32),
        now: u64,
        release: &mut Release,
    ) -> Option<(u32, EntryId)> {
        self.lines.oldest_where(
            set,
            below,
            #[inline(always)]
            |way, state| {
                if self.cache.evictable >> state & 1 == 0 {
                    return false;
                }
                let Some(time) = self.reserved_until(way, now) else {
                    return true;
                };
                release.note(time, self.lines.line(way), Some(way));
                false
            },
        )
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

    /// Sets a line's state and fields in cycle `now`, and wakes the events that wait for that. Gives
    /// where the line then is.
    #[inline(always)]
    pub(super) fn set_line(
        &mut self,
        location: Location,
        (state, fields): (StateId, &[Word]),
        now: u64,
        values: &mut Values,
    ) -> Location {
        let (cache, old) = (self.cache, location.state());
        values.retain_all(cache.handles(state), fields);
        if let Some(entry) = location.entry {
            values.release_all(cache.handles(old), self.lines.fields_onward(entry));
        }
        let moved = self.lines.put(location, state, fields);
        let transition = Transition::new([old, state], cache.transient, cache.reserves_ways);
        self.note_transition((location, moved.entry), &transition, now);
        moved
    }

    /// As [`Self::set_line`] for a planned path, which counts references itself and has claimed any
    /// way that it takes. `fill` is given the line's fields to write.
    #[inline(always)]
    pub(super) fn change_line(
        &mut self,
        location: Location,
        transition: &Transition,
        now: u64,
        fill: impl FnOnce(&mut [Word]),
    ) {
        let entry = match location.entry {
            Some(entry) if transition.state() != 0 => Some(entry),
            None if transition.state() == 0 => None,
            _ => self.move_line(location, transition.state()),
        };
        if let Some(entry) = entry {
            fill(self.lines.rewrite(entry, transition.state()));
        }
        self.note_transition((location, entry), transition, now);
    }

    #[cold]
    fn move_line(&mut self, location: Location, state: StateId) -> Option<EntryId> {
        self.lines.put(location, state, &[]).entry
    }

    /// Gives a free way to an absent line, whose state must be set next.
    #[inline(always)]
    pub(super) fn claim_way(&mut self, location: Location, way: EntryId) -> Location {
        self.lines.claim(location, way)
    }

    /// Returns the stable line in a way to the first state, which has no fields.
    #[inline(always)]
    pub(super) fn drop_line(&mut self, set: SetId, way: EntryId, values: &mut Values) {
        let location = self.lines.locate_way(set, way);
        if self.cache.has_handles >> location.state() & 1 == 1 || values.has_payloads() {
            self.release_fields(way, values);
        }
        self.lines.vacate(way);
        self.note_state(location, 0);
    }

    #[cold]
    fn release_fields(&self, way: EntryId, values: &mut Values) {
        let handles = self.cache.handles(self.lines.state(way));
        values.release_all(handles, self.lines.fields_onward(way));
    }

    /// Accounts for a line that has moved `from` a location to an entry.
    #[inline(always)]
    fn note_transition(
        &mut self,
        (from, entry): (Location, Option<EntryId>),
        transition: &Transition,
        now: u64,
    ) {
        self.free_mshrs += i64::from(transition.freed_mshrs);
        if transition.reserves_way
            && let Some(way) = entry
        {
            (self.lines).set_last_field(way, 2 * (now + self.cache.config.fill_latency));
        }
        self.note_state(from, transition.state());
    }

    /// Counts a line in its new state, and wakes what waits for that.
    #[inline(always)]
    fn note_state(&mut self, from: Location, to: StateId) {
        let (old, new) = (from.state() % STATES, to % STATES);
        self.population[new] += 1;
        self.population[old] -= 1;
        self.waiting.line_changed(from);
        if self.waiting.has_readers() {
            let is_first_or_last =
                old != new && (self.population[new] == 1 || self.population[old] == 0);
            self.waiting
                .state_changed(ANY_LINE | (ReadSet::from(is_first_or_last) * POPULATION));
        }
    }

    /// The index among the controller's words of a variable, or of one warp's copy of it.
    #[inline(always)]
    fn word_of(&self, id: VariableId, warp: Option<usize>) -> usize {
        warp.map_or(id, |warp| self.cache.variables[id].first + warp)
    }

    #[inline(always)]
    pub(super) fn variable(&self, id: VariableId, warp: Option<usize>) -> Word {
        let word = self.word_of(id, warp);
        match self.first_variables.get(word) {
            Some(&value) => value,
            None => self.other_variables[word - SHORT_VARIABLES],
        }
    }

    #[inline(always)]
    pub(super) fn first_variables(&self) -> &[Word; SHORT_VARIABLES] {
        &self.first_variables
    }

    #[inline(always)]
    fn word_mut(&mut self, word: usize) -> &mut Word {
        match self.first_variables.get_mut(word) {
            Some(value) => value,
            None => &mut self.other_variables[word - SHORT_VARIABLES],
        }
    }

    /// Sets a variable, and wakes the events that read it.
    #[inline(always)]
    pub(super) fn set_variable(&mut self, id: VariableId, warp: Option<usize>, value: Word) {
        *self.word_mut(self.word_of(id, warp)) = value;
        self.waiting.state_changed(variable_bit(id));
    }

    /// Sets a variable that is not `per warp`, and wakes the events that read it if that changes it.
    #[inline(always)]
    pub(super) fn update_variable(&mut self, id: VariableId, value: Word) {
        let old = std::mem::replace(self.word_mut(id), value);
        if self.waiting.has_readers() && old != value {
            self.waiting.state_changed(variable_bit(id));
        }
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

    #[inline(never)]
    pub(super) fn parked_in(&self, queue: (QueueId, Line)) -> impl Iterator<Item = &HeldEvent> {
        self.parked
            .get(&queue)
            .into_iter()
            .flatten()
            .map(|it| &it.0)
    }

    #[inline(always)]
    pub(super) fn any_parked_in(&self, queue: (QueueId, Line)) -> bool {
        !self.parked.is_empty() && self.parked_in(queue).next().is_some()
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
        for variable in &self.cache.variables {
            if variable.ty == Type::Time {
                for word in variable.first..variable.first + variable.copies {
                    *self.word_mut(word) = 0;
                }
            }
        }
        Ok(())
    }
}
