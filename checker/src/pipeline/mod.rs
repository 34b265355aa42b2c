//! A whole check: its stages in order, its verdict and certificate, and mutation testing on top.

mod assignment;
pub mod certificate;
pub mod certify;
pub mod check;
mod confirmation;
mod exploration;
pub mod finite_queues;
mod floor;
mod ladder;
pub mod large_check;
pub mod mutate;
pub mod refutation;
mod stages;
