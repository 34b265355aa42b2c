//! Where threads run, and which of them a scope covers.

pub use cohesim_protocols::PtxScope;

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
