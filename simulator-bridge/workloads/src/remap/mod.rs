//! Remapping irregular kernels at run time, after Zhang et al., "On-the-fly elimination of dynamic
//! irregularities for GPU computing", 2011. The rules are our reconstruction.
//!
//! A kernel describes its [`Jobs`]. A [`Method`] turns them into a `Layout`, through whose
//! [`View`] the kernel makes its accesses. The `host` charges for the work, and decides at each
//! launch whether it is ready.

mod grouping;
mod host;
mod jobs;
mod layout;
mod program;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use jobs::{ABSENT, Jobs};
pub(crate) use program::{Arrays, Irregular, Remapping};
pub use view::{Permutation, divergence};
pub(crate) use view::{Seat, View};

use crate::{Overlap, Parameter, Role, Variant};

/// How the jobs of a kernel are moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Moves {
    Stay,
    /// Swapped, with their own arrays permuted.
    Swapped,
    /// Swapped, by an index that each thread loads.
    Redirected,
    Labelled,
    /// Each goes where its own element is relocated.
    Following,
}

/// How the data that they gather is reordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Data {
    Stays,
    Relocated,
    Duplicated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Method(Moves, Data);

impl Method {
    const NONE: Self = Self(Moves::Stay, Data::Stays);
    const ALL: [(&str, Self); 9] = [
        ("none", Self::NONE),
        ("duplication", Self(Moves::Stay, Data::Duplicated)),
        ("relocation", Self(Moves::Stay, Data::Relocated)),
        ("swapping", Self(Moves::Swapped, Data::Stays)),
        ("redirection", Self(Moves::Redirected, Data::Stays)),
        ("hybrid", Self(Moves::Swapped, Data::Relocated)),
        ("hybrid-duplication", Self(Moves::Swapped, Data::Duplicated)),
        ("label-assign-move", Self(Moves::Labelled, Data::Stays)),
        ("renumbering", Self(Moves::Following, Data::Relocated)),
    ];
}

pub(crate) const EVERY_METHOD: &[&str] = &{
    let (mut names, mut next) = ([""; Method::ALL.len()], 0);
    while next < names.len() {
        names[next] = Method::ALL[next].0;
        next += 1;
    }
    names
};

/// The `remap` of a workload: the methods that suit it, from `none`, and those worth trying.
pub(crate) const fn parameter(
    choices: &'static [&'static str],
    variants: &'static [Variant],
) -> Parameter {
    Parameter::choice("remap", "how the host remaps jobs and data", choices).offering(variants)
}

/// The role of a method that can treat only the worst warps.
pub(crate) const BY_WARP: Role = Role::Prepared {
    partly: Some(("share", "50")),
};
/// The role of one that must rewrite every index.
pub(crate) const WHOLE: Role = Role::Prepared { partly: None };

/// Every method, for a kernel with a thread for each job.
pub(crate) const VARIANTS: [Variant; 8] = [
    Variant::new("duplication", &[("remap", "duplication")], BY_WARP),
    Variant::new("swapping", &[("remap", "swapping")], BY_WARP),
    Variant::new("redirection", &[("remap", "redirection")], BY_WARP),
    Variant::new(
        "hybrid-duplication",
        &[("remap", "hybrid-duplication")],
        BY_WARP,
    ),
    Variant::new(
        "label-assign-move",
        &[("remap", "label-assign-move")],
        BY_WARP,
    ),
    Variant::new("relocation", &[("remap", "relocation")], WHOLE),
    Variant::new("hybrid", &[("remap", "hybrid")], WHOLE),
    Variant::new("renumbering", &[("remap", "renumbering")], WHOLE),
];

pub(crate) const SHARE: Parameter = Parameter::number(
    "share",
    "per cent of the warps to remap, the worst first",
    100,
    [0, 100],
);
pub(crate) const OVERLAP: Parameter = Parameter::launch_times(
    Overlap::KEY,
    "nanoseconds of each launch, in which the host remaps; without them the GPUs wait for it",
);
/// Assumed: eight cores, each of which gathers or scatters an element in 2 ns.
pub(crate) const HOST_COST: Parameter = Parameter::number(
    "host_cost",
    "picoseconds for the host to look at or move an element",
    250,
    [0, 1 << 40],
);
