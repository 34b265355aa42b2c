//! Lowering of x86 instructions to the shared ones.
//!
//! Plain accesses become `relaxed.sys`, locked ones `acq_rel.sys` and `mfence` `fence.sc.sys`.
//! The flags are two registers: the sides of the last comparison, or the last result and zero.

use cohesim_protocols::{Order, Scope};

use crate::dialect::spelling::FUNCTIONS;
use crate::test::Operand::Constant;
use crate::test::{Alu, Comparison, Instruction, Location, Operand, Register, Thread, Update};

/// The order and scope of an access without `lock`.
const PLAIN: (Order, Scope) = (Order::Relaxed, Scope::Sys);

/// An operand of an x86 instruction. Unlike an [`Operand`], it may be in memory.
#[derive(Clone, Copy)]
pub(super) enum Argument {
    Immediate(i64),
    Register(Register),
    Memory(Location),
}

pub(super) struct Lowering<'t> {
    pub thread: &'t mut Thread,
    /// Whether the thread ever reads the flags.
    pub keep_flags: bool,
    pub locked: bool,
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
            ("mfence", []) => self.push(Instruction::Fence {
                order: Order::Sc,
                scope: Scope::Sys,
            }),
            ("sfence" | "lfence" | "nop", []) => {}
            (_, [Memory(_), Memory(_)] | [Immediate(_), ..]) => return None,
            ("mov", &[Register(to), Memory(location)]) => self.load(to, location),
            ("mov", &[to, from]) => {
                let value = self.read(from);
                self.write(to, value);
            }
            ("cmp", &[left, right]) => {
                let (left, right) = (self.read(left), self.read(right));
                self.set_flags(left, right);
            }
            ("test", &[left, right]) => {
                let (left, right) = (self.read(left), self.read(right));
                let result = self.compute(Alu::And, left, right);
                self.set_flags(result, Constant(0));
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
                self.set_flags(expected, old);
                self.write(Register(accumulator), old);
            }
            ("not", &[to]) => _ = self.update(to, Update::Combine(Alu::Xor, Constant(-1))),
            ("neg", &[to]) => _ = self.arithmetic(to, Alu::Mul, Constant(-1)),
            ("inc", &[to]) => _ = self.arithmetic(to, Alu::Add, Constant(1)),
            ("dec", &[to]) => _ = self.arithmetic(to, Alu::Sub, Constant(1)),
            (_, &[to, from]) => {
                let op = match name {
                    "imul" => Alu::Mul,
                    "sal" => Alu::ShiftLeft,
                    "inc" | "dec" => return None,
                    _ => FUNCTIONS.read(name)?,
                };
                let value = self.read(from);
                self.arithmetic(to, op, value);
            }
            _ => return None,
        }
        Some(())
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.thread.code.push(instruction);
    }

    fn load(&mut self, to: Register, location: Location) {
        self.push(Instruction::load(to, location, PLAIN));
    }

    pub fn read(&mut self, argument: Argument) -> Operand {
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
            Argument::Register(to) => self.push(Instruction::Move { to, value }),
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
                self.push(Instruction::Atomic {
                    to: Some(to),
                    location,
                    update,
                    order: Order::AcqRel,
                    scope: Scope::Sys,
                });
                return old;
            }
            Argument::Memory(location) => self.load(to, location),
            _ => {
                let value = self.read(argument);
                self.push(Instruction::Move { to, value });
            }
        }
        let value = match update {
            Update::Exchange(value) => value,
            Update::Combine(op, value) => self.compute(op, old, value),
            Update::CompareAndSwap { expected, new } => {
                let to = self.thread.register("_result");
                let target = self.thread.code.len() + 3;
                self.push(Instruction::Move { to, value: old });
                self.push(Instruction::branch(
                    Comparison::NotEqual,
                    old,
                    expected,
                    target,
                ));
                self.push(Instruction::Move { to, value: new });
                Operand::Register(to)
            }
        };
        self.write(argument, value);
        old
    }

    /// An update that sets the flags by its result.
    fn arithmetic(&mut self, argument: Argument, op: Alu, value: Operand) -> Operand {
        let old = self.update(argument, Update::Combine(op, value));
        if self.keep_flags {
            let result = match argument {
                Argument::Register(register) => Operand::Register(register),
                _ => self.compute(op, old, value),
            };
            self.set_flags(result, Constant(0));
        }
        old
    }

    fn flags(&mut self) -> [Register; 2] {
        let [left, right] = ["_left", "_right"].map(|name| self.thread.register(name));
        // Every flag starts clear, which reads as "greater".
        self.thread.registers[left.0].initial = 1;
        [left, right]
    }

    fn set_flags(&mut self, left: Operand, right: Operand) {
        if self.keep_flags {
            for (to, value) in self.flags().into_iter().zip([left, right]) {
                self.push(Instruction::Move { to, value });
            }
        }
    }

    pub fn branch_on_flags(&mut self, when: Comparison, target: usize) {
        let [left, right] = self.flags().map(Operand::Register);
        self.push(Instruction::branch(when, left, right, target));
    }
}
