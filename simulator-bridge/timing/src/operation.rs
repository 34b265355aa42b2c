//! Memory operations in flight: what a warp has issued to its L1.

use cohesim_protocols::{Line, OpClass, OpKind};

pub(crate) type OpId = u32;

/// A line request or a fence.
#[derive(Clone, Copy)]
// With its count of references, it then fills one cache line of the simulating computer.
#[repr(Rust, packed(4))]
pub(crate) struct Op {
    pub line: Line,
    pub issued: u64,
    pub words: u32,
    /// The cycles spent in address translation.
    pub translating: u32,
    /// The cycles spent waiting for page faults.
    pub faulting: u32,
    pub warp: u32,
    pub cu: u32,
    /// The number of the operation's instruction within its warp.
    pub instruction: u32,
    /// The operation's position among the accesses in its warp's scoreboard, if it `is_listed`.
    pub sequence: u32,
    /// Whether a later access could overlap it.
    pub is_listed: bool,
    /// The number of the line request within its instruction.
    pub request: u16,
    pub class: OpClass,
    /// Whether the warp gets a result: it is a load, or an atomic that is not a reduction.
    pub returns: bool,
    /// The further passes that an atomic needs because its lanes share words.
    pub conflicts: u8,
    /// Whether the operation carries values, because they are tracked or audited.
    pub has_payload: bool,
    pub performed: bool,
    /// Whether it was performed in a cache, under a promise that lets a racing write pass it on the way to memory.
    pub is_buffered: bool,
    pub completed: bool,
}

const _: () = assert!(size_of::<Op>() <= 60);

impl Default for Op {
    fn default() -> Self {
        Self {
            line: 0,
            issued: 0,
            words: 0,
            translating: 0,
            faulting: 0,
            warp: 0,
            cu: 0,
            instruction: 0,
            sequence: 0,
            is_listed: false,
            request: 0,
            class: OpClass::weak(OpKind::Load),
            returns: false,
            conflicts: 0,
            has_payload: false,
            performed: false,
            is_buffered: false,
            completed: false,
        }
    }
}
