//! The pretty-printer of `.litmus` text. It writes the PTX dialect, which can say everything.

use std::fmt;

use cohesim_protocols::Order;
use cohesim_protocols::ir::Origin;
use cohesim_text::table::padded;
use itertools::Itertools;

use super::spelling::{BRANCHES, COMPARISONS, FUNCTIONS, ORDERS, SCOPES};
use crate::test::{
    Condition, Instruction, Mark, Operand, Quantifier, Register, Side, Test, Update,
};

impl fmt::Display for Test {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "PTX {}", self.name.split_whitespace().join("_"))?;
        if !self.summary.is_empty() {
            writeln!(out, "\"{}\"", self.summary.replace('"', "'"))?;
        }
        let memory = self
            .locations
            .iter()
            .map(|cell| format!(" {}={};", cell.name, cell.initial));
        let registers = self.threads.iter().enumerate().flat_map(|(index, thread)| {
            thread
                .registers
                .iter()
                .map(move |cell| format!(" P{index}:{}={};", cell.name, cell.initial))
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
                "P{index}@cta {},gpu {}{}",
                place.cta,
                place.gpu,
                warp.unwrap_or_default()
            ),
            None => format!("P{index}"),
        }
    }

    fn column(&self, index: usize) -> Vec<String> {
        let thread = &self.threads[index];
        let mut cells = vec![self.spell_thread(index)];
        for pc in 0..=thread.code.len() {
            let is_target = thread.code.iter().any(|it| it.target() == Some(pc));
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
            if pc < thread.code.len() {
                cells.push(self.spell_instruction(index, pc));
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

    /// The instruction at `pc` of a thread, in the PTX dialect.
    #[doc(hidden)]
    pub fn spell_instruction(&self, thread: usize, pc: usize) -> String {
        let thread = &self.threads[thread];
        let register = |register: Register| thread.registers[register.0].name.as_str();
        let instruction = thread.code[pc];
        let at = instruction
            .location()
            .map_or("", |location| &self.locations[location.0].name);
        let how = match instruction.operation() {
            Some((_, Order::Weak, _)) | None => "weak".to_owned(),
            Some((_, order, scope)) => format!("{}.{}", ORDERS.write(order), SCOPES.write(scope)),
        };
        let spelt = instruction.map(|operand| match operand {
            Operand::Constant(value) => value.to_string(),
            Operand::Register(source) => register(source).to_owned(),
        });
        match spelt {
            Instruction::Load { to, .. } => format!("ld.{how} {}, {at}", register(to)),
            Instruction::Store { value, .. } => format!("st.{how} {at}, {value}"),
            Instruction::Atomic { to, update, .. } => {
                let (function, inputs) = match update {
                    Update::Exchange(value) => ("exch", value),
                    Update::Combine(op, value) => (FUNCTIONS.write(op), value),
                    Update::CompareAndSwap { expected, new } => {
                        ("cas", format!("{expected}, {new}"))
                    }
                };
                match to {
                    Some(to) => format!("atom.{how}.{function} {}, {at}, {inputs}", register(to)),
                    None => format!("red.{how}.{function} {at}, {inputs}"),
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
            Instruction::Move { to, value } => format!("ld {}, {value}", register(to)),
            Instruction::Compute {
                to,
                op,
                left,
                right,
            } => format!("{} {}, {left}, {right}", FUNCTIONS.write(op), register(to)),
            Instruction::Branch {
                when,
                left,
                right,
                target,
            } => format!("{} {left}, {right}, LC{target:02}", BRANCHES.write(when)),
            Instruction::Jump { target } => format!("goto LC{target:02}"),
            Instruction::Mark(mark) => match mark {
                Mark::Assert(how, left, right) => {
                    format!("assert.{} {left}, {right}", &BRANCHES.write(how)[1..])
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
        let side = |side: &Side| match *side {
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
            Condition::Compare(left, how, right) => {
                format!("{}{}{}", side(left), COMPARISONS.write(*how), side(right))
            }
            Condition::Not(inner) => format!("not ({})", self.spell_condition(inner)),
            Condition::All(parts) if parts.is_empty() => "true".to_owned(),
            Condition::Any(parts) if parts.is_empty() => "false".to_owned(),
            Condition::All(parts) => parts.iter().map(part).join(" /\\ "),
            Condition::Any(parts) => parts.iter().map(part).join(" \\/ "),
        }
    }
}
