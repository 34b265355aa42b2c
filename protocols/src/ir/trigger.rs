//! The kinds of event that a machine can handle.

use super::ids::{MessageId, SpontaneousId};
use crate::semantics::operation::OpKind;

/// The kind of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Trigger {
    /// A warp's operation reaches its L1.
    Op(OpKind),
    /// The line is chosen as a victim.
    Evict,
    /// Time passes.
    Tick,
    /// A kernel's warps have drained.
    Finish,
    /// A kernel is about to start.
    Launch,
    /// A message arrives.
    Message(MessageId),
    /// An event of the protocol's own happens to a line, as it may at any time.
    Spontaneous(SpontaneousId),
}

impl Trigger {
    pub(crate) const BUILT_IN: [(&str, Self); 8] = [
        ("load", Self::Op(OpKind::Load)),
        ("store", Self::Op(OpKind::Store)),
        ("atomic", Self::Op(OpKind::Atomic)),
        ("fence", Self::Op(OpKind::Fence)),
        ("evict", Self::Evict),
        ("tick", Self::Tick),
        ("finish", Self::Finish),
        ("launch", Self::Launch),
    ];

    /// The trigger's position among [`super::Protocol::triggers`].
    pub fn index(self) -> usize {
        match self {
            Self::Op(kind) => kind as usize,
            Self::Evict => 4,
            Self::Tick => 5,
            Self::Finish => 6,
            Self::Launch => 7,
            Self::Message(id) | Self::Spontaneous(id) => 8 + id,
        }
    }
}
