//! The PTX dialect's keywords, shared by the parser, the printer and the generator.

use cohesim_protocols::{Order, Scope};

use crate::test::{Alu, Comparison};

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

pub(crate) const ORDERS: Keywords<Order> = Keywords(&[
    ("weak", Order::Weak),
    ("relaxed", Order::Relaxed),
    ("acquire", Order::Acquire),
    ("release", Order::Release),
    ("acq_rel", Order::AcqRel),
    ("sc", Order::Sc),
]);

pub(crate) const SCOPES: Keywords<Scope> = Keywords(&[
    ("cta", Scope::Cta),
    ("gpu", Scope::Gpu),
    ("gl", Scope::Gpu),
    ("sys", Scope::Sys),
]);

pub(crate) const FUNCTIONS: Keywords<Alu> = Keywords(&[
    ("add", Alu::Add),
    ("plus", Alu::Add),
    ("sub", Alu::Sub),
    ("minus", Alu::Sub),
    ("mul", Alu::Mul),
    ("mult", Alu::Mul),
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

pub(crate) const BRANCHES: Keywords<Comparison> = Keywords(&[
    ("beq", Comparison::Equal),
    ("bne", Comparison::NotEqual),
    ("blt", Comparison::Less),
    ("ble", Comparison::LessOrEqual),
    ("bgt", Comparison::Greater),
    ("bge", Comparison::GreaterOrEqual),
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
