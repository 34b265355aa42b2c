//! Recognising the format of a trace by its content.

use super::{accel_sim, csv, dram, nvbit};
use crate::input::peeked_lines;

pub(crate) enum Format {
    Nvbit,
    Kernel,
    Csv,
    KernelList,
    Dram,
    /// What `sim --trace` writes. Raw Accel-Sim kernels have the same extension.
    Latencies,
}

impl Format {
    /// The format of a file whose text begins with `start`.
    pub fn recognise(start: &[u8]) -> Option<Self> {
        let lines = || peeked_lines(start);
        let first = lines().find(|line| !line.starts_with(b"#"));
        Some(if start.starts_with(b"\x89cohesim trace") {
            Self::Latencies
        } else if nvbit::recognises(start) {
            Self::Nvbit
        } else if first.is_some_and(accel_sim::is_header_line) {
            Self::Kernel
        } else if csv::recognises(lines()) {
            Self::Csv
        } else if lines().any(accel_sim::is_command) {
            Self::KernelList
        } else if first.is_some_and(dram::is_request) {
            Self::Dram
        } else {
            return None;
        })
    }
}
