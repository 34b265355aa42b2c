//! Threads on the cores of a CPU, whose operations all have the order and scope that GPUs see in them.

use cohesim_protocols::{OpClass, Order, Scope};

use super::instruction::Instruction;
use super::litmus::{Test, Thread};

impl Test {
    /// The test with each thread whose number is `wanted` on a core of its own. Those must have no barrier.
    #[doc(hidden)]
    pub fn on_cores(&self, wanted: impl Fn(usize) -> bool) -> Self {
        let mut test = self.clone();
        let threads = test.threads.iter_mut().enumerate();
        threads
            .filter(|it| wanted(it.0))
            .for_each(|it| it.1.move_to_core());
        test
    }
}

impl Thread {
    /// Whether the thread has no barrier and names no narrower scope than `sys`, as one on a core cannot.
    pub fn suits_a_core(&self) -> bool {
        self.code.iter().all(|it| match it.operation() {
            Some((_, order, scope)) => order == Order::Weak || scope == Scope::Sys,
            None => !matches!(it, Instruction::Barrier(_)),
        })
    }

    pub(crate) fn move_to_core(&mut self) {
        (self.is_core, self.placement, self.warp) = (true, None, None);
        for instruction in &mut self.code {
            if let Some((kind, ..)) = instruction.operation()
                && let Instruction::Load { order, scope, .. }
                | Instruction::Store { order, scope, .. }
                | Instruction::Atomic { order, scope, .. }
                | Instruction::Fence { order, scope } = instruction
            {
                let class = OpClass::of_core(kind);
                (*order, *scope) = (class.order, class.scope.into());
            }
        }
    }
}
