//! The built-in workloads. Compute counts for the twelve benchmarks are the vector ALU and local
//! memory instructions of their GCN3 kernels; scalar loads are left out.

mod aes;
mod cfd;
mod cliques;
mod divergent;
mod graphs;

mod matrices;
mod micro;
mod paths;
mod placement;
mod plan;
mod random;
mod rodinia;
mod sharing;
mod streaming;
mod transactions;
mod unified;
mod xtreme;

pub(crate) use plan::{Array, Items, Plan, WORD};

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

/// Each default size is the least power of two with a footprint of 8 MiB: four times the L2 of one
/// GPU of the TSM machine.
pub(crate) static BENCHMARKS: [Generator; 12] = [
    aes::AES,
    matrices::ATAX,
    graphs::BFS,
    matrices::BICG,
    streaming::BS,
    streaming::CONV,
    streaming::FIR,
    paths::FWS,
    matrices::MM,
    streaming::MP,
    graphs::PR,
    streaming::RELU,
];

static OTHERS: &[Generator] = &[
    xtreme::XTREME1,
    xtreme::XTREME2,
    xtreme::XTREME3,
    sharing::LOCK,
    sharing::PRODUCER_CONSUMER,
    sharing::WORK_QUEUE,
    sharing::FALSE_SHARING,
    transactions::STM_BANK,
    transactions::DTM_BANK,
    transactions::LOCK_BANK,
    transactions::STM_HASH,
    transactions::DTM_HASH,
    transactions::LOCK_HASH,
    placement::SGEMM,
    placement::DNN,
    cfd::CFD,
    divergent::DIVERGENT,
    cliques::CLIQUES,
    unified::ALL,
    unified::SOR,
    unified::SUBSET,
    unified::RAND,
    unified::ALL_SUBSET,
    rodinia::GAUSSIAN,
    rodinia::NW,
    rodinia::BACKPROP,
    micro::EMPTY,
    micro::CHASE,
    micro::HOST_CHASE,
    micro::COPY_TO_GPU,
    micro::COPY_TO_HOST,
    micro::STREAM,
    micro::HOST_STREAM,
    micro::L2_STREAM,
    micro::COPY16,
    micro::STRIDED,
];

/// What runs on a graph that is given in place of a workload.
pub(crate) static ON_A_GRAPH: Generator = graphs::PR;

pub(crate) fn all() -> impl Iterator<Item = &'static Generator> {
    BENCHMARKS.iter().chain(OTHERS)
}

/// The `size` of a workload that is measured in elements or bytes.
const fn length(summary: &'static str, default: u64) -> Parameter {
    Parameter::number("size", summary, default, [1, 1 << 40])
}

/// The `size` of a workload on squares.
const fn side(summary: &'static str, default: u64) -> Parameter {
    Parameter::number("size", summary, default, [1, 1 << 20])
}

/// The `size`, if it is a multiple of `unit`; `why` says why it must be.
fn size_in_units(settings: &Settings, unit: u64, why: &str) -> Result<u64, Error> {
    let size = settings.number("size");
    if size.is_multiple_of(unit) {
        return Ok(size);
    }
    let next = size.next_multiple_of(unit);
    Err(settings.refuse(
        "size",
        format!("{why}, so use a multiple of {unit}, such as {next}"),
    ))
}
