//! One step of one controller: the interpreter runs on its words, and its effects are collected.

use cohesim_protocols::ir::{
    BranchId, HandlerId, MessageId, QueueId, StateId, StateSet, Trigger, VariableId,
};
use cohesim_protocols::{
    Abstraction, Candidates, ControllerId, Environment, Event as HandlerEvent, Fault, HeldEvent,
    Interpreter, Line, Node, OpClass, Outcome, Unit, UnitId, Word,
};
use smallvec::SmallVec;

use super::choices::{Choices, Pick};
use super::values::{self, Op, Times, value_of};
use super::{Controller, Event, Fabric, Packet};
use crate::report::Failure;

/// Gives the value that an operation writes to a word, from the value there if there is one.
pub type Writer<'a> = &'a mut dyn FnMut(Op, usize, Option<u8>) -> u8;

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Send {
        to: ControllerId,
        packet: Packet,
    },
    Perform {
        op: Op,
        before: Word,
        after: Word,
        at: Option<Word>,
    },
    Complete(Op),
}

/// What one step did outside its controller.
#[derive(Clone, Debug)]
pub struct Response {
    pub outcome: Result<Outcome, Box<Fault>>,
    pub effects: Vec<Effect>,
    pub fired: SmallVec<[HandlerId; 2]>,
    /// The arms of `if`s that were taken, in half the width of a [`BranchId`] so that more fit inline.
    arms: SmallVec<[u32; 4]>,
    /// The time to which the physical clock advances, because time elapses or the event waits for it.
    pub now: Option<Word>,
    pub choices: Choices,
}

impl Default for Response {
    fn default() -> Self {
        Self {
            outcome: Ok(Outcome::Done),
            effects: Vec::new(),
            fired: SmallVec::new(),
            arms: SmallVec::new(),
            now: None,
            choices: Choices::default(),
        }
    }
}

impl Response {
    /// The handlers that fired and the arms that they took.
    pub fn branches(&self) -> impl Iterator<Item = BranchId> {
        let arms = self.arms.iter().map(|&arm| arm as BranchId);
        self.fired.iter().copied().chain(arms)
    }

    /// Whether two steps did the same outside their controller, whatever they chose.
    pub fn is_like(&self, other: &Self) -> bool {
        (
            &self.outcome,
            &self.effects,
            &self.fired,
            &self.arms,
            self.now,
        ) == (
            &other.outcome,
            &other.effects,
            &other.fired,
            &other.arms,
            other.now,
        )
    }

    fn is_silent(&self) -> bool {
        self.outcome == Ok(Outcome::Done) && self.effects.is_empty()
    }
}

/// Why a move leads to no state.
#[derive(Clone, Debug)]
pub enum Stop {
    /// It contradicts the witness's guess. The same move with the other guess is explored.
    Pruned,
    /// It takes a time past the bound, or waits for a time that will come.
    Cut,
    /// It sends to a full queue, and so stalls.
    Full,
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Fabric {
    /// Gives `event` to the controller `id`, whose state is changed in place. The step follows `script`
    /// in its choices as far as it can.
    pub fn step(
        &self,
        id: ControllerId,
        controller: &mut Controller,
        (event, script): (&Event, &[Pick]),
        times: &mut dyn Times,
        writer: Writer<'_>,
    ) -> Response {
        let Some(handled) = self.for_handler(event) else {
            let mut response = Response::default();
            if let Event::Elapse(by) = *event {
                response.now = Some(times.elapse(self.now(id, controller), by));
            } else if let Event::Deliver(packet) = event {
                let packet = Packet {
                    has_crossed: true,
                    ..packet.clone()
                };
                response.effects.push(Effect::Send { to: id, packet });
            }
            return response;
        };
        let mut interpret = |controller: &mut Controller| {
            let mut storage = Storage {
                fabric: self,
                id,
                controller,
                times,
                writer,
                script,
                response: Response::default(),
            };
            let machine = self.machine_id(id);
            let outcome =
                Interpreter::default().step(&self.protocol, machine, &mut storage, handled);
            if let Ok(Outcome::StalledUntil(time)) = outcome {
                storage.response.now = Some(time);
            }
            Response {
                outcome: storage.response.choices.check_ways().and(outcome),
                ..storage.response
            }
        };
        let mut response = interpret(controller);
        if let (&Event::Tick(most), true) = (event, response.is_silent()) {
            for _ in 1..most {
                let mut later = controller.clone();
                let next = interpret(&mut later);
                for &handler in &next.fired {
                    if !response.fired.contains(&handler) {
                        response.fired.push(handler);
                    }
                }
                // Each tick of a burst chooses alike, so after one that changes nothing, none would.
                if !next.is_silent()
                    || next.choices.made != response.choices.made
                    || later == *controller
                {
                    break;
                }
                *controller = later;
            }
        }
        response
    }
}

/// What the interpreter sees of one controller during a step.
struct Storage<'a> {
    fabric: &'a Fabric,
    id: ControllerId,
    controller: &'a mut Controller,
    times: &'a mut dyn Times,
    writer: Writer<'a>,
    script: &'a [Pick],
    response: Response,
}

