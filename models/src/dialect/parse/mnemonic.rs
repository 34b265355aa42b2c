//! The mnemonic of a PTX instruction: its name, and its qualifiers in any order.

use cohesim_protocols::{Misfit, Order, Qualifiers};

use super::error::{Parsed, expected, unsupported};
use crate::dialect::spelling::TYPES;
use crate::test::{PtxScope, Type};

/// Words that change nothing in a litmus test, with the instructions that may have them.
const IGNORED: [(&[&str], &str); 3] = [
    (&["ld", "st", "atom", "red"], "global"),
    (&["bra", "ret"], "uni"),
    (&["barrier"], "aligned"),
];

/// A mnemonic such as `atom.acquire.gpu.add.u32`, in lower case.
pub(super) struct Mnemonic<'m> {
    pub name: &'m str,
    pub qualifiers: Qualifiers,
    /// The first type, which is that of the result.
    pub ty: Type,
    /// The second type, which only `cvt` has.
    pub source: Option<Type>,
    /// Whether the type is `.pred`.
    pub is_predicate: bool,
    /// The qualifiers that are none of those.
    pub rest: Vec<&'m str>,
}

impl<'m> Mnemonic<'m> {
    pub fn new(text: &'m str) -> Self {
        let mut parts = text.split('.');
        let name = parts.next().unwrap_or(text);
        let mut this = Self {
            name,
            qualifiers: Qualifiers::of(name),
            ty: Type::Untyped,
            source: None,
            is_predicate: false,
            rest: Vec::new(),
        };
        let is_ignored = |part: &&str| {
            (IGNORED.iter()).any(|(names, word)| names.contains(&name) && word == part)
        };
        for part in parts.filter(|part| !is_ignored(part)) {
            match TYPES.read(part) {
                Some(ty) if !this.ty.is_given() => this.ty = ty,
                ty @ Some(_) if name == "cvt" && this.source.is_none() => this.source = ty,
                _ if part == "pred" && ["mov", "not", "and", "or", "xor"].contains(&name) => {
                    this.is_predicate = true
                }
                _ if this.qualifiers.take(part) => {}
                _ => this.rest.push(part),
            }
        }
        this
    }

    /// The order and scope of an access or a fence.
    pub fn strength<'a>(&self, text: &'a str) -> Parsed<'a, (Order, PtxScope)> {
        match (self.qualifiers.strength(), self.name) {
            (Ok(strength), _) => Ok(strength),
            (Err(Misfit::Order), _) => unsupported(text, "instruction"),
            (Err(Misfit::Incomplete), "fence" | "membar") => {
                expected(text, "a fence with a scope, such as `fence.sc.gpu`")
            }
            (Err(Misfit::Incomplete), _) => {
                expected(text, "an order with a scope, such as `.relaxed.gpu`")
            }
        }
    }
}
