//! Latency traces: a record of every request of a run. `docs/traces.md` has the format.

mod columns;
mod export;
mod filter;
mod frames;
mod header;
mod reader;
mod repeat;
#[cfg(test)]
mod tests;
mod writer;

use serde::{Deserialize, Serialize};

pub(crate) use columns::latency;
pub use export::Format;
pub use filter::{Filter, Selection};
pub(crate) use header::content;
pub use header::{Header, ProtocolRecord, SystemRecord, WorkloadRecord};
pub(crate) use reader::Batches;
pub use reader::Trace;
pub use repeat::{Rebuilt, Repetition};
pub use writer::record;

/// The first frame.
#[derive(Serialize, Deserialize)]
struct Opening {
    #[serde(flatten)]
    header: Header,
    legend: columns::Legend,
}

/// A workload's buffer.
#[derive(Serialize, Deserialize)]
pub(crate) struct Region {
    pub name: String,
    pub address: u64,
    pub bytes: u64,
    /// Whether the warps act on its values.
    pub tracked: bool,
}

#[derive(Serialize, Deserialize)]
struct Began {
    name: String,
    cycle: u64,
}

#[derive(Serialize, Deserialize)]
struct Ended {
    cycle: u64,
}
