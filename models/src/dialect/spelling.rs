//! The PTX dialect's keywords, shared by the parser and the printer.

use crate::test::{Alu, Comparison, Type};

/// Words and their meanings. The first word for a meaning is the one written.
pub(crate) struct Keywords<T: 'static>(&'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Keywords<T> {
    pub fn read(&self, word: &str) -> Option<T> {
        let entry = self.0.iter().find(|it| it.0.eq_ignore_ascii_case(word));
        entry.map(|&(_, meaning)| meaning)
    }

    pub fn write(&self, meaning: T) -> &'static str {
        let entry = self.0.iter().find(|it| it.1 == meaning);
        entry.expect("every meaning has a word").0
    }
}

pub(crate) const TYPES: Keywords<Type> = Keywords(&[
    ("s8", Type::Signed(8)),
    ("s16", Type::Signed(16)),
    ("s32", Type::Signed(32)),
    ("s64", Type::Signed(64)),
    ("u8", Type::Unsigned(8)),
    ("u16", Type::Unsigned(16)),
    ("u32", Type::Unsigned(32)),
    ("u64", Type::Unsigned(64)),
    ("b8", Type::Unsigned(8)),
    ("b16", Type::Unsigned(16)),
    ("b32", Type::Unsigned(32)),
    ("b64", Type::Unsigned(64)),
]);

/// The types of the initial state that C spells in one word.
pub(crate) const C_TYPES: Keywords<Type> = Keywords(&[
    ("int8_t", Type::Signed(8)),
    ("int16_t", Type::Signed(16)),
    ("int32_t", Type::Signed(32)),
    ("int64_t", Type::Signed(64)),
    ("uint8_t", Type::Unsigned(8)),
    ("uint16_t", Type::Unsigned(16)),
    ("uint32_t", Type::Unsigned(32)),
    ("uint64_t", Type::Unsigned(64)),
    ("char", Type::Signed(8)),
    ("short", Type::Signed(16)),
    ("int", Type::Signed(32)),
    ("long", Type::Signed(64)),
]);

pub(crate) const FUNCTIONS: Keywords<Alu> = Keywords(&[
    ("add", Alu::Add),
    ("plus", Alu::Add),
    ("sub", Alu::Sub),
    ("minus", Alu::Sub),
    ("mul", Alu::Mul),
    ("mult", Alu::Mul),
    ("mul.hi", Alu::MulHigh),
    ("div", Alu::Divide),
    ("rem", Alu::Remainder),
    ("and", Alu::And),
    ("or", Alu::Or),
    ("xor", Alu::Xor),
    ("min", Alu::Min),
    ("max", Alu::Max),
    ("shl", Alu::ShiftLeft),
    ("shr", Alu::ShiftRight),
    ("inc", Alu::Increment),
    ("dec", Alu::Decrement),
]);

/// The comparisons of `setp` and `assert`, and after a `b` those of branches.
pub(crate) const RELATIONS: Keywords<Comparison> = Keywords(&[
    ("eq", Comparison::Equal),
    ("ne", Comparison::NotEqual),
    ("lt", Comparison::Less),
    ("le", Comparison::LessOrEqual),
    ("gt", Comparison::Greater),
    ("ge", Comparison::GreaterOrEqual),
]);

pub(crate) const COMPARISONS: Keywords<Comparison> = Keywords(&[
    ("=", Comparison::Equal),
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<>", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
]);
