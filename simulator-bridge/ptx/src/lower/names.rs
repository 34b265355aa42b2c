//! The names in scope within a function.

use std::ops::Range;

use foldhash::HashMap;

use crate::program::Slot;
use crate::syntax::{Statement, Variable};

#[derive(Clone)]
pub(super) enum Meaning<'m> {
    Register(Slot),
    /// Local memory, or a parameter of a call, at these bytes of the frame.
    Frame(Range<u32>),
    /// A parameter of the kernel, at this offset.
    KernelParameter(u32),
    /// A shared, global or constant variable.
    Static(&'m Variable),
    /// A label, by its number.
    Label(u32),
    Targets(&'m [String]),
}

#[derive(Default)]
pub(super) struct Scope<'m> {
    pub names: HashMap<&'m str, Meaning<'m>>,
    /// How many registers each prefix stands for. One gets a slot only when it is used.
    pub families: HashMap<&'m str, u32>,
    /// The size of the frame when the scope opened.
    pub frame_bytes: u32,
}

impl Scope<'_> {
    pub fn has_in_family(&self, name: &str) -> bool {
        // A prefix may itself end in digits.
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
        (1..=digits.min(10)).any(|digits| {
            let (prefix, number) = name.split_at(name.len() - digits);
            let count = self.families.get(prefix);
            count.is_some_and(|&count| number.parse().is_ok_and(|number: u32| number < count))
        })
    }
}

/// The statements that belong to the block which `statements` begin, without its inner blocks.
pub(super) fn own_statements(statements: &[Statement]) -> impl Iterator<Item = &Statement> {
    let nested = statements.iter().scan(0u32, |depth, statement| {
        match statement {
            Statement::Open => *depth += 1,
            Statement::Close => *depth = depth.checked_sub(1)?,
            _ => {}
        }
        Some((*depth, statement))
    });
    nested.filter(|it| it.0 == 0).map(|it| it.1)
}
