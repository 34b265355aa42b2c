//! Root-cause attribution of latency. The timing model says in which stage a request waited, and this
//! module gives the same cycles to causes that a protocol's author can act on.

use cohesim_protocols::OpKind;
use cohesim_timing::{Cause as Stage, Completed, Miss, Served};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RootCause {
    /// The latency that even a hit pays.
    PipelineAndL1,
    LocalAccess,
    RemoteAccess,
    Queueing,
    CoherenceWait,
    LeaseExpiry,
    Invalidation,
    /// The L1 dropped its own copy, at a fence or a kernel boundary.
    SelfInvalidation,
    Fences,
    Translation,
    PageFaults,
}

impl RootCause {
    pub const ALL: [Self; 11] = [
        Self::PipelineAndL1,
        Self::LocalAccess,
        Self::RemoteAccess,
        Self::Queueing,
        Self::CoherenceWait,
        Self::LeaseExpiry,
        Self::Invalidation,
        Self::SelfInvalidation,
        Self::Fences,
        Self::Translation,
        Self::PageFaults,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::PipelineAndL1 => "pipeline and L1",
            Self::LocalAccess => "local access",
            Self::RemoteAccess => "remote access",
            Self::Queueing => "queueing",
            Self::CoherenceWait => "coherence wait",
            Self::LeaseExpiry => "lease expiry",
            Self::Invalidation => "invalidation",
            Self::SelfInvalidation => "self-invalidation",
            Self::Fences => "fences",
            Self::Translation => "translation",
            Self::PageFaults => "page faults",
        }
    }

    /// The protocol's action that alone made the request miss in its L1, or else in a shared cache.
    /// A store may be written through whatever its L1 holds, so its miss counts only where another cache took the line.
    fn of_miss(request: &Completed) -> Option<Self> {
        let cause = |miss| match (miss, request.class.kind) {
            (Miss::Invalidated, _) => Some(Self::Invalidation),
            (Miss::Expired, OpKind::Load) => Some(Self::LeaseExpiry),
            (Miss::Flushed, OpKind::Load) => Some(Self::SelfInvalidation),
            _ => None,
        };
        cause(request.miss).or(cause(request.shared_miss))
    }

    /// Splits the request's latency, in the order of [`Self::ALL`].
    pub fn attribute(request: &Completed) -> [u64; Self::ALL.len()] {
        let is_remote = request.served == Served::Host || request.owner != Some(request.gpu);
        let access = if is_remote {
            Self::RemoteAccess
        } else {
            Self::LocalAccess
        };
        let (miss, mut shares) = (Self::of_miss(request), [0; Self::ALL.len()]);
        for (stage, cycles) in Stage::ALL.into_iter().zip(request.parts) {
            let cause = match stage {
                _ if request.class.kind == OpKind::Fence => Self::Fences,
                Stage::Pipeline | Stage::L1 => Self::PipelineAndL1,
                Stage::Translation => Self::Translation,
                Stage::PageFault => Self::PageFaults,
                Stage::LinkQueue | Stage::Capacity => miss.unwrap_or(Self::Queueing),
                Stage::Coherence => miss.unwrap_or(Self::CoherenceWait),
                _ => miss.unwrap_or(access),
            };
            shares[cause as usize] += u64::from(cycles);
        }
        shares
    }
}
