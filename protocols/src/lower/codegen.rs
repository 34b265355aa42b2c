//! Code generation: a machine's rules to bytecode in one pass, with backpatched jumps.

use itertools::Itertools;

use crate::ir::bytecode::{Bytecode, EachLoop, Index, Instruction};
use crate::ir::{
    Binary, BranchId, Expr, FRAME_SLOTS, Field, Machine, Place, Protocol, QueueId, Rule, Slot,
    StateId, Stmt, Type, Unary,
};

pub fn generate(protocol: &Protocol, machine: &Machine) -> Bytecode {
    let widest = protocol.messages.iter().map(|it| it.fields.len()).max();
    let code = Bytecode {
        fields: machine.states.iter().map(|it| it.fields.len()).collect(),
        slots: FRAME_SLOTS + 1 + machine.line_width() + widest.unwrap_or(0),
        ..Bytecode::default()
    };
    let statements = machine
        .table
        .iter()
        .flatten()
        .flatten()
        .flat_map(Rule::statements);
    let queue_of = |stmt: &Stmt| {
        if let Stmt::Park(queue) = *stmt {
            Some(queue)
        } else {
            None
        }
    };
    let parked_in = &Vec::from_iter(statements.filter_map(queue_of).unique());
    protocol.triggers().fold(code, |code, trigger| {
        (0..machine.states.len()).fold(code, |mut code, state| {
            code.entries.push(code.instructions.len() as Index);
            let rules = machine.table[trigger.index()]
                .get(state)
                .into_iter()
                .flatten();
            for (nth, rule) in (0..).zip(rules) {
                let code = &mut code;
                Generator {
                    protocol,
                    machine,
                    parked_in,
                    rule,
                    state,
                    code,
                }
                .rule(nth);
            }
            code.instructions.push(Instruction::NoRule);
            code
        })
    })
}

/// Generates the code of one rule.
struct Generator<'a> {
    protocol: &'a Protocol,
    machine: &'a Machine,
    /// The queues in which any of the machine's rules parks an event.
    parked_in: &'a [QueueId],
    rule: &'a Rule,
    /// The state whose fields are in scope.
    state: StateId,
    code: &'a mut Bytecode,
}

/// The first slot for temporaries. No temporary lives longer than its statement.
const SCRATCH: Index = FRAME_SLOTS as Index;

