//! How a built-in workload is declared, and the parameters that several have.

use super::host_program::HostProgram;
use crate::parameters::{Parameter, Settings};
use crate::stream::{Error, Steps};

/// One built-in workload.
#[derive(Debug)]
pub(crate) struct Generator {
    pub name: &'static str,
    pub summary: &'static str,
    pub parameters: &'static [Parameter],
    pub open: fn(&Settings, HostProgram) -> Result<Steps, Error>,
}

/// The `size` of a workload that is measured in elements or bytes.
pub(crate) const fn length(summary: &'static str, default: u64) -> Parameter {
    Parameter::number("size", default, [1, 1 << 40]).about(summary)
}

/// The `size` of a workload on squares.
pub(crate) const fn side(summary: &'static str, default: u64) -> Parameter {
    Parameter::number("size", default, [1, 1 << 20]).about(summary)
}

pub(crate) const GRAPH: Parameter = Parameter::graph("graph")
    .about("a Matrix Market file or an edge list, in place of the generated graph");
