//! The parameters of a workload that can be remapped, and the variants that it offers a tuner.

use super::method::Method;
use crate::parameters::{Overlap, Parameter, Role, Variant, choice_names};

pub(crate) const EVERY_METHOD: &[&str] = &choice_names(&Method::ALL);

/// A workload's `remap` parameter: the methods that suit it, `none` first, and those worth trying.
pub(crate) const fn parameter(
    choices: &'static [&'static str],
    variants: &'static [Variant],
) -> Parameter {
    Parameter::choice("remap", choices)
        .about("how the host remaps jobs and data")
        .offering(variants)
}

/// The role of a method that can treat only the worst warps.
pub(crate) const BY_WARP: Role = Role::Prepared {
    partly: Some(("share", "50")),
};
/// The role of a method that must rewrite every index.
pub(crate) const WHOLE: Role = Role::Prepared { partly: None };

pub(crate) const DUPLICATION: Variant =
    Variant::new("duplication", &[("remap", "duplication")], BY_WARP);
pub(crate) const RELOCATION: Variant =
    Variant::new("relocation", &[("remap", "relocation")], WHOLE);
pub(crate) const RENUMBERING: Variant =
    Variant::new("renumbering", &[("remap", "renumbering")], WHOLE);

/// Every method, for a kernel with a thread for each job.
pub(crate) const VARIANTS: [Variant; 8] = [
    DUPLICATION,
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
    RELOCATION,
    Variant::new("hybrid", &[("remap", "hybrid")], WHOLE),
    RENUMBERING,
];

pub(crate) const SHARE: Parameter = Parameter::number("share", 100, [0, 100])
    .about("per cent of the warps to remap, the worst first");
pub(crate) const OVERLAP: Parameter = Parameter::launch_times(Overlap::KEY).about(
    "nanoseconds of each launch, in which the host remaps; without them the GPUs wait for it",
);
/// The default assumes eight cores, each of which gathers or scatters an element in 2 ns.
pub(crate) const HOST_COST: Parameter = Parameter::number("host_cost", 250, [0, 1 << 40])
    .about("picoseconds for the host to look at or move an element");
