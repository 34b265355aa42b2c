//! Accesses that the assembler makes into one: neighbouring loads of shared memory, and the lanes
//! of an atomic whose address is the same for the whole warp.

use foldhash::HashMap;

use super::uses::Uses;
use crate::arithmetic::atomic::Combine;
use crate::program::{Action, Grouping, Instruction, Memory, Op, Order, Slot, Special};
use crate::syntax::Space;

/// The widths of a vector, from the best.
const VECTOR_BYTES: [u32; 2] = [16, 8];

/// Loads can join if they have one guard, one value of one base, and no store between them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Family {
    stretch: u32,
    guard: Option<(Slot, bool)>,
    base: Slot,
    /// The latest instruction that wrote the base.
    version: Option<usize>,
    bytes: u32,
}

fn set_grouping(instruction: &mut Instruction, grouping: Grouping) {
    if let Op::Memory(memory) = &mut instruction.op {
        memory.grouping = grouping;
    }
}

pub(super) fn form_vectors(code: &mut [Instruction]) {
    let (mut loads, mut versions, mut stretch) = (HashMap::default(), HashMap::default(), 0);
    for (index, instruction) in code.iter().enumerate() {
        stretch += u32::from(instruction.is_leader || !instruction.is_plain());
        match instruction.op {
            Op::Memory(it) if it.action != Action::Load && it.space != Some(Space::Global) => {
                stretch += 1;
            }
            Op::Memory(it) if it.space == Some(Space::Shared) && it.order == Order::Weak => {
                let base = instruction.inputs[0];
                let family = Family {
                    stretch,
                    guard: instruction.guard,
                    base,
                    version: versions.get(&base).copied(),
                    bytes: it.bytes(),
                };
                loads.insert((family, it.offset), index);
            }
            _ => {}
        }
        versions.extend(instruction.outputs.iter().map(|&slot| (slot, index)));
    }
    for bytes in VECTOR_BYTES {
        let can_begin = |(family, offset): &(Family, u64)| {
            (4..bytes).contains(&family.bytes) && offset.is_multiple_of(bytes.into())
        };
        for (family, start) in Vec::from_iter(loads.keys().copied().filter(can_begin)) {
            let parts = (0..bytes.into()).step_by(family.bytes as usize);
            let parts = parts.map(|offset: u64| (family, start + offset));
            if parts.clone().all(|part| loads.contains_key(&part)) {
                let members = Vec::from_iter(parts.filter_map(|part| loads.remove(&part)));
                for member in &members {
                    let is_first = Some(member) == members.iter().min();
                    set_grouping(&mut code[*member], Grouping::Vector { bytes, is_first });
                }
            }
        }
    }
}

/// Whether an instruction's results can differ between lanes although its operands do not.
fn tells_lanes_apart(instruction: &Instruction) -> bool {
    match &instruction.op {
        Op::Read(special) => matches!(
            special,
            Special::Thread(_) | Special::Lane | Special::LaneMask(_)
        ),
        Op::Memory(memory) => {
            memory.action != Action::Load || matches!(memory.space, None | Some(Space::Local))
        }
        Op::Collective(_) => true,
        _ => false,
    }
}

/// Whether the lanes' operands can be combined first, in any order.
fn is_associative(memory: &Memory) -> bool {
    use Combine::{Add, And, Greatest, Least, Or, Xor};
    let combines = matches!(
        memory.action,
        Action::Atomic(Add | Least | Greatest | And | Or | Xor)
    );
    combines && !memory.ty.is_float() && memory.order == Order::Relaxed
}

pub(super) fn aggregate_atomics(code: &mut [Instruction], uses: &Uses, virtuals: Slot) {
    let mut varies = vec![false; virtuals as usize];
    let mut work = Vec::from_iter((0..code.len()).filter(|&it| tells_lanes_apart(&code[it])));
    while let Some(index) = work.pop() {
        for &slot in &code[index].outputs {
            if !std::mem::replace(&mut varies[slot as usize], true) {
                work.extend(uses.readers(slot));
            }
        }
    }
    for instruction in code {
        if matches!(&instruction.op, Op::Memory(memory) if is_associative(memory))
            && varies.get(instruction.inputs[0] as usize) != Some(&true)
        {
            set_grouping(instruction, Grouping::Lanes);
        }
    }
}
