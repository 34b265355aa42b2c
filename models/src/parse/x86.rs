//! The instructions of the X86 and X86_64 dialects.
//!
//! Plain accesses become `relaxed.sys`, locked ones `acq_rel.sys` and `mfence` `fence.sc.sys`.
//! The flags are two registers: the sides of the last comparison, or the last result and zero.

use cohesim_protocols::{Order, Scope};

use super::text::{
    Parsed, inside, is_identifier, malformed, number, split_instruction, unsupported,
};
use super::{Dialect, Reader};
use crate::Operand::Constant;
use crate::{Alu, Comparison, Instruction, Location, Operand, Register, Thread, Update};

/// Each register's 64-bit and 32-bit names.
const REGISTERS: [(&str, &str); 16] = [
    ("rax", "EAX"),
    ("rbx", "EBX"),
    ("rcx", "ECX"),
    ("rdx", "EDX"),
    ("rsi", "ESI"),
    ("rdi", "EDI"),
    ("rbp", "EBP"),
    ("rsp", "ESP"),
    ("r8", "R8D"),
    ("r9", "R9D"),
    ("r10", "R10D"),
    ("r11", "R11D"),
    ("r12", "R12D"),
    ("r13", "R13D"),
    ("r14", "R14D"),
    ("r15", "R15D"),
];

const MNEMONICS: [&str; 22] = [
    "mov", "xchg", "xadd", "cmpxchg", "cmp", "test", "add", "sub", "and", "or", "xor", "imul",
    "shl", "sal", "inc", "dec", "neg", "not", "mfence", "sfence", "lfence", "nop",
];

/// The name under which a register is shown, and its width in bytes.
pub(super) fn register(dialect: Dialect, name: &str) -> Option<(&'static str, u8)> {
    REGISTERS.iter().find_map(|&(wide, narrow)| match dialect {
        Dialect::X86 => narrow.eq_ignore_ascii_case(name).then_some((narrow, 4)),
        _ if wide.eq_ignore_ascii_case(name) => Some((wide, 8)),
        _ => narrow.eq_ignore_ascii_case(name).then_some((wide, 4)),
    })
}

pub(super) fn reads_flags(instruction: &str) -> bool {
    conditional(&split_instruction(instruction).0.to_ascii_lowercase()).is_some()
}

/// `jne`, `cmovl` and the like: the stem, when it acts, and when it does not.
fn conditional(mnemonic: &str) -> Option<(&'static str, Comparison, Comparison)> {
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    let (stem, code) = ["j", "cmov"]
        .into_iter()
        .find_map(|stem| Some((stem, mnemonic.strip_prefix(stem)?)))?;
    let (when, unless) = match code.strip_prefix('n').unwrap_or(code) {
        "e" | "z" => (Equal, NotEqual),
        "l" | "s" => (Less, GreaterOrEqual),
        "le" => (LessOrEqual, Greater),
        "g" => (Greater, LessOrEqual),
        "ge" => (GreaterOrEqual, Less),
        _ => return None,
    };
    Some(if code.starts_with('n') {
        (stem, unless, when)
    } else {
        (stem, when, unless)
    })
}

#[derive(Clone, Copy)]
enum Place {
    Immediate(i64),
    Register(Register),
    Memory(Location),
}

