//! The instructions of the PTX dialect.

use cohesim_protocols::{Order, Scope};

use super::error::{Parsed, expected, unsupported, wrong_operands};
use super::marks::is_mark;
use super::reader::Reader;
use super::text::{inside, is_identifier, number, split_instruction};
use crate::dialect::spelling::{BRANCHES, FUNCTIONS, ORDERS, SCOPES};
use crate::test::{Barrier, Instruction, Location, Operand, Update};

/// A mnemonic such as `atom.acquire.gpu.add`, whose qualifiers may come in any order.
struct Mnemonic<'m> {
    name: &'m str,
    order: Option<Order>,
    scope: Option<Scope>,
    /// The qualifiers that are neither of those.
    rest: Vec<&'m str>,
}

impl<'m> Mnemonic<'m> {
    fn new(text: &'m str) -> Self {
        const NO_EFFECT: [&str; 7] = ["global", "b32", "s32", "u32", "b64", "s64", "u64"];
        let mut parts = text.split('.');
        let mut mnemonic = Self {
            name: parts.next().unwrap_or(text),
            order: None,
            scope: None,
            rest: Vec::new(),
        };
        for part in parts.filter(|part| !NO_EFFECT.contains(part)) {
            match (ORDERS.read(part), SCOPES.read(part)) {
                (order @ Some(_), _) if mnemonic.order.is_none() => mnemonic.order = order,
                (_, scope @ Some(_)) if mnemonic.scope.is_none() => mnemonic.scope = scope,
                _ if part == "volatile" && mnemonic.order.is_none() && mnemonic.scope.is_none() => {
                    (mnemonic.order, mnemonic.scope) = (Some(Order::Relaxed), Some(Scope::Sys));
                }
                _ => mnemonic.rest.push(part),
            }
        }
        mnemonic
    }

    /// The order and scope of a load or store, whose strongest order is `strongest`.
    fn access<'a>(&self, text: &'a str, strongest: Order) -> Parsed<'a, (Order, Scope)> {
        match (self.order, self.scope) {
            (None | Some(Order::Weak), None) | (Some(Order::Weak), _) => {
                Ok((Order::Weak, Scope::Cta))
            }
            (Some(order), _) if order != Order::Relaxed && order != strongest => {
                unsupported(text, "instruction")
            }
            (Some(order), Some(scope)) => Ok((order, scope)),
            _ => expected(text, "an order with a scope, such as `.relaxed.gpu`"),
        }
    }
}

impl<'a> Reader<'a> {
    pub(super) fn ptx(&mut self, thread: usize, text: &'a str) -> Parsed<'a, ()> {
        if is_mark(text) {
            return self.mark(thread, text);
        }
        let (word, operands) = split_instruction(text);
        let lower = word.to_ascii_lowercase();
        let mnemonic = Mnemonic::new(&lower);
        let Mnemonic {
            name, order, scope, ..
        } = mnemonic;
        let bare = order.is_none() && scope.is_none();
        let usage = |form: &str| wrong_operands(text, word, form);
        let instruction = match (name, &mnemonic.rest[..], &operands[..]) {
            ("ld" | "mov", [], &[to, value])
                if bare && (name == "mov" || self.is_value(thread, value)) =>
            {
                Instruction::Move {
                    to: self.register(thread, to)?,
                    value: self.operand(thread, value)?,
                }
            }
            ("ld", [], &[to, location]) => {
                let strength = mnemonic.access(word, Order::Acquire)?;
                let to = self.register(thread, to)?;
                Instruction::load(to, self.address(thread, location)?, strength)
            }
            ("ld", [], _) => return usage(" r0, x"),
            ("st", [], &[location, value]) => {
                let strength = mnemonic.access(word, Order::Release)?;
                let location = self.address(thread, location)?;
                Instruction::store(location, self.operand(thread, value)?, strength)
            }
            ("st", [], _) => return usage(" x, 1"),
            ("atom" | "red", &[function], _) if !matches!(order, Some(Order::Weak | Order::Sc)) => {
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
                // The defaults are PTX's own.
                let (order, scope) = (order.unwrap_or(Order::Relaxed), scope.unwrap_or(Scope::Gpu));
                Instruction::Atomic {
                    to,
                    location: self.address(thread, rest[0])?,
                    update,
                    order,
                    scope,
                }
            }
            ("fence" | "membar", [], [])
                if !matches!(order, Some(Order::Weak | Order::Relaxed)) =>
            {
                let Some(scope) = scope else {
                    return expected(word, "a fence with a scope, such as `fence.sc.gpu`");
                };
                let order = order.unwrap_or(match name {
                    "fence" => Order::AcqRel,
                    _ => Order::Sc,
                });
                Instruction::Fence { order, scope }
            }
            ("bar" | "barrier", &[kind @ ("sync" | "arrive")], _)
                if order.is_none() && scope.is_none_or(|scope| scope == Scope::Cta) =>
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
                target: self.jump_to(thread, label),
            },
            ("goto" | "bra", [], _) if bare => return usage(" LABEL"),
            (_, [], _) if bare => {
                match (BRANCHES.read(name), FUNCTIONS.read(name), &operands[..]) {
                    (Some(when), _, &[left, right, label]) => Instruction::branch(
                        when,
                        self.operand(thread, left)?,
                        self.operand(thread, right)?,
                        self.jump_to(thread, label),
                    ),
                    (Some(_), ..) => return usage(" r0, 1, LABEL"),
                    (_, Some(op), &[to, left, right]) => Instruction::compute(
                        self.register(thread, to)?,
                        op,
                        self.operand(thread, left)?,
                        self.operand(thread, right)?,
                    ),
                    (_, Some(_), _) => return usage(" r0, r1, 1"),
                    _ => return unsupported(word, "instruction"),
                }
            }
            _ => return unsupported(word, "instruction"),
        };
        self.test.threads[thread].code.push(instruction);
        Ok(())
    }

    /// Whether `text` is a number or a register, rather than a location.
    fn is_value(&self, thread: usize, text: &str) -> bool {
        let numbered = text
            .trim_start_matches('%')
            .strip_prefix('r')
            .is_some_and(|n| n.parse::<usize>().is_ok());
        let declared = self.is_register(thread, text);
        number(text).is_ok() || (numbered || declared) && !self.is_location(text)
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
        if name.contains(['+', '[']) || self.is_value(thread, name) && number(name).is_err() {
            return unsupported(text, "computed address");
        }
        self.location(name)
    }

    pub(super) fn operand(&mut self, thread: usize, text: &'a str) -> Parsed<'a, Operand> {
        if !is_identifier(text.trim_start_matches('%')) {
            return number(text).map(Operand::Constant);
        }
        if self.is_location(text) && !self.is_register(thread, text) {
            return unsupported(text, "address as a value");
        }
        self.register(thread, text).map(Operand::Register)
    }
}
