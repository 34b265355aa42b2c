//! A machine's rules as straight-line code, which the interpreter runs without walking trees.
//!
//! Operands are slots of the frame: first the rules' own, and then temporaries.

use std::hash::{Hash, Hasher};

use super::{FRAME_SLOTS, Word};
use crate::ir::{
    Binary, Expr, Field, Machine, Place, Protocol, StateSet, Stmt, Trigger, Type, Unary,
};

/// A slot, a place in the code, or a number of the lowered form.
pub(super) type Index = u32;

/// One that makes a value has its slot first.
#[derive(Clone, Copy, Debug)]
// A plain tag is quicker to dispatch on than one that shares a field.
#[repr(u8)]
pub(super) enum Instruction {
    Const(Index, Word),
    Copy(Index, Index),
    Variable(Index, Index),
    WarpVariable {
        to: Index,
        id: Index,
        op: Index,
    },
    Memory(Index),
    Sender(Index),
    Here(Index),
    Parent(Index),
    Children(Index),
    Now(Index),
    IsLocal(Index),
    EveryWord(Index),
    Any(Index, StateSet),
    Later(Index, Index, u64),
    Max(Index, Index, Index),
    NotAfter(Index, Index, Index),
    /// By its place in [`Code::unaries`].
    Unary(Index, Index, Index),
    Binary(Binary, Index, Index, Index),

    Jump(Index),
    /// Jumps if the slot holds this truth value.
    JumpIf(bool, Index, Index),
    /// The guard of a rule has held. It is the `nth` of its state and event.
    Fire {
        handler: Index,
        nth: Index,
    },
    /// No guard has.
    NoRule,
    Done,
    Stall,
    StallUntil(Index),
    Requeue,

    /// Fails if a count is out of range.
    Limit(Index),
    /// By its place in [`Code::assertions`].
    Assert(Index, Index),
    SetField {
        value: Index,
        field: Index,
    },
    SetVariable {
        value: Index,
        id: Index,
        op: Option<Index>,
    },
    SetMemory(Index),
    /// The receiver is in the slot `values`, and the fields follow it. It then holds the copies.
    Send {
        message: Index,
        values: Index,
        multicast: bool,
    },
    /// Changes `data` if the access writes, and otherwise jumps to `skip`.
    Perform {
        op: Index,
        data: Index,
        at: Option<Index>,
        skip: Index,
    },
    Patch {
        op: Index,
        data: Index,
    },
    Complete(Index),
    Goto {
        state: Index,
        values: Index,
        count: Index,
    },
    /// By its place in [`Code::loops`].
    Each(Index),
    Park(Index),
    RetryQueue(Index),
    RetryOp(Index),
}

/// An `each`.
#[derive(Clone, Debug)]
pub(super) struct Loop {
    pub base: usize,
    pub states: StateSet,
    /// Each state, and where its code begins.
    pub arms: Vec<(usize, Index)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Code {
    pub(super) instructions: Vec<Instruction>,
    /// Where the code begins, by trigger and then by state.
    pub(super) entries: Vec<Index>,
    /// By state.
    pub(super) fields: Vec<usize>,
    /// How many slots the frame needs.
    pub(super) slots: usize,
    pub(super) unaries: Vec<Unary>,
    pub(super) assertions: Vec<String>,
    pub(super) loops: Vec<Loop>,
}

/// It follows from the rules, which are hashed.
impl Hash for Code {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Code {
    pub fn of(protocol: &Protocol, machine: &Machine) -> Self {
        let widest = protocol.messages.iter().map(|it| it.fields.len()).max();
        let code = Self {
            fields: machine.states.iter().map(|it| it.fields.len()).collect(),
            slots: FRAME_SLOTS + machine.line_width() + widest.unwrap_or(0),
            ..Self::default()
        };
        let mut compiler = Compiler {
            protocol,
            machine,
            code,
        };
        for trigger in protocol.triggers() {
            (0..machine.states.len()).for_each(|state| compiler.cell(trigger, state));
        }
        compiler.code
    }
}

struct Compiler<'a> {
    protocol: &'a Protocol,
    machine: &'a Machine,
    code: Code,
}

/// The first temporary. None lives longer than its statement.
const FREE: Index = FRAME_SLOTS as Index;

impl Compiler<'_> {
    fn here(&self) -> Index {
        self.code.instructions.len() as Index
    }

    fn emit(&mut self, instruction: Instruction) -> usize {
        self.code.instructions.push(instruction);
        self.code.instructions.len() - 1
    }

