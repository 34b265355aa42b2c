//! What a warp asks of the memory system, and which of its requests may overlap.

/// The four things that a warp can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OpKind {
    /// Reads words of one line.
    Load,
    /// Writes words of one line.
    Store,
    /// Reads and writes words of one line in one place in the memory order.
    Atomic,
    /// Orders other operations; it has no line.
    Fence,
}

/// How strongly an operation is ordered, in PTX's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Order {
    /// An ordinary access.
    Weak,
    /// A strong access that orders nothing else.
    Relaxed,
    /// Later operations stay after it.
    Acquire,
    /// Earlier operations stay before it.
    Release,
    /// Both acquire and release.
    AcqRel,
    /// Acquire and release, in one order with the other `Sc` fences of its scope.
    Sc,
}

/// The threads with which an operation synchronises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// One thread block, and so one L1.
    Cta,
    /// One GPU.
    Gpu,
    /// The whole system.
    Sys,
}
