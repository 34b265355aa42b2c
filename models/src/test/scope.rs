//! Where threads run, and which of them a scope covers.

use cohesim_protocols::Scope;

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

/// Where a thread runs. Clusters are numbered within their GPU, and CTAs within their cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Placement {
    /// The GPU's number.
    pub gpu: usize,
    /// The cluster's number, or `None` if the CTA is a cluster by itself.
    pub cluster: Option<usize>,
    /// The CTA's number.
    pub cta: usize,
}

impl Placement {
    /// The narrowest scope that covers both places.
    pub(crate) fn scope_shared_with(self, other: Self) -> PtxScope {
        if self == other {
            PtxScope::Cta
        } else if self.gpu != other.gpu {
            PtxScope::Sys
        } else if self.cluster.is_some() && self.cluster == other.cluster {
            PtxScope::Cluster
        } else {
            PtxScope::Gpu
        }
    }
}
