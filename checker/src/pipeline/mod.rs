//! A whole check: its stages in order, its verdict and certificate, and mutation testing on top.

pub mod certificate;
pub mod certify;
pub mod check;
pub mod large_check;
pub mod mutate;
mod stages;
