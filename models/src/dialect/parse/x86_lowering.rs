//! Lowering of x86 instructions to the shared ones.
//!
//! Plain accesses become `relaxed.sys`, locked ones `acq_rel.sys` and `mfence` `fence.sc.sys`.
//! The flags are three registers: the last result, and two values that are in the order that the
//! signed conditions test. Those differ from the result and zero after an overflow.

use cohesim_protocols::{Order, Scope};

use crate::dialect::spelling::FUNCTIONS;
use crate::test::Operand::Constant;
use crate::test::{
    Alu, Comparison, Instruction, Location, Operand, Register, Thread, Type, Update,
};

/// The order and scope of an access without `lock`.
const PLAIN: (Order, Scope) = (Order::Relaxed, Scope::Sys);

/// An operand of an x86 instruction. Unlike an [`Operand`], it may be in memory.
#[derive(Clone, Copy)]
pub(super) enum Argument {
    Immediate(i64),
    Register(Register),
    Memory(Location),
}

/// What a conditional instruction tests.
#[derive(Clone, Copy)]
pub(super) enum Flag {
    /// The last result against zero, as the zero and sign flags do.
    Result,
    /// The signed order, as the sign flag does together with the overflow flag.
    Order,
}

pub(super) struct Lowering<'t> {
    pub thread: &'t mut Thread,
    /// Whether the thread ever reads the flags.
    pub keep_flags: bool,
    pub locked: bool,
    /// The type of the instruction, and so of all that it is lowered to.
    pub ty: Type,
}

