//! The remapping methods: each pairs a way to move jobs with a way to reorder their data.

/// How the jobs of a kernel are moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum JobOrder {
    Original,
    /// Jobs are swapped, and their own arrays are permuted to match.
    Swapped,
    /// Jobs are swapped through an index that each thread loads.
    Redirected,
    /// Jobs are grouped by label-assign-move.
    Labelled,
    /// Each job goes where its own element is relocated.
    Following,
}

/// How the data that the jobs gather is reordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DataOrder {
    Original,
    Relocated,
    Duplicated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Method(pub JobOrder, pub DataOrder);

impl Method {
    pub const NONE: Self = Self(JobOrder::Original, DataOrder::Original);
    pub const ALL: [(&str, Self); 9] = [
        ("none", Self::NONE),
        (
            "duplication",
            Self(JobOrder::Original, DataOrder::Duplicated),
        ),
        ("relocation", Self(JobOrder::Original, DataOrder::Relocated)),
        ("swapping", Self(JobOrder::Swapped, DataOrder::Original)),
        (
            "redirection",
            Self(JobOrder::Redirected, DataOrder::Original),
        ),
        ("hybrid", Self(JobOrder::Swapped, DataOrder::Relocated)),
        (
            "hybrid-duplication",
            Self(JobOrder::Swapped, DataOrder::Duplicated),
        ),
        (
            "label-assign-move",
            Self(JobOrder::Labelled, DataOrder::Original),
        ),
        (
            "renumbering",
            Self(JobOrder::Following, DataOrder::Relocated),
        ),
    ];
}