impl Storage<'_> {
    fn unit(&self) -> &Unit {
        &self.fabric.topology.units()[self.fabric.topology.unit_of(self.id)]
    }

    fn slot(&mut self, line: Line) -> &mut [Word] {
        let stride = self.fabric.layout(self.id).line_stride;
        &mut self.controller.words[stride * self.fabric.entry_of(self.id, line) as usize..]
            [..stride]
    }

    fn present(&self, states: StateSet) -> impl Iterator<Item = Line> {
        self.fabric
            .entries_of(self.id)
            .filter(move |&line| states >> self.line(line).0 & 1 == 1)
    }
}

fn warp_of(op: Option<Word>) -> usize {
    op.map_or(0, |op| Op::decode(op).warp.into())
}

impl Environment for Storage<'_> {
    fn line(&self, line: Line) -> (StateId, &[Word]) {
        self.fabric.line(self.id, self.controller, line)
    }

    fn set_line(&mut self, line: Line, state: StateId, fields: &[Word]) {
        let slot = self.slot(line);
        slot.fill(0);
        slot[0] = state as Word;
        slot[1..=fields.len()].copy_from_slice(fields);
    }

    fn set_field(&mut self, line: Line, index: usize, value: Word) {
        self.slot(line)[1 + index] = value;
    }

    fn lines_in(&self, states: StateSet, lines: &mut Vec<Line>) {
        lines.extend(self.present(states));
    }

    fn any_line_in(&self, states: StateSet) -> bool {
        self.present(states).next().is_some()
    }

    fn region(&self, line: Line) -> std::ops::Range<Line> {
        self.fabric.region(line)
    }

    fn variable(&self, id: VariableId, op: Option<Word>) -> Word {
        self.fabric
            .variable(self.id, self.controller, id, warp_of(op))
    }

    fn set_variable(&mut self, id: VariableId, op: Option<Word>, value: Word) {
        self.fabric
            .set_variable(self.id, self.controller, id, warp_of(op), value);
    }

    fn memory(&mut self, line: Line) -> Word {
        self.controller.words[self.fabric.layout(self.id).memory + line as usize]
    }

    fn set_memory(&mut self, line: Line, data: Word) {
        self.controller.words[self.fabric.layout(self.id).memory + line as usize] = data;
    }

    fn park(&mut self, queue: QueueId, line: Option<Line>, event: HandlerEvent<'_>) {
        let mut held = HeldEvent::from(event);
        if let Trigger::Message(message) = event.trigger
            && !self.fabric.protocol.messages[message].sender_is_read
        {
            held.sender = 0;
        }
        let parked = &mut self.controller.parked;
        let place = parked.partition_point(|entry| (entry.0, entry.1) <= (queue, line));
        parked.insert(place, (queue, line, held));
    }

    fn unpark(&mut self, queue: QueueId, line: Option<Line>) -> Vec<HeldEvent> {
        let taken = self
            .controller
            .parked
            .extract_if(.., |entry| (entry.0, entry.1) == (queue, line));
        taken.map(|(_, _, event)| event).collect()
    }

    fn here(&self) -> Word {
        Node::whole(self.fabric.topology.unit_of(self.id))
    }

    fn parent(&self) -> Word {
        self.unit().parent.map_or(0, Node::whole)
    }

    fn children(&mut self) -> Word {
        self.unit()
            .children
            .iter()
            .fold(0, |set, child| set | 1 << child)
    }

    fn is_local(&self, line: Line) -> bool {
        let (shape, cus) = (self.fabric.shape, &self.unit().cus);
        let modules = cus.start / shape.cus..cus.end.div_ceil(shape.cus);
        modules.contains(&self.fabric.homes[self.fabric.region(line).start as usize])
    }

    fn now(&self) -> Word {
        self.fabric.now(self.id, self.controller)
    }

    fn count_limit(&self) -> u64 {
        self.fabric.count_limit
    }

    fn choose(&mut self, candidates: Candidates<'_>) -> Word {
        self.response.choices.choose(self.script, candidates)
    }

    fn abstraction(&mut self) -> Option<&mut dyn Abstraction> {
        self.times.abstraction()
    }

    fn not_after(&mut self, a: Word, b: Word) -> bool {
        self.times.not_after(a, b)
    }

    fn max(&mut self, a: Word, b: Word) -> Word {
        self.times.max(a, b)
    }

    fn later(&mut self, time: Word, by: u64) -> Word {
        self.times.later(time, by)
    }

    fn singleton(&mut self, unit: UnitId) -> Word {
        1 << unit
    }

    fn set_union(&mut self, a: Word, b: Word) -> Word {
        a | b
    }

    fn set_without(&mut self, a: Word, b: Word) -> Word {
        a & !b
    }

    fn set_contains(&self, set: Word, unit: UnitId) -> bool {
        set >> unit & 1 == 1
    }

    fn set_size(&self, set: Word) -> usize {
        set.count_ones() as usize
    }

    fn set_members(&self, set: Word, nodes: &mut Vec<Word>) {
        let units = 0..self.fabric.topology.units().len();
        nodes.extend(
            units
                .filter(|&unit| self.set_contains(set, unit))
                .map(Node::whole),
        );
    }

    fn every_word(&self) -> Word {
        (1 << self.fabric.shape.words) - 1
    }

    fn data_words(&self, data: Word) -> Word {
        values::words_of(data)
    }

    fn merge(&mut self, under: Word, over: Word) -> Word {
        values::only(under, !values::words_of(over)) | over
    }

    fn only(&mut self, data: Word, mask: Word) -> Word {
        values::only(data, mask)
    }

    fn patch(&mut self, op: Word, data: Word) -> Word {
        let op = Op::decode(op);
        let words = (0..self.fabric.shape.words).filter(|word| op.words >> word & 1 == 1);
        words.fold(data, |data, word| {
            values::with_value(data, word, (self.writer)(op, word, value_of(data, word)))
        })
    }

    fn op_class(&self, op: Word) -> OpClass {
        Op::decode(op).class
    }

    fn op_line(&self, op: Word) -> Line {
        Op::decode(op).line.into()
    }

    fn op_words(&self, op: Word) -> Word {
        Op::decode(op).words.into()
    }

    fn owns(&self, op: Word) -> bool {
        self.fabric.l1_of(warp_of(Some(op))) == self.id
    }

    fn send(&mut self, to: Node, message: MessageId, line: Option<Line>, args: &[Word]) -> usize {
        let Fabric {
            protocol,
            topology,
            region_lines,
            ..
        } = self.fabric;
        let ordered_by_sender = protocol
            .delivery(message)
            .fifo(self.id, line)
            .is_some_and(|fifo| fifo.sender.is_some());
        let sender =
            (ordered_by_sender || protocol.messages[message].sender_is_read).then_some(self.id);
        let receivers =
            topology.receivers(to, line, |line, banks| line as usize / region_lines % banks);
        let packet = Packet {
            message,
            line,
            sender,
            args: args.into(),
            has_crossed: false,
        };
        self.response
            .effects
            .extend(receivers.clone().map(|to| Effect::Send {
                to,
                packet: packet.clone(),
            }));
        receivers.len()
    }

    fn perform(&mut self, op: Word, before: Word, at: Option<Word>) -> Word {
        let after = if self.op_class(op).kind.writes() {
            self.patch(op, before)
        } else {
            before
        };
        self.response.effects.push(Effect::Perform {
            op: Op::decode(op),
            before,
            after,
            at,
        });
        after
    }

    fn complete(&mut self, op: Word) {
        self.response.effects.push(Effect::Complete(Op::decode(op)));
    }

    fn fired(&mut self, handler: HandlerId) {
        self.response.fired.push(handler);
    }

    fn took_arm(&mut self, arm: BranchId) {
        self.response.arms.push(arm as u32);
    }
}
