//! The qualifiers of PTX's accesses and fences, as kernels and litmus tests both spell them.

use super::operation::{OpKind, Order, Scope};

/// The threads with which an instruction synchronises. PTX has one more scope than protocols do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PtxScope {
    /// One thread block.
    Cta,
    /// One cluster of thread blocks.
    Cluster,
    /// One GPU.
    Gpu,
    /// The whole system.
    Sys,
}

impl PtxScope {
    /// The scope of this name. `gl` is what `membar` calls a GPU.
    pub fn named(word: &str) -> Option<Self> {
        let mut all = [Self::Cta, Self::Cluster, Self::Gpu, Self::Sys].into_iter();
        all.find(|it| it.name() == word)
            .or((word == "gl").then_some(Self::Gpu))
    }

    /// The spelling in PTX.
    pub fn name(self) -> &'static str {
        ["cta", "cluster", "gpu", "sys"][self as usize]
    }

    /// The scope that a protocol sees. A cluster spans several L1s, so its scope compiles to `gpu`.
    pub fn compiled(self) -> Scope {
        match self {
            Self::Cta => Scope::Cta,
            Self::Cluster | Self::Gpu => Scope::Gpu,
            Self::Sys => Scope::Sys,
        }
    }
}

impl From<Scope> for PtxScope {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::Cta => Self::Cta,
            Scope::Gpu => Self::Gpu,
            Scope::Sys => Self::Sys,
        }
    }
}

impl Order {
    /// The order of this name in PTX.
    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == word)
    }
}

/// The hints of both loads and stores, which change nothing in the memory model.
const HINTS: [&str; 14] = [
    "cg",
    "cs",
    "mmio",
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::evict_normal",
    "L2::evict_first",
    "L2::evict_last",
    "L2::64B",
    "L2::128B",
    "L2::256B",
];

fn is_hint(kind: OpKind, word: &str) -> bool {
    let own: &[&str] = match kind {
        OpKind::Load => &["ca", "lu", "cv"],
        OpKind::Store => &["wb", "wt"],
        OpKind::Atomic | OpKind::Fence => return false,
    };
    own.iter()
        .chain(&HINTS)
        .any(|it| it.eq_ignore_ascii_case(word))
}

/// Why an instruction cannot have its qualifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// No instruction of its kind has that order.
    Order,
    /// It has an order with no scope, or the reverse.
    Incomplete,
}

/// The order, the scope and the hints that follow an instruction's name, in any sequence.
#[derive(Clone, Copy, Debug, Default)]
pub struct Qualifiers {
    /// The order, if one is written.
    pub order: Option<Order>,
    /// The scope, if one is written.
    pub scope: Option<PtxScope>,
    /// The scope of the relaxed access that machine code uses for a hint that passes the L1.
    pub bypass: Option<PtxScope>,
    /// What the instruction does, if it is an access or a fence.
    kind: Option<OpKind>,
    is_membar: bool,
}

impl Qualifiers {
    /// Those of the instruction with this name, before any has been read.
    pub fn of(name: &str) -> Self {
        let kind = match name {
            "ld" | "ldu" => Some(OpKind::Load),
            "st" => Some(OpKind::Store),
            "atom" | "red" => Some(OpKind::Atomic),
            "fence" | "membar" => Some(OpKind::Fence),
            _ => None,
        };
        Self {
            kind,
            is_membar: name == "membar",
            ..Self::default()
        }
    }

    /// Whether there is neither an order nor a scope.
    pub fn is_bare(&self) -> bool {
        self.order.is_none() && self.scope.is_none()
    }

    /// Reads one word. Gives `false` if it is no such qualifier, or a second order or scope.
    pub fn take(&mut self, word: &str) -> bool {
        match (Order::named(word), PtxScope::named(word)) {
            (order @ Some(_), _) if self.order.is_none() => self.order = order,
            (_, scope @ Some(_)) if self.scope.is_none() => self.scope = scope,
            _ if word == "volatile" && self.is_bare() => {
                (self.order, self.scope) = (Some(Order::Relaxed), Some(PtxScope::Sys));
            }
            _ if self.kind.is_some_and(|kind| is_hint(kind, word)) => match word {
                "cg" => self.bypass = Some(PtxScope::Gpu),
                "cv" | "wt" | "mmio" => self.bypass = Some(PtxScope::Sys),
                _ => {}
            },
            _ => return false,
        }
        true
    }

    /// The order and the scope of an access or a fence, with PTX's defaults for those left out.
    pub fn strength(&self) -> Result<(Order, PtxScope), Misfit> {
        use Order::{AcqRel, Acquire, Relaxed, Release, Sc, Weak};
        let fence = if self.is_membar { Sc } else { AcqRel };
        let (order, scope) = match (self.kind.ok_or(Misfit::Order)?, self.order) {
            (OpKind::Load | OpKind::Store, None) if self.scope.is_some() => (None, None),
            (OpKind::Load | OpKind::Store, None | Some(Weak)) => (Some(Weak), Some(PtxScope::Cta)),
            (OpKind::Load, Some(Relaxed | Acquire)) | (OpKind::Store, Some(Relaxed | Release)) => {
                (self.order, self.scope)
            }
            (OpKind::Atomic, None | Some(Relaxed | Acquire | Release | AcqRel)) => (
                self.order.or(Some(Relaxed)),
                self.scope.or(Some(PtxScope::Gpu)),
            ),
            (OpKind::Fence, None | Some(Acquire | Release | AcqRel | Sc)) => {
                (self.order.or(Some(fence)), self.scope)
            }
            (OpKind::Load | OpKind::Store | OpKind::Atomic | OpKind::Fence, Some(_)) => {
                return Err(Misfit::Order);
            }
        };
        order.zip(scope).ok_or(Misfit::Incomplete)
    }
}
