//! The lowering of accesses, fences and conversions of addresses.

use cohesim_protocols::Qualifiers;

use super::builder::{Address, Builder, Lowered, Refusal};
use crate::arithmetic::atomic::Combine;
use crate::arithmetic::modifiers::Modifiers;
use crate::arithmetic::vector;
use crate::cost::Cost;
use crate::program::{Action, Grouping, Memory, Op, Order, SINK, Scope, Slot, space_of, window};
use crate::syntax::{Operand, Space};
use crate::types::Type;

/// The most bytes of one lane's access. No line is shorter, and a wider access is split.
const MOST_BYTES: u32 = 16;

/// Takes the hint that has an operand, and gives the operands without that.
fn without_policy<'o>(operands: &'o [Operand], modifiers: &mut Modifiers<'_>) -> &'o [Operand] {
    &operands[..operands
        .len()
        .saturating_sub(modifiers.take("L2::cache_hint").into())]
}

/// Takes the qualifiers of the access or fence with this name, and gives the order and the scope of
/// its machine code.
fn strength(opcode: &str, modifiers: &mut Modifiers<'_>) -> Lowered<(Order, Scope)> {
    let mut qualifiers = Qualifiers::of(opcode);
    modifiers.take_all(|word| qualifiers.take(word));
    let written = qualifiers.strength().map_err(|_| Refusal::Unsupported)?;
    Ok(match (written, qualifiers.bypass) {
        ((Order::Weak, _), Some(scope)) => (Order::Relaxed, scope.compiled()),
        ((order, scope), _) => (order, scope.compiled()),
    })
}

fn elements_of(operand: &Operand, count: u32) -> Lowered<&[Operand]> {
    let elements = match operand {
        Operand::Vector(elements) => elements,
        single => std::slice::from_ref(single),
    };
    (elements.len() == count as usize)
        .then_some(elements)
        .ok_or(Refusal::Operands)
}

