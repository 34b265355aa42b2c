//! The dispatch of an access by state space, and the spaces that the interpreter holds itself:
//! shared, local, constant and parameter memory.

use super::banks;
use super::event::Event;
use super::executor::{Executor, Step, value};
use super::warp::State;
use crate::arithmetic::{LANES, Lanes, lanes_of};
use crate::cost::Cost;
use crate::program::{
    Action, CONSTANT, Grouping, Instruction, Memory, Order, Scope, ZERO, space_of,
};
use crate::syntax::Space;

#[inline(always)]
fn read(memory: &[u8], at: usize, bytes: usize) -> Option<u64> {
    let rest = memory.get(at..)?;
    Some(match bytes {
        4 => u32::from_le_bytes(*rest.first_chunk()?).into(),
        8 => u64::from_le_bytes(*rest.first_chunk()?),
        2 => u16::from_le_bytes(*rest.first_chunk()?).into(),
        _ => (*rest.first()?).into(),
    })
}

#[inline(always)]
fn write(memory: &mut [u8], at: usize, bytes: usize, value: u64) {
    match bytes {
        4 => memory[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes()),
        _ => memory[at..at + bytes].copy_from_slice(&value.to_le_bytes()[..bytes]),
    }
}

impl Executor<'_> {
    pub(super) fn access(
        &mut self,
        instruction: &Instruction,
        memory: &Memory,
        lanes: u32,
    ) -> Step {
        let mut addresses = *self.value(instruction.inputs[0]);
        addresses
            .iter_mut()
            .for_each(|it| *it = it.wrapping_add(memory.offset));
        // The lanes in each state space.
        let mut masks = [0; 6];
        match memory.space {
            Some(space) => masks[space as usize] = lanes,
            None => lanes_of(lanes)
                .for_each(|lane| masks[space_of(addresses[lane]) as usize] |= 1 << lane),
        }
        let (global, shared) = (masks[Space::Global as usize], masks[Space::Shared as usize]);
        if shared != 0
            && let Some(event) = self.before_shared_access(memory.order)
        {
            return Ok(Some(event));
        }
        let grouping = banks::grouping(memory, &addresses, shared);
        let cost = match grouping {
            Grouping::Vector {
                is_first: false, ..
            } => Cost::FREE,
            Grouping::Alone | Grouping::Vector { .. } | Grouping::Lanes => instruction.cost,
        };
        self.issue(instruction, cost);
        let excess = u64::from(memory.bytes() - 1);
        if addresses.iter().fold(0, |all, it| all | it) & excess != 0
            && let Some(lane) =
                lanes_of(global | shared).find(|&lane| addresses[lane] & excess != 0)
        {
            return Err(self.fault(
                lane,
                format!(
                    "accesses {} bytes at an address that is not a multiple of that",
                    memory.bytes()
                ),
            ));
        }
        for space in [
            Space::Shared,
            Space::Local,
            Space::Constant,
            Space::Parameter,
        ] {
            if masks[space as usize] != 0 {
                self.access_on_chip(
                    instruction,
                    memory,
                    (space, masks[space as usize]),
                    &addresses,
                )?;
            }
        }
        if shared != 0 {
            self.charge_banks(
                instruction,
                &Memory {
                    grouping,
                    ..*memory
                },
                &addresses,
                shared,
            );
            if memory.action != Action::Store && memory.order != Order::Weak {
                self.note_access(addresses[shared.trailing_zeros() as usize], true);
                self.state.progress.last_poll = None;
            }
            self.state.deferred = memory
                .order
                .acquires()
                .then_some(Event::Fence(Order::Acquire, Scope::Cta));
        } else if masks[Space::Local as usize] != 0 && instruction.cost.issues > 0 {
            self.charge_shared(instruction, memory.bytes().div_ceil(4));
        }
        match global {
            0 => Ok(self.state.deferred.take()),
            _ => self
                .access_global(instruction, memory, global, &addresses)
                .map(Some),
        }
    }

    /// What must come before an access to shared memory. The protocol does not see that memory, so
    /// the order of an access becomes a fence, and a fence must complete before the access.
    fn before_shared_access(&mut self, order: Order) -> Option<Event> {
        let state = &mut *self.state;
        let path = Some((state.paths.pc, state.paths.lanes));
        if order.releases() && std::mem::replace(&mut state.fenced, path) != path {
            state.site = self.program.code[state.paths.pc as usize].site;
            Some(Event::Fence(Order::Release, Scope::Cta))
        } else if std::mem::take(&mut state.must_drain) {
            Some(Event::Drain)
        } else if order != Order::Weak && self.work.issues > 0 {
            // Other warps may be waiting for this access, so it must happen at its simulated time.
            Some(Event::Yield)
        } else {
            state.fenced = None;
            None
        }
    }

    fn access_on_chip(
        &mut self,
        instruction: &Instruction,
        memory: &Memory,
        (space, lanes): (Space, u32),
        addresses: &Lanes,
    ) -> Step<()> {
        let mut loaded = [0; LANES];
        for element in 0..memory.elements as usize {
            let skipped = element * memory.ty.bytes() as usize;
            let at = |lane: usize| addresses[lane] as u32 as usize + skipped;
            let outcome = match memory.action {
                Action::Load => self.load(instruction, memory, (space, lanes), at, &mut loaded),
                Action::Store | Action::Atomic(_) => self.update(
                    instruction,
                    (memory, element),
                    (space, lanes),
                    at,
                    &mut loaded,
                ),
            };
            if let Err(lane) = outcome {
                return Err(self.out_of_bounds(lane, space, memory, at(lane)));
            } else if let Some(&slot) = instruction.outputs.get(element) {
                self.write(slot, &loaded, lanes);
            }
        }
        Ok(())
    }

    fn contents(&self, space: Space, lane: usize) -> &[u8] {
        match space {
            Space::Shared => &self.block.shared,
            Space::Local => self.state.threads.get(lane).map_or(&[], |it| &it.local),
            Space::Constant => &self.launch.constants,
            Space::Parameter | Space::Global | Space::Register => &self.launch.arguments,
        }
    }

    /// Reads one element in each lane, or gives a lane that is out of bounds.
    fn load(
        &self,
        instruction: &Instruction,
        memory: &Memory,
        (space, lanes): (Space, u32),
        at: impl Fn(usize) -> usize,
        loaded: &mut Lanes,
    ) -> Result<(), usize> {
        let (bytes, width, first) = (
            memory.ty.bytes() as usize,
            memory.ty.width(),
            lanes.trailing_zeros() as usize,
        );
        let common = self.contents(space, first);
        if space != Space::Local && instruction.inputs[0] & CONSTANT != 0 {
            *loaded = [width.extend(read(common, at(first), bytes).ok_or(first)?); LANES];
            return Ok(());
        }
        for lane in lanes_of(lanes) {
            let contents = if space == Space::Local {
                self.contents(space, lane)
            } else {
                common
            };
            loaded[lane] = width.extend(read(contents, at(lane), bytes).ok_or(lane)?);
        }
        Ok(())
    }

    /// Writes one element in each lane, or gives a lane that may not.
    fn update(
        &mut self,
        instruction: &Instruction,
        (memory, element): (&Memory, usize),
        (space, lanes): (Space, u32),
        at: impl Fn(usize) -> usize,
        found: &mut Lanes,
    ) -> Result<(), usize> {
        let (
            State {
                registers, threads, ..
            },
            block,
        ) = (&mut *self.state, &mut *self.block);
        let operand = |index| {
            value(
                self.program,
                registers,
                instruction.inputs.get(index).copied().unwrap_or(ZERO),
            )
        };
        let (first, second) = (operand(1 + element), operand(2));
        let (bytes, mask) = (memory.ty.bytes() as usize, memory.ty.width().mask);
        for lane in lanes_of(lanes) {
            let contents = match (space, threads.get_mut(lane)) {
                (Space::Shared, _) => &mut block.shared,
                (Space::Local, Some(thread)) => &mut thread.local,
                _ => return Err(lane),
            };
            let old = read(contents, at(lane), bytes).ok_or(lane)?;
            let new = match memory.action {
                Action::Atomic(combine) => {
                    combine.apply(memory.ty, old, [first[lane], second[lane]])
                }
                Action::Load | Action::Store => first[lane],
            };
            write(contents, at(lane), bytes, new);
            let is_change = space == Space::Shared && new & mask != old;
            block.changes += u64::from(is_change);
            self.work.is_progress |= is_change;
            found[lane] = old;
        }
        Ok(())
    }

    fn out_of_bounds(
        &self,
        lane: usize,
        space: Space,
        memory: &Memory,
        at: usize,
    ) -> Box<crate::Fault> {
        let name = match space {
            Space::Shared => "shared memory",
            Space::Local => "local memory",
            Space::Constant => "constant memory",
            Space::Parameter | Space::Global | Space::Register => "the kernel's arguments",
        };
        let is_writable = matches!(space, Space::Shared | Space::Local);
        self.fault(
            lane,
            match memory.action {
                Action::Store | Action::Atomic(_) if !is_writable => format!("writes to {name}"),
                _ => format!(
                    "accesses byte {} of {name}, which has {} bytes",
                    at as i32,
                    self.contents(space, lane).len()
                ),
            },
        )
    }
}
