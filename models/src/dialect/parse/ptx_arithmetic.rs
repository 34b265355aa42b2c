//! The PTX instructions that only compute. Those with no single counterpart among the shared
//! instructions are lowered to several, of which only the last changes a register of the test's.

use super::error::{Parsed, unsupported, wrong_operands};
use super::mnemonic::Mnemonic;
use super::reader::Reader;
use crate::dialect::spelling::{FUNCTIONS, RELATIONS};
use crate::test::Operand::Constant;
use crate::test::{Alu, Comparison, Instruction, Operand, Type};

/// The comparisons that are unsigned whatever the type.
const UNSIGNED_RELATIONS: [(&str, Comparison); 4] = [
    ("lo", Comparison::Less),
    ("ls", Comparison::LessOrEqual),
    ("hi", Comparison::Greater),
    ("hs", Comparison::GreaterOrEqual),
];

/// What an instruction computes from the operands after its destination.
#[derive(Clone, Copy)]
enum Form {
    Move,
    /// `cvt`, from this type.
    Convert(Type),
    Not,
    Negate,
    Absolute,
    Binary(Alu),
    /// `mul.wide`, or with an addend `mad.wide`.
    Wide {
        adds: bool,
    },
    /// `mad`, with this multiplication.
    MultiplyAdd(Alu),
    /// `setp`, and the function that joins its result with another predicate.
    Compare(Comparison, Type, Option<Alu>),
    Select,
}

impl Form {
    fn of(mnemonic: &Mnemonic) -> Option<Self> {
        let is_narrow = mnemonic.ty.bits() < 64;
        Some(match (mnemonic.name, &mnemonic.rest[..]) {
            ("ld" | "mov", []) => Self::Move,
            ("cvt", []) => Self::Convert(mnemonic.source?),
            ("not", []) => Self::Not,
            ("neg", []) => Self::Negate,
            ("abs", []) => Self::Absolute,
            ("selp", []) => Self::Select,
            ("mul", ["lo"]) => Self::Binary(Alu::Mul),
            ("mul", ["hi"]) => Self::Binary(Alu::MulHigh),
            ("mul", ["wide"]) if is_narrow => Self::Wide { adds: false },
            ("mad", ["lo"]) => Self::MultiplyAdd(Alu::Mul),
            ("mad", ["hi"]) => Self::MultiplyAdd(Alu::MulHigh),
            ("mad", ["wide"]) if is_narrow => Self::Wide { adds: true },
            ("setp", [relation, join @ ..]) => {
                let join = match join {
                    [] => None,
                    [name @ ("and" | "or" | "xor")] => FUNCTIONS.read(name),
                    _ => return None,
                };
                match UNSIGNED_RELATIONS.iter().find(|it| it.0 == *relation) {
                    Some(&(_, how)) => Self::Compare(how, mnemonic.ty.unsigned(), join),
                    None => Self::Compare(RELATIONS.read(relation)?, mnemonic.ty, join),
                }
            }
            (name, []) => Self::Binary(FUNCTIONS.read(name)?),
            _ => return None,
        })
    }

    /// Operands that the instruction could have, which also tell how many it takes.
    fn example(self) -> &'static str {
        match self {
            Self::Move | Self::Convert(_) | Self::Not | Self::Negate | Self::Absolute => " r0, r1",
            Self::Binary(_) | Self::Wide { adds: false } => " r0, r1, 1",
            Self::Wide { adds: true } | Self::MultiplyAdd(_) => " r0, r1, 2, r2",
            Self::Compare(.., None) => " p, r0, 1",
            Self::Compare(.., Some(_)) => " p, r0, 1, q",
            Self::Select => " r0, 1, 0, p",
        }
    }
}

