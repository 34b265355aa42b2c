//! Store buffers over one memory: an operational `sc` and `tso` that know nothing of axioms.

use std::collections::{BTreeSet, HashSet, VecDeque};

use cohesim_models::{Arrivals, Barrier, Cursor, Instruction, Location, Outcome, Test, Value};
use cohesim_protocols::Order;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Machine {
    cursors: Vec<Cursor>,
    buffers: Vec<VecDeque<(Location, Value)>>,
    waiting: Vec<Option<Barrier<Value>>>,
    arrivals: Arrivals,
    memory: Vec<Value>,
}

impl Machine {
    fn drain(&self, thread: usize) -> Option<Self> {
        let mut next = self.clone();
        let (location, value) = next.buffers[thread].pop_front()?;
        next.memory[location.0] = value;
        Some(next)
    }

    fn step(&self, test: &Test, thread: usize, buffered: bool) -> Option<Self> {
        let mut next = self.clone();
        if let Some(barrier) = next.waiting[thread].take() {
            return self
                .arrivals
                .is_open(test, thread, barrier, |other| self.cursors[other].pc)
                .then_some(next);
        }
        let (cursor, buffer) = (&mut next.cursors[thread], &mut next.buffers[thread]);
        match cursor.step(&test.threads[thread])? {
            Instruction::Load {
                to, location, ty, ..
            } => {
                let own = buffer.iter().rfind(|(at, _)| *at == location);
                cursor.registers[to.0] =
                    ty.cast(own.map_or(self.memory[location.0], |&(_, value)| value));
            }
            Instruction::Store {
                location, value, ..
            } if buffered => buffer.push_back((location, value)),
            Instruction::Store {
                location, value, ..
            } => next.memory[location.0] = value,
            Instruction::Atomic { .. }
            | Instruction::Barrier(_)
            | Instruction::Fence {
                order: Order::Sc, ..
            } if !buffer.is_empty() => return None,
            Instruction::Atomic {
                to,
                location,
                update,
                ty,
                ..
            } => {
                let old = self.memory[location.0];
                next.memory[location.0] = update.apply(ty, old);
                to.into_iter()
                    .for_each(|to| cursor.registers[to.0] = ty.cast(old));
            }
            Instruction::Barrier(barrier) => {
                next.arrivals.arrive(thread, barrier);
                next.waiting[thread] = barrier.waits.then_some(barrier);
            }
            _ => {}
        }
        Some(next)
    }
}

/// The outcomes of every run that finishes, and whether some run deadlocks.
pub fn run(test: &Test, buffered: bool) -> (BTreeSet<Outcome>, bool) {
    let threads = test.threads.len();
    let start = Machine {
        cursors: test.threads.iter().map(Cursor::new).collect(),
        buffers: vec![VecDeque::new(); threads],
        waiting: vec![None; threads],
        arrivals: Arrivals::default(),
        memory: test.locations.iter().map(|cell| cell.initial).collect(),
    };
    let (mut seen, mut pending) = (HashSet::new(), vec![start]);
    let (mut outcomes, mut deadlocks) = (BTreeSet::new(), false);
    while let Some(machine) = pending.pop() {
        let moves: Vec<_> = (0..threads)
            .flat_map(|thread| [machine.drain(thread), machine.step(test, thread, buffered)])
            .flatten()
            .collect();
        if moves.is_empty() && machine.waiting.iter().any(Option::is_some) {
            deadlocks = true;
        } else if moves.is_empty() {
            let registers = machine
                .cursors
                .into_iter()
                .map(|cursor| cursor.registers)
                .collect();
            outcomes.insert(
                test.final_state(registers, machine.memory)
                    .outcome(&test.observed()),
            );
        }
        pending.extend(moves.into_iter().filter(|next| seen.insert(next.clone())));
    }
    (outcomes, deadlocks)
}
