//! The mnemonic of a PTX instruction: its name, and its qualifiers in any order.

use cohesim_protocols::Order;

use super::error::{Parsed, expected, unsupported};
use crate::dialect::spelling::{ORDERS, PTX_SCOPES, TYPES};
use crate::test::{PtxScope, Type};

/// Qualifiers that change nothing in the memory model. PTX calls the cache operators and the
/// eviction and prefetch hints performance hints only.
const HINTS: [(&[&str], &[&str]); 6] = [
    (&["ld", "st", "atom", "red"], &["global"]),
    (&["ld"], &["ca", "cg", "cs", "lu", "cv"]),
    (&["st"], &["wb", "cg", "cs", "wt"]),
    (
        &["ld", "st"],
        &[
            "l1::evict_normal",
            "l1::evict_unchanged",
            "l1::evict_first",
            "l1::evict_last",
            "l1::no_allocate",
            "l2::evict_normal",
            "l2::evict_first",
            "l2::evict_last",
            "l2::64b",
            "l2::128b",
            "l2::256b",
            "mmio",
        ],
    ),
    (&["bra", "ret"], &["uni"]),
    (&["barrier"], &["aligned"]),
];

/// A mnemonic such as `atom.acquire.gpu.add.u32`, in lower case.
pub(super) struct Mnemonic<'m> {
    pub name: &'m str,
    pub order: Option<Order>,
    pub scope: Option<PtxScope>,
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
            order: None,
            scope: None,
            ty: Type::Untyped,
            source: None,
            is_predicate: false,
            rest: Vec::new(),
        };
        let is_hint = |part: &&str| {
            (HINTS.iter()).any(|(names, hints)| names.contains(&name) && hints.contains(part))
        };
        for part in parts.filter(|part| !is_hint(part)) {
            match (ORDERS.read(part), PTX_SCOPES.read(part), TYPES.read(part)) {
                (order @ Some(_), ..) if this.order.is_none() => this.order = order,
                (_, scope @ Some(_), _) if this.scope.is_none() => this.scope = scope,
                (.., Some(ty)) if !this.ty.is_given() => this.ty = ty,
                (.., ty @ Some(_)) if name == "cvt" && this.source.is_none() => this.source = ty,
                _ if part == "pred" && ["mov", "not", "and", "or", "xor"].contains(&name) => {
                    this.is_predicate = true
                }
                _ if part == "volatile" && this.is_bare() => {
                    (this.order, this.scope) = (Some(Order::Relaxed), Some(PtxScope::Sys));
                }
                _ => this.rest.push(part),
            }
        }
        this
    }

    /// Whether it has neither an order nor a scope.
    pub fn is_bare(&self) -> bool {
        self.order.is_none() && self.scope.is_none()
    }

    /// The order and scope of a load or store, whose strongest order is `strongest`.
    pub fn access<'a>(&self, text: &'a str, strongest: Order) -> Parsed<'a, (Order, PtxScope)> {
        match (self.order, self.scope) {
            (None, None) | (Some(Order::Weak), _) => Ok((Order::Weak, PtxScope::Cta)),
            (Some(order), _) if order != Order::Relaxed && order != strongest => {
                unsupported(text, "instruction")
            }
            (Some(order), Some(scope)) => Ok((order, scope)),
            _ => expected(text, "an order with a scope, such as `.relaxed.gpu`"),
        }
    }
}
