//! Autotuning variants: the other ways in which a workload can do the same work.

type SettingList = &'static [(&'static str, &'static str)];

/// Another way to do a workload's work, as values of its parameters.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Variant {
    /// The variant's name in reports.
    pub name: &'static str,
    /// Keys and values for [`Workload::set`](crate::Workload::set). The first defines the variant,
    /// and any others are what it needs.
    pub settings: &'static [(&'static str, &'static str)],
    /// How a tuner runs the variant, and what its time means.
    pub role: Role,
}

/// What a [`Variant`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A variant that a tuner may recommend.
    Candidate,
    /// A candidate for which the host must first do some work. That work may overlap the kernels:
    /// see [`Workload::overlapped`](crate::Workload::overlapped).
    Prepared {
        /// The key and value that limit the work to the worst warps, if the method allows that.
        partly: Option<(&'static str, &'static str)>,
    },
    /// A variant that is run for comparison, on a system with unified memory.
    Paged,
    /// An upper bound on the gain, which no real program can reach.
    Bound,
}

impl Variant {
    pub(crate) const fn new(name: &'static str, settings: SettingList, role: Role) -> Self {
        Self {
            name,
            settings,
            role,
        }
    }

    pub(crate) const fn candidate(name: &'static str, settings: SettingList) -> Self {
        Self::new(name, settings, Role::Candidate)
    }
}
