//! The PTX dialect's words, shared by the reader, the writer and the generator.

use cohesim_protocols::{Order, Scope};

use crate::{Alu, Comparison};

/// Words and their meanings. The first word for a meaning is the one written.
pub(crate) struct Words<T: 'static>(&'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Words<T> {
    pub fn read(&self, word: &str) -> Option<T> {
        self.0
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(word))
            .map(|&(_, meaning)| meaning)
    }

    pub fn write(&self, meaning: T) -> &'static str {
        self.0
            .iter()
            .find(|(_, known)| *known == meaning)
            .expect("every meaning has a word")
            .0
    }
}

pub(crate) const ORDERS: Words<Order> = Words(&[
    ("weak", Order::Weak),
    ("relaxed", Order::Relaxed),
    ("acquire", Order::Acquire),
    ("release", Order::Release),
    ("acq_rel", Order::AcqRel),
    ("sc", Order::Sc),
]);

pub(crate) const SCOPES: Words<Scope> = Words(&[
    ("cta", Scope::Cta),
    ("gpu", Scope::Gpu),
    ("gl", Scope::Gpu),
    ("sys", Scope::Sys),
]);

pub(crate) const FUNCTIONS: Words<Alu> = Words(&[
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

pub(crate) const BRANCHES: Words<Comparison> = Words(&[
    ("beq", Comparison::Equal),
    ("bne", Comparison::NotEqual),
    ("blt", Comparison::Less),
    ("ble", Comparison::LessOrEqual),
    ("bgt", Comparison::Greater),
    ("bge", Comparison::GreaterOrEqual),
]);

pub(crate) const COMPARISONS: Words<Comparison> = Words(&[
    ("=", Comparison::Equal),
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<>", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
]);
