//! Constant propagation and dead-code elimination. A macro is written for every caller, so most of
//! what one call expands to tests flags whose values are known.

use std::collections::BTreeSet;

use super::arithmetic::Value;
use super::instruction::{Instruction, Operand};
use super::litmus::{Test, Thread};

/// What each register is known to hold.
type Constants = Vec<Option<Value>>;

impl Test {
    /// Drops the code that cannot run or cannot matter. Each thread still makes the same accesses
    /// and marks, whatever its registers start with and whatever memory returns.
    pub(crate) fn prune(&mut self) {
        for index in 0..self.threads.len() {
            let reached = self.threads[index].fold_constants();
            self.threads[index].retain(&reached);
            loop {
                let live = self.live_registers(index);
                let thread = &mut self.threads[index];
                let matters = |(pc, instruction): (usize, &Instruction)| match *instruction {
                    Instruction::Move { to, .. } | Instruction::Compute { to, .. } => {
                        live[pc + 1][to.0]
                    }
                    // A branch stays, since it is a control dependency wherever it leads.
                    Instruction::Jump { target } => target != pc + 1,
                    _ => true,
                };
                let kept: Vec<bool> = thread.code.iter().enumerate().map(matters).collect();
                if !kept.contains(&false) {
                    break;
                }
                thread.retain(&kept);
            }
        }
    }
}

impl Thread {
    /// Replaces known registers by their values, and says which instructions can be reached.
    fn fold_constants(&mut self) -> Vec<bool> {
        let mut before: Vec<Option<Constants>> = vec![None; self.code.len() + 1];
        before[0] = Some(vec![None; self.registers.len()]);
        let mut pending = BTreeSet::from([0]);
        while let Some(pc) = pending.pop_first() {
            let (Some(&instruction), Some(mut known)) = (self.code.get(pc), before[pc].clone())
            else {
                continue;
            };
            let instruction = folded(instruction, pc, &known);
            if let Some(to) = instruction.output() {
                known[to.0] = match instruction {
                    Instruction::Move {
                        value: Operand::Constant(value),
                        ty,
                        ..
                    } => Some(ty.cast(value)),
                    _ => None,
                };
            }
            for next in instruction.successors(pc) {
                let joined = before[next].as_ref().map_or(known.clone(), |old| {
                    let pairs = old.iter().zip(&known);
                    pairs.map(|(old, new)| old.filter(|_| old == new)).collect()
                });
                if before[next].as_ref() != Some(&joined) {
                    before[next] = Some(joined);
                    pending.insert(next);
                }
            }
        }
        for (pc, instruction) in self.code.iter_mut().enumerate() {
            if let Some(known) = &before[pc] {
                *instruction = folded(*instruction, pc, known);
            }
        }
        before[..self.code.len()]
            .iter()
            .map(Option::is_some)
            .collect()
    }

    /// Keeps the marked instructions. A jump to a dropped one then leads to the next that is kept.
    pub(crate) fn retain(&mut self, kept: &[bool]) {
        let mut places = vec![0];
        for &stays in kept {
            places.push(places[places.len() - 1] + usize::from(stays));
        }
        let (mut code, mut provenance) = (kept.iter(), kept.iter());
        self.code.retain(|_| code.next() == Some(&true));
        self.provenance.retain(|_| provenance.next() == Some(&true));
        for instruction in &mut self.code {
            if let Instruction::Branch { target, .. } | Instruction::Jump { target } = instruction {
                *target = places[*target];
            }
        }
    }
}

fn folded(instruction: Instruction, pc: usize, known: &Constants) -> Instruction {
    use Operand::Constant;
    let fill = |operand| match operand {
        Operand::Register(register) => known[register.0].map_or(operand, Constant),
        Constant(_) => operand,
    };
    let filled = instruction.map(fill);
    if !filled.inputs().is_empty() {
        return filled;
    }
    let values = filled.map(|operand| operand.value(&[]));
    match (filled, values.computed()) {
        (Instruction::Compute { to, ty, .. }, Some(value)) => {
            Instruction::copy(to, Constant(value)).typed(ty)
        }
        (Instruction::Branch { .. }, _) => Instruction::Jump {
            target: values.taken_target().unwrap_or(pc + 1),
        },
        _ => filled,
    }
}
