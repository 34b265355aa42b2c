//! The observer interface, through which a caller follows a run request by request.

use std::io;

use cohesim_protocols::OpClass;
use cohesim_workloads::Buffer;
use serde::{Deserialize, Serialize};

use crate::stats::breakdown::{Cause, Served};

/// Callbacks from a run as it goes. Times are in cycles of [`crate::System::gigahertz`]. An error
/// from a callback ends the run.
pub trait Observer {
    /// The workload has named a range of addresses.
    fn buffer(&mut self, buffer: &Buffer) -> io::Result<()>;

    /// The workload executes code, whose accesses come from these source lines.
    fn sources(&mut self, _lines: &[String]) -> io::Result<()> {
        Ok(())
    }

    /// A kernel is being launched. The requests until the next call are its own.
    fn kernel_began(&mut self, name: &str, cycle: u64) -> io::Result<()>;

    /// Receives the next batch of requests, in order of completion.
    fn requests(&mut self, requests: &[Completed]) -> io::Result<()>;

    /// The kernel has ended, and so has its `finish`.
    fn kernel_ended(&mut self, cycle: u64) -> io::Result<()>;
}

/// A line request or a fence that has been answered.
///
/// Its kernel, `block`, `warp`, `instruction`, kind and `address` name it under every protocol and
/// system, unless the workload's path depends on the values that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completed {
    /// The cycle of issue. The request completed after the sum of its `parts`.
    pub issued: u64,
    /// The first byte of the request's line, or 0 for a fence.
    pub address: u64,
    /// The number of the issuing block in the grid.
    pub block: u64,
    /// The number of the issuing warp in its block.
    pub warp: u32,
    /// How many accesses, fences and barriers its warp had begun before. The fences that belong to
    /// an access or a barrier have that one's number.
    pub instruction: u32,
    /// Its source line, as a position from 1 among those given to [`Observer::sources`], or 0.
    pub source: u32,
    /// Bit `i` is set if the request touches the line's `i`-th 4-byte word.
    pub words: u32,
    /// The GPU that issued the request.
    pub gpu: u16,
    /// The CU that issued the request, numbered within its GPU.
    pub cu: u16,
    /// The GPU whose memory held the line, or `None` for host memory or a fence.
    pub owner: Option<u16>,
    /// The request's kind, order and scope, as the protocol got them.
    pub class: OpClass,
    /// The farthest place that the request needed.
    pub served: Served,
    /// Why the L1 could not answer at once.
    pub miss: Miss,
    /// The request's latency by cause, in the order of [`Cause::ALL`].
    pub parts: [u32; Cause::ALL.len()],
}

/// Why an L1 could not answer a request at once. This is read off the states that the line passed
/// through, so it needs no help from the protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Miss {
    /// The L1 answered at once, or the request is a fence.
    #[default]
    None,
    /// The L1 never had the line, evicted it, or lost it so long ago that it would have.
    Absent,
    /// A weak load found a copy that carries a timestamp, and could not use it.
    Expired,
    /// A message took the copy away.
    Invalidated,
    /// The L1 dropped the copy at a fence or a kernel boundary.
    Flushed,
    /// The L1 dropped the copy at one of its own accesses.
    Displaced,
    /// The L1 had a copy, which did not suffice: a write, a strong load, or missing words.
    Insufficient,
}

impl Miss {
    /// Every reason.
    pub const ALL: [Self; 7] = [
        Self::None,
        Self::Absent,
        Self::Expired,
        Self::Invalidated,
        Self::Flushed,
        Self::Displaced,
        Self::Insufficient,
    ];
}