impl<'a> Reader<'a> {
    /// Reads an instruction that only computes. It gives the last of the shared instructions that
    /// stand for it, and appends the others.
    pub(super) fn arithmetic(
        &mut self,
        thread: usize,
        (text, word): (&'a str, &'a str),
        mnemonic: &Mnemonic,
        operands: &[&'a str],
    ) -> Parsed<'a, Instruction> {
        let Some(form) = Form::of(mnemonic) else {
            return unsupported(word, "instruction");
        };
        if operands.len() != form.example().split(',').count() {
            return wrong_operands(text, word, form.example());
        }
        let (to, ty) = (self.register(thread, operands[0])?, mnemonic.ty);
        let takes_predicate = matches!(form, Form::Compare(..) | Form::Select);
        let mut inputs = Vec::new();
        for (index, &operand) in operands[1..].iter().enumerate() {
            inputs.push(
                match mnemonic.is_predicate || takes_predicate && index == 2 {
                    true => self.truth(thread, operand, index)?,
                    false => self.operand(thread, operand)?,
                },
            );
        }
        let mut temporary = |name: &str, op, ty, left, right| {
            let thread = &mut self.test.threads[thread];
            let to = thread.register(name);
            (thread.code).push(Instruction::compute(to, op, left, right).typed(ty));
            Operand::Register(to)
        };
        let compute = |op, left, right| Instruction::compute(to, op, left, right).typed(ty);
        let (first, zero) = (inputs[0], Constant(0));
        Ok(match form {
            Form::Move => Instruction::copy(to, first).typed(ty),
            Form::Convert(source) => {
                Instruction::copy(to, temporary("_left", Alu::Or, source, first, zero)).typed(ty)
            }
            Form::Not if mnemonic.is_predicate => compute(Alu::Xor, first, Constant(1)),
            Form::Not => compute(Alu::Xor, first, Constant(-1)),
            Form::Negate => compute(Alu::Sub, zero, first),
            Form::Absolute => compute(
                Alu::Max,
                first,
                temporary("_left", Alu::Sub, ty, zero, first),
            ),
            Form::Binary(op) => compute(op, first, inputs[1]),
            Form::MultiplyAdd(op) => compute(
                Alu::Add,
                temporary("_left", op, ty, first, inputs[1]),
                inputs[2],
            ),
            Form::Wide { .. } => {
                let wide = match ty {
                    Type::Unsigned(bits) => Type::Unsigned(2 * bits),
                    Type::Untyped | Type::Signed(_) => Type::Signed(2 * ty.bits()),
                };
                let left = temporary("_left", Alu::Or, ty, first, zero);
                let right = temporary("_right", Alu::Or, ty, inputs[1], zero);
                let product = temporary("_left", Alu::Mul, wide, left, right);
                compute(Alu::Add, product, inputs.get(2).copied().unwrap_or(zero)).typed(wide)
            }
            Form::Compare(how, ty, None) => compute(Alu::Compare(how), first, inputs[1]).typed(ty),
            Form::Compare(how, ty, Some(join)) => {
                let own = temporary("_left", Alu::Compare(how), ty, first, inputs[1]);
                compute(join, own, inputs[2])
            }
            // Arithmetic selects without a branch, which would be a control dependency.
            Form::Select => {
                let difference = temporary("_left", Alu::Xor, ty, first, inputs[1]);
                let chosen = temporary("_left", Alu::Mul, ty, difference, inputs[2]);
                compute(Alu::Xor, chosen, inputs[1])
            }
        })
    }

    /// Reads `p`, `!p` or a number as 0 or 1. `place` tells an instruction's predicates apart.
    fn truth(&mut self, thread: usize, text: &'a str, place: usize) -> Parsed<'a, Operand> {
        let (how, predicate) = self.predicate(thread, text)?;
        let thread = &mut self.test.threads[thread];
        let to = thread.register(&format!("_predicate{place}"));
        (thread.code).push(Instruction::compute(
            to,
            Alu::Compare(how),
            predicate,
            Constant(0),
        ));
        Ok(Operand::Register(to))
    }

    /// Reads `p` or `!p`, and gives how the operand compares with 0 when that is true.
    pub(super) fn predicate(
        &mut self,
        thread: usize,
        text: &'a str,
    ) -> Parsed<'a, (Comparison, Operand)> {
        Ok(match text.strip_prefix('!') {
            Some(name) => (Comparison::Equal, self.operand(thread, name.trim())?),
            None => (Comparison::NotEqual, self.operand(thread, text)?),
        })
    }
}
