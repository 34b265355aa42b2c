//! Kernels with irregular accesses or branches, which the host can remap.

mod bfs;
mod cfd;
mod divergent;
mod page_rank;
mod vertices;

pub(crate) use bfs::BFS;
pub(crate) use cfd::CFD;
pub(crate) use divergent::DIVERGENT;
pub(crate) use page_rank::PR;
