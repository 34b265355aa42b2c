//! Turns x86 instructions into the shared ones.
//!
//! Plain accesses become `relaxed.sys`, locked ones `acq_rel.sys` and `mfence` `fence.sc.sys`.
//! The flags are two registers: the sides of the last comparison, or the last result and zero.

use cohesim_protocols::{Order, Scope};

use crate::Operand::Constant;
use crate::{Alu, Comparison, Instruction, Location, Operand, Register, Thread, Update};

#[derive(Clone, Copy)]
pub(super) enum Place {
    Immediate(i64),
    Register(Register),
    Memory(Location),
}

pub(super) struct Lowering<'t> {
    pub thread: &'t mut Thread,
    pub keep_flags: bool,
    pub locked: bool,
}

impl Lowering<'_> {
    /// Appends the instruction, destination first, or gives `None` if its operands do not fit.
    pub fn instruction(&mut self, name: &str, places: &[Place], accumulator: &str) -> Option<()> {
        use Place::{Immediate, Memory, Register};
        match (name, places) {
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
                let old = self.update(
                    to,
                    Update::CompareAndSwap {
                        expected,
                        new: Operand::Register(new),
                    },
                );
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
                    _ => crate::spelling::FUNCTIONS.read(name)?,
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
        self.push(Instruction::Load {
            to,
            location,
            order: Order::Relaxed,
            scope: Scope::Sys,
        });
    }

    pub fn read(&mut self, place: Place) -> Operand {
        match place {
            Place::Immediate(value) => Constant(value),
            Place::Register(register) => Operand::Register(register),
            Place::Memory(location) => {
                let loaded = self.thread.register("_loaded");
                self.load(loaded, location);
                Operand::Register(loaded)
            }
        }
    }

    fn write(&mut self, place: Place, value: Operand) {
        match place {
            Place::Register(to) => self.push(Instruction::Move { to, value }),
            Place::Memory(location) => self.push(Instruction::Store {
                location,
                value,
                order: Order::Relaxed,
                scope: Scope::Sys,
            }),
            Place::Immediate(_) => unreachable!("an immediate is refused as a destination"),
        }
    }

    fn compute(&mut self, op: Alu, left: Operand, right: Operand) -> Operand {
        let to = self.thread.register("_result");
        self.push(Instruction::Compute {
            to,
            op,
            left,
            right,
        });
        Operand::Register(to)
    }

    /// Reads and writes `place`, in one step if locked, and gives its old value.
    fn update(&mut self, place: Place, update: Update) -> Operand {
        let to = self.thread.register("_old");
        let old = Operand::Register(to);
        match place {
            Place::Memory(location) if self.locked => {
                self.push(Instruction::Atomic {
                    to: Some(to),
                    location,
                    update,
                    order: Order::AcqRel,
                    scope: Scope::Sys,
                });
                return old;
            }
            Place::Memory(location) => self.load(to, location),
            _ => {
                let value = self.read(place);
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
                self.push(Instruction::Branch {
                    when: Comparison::NotEqual,
                    left: old,
                    right: expected,
                    target,
                });
                self.push(Instruction::Move { to, value: new });
                Operand::Register(to)
            }
        };
        self.write(place, value);
        old
    }

    /// An update that sets the flags by its result.
    fn arithmetic(&mut self, place: Place, op: Alu, value: Operand) -> Operand {
        let old = self.update(place, Update::Combine(op, value));
        if self.keep_flags {
            let result = match place {
                Place::Register(register) => Operand::Register(register),
                _ => self.compute(op, old, value),
            };
            self.set_flags(result, Constant(0));
        }
        old
    }

    fn flags(&mut self) -> (Register, Register) {
        let (left, right) = (
            self.thread.register("_left"),
            self.thread.register("_right"),
        );
        // Every flag starts clear, which reads as "greater".
        self.thread.registers[left.0].initial = 1;
        (left, right)
    }

    fn set_flags(&mut self, left: Operand, right: Operand) {
        if self.keep_flags {
            let flags = self.flags();
            self.push(Instruction::Move {
                to: flags.0,
                value: left,
            });
            self.push(Instruction::Move {
                to: flags.1,
                value: right,
            });
        }
    }

    pub fn branch_on_flags(&mut self, when: Comparison, target: usize) {
        let (left, right) = self.flags();
        self.push(Instruction::Branch {
            when,
            left: Operand::Register(left),
            right: Operand::Register(right),
            target,
        });
    }
}
