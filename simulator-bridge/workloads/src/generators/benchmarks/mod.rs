//! The regular benchmarks of the TSM study, after MGPUSim's versions. Their compute counts are the
//! vector ALU and local memory instructions of the GCN3 kernels; scalar loads are left out.

mod aes;
mod floyd_warshall;
mod matrices;
mod streaming;

pub(crate) use aes::AES;
pub(crate) use floyd_warshall::FWS;
pub(crate) use matrices::{ATAX, BICG, MM};
pub(crate) use streaming::{BS, CONV, FIR, MP, RELU};
