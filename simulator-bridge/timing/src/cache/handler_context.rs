//! The timing model's implementation of the interface against which the interpreter runs handlers.

use std::cell::Cell;
use std::ops::Range;

use cohesim_protocols::ir::{
    BranchId, HandlerId, MessageId, Promise, QueueId, StateId, StateSet, Trigger, Type, VariableId,
};
use cohesim_protocols::{
    Candidates, ControllerId, Environment, Event, HeldEvent, Line, Node, OpClass, OpKind, Outcome,
    UnitId, Word,
};
use smallvec::SmallVec;

use super::controller::Controller;
use super::messages::{self, Contents, LongArgs};
use crate::audit::Violation;
use crate::binding::Binding;
use crate::binding::address::NO_LINE;
use crate::events::Context;
use crate::events::packet::{MemoryUse, Packet, PacketId};
use crate::operation::OpId;
use crate::stats::breakdown::Breakdown;
use crate::storage::cache_array::Location;
use crate::storage::pool::Pool;
use crate::values::sets::Sets;
use crate::values::{Values, data};

/// The largest magnitude of a count.
pub(super) const COUNT_LIMIT: u64 = u32::MAX as u64;

/// What a step does outside its controller, buffered until the step has ended.
#[derive(Default)]
pub(super) struct Effects {
    /// The breakdown of the event that is being handled.
    pub breakdown: Breakdown,
    /// The messages sent, each with whether it waits for memory.
    pub sent: Vec<(PacketId, bool)>,
    /// Each has the breakdown of the event that made it.
    pub memory_uses: Vec<(MemoryUse, Breakdown)>,
    pub completed: Vec<(OpId, Breakdown)>,
    /// Whether the step has changed any line or variable.
    pub has_changed: bool,
    /// The passes of the atomic unit that the step's atomics need.
    pub atomic_passes: u32,
    /// Whether the step has run an `each`.
    pub has_flushed: Cell<bool>,
    pub error: Option<StepError>,
    /// For each branch, whether it has been taken in this run.
    pub fired: Vec<bool>,
    /// For each cell of the protocol's tables, how often its handlers have run and have stalled.
    pub counts: Vec<[u64; 2]>,
    /// The handlers that fired in this step, if steps are recorded.
    pub handlers: Option<Vec<HandlerId>>,
    /// The breakdowns of the parked events that are about to be retried, the next one last.
    pub unparked: Vec<Breakdown>,
    pub long_args: LongArgs,
    /// What the probe is to be told of the step, if the run is observed.
    pub observed: Option<Observations>,
}

#[derive(Default)]
pub(super) struct Observations {
    /// The lines that changed, with their old and new states.
    pub transitions: Vec<(Line, [StateId; 2])>,
    /// The accesses with values that were performed, or patched into a copy before that, each with
    /// whether it changed a word.
    pub performed: Vec<(OpId, bool)>,
}

impl Effects {
    #[inline(always)]
    pub fn count(&mut self, cell: usize, outcome: Outcome) {
        let stalled = matches!(outcome, Outcome::Stalled | Outcome::StalledUntil(_));
        self.counts[cell][usize::from(stalled)] += 1;
    }
}

pub(super) enum StepError {
    Fault(&'static str),
    Audit(OpId, Violation),
}

pub(super) struct HandlerContext<'s, 'a> {
    binding: &'s Binding<'a>,
    controller: &'s mut Controller<'a>,
    values: &'s mut Values,
    packets: &'s mut Pool<Packet>,
    effects: &'s mut Effects,
    /// The line that was last asked for, which at first is the event's own.
    location: Cell<Location>,
    /// Whether the event is an operation whose breakdown has yet to be saved.
    is_new_operation: bool,
    /// How many messages the step's earlier handlers sent.
    sent: usize,
    /// The words that the latest `perform`, `patch` or `merge` wrote.
    last_written: u32,
}

impl<'s, 'a> HandlerContext<'s, 'a> {
    #[inline(always)]
    pub fn new(
        binding: &'s Binding<'a>,
        controller: &'s mut Controller<'a>,
        effects: &'s mut Effects,
        context: &'s mut Context<'_>,
        (location, is_new_operation): (Location, bool),
    ) -> Self {
        Self {
            binding,
            controller,
            values: &mut context.values,
            packets: &mut context.packets,
            effects,
            location: Cell::new(location),
            is_new_operation,
            sent: 0,
            last_written: 0,
        }
    }

    pub fn controller(&self) -> &Controller<'a> {
        self.controller
    }

    /// The controllers that get a message sent to `to`.
    #[inline(always)]
    pub fn receivers(&self, to: Node, line: Option<Line>) -> Range<ControllerId> {
        messages::receivers(self.binding, to, line)
    }

