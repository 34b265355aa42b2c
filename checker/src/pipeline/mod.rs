//! A whole check: its stages in order, its verdict and certificate, and mutation testing on top.

pub mod certificate;
pub mod certify;
pub mod check;
mod confirmation;
mod exploration;
mod floor;
mod ladder;
pub mod large_check;
pub mod mutate;
pub mod refutation;
mod stages;