    /// Makes an earlier jump lead here.
    fn land(&mut self, jump: usize) {
        let here = self.here();
        if let Instruction::Jump(to)
        | Instruction::JumpIf(.., to)
        | Instruction::Perform { skip: to, .. } = &mut self.code.instructions[jump]
        {
            *to = here;
        }
    }

    fn jump_unless(&mut self, condition: &Expr) -> usize {
        let (truth, condition) = match condition {
            Expr::Unary(Unary::Not, operand) => (true, &**operand),
            _ => (false, condition),
        };
        let slot = self.operand(condition, FREE);
        self.emit(Instruction::JumpIf(truth, slot, 0))
    }

    fn cell(&mut self, trigger: Trigger, state: usize) {
        self.code.entries.push(self.here());
        let row = &self.machine.table[trigger.index()];
        for (nth, rule) in (0..).zip(row.get(state).into_iter().flatten()) {
            let refused = rule.guard.as_ref().map(|guard| self.jump_unless(guard));
            self.emit(Instruction::Fire {
                handler: rule.handler as Index,
                nth,
            });
            self.block(&rule.body);
            self.emit(Instruction::Done);
            refused.into_iter().for_each(|jump| self.land(jump));
        }
        self.emit(Instruction::NoRule);
    }

    fn block(&mut self, block: &[Stmt]) {
        block.iter().for_each(|stmt| self.statement(stmt));
    }

    fn statement(&mut self, stmt: &Stmt) {
        let last = match stmt {
            Stmt::Assign(place, ty, value) => {
                let slot = own_slot(place).unwrap_or(FREE);
                self.stored(value, *ty, slot, FREE + 1);
                return self.write_back(place, slot);
            }
            Stmt::Send {
                message,
                args,
                to,
                multicast,
                copies,
            } => {
                let free = self.values(args, &self.protocol.messages[*message].fields, FREE + 1);
                self.evaluate(to, FREE, free);
                self.emit(Instruction::Send {
                    message: *message as Index,
                    values: FREE,
                    multicast: *multicast,
                });
                let Some(slot) = copies else { return };
                Instruction::Copy(*slot as Index, FREE)
            }
            Stmt::Perform { op, on, at } => {
                let op = self.operand(op, FREE + 1);
                let at = at.as_ref().map(|at| self.operand(at, FREE + 2));
                let data = self.read(on);
                let jump = self.emit(Instruction::Perform {
                    op,
                    data,
                    at,
                    skip: 0,
                });
                self.write_back(on, data);
                return self.land(jump);
            }
            Stmt::Patch(place, op) => {
                let (op, data) = (self.operand(op, FREE + 1), self.read(place));
                self.emit(Instruction::Patch { op, data });
                return self.write_back(place, data);
            }
            Stmt::Goto(state, args) => {
                let end = self.values(args, &self.machine.states[*state].fields, FREE);
                Instruction::Goto {
                    state: *state as Index,
                    values: FREE,
                    count: end - FREE,
                }
            }
            Stmt::If(condition, then, otherwise) => {
                let mut jump = self.jump_unless(condition);
                self.block(then);
                if !otherwise.is_empty() {
                    let over = self.emit(Instruction::Jump(0));
                    self.land(std::mem::replace(&mut jump, over));
                    self.block(otherwise);
                }
                return self.land(jump);
            }
            Stmt::Each(base, arms) => {
                let over = self.emit(Instruction::Jump(0));
                let mut each = Loop {
                    base: *base,
                    states: 0,
                    arms: Vec::new(),
                };
                for (state, body) in arms {
                    each.states |= 1 << state;
                    each.arms.push((*state, self.here()));
                    self.block(body);
                    self.emit(Instruction::Done);
                }
                self.land(over);
                self.code.loops.push(each);
                Instruction::Each(self.code.loops.len() as Index - 1)
            }
            Stmt::Assert(condition, text) => {
                self.code.assertions.push(text.clone());
                let number = self.code.assertions.len() as Index - 1;
                Instruction::Assert(self.operand(condition, FREE), number)
            }
            Stmt::Complete(op) => Instruction::Complete(self.operand(op, FREE)),
            Stmt::Stall => Instruction::Stall,
            Stmt::StallUntil(time) => Instruction::StallUntil(self.operand(time, FREE)),
            Stmt::Requeue => Instruction::Requeue,
            Stmt::Park(queue) => Instruction::Park(*queue as Index),
            Stmt::RetryQueue(queue) => Instruction::RetryQueue(*queue as Index),
            Stmt::RetryOp(op) => Instruction::RetryOp(self.operand(op, FREE)),
        };
        self.emit(last);
    }

