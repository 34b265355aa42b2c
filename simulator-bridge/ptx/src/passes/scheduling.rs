//! List scheduling, which starts loads early and interleaves independent chains.
//!
//! Compilers print an unrolled loop as load, use, load, use, and leave the order to the assembler.
//! A warp that ran the PTX in its order would wait for each result in turn.

use foldhash::HashMap;

use crate::program::{Action, Instruction, Memory, Op, Slot};
use crate::syntax::Space;

/// How many loads and how many operations are scheduled together, which registers limit on a GPU.
const MOST_LOADS: u32 = 16;
const MOST_OPERATIONS: u32 = 128;
/// What the scheduler takes a load to last, in the unit of a cost's latency.
const ON_CHIP_LATENCY: u32 = 24;
const GLOBAL_LATENCY: u32 = 1000;

/// What an instruction may read or write.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Register(Slot),
    Memory(u8),
}

/// The writable spaces that an access may touch.
fn spaces(memory: &Memory) -> impl Iterator<Item = Resource> {
    let may_touch = |&it: &Space| !memory.is_read_only && memory.space.is_none_or(|own| own == it);
    let writable = [Space::Global, Space::Shared, Space::Local].into_iter();
    writable
        .filter(may_touch)
        .map(|it| Resource::Memory(it as u8))
}

/// The latency of a load that takes time.
fn load_latency(instruction: &Instruction) -> Option<u32> {
    match instruction.op {
        Op::Memory(memory) if memory.action == Action::Load => match memory.space {
            None | Some(Space::Global) => Some(GLOBAL_LATENCY),
            Some(Space::Shared | Space::Local) => Some(ON_CHIP_LATENCY),
            Some(Space::Parameter | Space::Constant | Space::Register) => None,
        },
        _ => None,
    }
}

/// What an instruction reads, and what it writes.
fn resources(instruction: &Instruction) -> [Vec<Resource>; 2] {
    let mut reads = Vec::from_iter(instruction.reads().map(Resource::Register));
    let mut writes = Vec::from_iter(instruction.outputs.iter().copied().map(Resource::Register));
    match &instruction.op {
        Op::Memory(memory) if memory.action == Action::Load => reads.extend(spaces(memory)),
        Op::Memory(memory) => writes.extend(spaces(memory)),
        _ => {}
    }
    [reads, writes]
}

/// Within each stretch of arithmetic and weak accesses, sorts the instructions by the earliest time
/// at which each could run.
pub(super) fn schedule(code: &mut Vec<Instruction>) {
    // For each resource, the time at which it can be read, and that at which it can be written.
    let mut times = HashMap::<Resource, [u32; 2]>::default();
    let (mut stretch, mut operations, mut loads, mut follows_obstacle) = (0u32, 0, 0, false);
    let mut keyed = Vec::with_capacity(code.len());
    for instruction in code.drain(..) {
        let (is_obstacle, load) = (!instruction.is_plain(), load_latency(&instruction));
        let is_full = operations == MOST_OPERATIONS || (load.is_some() && loads == MOST_LOADS);
        if instruction.is_leader || follows_obstacle || is_obstacle || is_full {
            (stretch, operations, loads) = (stretch + 1, 0, 0);
            times.clear();
        }
        follows_obstacle = is_obstacle;
        (operations, loads) = (operations + 1, loads + u32::from(load.is_some()));
        let [reads, writes] = resources(&instruction);
        let readable = reads.iter().filter_map(|it| Some(times.get(it)?[0]));
        let writable = writes.iter().filter_map(|it| Some(times.get(it)?[1]));
        let start = readable.chain(writable).max().unwrap_or(0);
        for resource in reads {
            let writable = &mut times.entry(resource).or_default()[1];
            *writable = start.max(*writable);
        }
        let end = start + load.unwrap_or(instruction.cost.latency.into());
        times.extend(writes.into_iter().map(|it| (it, [end; 2])));
        keyed.push(((stretch, start), instruction));
    }
    keyed.sort_by_key(|it| it.0);
    code.extend(keyed.into_iter().map(|it| it.1));
}
