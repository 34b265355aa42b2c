//! The passes over one function, which do what the assembler would do to its PTX.

mod fusion;
mod grouping;
mod predication;
mod reconvergence;
mod registers;
mod scheduling;
mod uses;

use crate::program::{Instruction, Op, Slot};
use uses::Uses;

/// Runs every pass on a function whose registers are numbered below `virtuals`, and gives the end
/// of the slots that it then uses, which begin at `first`.
pub(crate) fn run(code: &mut Vec<Instruction>, virtuals: Slot, first: Slot) -> Slot {
    predication::erase_jumps_to_next(code);
    mark_leaders(code);
    let uses = Uses::new(code, virtuals);
    fusion::fuse(code, &uses);
    grouping::aggregate_atomics(code, &uses, virtuals);
    let is_target = targets(code);
    predication::predicate(code, &is_target);
    mark_leaders(code);
    grouping::form_vectors(code);
    scheduling::schedule(code);
    mark_leaders(code);
    reconvergence::rank(code);
    registers::allocate(code, virtuals, first)
}

/// For each instruction and for the end, whether some branch goes there.
fn targets(code: &[Instruction]) -> Vec<bool> {
    let mut is_target = vec![false; code.len() + 1];
    for instruction in code {
        if let Op::Branch(targets) = &instruction.op {
            targets.iter().for_each(|&it| is_target[it as usize] = true);
        }
    }
    is_target
}

fn mark_leaders(code: &mut [Instruction]) {
    let mut leaders = targets(code);
    leaders[0] = true;
    for (index, instruction) in code.iter().enumerate() {
        leaders[index + 1] |= match instruction.op {
            Op::Compute(_) | Op::Read(_) | Op::Memory(_) | Op::Fence(..) | Op::Sleep => false,
            Op::Collective(_) | Op::Barrier(_) | Op::Branch(_) | Op::Call(_) => true,
            Op::Return | Op::Exit | Op::Trap(_) => true,
        };
    }
    for (instruction, is_leader) in code.iter_mut().zip(leaders) {
        instruction.is_leader = is_leader;
    }
}
