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

    /// The kernel's last warp has ended, and all its requests have been given.
    fn warps_ended(&mut self, _span: &WarpSpan) -> io::Result<()> {
        Ok(())
    }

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
    /// Why a shared cache that a load asked could not answer it, if that cache had lost the line or
    /// its lease.
    pub shared_miss: Miss,
    /// The request's latency by cause, in the order of [`Cause::ALL`].
    pub parts: [u32; Cause::ALL.len()],
    /// What the request was issued after.
    pub dependence: Dependence,
    /// Whether it is a strong read of a word that its warp has read since the warp last wrote.
    pub is_poll: bool,
    /// If it is the first such poll since another warp changed the word, the position of that write
    /// in the order of completion, less its own. Otherwise it is 0.
    pub hand_off: i32,
}

/// The last thing that a warp waited for before it went on. These are the last-arriving edges of the
/// run's dependence graph, so following them back from a kernel's end gives its critical path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependence {
    /// How many places earlier in the order of completion the awaited request is, or 0 if there is
    /// none in this kernel. After a barrier, or in a block that waited for room, it may be another
    /// warp's.
    pub distance: u32,
    /// Whether only the protocol's rule of issue made the warp wait for that request.
    pub is_by_rule: bool,
    /// The cycles since then for which the warp was held up, in the order of [`Delay::ALL`]. In the
    /// others it computed.
    pub delays: [u32; Delay::ALL.len()],
}

/// What holds a warp up, other than a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    /// The dispatcher was starting earlier blocks.
    Dispatch,
    /// The CU had as many requests in flight as it may.
    Credit,
    /// The timestamps were rolling over.
    Rollover,
}

impl Delay {
    /// Every delay.
    pub const ALL: [Self; 3] = [Self::Dispatch, Self::Credit, Self::Rollover];
}

/// The part of a kernel in which warps ran, which leaves out its launch and its boundaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WarpSpan {
    /// The cycle in which the first block was dispatched.
    pub start: u64,
    /// The cycle in which the last warp ended.
    pub end: u64,
    /// What that warp's end came after, as if the end were the next request to complete.
    pub dependence: Dependence,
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
