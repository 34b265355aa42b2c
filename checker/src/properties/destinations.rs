//! A points-to analysis of nodes and sets: to which machines each rule may send which messages.

use std::collections::{BTreeMap, BTreeSet};

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{
    Binary, Expr, MachineId, MessageId, Place, Rule, Slot, StateId, Stmt, Trigger, VariableId,
};

/// A kind of message at a machine that receives it.
pub type Arrival = (MachineId, MessageId);
/// The machines that a node or the members of a set may belong to, one bit each.
type Machines = u8;
type Frame = BTreeMap<Slot, Machines>;

/// A place of one machine that keeps a node or a set from one step to another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Field(StateId, usize),
    Variable(VariableId),
    Argument(Trigger, usize),
    Sender(Trigger),
}

/// A cell of a machine's table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub machine: MachineId,
    pub trigger: Trigger,
    pub state: StateId,
}

impl Cell {
    /// The cells of a trigger: one for each state, or only one if the trigger has no line.
    pub fn row(protocol: &Protocol, machine: MachineId, trigger: Trigger) -> Vec<Self> {
        let states = match protocol.has_line(trigger) {
            true => protocol.machines[machine].states.len(),
            false => 1,
        };
        let cell = |state| Self {
            machine,
            trigger,
            state,
        };
        (0..states).map(cell).collect()
    }

    /// The rules that can be reached, which end with the first that has no guard.
    pub fn rules(self, protocol: &Protocol) -> &[Rule] {
        let rules = protocol.machines[self.machine].rules(self.trigger, self.state);
        let last = rules.iter().position(|rule| rule.guard.is_none());
        last.map_or(rules, |last| &rules[..=last])
    }

    /// How many slots at the start of a rule's frame hold the line's fields.
    pub fn field_count(self, protocol: &Protocol) -> usize {
        match protocol.has_line(self.trigger) {
            true => protocol.machines[self.machine].states[self.state]
                .fields
                .len(),
            false => 0,
        }
    }
}

pub struct Destinations<'a> {
    protocol: &'a Protocol,
    held: BTreeMap<(MachineId, Holder), Machines>,
    /// By cell, and by the rule's position there.
    sends: BTreeMap<(Cell, usize), BTreeSet<Arrival>>,
}

impl<'a> Destinations<'a> {
    pub fn new(protocol: &'a Protocol) -> Self {
        let mut this = Self {
            protocol,
            held: BTreeMap::new(),
            sends: BTreeMap::new(),
        };
        let rows = itertools::iproduct!(0..protocol.machines.len(), protocol.triggers());
        let cells: Vec<Cell> = rows
            .flat_map(|(machine, trigger)| Cell::row(protocol, machine, trigger))
            .collect();
        loop {
            let before = this.held.clone();
            for &cell in &cells {
                for (nth, rule) in cell.rules(protocol).iter().enumerate() {
                    this.run((cell, nth), &rule.body, &mut this.frame(cell));
                }
            }
            if this.held == before {
                return this;
            }
        }
    }

    /// What the `nth` rule of a cell may send, without its retries.
    pub fn of(&self, cell: Cell, nth: usize) -> impl Iterator<Item = Arrival> {
        self.sends.get(&(cell, nth)).into_iter().flatten().copied()
    }

    /// Every message that some rule may send, with its receiver.
    pub fn arrivals(&self) -> BTreeSet<Arrival> {
        self.sends.values().flatten().copied().collect()
    }

    fn get(&self, machine: MachineId, holder: Holder) -> Machines {
        self.held.get(&(machine, holder)).copied().unwrap_or(0)
    }

    fn add(&mut self, machine: MachineId, holder: Holder, machines: Machines) {
        *self.held.entry((machine, holder)).or_default() |= machines;
    }

    fn frame(&self, cell: Cell) -> Frame {
        let fields = (0..cell.field_count(self.protocol)).map(|it| Holder::Field(cell.state, it));
        let arguments = match cell.trigger {
            Trigger::Message(id) => self.protocol.messages[id].fields.len(),
            _ => 0,
        };
        let holders = fields.chain((0..arguments).map(|it| Holder::Argument(cell.trigger, it)));
        holders
            .map(|holder| self.get(cell.machine, holder))
            .enumerate()
            .collect()
    }

