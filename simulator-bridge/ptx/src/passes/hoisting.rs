//! List scheduling that starts loads early.
//!
//! Compilers print an unrolled loop as load, use, load, use, and leave it to the assembler to put
//! the loads first. A warp that ran the PTX in its order would have one load in flight at a time.

use foldhash::HashMap;

use crate::program::{Action, Instruction, Op, Order, Slot, Special};
use crate::syntax::Space;

/// How many loads are started together, which registers limit on a GPU.
const MOST_LOADS: u32 = 16;

/// Whether the instruction is a load that takes time, or `None` if nothing may move past it.
fn is_slow_load(instruction: &Instruction) -> Option<bool> {
    match &instruction.op {
        Op::Read(Special::Clock(_) | Special::Timer(_)) => None,
        Op::Compute(_) | Op::Read(_) => Some(false),
        Op::Memory(memory) if memory.action == Action::Load && memory.order == Order::Weak => Some(
            !matches!(memory.space, Some(Space::Parameter | Space::Constant)),
        ),
        _ => None,
    }
}

/// Within each stretch of arithmetic and weak loads, sorts the instructions by the number of loads
/// that must return, one after another, before they can run.
pub(super) fn hoist_loads(code: &mut Vec<Instruction>) {
    // For each register, the level at which it can be read, and that at which it can be written.
    let mut levels = HashMap::<Slot, [u32; 2]>::default();
    let (mut stretch, mut loads, mut follows_obstacle) = (0u32, 0, false);
    let mut keyed = Vec::with_capacity(code.len());
    for instruction in code.drain(..) {
        let kind = is_slow_load(&instruction);
        let is_load = kind == Some(true);
        if instruction.is_leader
            || follows_obstacle
            || kind.is_none()
            || (is_load && loads == MOST_LOADS)
        {
            (stretch, loads, levels) = (stretch + 1, 0, HashMap::default());
        }
        (follows_obstacle, loads) = (kind.is_none(), loads + u32::from(is_load));
        let reads = instruction
            .reads()
            .filter_map(|slot| Some(levels.get(&slot)?[0]));
        let writes = instruction
            .outputs
            .iter()
            .filter_map(|slot| Some(levels.get(slot)?[1]));
        let level = reads.chain(writes).max().unwrap_or(0);
        for slot in instruction.reads() {
            let writable = &mut levels.entry(slot).or_default()[1];
            *writable = level.max(*writable);
        }
        for &slot in &instruction.outputs {
            levels.insert(slot, [level + u32::from(is_load); 2]);
        }
        keyed.push(((stretch, level), instruction));
    }
    keyed.sort_by_key(|it| it.0);
    code.extend(keyed.into_iter().map(|it| it.1));
}
