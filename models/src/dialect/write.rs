//! The pretty-printer of `.litmus` text. It writes the PTX dialect, which can say everything.

use std::fmt;

use cohesim_protocols::Order;
use cohesim_protocols::ir::Origin;
use cohesim_text::table::padded;
use itertools::Itertools;

use super::spelling::{C_TYPES, COMPARISONS, FUNCTIONS, RELATIONS, TYPES};
use crate::test::{
    Alu, Comparison, Condition, Declaration, Instruction, Mark, Operand, Quantifier, Register,
    Side, Test, Type, Update,
};

impl fmt::Display for Test {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "PTX {}", self.name.split_whitespace().join("_"))?;
        if !self.summary.is_empty() {
            writeln!(out, "\"{}\"", self.summary.replace('"', "'"))?;
        }
        let memory = self.locations.iter().map(|cell| declared(cell, ""));
        let registers = self.threads.iter().enumerate().flat_map(|(index, thread)| {
            (thread.registers.iter()).map(move |cell| declared(cell, &format!("P{index}:")))
        });
        writeln!(out, "{{{} }}", memory.chain(registers).format(""))?;

        let columns = (0..self.threads.len())
            .map(|thread| self.column(thread))
            .collect_vec();
        out.write_str(&program_rows(&columns))?;

        if !self.shown.is_empty() {
            writeln!(
                out,
                "locations [{};]",
                self.shown.iter().map(|&v| self.name_of(v)).format("; ")
            )?;
        }
        if let Some(filter) = &self.filter {
            writeln!(out, "filter ({})", self.spell_condition(filter))?;
        }
        writeln!(out, "{}", self.spell_claim())
    }
}

/// An item of the initial state. `owner` goes before the name.
fn declared(Declaration { name, initial, ty }: &Declaration, owner: &str) -> String {
    match ty {
        Type::Untyped => format!(" {owner}{name}={initial};"),
        _ => format!(" {} {owner}{name}={initial};", C_TYPES.write(*ty)),
    }
}

/// A program's rows, from the cells of each thread's column.
pub(crate) fn program_rows(columns: &[Vec<String>]) -> String {
    let width = |column: &Vec<String>| column.iter().map(String::len).max().unwrap_or(0);
    let widths = columns.iter().map(width).collect_vec();
    let rows = (0..columns.iter().map(Vec::len).max().unwrap_or(0)).map(|row| {
        let cells = columns.iter().zip(&widths);
        let mut cells = cells.map(|(it, &width)| padded(it.get(row).map_or("", |it| it), width));
        format!(" {} ;\n", cells.join(" | "))
    });
    rows.collect()
}

impl Test {
    /// The origin and the text of each fence of a test with properties, once for all its
    /// expansions.
    #[doc(hidden)]
    pub fn fence_origins(&self) -> Vec<(&Origin, String)> {
        let all = self.threads.iter().enumerate().flat_map(|(index, thread)| {
            let fence =
                move |pc| Some((thread.fence_origin(pc)?, self.spell_instruction(index, pc)));
            (0..thread.code.len()).filter_map(fence)
        });
        all.unique().collect()
    }

    pub(crate) fn spell_thread(&self, index: usize) -> String {
        let warp = self.threads[index].warp.map(|warp| format!(",warp {warp}"));
        match self.threads[index].placement {
            Some(place) => format!(
                "P{index}@cta {}{},gpu {}{}",
                place.cta,
                place
                    .cluster
                    .map(|it| format!(",cluster {it}"))
                    .unwrap_or_default(),
                place.gpu,
                warp.unwrap_or_default()
            ),
            None if self.threads[index].is_core => format!("P{index}@core"),
            None => format!("P{index}"),
        }
    }

    fn column(&self, index: usize) -> Vec<String> {
        let thread = &self.threads[index];
        let mut cells = vec![self.spell_thread(index)];
        let mut prefix = String::new();
        for pc in 0..=thread.code.len() {
            let leads_here = |from: usize| {
                thread.code[from].target() == Some(pc) && self.spell_guard(index, from).is_none()
            };
            let is_target = (0..thread.code.len()).any(leads_here);
            if thread.warp.is_some() && pc < thread.code.len() {
                // Lockstep follows the rows, so each rank gets one, and another for a label.
                cells.resize(cells.len().max(1 + 2 * thread.rank(pc)), String::new());
                if !is_target {
                    cells.push(String::new());
                }
            }
            if is_target {
                cells.push(format!("LC{pc:02}:"));
            }
            if let Some(guard) = self.spell_guard(index, pc) {
                prefix = guard;
            } else if pc < thread.code.len() {
                cells.push(std::mem::take(&mut prefix) + &self.spell_instruction(index, pc));
            }
        }
        for (kind, all) in [("word", &self.words), ("lock", &self.locks)] {
            for (location, bits) in all.iter().filter(|_| index == 0) {
                cells.push(format!(
                    "tx.{kind} {}, {bits}",
                    self.locations[location.0].name
                ));
            }
        }
        cells
    }

    /// The `@p ` that stands for the instruction at `pc`, if that is a guard. A test with properties
    /// has plain branches instead: pruning may have taken the guarded instruction, and no axiom
    /// tells the two apart there.
    fn spell_guard(&self, thread: usize, pc: usize) -> Option<String> {
        let thread = &self.threads[thread];
        match *thread.code.get(pc)? {
            Instruction::Branch {
                when,
                left: Operand::Register(predicate),
                is_guard: true,
                ..
            } if !self.has_properties() => {
                let not = if when == Comparison::NotEqual {
                    "!"
                } else {
                    ""
                };
                Some(format!("@{not}{} ", thread.registers[predicate.0].name))
            }
            _ => None,
        }
    }

