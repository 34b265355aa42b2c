//! The payloads of the frames that a trace stores as JSON.

use serde::{Deserialize, Serialize};

use super::columns::Legend;
use super::header::Header;

#[derive(Serialize, Deserialize)]
pub(super) struct HeaderFrame {
    #[serde(flatten)]
    pub header: Header,
    pub legend: Legend,
}

/// A buffer of the workload.
#[derive(Serialize, Deserialize)]
pub(crate) struct BufferFrame {
    pub name: String,
    pub address: u64,
    pub bytes: u64,
    /// Whether the warps act on the buffer's values.
    pub tracked: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct KernelStart {
    pub name: String,
    pub cycle: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct KernelEnd {
    pub cycle: u64,
}
