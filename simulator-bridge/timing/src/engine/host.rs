//! The timing model's side of the step function.

use std::collections::VecDeque;

use cohesim_protocols::ir::{HandlerId, MessageId, QueueId, StateId, StateSet, Type, VariableId};
use cohesim_protocols::{Event, HeldEvent, Host, Line, Node, OpClass, UnitId, Word};
use smallvec::SmallVec;

use super::controller::Controller;
use super::effects::{Effects, Touch, Trouble};
use super::packet::{Packet, PacketId};
use crate::address::NO_LINE;
use crate::binding::{Binding, Housing};
use crate::journey::Journey;
use crate::needs::variable_part;
use crate::pages::Pages;
use crate::pool::Pool;
use crate::values::{OpId, Sets, Values, data};
use crate::{Cause, Served};

pub(super) struct StepHost<'a> {
    pub binding: &'a Binding<'a>,
    pub housing: &'a Housing,
    pub id: u32,
    pub controller: &'a mut Controller,
    pub pages: &'a Pages<'a>,
    pub values: &'a mut Values,
    pub packets: &'a mut Pool<Packet>,
    pub effects: &'a mut Effects,
    pub ready: &'a mut VecDeque<PacketId>,
    pub fired: &'a mut [bool],
    /// Whether the event is an operation whose journey has yet to be kept.
    pub arriving: bool,
    /// How many messages the step's earlier handlers sent.
    pub sent: usize,
    /// The words that the latest `perform`, `patch` or `merge` wrote.
    pub fresh: u32,
}

impl StepHost<'_> {
    /// After a handler, keeps the journey of an operation that is still open, if that has reached its
    /// L1 or goes no further. Another's event may then complete it.
    #[inline]
    pub fn keep_journey(&mut self) {
        let (journey, sent) = (&self.effects.journey, self.effects.sent.len());
        let ends = std::mem::replace(&mut self.sent, sent) == sent;
        if (std::mem::take(&mut self.arriving) || ends) && journey.op != 0 {
            let op = &self.values.ops[journey.op];
            if !op.completed && op.issued as u32 == journey.issued {
                self.values.accept(journey.op, journey);
            }
        }
    }

    /// An operation that another's event moves on has been waiting for that one.
    #[inline]
    fn journey_of(&self, op: OpId) -> Journey {
        if (op, self.values.ops[op].issued as u32) == self.effects.journey.origin() {
            self.effects.journey
        } else {
            self.resumed(self.values.accepted(op))
        }
    }

    fn resumed(&self, mut journey: Journey) -> Journey {
        journey.spend_until(Cause::Coherence, self.effects.journey.time);
        journey.reach(Served::Merged);
        journey
    }

    #[inline]
    fn variable_index(&self, id: VariableId, op: Option<Word>) -> usize {
        let slot = |op| self.values.ops[op as OpId].warp % self.binding.spec.cu.warps;
        self.housing.variables[id] + op.map_or(0, slot) as usize
    }

    #[inline]
    fn touch(&mut self, line: Line) -> &mut Touch {
        let touches = &mut self.effects.touches;
        if touches.last().is_none_or(|touch| touch.line != line) {
            touches.push(Touch {
                line,
                journey: self.effects.journey,
                ..Touch::default()
            });
        }
        let last = touches.len() - 1;
        &mut touches[last]
    }
}