    #[inline(always)]
    fn locate(&self, line: Line) -> Location {
        if self.location.get().line != line {
            self.look_up(line);
        }
        self.location.get()
    }

    #[inline(never)]
    fn look_up(&self, line: Line) {
        let lines = self.controller.lines();
        if self.location.get().line != lines.entry_of(line) {
            self.location.set(lines.find(line));
        }
    }

    /// The fields that a line has in its state.
    pub fn fields(&self, state: StateId, held: &[Word]) -> SmallVec<[Word; 6]> {
        let machine = &self.binding.protocol.machines[self.controller.machine()];
        let indices = 0..machine.states[state].fields.len();
        indices
            .map(|index| held.get(index).copied().unwrap_or(0))
            .collect()
    }

    /// Sorts the lines that an `each` visits, if the protocol can tell their order.
    pub fn put_in_order(&self, lines: &mut [Line]) {
        if self.binding.protocol.uses.line_order {
            lines.sort_unstable();
        }
    }

    /// Saves the breakdown of an incomplete operation after a handler, if the operation has just
    /// reached its L1 or the handler sent nothing on. Another event may later complete it.
    #[inline(always)]
    pub fn save_breakdown(&mut self) {
        let (breakdown, sent) = (&self.effects.breakdown, self.effects.sent.len());
        let ends = std::mem::replace(&mut self.sent, sent) == sent;
        if std::mem::take(&mut self.is_new_operation) || ends {
            self.values.save_breakdown(breakdown);
        }
    }

    /// The index, within its CU, of the warp whose copy of a `per warp` variable is meant.
    #[inline(always)]
    pub fn warp_index(&self, op: Option<Word>) -> Option<usize> {
        op.map(|op| (self.values.ops[op as OpId].warp % self.binding.spec.cu.warps) as usize)
    }

    #[inline(always)]
    fn memory_use(&mut self, line: Line) -> &mut MemoryUse {
        let memory_uses = &mut self.effects.memory_uses;
        if memory_uses
            .last()
            .is_none_or(|(usage, _)| usage.line != line)
        {
            memory_uses.push((
                MemoryUse {
                    line,
                    ..MemoryUse::default()
                },
                self.effects.breakdown,
            ));
        }
        let last = memory_uses.len() - 1;
        &mut memory_uses[last].0
    }

    #[inline(never)]
    fn send_to(&mut self, receiver: ControllerId, message: MessageId, line: Line, args: &[Word]) {
        let (binding, event) = (self.binding, Trigger::Message(message).index());
        let kind = &binding.events[event];
        let contents = Contents::of(binding, self.values, kind, args);
        self.values.retain_all(&kind.handles, args);
        let id = self.packets.allocate();
        let packet = &mut self.packets[id];
        packet.reset(event, line, &self.effects.breakdown, args);
        messages::address(
            packet,
            (self.controller, binding.controllers[receiver]),
            (kind, contents),
        );
        self.effects.long_args.keep(id, args);
        let waits_for_memory = self.wait_for_memory(id, line, contents.carried);
        self.effects.sent.push((id, waits_for_memory));
    }

    /// Makes a message wait for the step's latest use of memory, if it carries that line's data or
    /// follows a write to it. Gives whether it waits.
    #[inline(always)]
    fn wait_for_memory(&mut self, id: PacketId, line: Line, carried: u32) -> bool {
        let Some((usage, _)) = self.effects.memory_uses.last_mut() else {
            return false;
        };
        if line != NO_LINE && line != usage.line || carried | usage.written == 0 {
            return false;
        }
        usage.used |= carried;
        match std::mem::replace(&mut usage.waiting[1], id) {
            0 => usage.waiting[0] = id,
            last => self.packets[last].next = id,
        }
        true
    }
}

/// Makes a free choice at random.
pub(super) fn draw(rng: &mut fastrand::Rng, candidates: Candidates<'_>) -> Word {
    match candidates {
        Candidates::Alternative { weight, total } => (rng.u64(..total) < weight).into(),
        Candidates::Numbers(range) => i64::from(rng.i32(range.low..=range.high)) as Word,
        Candidates::Nodes(nodes) => nodes[rng.u32(..nodes.len() as u32) as usize],
    }
}

impl Environment for HandlerContext<'_, '_> {
    #[inline(always)]
    fn line(&self, line: Line) -> (StateId, &[Word]) {
        let (location, lines) = (self.locate(line), self.controller.lines());
        (
            location.state(),
            location.entry.map_or(&[], |it| lines.fields_onward(it)),
        )
    }

    fn set_line(&mut self, line: Line, state: StateId, fields: &[Word]) {
        let (location, now) = (self.locate(line), self.effects.breakdown.time);
        let moved = (self.controller).set_line(location, (state, fields), now, self.values);
        self.location.set(moved);
        self.effects.has_changed = true;
        if let Some(observed) = &mut self.effects.observed {
            observed.transitions.push((line, [location.state(), state]));
        }
    }

