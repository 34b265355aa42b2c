//! The planning of expressions and conditions, which become a path's micro-operations.

use cohesim_protocols::ir::{Binary, Expr, Field, Trigger, Type, Unary, VariableId};

use super::draft::{Draft, is_plain};
use crate::binding::plan::{EVERY_WORD, FIRST_ARG, Function, Micro, Register};

impl Draft<'_> {
    /// Lets the path go on only if a condition `holds`, or only if it does not.
    pub fn require(&mut self, condition: &Expr, holds: bool) -> Option<()> {
        // A condition that reads memory does so even if it fails.
        (!condition.parts().contains(&&Expr::Memory)).then_some(())?;
        let both = if holds { Binary::And } else { Binary::Or };
        let micro = if let Expr::Unary(Unary::Not, operand) = condition {
            return self.require(operand, !holds);
        } else if let Expr::Binary(function, operands) = condition
            && *function == both
        {
            return operands.iter().try_for_each(|it| self.require(it, holds));
        } else if let Expr::Binary(Binary::NotAfter, operands) = condition {
            Micro::RequireNotAfter(self.value(&operands[0])?, self.value(&operands[1])?, holds)
        } else if let Expr::Unary(Unary::OpTest(test), op) = condition {
            let (op, classes) = (self.value(op)?, self.planner.protocol.uses.op_tests[*test]);
            if let Trigger::Op(kind) = self.trigger
                && usize::from(op) == FIRST_ARG
                && self.code.is_empty()
            {
                self.classes
                    .retain(kind, |class| classes.contains(class) == holds);
                return Some(());
            }
            Micro::RequireClass(op, holds, classes)
        } else {
            Micro::Require(self.value(condition)?, holds)
        };
        self.code.push(micro);
        Some(())
    }

    pub fn fields(&mut self, args: &[Expr], fields: &[Field]) -> Option<Vec<Register>> {
        is_plain(fields).then_some(())?;
        let pairs = args.iter().zip(fields);
        pairs
            .map(|(arg, field)| self.typed_value(arg, field.ty))
            .collect()
    }

    /// The register of a value that is to be kept as a `ty`.
    pub fn typed_value(&mut self, expr: &Expr, ty: Type) -> Option<Register> {
        let register = self.value(expr)?;
        match ty == Type::Count {
            true => self.call(Function::Count(register)),
            false => Some(register),
        }
    }

    pub fn call(&mut self, function: Function) -> Option<Register> {
        self.compute(|to| Micro::Other(to, function))
    }

    pub fn variable(&mut self, id: VariableId) -> Option<Register> {
        if !self.variables.contains_key(&id) {
            let register = self.call(Function::Variable(id))?;
            self.variables.insert(id, register);
        }
        Some(self.variables[&id])
    }

    /// Adds a micro-operation that writes a new register, and gives that.
    pub fn compute(&mut self, micro: impl FnOnce(Register) -> Micro) -> Option<Register> {
        let register = self.next_register;
        self.next_register = register.checked_add(1)?;
        self.code.push(micro(register));
        Some(register)
    }

    pub fn value(&mut self, expr: &Expr) -> Option<Register> {
        match *expr {
            Expr::Const(value, _) => self.call(Function::Const(value)),
            Expr::Local(slot) => self.slots.get(&slot).copied(),
            Expr::Variable(id, None) => self.variable(id),
            Expr::Memory => {
                let is_first = self.is_open() && self.actions.performed.is_none();
                (self.uses_memory || is_first).then_some(())?;
                self.uses_memory = true;
                Some(EVERY_WORD)
            }
            Expr::EveryWord => Some(EVERY_WORD),
            Expr::Sender => self
                .planner
                .protocol
                .has_line(self.trigger)
                .then(|| self.compute(Micro::Sender))?,
            Expr::Parent => self.call(Function::Parent),
            Expr::Now => self.call(Function::Now),
            Expr::Unary(function, ref operand) => {
                let operand = self.value(operand)?;
                self.unary(function, operand)
            }
            // The second operand of these is evaluated only if it is needed.
            Expr::Binary(Binary::And | Binary::Or, ref operands)
                if makes_a_time(&operands[1]) || operands[1].parts().contains(&&Expr::Memory) =>
            {
                None
            }
            Expr::Binary(function, ref operands) => {
                let (left, right) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.binary(function, left, right)
            }
            Expr::Variable(_, Some(_))
            | Expr::Here
            | Expr::Children
            | Expr::IsLocal
            | Expr::Any(_)
            | Expr::Choice(_) => None,
        }
    }

    fn unary(&mut self, function: Unary, operand: Register) -> Option<Register> {
        match function {
            Unary::Not => {
                let zero = self.call(Function::Const(0))?;
                self.binary(Binary::Equal, operand, zero)
            }
            Unary::Later(by) => self.compute(|to| Micro::Later(to, operand, by)),
            Unary::OpTest(test) => self.call(Function::IsOfClass(operand, test)),
            Unary::OpWords => self.call(Function::OpWords(operand)),
            Unary::DataWords => Some(operand),
            Unary::Singleton
            | Unary::Size
            | Unary::AnyMember
            | Unary::Within(_)
            | Unary::Entry(_) => None,
        }
    }

    fn binary(&mut self, function: Binary, a: Register, b: Register) -> Option<Register> {
        match function {
            Binary::Max => self.compute(|to| Micro::Max(to, a, b)),
            Binary::Min => self.call(Function::Min(a, b)),
            Binary::NotAfter => self.call(Function::NotAfter(a, b)),
            Binary::Merge => self.binary(Binary::MaskUnion, a, b),
            Binary::Only => self.binary(Binary::And, a, b),
            Binary::And
            | Binary::Or
            | Binary::Equal
            | Binary::Add
            | Binary::Subtract
            | Binary::AtMost
            | Binary::MaskUnion
            | Binary::MaskWithout
            | Binary::Multiply
            | Binary::Divide
            | Binary::Least
            | Binary::Greatest => self.call(Function::OfWords(function, a, b)),
            Binary::Union | Binary::Without | Binary::Member | Binary::Extend => None,
        }
    }
}

/// Whether an expression adds to a time.
pub(super) fn makes_a_time(expr: &Expr) -> bool {
    let adds = |part: &&Expr| {
        matches!(
            part,
            Expr::Unary(Unary::Later(_), _) | Expr::Binary(Binary::Extend, _)
        )
    };
    expr.parts().iter().any(adds)
}