impl<'a> Reader<'a> {
    pub(super) fn x86(&mut self, thread: usize, text: &'a str, keep_flags: bool) -> Parsed<'a, ()> {
        let unprefixed = text
            .split_once(char::is_whitespace)
            .filter(|(prefix, _)| prefix.eq_ignore_ascii_case("lock"));
        let (word, operands) =
            split_instruction(unprefixed.map_or(text, |(_, rest)| rest.trim_start()));
        let lower = word.to_ascii_lowercase();
        let conditional = conditional(&lower);

        if let (&[label], None) = (&operands[..], unprefixed)
            && (lower == "jmp" || matches!(conditional, Some(("j", ..))))
        {
            let target = self.jump_to(thread, label);
            let mut code = Lowering {
                thread: &mut self.test.threads[thread],
                keep_flags,
                locked: false,
            };
            match conditional {
                Some((_, when, _)) => code.branch_on_flags(when, target),
                None => code.push(Instruction::Jump { target }),
            }
            return Ok(());
        }

        let (name, mut width) = match (lower.strip_suffix('l'), lower.strip_suffix('q')) {
            _ if MNEMONICS.contains(&lower.as_str()) || conditional.is_some() => {
                (lower.as_str(), None)
            }
            (Some(stem), _) if MNEMONICS.contains(&stem) => (stem, Some(4)),
            (_, Some(stem)) if MNEMONICS.contains(&stem) => (stem, Some(8)),
            _ if lower == "pause" => ("nop", None),
            _ if lower == "lock" => {
                return malformed(
                    word,
                    "`lock` stands alone; write it in its instruction's cell, without `;`",
                );
            }
            _ => return unsupported(word, "instruction"),
        };
        let mut places = Vec::new();
        for operand in operands {
            places.push(self.place(thread, operand, &mut width)?);
        }
        if self.dialect == Dialect::X86_64 {
            places.reverse();
        }
        for place in &places {
            if let (Place::Memory(location), Some(width)) = (*place, width) {
                if self
                    .widths
                    .iter()
                    .any(|&(other, known)| other == location && known != width)
                {
                    return unsupported(text, "mixed-size access");
                }
                self.widths.push((location, width));
            }
        }

        let mut code = Lowering {
            thread: &mut self.test.threads[thread],
            keep_flags,
            locked: unprefixed.is_some(),
        };
        let lockable = !["mov", "cmp", "test"].contains(&name)
            && places.iter().any(|place| matches!(place, Place::Memory(_)));
        if code.locked && !lockable {
            return malformed(
                text,
                "`lock` needs an instruction that reads and writes memory; remove it",
            );
        }
        let done = match (conditional, &places[..]) {
            (Some(("cmov", _, unless)), &[Place::Register(to), from]) => {
                let value = code.read(from);
                code.branch_on_flags(unless, code.thread.code.len() + 2);
                code.push(Instruction::Move { to, value });
                Some(())
            }
            _ => code.instruction(
                name,
                &places,
                if self.dialect == Dialect::X86 {
                    "EAX"
                } else {
                    "rax"
                },
            ),
        };
        done.map_or_else(|| malformed(text, format!("`{word}` cannot take these operands; check their number, and their order: X86 puts the destination first and X86_64 last")), Ok)
    }

    fn place(&mut self, thread: usize, text: &'a str, width: &mut Option<u8>) -> Parsed<'a, Place> {
        let as_register = |name: &str| register(self.dialect, name.trim_start_matches('%'));
        if let Some(name) = inside(text, '[', ']').or(inside(text, '(', ')')) {
            let location = match as_register(name) {
                Some(_) => {
                    let pointer = self.register(thread, name)?;
                    self.pointee(thread, pointer)
                }
                None if is_identifier(name) => Some(self.location(name)?),
                None => None,
            };
            return location.map_or_else(
                || unsupported(text, "computed address"),
                |location| Ok(Place::Memory(location)),
            );
        }
        if let Some((_, size)) = as_register(text) {
            width.get_or_insert(size);
            let register = self.register(thread, text)?;
            return match self.pointee(thread, register) {
                Some(_) => unsupported(text, "address as a value"),
                None => Ok(Place::Register(register)),
            };
        }
        let digits = text.trim_start_matches('$');
        if is_identifier(digits.trim_start_matches('%'))
            || text.ends_with([')', ']'])
            || text.contains("(%")
        {
            return unsupported(text, "operand");
        }
        number(digits).map(Place::Immediate)
    }
}

struct Lowering<'t> {
    thread: &'t mut Thread,
    keep_flags: bool,
    locked: bool,
}

impl Lowering<'_> {
    /// Appends the instruction, destination first, or gives `None` if its operands do not fit.
    fn instruction(&mut self, name: &str, places: &[Place], accumulator: &str) -> Option<()> {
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

    fn push(&mut self, instruction: Instruction) {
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

    fn read(&mut self, place: Place) -> Operand {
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

    fn branch_on_flags(&mut self, when: Comparison, target: usize) {
        let (left, right) = self.flags();
        self.push(Instruction::Branch {
            when,
            left: Operand::Register(left),
            right: Operand::Register(right),
            target,
        });
    }
}