    /// The instruction at `pc` of a thread, in the PTX dialect.
    #[doc(hidden)]
    pub fn spell_instruction(&self, thread: usize, pc: usize) -> String {
        let thread = &self.threads[thread];
        let register = |register: Register| thread.registers[register.0].name.as_str();
        let instruction = thread.code[pc];
        let at = instruction
            .location()
            .map_or("", |location| &self.locations[location.0].name);
        let ty = match instruction.ty() {
            Type::Untyped => String::new(),
            ty => format!(".{}", TYPES.write(ty)),
        };
        let how = match instruction.ptx_operation() {
            Some((_, Order::Weak, _)) | None => "weak".to_owned(),
            Some((_, order, scope)) => {
                format!("{}.{}", order.name(), scope.name())
            }
        };
        let spelt = instruction.map(|operand| match operand {
            Operand::Constant(value) => value.to_string(),
            Operand::Register(source) => register(source).to_owned(),
        });
        match spelt {
            Instruction::Load { to, .. } => format!("ld.{how}{ty} {}, {at}", register(to)),
            Instruction::Store { value, .. } => format!("st.{how}{ty} {at}, {value}"),
            Instruction::Atomic { to, update, .. } => {
                let (function, inputs) = match update {
                    Update::Exchange(value) => ("exch", value),
                    Update::Combine(op, value) => (FUNCTIONS.write(op), value),
                    Update::CompareAndSwap { expected, new } => {
                        ("cas", format!("{expected}, {new}"))
                    }
                };
                match to {
                    Some(to) => {
                        format!("atom.{how}.{function}{ty} {}, {at}, {inputs}", register(to))
                    }
                    None => format!("red.{how}.{function}{ty} {at}, {inputs}"),
                }
            }
            Instruction::Fence { .. } => format!("fence.{how}"),
            Instruction::Barrier(barrier) => {
                let kind = if barrier.waits { "sync" } else { "arrive" };
                let id = barrier.id.or(barrier.quorum.map(|_| "_".to_owned()));
                let inputs = [
                    Some(barrier.instance.to_string()),
                    id,
                    barrier.quorum.map(|q| q.to_string()),
                ];
                format!("bar.cta.{kind} {}", inputs.iter().flatten().format(", "))
            }
            Instruction::Move { to, value, .. } => format!("ld{ty} {}, {value}", register(to)),
            Instruction::Compute {
                to,
                op: Alu::Compare(how),
                left,
                right,
                ..
            } => format!(
                "setp.{}{ty} {}, {left}, {right}",
                RELATIONS.write(how),
                register(to)
            ),
            Instruction::Compute {
                to,
                op,
                left,
                right,
                ..
            } => format!(
                "{}{ty} {}, {left}, {right}",
                FUNCTIONS.write(op),
                register(to)
            ),
            Instruction::Branch {
                when,
                left,
                right,
                target,
                ..
            } => format!(
                "b{}{ty} {left}, {right}, LC{target:02}",
                RELATIONS.write(when)
            ),
            Instruction::Jump { target } => format!("goto LC{target:02}"),
            Instruction::Mark(mark) => match mark {
                Mark::Assert(how, left, right) => {
                    format!("assert.{} {left}, {right}", RELATIONS.write(how))
                }
                Mark::Begin => "tx.begin".to_owned(),
                Mark::Read(word, value) => {
                    format!("tx.read {}, {value}", self.locations[word.0].name)
                }
                Mark::Write(word, value) => {
                    format!("tx.write {}, {value}", self.locations[word.0].name)
                }
                Mark::Commit => "tx.commit".to_owned(),
                Mark::Abort => "tx.abort".to_owned(),
            },
        }
    }

    /// The quantifier and the condition, as herd7 prints them.
    pub(crate) fn spell_claim(&self) -> String {
        let quantifier = match self.quantifier {
            Quantifier::Exists => "exists",
            Quantifier::NotExists => "~exists",
            Quantifier::ForAll => "forall",
        };
        format!("{quantifier} ({})", self.spell_condition(&self.condition))
    }

    fn spell_condition(&self, condition: &Condition) -> String {
        let side = |side: &Side, ty: Type| match *side {
            Side::Constant(value) if ty == Type::Unsigned(64) => ty.number(value).to_string(),
            Side::Constant(value) => value.to_string(),
            Side::Variable(variable) => self.name_of(variable),
        };
        let part = |part: &Condition| match (condition, part) {
            (Condition::All(_), Condition::All(inner)) | (_, Condition::Any(inner))
                if !inner.is_empty() =>
            {
                format!("({})", self.spell_condition(part))
            }
            _ => self.spell_condition(part),
        };
        match condition {
            Condition::Compare(left, how, right, ty) => {
                format!(
                    "{}{}{}",
                    side(left, *ty),
                    COMPARISONS.write(*how),
                    side(right, *ty)
                )
            }
            Condition::Not(inner) => format!("not ({})", self.spell_condition(inner)),
            Condition::All(parts) if parts.is_empty() => "true".to_owned(),
            Condition::Any(parts) if parts.is_empty() => "false".to_owned(),
            Condition::All(parts) => parts.iter().map(part).join(" /\\ "),
            Condition::Any(parts) => parts.iter().map(part).join(" \\/ "),
        }
    }
}
