//! How a remapped run reports its order of jobs and data.

/// How the host reordered the jobs and the data of a kernel in which job `t` reads `A[P[t]]`.
/// Numbers count from 0, and a list is empty if the method does not use it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Permutation {
    /// The first round that ran in this order, which holds until the next permutation.
    pub round: u64,
    /// Thread `t`, or team `t`, runs job `jobs[t]`.
    pub jobs: Vec<u32>,
    /// After relocation, slot `s` holds what was `A[elements[s]]`.
    pub elements: Vec<u32>,
    /// After duplication, `B[i]` is `A[copies[i]]`, or else padding.
    pub copies: Vec<Option<u32>>,
}
