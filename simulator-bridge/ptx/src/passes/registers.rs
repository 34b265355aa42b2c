//! Linear-scan register allocation. PTX names a new register for nearly every result, and thousands
//! of resident warps must each hold all the slots.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::program::{CONSTANT, FIRST_FREE, Instruction, Op, SINK, Slot};

#[derive(Clone, Copy)]
struct Interval {
    first: usize,
    last: usize,
    is_read: bool,
    /// Whether a value may reach it from another basic block, or from an earlier iteration.
    crosses_blocks: bool,
}

/// Renames the registers to slots from `first` on, and gives the end of those.
pub(super) fn allocate(code: &mut [Instruction], virtuals: Slot, first: Slot) -> Slot {
    let loops = loops(code);
    let mut intervals = Vec::new();
    for (register, interval) in (0..)
        .zip(intervals_of(code, virtuals))
        .skip(FIRST_FREE as usize)
    {
        let Some(Interval {
            mut first,
            mut last,
            is_read: true,
            crosses_blocks,
        }) = interval
        else {
            continue;
        };
        if crosses_blocks {
            let around = |at: usize| {
                loops
                    .get(loops.partition_point(|it| it[1] < at))
                    .filter(|it| it[0] <= at)
            };
            first = around(first).map_or(first, |it| it[0]);
            last = around(last).map_or(last, |it| it[1]);
        }
        intervals.push((first, last, register));
    }
    intervals.sort_unstable();
    let mut slots = vec![SINK; virtuals as usize];
    let (mut taken, mut end) = (BinaryHeap::<Reverse<(usize, Slot)>>::new(), first);
    for (first, last, register) in intervals {
        let slot = match taken.peek() {
            Some(&Reverse((until, slot))) if until < first => {
                taken.pop();
                slot
            }
            _ => {
                end += 1;
                end - 1
            }
        };
        taken.push(Reverse((last, slot)));
        slots[register] = slot;
    }
    for instruction in code {
        let operands = instruction
            .inputs
            .iter_mut()
            .chain(&mut instruction.outputs);
        for slot in operands.chain(instruction.guard.as_mut().map(|it| &mut it.0)) {
            if (FIRST_FREE..CONSTANT).contains(slot) {
                *slot = slots[*slot as usize];
            }
        }
    }
    end
}

fn intervals_of(code: &[Instruction], virtuals: Slot) -> Vec<Option<Interval>> {
    let (mut intervals, mut leader) = (vec![None; virtuals as usize], 0);
    for (index, instruction) in code.iter().enumerate() {
        if instruction.is_leader {
            leader = index;
        }
        let reads = instruction.reads().map(|slot| (slot, true));
        for (slot, is_read) in reads.chain(instruction.outputs.iter().map(|&slot| (slot, false))) {
            let interval = intervals[slot as usize].get_or_insert(Interval {
                first: index,
                last: index,
                is_read,
                crosses_blocks: is_read || instruction.guard.is_some(),
            });
            interval.last = index;
            interval.is_read |= is_read;
            interval.crosses_blocks |= interval.first < leader;
        }
    }
    intervals
}

/// The stretches of code that backward branches span, merged where they overlap, in order.
fn loops(code: &[Instruction]) -> Vec<[usize; 2]> {
    let mut loops = Vec::<[usize; 2]>::new();
    for (index, instruction) in code.iter().enumerate() {
        let Op::Branch(targets) = &instruction.op else {
            continue;
        };
        let targets = targets.iter().map(|&target| target as usize);
        if let Some(mut start) = targets.filter(|&target| target <= index).min() {
            while let Some(inner) = loops.pop_if(|it| it[1] >= start) {
                start = start.min(inner[0]);
            }
            loops.push([start, index]);
        }
    }
    loops
}
