//! The built-in workloads.

mod plan;
mod streaming;

pub(crate) use plan::Plan;

use crate::{Error, Parameter, Steps, parameter::Settings};

/// One built-in workload.
#[derive(Debug)]
pub(crate) struct Generator {
    pub name: &'static str,
    pub summary: &'static str,
    pub parameters: &'static [Parameter],
    /// Its size in the quick suite, if it is in it.
    pub small_size: Option<u64>,
    pub open: fn(&Settings, Plan) -> Result<Steps, Error>,
}

pub(crate) static GENERATORS: &[Generator] = &[streaming::FIR, streaming::RELU];

/// The `size` of a workload that is measured in elements or bytes.
const fn length(summary: &'static str, default: u64) -> Parameter {
    Parameter::number("size", summary, default, [1, 1 << 40])
}
