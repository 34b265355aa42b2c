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
use crate::audit::Violation;
use crate::binding::address::NO_LINE;
use crate::binding::needs::{ReadSet, variable_bit};
use crate::binding::{Binding, EventBinding};
use crate::events::Context;
use crate::events::packet::{MemoryUse, Packet, PacketId};
use crate::operation::OpId;
use crate::stats::breakdown::{Breakdown, Cause, Served};
use crate::storage::pool::Pool;
use crate::values::sets::Sets;
use crate::values::{Values, data};

/// What a step does outside its controller, buffered until the step has ended.
#[derive(Default)]
pub(super) struct Effects {
    /// The breakdown of the event that is being handled.
    pub breakdown: Breakdown,
    /// The messages sent, each with whether it waits for memory.
    pub sent: Vec<(PacketId, bool)>,
    pub memory_uses: Vec<MemoryUse>,
    pub completed: Vec<(OpId, Breakdown)>,
    pub changed: ReadSet,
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
    /// The L1 lines that changed, with their old and new states, if the run is observed.
    pub transitions: Option<Vec<(Line, [StateId; 2])>>,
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
        is_new_operation: bool,
    ) -> Self {
        Self {
            binding,
            controller,
            values: &mut context.values,
            packets: &mut context.packets,
            effects,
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
        let (binding, topology) = (self.binding, &self.binding.topology);
        let unit = &topology.units()[to.unit];
        let bank_map = &binding.machines[unit.machine].geometry.bank_map;
        match unit.controllers.len() {
            1 => unit.controllers.clone(),
            _ => topology.receivers(to, line, |line, _| bank_map.locate(line).0 as usize),
        }
    }

    /// Sorts the lines that an `each` visits, if the protocol can tell their order.
    pub fn put_in_order(&self, lines: &mut [Line]) {
        if self.binding.protocol.uses.line_order {
            lines.sort_unstable();
        }
    }

    /// Saves the breakdown of an incomplete operation after a handler, if the operation has just
    /// reached its L1 or the handler sent nothing on. Another event may later complete it.
    pub fn save_breakdown(&mut self) {
        let (breakdown, sent) = (&self.effects.breakdown, self.effects.sent.len());
        let ends = std::mem::replace(&mut self.sent, sent) == sent;
        if (std::mem::take(&mut self.is_new_operation) || ends) && breakdown.op != 0 {
            let op = &self.values.ops[breakdown.op];
            if !op.completed && op.issued as u32 == breakdown.issued {
                self.values.save_breakdown(breakdown.op, breakdown);
            }
        }
    }

    /// An operation's breakdown. If another's event is moving it on, it has waited for that event.
    fn breakdown_of(&self, op: OpId) -> Breakdown {
        if (op, self.values.ops[op].issued as u32) == self.effects.breakdown.origin() {
            self.effects.breakdown
        } else {
            self.resumed(self.values.saved_breakdown(op))
        }
    }

    fn resumed(&self, mut breakdown: Breakdown) -> Breakdown {
        breakdown.charge_until(Cause::Coherence, self.effects.breakdown.time);
        breakdown.reach(Served::Merged);
        breakdown
    }

    /// The index, within its CU, of the warp whose copy of a `per warp` variable is meant.
    pub fn warp_index(&self, op: Option<Word>) -> usize {
        let index = |op| self.values.ops[op as OpId].warp % self.binding.spec.cu.warps;
        op.map_or(0, index) as usize
    }

    fn memory_use(&mut self, line: Line) -> &mut MemoryUse {
        let memory_uses = &mut self.effects.memory_uses;
        if memory_uses.last().is_none_or(|usage| usage.line != line) {
            memory_uses.push(MemoryUse {
                line,
                breakdown: self.effects.breakdown,
                ..MemoryUse::default()
            });
        }
        let last = memory_uses.len() - 1;
        &mut memory_uses[last]
    }

    #[inline(never)]
    fn send_to(
        &mut self,
        receiver: ControllerId,
        message: MessageId,
        line: Option<Line>,
        args: &[Word],
    ) {
        let event = Trigger::Message(message).index();
        let (kind, place) = (
            &self.binding.events[event],
            self.binding.controllers[receiver],
        );
        let (bytes, carried) = self.measure(kind, args);
        self.values.retain_all(&kind.handles, args);
        let (sender, machine) = (self.controller.id(), self.controller.machine());
        let id = self.packets.allocate();
        let packet = &mut self.packets[id];
        packet.reset(
            event,
            line.unwrap_or(NO_LINE),
            &self.effects.breakdown,
            args,
        );
        if machine == 0 && carried != 0 && sender != u32::from(packet.breakdown.cu) {
            packet.breakdown.reach(Served::Peer);
        }
        (packet.from, packet.to) = (sender, receiver as u32);
        (packet.at, packet.destination) = (self.controller.node(), place.node);
        packet.is_from_above = machine >= place.machine as usize;
        packet.bytes = u16::try_from(bytes).unwrap_or(u16::MAX);
        let waits_for_memory = self.wait_for_memory(id, line, carried);
        self.effects.sent.push((id, waits_for_memory));
    }

    /// A message's size, and the words of memory that it carries.
    fn measure(&self, kind: &EventBinding, args: &[Word]) -> (u32, u32) {
        let spec = self.binding.spec;
        let masked = |words: u32| match words == self.binding.every_word {
            true => spec.line as u32,
            false => 4 * words.count_ones() + (spec.line as u32 / 4).div_ceil(8),
        };
        let (mut bytes, mut carried) = (kind.bytes, 0);
        for &(index, ty) in &kind.handles.others {
            bytes += match ty {
                Type::Data => {
                    carried |= data::words(args[index]);
                    masked(data::words(args[index]))
                }
                _ => self.values.sets.size(args[index]) as u32 * spec.messages.id,
            };
        }
        for &index in &kind.handles.ops {
            let op = &self.values.ops[args[index] as OpId];
            if !op.performed && op.class.kind.writes() {
                let conflicts = u32::from(op.conflicts);
                bytes += match spec.sector < spec.line {
                    true => (self.binding.sector.count(op.words) + conflicts) * spec.sector as u32,
                    false => masked(op.words) + 4 * conflicts,
                };
            } else if op.performed && op.returns && !op.completed && !kind.has_data {
                carried |= op.words;
                bytes += 4 * op.words.count_ones();
            }
        }
        (bytes, carried)
    }

    /// Makes a message wait for the step's latest use of memory, if it carries that line's data or
    /// follows a write to it. Gives whether it waits.
    fn wait_for_memory(&mut self, id: PacketId, line: Option<Line>, carried: u32) -> bool {
        let Some(usage) = self.effects.memory_uses.last_mut() else {
            return false;
        };
        if line.is_some_and(|line| line != usage.line) || carried | usage.written == 0 {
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
        let lines = self.controller.lines();
        let entry = lines.find(line).entry;
        entry.map_or((0, &[]), |entry| (lines.state(entry), lines.fields(entry)))
    }

    fn set_line(&mut self, line: Line, state: StateId, fields: &[Word]) {
        let location = self.controller.lines().find(line);
        let (old, changed) = self
            .controller
            .set_line(location, (state, fields), self.values);
        self.effects.changed |= changed;
        let cache = self.controller.cache();
        if cache.config.fill_latency != 0
            && cache.is_transient(old)
            && (state != 0 && !cache.is_transient(state))
            && let Some(way) = location.entry
        {
            (self.controller).reserve_for_fill(way, self.effects.breakdown.time);
        }
        if let Some(transitions) = &mut self.effects.transitions
            && self.controller.machine() == 0
        {
            transitions.push((line, [old, state]));
        }
    }

    fn set_field(&mut self, line: Line, index: usize, value: Word) {
        let (state, held) = self.line(line);
        if held.get(index) == Some(&value) {
            return;
        }
        let machine = &self.binding.protocol.machines[self.controller.machine()];
        let mut fields = SmallVec::<[Word; 8]>::from_slice(held);
        fields.resize(machine.states[state].fields.len(), 0);
        if std::mem::replace(&mut fields[index], value) != value {
            self.set_line(line, state, &fields);
        }
    }

    fn lines_in(&self, states: StateSet, lines: &mut Vec<Line>) {
        let (array, first) = (self.controller.lines(), lines.len());
        if self.any_line_in(states) {
            lines.extend(array.in_states(states).map(|entry| array.line(entry)));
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

    fn set_variable(&mut self, id: VariableId, op: Option<Word>, value: Word) {
        let warp = self.warp_index(op);
        let old = self.controller.variable(id, warp);
        if old != value {
            let ty = self.binding.protocol.machines[self.controller.machine()].variables[id].ty;
            self.values.retain(ty, value);
            self.values.release(ty, old);
            self.effects.changed |= variable_bit(id);
            self.controller.set_variable(id, warp, value);
        }
    }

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
            self.effects.breakdown = self.breakdown_of(op as OpId);
        } else if let Some(breakdown) = self.effects.unparked.pop()
            && breakdown.origin() != self.effects.breakdown.origin()
        {
            self.effects.breakdown = self.resumed(breakdown);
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
            let set = self.values.sets.of(unit.children.clone());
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
        u32::MAX.into()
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
        self.last_written = self.values.ops[op as OpId].words;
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

    fn send(&mut self, to: Node, message: MessageId, line: Option<Line>, args: &[Word]) -> usize {
        let receivers = self.receivers(to, line);
        for receiver in receivers.clone() {
            self.send_to(receiver, message, line, args);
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
        if let Some(usage) = self.effects.memory_uses.last_mut() {
            usage.used |= u32::from(op.class.kind.reads()) * op.words;
        }
        if !op.has_payload {
            return data | Word::from(op.words);
        }
        let protocol = self.binding.protocol;
        op.is_buffered = self.controller.machine() + 1 < protocol.machines.len()
            && !matches!(protocol.promise, Promise::Sc | Promise::Tso);
        let performed = match self.binding.protocol.assumes_coherence {
            true => {
                let words = Word::from(op.words);
                self.values
                    .perform_on_latest(id as OpId)
                    .map(|()| data | words)
            }
            false => self.values.perform(id as OpId, data, at),
        };
        performed.unwrap_or_else(|violation| {
            let error = StepError::Audit(id as OpId, violation);
            self.effects.error.get_or_insert(error);
            data
        })
    }

    fn complete(&mut self, id: Word) {
        let op = &mut self.values.ops[id as OpId];
        let fault = if std::mem::replace(&mut op.completed, true) {
            "an operation is completed twice"
        } else if op.class.kind.reads() && !op.performed {
            "a load or an atomic is completed before it is performed"
        } else {
            let breakdown = self.breakdown_of(id as OpId);
            return self.effects.completed.push((id as OpId, breakdown));
        };
        self.effects.error = Some(StepError::Fault(fault));
    }

    fn handled(&mut self, trigger: Trigger, state: StateId, outcome: Outcome) {
        let cell = self.controller.cache().cell(trigger.index(), state);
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