impl Host for StepHost<'_> {
    #[inline(always)]
    fn line(&self, line: Line) -> (StateId, &[Word]) {
        let lines = &self.controller.lines;
        let slot = lines.find(line).slot;
        slot.map_or((0, &[]), |slot| (lines.state(slot), lines.fields(slot)))
    }

    #[inline]
    fn set_line(&mut self, line: Line, state: StateId, fields: &[Word]) {
        let found = self.controller.lines.find(line);
        let (old, parts) = self.controller.move_line(
            self.housing,
            self.values,
            found,
            (state, fields),
            self.ready,
        );
        self.effects.changed |= parts;
        if let Some(transitions) = &mut self.effects.transitions
            && self.controller.machine == 0
        {
            transitions.push((line, [old, state]));
        }
    }

    fn set_field(&mut self, line: Line, index: usize, value: Word) {
        let (state, held) = self.line(line);
        if held.get(index) == Some(&value) {
            return;
        }
        let machine = &self.binding.protocol.machines[self.controller.machine];
        let mut fields = SmallVec::<[Word; 8]>::from_slice(held);
        fields.resize(machine.states[state].fields.len(), 0);
        if std::mem::replace(&mut fields[index], value) != value {
            self.set_line(line, state, &fields);
        }
    }

    fn lines_in(&self, states: StateSet, lines: &mut Vec<Line>) {
        let (store, first) = (&self.controller.lines, lines.len());
        if self.any_line_in(states) {
            lines.extend(store.in_states(states).map(|slot| store.line(slot)));
        }
        if self.binding.protocol.uses.line_order {
            lines[first..].sort_unstable();
        }
    }

    fn any_line_in(&self, states: StateSet) -> bool {
        self.controller.populated & states != 0
    }

    #[inline]
    fn variable(&self, id: VariableId, op: Option<Word>) -> Word {
        self.controller.variables[self.variable_index(id, op)]
    }

    fn set_variable(&mut self, id: VariableId, op: Option<Word>, value: Word) {
        let index = self.variable_index(id, op);
        let old = std::mem::replace(&mut self.controller.variables[index], value);
        if old != value {
            let ty = self.binding.protocol.machines[self.controller.machine].variables[id].ty;
            self.values.retain(ty, value);
            self.values.release(ty, old);
            self.effects.changed |= variable_part(id);
            self.controller
                .waits
                .parts_changed(variable_part(id), self.ready);
        }
    }

    fn memory(&mut self, line: Line) -> Word {
        self.touch(line).read = true;
        self.values.memory(line)
    }

    fn set_memory(&mut self, line: Line, data: Word) {
        let (fresh, whole) = (self.fresh, self.binding.every_word);
        let touch = self.touch(line);
        touch.written |= if touch.read && fresh != 0 {
            fresh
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
        let parked = self
            .controller
            .parked
            .entry((queue, line.unwrap_or(NO_LINE)));
        parked
            .or_default()
            .push((event.into(), self.effects.journey));
    }

    fn unpark(&mut self, queue: QueueId, line: Option<Line>) -> Vec<HeldEvent> {
        let key = (queue, line.unwrap_or(NO_LINE));
        let parked = self.controller.parked.remove(&key).unwrap_or_default();
        for (event, journey) in parked.iter().rev() {
            let kind = &self.binding.events[event.trigger.index()];
            self.values.release_all(&kind.handles, &event.args);
            self.effects.unparked.push(*journey);
        }
        parked.into_iter().map(|(event, _)| event).collect()
    }

    fn retrying(&mut self, op: Option<Word>) {
        self.keep_journey();
        if let Some(op) = op {
            self.effects.journey = self.journey_of(op as OpId);
        } else if let Some(journey) = self.effects.unparked.pop()
            && journey.origin() != self.effects.journey.origin()
        {
            self.effects.journey = self.resumed(journey);
        }
    }

    fn here(&self) -> Word {
        Node::whole(self.controller.unit)
    }

    fn parent(&self) -> Word {
        self.controller.parent
    }

    fn children(&mut self) -> Word {
        let unit = &self.binding.topology.units()[self.controller.unit];
        *self.controller.children.get_or_insert_with(|| {
            let set = self.values.sets.of(unit.children.clone());
            self.values.retain(Type::Set, set);
            set
        })
    }

    fn is_local(&self, line: Line) -> bool {
        self.binding.is_local(self.controller.unit, line)
    }

    fn now(&self) -> Word {
        self.effects.journey.time
    }

    fn count_limit(&self) -> u64 {
        u32::MAX.into()
    }

    fn not_after(&mut self, a: Word, b: Word) -> bool {
        a <= b
    }

    fn max(&mut self, a: Word, b: Word) -> Word {
        a.max(b)
    }

    fn later(&mut self, time: Word, by: u64) -> Word {
        let later = time.saturating_add(by);
        self.values.latest_time = self.values.latest_time.max(later);
        later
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
        self.fresh = data::words(over);
        self.values.contents.merge(under, over)
    }

    fn only(&mut self, data: Word, mask: Word) -> Word {
        self.values.contents.only(data, mask as u32)
    }

    fn patch(&mut self, op: Word, data: Word) -> Word {
        self.fresh = self.values.ops[op as OpId].words;
        self.values.patch(op as OpId, data)
    }

    #[inline]
    fn op_class(&self, op: Word) -> OpClass {
        self.values.ops[op as OpId].class
    }

    #[inline]
    fn op_line(&self, op: Word) -> Line {
        self.values.ops[op as OpId].line
    }

    #[inline]
    fn op_words(&self, op: Word) -> Word {
        self.values.ops[op as OpId].words.into()
    }

    #[inline]
    fn owns(&self, op: Word) -> bool {
        self.values.ops[op as OpId].cu as usize == self.controller.unit
    }

    #[inline]
    fn send(&mut self, to: Node, message: MessageId, line: Option<Line>, args: &[Word]) -> usize {
        self.send_copies(to, message, line, args)
    }

    #[inline]
    fn perform(&mut self, id: Word, data: Word, at: Option<Word>) -> Word {
        let op = &mut self.values.ops[id as OpId];
        if std::mem::replace(&mut op.performed, true) {
            self.effects.trouble = Some(Trouble::Fault("an access is performed twice"));
        }
        self.fresh = op.words;
        if let Some(touch) = self.effects.touches.last_mut() {
            touch.used |= u32::from(op.class.kind.reads()) * op.words;
        }
        if !op.valued {
            return data | Word::from(op.words);
        }
        let performed = match self.binding.protocol.assumes_coherence {
            true => {
                let words = Word::from(op.words);
                self.values
                    .perform_on_latest(id as OpId)
                    .map(|()| data | words)
            }
            false => self.values.perform(id as OpId, data, at),
        };
        performed.unwrap_or_else(|breach| {
            let trouble = Trouble::Audit(id as OpId, breach);
            self.effects.trouble.get_or_insert(trouble);
            data
        })
    }

    #[inline]
    fn complete(&mut self, id: Word) {
        let op = &mut self.values.ops[id as OpId];
        let fault = if std::mem::replace(&mut op.completed, true) {
            "an operation is completed twice"
        } else if op.class.kind.reads() && !op.performed {
            "a load or an atomic is completed before it is performed"
        } else {
            let journey = self.journey_of(id as OpId);
            return self.effects.completed.push((id as OpId, journey));
        };
        self.effects.trouble = Some(Trouble::Fault(fault));
    }

    #[inline]
    fn fired(&mut self, handler: HandlerId) {
        self.fired[handler] = true;
        if let Some(handlers) = &mut self.effects.handlers {
            handlers.push(handler);
        }
    }
}