impl<'m> Builder<'_, 'm> {
    pub(super) fn address(&mut self, operand: &'m Operand) -> Lowered<Address> {
        let Operand::Address(inner) = operand else {
            return Err(Refusal::Operands);
        };
        let Operand::Name(name, offset) = &**inner else {
            return Ok((self.input(inner, Type::B64)?, 0, None));
        };
        let (base, start, space) = self.named(name)?;
        Ok((base, start.wrapping_add(*offset), space))
    }

    pub(super) fn access(
        &mut self,
        opcode: &str,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        let action = match opcode {
            "ld" | "ldu" => Action::Load,
            "st" => Action::Store,
            _ => Action::Atomic(Combine::read(modifiers).ok_or(Refusal::Unsupported)?),
        };
        let operands = without_policy(operands, modifiers);
        let is_read_only = modifiers.take("nc");
        let (order, scope) = strength(opcode, modifiers)?;
        modifiers.take("noftz");
        let written_space = modifiers.read(Space::named);
        let elements = modifiers
            .choice(&[("v2", 2), ("v4", 4), ("v8", 8)])
            .unwrap_or(1);
        let ty = modifiers
            .ty()
            .filter(|it| modifiers.is_empty() && it.bits >= 8)
            .ok_or(Refusal::Unsupported)?;
        let swaps = action == Action::Atomic(Combine::CompareAndSwap);
        let (result, address, values) = match (opcode, operands) {
            ("ld" | "ldu", [result, address]) => (Some(result), address, &[][..]),
            ("st" | "red", [address, values @ ..]) => (None, address, values),
            ("atom", [result, address, values @ ..]) => (Some(result), address, values),
            _ => return Err(Refusal::Operands),
        };
        if (action != Action::Load && values.len() != 1 + usize::from(swaps))
            || (swaps && elements > 1)
        {
            return Err(Refusal::Operands);
        }
        let (base, offset, named_space) = self.address(address)?;
        let (mut outputs, mut inputs) = (Vec::new(), Vec::new());
        for element in result.map_or(Ok(&[][..]), |it| elements_of(it, elements))? {
            outputs.push(self.output(element)?);
        }
        for value in values {
            for element in elements_of(value, elements)? {
                inputs.push(self.input(element, ty)?);
            }
        }
        if action != Action::Store {
            outputs.resize(elements as usize, SINK);
        }
        // The parameters of calls live in the frame, and only a kernel's in a space of their own.
        let space = match (written_space, named_space) {
            (Some(Space::Register), _) => return Err(Refusal::Unsupported),
            (_, Some(space)) => Some(space),
            (Some(Space::Parameter), None) if !self.source.is_entry => Some(Space::Local),
            (space, None) => space,
        };
        let is_in_register = matches!(written_space, Some(Space::Parameter | Space::Constant));
        let cost = if is_in_register {
            Cost::FREE
        } else {
            Cost::SIMPLE
        };
        let memory = Memory {
            action,
            space,
            ty,
            elements,
            offset,
            order,
            scope,
            is_read_only,
            grouping: Grouping::Alone,
        };
        self.emit_access(memory, base, (&outputs, &inputs), cost);
        Ok(())
    }

    pub(super) fn emit_access(
        &mut self,
        memory: Memory,
        base: Slot,
        (outputs, values): (&[Slot], &[Slot]),
        cost: Cost,
    ) {
        if memory.bytes() <= MOST_BYTES {
            return self.emit(
                Op::Memory(memory),
                outputs,
                &[&[base], values].concat(),
                cost,
            );
        }
        let half = Memory {
            elements: memory.elements / 2,
            ..memory
        };
        let upper = Memory {
            offset: half.offset.wrapping_add(half.bytes().into()),
            ..half
        };
        let (outputs, values) = (
            outputs.split_at(outputs.len() / 2),
            values.split_at(values.len() / 2),
        );
        // The first half may load into the register of the address.
        let base = self.computed(crate::arithmetic::integer::copy(), &[base]);
        self.emit_access(half, base, (outputs.0, values.0), cost);
        self.emit_access(upper, base, (outputs.1, values.1), cost);
    }

    /// A `cp.async` runs as a load and a store, so a later wait for it has nothing left to do.
    pub(super) fn asynchronous_copy(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        if !modifiers.take("async") {
            return Err(Refusal::Unsupported);
        } else if modifiers.take("mbarrier") {
            // Without `.noinc`, the barrier expects one more arrival, which comes at once.
            if modifiers.take("noinc") {
                return self.mbarrier(modifiers, operands);
            }
            modifiers.clear();
            return Ok(());
        } else if modifiers
            .one_of(&["commit_group", "wait_group", "wait_all"])
            .is_some()
        {
            return Ok(());
        }
        let operands = without_policy(operands, modifiers);
        strength("ld", modifiers)?;
        if modifiers.read(Space::named) != Some(Space::Shared)
            || !modifiers.take("global")
            || !modifiers.is_empty()
        {
            return Err(Refusal::Unsupported);
        }
        let (to, from, bytes) = match operands {
            [to, from, Operand::Integer(bytes @ (4 | 8 | 16))] => (to, from, *bytes),
            [
                to,
                from,
                Operand::Integer(bytes @ (4 | 8 | 16)),
                Operand::Integer(read),
            ] if read == bytes => (to, from, *bytes),
            _ => {
                return Err(Refusal::Because(
                    "only whole copies of 4, 8 or 16 bytes are supported".to_owned(),
                ));
            }
        };
        let (to, from) = (self.address(to)?, self.address(from)?);
        let words = Vec::from_iter((0..bytes / 4).map(|_| self.temporary()));
        let memory = |action, space, offset| Memory {
            action,
            space: Some(space),
            ty: Type::B32,
            elements: bytes as u32 / 4,
            offset,
            order: Order::Weak,
            scope: Scope::Cta,
            is_read_only: false,
            grouping: Grouping::Alone,
        };
        self.emit_access(
            memory(Action::Load, Space::Global, from.1),
            from.0,
            (&words, &[]),
            Cost::SIMPLE,
        );
        self.emit_access(
            memory(Action::Store, Space::Shared, to.1),
            to.0,
            (&[], &words),
            Cost::FREE,
        );
        Ok(())
    }

    pub(super) fn fence(&mut self, opcode: &str, modifiers: &mut Modifiers<'_>) -> Lowered {
        // There is one proxy and no cluster here, so the fences for those order nothing.
        if modifiers.one_of(&["proxy", "mbarrier_init"]).is_some() {
            modifiers.clear();
            return Ok(());
        }
        let (order, scope) = strength(opcode, modifiers)?;
        self.emit(Op::Fence(order, scope), &[], &[], Cost::SIMPLE);
        Ok(())
    }

    /// A `cvta` or an `isspacep`.
    pub(super) fn address_space(
        &mut self,
        opcode: &str,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        let space = modifiers.read(Space::named).ok_or(Refusal::Unsupported)?;
        let [result, address] = operands else {
            return Err(Refusal::Operands);
        };
        let (result, address) = (self.output(result)?, self.input(address, Type::B64)?);
        let start = window(space);
        let kept = if space == Space::Global {
            u64::MAX
        } else {
            u32::MAX.into()
        };
        let alu = match opcode {
            "isspacep" => vector(move |a, _, _| (space_of(a) == space).into()),
            _ => {
                modifiers.ty();
                let start = if modifiers.take("to") { 0 } else { start };
                vector(move |a, _, _| start | a & kept)
            }
        };
        self.emit(Op::Compute(alu), &[result], &[address], Cost::FREE);
        Ok(())
    }
}
