//! The words of a cycle: its edges, which the diy tools call relaxations and which have their
//! names.

use cohesim_protocols::{Order, Scope};

use crate::test::PtxScope;

/// Why the words of a cycle make no test.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CycleError(String);

pub(super) fn refuse<T>(message: impl Into<String>) -> Result<T, CycleError> {
    Err(CycleError(message.into()))
}

pub(super) enum Word {
    Relaxation(Relaxation),
    /// The order, and perhaps the scope, of the access between two edges.
    Access(Order, Option<Scope>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Relaxation {
    pub kind: EdgeKind,
    pub from_write: bool,
    pub to_write: bool,
    pub changes_location: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum EdgeKind {
    /// `rf`, `fr` or `co` to another thread, which may be placed.
    External(Option<Scope>),
    /// `rf`, `fr` or `co` within a thread.
    Internal,
    ProgramOrder,
    Fence(Order, Option<Scope>),
    Data,
    Control,
    Atomic,
}

impl Relaxation {
    pub fn is_external(self) -> bool {
        matches!(self.kind, EdgeKind::External(_))
    }

    pub fn is_communication(self) -> bool {
        matches!(self.kind, EdgeKind::External(_) | EdgeKind::Internal)
    }

    /// The one edge that would do for this and `next`, if there is any.
    pub fn composed(self, next: Self) -> Option<Self> {
        let composes = next.to_write && (next.from_write || self.from_write);
        let kind = match (self.kind, next.kind) {
            _ if self.is_communication() && !composes => return None,
            (EdgeKind::Internal, kind @ EdgeKind::External(_))
            | (kind @ EdgeKind::External(_), EdgeKind::Internal)
            | (EdgeKind::ProgramOrder, kind @ EdgeKind::Fence(..))
            | (kind @ EdgeKind::Fence(..), EdgeKind::ProgramOrder) => kind,
            (EdgeKind::Data | EdgeKind::Control | EdgeKind::Atomic, _) => return None,
            (kind, other) if kind == other => kind,
            _ => return None,
        };
        Some(Self {
            kind,
            from_write: self.from_write,
            to_write: next.to_write,
            changes_location: self.changes_location || next.changes_location,
        })
    }
}

impl Word {
    pub fn read(text: &str) -> Result<Self, CycleError> {
        let lower = text.to_ascii_lowercase();
        let mut parts = lower.split('.').peekable();
        let name = parts.next().unwrap_or_default();
        let order = parts
            .peek()
            .and_then(|part| Order::named(part))
            .inspect(|_| _ = parts.next());
        let scope = parts
            .peek()
            .and_then(|part| PtxScope::named(part))
            .filter(|&scope| scope != PtxScope::Cluster)
            .map(PtxScope::compiled)
            .inspect(|_| _ = parts.next());
        let word = match Order::named(name) {
            _ if parts.next().is_some() => None,
            Some(Order::Sc) => None,
            Some(access) => order.is_none().then_some(Self::Access(access, scope)),
            None => edge(name, order, scope).map(Self::Relaxation),
        };
        word.map_or_else(
            || refuse(format!("`{text}` is not an edge or an order; write one like Rfe, Fre.sys, Coi, PodWR, PosRR, FencedWR.sc.gpu, DatadRW, CtrldRW, Rmw or release.gpu")),
            Ok,
        )
    }
}

fn edge(name: &str, order: Option<Order>, scope: Option<Scope>) -> Option<Relaxation> {
    let bare = order.is_none() && scope.is_none();
    let (kind, ends) = match name.as_bytes() {
        b"rmw" if bare => (EdgeKind::Atomic, *b"srw"),
        [first, second, side] => {
            let kind = match side {
                b'e' if order.is_none() => EdgeKind::External(scope),
                b'i' if bare => EdgeKind::Internal,
                _ => return None,
            };
            match &[*first, *second] {
                b"rf" => (kind, *b"swr"),
                b"fr" => (kind, *b"srw"),
                b"co" | b"ws" => (kind, *b"sww"),
                _ => return None,
            }
        }
        [
            stem @ ..,
            place @ (b's' | b'd'),
            from @ (b'r' | b'w'),
            to @ (b'r' | b'w'),
        ] => {
            let kind = match (stem, from, to) {
                (b"po", ..) if bare => EdgeKind::ProgramOrder,
                (b"fence" | b"mfence", ..) if order.is_none_or(|order| order > Order::Relaxed) => {
                    EdgeKind::Fence(order.unwrap_or(Order::Sc), scope)
                }
                (b"data", b'r', b'w') if bare => EdgeKind::Data,
                (b"ctrl", b'r', _) if bare => EdgeKind::Control,
                _ => return None,
            };
            (kind, [*place, *from, *to])
        }
        _ => return None,
    };
    Some(Relaxation {
        kind,
        changes_location: ends[0] == b'd',
        from_write: ends[1] == b'w',
        to_write: ends[2] == b'w',
    })
}
