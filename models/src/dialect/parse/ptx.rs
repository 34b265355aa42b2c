//! The instructions of the PTX dialect.

use cohesim_protocols::Qualifiers;

use super::error::{Parsed, expected, unsupported, wrong_operands};
use super::marks::is_mark;
use super::mnemonic::Mnemonic;
use super::reader::Reader;
use super::text::{inside, is_identifier, number, split_guard, split_instruction};
use crate::dialect::spelling::{FUNCTIONS, RELATIONS};
use crate::test::{Barrier, Comparison, Instruction, Location, Operand, PtxScope, Type, Update};

/// The special registers whose names have no `.`. Read as ordinary ones, they would hold 0.
const SPECIAL_REGISTERS: [&str; 12] = [
    "%laneid",
    "%warpid",
    "%nwarpid",
    "%smid",
    "%nsmid",
    "%gridid",
    "%clock",
    "%clock64",
    "%globaltimer",
    "%cluster_ctarank",
    "%cluster_nctarank",
    "%is_explicit_cluster",
];

impl<'a> Reader<'a> {
    /// Reads an instruction, which may be predicated.
    pub(super) fn ptx(&mut self, thread: usize, text: &'a str) -> Parsed<'a, ()> {
        let (Some(guard), instruction) = split_guard(text) else {
            return self.unguarded(thread, text);
        };
        let (when, predicate @ Operand::Register(_)) = self.predicate(thread, guard)? else {
            return expected(guard, "a predicate such as `@p` or `@!p`");
        };
        if instruction.is_empty() || instruction.starts_with('@') {
            return expected(instruction, "an instruction after the predicate");
        }
        let start = self.test.threads[thread].code.len();
        self.unguarded(thread, instruction)?;
        let (code, zero) = (&mut self.test.threads[thread].code, Operand::Constant(0));
        let Some(&last) = code[start..].last() else {
            return unsupported(text, "predicated declaration");
        };
        let pc = code.len() - 1;
        match last {
            Instruction::Jump { target } => {
                code[pc] = Instruction::branch(when, predicate, zero, target)
            }
            Instruction::Branch { .. } => return unsupported(text, "predicated comparing branch"),
            _ => {
                let unless = match when {
                    Comparison::Equal => Comparison::NotEqual,
                    _ => Comparison::Equal,
                };
                let guard = Instruction::Branch {
                    when: unless,
                    left: predicate,
                    right: zero,
                    target: pc + 2,
                    ty: Type::Untyped,
                    is_guard: true,
                };
                code.insert(pc, guard);
            }
        }
        Ok(())
    }

    fn unguarded(&mut self, thread: usize, text: &'a str) -> Parsed<'a, ()> {
        if is_mark(text) {
            return self.mark(thread, text);
        }
        let (word, operands) = split_instruction(text);
        let lower = word.to_ascii_lowercase();
        let mnemonic = Mnemonic::new(&lower);
        let Mnemonic { name, ty, .. } = mnemonic;
        let Qualifiers { order, scope, .. } = mnemonic.qualifiers;
        let bare = mnemonic.qualifiers.is_bare();
        let usage = |form: &str| wrong_operands(text, word, form);
        let instruction = match (name, &mnemonic.rest[..], &operands[..]) {
            ("ld", [], &[_, value]) if bare && self.is_value(thread, value) => {
                self.arithmetic(thread, (text, word), &mnemonic, &operands)?
            }
            ("ld", [], &[to, location]) => {
                let strength = mnemonic.strength(word)?;
                let to = self.register(thread, to)?;
                Instruction::load(to, self.address(thread, location)?, strength).typed(ty)
            }
            ("ld", [], _) => return usage(" r0, x"),
            ("st", [], &[location, value]) => {
                let strength = mnemonic.strength(word)?;
                let location = self.address(thread, location)?;
                Instruction::store(location, self.operand(thread, value)?, strength).typed(ty)
            }
            ("st", [], _) => return usage(" x, 1"),
            ("atom" | "red", &[function], _) => {
                let strength = mnemonic.strength(word)?;
                let combine = FUNCTIONS.read(function);
                if combine.is_none() && function != "exch" && function != "cas" {
                    return unsupported(word, "instruction");
                }
                let (to, rest) = operands.split_at(operands.len().min(usize::from(name == "atom")));
                let to = to.first().map(|to| self.register(thread, to)).transpose()?;
                let update = match (rest, combine) {
                    (&[_, value], Some(op)) => Update::Combine(op, self.operand(thread, value)?),
                    (&[_, value], _) if function == "exch" => {
                        Update::Exchange(self.operand(thread, value)?)
                    }
                    (&[_, expected, new], _) if function == "cas" => Update::CompareAndSwap {
                        expected: self.operand(thread, expected)?,
                        new: self.operand(thread, new)?,
                    },
                    _ => {
                        let to = if name == "atom" { " r0," } else { "" };
                        let inputs = if function == "cas" { "0, 1" } else { "1" };
                        return usage(&format!("{to} x, {inputs}"));
                    }
                };
                Instruction::atomic(to, self.address(thread, rest[0])?, update, strength).typed(ty)
            }
            ("fence" | "membar", [], []) => {
                let (order, scope) = mnemonic.strength(word)?;
                Instruction::Fence { order, scope }
            }
            ("bar" | "barrier", &[kind @ ("sync" | "arrive")], _)
                if order.is_none() && scope.is_none_or(|scope| scope == PtxScope::Cta) =>
            {
                if !(1..=3).contains(&operands.len()) {
                    return usage(" INSTANCE[, ID[, QUORUM]]");
                }
                let id = operands
                    .get(1)
                    .filter(|id| **id != "_")
                    .map(|id| self.operand(thread, id))
                    .transpose()?;
                if let Some(register) = operands.iter().step_by(2).find(|it| is_identifier(it)) {
                    return unsupported(register, "run-time barrier instance or quorum");
                }
                let quorum = operands.get(2).map(|text| {
                    text.parse()
                        .ok()
                        .filter(|&q| q > 0)
                        .map_or_else(|| expected(text, "a quorum of 1 or more"), Ok)
                });
                Instruction::Barrier(Barrier {
                    instance: number(operands[0])?,
                    id,
                    quorum: quorum.transpose()?,
                    waits: kind == "sync",
                })
            }
            ("goto" | "bra", [], &[label]) if bare => Instruction::Jump {
                target: self.jump_to(thread, Some(label)),
            },
            ("goto" | "bra", [], _) if bare => return usage(" LABEL"),
            ("ret" | "exit", [], []) if bare => Instruction::Jump {
                target: self.jump_to(thread, None),
            },
            (_, rest, _) if bare => {
                let relation = name.strip_prefix('b').and_then(|it| RELATIONS.read(it));
                match (relation.filter(|_| rest.is_empty()), &operands[..]) {
                    (Some(when), &[left, right, label]) => Instruction::branch(
                        when,
                        self.operand(thread, left)?,
                        self.operand(thread, right)?,
                        self.jump_to(thread, Some(label)),
                    )
                    .typed(ty),
                    (Some(_), _) => return usage(" r0, 1, LABEL"),
                    (None, _) => self.arithmetic(thread, (text, word), &mnemonic, &operands)?,
                }
            }
            _ => return unsupported(word, "instruction"),
        };
        if let Some(location) = instruction.location() {
            let writes = !matches!(instruction, Instruction::Load { .. });
            self.note_access(location, ty, writes, text)?;
        }
        self.test.threads[thread].code.push(instruction);
        Ok(())
    }

    /// Whether `text` is a number or a register, rather than a location.
    fn is_value(&self, thread: usize, text: &str) -> bool {
        let numbered = (text.strip_prefix('r')).is_some_and(|n| n.parse::<usize>().is_ok());
        let declared = self.is_register(thread, text);
        number(text).is_ok()
            || text.starts_with('%')
            || (numbered || declared) && !self.is_location(text)
    }

    fn is_register(&self, thread: usize, name: &str) -> bool {
        let registers = &self.test.threads[thread].registers;
        registers.iter().any(|it| it.name == name)
    }

    fn is_location(&self, name: &str) -> bool {
        self.test.locations.iter().any(|it| it.name == name)
    }

    pub(super) fn address(&mut self, thread: usize, text: &'a str) -> Parsed<'a, Location> {
        let name = inside(text, '[', ']').unwrap_or(text);
        let name = match name.split_once('+') {
            Some((base, offset)) if matches!(number(offset.trim()), Ok(0)) => base.trim(),
            _ => name,
        };
        if name.contains(['+', '[']) || self.is_value(thread, name) && number(name).is_err() {
            return unsupported(text, "computed address");
        }
        self.location(name)
    }

    pub(super) fn operand(&mut self, thread: usize, text: &'a str) -> Parsed<'a, Operand> {
        if text.starts_with('%') && text.contains('.') || SPECIAL_REGISTERS.contains(&text) {
            return unsupported(text, "special register");
        } else if !is_identifier(text.trim_start_matches('%')) {
            return number(text).map(Operand::Constant);
        }
        if self.is_location(text) && !self.is_register(thread, text) {
            return unsupported(text, "address as a value");
        }
        self.register(thread, text).map(Operand::Register)
    }
}
