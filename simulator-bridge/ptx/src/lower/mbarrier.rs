//! The lowering of `mbarrier`, a barrier in a word of shared memory, to atomics and loads of that.

use super::builder::{Builder, Lowered, Refusal};
use crate::arithmetic::atomic::{COUNT_BITS, COUNT_MASK, Combine};
use crate::arithmetic::modifiers::Modifiers;
use crate::arithmetic::vector;
use crate::cost::Cost;
use crate::program::{Action, Grouping, Memory, Op, Order, SINK, Scope, Slot};
use crate::syntax::{Operand, Space};
use crate::types::Type;

impl<'m> Builder<'_, 'm> {
    pub(super) fn mbarrier(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        let names = [
            "init",
            "inval",
            "arrive",
            "arrive_drop",
            "test_wait",
            "try_wait",
            "pending_count",
        ];
        let (name, space) = (
            modifiers.one_of(&names).ok_or(Refusal::Unsupported)?,
            modifiers.read(Space::named),
        );
        let (is_relaxed, has_parity) = (modifiers.take("relaxed"), modifiers.take("parity"));
        while modifiers
            .one_of(&["b64", "cta", "cluster", "acquire", "release", "noComplete"])
            .is_some()
        {}
        if !modifiers.is_empty() {
            return Err(Refusal::Unsupported);
        }
        let access =
            |builder: &mut Self, address, (action, order), outputs: &[Slot], values: &[Slot]| {
                let (base, offset, named) = builder.address(address)?;
                let order = if is_relaxed { Order::Relaxed } else { order };
                let memory = Memory {
                    action,
                    space: named.or(space),
                    ty: Type::B64,
                    elements: 1,
                    offset,
                    order,
                    scope: Scope::Cta,
                    is_read_only: false,
                    grouping: Grouping::Alone,
                };
                builder.emit_access(memory, base, (outputs, values), Cost::SIMPLE);
                Ok(())
            };
        let arrival = (
            Action::Atomic(Combine::Arrive {
                leaves: name == "arrive_drop",
            }),
            Order::Release,
        );
        match (name, operands) {
            ("inval", [_]) => Ok(()),
            ("init", [address, count]) => {
                let count = self.input(count, Type::B32)?;
                let state = self.computed(
                    vector(|count, _, _| (count & COUNT_MASK) << COUNT_BITS | count & COUNT_MASK),
                    &[count],
                );
                access(self, address, (Action::Store, Order::Weak), &[], &[state])
            }
            // This is the form of `cp.async.mbarrier.arrive.noinc`.
            ("arrive", [address]) => {
                let one = self.linker.constant(1);
                access(self, address, arrival, &[SINK], &[one])
            }
            ("arrive" | "arrive_drop", [state, address, count @ ..]) if count.len() <= 1 => {
                let count = match count.first() {
                    Some(count) => self.input(count, Type::B32)?,
                    None => self.linker.constant(1),
                };
                let state = self.output(state)?;
                access(self, address, arrival, &[state], &[count])
            }
            ("test_wait" | "try_wait", [result, address, phase, ..]) => {
                let (result, phase, state) = (
                    self.output(result)?,
                    self.input(phase, Type::B64)?,
                    self.temporary(),
                );
                access(self, address, (Action::Load, Order::Acquire), &[state], &[])?;
                let has_passed = vector(move |state, phase, _| {
                    state >> 63 ^ if has_parity { phase & 1 } else { phase >> 63 }
                });
                self.emit(
                    Op::Compute(has_passed),
                    &[result],
                    &[state, phase],
                    Cost::FREE,
                );
                Ok(())
            }
            ("pending_count", [result, state]) => {
                let (result, state) = (self.output(result)?, self.input(state, Type::B64)?);
                self.emit(
                    Op::Compute(vector(|state, _, _| state & COUNT_MASK)),
                    &[result],
                    &[state],
                    Cost::SIMPLE,
                );
                Ok(())
            }
            _ => Err(Refusal::Operands),
        }
    }
}