    fn set_field(&mut self, line: Line, index: usize, value: Word) {
        let (state, held) = self.line(line);
        if held.get(index).copied().unwrap_or(0) != value {
            let mut fields = self.fields(state, held);
            fields[index] = value;
            self.set_line(line, state, &fields);
        }
    }

    fn lines_in(&self, states: StateSet, lines: &mut Vec<Line>) {
        let (array, first) = (self.controller.lines(), lines.len());
        if self.any_line_in(states) {
            array.for_each_in(states, |line| lines.push(line));
        }
        self.put_in_order(&mut lines[first..]);
        self.effects.has_flushed.set(true);
    }

    fn any_line_in(&self, states: StateSet) -> bool {
        self.controller.any_line_in(states)
    }

    fn region(&self, line: Line) -> std::ops::Range<Line> {
        let size = self.binding.region_lines;
        let first = line & !(size - 1);
        first..first + size
    }

    fn variable(&self, id: VariableId, op: Option<Word>) -> Word {
        self.controller.variable(id, self.warp_index(op))
    }

    #[inline(always)]
    fn set_variable(&mut self, id: VariableId, op: Option<Word>, value: Word) {
        let warp = self.warp_index(op);
        let old = self.controller.variable(id, warp);
        if old != value {
            if let ty @ (Type::Op | Type::Set | Type::Data) =
                self.controller.cache().variables[id].ty
            {
                self.values.retain(ty, value);
                self.values.release(ty, old);
            }
            self.effects.has_changed = true;
            self.controller.set_variable(id, warp, value);
        }
    }

    #[inline(always)]
    fn memory(&mut self, line: Line) -> Word {
        self.memory_use(line).read = true;
        self.values.memory(line)
    }

    fn set_memory(&mut self, line: Line, data: Word) {
        let (last_written, whole) = (self.last_written, self.binding.every_word);
        let usage = self.memory_use(line);
        usage.written |= if usage.read && last_written != 0 {
            last_written
        } else {
            whole
        };
        if !self.binding.protocol.assumes_coherence {
            self.values.set_memory(line, data);
        }
    }

    fn park(&mut self, queue: QueueId, line: Option<Line>, event: Event<'_>) {
        let kind = &self.binding.events[event.trigger.index()];
        self.values.retain_all(&kind.handles, event.args);
        let key = (queue, line.unwrap_or(NO_LINE));
        self.controller
            .park(key, event.into(), self.effects.breakdown);
    }

    fn unpark(&mut self, queue: QueueId, line: Option<Line>) -> Vec<HeldEvent> {
        let parked = self.controller.unpark((queue, line.unwrap_or(NO_LINE)));
        for (event, breakdown) in parked.iter().rev() {
            let kind = &self.binding.events[event.trigger.index()];
            self.values.release_all(&kind.handles, &event.args);
            self.effects.unparked.push(*breakdown);
        }
        parked.into_iter().map(|(event, _)| event).collect()
    }

    fn retrying(&mut self, op: Option<Word>) {
        self.save_breakdown();
        if let Some(op) = op {
            self.effects.breakdown =
                (self.values).breakdown_of(op as OpId, &self.effects.breakdown);
        } else if let Some(breakdown) = self.effects.unparked.pop()
            && breakdown.origin() != self.effects.breakdown.origin()
        {
            self.effects.breakdown = breakdown.resumed(self.effects.breakdown.time);
        }
    }

    fn here(&self) -> Word {
        Node::whole(self.controller.unit())
    }

    fn parent(&self) -> Word {
        self.controller.parent()
    }

    fn children(&mut self) -> Word {
        let unit = &self.binding.topology.units()[self.controller.unit()];
        self.controller.children_or(|| {
            let set = self.values.sets.of(unit.children.iter().copied());
            self.values.retain(Type::Set, set);
            set
        })
    }

    fn is_local(&self, line: Line) -> bool {
        self.binding.is_local(self.controller.unit(), line)
    }

    fn now(&self) -> Word {
        self.effects.breakdown.time
    }

    fn count_limit(&self) -> u64 {
        COUNT_LIMIT
    }

    fn choose(&mut self, candidates: Candidates<'_>) -> Word {
        draw(&mut self.controller.rng, candidates)
    }

    fn not_after(&mut self, a: Word, b: Word) -> bool {
        a <= b
    }

    fn max(&mut self, a: Word, b: Word) -> Word {
        a.max(b)
    }

    fn later(&mut self, time: Word, by: u64) -> Word {
        self.values.later(time, by)
    }

    fn singleton(&mut self, unit: UnitId) -> Word {
        Sets::singleton(unit)
    }

    fn set_union(&mut self, a: Word, b: Word) -> Word {
        self.values.sets.union(a, b)
    }