    /// Gives the slot that holds a place's value, which is the first temporary if it has none.
    fn read(&mut self, place: &Place) -> Index {
        match place {
            Place::Variable(id, op) => {
                self.evaluate(&Expr::Variable(*id, op.clone()), FREE, FREE + 3)
            }
            Place::Memory => self.evaluate(&Expr::Memory, FREE, FREE + 3),
            Place::Local(_) | Place::Field(..) => {}
        }
        own_slot(place).unwrap_or(FREE)
    }

    /// Stores in a place the new value of its slot.
    fn write_back(&mut self, place: &Place, value: Index) {
        let instruction = match place {
            Place::Local(_) => return,
            Place::Field(_, field) => Instruction::SetField {
                value,
                field: *field as Index,
            },
            Place::Variable(id, op) => {
                let op = op.as_ref().map(|op| self.operand(op, FREE + 1));
                Instruction::SetVariable {
                    value,
                    id: *id as Index,
                    op,
                }
            }
            Place::Memory => Instruction::SetMemory(value),
        };
        self.emit(instruction);
    }

    /// Puts some fields in the slots from `first` on, and gives the one after them.
    fn values(&mut self, args: &[Expr], fields: &[Field], first: Index) -> Index {
        for ((arg, field), slot) in args.iter().zip(fields).zip(first..) {
            self.stored(arg, field.ty, slot, slot + 1);
        }
        first + args.len() as Index
    }

    fn stored(&mut self, value: &Expr, ty: Type, to: Index, free: Index) {
        self.evaluate(value, to, free);
        if ty == Type::Count {
            self.emit(Instruction::Limit(to));
        }
    }

    /// Gives the slot that holds a value: its own, or else `free`.
    fn operand(&mut self, expr: &Expr, free: Index) -> Index {
        match expr {
            Expr::Local(slot) => *slot as Index,
            _ => {
                self.evaluate(expr, free, free);
                free
            }
        }
    }

    /// Only the last instruction writes `to`, unless that is among the temporaries from `free` on.
    fn evaluate(&mut self, expr: &Expr, to: Index, free: Index) {
        self.code.slots = self.code.slots.max(to.max(free) as usize + 2);
        let last = match expr {
            Expr::Const(value, _) => Instruction::Const(to, *value),
            Expr::Local(slot) => Instruction::Copy(to, *slot as Index),
            Expr::Variable(id, None) => Instruction::Variable(to, *id as Index),
            Expr::Variable(id, Some(op)) => Instruction::WarpVariable {
                to,
                id: *id as Index,
                op: self.operand(op, free),
            },
            Expr::Memory => Instruction::Memory(to),
            Expr::Sender => Instruction::Sender(to),
            Expr::Here => Instruction::Here(to),
            Expr::Parent => Instruction::Parent(to),
            Expr::Children => Instruction::Children(to),
            Expr::Now => Instruction::Now(to),
            Expr::IsLocal => Instruction::IsLocal(to),
            Expr::EveryWord => Instruction::EveryWord(to),
            Expr::Any(states) => Instruction::Any(to, *states),
            Expr::Unary(Unary::Later(by), time) => {
                Instruction::Later(to, self.operand(time, free), *by)
            }
            Expr::Unary(function, operand) => {
                let operand = self.operand(operand, free);
                self.code.unaries.push(*function);
                Instruction::Unary(to, operand, self.code.unaries.len() as Index - 1)
            }
            Expr::Binary(function @ (Binary::And | Binary::Or), operands) => {
                self.evaluate(&operands[0], free, free);
                let settled = self.emit(Instruction::JumpIf(*function == Binary::Or, free, 0));
                self.evaluate(&operands[1], free, free);
                self.land(settled);
                if to == free {
                    return;
                }
                Instruction::Copy(to, free)
            }
            Expr::Binary(function, operands) => {
                let (a, b) = (
                    self.operand(&operands[0], free),
                    self.operand(&operands[1], free + 1),
                );
                match function {
                    Binary::Max => Instruction::Max(to, a, b),
                    Binary::NotAfter => Instruction::NotAfter(to, a, b),
                    _ => Instruction::Binary(*function, to, a, b),
                }
            }
        };
        self.emit(last);
    }
}

fn own_slot(place: &Place) -> Option<Index> {
    match place {
        Place::Local(slot) | Place::Field(slot, _) => Some(*slot as Index),
        Place::Variable(..) | Place::Memory => None,
    }
}
