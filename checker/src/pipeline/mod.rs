//! A whole check: its stages in order, its verdict and certificate, and mutation testing on top.

pub mod any_caches;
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
mod many_caches;
pub mod mutate;
mod plan;
pub mod polling;
mod progress;
mod queries;
pub mod refutation;
mod rung;
mod scheduler;
mod simulation;
mod stages;
mod valuations;
pub mod write_back;