    fn value(&self, cell: Cell, frame: &Frame, expr: &Expr) -> Machines {
        match expr {
            Expr::Local(slot) => frame.get(slot).copied().unwrap_or(0),
            &Expr::Variable(id, _) => self.get(cell.machine, Holder::Variable(id)),
            Expr::Sender => self.get(cell.machine, Holder::Sender(cell.trigger)),
            Expr::Here => 1 << cell.machine,
            Expr::Parent => self
                .protocol
                .parent_of(cell.machine)
                .map_or(0, |it| 1 << it),
            Expr::Children => (0..cell.machine)
                .filter(|&it| self.protocol.parent_of(it) == Some(cell.machine))
                .map(|it| 1 << it)
                .sum(),
            Expr::Unary(_, operand) => self.value(cell, frame, operand),
            Expr::Binary(Binary::Without, operands) => self.value(cell, frame, &operands[0]),
            Expr::Binary(_, operands) => {
                self.value(cell, frame, &operands[0]) | self.value(cell, frame, &operands[1])
            }
            Expr::Const(..)
            | Expr::Memory
            | Expr::Now
            | Expr::IsLocal
            | Expr::EveryWord
            | Expr::Choice(_)
            | Expr::Any(_) => 0,
        }
    }

    fn run(&mut self, rule: (Cell, usize), block: &[Stmt], frame: &mut Frame) {
        let (cell, machine) = (rule.0, rule.0.machine);
        for stmt in block {
            match stmt {
                Stmt::Assign(place, _, expr) => {
                    let value = self.value(cell, frame, expr);
                    match *place {
                        Place::Local(slot) => _ = frame.insert(slot, value),
                        Place::Field(slot, index) => {
                            frame.insert(slot, value);
                            self.add(machine, Holder::Field(cell.state, index), value);
                        }
                        Place::Variable(id, _) => self.add(machine, Holder::Variable(id), value),
                        Place::Memory => {}
                    }
                }
                Stmt::Send {
                    message, args, to, ..
                } => {
                    let (trigger, named) =
                        (Trigger::Message(*message), self.value(cell, frame, to));
                    for (receiver, it) in self.protocol.machines.iter().enumerate() {
                        if named >> receiver & 1 == 0 || !it.handles(trigger) {
                            continue;
                        }
                        self.sends
                            .entry(rule)
                            .or_default()
                            .insert((receiver, *message));
                        self.add(receiver, Holder::Sender(trigger), 1 << machine);
                        for (index, arg) in args.iter().enumerate() {
                            let value = self.value(cell, frame, arg);
                            self.add(receiver, Holder::Argument(trigger, index), value);
                        }
                    }
                }
                Stmt::Goto(state, values) => {
                    for (index, expr) in values.iter().enumerate() {
                        let value = self.value(cell, frame, expr);
                        self.add(machine, Holder::Field(*state, index), value);
                    }
                }
                Stmt::If(_, then, otherwise, _) => {
                    let mut other = frame.clone();
                    self.run(rule, then, frame);
                    self.run(rule, otherwise, &mut other);
                    join(frame, other);
                }
                Stmt::EachLine(body) => {
                    for _ in 0..=frame.len() {
                        let mut inner = frame.clone();
                        self.run(rule, body, &mut inner);
                        join(frame, inner);
                    }
                }
                Stmt::Each(base, arms, _) => {
                    // A node can pass through one local name on each visit, and a frame has this many.
                    for _ in 0..=frame.len() {
                        arms.iter()
                            .for_each(|arm| self.visit(rule, *base, arm, frame));
                    }
                }
                Stmt::Perform { .. }
                | Stmt::Patch(..)
                | Stmt::Complete(_)
                | Stmt::Assert(..)
                | Stmt::Stall
                | Stmt::StallUntil(_)
                | Stmt::Requeue
                | Stmt::Park(_)
                | Stmt::RetryQueue(_)
                | Stmt::RetryOp(_) => {}
            }
        }
    }

    /// Runs an arm of `each` on a line whose fields begin at the slot `base`.
    fn visit(
        &mut self,
        rule: (Cell, usize),
        base: Slot,
        (state, body): &(StateId, Vec<Stmt>),
        frame: &mut Frame,
    ) {
        let (machine, mut inner) = (rule.0.machine, frame.clone());
        let fields = 0..self.protocol.machines[machine].states[*state].fields.len();
        inner.extend(
            fields
                .clone()
                .map(|it| (base + it, self.get(machine, Holder::Field(*state, it)))),
        );
        self.run(rule, body, &mut inner);
        fields.for_each(|it| self.add(machine, Holder::Field(*state, it), inner[&(base + it)]));
        inner.retain(|&slot, _| slot < base);
        join(frame, inner);
    }
}

fn join(frame: &mut Frame, other: Frame) {
    for (slot, machines) in other {
        *frame.entry(slot).or_default() |= machines;
    }
}
