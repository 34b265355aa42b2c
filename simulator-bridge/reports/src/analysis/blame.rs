//! Why a request waited. The engine says where; this shares the same cycles out among causes that
//! a protocol's author can act on.

use cohesim_protocols::OpKind;
use cohesim_timing::{Cause, Completed, Miss, Served};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Blame {
    /// What even a hit pays.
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

impl Blame {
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

    pub fn name(self) -> &'static str {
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

    /// The protocol's doing, if the request missed only because of that. A store may be written
    /// through whatever its L1 holds, so it counts only where another cache took the line.
    pub fn for_miss(request: &Completed) -> Option<Self> {
        match (request.miss, request.class.kind) {
            (Miss::Invalidated, _) => Some(Self::Invalidation),
            (Miss::Expired, OpKind::Load) => Some(Self::LeaseExpiry),
            (Miss::Flushed, OpKind::Load) => Some(Self::SelfInvalidation),
            _ => None,
        }
    }

    /// The request's latency, in the order of [`Blame::ALL`].
    pub fn share_out(request: &Completed) -> [u64; Self::ALL.len()] {
        let is_remote = request.served == Served::Host || request.owner != Some(request.gpu);
        let trip = if is_remote {
            Self::RemoteAccess
        } else {
            Self::LocalAccess
        };
        let (miss, mut shares) = (Self::for_miss(request), [0; Self::ALL.len()]);
        for (cause, cycles) in Cause::ALL.into_iter().zip(request.parts) {
            let blame = match cause {
                _ if request.class.kind == OpKind::Fence => Self::Fences,
                Cause::Pipeline | Cause::L1 => Self::PipelineAndL1,
                Cause::Translation => Self::Translation,
                Cause::PageFault => Self::PageFaults,
                Cause::LinkQueue | Cause::Capacity => miss.unwrap_or(Self::Queueing),
                Cause::Coherence => miss.unwrap_or(Self::CoherenceWait),
                _ => miss.unwrap_or(trip),
            };
            shares[blame as usize] += u64::from(cycles);
        }
        shares
    }
}
