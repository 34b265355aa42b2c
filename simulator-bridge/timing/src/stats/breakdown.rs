//! Latency breakdowns: critical-path accounting of where each request's time goes.

use serde::{Deserialize, Serialize};

/// Where part of a request's latency was spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The CU's memory pipeline and store buffer.
    #[default]
    Pipeline,
    /// TLB misses and page walks.
    Translation,
    /// Waiting for the driver to bring or map a page.
    PageFault,
    /// Lookups in an L1.
    L1,
    /// Lookups in an L1.5 or L2 bank.
    L2,
    /// Lookups in a directory or timestamp store.
    Home,
    /// Crossing links and switches.
    Link,
    /// Waiting for a link.
    LinkQueue,
    /// Waiting for a DRAM bank, and its access.
    Dram,
    /// Waiting for an MSHR or a way.
    Capacity,
    /// Stalled or parked by the protocol, or behind another request for the same line.
    Coherence,
}

impl Cause {
    /// Every cause.
    pub const ALL: [Self; 11] = [
        Self::Pipeline,
        Self::Translation,
        Self::PageFault,
        Self::L1,
        Self::L2,
        Self::Home,
        Self::Link,
        Self::LinkQueue,
        Self::Dram,
        Self::Capacity,
        Self::Coherence,
    ];

    /// The name of the cause in a table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pipeline => "pipeline",
            Self::Translation => "translation",
            Self::PageFault => "page fault",
            Self::L1 => "L1",
            Self::L2 => "L2",
            Self::Home => "home",
            Self::Link => "link",
            Self::LinkQueue => "link queue",
            Self::Dram => "DRAM",
            Self::Capacity => "MSHR or way",
            Self::Coherence => "coherence wait",
        }
    }
}

/// The farthest place that a request needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Served {
    /// The request's own L1 or store buffer, at once.
    #[default]
    L1,
    /// The request's own L1, after waiting there for another request.
    Merged,
    /// A cache beyond the L1.
    L2,
    /// Another L1.
    Peer,
    /// DRAM.
    Dram,
    /// The host's own memory.
    Host,
}

impl Served {
    /// Every place, from the nearest.
    pub const ALL: [Self; 6] = [
        Self::L1,
        Self::Merged,
        Self::L2,
        Self::Peer,
        Self::Dram,
        Self::Host,
    ];
}

pub(crate) const BEFORE_L1: usize = Cause::L1 as usize;

/// The cycles of one latency for each cause, in the order of [`Cause::ALL`].
pub(crate) type CauseCycles = [u32; Cause::ALL.len()];

/// The time spent along a chain of events, each caused by the one before. A message inherits a copy
/// from the event that sent it, so the event that completes a request has its critical path.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub(crate) struct Breakdown {
    /// The time up to which the chain is accounted for. A packet may be ahead of the calendar.
    pub time: u64,
    /// The cycles for each cause from [`Cause::L1`] on. The operation itself records the earlier
    /// causes.
    parts: [u32; Cause::ALL.len() - BEFORE_L1],
    /// The operation that began the chain, or 0. It may have completed, and its id been reused.
    pub op: u32,
    /// The low bits of that operation's time of issue, which tell a reused id apart.
    pub issued: u32,
    /// That operation's CU.
    pub cu: u16,
    pub served: Served,
}

impl Breakdown {
    /// Begins the breakdown of an operation that is being issued.
    pub fn of(op: u32, cu: u32, time: u64) -> Self {
        Self {
            op,
            issued: time as u32,
            cu: cu as u16,
            ..Self::at(time)
        }
    }

    /// Begins the breakdown of a chain that no operation caused, such as an eviction.
    pub fn at(time: u64) -> Self {
        Self {
            time,
            ..Self::default()
        }
    }

    /// Identifies the operation that began the chain, even after its id has been reused.
    pub fn origin(&self) -> (u32, u32) {
        (self.op, self.issued)
    }

    /// Splits a latency of `cycles`, given the time `before` the L1 in translation and in page
    /// faults. Whatever remains is charged to the pipeline.
    pub fn by_cause(&self, cycles: u32, before: [u32; BEFORE_L1 - 1]) -> CauseCycles {
        let mut parts = CauseCycles::default();
        parts[1..BEFORE_L1].copy_from_slice(&before);
        parts[BEFORE_L1..].copy_from_slice(&{ self.parts });
        parts[0] = parts
            .iter()
            .fold(cycles, |rest, part| rest.wrapping_sub(*part));
        parts
    }

    /// The cycles for each cause from [`Cause::L1`] on.
    #[inline(always)]
    pub fn parts(&self) -> [u32; Cause::ALL.len() - BEFORE_L1] {
        self.parts
    }

    pub fn charge(&mut self, cause: Cause, cycles: u64) {
        self.time += cycles;
        let part = &mut self.parts[cause as usize - BEFORE_L1];
        *part = part.wrapping_add(cycles as u32);
    }

    pub fn charge_until(&mut self, cause: Cause, time: u64) {
        self.charge(cause, time - self.time);
    }

    /// The chain of a request that has waited behind another until `time`.
    pub fn resumed(mut self, time: u64) -> Self {
        self.charge_until(Cause::Coherence, time);
        self.reach(Served::Merged);
        self
    }

    pub fn reach(&mut self, place: Served) {
        self.served = self.served.max(place);
    }
}
