//! The catalogue of built-in workloads.

mod benchmarks;
mod cliques;
mod cpu_queue;
mod irregular;
mod micro;
mod patterns;
mod placement;
mod rodinia;
mod sharing;
mod synchronisation;
mod throughput;
mod transactions;
mod unified;
mod xtreme;

use crate::builder::Generator;

/// The benchmarks of the TSM study. Each default size is the least power of two with a footprint of
/// 8 MiB, which is four times the L2 of one of that study's GPUs.
pub(crate) static BENCHMARKS: [Generator; 12] = [
    benchmarks::AES,
    benchmarks::ATAX,
    irregular::BFS,
    benchmarks::BICG,
    benchmarks::BS,
    benchmarks::CONV,
    benchmarks::FIR,
    benchmarks::FWS,
    benchmarks::MM,
    benchmarks::MP,
    irregular::PR,
    benchmarks::RELU,
];

static OTHERS: &[Generator] = &[
    xtreme::XTREME1,
    xtreme::XTREME2,
    xtreme::XTREME3,
    sharing::LOCK,
    sharing::GPU_LOCK,
    sharing::PRODUCER_CONSUMER,
    sharing::WORK_QUEUE,
    sharing::FALSE_SHARING,
    cpu_queue::CPU_QUEUE,
    transactions::STM_BANK,
    transactions::DTM_BANK,
    transactions::LOCK_BANK,
    transactions::STM_HASH,
    transactions::DTM_HASH,
    transactions::LOCK_HASH,
    placement::SGEMM,
    placement::DNN,
    irregular::CFD,
    irregular::DIVERGENT,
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
    throughput::THROUGHPUT,
    patterns::STRIDED_OUT,
    patterns::ADD,
    patterns::FILL,
    patterns::TRANSPOSE,
    patterns::TRANSPOSE_OUT,
    patterns::GATHER,
    patterns::SCATTER,
    synchronisation::STEP,
    synchronisation::CONTEND,
    synchronisation::HISTOGRAM,
    synchronisation::PING_PONG,
    synchronisation::BARRIER,
];

/// The workloads of a bare `compare`, each with its `size`.
pub(crate) static QUICK_SUITE: [(Generator, u64); 6] = [
    (benchmarks::BS, 8 << 10),
    (benchmarks::FIR, 96 << 10),
    (benchmarks::RELU, 1 << 20),
    (xtreme::XTREME1, 48 << 10),
    (xtreme::XTREME2, 288 << 10),
    (xtreme::XTREME3, 288 << 10),
];

/// The workload that runs on a graph that is named in place of a workload.
pub(crate) static ON_A_GRAPH: Generator = irregular::PR;

pub(crate) fn all() -> impl Iterator<Item = &'static Generator> {
    BENCHMARKS.iter().chain(OTHERS)
}

pub(crate) fn named(name: &str) -> Option<&'static Generator> {
    all().find(|generator| generator.name == name)
}
