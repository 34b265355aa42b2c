//! The rules of warp issue, which the checker, the litmus runner and the timing model all obey:
//! which operations overlap, store-to-load forwarding, and the fences of an instruction.

use serde::Serialize;

use super::operation::{OpClass, OpKind, Order, Scope};

/// Which of its operations a warp may have outstanding together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Issue {
    /// One operation at a time.
    InOrder,
    /// Stores wait in a first-in first-out buffer and go to the L1 one at a time. A load passes
    /// them, or takes its value from the newest buffered store to its word without reaching the
    /// L1. A fence or an atomic waits until the buffer is empty.
    StoreBuffer,
    /// Accesses to different words overlap. A fence overlaps nothing.
    Relaxed,
}

impl Issue {
    pub(crate) const NAMES: [(&str, Self); 3] = [
        ("in_order", Self::InOrder),
        ("store_buffer", Self::StoreBuffer),
        ("relaxed", Self::Relaxed),
    ];

    /// The fence by which a CTA barrier reaches the protocol, once on each side of the wait.
    pub const BARRIER_FENCE: OpClass = OpClass {
        kind: OpKind::Fence,
        order: Order::AcqRel,
        scope: Scope::Cta,
        is_reduction: false,
    };

    /// The rule with this spelling.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|it| it.0 == name).map(|it| it.1)
    }

    /// The spelling in a `.coh` file.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    /// Whether `later` may go to the L1 while `earlier`, which comes before it in the warp's
    /// program, has not completed (or has not even been issued).
    pub fn overlaps(self, earlier: OpKind, later: OpKind, share_a_word: bool) -> bool {
        !share_a_word
            && match self {
                Self::InOrder => false,
                Self::StoreBuffer => earlier == OpKind::Store && later == OpKind::Load,
                Self::Relaxed => earlier != OpKind::Fence && later != OpKind::Fence,
            }
    }

    /// Whether `later` takes its value from `earlier` without reaching the L1, given that `earlier`
    /// is the warp's newest incomplete access to the same word. This is store-to-load forwarding.
    #[inline]
    pub fn forwards(self, earlier: OpKind, later: OpKind) -> bool {
        (self, earlier, later) == (Self::StoreBuffer, OpKind::Store, OpKind::Load)
    }

    /// The parts of a CTA barrier in order, under every rule of issue. `None` is the arrival
    /// itself, which the L1 does not see. A warp that only arrives, and does not wait, has no
    /// second fence.
    pub fn barrier_parts(waits: bool) -> &'static [Option<OpClass>] {
        const FENCE: Option<OpClass> = Some(Issue::BARRIER_FENCE);
        &[FENCE, None, FENCE][..2 + usize::from(waits)]
    }

    /// The operations that the L1 sees, in order, for one instruction.
    ///
    /// Under `relaxed` a release or acquire access becomes a strong access with a fence before or
    /// after it.
    pub fn split(self, class: OpClass) -> impl Iterator<Item = OpClass> {
        let ordered =
            self == Self::Relaxed && class.kind != OpKind::Fence && class.order > Order::Relaxed;
        let fence = |order| OpClass {
            kind: OpKind::Fence,
            order,
            is_reduction: false,
            ..class
        };
        let order = if ordered { Order::Relaxed } else { class.order };
        [
            (ordered && class.order.releases()).then(|| fence(Order::Release)),
            Some(OpClass { order, ..class }),
            (ordered && class.order.acquires()).then(|| fence(Order::Acquire)),
        ]
        .into_iter()
        .flatten()
    }
}
