//! The passes over one function, which do what the assembler would do to its PTX.

mod hoisting;
mod reconvergence;
mod registers;

use crate::program::{Instruction, Op, Slot};

/// Runs every pass on a function whose registers are numbered below `virtuals`, and gives the end
/// of the slots that it then uses, which begin at `first`.
pub(crate) fn run(code: &mut Vec<Instruction>, virtuals: Slot, first: Slot) -> Slot {
    mark_leaders(code);
    hoisting::hoist_loads(code);
    mark_leaders(code);
    reconvergence::rank(code);
    registers::allocate(code, virtuals, first)
}

fn mark_leaders(code: &mut [Instruction]) {
    let mut leaders = vec![false; code.len() + 1];
    leaders[0] = true;
    for (index, instruction) in code.iter().enumerate() {
        if let Op::Branch(targets) = &instruction.op {
            targets
                .iter()
                .for_each(|&target| leaders[target as usize] = true);
        }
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
