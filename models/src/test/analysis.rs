//! Static analyses of a test's code: loops, live registers, and locations that PTX keeps coherent.

use cohesim_protocols::Order;
use itertools::Itertools;

use super::condition::{Condition, Variable};
use super::instruction::{Instruction, Location};
use super::litmus::{Test, Thread};

impl Test {
    /// Whether some thread has a loop or a barrier, and so might not finish.
    #[doc(hidden)]
    pub fn loops_or_waits(&self) -> bool {
        self.loops() || self.has_barrier()
    }

    /// Whether some thread has a barrier.
    #[doc(hidden)]
    pub fn has_barrier(&self) -> bool {
        (self.instructions()).any(|it| matches!(it, Instruction::Barrier(_)))
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = &Instruction> + Clone {
        self.threads.iter().flat_map(|thread| &thread.code)
    }

    /// Whether some thread can jump back.
    #[doc(hidden)]
    pub fn loops(&self) -> bool {
        (self.threads.iter()).any(|thread| thread.loop_heads().next().is_some())
    }

    fn looped_instructions(&self) -> impl Iterator<Item = &Instruction> {
        let bodies = self.threads.iter().flat_map(|thread| {
            let jumps = thread.code.iter().enumerate();
            jumps.filter_map(|(pc, jump)| thread.code.get(jump.target()?..pc))
        });
        bodies.flatten()
    }

    /// Whether some loop has a store or an atomic.
    #[doc(hidden)]
    pub fn writes_in_a_loop(&self) -> bool {
        let mut operations = self.looped_instructions().filter_map(|it| it.operation());
        operations.any(|(kind, ..)| kind.writes())
    }

    /// Whether every location that is read in a loop has only morally strong accesses, so that
    /// even scoped caches must let a spin see its writes.
    #[doc(hidden)]
    pub fn spins_only_on_coherent_locations(&self) -> bool {
        self.looped_instructions()
            .filter_map(|instruction| instruction.output().and(instruction.location()))
            .all(|location| self.is_coherent(location))
    }

    /// Whether all accesses to `location` are morally strong, so that PTX puts them in one order.
    pub(crate) fn is_coherent(&self, location: Location) -> bool {
        let accesses = self.threads.iter().enumerate().flat_map(|(index, thread)| {
            let here = (thread.code.iter()).filter(|it| it.location() == Some(location));
            here.filter_map(move |it| {
                it.ptx_operation()
                    .map(|(_, order, scope)| (index, order, scope))
            })
        });
        let accesses = accesses.unique().collect_vec();
        accesses.iter().all(|&(a, order, scope)| {
            let is_strong_for = |b| order != Order::Weak && self.covers(scope, a, b);
            accesses.iter().all(|&(b, ..)| a == b || is_strong_for(b))
        })
    }

    /// The variables whose final values matter: the filter's, and the observed ones. Some may come twice.
    pub(crate) fn judged(&self) -> impl Iterator<Item = Variable> {
        let filtered = self.filter.iter().flat_map(Condition::variables);
        filtered.chain(self.observed())
    }

    /// Whether only one thread accesses a location, only to store to it, and nothing looks at its final value.
    pub(crate) fn is_write_only(&self, location: Location) -> bool {
        let uses = |it: &&Instruction| it.location() == Some(location);
        let users = (self.threads.iter()).filter(|thread| thread.code.iter().any(|it| uses(&it)));
        let mut kinds = self
            .instructions()
            .filter(uses)
            .filter_map(|it| it.operation());
        users.count() == 1
            && kinds.all(|(kind, ..)| !kind.reads())
            && !self.judged().contains(&Variable::Memory(location))
    }

    /// Liveness analysis. For each instruction of a thread, and for its end, gives the registers
    /// whose values may yet affect memory, a branch or the outcome.
    #[doc(hidden)]
    pub fn live_registers(&self, index: usize) -> Vec<Vec<bool>> {
        let thread = &self.threads[index];
        let mut live = vec![vec![false; thread.registers.len()]; thread.code.len() + 1];
        for variable in self.judged() {
            if let Variable::Register(owner, register) = variable
                && owner == index
            {
                live[thread.code.len()][register.0] = true;
            }
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (pc, instruction) in thread.code.iter().enumerate().rev() {
                let mut here = (0..thread.registers.len())
                    .map(|r| instruction.successors(pc).any(|next| live[next][r]))
                    .collect_vec();
                let output = instruction.output();
                let output_is_live = output.is_some_and(|to| std::mem::take(&mut here[to.0]));
                let only_computes = output.is_some() && instruction.operation().is_none();
                if output_is_live || !only_computes {
                    for input in instruction.inputs() {
                        here[input.0] = true;
                    }
                }
                changed |= here != live[pc];
                live[pc] = here;
            }
        }
        live
    }
}

impl Thread {
    /// The targets of backward jumps; every loop passes through one.
    pub(crate) fn loop_heads(&self) -> impl Iterator<Item = usize> {
        let code = self.code.iter().enumerate();
        code.filter_map(|(pc, instruction)| instruction.target().filter(|&target| target <= pc))
    }
}
