//! If-conversion: a branch over a few instructions becomes a guard on each of them.

use crate::cost::Cost;
use crate::program::{Instruction, Op, SINK, Special};

/// The most issue slots that the assembler spends on a path that no lane may take. It is assumed.
const MOST_ISSUES: u32 = 7;

fn target(instruction: &Instruction) -> Option<usize> {
    match &instruction.op {
        Op::Branch(targets) if instruction.inputs.is_empty() => Some(targets[0] as usize),
        _ => None,
    }
}

/// Makes an instruction do nothing. It keeps its place, since branches name their targets by theirs.
fn erase(instruction: &mut Instruction) {
    (instruction.op, instruction.guard) = (Op::Read(Special::Lane), None);
    (instruction.outputs, instruction.cost) = (vec![SINK], Cost::FREE);
}

pub(super) fn erase_jumps_to_next(code: &mut [Instruction]) {
    for (index, instruction) in code.iter_mut().enumerate() {
        if target(instruction) == Some(index + 1) {
            erase(instruction);
        }
    }
}

/// `is_target` says to which instructions some branch goes.
pub(super) fn predicate(code: &mut [Instruction], is_target: &[bool]) {
    for index in 0..code.len() {
        let end = target(&code[index]).filter(|&end| end > index);
        let (Some(end), Some((predicate, is_negated))) = (end, code[index].guard) else {
            continue;
        };
        let mut issues = 0;
        let can_be_guarded = (index + 1..end).all(|skipped| {
            let it = &code[skipped];
            issues += u32::from(it.cost.issues);
            let keeps_predicate = it.guard.is_none() && !it.outputs.contains(&predicate);
            issues <= MOST_ISSUES && it.is_plain() && keeps_predicate && !is_target[skipped]
        });
        if can_be_guarded {
            erase(&mut code[index]);
            for skipped in &mut code[index + 1..end] {
                skipped.guard = Some((predicate, !is_negated));
            }
        }
    }
}