    fn set_without(&mut self, a: Word, b: Word) -> Word {
        self.values.sets.without(a, b)
    }

    fn set_contains(&self, set: Word, unit: UnitId) -> bool {
        self.values.sets.contains(set, unit)
    }

    fn set_size(&self, set: Word) -> usize {
        self.values.sets.size(set)
    }

    fn set_members(&self, set: Word, nodes: &mut Vec<Word>) {
        let sets = &self.values.sets;
        sets.for_each(set, |unit| nodes.push(Node::whole(unit)));
    }

    fn every_word(&self) -> Word {
        self.binding.every_word.into()
    }

    fn data_words(&self, data: Word) -> Word {
        data::words(data).into()
    }

    fn merge(&mut self, under: Word, over: Word) -> Word {
        self.last_written = data::words(over);
        self.values.data.merge(under, over)
    }

    fn only(&mut self, data: Word, mask: Word) -> Word {
        self.values.data.only(data, mask as u32)
    }

    fn patch(&mut self, op: Word, data: Word) -> Word {
        let store = &self.values.ops[op as OpId];
        self.last_written = store.words;
        if let Some(observed) = &mut self.effects.observed
            && store.has_payload
            && !store.performed
        {
            observed.performed.push((op as OpId, true));
        }
        self.values.patch(op as OpId, data)
    }

    fn op_class(&self, op: Word) -> OpClass {
        self.values.ops[op as OpId].class
    }

    fn op_line(&self, op: Word) -> Line {
        self.values.ops[op as OpId].line
    }

    fn op_words(&self, op: Word) -> Word {
        self.values.ops[op as OpId].words.into()
    }

    fn owns(&self, op: Word) -> bool {
        self.values.ops[op as OpId].cu as usize == self.controller.unit()
    }

    #[inline(always)]
    fn send(&mut self, to: Node, message: MessageId, line: Option<Line>, args: &[Word]) -> usize {
        let receivers = self.receivers(to, line);
        for receiver in receivers.clone() {
            self.send_to(receiver, message, line.unwrap_or(NO_LINE), args);
        }
        receivers.len()
    }

    fn perform(&mut self, id: Word, data: Word, at: Option<Word>) -> Word {
        let op = &mut self.values.ops[id as OpId];
        if std::mem::replace(&mut op.performed, true) {
            self.effects.error = Some(StepError::Fault("an access is performed twice"));
        }
        self.last_written = op.words;
        if op.class.kind == OpKind::Atomic
            && let Some(pass) = self.binding.atomic_pass
        {
            self.effects.atomic_passes += pass.count(op.words) + u32::from(op.conflicts);
        }
        if let Some((usage, _)) = self.effects.memory_uses.last_mut() {
            usage.used |= u32::from(op.class.kind.reads()) * op.words;
        }
        if !op.has_payload {
            return data | Word::from(op.words);
        }
        let protocol = self.binding.protocol;
        op.is_buffered = self.controller.machine() + 1 < protocol.machines.len()
            && !matches!(protocol.promise, Promise::Sc | Promise::Tso);
        let (words, changes) = (Word::from(op.words), self.values.changes());
        let performed = match self.binding.protocol.assumes_coherence {
            true => self
                .values
                .perform_on_latest(id as OpId)
                .map(|()| data | words),
            false => self.values.perform(id as OpId, data, at),
        };
        if let Some(observed) = &mut self.effects.observed {
            (observed.performed).push((id as OpId, self.values.changes() != changes));
        }
        performed.unwrap_or_else(|violation| {
            let error = StepError::Audit(id as OpId, violation);
            self.effects.error.get_or_insert(error);
            data
        })
    }

    #[inline(always)]
    fn complete(&mut self, id: Word) {
        let op = &mut self.values.ops[id as OpId];
        let fault = if std::mem::replace(&mut op.completed, true) {
            "an operation is completed twice"
        } else if op.class.returns() && !op.performed {
            "a load or an atomic is completed before it is performed"
        } else {
            let breakdown = (self.values).breakdown_of(id as OpId, &self.effects.breakdown);
            return self.effects.completed.push((id as OpId, breakdown));
        };
        self.effects.error = Some(StepError::Fault(fault));
    }

    #[inline(always)]
    fn handled(&mut self, trigger: Trigger, state: StateId, outcome: Outcome) {
        let cell = self.controller.cache().plan(trigger.index(), state).cell;
        self.effects.count(cell, outcome);
    }

    fn took_arm(&mut self, arm: BranchId) {
        self.effects.fired[arm] = true;
    }

    fn fired(&mut self, handler: HandlerId) {
        self.effects.fired[handler] = true;
        if let Some(handlers) = &mut self.effects.handlers {
            handlers.push(handler);
        }
    }
}
