//! Configurations: a shape, with the restrictions on its warps that keep a search of it small.

use std::fmt;

use cohesim_protocols::{OpClass, OpKind, Shape};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Which operations a warp may issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WarpRole {
    /// Every operation.
    Any,
    /// Stores, atomics, and fences that release.
    Producer,
    /// Loads, and fences that acquire.
    Consumer,
    /// Loads and fences.
    Relay,
    /// Only stores, and any reductions that the protocol knows of.
    Writer,
    /// Fences only.
    Fencer,
    /// None.
    Idle,
}

impl WarpRole {
    pub(crate) fn may_issue(self, class: OpClass) -> bool {
        let is_fence = class.kind == OpKind::Fence;
        match self {
            Self::Any => true,
            Self::Producer => class.kind.writes() || is_fence && class.order.releases(),
            Self::Consumer => class.kind == OpKind::Load || is_fence && class.order.acquires(),
            Self::Relay => class.kind == OpKind::Load || is_fence,
            Self::Writer => class.may_be_posted(),
            Self::Fencer => is_fence,
            Self::Idle => false,
        }
    }
}

/// A bound on how much happens at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cap {
    /// All warps together have at most so many operations issued and not completed.
    Operations(usize),
    /// An operation, an eviction or a tick may send only while fewer than so many messages are in flight.
    /// With 1, each transaction has the network to itself.
    Traffic(usize),
}

impl fmt::Display for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operations(most) => write!(f, "{most} in flight"),
            Self::Traffic(most) => write!(f, "traffic {most}"),
        }
    }
}

/// A shape and the programs that are searched on it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Configuration {
    pub shape: Shape,
    /// The role of each warp and then of each core, or nothing if all may issue anything.
    pub roles: Vec<WarpRole>,
    pub cap: Option<Cap>,
}

impl Configuration {
    pub fn unrestricted(shape: Shape) -> Self {
        Self {
            shape,
            roles: Vec::new(),
            cap: None,
        }
    }

    pub fn role(&self, warp: usize) -> WarpRole {
        let shape = self.shape;
        let index = shape
            .core_of(warp)
            .map_or(warp, |core| shape.all_cus() * shape.warps + core);
        self.roles.get(index).copied().unwrap_or(WarpRole::Any)
    }

    /// The warps that may issue something. A core counts as one.
    pub fn active_warps(&self) -> impl Iterator<Item = usize> + Clone {
        self.shape
            .warp_slots()
            .filter(|&warp| !self.shape.is_spare(warp) && self.role(warp) != WarpRole::Idle)
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.shape)?;
        if !self.roles.is_empty() {
            let mut roles = (self.roles.iter()).map(|role| format!("{role:?}").to_lowercase());
            write!(f, " as {}", roles.join("/"))?;
        }
        self.cap.map_or(Ok(()), |cap| write!(f, ", {cap}"))
    }
}