impl Generator<'_> {
    fn next_address(&self) -> Index {
        self.code.instructions.len() as Index
    }

    fn emit(&mut self, instruction: Instruction) -> usize {
        self.code.instructions.push(instruction);
        self.code.instructions.len() - 1
    }

    /// Makes an earlier jump lead to the next instruction.
    fn backpatch(&mut self, jump: usize) {
        let here = self.next_address();
        if let Instruction::Jump(to)
        | Instruction::JumpIf(.., to)
        | Instruction::Branch { to, .. }
        | Instruction::Perform { skip: to, .. } = &mut self.code.instructions[jump]
        {
            *to = here;
        }
    }

    /// `arms` are the branches to note if the condition holds and if it does not.
    fn jump_unless(&mut self, condition: &Expr, arms: [Option<BranchId>; 2]) -> usize {
        let (truth, condition) = if let Expr::Unary(Unary::Not, operand) = condition {
            (true, &**operand)
        } else {
            (false, condition)
        };
        let slot = self.operand(condition, SCRATCH);
        if arms == [None; 2] {
            return self.emit(Instruction::JumpIf(truth, slot, 0));
        }
        // An arm with no branch of its own notes the handler again.
        let [then, otherwise] = arms.map(|arm| arm.unwrap_or(self.rule.handler) as Index);
        self.emit(Instruction::Branch {
            jumps_on: truth,
            condition: slot,
            to: 0,
            branches: if truth {
                [then, otherwise]
            } else {
                [otherwise, then]
            },
        })
    }

    fn rule(&mut self, nth: Index) {
        let rule = self.rule;
        let to_next_rule = (rule.guard.as_ref()).map(|guard| self.jump_unless(guard, [None; 2]));
        self.emit(Instruction::Fire {
            handler: rule.handler as Index,
            nth,
        });
        self.block(&rule.body);
        self.emit(Instruction::Done);
        to_next_rule
            .into_iter()
            .for_each(|jump| self.backpatch(jump));
    }

    fn block(&mut self, block: &[Stmt]) {
        block.iter().for_each(|stmt| self.statement(stmt));
    }

    fn statement(&mut self, stmt: &Stmt) {
        let last = match stmt {
            Stmt::Assign(place, ty, value) => {
                let slot = own_slot(place).unwrap_or(SCRATCH);
                self.evaluate(value, slot, SCRATCH + 1);
                if *ty == Type::Count {
                    self.check_count(slot, self.name_of(place));
                }
                return self.write_back(place, slot);
            }
            Stmt::Send {
                message,
                args,
                to,
                multicast,
                copies,
            } => {
                let declared = &self.protocol.messages[*message];
                let count = args.len() as Index;
                let values = self.values(args, (&declared.name, &declared.fields), SCRATCH);
                Instruction::Send {
                    multicast: *multicast,
                    has_line: declared.has_line,
                    message: *message as Index,
                    to: self.operand(to, SCRATCH + count),
                    values,
                    count,
                    copies: copies.map_or(SCRATCH, |slot| slot as Index),
                }
            }
            Stmt::Perform { op, on, at } => {
                let op = self.operand(op, SCRATCH + 1);
                let at = at.as_ref().map(|at| self.operand(at, SCRATCH + 2));
                let data = self.read(on);
                let jump = self.emit(Instruction::Perform {
                    op,
                    data,
                    at,
                    skip: 0,
                });
                self.write_back(on, data);
                return self.backpatch(jump);
            }
            Stmt::Patch(place, op) => {
                let (op, data) = (self.operand(op, SCRATCH + 1), self.read(place));
                self.emit(Instruction::Patch { op, data });
                return self.write_back(place, data);
            }
            Stmt::Goto(state, args) => {
                let declared = &self.machine.states[*state];
                Instruction::Goto {
                    state: *state as Index,
                    values: self.values(args, (&declared.name, &declared.fields), SCRATCH),
                    count: args.len() as Index,
                }
            }
            Stmt::If(condition, then, otherwise, arms) => {
                let mut jump = self.jump_unless(condition, *arms);
                self.block(then);
                if !otherwise.is_empty() {
                    let over = self.emit(Instruction::Jump(0));
                    self.backpatch(std::mem::replace(&mut jump, over));
                    self.block(otherwise);
                }
                return self.backpatch(jump);
            }
            Stmt::Each(base, arms, reach) => {
                let over = self.emit(Instruction::Jump(0));
                let mut each = EachLoop {
                    base: *base,
                    states: 0,
                    reach: *reach,
                    arms: Vec::new(),
                };
                let outer = self.state;
                for (state, body) in arms {
                    each.states |= 1 << state;
                    self.state = *state;
                    each.arms.push((*state, self.next_address()));
                    self.block(body);
                    self.emit(Instruction::Done);
                }
                self.state = outer;
                self.backpatch(over);
                self.code.loops.push(each);
                Instruction::Each(self.code.loops.len() as Index - 1)
            }
            Stmt::EachLine(body) => {
                let (over, start) = (self.emit(Instruction::Jump(0)), self.next_address());
                self.block(body);
                self.emit(Instruction::Done);
                self.backpatch(over);
                Instruction::EachLine(start)
            }
            Stmt::Assert(condition, text) => {
                self.code.assertions.push(text.clone());
                let number = self.code.assertions.len() as Index - 1;
                Instruction::Assert(self.operand(condition, SCRATCH), number)
            }
            Stmt::Complete(op) => Instruction::Complete(self.operand(op, SCRATCH)),
            Stmt::Stall => Instruction::Stall,
            Stmt::StallUntil(time) => Instruction::StallUntil(self.operand(time, SCRATCH)),
            Stmt::Requeue => Instruction::Requeue,
            Stmt::Park(queue) => Instruction::Park(*queue as Index),
            // A queue in which nothing parks is always empty.
            Stmt::RetryQueue(queue) if !self.parked_in.contains(queue) => return,
            Stmt::RetryQueue(queue) => Instruction::RetryQueue(*queue as Index),
            Stmt::RetryOp(op) => Instruction::RetryOp(self.operand(op, SCRATCH)),
        };
        self.emit(last);
    }

    /// Gives the slot that holds a place's value: its own, or else the first temporary.
    fn read(&mut self, place: &Place) -> Index {
        match place {
            Place::Variable(id, op) => {
                self.evaluate(&Expr::Variable(*id, op.clone()), SCRATCH, SCRATCH + 3)
            }
            Place::Memory => self.evaluate(&Expr::Memory, SCRATCH, SCRATCH + 3),
            Place::Local(_) | Place::Field(..) => {}
        }
        own_slot(place).unwrap_or(SCRATCH)
    }

    /// Copies the slot `value` to a place, unless the place is only that slot.
    fn write_back(&mut self, place: &Place, value: Index) {
        let instruction = match place {
            Place::Local(_) => return,
            Place::Field(_, field) => Instruction::SetField {
                value,
                field: *field as Index,
            },
            Place::Variable(id, op) => {
                let op = op.as_ref().map(|op| self.operand(op, SCRATCH + 1));
                Instruction::SetVariable {
                    value,
                    id: *id as Index,
                    op,
                    is_clock: self.machine.variables[*id].clock,
                }
            }
            Place::Memory => Instruction::SetMemory(value),
        };
        self.emit(instruction);
    }

    /// Gives the first of a run of slots that hold these fields: their own if they are names in
    /// that order, and otherwise the temporaries from `free` on.
    fn values(&mut self, args: &[Expr], (owner, fields): (&str, &[Field]), free: Index) -> Index {
        let is_run_from =
            |first: Slot| (first..).zip(args).all(|(it, arg)| *arg == Expr::Local(it));
        let own = match args {
            [Expr::Local(first), ..] if is_run_from(*first) => Some(*first as Index),
            _ => None,
        };
        let first = own.unwrap_or(free);
        for ((arg, field), slot) in args.iter().zip(fields).zip(first..) {
            if own.is_none() {
                self.evaluate(arg, slot, slot + 1);
            }
            if field.ty == Type::Count {
                self.check_count(slot, format!("`{}` of `{owner}`", field.name));
            }
        }
        first
    }

    /// A count that will be kept must be in range.
    fn check_count(&mut self, slot: Index, subject: String) {
        self.emit(Instruction::CheckCount(
            slot,
            self.code.counts.len() as Index,
        ));
        self.code.counts.push(subject);
    }

    /// What an overflow calls a place. Locals in separate blocks may share a slot.
    fn name_of(&self, place: &Place) -> String {
        let state = &self.machine.states[self.state];
        match *place {
            Place::Local(slot) => {
                let names = self.rule.count_names.iter().filter(|it| it.0 == slot);
                names.map(|it| format!("`{}`", it.1)).unique().join(" or ")
            }
            Place::Field(_, index) => format!("`{}` of `{}`", state.fields[index].name, state.name),
            Place::Variable(id, _) => format!("`{}`", self.machine.variables[id].name),
            Place::Memory => "`memory`".to_owned(),
        }
    }

    /// Gives the slot that holds a value: its own, or else `free`.
    fn operand(&mut self, expr: &Expr, free: Index) -> Index {
        if let Expr::Local(slot) = expr {
            return *slot as Index;
        }
        self.evaluate(expr, free, free);
        free
    }

    /// Evaluates `expr` into the slot `to`, with the temporaries from `free` on. Unless `to` is one
    /// of those, only the last instruction writes it, so the expression may read its old value.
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
            Expr::Choice(choice) => {
                self.code.choices.push(*choice);
                Instruction::Choose(to, self.code.choices.len() as Index - 1)
            }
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
                let short_circuit =
                    self.emit(Instruction::JumpIf(*function == Binary::Or, free, 0));
                self.evaluate(&operands[1], free, free);
                self.backpatch(short_circuit);
                if to == free {
                    return;
                }
                Instruction::Copy(to, free)
            }
            Expr::Binary(function, operands) => {
                let a = self.operand(&operands[0], free);
                let b = self.operand(&operands[1], free + 1);
                // The functions of times have instructions of their own, to save a dispatch.
                match function {
                    Binary::Max => Instruction::Max(to, a, b),
                    Binary::NotAfter => Instruction::NotAfter(to, a, b),
                    other => Instruction::Binary(*other, to, a, b),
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
