//! Drops the code that cannot run or cannot matter. A macro is written for every caller, so most of
//! what one call expands to tests flags whose values are known.

use crate::{Instruction, Operand, Test, Thread, Value};

/// What each register is known to hold.
type Constants = Vec<Option<Value>>;

impl Test {
    /// Each thread still makes the same accesses and marks, whatever its registers start with and
    /// whatever memory returns.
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
                    // A branch on a load holds later accesses back, wherever it leads.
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
    /// Writes in the values that are known, and says which instructions can be reached.
    fn fold_constants(&mut self) -> Vec<bool> {
        let mut before: Vec<Option<Constants>> = vec![None; self.code.len() + 1];
        before[0] = Some(vec![None; self.registers.len()]);
        let mut pending = std::collections::BTreeSet::from([0]);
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
                        ..
                    } => Some(value),
                    _ => None,
                };
            }
            for next in instruction.successors(pc) {
                let agreed = before[next].as_ref().map_or(known.clone(), |old| {
                    let pairs = old.iter().zip(&known);
                    pairs.map(|(old, new)| old.filter(|_| old == new)).collect()
                });
                if before[next].as_ref() != Some(&agreed) {
                    before[next] = Some(agreed);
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

    /// Keeps these instructions. A jump to one that goes leads to the next that stays.
    pub(crate) fn retain(&mut self, kept: &[bool]) {
        let mut places = vec![0];
        for &stays in kept {
            places.push(places[places.len() - 1] + usize::from(stays));
        }
        let (mut code, mut origins) = (kept.iter(), kept.iter());
        self.code.retain(|_| code.next() == Some(&true));
        self.origins.retain(|_| origins.next() == Some(&true));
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
    match instruction.map(fill) {
        Instruction::Compute {
            to,
            op,
            left: Constant(left),
            right: Constant(right),
        } => Instruction::Move {
            to,
            value: Constant(op.apply(left, right)),
        },
        Instruction::Branch {
            when,
            left: Constant(left),
            right: Constant(right),
            target,
        } => Instruction::Jump {
            target: if when.holds(left, right) {
                target
            } else {
                pc + 1
            },
        },
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use cohesim_specs::{MACROS, TRANSACTIONS};
    use itertools::iproduct;
    use xxhash_rust::xxh3::xxh3_64_with_seed;

    use crate::{Cursor, Instruction, Macros, Test, Thread, Value};

    /// What others can see of a thread's first steps, when memory returns arbitrary values.
    fn doings(thread: &Thread, seed: u64) -> Vec<Instruction<Value>> {
        let (mut cursor, mut seen) = (Cursor::new(thread), Vec::new());
        while seen.len() < 80
            && let Some(instruction) = cursor.step(thread)
        {
            if let (Some(to), Some(_)) = (instruction.output(), instruction.location()) {
                let pick = xxh3_64_with_seed(&seen.len().to_le_bytes(), seed) % 8;
                cursor.registers[to.0] = [0, 0, 0, 0, 1, 2, 4, 0x10000][pick as usize];
            }
            if instruction.operation().is_some() || matches!(instruction, Instruction::Mark(_)) {
                seen.push(instruction);
            }
        }
        seen
    }

    #[test]
    fn pruning_changes_no_access_and_no_mark() {
        for ((_, text), (name, macros)) in
            iproduct!(TRANSACTIONS.iter(), MACROS.iter().collect::<Vec<_>>())
        {
            let whole = Test::unpruned(text, &|_| Ok(Macros::new(name, macros))).unwrap();
            let mut pruned = whole.clone();
            pruned.prune();
            for (whole, pruned) in whole.threads.iter().zip(&pruned.threads) {
                assert!(name == "global-lock" || pruned.code.len() < whole.code.len());
                for seed in 0..100 {
                    assert_eq!(doings(whole, seed), doings(pruned, seed), "{name}");
                }
            }
        }
    }
}
