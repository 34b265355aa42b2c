//! The lowering of instructions that only compute.

use super::builder::{Builder, Lowered, Refusal};
use crate::arithmetic::compare::Comparison;
use crate::arithmetic::modifiers::Modifiers;
use crate::arithmetic::{Computation, convert, float, integer, vector};
use crate::cost::Cost;
use crate::program::{Op, SINK, Slot, ZERO};
use crate::syntax::Operand;
use crate::types::Type;

fn typed(opcode: &str, ty: Type, modifiers: &mut Modifiers<'_>) -> Option<Computation> {
    match opcode {
        "selp" => Some(Computation::new(
            integer::selection(),
            &[ty, ty, Type::PREDICATE],
            Cost::of_logic(Type::bits(ty.bits)),
        )),
        _ if ty.is_float() => float::computation(opcode, ty, modifiers),
        _ => integer::computation(opcode, ty, modifiers),
    }
}

impl<'m> Builder<'_, 'm> {
    pub(super) fn compute(
        &mut self,
        opcode: &str,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        let computation = if opcode == "cvt" {
            convert::computation(modifiers)
        } else if let Some(half) =
            modifiers.read(|it| Type::named(it.strip_suffix("x2")?).filter(|it| !it.is_float()))
        {
            integer::on_halves(opcode, half, modifiers)
        } else {
            let ty = modifiers.ty().ok_or(Refusal::Unsupported)?;
            let gives_carry = modifiers.take("cc");
            match opcode {
                _ if gives_carry || matches!(opcode, "addc" | "subc" | "madc") => {
                    return self.with_carry(opcode, (ty, gives_carry), modifiers, operands);
                }
                "mov" => return self.copy(ty, operands),
                "setp" | "set" => {
                    return self.comparison(opcode == "setp", ty, modifiers, operands);
                }
                "slct" => return self.select_by_sign(ty, modifiers, operands),
                _ => typed(opcode, ty, modifiers),
            }
        };
        let computation = computation
            .filter(|_| modifiers.is_empty())
            .ok_or(Refusal::Unsupported)?;
        let (result, sources) = operands.split_first().ok_or(Refusal::Operands)?;
        let (result, inputs) = (
            self.output(result)?,
            self.inputs(sources, &computation.operands)?,
        );
        self.emit(
            Op::Compute(computation.alu),
            &[result],
            &inputs,
            computation.cost,
        );
        Ok(())
    }

    fn assign(&mut self, result: Slot, value: Slot) {
        self.emit(
            Op::Compute(integer::copy()),
            &[result],
            &[value],
            Cost::FREE,
        );
    }

    /// A `mov`, which may pack several registers into one, or unpack one.
    fn copy(&mut self, ty: Type, operands: &'m [Operand]) -> Lowered {
        let part_bits = |parts: &[Operand]| match parts.len() {
            count @ (1 | 2 | 4) if ty.bits >= 16 => Ok(ty.bits / count as u32),
            _ => Err(Refusal::Operands),
        };
        match operands {
            [Operand::Vector(parts), whole] => {
                let (bits, whole) = (part_bits(parts)?, self.input(whole, ty)?);
                let whole = self.computed(integer::copy(), &[whole]);
                for (shift, part) in (0..).step_by(bits as usize).zip(parts) {
                    let (part, shift) = (self.output(part)?, self.linker.constant(shift));
                    self.emit(
                        Op::Compute(vector(|a, b, _| a >> (b % 64))),
                        &[part],
                        &[whole, shift],
                        Cost::FREE,
                    );
                }
            }
            [result, Operand::Vector(parts)] => {
                let (part_type, mut whole) = (Type::bits(part_bits(parts)?), ZERO);
                let (bits, mask) = (part_type.bits % 64, part_type.width().mask);
                for part in parts.iter().rev() {
                    let part = self.input(part, part_type)?;
                    whole = self.computed(
                        vector(move |high, low, _| high << (bits % 64) | low & mask),
                        &[whole, part],
                    );
                }
                let result = self.output(result)?;
                self.assign(result, whole);
            }
            [result, value] => {
                let (result, value) = (self.output(result)?, self.input(value, ty)?);
                self.assign(result, value);
            }
            _ => return Err(Refusal::Operands),
        }
        Ok(())
    }

    fn with_carry(
        &mut self,
        opcode: &str,
        (ty, gives_carry): (Type, bool),
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        let (base, carry) = opcode
            .strip_suffix('c')
            .map_or((opcode, ZERO), |base| (base, self.carry));
        let (result, sources) = operands.split_first().ok_or(Refusal::Operands)?;
        let mut inputs = match base {
            "add" | "sub" => self.inputs(sources, &[ty; 2])?,
            "mad" => {
                let product =
                    integer::computation("mul", ty, modifiers).ok_or(Refusal::Unsupported)?;
                let inputs = self.inputs(sources, &[ty; 3])?;
                vec![self.computed(product.alu, &inputs[..2]), inputs[2]]
            }
            _ => return Err(Refusal::Unsupported),
        };
        inputs.push(carry);
        let ([sum, carry_out], result) =
            (integer::with_carry(ty, base == "sub"), self.output(result)?);
        let carry_out = gives_carry.then(|| self.computed(carry_out, &inputs));
        self.emit(Op::Compute(sum), &[result], &inputs, Cost::of_sum(ty));
        if let Some(carry_out) = carry_out {
            self.assign(self.carry, carry_out);
        }
        Ok(())
    }

    /// A `setp`, or a `set`, whose first type is that of its result.
    fn comparison(
        &mut self,
        is_predicate: bool,
        first: Type,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        let ty = if is_predicate {
            first
        } else {
            modifiers.ty().ok_or(Refusal::Unsupported)?
        };
        let comparison = Comparison::read(ty, modifiers).ok_or(Refusal::Unsupported)?;
        let combiner = modifiers.one_of(&["and", "or", "xor"]);
        let (result, sources) = operands.split_first().ok_or(Refusal::Operands)?;
        let inputs = self.inputs(
            sources,
            &[ty, ty, Type::PREDICATE][..2 + usize::from(combiner.is_some())],
        )?;
        let results = self.outputs(result)?;
        if is_predicate && combiner.is_none() && results[1] == SINK {
            self.emit(
                Op::Compute(comparison.alu(0)),
                &results[..1],
                &inputs,
                Cost::of_logic(ty),
            );
            return Ok(());
        }
        // The second outcome is that of the upper halves of pairs, and otherwise the opposite.
        let second = if ty.is_pair() {
            comparison.alu(16)
        } else {
            comparison.negated().alu(0)
        };
        let outcomes = [comparison.alu(0), second].map(|alu| {
            let outcome = self.computed(alu, &inputs[..2]);
            match combiner.and_then(|it| integer::computation(it, Type::PREDICATE, modifiers)) {
                Some(combine) => self.computed(combine.alu, &[outcome, inputs[2]]),
                None => outcome,
            }
        });
        if is_predicate {
            self.detach_guard();
            self.emit(
                Op::Compute(integer::copy()),
                &results[..1],
                &outcomes[..1],
                Cost::of_logic(ty),
            );
            self.assign(results[1], outcomes[1]);
            return Ok(());
        }
        let truth = first
            .encode(1.0)
            .unwrap_or(if ty.is_pair() { 0xffff } else { u64::MAX });
        let upper = if ty.is_pair() { truth << 16 } else { 0 };
        let alu = vector(move |low, high, _| {
            (low & 1).wrapping_neg() & truth | (high & 1).wrapping_neg() & upper
        });
        self.emit(
            Op::Compute(alu),
            &results[..1],
            &outcomes,
            Cost::of_logic(ty),
        );
        Ok(())
    }

    fn select_by_sign(
        &mut self,
        ty: Type,
        modifiers: &mut Modifiers<'_>,
        operands: &'m [Operand],
    ) -> Lowered {
        let sign_type = modifiers.ty().ok_or(Refusal::Unsupported)?;
        let (result, sources) = operands.split_first().ok_or(Refusal::Operands)?;
        let (result, mut inputs) = (
            self.output(result)?,
            self.inputs(sources, &[ty, ty, sign_type])?,
        );
        let comparison = Comparison::new(Comparison::AT_LEAST, sign_type, modifiers);
        inputs[2] = self.computed(comparison.alu(0), &[inputs[2], ZERO]);
        self.emit(
            Op::Compute(integer::selection()),
            &[result],
            &inputs,
            Cost::of_logic(ty),
        );
        Ok(())
    }
}
