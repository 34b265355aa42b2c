//! Tests whose writes are reductions, for a protocol that treats those in a way of their own.

use cohesim_protocols::{OpClass, OpKind};

use super::instruction::{Instruction, Update};
use super::litmus::Test;

impl Test {
    /// The test with each store replaced by a reduction that leaves the same value.
    #[doc(hidden)]
    pub fn with_reductions(&self) -> Self {
        let mut test = self.clone();
        test.name += "+reductions";
        for instruction in test.threads.iter_mut().flat_map(|it| &mut it.code) {
            if let Instruction::Store {
                location,
                value,
                order,
                scope,
                ty,
            } = *instruction
            {
                *instruction = Instruction::Atomic {
                    to: None,
                    location,
                    update: Update::Exchange(value),
                    order: OpClass::new(OpKind::Atomic, order, scope.compiled()).order,
                    scope,
                    ty,
                };
            }
        }
        test
    }
}