impl Lowering<'_> {
    /// Appends the instruction, destination first, or gives `None` if its operands do not fit.
    pub fn instruction(
        &mut self,
        name: &str,
        arguments: &[Argument],
        accumulator: &str,
    ) -> Option<()> {
        use Argument::{Immediate, Memory, Register};
        match (name, arguments) {
            ("mfence", []) => self.push(Instruction::fence(Order::Sc, Scope::Sys)),
            ("sfence" | "lfence" | "nop", []) => {}
            (_, [Memory(_), Memory(_)] | [Immediate(_), ..]) => return None,
            ("mov", &[Register(to), Memory(location)]) => self.load(to, location),
            ("mov", &[to, from]) => {
                let value = self.read(from);
                self.write(to, value);
            }
            ("cmp", &[left, right]) => {
                let (left, right) = (self.read(left), self.read(right));
                self.set_flags(Alu::Sub, left, right);
            }
            ("test", &[left, right]) => {
                let (left, right) = (self.read(left), self.read(right));
                self.set_flags(Alu::And, left, right);
            }
            ("xchg", &[Register(register), other @ Memory(_)] | &[other, Register(register)]) => {
                self.locked = true;
                let old = self.update(other, Update::Exchange(Operand::Register(register)));
                self.write(Register(register), old);
            }
            ("xadd", &[Register(register), to @ Memory(_)] | &[to, Register(register)]) => {
                let old = self.arithmetic(to, Alu::Add, Operand::Register(register));
                if !matches!(to, Register(same) if same == register) {
                    self.write(Register(register), old);
                }
            }
            ("cmpxchg", &[Register(new), to @ Memory(_)] | &[to @ Memory(_), Register(new)]) => {
                let accumulator = self.thread.register(accumulator);
                let expected = Operand::Register(accumulator);
                let new = Operand::Register(new);
                let old = self.update(to, Update::CompareAndSwap { expected, new });
                self.set_flags(Alu::Sub, expected, old);
                self.write(Register(accumulator), old);
            }
            ("not", &[to]) => _ = self.update(to, Update::Combine(Alu::Xor, Constant(-1))),
            ("neg", &[to]) => {
                let old = self.update(to, Update::Combine(Alu::Mul, Constant(-1)));
                self.set_flags(Alu::Sub, Constant(0), old);
            }
            ("inc", &[to]) => _ = self.arithmetic(to, Alu::Add, Constant(1)),
            ("dec", &[to]) => _ = self.arithmetic(to, Alu::Sub, Constant(1)),
            (_, &[to, from]) => {
                let op = match name {
                    "imul" => Alu::Mul,
                    "sal" => Alu::ShiftLeft,
                    "inc" | "dec" => return None,
                    _ => FUNCTIONS.read(name)?,
                };
                let mut value = self.read(from);
                if op == Alu::ShiftLeft {
                    // The count is taken modulo the width.
                    let (to, mask) = (self.thread.register("_count"), self.ty.bits() - 1);
                    self.push(Instruction::compute(
                        to,
                        Alu::And,
                        value,
                        Constant(mask.into()),
                    ));
                    value = Operand::Register(to);
                }
                self.arithmetic(to, op, value);
            }
            _ => return None,
        }
        Some(())
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.thread.code.push(instruction.typed(self.ty));
    }

    fn load(&mut self, to: Register, location: Location) {
        self.push(Instruction::load(to, location, PLAIN));
    }

    fn read(&mut self, argument: Argument) -> Operand {
        match argument {
            Argument::Immediate(value) => Constant(value),
            Argument::Register(register) => Operand::Register(register),
            Argument::Memory(location) => {
                let loaded = self.thread.register("_loaded");
                self.load(loaded, location);
                Operand::Register(loaded)
            }
        }
    }

    fn write(&mut self, argument: Argument, value: Operand) {
        match argument {
            Argument::Register(to) => self.push(Instruction::copy(to, value)),
            Argument::Memory(location) => self.push(Instruction::store(location, value, PLAIN)),
            Argument::Immediate(_) => unreachable!("an immediate is refused as a destination"),
        }
    }

    fn compute(&mut self, op: Alu, left: Operand, right: Operand) -> Operand {
        let to = self.thread.register("_result");
        self.push(Instruction::compute(to, op, left, right));
        Operand::Register(to)
    }

    /// Reads and writes `argument`, in one step if locked, and gives its old value.
    fn update(&mut self, argument: Argument, update: Update) -> Operand {
        let to = self.thread.register("_old");
        let old = Operand::Register(to);
        match argument {
            Argument::Memory(location) if self.locked => {
                let strength = (Order::AcqRel, Scope::Sys);
                self.push(Instruction::atomic(Some(to), location, update, strength));
                return old;
            }
            Argument::Memory(location) => self.load(to, location),
            _ => {
                let value = self.read(argument);
                self.push(Instruction::copy(to, value));
            }
        }
        let value = match update {
            Update::Exchange(value) => value,
            Update::Combine(op, value) => self.compute(op, old, value),
            Update::CompareAndSwap { expected, new } => {
                let to = self.thread.register("_result");
                let target = self.thread.code.len() + 3;
                self.push(Instruction::copy(to, old));
                self.push(Instruction::branch(
                    Comparison::NotEqual,
                    old,
                    expected,
                    target,
                ));
                self.push(Instruction::copy(to, new));
                Operand::Register(to)
            }
        };
        self.write(argument, value);
        old
    }

    /// An update that sets the flags by its result.
    fn arithmetic(&mut self, argument: Argument, op: Alu, value: Operand) -> Operand {
        let value = match (argument, value) {
            // The flags need the operand as it was, and `add r, r` overwrites it.
            (Argument::Register(to), Operand::Register(from)) if to == from && self.keep_flags => {
                Operand::Register(self.thread.register("_old"))
            }
            _ => value,
        };
        let old = self.update(argument, Update::Combine(op, value));
        self.set_flags(op, old, value);
        old
    }

    fn flags(&mut self) -> [Register; 3] {
        let flags = ["_flags", "_left", "_right"].map(|name| self.thread.register(name));
        // Every flag starts clear, which reads as "greater".
        for flag in &flags[..2] {
            self.thread.registers[flag.0].initial = 1;
        }
        flags
    }

    /// Sets the flags as computing `op(first, second)` does.
    fn set_flags(&mut self, op: Alu, first: Operand, second: Operand) {
        if !self.keep_flags {
            return;
        }
        let ([result, left, right], signed) = (self.flags(), self.ty.signed());
        let (one, other) = match op {
            Alu::Add | Alu::Sub => (first, second),
            _ => (Operand::Register(result), Constant(0)),
        };
        let code = [
            Instruction::compute(result, op, first, second),
            Instruction::copy(left, one),
            Instruction::copy(right, other),
        ];
        self.thread.code.extend(code.map(|it| it.typed(signed)));
        if op == Alu::Add {
            // The exact sum is negative when the first is less than the negated second.
            let negated =
                Instruction::compute(right, Alu::Sub, Constant(0), Operand::Register(right));
            self.thread.code.push(negated);
        }
    }

    pub fn branch_on_flags(&mut self, flag: Flag, when: Comparison, target: usize) {
        let [result, left, right] = self.flags().map(Operand::Register);
        self.thread.code.push(match flag {
            Flag::Result => Instruction::branch(when, result, Constant(0), target),
            Flag::Order => Instruction::branch(when, left, right, target),
        });
    }

    /// Appends a `cmov`. It reads its source, and narrows its destination, whatever the flags say.
    pub fn move_unless(&mut self, flag: Flag, unless: Comparison, to: Register, from: Argument) {
        let value = self.read(from);
        self.push(Instruction::copy(to, Operand::Register(to)));
        self.branch_on_flags(flag, unless, self.thread.code.len() + 2);
        self.push(Instruction::copy(to, value));
    }
}
